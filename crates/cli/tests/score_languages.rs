//! `otolith score` on translations and on several languages, run as a user runs it.

use std::fs;

use assert_cmd::cargo::cargo_bin_cmd;
use serde_json::{Value, json};

const FILES: &[(&str, &str)] = &[
    ("data/text", "a guten tag\nb good day to you\nc danke\nd [DE] ja [DE] bitte [EN] yes [FR] oui\n"),
    ("data/wav.scp", "a a.wav\nb b.wav\nc c.wav\nd d.wav\n"),
    ("data/utt2lang", "a DE\nb en-US\nc de\n"),
    ("data/text.en", "a Good day, and welcome.\nc Thank you very much.\n"),
    ("data/text.heard", "a guten tag\nb good day to you\nc danke\nd ja bitte yes oui\n"),
    ("tokens", "a [DE] guten tag\nb [DE] gut day to you\nc dank\nd [DE] ja bitte yes [FR] oui\n"),
    (
        "heard.json",
        concat!(
            r#"{"id": "a", "language": "de", "text": "Guten Tag."}"#,
            "\n",
            r#"{"id": "b", "language": "de", "text": "Gut day to you."}"#,
            "\n",
            r#"{"id": "c", "text": "Dank."}"#,
            "\n",
            r#"{"id": "d", "language": "de", "text": "Ja bitte yes oui.", "segments": ["#,
            r#"{"text": "Ja", "language": "de"}, {"text": "bitte yes", "language": "de"},"#,
            r#"{"text": "oui.", "language": "fr"}]}"#,
        ),
    ),
    ("mixed/text_spk1", "m [DE] eins zwei [EN] three\n"),
    ("mixed/text_spk2", "m [FR] quatre cinq\n"),
    (
        "talkers.json",
        concat!(
            r#"{"id": "m", "language": "fr", "text": "", "segments": ["#,
            r#"{"start": 0, "text": "quatre cinq", "speaker": "1", "language": "fr"},"#,
            r#"{"start": 1, "text": "eins", "speaker": "2", "language": "de"},"#,
            r#"{"start": 2, "text": "zwei", "speaker": "2", "language": "de"},"#,
            r#"{"start": 3, "text": "tri", "speaker": "2", "language": "it"}]}"#,
        ),
    ),
    ("english", "c Thank you so much.\na Good day, and welcome!\n"),
    (
        "data.jsonl",
        r#"{"id": "a", "lang": "de", "text": "guten tag", "text.en": "Good day, and welcome."}
           {"id": "b", "lang": "en", "text": "good day to you"}
           {"id": "c", "lang": "de", "text": "danke", "text.en": "Thank you very much."}"#,
    ),
    ("wanted.txt", "Good day, and welcome.\nThank you very much.\n"),
    ("written.txt", "\u{feff}Good day, and welcome!\r\nThank you so much.\r\n\r\n"),
    ("twice.txt", "The end.\nThe very end.\nOf it.\n"),
    ("gap.txt", "The end.\n\nOf it.\n"),
    ("keyed", "utt1 The end.\nutt2 Of it.\nintro Hello.\n"),
    ("empty", ""),
    ("breath", "a logged [BR] in\n"),
    ("no-breath", "a logged in\n"),
    ("regions", "a [LANG:ZH-CN] 你好\nb [EN] hello\n"),
    ("no-regions", "a [ZH] 你好\nb [DE] o [EN] hello\n"),
    ("data/text.tc", "a Guten Tag\n"),
    ("chinese", "u1 我们明天去北京。\n"),
];

