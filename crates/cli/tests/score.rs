//! `otolith score`, run as a user runs it.

use std::fs;

use assert_cmd::assert::Assert;
use assert_cmd::cargo::cargo_bin_cmd;
use serde_json::{Value, json};

const FILES: [(&str, &str); 7] = [
    ("text", "a MISTER LEE HAS TWO CATS\nb GOOD MORNING\nc THANK YOU\n"),
    ("utt2spk", "a ann\nb ann\nc bob\n"),
    ("right.trn", "mister lee has two cats (a)\ngood morning (b)\nthank you (c)\n"),
    ("heard", "a Mr. Lee has 2 cats.\nb Good morning, all!\nz Stray.\n"),
    ("thai", "a ฉันชอบกินข้าว\n"),
    ("chinese", "a 我们去北京。\n"),
    ("other.jsonl", r#"{"id": "x", "text": "Thank you."}"#),
];

fn score(arguments: &str) -> Assert {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in FILES {
        fs::write(folder.path().join(name), text).unwrap();
    }
    cargo_bin_cmd!("otolith").current_dir(&folder).arg("score").args(arguments.split(' ')).assert()
}

fn report(arguments: &str) -> Value {
    serde_json::from_slice(&score(&format!("{arguments} --json")).success().get_output().stdout).unwrap()
}

fn assert_holds(output: &[u8], expected: &str) {
    let output = String::from_utf8_lossy(output);
    assert!(output.contains(expected), "{expected:?} is not in:\n{output}");
}

#[test]
fn json_holds_the_counts_and_what_went_unpaired() {
    let report = report(". heard --alignments");
    let counts = ["substitutions", "deletions", "insertions", "reference_length"].map(|key| &report[key]);
    assert_eq!(counts, [2, 2, 1, 9]);
    assert_eq!(report["error_rate"], 500.0 / 9.0);
    assert_eq!(report["confidence_interval"], json!([40.0, 100.0]));
    assert_eq!((&report["missing"], &report["unknown"]), (&json!(["c"]), &json!(["z"])));
    assert_eq!(report["speakers"]["bob"]["error_rate"], 100.0);
    assert_eq!(report["alignments"][1]["pairs"][2], json!([null, "all"]));
}

#[test]
fn options_change_what_counts() {
    assert_eq!(report("text heard --normalize english")["substitutions"], 0);
    assert_eq!(report("text right.trn")["error_rate"], 0.0);
    assert_eq!(report("text right.trn --normalize none")["error_rate"], 100.0);
    assert_eq!(report("text right.trn --unit char")["reference_length"], 38);
}

#[test]
fn the_text_report_shows_alignments_speakers_and_the_comparison() {
    let run = score(". heard --alignments --compare right.trn").success();
    let output = run.get_output();
    assert_holds(&output.stdout, "REF: good morning ***\nHYP: good morning all\n");
    assert_holds(&output.stdout, "100.00%        2       0       2       0  bob\n");
    assert_holds(&output.stdout, "WER 55.56% (95% interval 40.00 to 100.00)\n");
    assert_holds(&output.stdout, "normalize basic\n");
    assert_holds(&output.stdout, "Second minus first: -55.56 points");
    assert_holds(&output.stdout, "could be chance");
    assert_holds(&output.stderr, "references without a hypothesis, counted as deleted: 1 (c)");
}

#[test]
fn failures_name_their_cause() {
    assert_holds(&score("text other.jsonl").code(1).get_output().stderr, "no id is on both sides");
    assert_holds(&score("text absent").code(1).get_output().stderr, "cannot read absent");
    assert_holds(&score("text heard --unit phone").code(2).get_output().stderr, "word, char");
}

#[test]
fn words_that_cannot_be_told_apart_bring_advice_to_count_characters() {
    let cases = [
        ("thai thai", true),
        ("thai thai --unit char", false),
        ("chinese chinese", false),
        ("chinese chinese --normalize none", true),
        ("text right.trn", false),
    ];
    for (arguments, expected) in cases {
        let messages = String::from_utf8(score(arguments).success().get_output().stderr.clone()).unwrap();
        assert_eq!(messages.contains("use --unit char"), expected, "{arguments}");
    }
    assert_eq!(report("chinese chinese")["reference_length"], 5);
}
