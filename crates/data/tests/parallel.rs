//! Whether lines start with ids is found out, or else asked.

use std::fs;

use otolith_data::load_parallel;

/// The first reference's text, or the error.
fn first_text(references: &str, hypotheses: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let [said, heard] = ["said", "heard"].map(|name| folder.path().join(name));
    fs::write(&said, references).unwrap();
    fs::write(&heard, hypotheses).unwrap();
    load_parallel(&said, &[&heard], None)
        .map_or_else(|error| error.to_string(), |(said, _)| said[0].text.clone())
}

#[test]
fn ids_are_never_taken_for_words() {
    assert_eq!(first_text("utt1 a\nutt2 b\nintro c", "utt1 a\nutt2 b\noutro c"), "a");
    assert_eq!(first_text("The end\nThe very end", "The end\n\n"), "The end");
    assert_eq!(first_text("Good day\nThanks", "Hello\nThank you"), "Good day");
    assert!(
        first_text("ann a\nbob b\ncy c", "ann a\nbob b\ndi c").contains("`ann` could be an id or a word")
    );
    assert!(first_text("Good day\nThank you", "Good day\nThank you\n\n").contains("`Good` could be an id"));
    assert!(first_text("The end\nThe very end\nOf it", "Good day\nThank you").contains("it has 2 lines"));
    assert!(first_text("\n", "Hello").contains("it is empty"));
}

#[test]
fn words_are_never_taken_for_ids() {
    let french =
        first_text("Est-ce que oui\nPeut-être que non\nIl pleut", "Est-ce que oui\nPas sûr\nLa pluie");
    assert_eq!(french, "Est-ce que oui");
    assert_eq!(first_text("- Yes\n- No", "- Yes\n- Never"), "- Yes");
    for unclear in ["ann-a yes\nann-b no", "1st prize\n1st class"] {
        assert!(first_text(unclear, unclear).contains("--ids no"), "{unclear}");
    }
}
