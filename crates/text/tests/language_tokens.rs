//! Language codes and tokens.

use otolith_text::language::{
    Run, canonical, dominant, escape, find, has_tokens, is_code, matches, of_token, runs, sequence, token,
    unescape, with_token, without_tokens,
};
use otolith_text::normalize::Normalizer;
use otolith_text::score::{Options, Score, Transcript, Unit, count_talkers};

#[test]
fn spellings_of_a_code_agree_and_its_token_names_it() {
    let cases = [
        (&["en", "EN", " en ", "en-US", "en_us"][..], "en", "[EN]"),
        (&["es-419"], "es", "[ES]"),
        (&["yue", "YUE_HK"], "yue", "[LANG:YUE]"),
        (&["sil"], "sil", "[LANG:SIL]"),
        (&["zh-TW", "zh_tw"], "zh-tw", "[LANG:ZH-TW]"),
        (&["sr-Latn", "sr_Latn_RS"], "sr-latn", "[LANG:SR-LATN]"),
        (&["Swiss German"], "swiss-german", "[LANG:SWISS-GERMAN]"),
        (&["Français"], "français", "[LANG:FRANçAIS]"),
    ];
    for (spellings, code, written) in cases {
        for spelling in spellings {
            assert_eq!((&*canonical(spelling), &*token(spelling)), (code, written));
        }
        assert_eq!(of_token(written).as_deref(), Some(code));
    }
}

#[test]
fn noise_marks_and_editors_words_are_not_languages() {
    let marks = "[NOISE] [UH] [UM] [ER] [AH] [OH] [MM] [laughter] [SIL] [SPN] [UNK] [NO-SPEECH] [BG_NOISE] \
                 [it] [He] <EN> EN [] [LANG:] [EN [ÉÉÉÉ]";
    assert!(!has_tokens(marks));
    assert_eq!(without_tokens(marks), marks);
}

#[test]
fn only_a_text_that_starts_with_a_token_has_any() {
    let text = "logged [BR] in [NO]";
    assert_eq!((&*without_tokens(text), sequence(text, Some("en"))), (text, vec!["en".into()]));
    assert_eq!(with_token(text, "en"), "[EN] logged <BR> in <NO>");

    let escaped = escape("[BR] logged in".into());
    assert!(!has_tokens(&escaped) && escaped.split_whitespace().eq(["[BR]", "logged", "in"]));
    assert_eq!(unescape(&escaped), "[BR] logged in");
}

#[test]
fn a_code_matches_those_that_narrow_it() {
    assert!(matches("zh", "zh_CN") && matches("sr-Latn", "SR") && matches("en-US", "en-GB"));
    assert!(!matches("zh-CN", "zh-TW") && !matches("en", "eng") && !matches("", "en"));
    assert_eq!(find("zh", &["en", "zh-cn", "zh-tw"]), ["zh-cn", "zh-tw"]);
    assert_eq!(find("SR", &["sr-latn", "sr"]), ["sr"]);

    assert!(["en", "YUE", "es-419", "sr_Latn_RS"].into_iter().all(is_code));
    assert!(!["en,fr", "en+es", "en # note", "English", "-", "en-", ""].into_iter().any(is_code));
}

#[test]
fn tokens_cut_a_text_into_runs() {
    let run = |language: Option<&str>, text| Run { language: language.map(Into::into), text };
    let text = " [EN] so [DE] guten  tag [UH] [ZH]你好[lang:yue] ";
    let expected = [
        run(Some("en"), "so"),
        run(Some("de"), "guten  tag [UH]"),
        run(Some("zh"), "你好"),
        run(Some("yue"), ""),
    ];
    assert_eq!(runs(text), expected);
    assert_eq!(without_tokens(text), "so guten  tag [UH] 你好");
    assert_eq!(runs(" "), []);

    assert_eq!(sequence("[EN] a [DE] b [DE] c [EN] d", None), ["en", "de", "en"]);
    assert_eq!(sequence("[DE] b", Some("en")), ["de"]);
    assert_eq!(sequence("", Some("EN-gb")), ["en"]);
    assert_eq!(dominant(runs("[EN] a [DE] bc [EN] d [EN] e [FR] f")).unwrap(), "en");
    assert_eq!(with_token("[DE] ja", "en"), "[DE] ja");
}

#[test]
fn tokens_are_neither_words_nor_characters() {
    let (said, heard) = ("[DE] guten tag [EN] hello", "[FR] guten tag hello [LANG:YUE]");
    for (unit, length) in [(Unit::Word, 3), (Unit::Char, 13)] {
        for normalizer in Normalizer::ALL {
            let options = Options { unit, normalizer };
            let [references, hypotheses] =
                [said, heard].map(|text| [Transcript { id: "a", text, speaker: None }]);
            let counts = Score::new(&references, &hypotheses, options).unwrap().counts();
            assert_eq!((counts.errors(), counts.reference_length), (0, length));
            assert_eq!(count_talkers(&[said], &[heard], options), counts);
        }
    }
}
