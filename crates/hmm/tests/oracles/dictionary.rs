//! Transcripts as people write them.

use std::sync::Arc;

use otolith_hmm::Dictionary;
use otolith_text::pronunciation::Lexicon;

#[test]
fn punctuation_is_dropped_unless_the_lexicon_has_it() {
    let lexicon =
        Lexicon::parse("MR. M IH1 S\nILL IH1 L\nBRED B R EH1 D\nX-RAY EH1 K S\nIT IH0 T\n").unwrap();
    let dictionary = Dictionary::new(lexicon.phones().into(), Some(Arc::new(lexicon))).unwrap();
    let words = dictionary.words("“Mr. Ill-bred,” — Mr. (x-ray) [noise] it’s… <s> it!");
    assert_eq!(words, ["Mr.", "Ill", "bred", "Mr.", "x-ray", "[noise]", "it’s", "it"]);
    let [ill, it] = ["ill", "IT"].map(|word| dictionary.variants(word)[0].phones[0]);
    assert_eq!([dictionary.name(ill), dictionary.name(it)], ["IH1", "IH0"]);
    assert_eq!(dictionary.families()[usize::from(ill)], dictionary.families()[usize::from(it)]);
}

#[test]
fn letters_say_any_word_that_has_no_others() {
    let dictionary = Dictionary::new(Lexicon::from_letters(["Été ton"]).phones().into(), None).unwrap();
    let phones = dictionary.variants("NOTÉ").remove(0).phones;
    assert_eq!(phones.into_iter().map(|phone| dictionary.name(phone)).collect::<String>(), "noté");
    assert!(dictionary.variants("tonic").is_empty());
}