/// Standard output, or standard error after a failure.
fn score(arguments: &str, status: i32) -> String {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in FILES {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let mut command = cargo_bin_cmd!("otolith");
    let run = command.current_dir(&folder).arg("score").args(arguments.split(' ')).assert().code(status);
    let output = run.get_output();
    String::from_utf8_lossy(if status == 0 { &output.stdout } else { &output.stderr }).into_owned()
}

fn report(arguments: &str) -> Value {
    serde_json::from_str(&score(&format!("{arguments} --json"), 0)).unwrap()
}

#[test]
fn languages_get_rows_a_confusion_table_and_an_error_rate() {
    let expected = "     WER    words     sub     del     ins  language
  33.33%        3       1       0       0  de
  25.00%        4       1       0       0  en
   0.00%        4       0       0       0  (mixed)
  29.17%                                   average of the languages

    de     en (none)  heard / said
     1      0      1  de
     1      0      0  en
Language right in 33.33% of the utterances that have one

Language error rate 50.00%
substitutions 1, deletions 2, insertions 0, stretches of one language 6

WER 18.18%";
    for hypotheses in ["tokens", "heard.json"] {
        let text = score(&format!("data {hypotheses}"), 0);
        assert!(text.starts_with(expected), "{text}");
    }
    let all = report("data heard.json");
    assert_eq!(all["language_confusion"], json!({ "de": { "de": 1, "(none)": 1 }, "en": { "de": 1 } }));
    assert_eq!(
        (&all["languages"]["en"]["error_rate"], &all["language_errors"]["deletions"]),
        (&json!(25.0), &json!(2))
    );
    // The references' own `utt2lang` is no evidence of what was heard.
    assert!(report("data data/text.heard")["language_confusion"].is_null());
}

#[test]
fn each_talker_has_languages_of_its_own() {
    let all = report("mixed talkers.json");
    assert_eq!(
        (&all["error_rate"], &all["language_confusion"]),
        (&json!(20.0), &json!({ "fr": { "fr": 1 } }))
    );
    let errors = &all["language_errors"];
    assert_eq!((&errors["substitutions"], &errors["reference_length"]), (&json!(1), &json!(3)));
}

/// The figures are sacreBLEU 2.6.0's.
#[test]
fn translations_score_alike_from_every_kind_of_file() {
    let inputs = [
        "data english --translation EN",
        "data.jsonl english --translation en",
        "data/text.en english --metric bleu",
        "wanted.txt written.txt --metric chrf --ids no",
    ];
    for arguments in inputs {
        let all = report(arguments);
        let figures = ["bleu", "chrf"].map(|key| format!("{:.4}", all[key].as_f64().unwrap()));
        assert_eq!(figures, ["55.2981", "75.8658"], "{arguments}");
    }
    let text = score("data english --translation en --lowercase --compare data/text.en", 0);
    assert!(
        text.contains("nrefs:1|case:lc|eff:no|tok:13a|smooth:exp") && text.contains("first: +"),
        "{text}"
    );
    assert_eq!(report("data english --translation en --normalize basic")["reference_length"], 8);
    assert_eq!(report("twice.txt gap.txt --metric bleu")["hypothesis_length"], 6);
    assert_eq!(report("keyed keyed --metric bleu")["reference_length"], 8);
    assert_eq!(report("chinese chinese --metric bleu")["reference_length"], 8);
}

#[test]
fn what_would_give_a_wrong_score_is_refused() {
    let cases = [
        ("data english --metric bleu", 2, "--translation en"),
        ("data english --translation fr", 1, "it has no `text.fr`"),
        ("data/text.en english --translation en", 2, "--metric bleu instead"),
        ("data english --translation en --metric wer", 2, "--translation is for BLEU"),
        ("data english --translation en --unit char", 2, "--unit is for error rates"),
        ("data tokens --lowercase", 2, "--lowercase is for BLEU"),
        ("wanted.txt written.txt --metric bleu", 1, "`Good` could be an id or a word"),
        ("twice.txt wanted.txt --metric bleu", 1, "it has 2 lines and twice.txt has 3"),
        ("empty twice.txt --metric bleu", 1, "empty: it is empty"),
        ("twice.txt heard.json --metric bleu", 1, "it has ids and twice.txt has none"),
    ];
    for (arguments, status, expected) in cases {
        let message = score(arguments, status);
        assert!(message.contains(expected), "{arguments}: {message}");
    }
}

#[test]
fn a_mark_among_words_is_a_word() {
    assert!(score("breath no-breath --normalize none", 0).contains("33.33%"));
}

#[test]
fn a_hypothesis_counts_for_its_main_language_in_any_form() {
    let confusion = json!({"en": {"en": 1}, "zh-cn": {"zh-cn": 1}});
    assert_eq!(report("regions no-regions")["language_confusion"], confusion);
}

#[test]
fn another_form_of_the_transcripts_is_no_translation() {
    assert!(score("data english --translation fr", 1).contains("(it has text.en)"));
}
