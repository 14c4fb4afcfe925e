//! Each form of lexicon reads alike, however it was saved.

use otolith_text::pronunciation::{Lexicon, LexiconError};

fn said(lexicon: &Lexicon, word: &str) -> Vec<String> {
    let name = |phone: &u32| lexicon.phones()[*phone as usize].as_str();
    lexicon
        .pronunciations(word)
        .iter()
        .map(|way| way.phones.iter().map(name).collect::<Vec<_>>().join(" "))
        .collect()
}

#[test]
fn every_form_gives_one_lexicon() {
    let plain = Lexicon::parse("read R EH1 D\nread R IY1 D\n<sil> SIL\n").unwrap();
    assert_eq!(said(&plain, "READ"), ["R EH1 D", "R IY1 D"]);
    assert_eq!(plain.words().collect::<Vec<_>>(), ["read", "<sil>"]);
    for text in [
        ";;; # notes\nread  R EH1 D # past\nread(1)  R IY1 D\n<sil>  SIL",
        "## notes\nread\tR EH1 D\n<sil>\tSIL\nread(2)\tR IY1 D\nREAD\tR EH1 D\n",
        "\u{feff}read R EH1 D \r\n\r\n \t\r\n  read R IY1 D\r\n\u{feff}<sil>\u{a0}SIL\r\n",
        "read R EH1 D\rread R IY1 D\r<sil> SIL\r",
        "read 1 R EH1 D\nread 1.0\tR IY1 D\n<sil> 1,0 SIL\n",
        "read 1.0 0.2 1.3 0.9 R EH1 D\nread R IY1 D\n<sil> SIL\n",
    ] {
        assert_eq!(Lexicon::parse(text).unwrap(), plain, "{text:?}");
    }
}

#[test]
fn words_match_in_any_case_and_normal_form() {
    let lexicon = Lexicon::parse("CAFE\u{301} k a f e\ndon't d o n t\nΟΔΟΣ o D o s").unwrap();
    assert!(
        ["café", "Café", "cafe\u{301}", "DON’T", "οδος"].iter().all(|word| said(&lexicon, word).len() == 1)
    );
    assert!(said(&lexicon, "cafe").is_empty());
}

#[test]
fn odd_words_and_phones_survive_being_stored() {
    let text = "#HASH H\n;SEMI S\n(PAREN P\n(2) T\nf(1)(2) F\neux 2\nb 0.25 b\nz z\nb 1e-7 b 9\n";
    let lexicon = Lexicon::parse(text).unwrap();
    assert_eq!(
        lexicon.words().collect::<Vec<_>>(),
        ["#HASH", ";SEMI", "(PAREN", "(2)", "f(1)", "eux", "b", "z"]
    );
    assert_eq!(said(&lexicon, "eux"), ["2"]);
    assert_eq!(
        lexicon.pronunciations("b").iter().map(|way| way.probability).collect::<Vec<_>>(),
        [0.25, 1e-7]
    );
    assert_eq!(Lexicon::parse(&lexicon.to_text()).unwrap(), lexicon);
}

#[test]
fn letters_serve_as_phones() {
    let lexicon =
        Lexicon::from_letters(["It's", "IT'S", "e\u{301}té", "C#", "10", "<unk>", "--", ";;x", "a(2)", ""]);
    assert_eq!(
        ["it's", "été", "<UNK>"].map(|word| said(&lexicon, word).concat()),
        ["i t s", "é t é", "<unk>"]
    );
    assert_eq!(lexicon.words().len(), 6);
    assert_eq!(Lexicon::parse(&lexicon.to_text()).unwrap(), lexicon);
}

#[test]
fn missing_words_are_counted() {
    let missing = Lexicon::parse("a AH").unwrap().missing("A b Zed zed a".split(' '));
    assert_eq!(missing.words, [("zed".into(), 2), ("b".into(), 1)]);
    assert_eq!((missing.count(), missing.rate()), (3, 0.6));
}

#[test]
fn faults_name_their_line() {
    let fault = |text| Lexicon::parse(text).unwrap_err().to_string();
    assert!(fault("a AH\r\n\r\nb # later\r\n").starts_with("line 3: `b` has no phones"));
    assert!(fault("a 0.5").starts_with("line 1: `a` has no phones"));
    assert!(fault("a 1.0 AH\nb -0.7 B").starts_with("line 2: `b` has a probability of -0.7"));
    assert!(fault("a 12 AH\nb 3 B").starts_with("line 1: `a` has a probability of 12"));
    assert_eq!(Lexicon::parse(";;; nothing\n"), Err(LexiconError::Empty));
}
