//! `otolith score`, run as a user runs it.

use std::fs;

use assert_cmd::assert::Assert;
use assert_cmd::cargo::cargo_bin_cmd;
use serde_json::{Value, json};

const FILES: &[(&str, &str)] = &[
    ("text", "a MISTER LEE HAS TWO CATS\nb GOOD MORNING\nc THANK YOU\n"),
    ("utt2spk", "a ann\nb ann\nc bob\n"),
    ("right.trn", "mister lee has two cats (a)\ngood morning (b)\nthank you (c)\n"),
    ("heard", "a Mr. Lee has 2 cats.\nb Good morning, all!\nz Stray.\n"),
    ("thai", "a ฉันชอบกินข้าว\n"),
    ("chinese", "a 我们去北京。\n"),
    ("other.jsonl", r#"{"id": "x", "text": "Thank you."}"#),
    ("talker", "a-1 mister lee\n"),
    // `m-1` is both a recording and a talker of `m`.
    ("mixed/text_spk1", "m ONE TWO THREE\nm-1 SIX\n"),
    ("mixed/text_spk2", "m FOUR FIVE\nm-1 SEVEN EIGHT\n"),
    ("streams", "m-1 four hive\nm-2 one two three\nm-1-1 seven eight\n"),
    ("crowd", "m-a one two three\nm-b four five\nm-c nine\n"),
    ("unparted", "m one two four five three\nm-1 six seven eight\nm-7 stray\n"),
    (
        "mixed.jsonl",
        r#"{"id": "m", "text_spk1": "one two three", "text_spk2": "four five"}
           {"id": "m-1", "text_spk1": "six", "text_spk2": "seven eight"}"#,
    ),
    (
        "said.stm",
        ";; A comment
         m 1 ann 6 7 <o,f0,female> three
         m-1 1 ann 0 1 six
         m 1 ann 0 4 one two
         m 1 bob 3 6 four five
         m-1 1 bob 1 2 seven eight",
    ),
    (
        "diarized.json",
        concat!(
            r#"{"id": "m", "text": "One two four hive three.", "segments": ["#,
            r#"{"start": 0, "end": 4, "text": "One two", "speaker": "1"},"#,
            r#"{"start": 4, "end": 6, "text": "four hive", "speaker": "2"},"#,
            r#"{"start": 6, "end": 7.5, "text": "three.", "speaker": "1"}]}"#,
            "\n",
            r#"{"id": "m-1", "text": "Seven eight.", "segments": ["#,
            r#"{"start": 0, "end": 2, "text": "Seven eight.", "speaker": "1"}]}"#,
        ),
    ),
    (
        "meeting/rttm",
        "SPKR-INFO m 1 <NA> <NA> <NA> unknown ann <NA> <NA>
         SPEAKER m 1 0 4 <NA> <NA> ann <NA> <NA>
         SPEAKER m 1 3 3 <NA> <NA> bob <NA> <NA>
         SPEAKER m 1 6 1 <NA> <NA> ann <NA> <NA>
         SPEAKER m-1 1 0 1 <NA> <NA> ann <NA> <NA>
         SPEAKER m-1 1 1 1 <NA> <NA> bob <NA> <NA>",
    ),
    (
        "turns/m.rttm",
        "SPEAKER m 1 0 4 <NA> <NA> 1 <NA>
         SPEAKER m 1 4 2 <NA> <NA> 2 <NA>
         SPEAKER m 1 6 1.5 <NA> <NA> 1 <NA>",
    ),
    ("turns/m-1.RTTM", "\u{feff}SPEAKER\tm-1\t1\t0.000\t2.000\t<NA>\t<NA>\t1\t0.9\t<NA>\r\n"),
    ("spaced.rttm", "SPEAKER m 1 0 4 <NA> <NA> Ann Lee <NA>"),
    ("nobody.rttm", ""),
    ("timed", "a 1 0.400 0.300 mister 0.988\nb 1 0.700 0.300 good\n"),
    ("digits", "a 1 2 3 4\n"),
    ("parts.uem", "m 1 0 2\nm-1 1 0 1\n"),
];

fn score(arguments: &str) -> Assert {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in FILES {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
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

#[test]
fn talkers_are_scored_by_cpwer_in_every_format() {
    for reference in ["mixed", "mixed.jsonl", "said.stm"] {
        for hypothesis in ["streams", "diarized.json"] {
            let report = report(&format!("{reference} {hypothesis}"));
            let counts =
                ["substitutions", "deletions", "insertions", "reference_length"].map(|key| &report[key]);
            assert_eq!(counts, [1, 1, 0, 8], "{reference} {hypothesis}");
            assert_eq!((&report["metric"], &report["utterances"]), (&json!("cpwer"), &json!(2)));
        }
    }
    assert_eq!(report("diarized.json streams")["error_rate"], 0.0);
    assert_eq!(report("mixed streams --alignments")["alignments"][0]["talkers"], json!(["1", "2"]));

    let run = score("mixed streams --unit char --alignments --compare said.stm").success();
    assert_holds(&run.get_output().stdout, "m  talker 1 heard as 2  substitutions 0");
    assert_holds(&run.get_output().stdout, "cpCER 0.00%");
    let left_over = score("said.stm crowd").success();
    assert_holds(&left_over.get_output().stdout, "-        0       0       0       1  (none)\n");
}

#[test]
fn a_plain_line_is_one_talker_even_if_its_id_ends_in_a_number() {
    let report = report("mixed unparted");
    assert_eq!([&report["deletions"], &report["insertions"]], [3, 3]);
    assert_eq!((&report["missing"], &report["unknown"]), (&json!([]), &json!(["m-7"])));
}

#[test]
fn one_reference_talker_gives_the_plain_wer() {
    let plain = report("unparted diarized.json");
    assert_eq!((&plain["metric"], &plain["insertions"]), (&json!("wer"), &json!(0)));
    assert_eq!(report("unparted diarized.json --metric cpwer")["insertions"], 2);
    assert_eq!(report("said.stm unparted --metric wer")["error_rate"], 0.0);
    assert_holds(&score("text talker").code(1).get_output().stderr, "--metric cpwer");
}

#[test]
fn turns_are_scored_by_der_in_every_format() {
    for reference in ["meeting", "meeting/rttm"] {
        for hypothesis in ["turns", "diarized.json"] {
            let report = report(&format!("{reference} {hypothesis} --metric der"));
            let times = ["missed", "false_alarm", "confusion", "reference_length"].map(|key| &report[key]);
            assert_eq!(times, [1.0, 0.5, 1.0, 10.0], "{reference} {hypothesis}");
            assert_eq!(report["recordings"]["m-1"]["error_rate"], 50.0);
        }
    }
    assert_eq!(report("meeting turns --skip-overlap")["missed"], 0.0);
    assert_eq!(report("meeting turns --collar 0.25")["false_alarm"], 0.25);
    assert_eq!(report("meeting turns --uem parts.uem")["reference_length"], 3.0);
    assert_eq!(report("meeting turns/m.rttm")["missing"], json!(["m-1"]));

    let run = score("meeting diarized.json --compare meeting").success();
    assert_holds(&run.get_output().stdout, "DER 25.00% (95% interval 18.75 to 50.00)\n");
    assert_holds(&run.get_output().stdout, "missed 10.00%, false alarm 5.00%, confusion 10.00%");
    assert_holds(&run.get_output().stdout, "collar 0 s on each side, overlap scored\n");
    assert_holds(&run.get_output().stdout, "Second minus first: -25.00 points");
}

#[test]
fn hearing_nobody_misses_everything() {
    let report = report("meeting nobody.rttm");
    assert_eq!([&report["error_rate"], &report["missed"]], [100.0, 10.0]);
}

#[test]
fn a_ctm_is_refused_by_name() {
    assert_holds(&score("text timed").code(1).get_output().stderr, "timed: it is a CTM file");
    assert_eq!(report("digits digits")["reference_length"], 4);
}

#[test]
fn options_of_another_metric_are_refused() {
    let for_words = ["--unit word", "--normalize basic", "--alignments", "--metric wer"];
    let for_turns = ["--collar 0", "--skip-overlap", "--uem parts.uem"];
    for (files, options) in [("meeting turns", &for_words[..]), ("mixed streams", &for_turns)] {
        for option in options {
            let name = option.split(' ').next().unwrap();
            assert_holds(&score(&format!("{files} {option}")).code(2).get_output().stderr, name);
        }
    }
    assert_holds(&score("meeting turns --collar -1").code(2).get_output().stderr, "zero or more");
}

#[test]
fn malformed_turns_name_their_line() {
    assert_holds(&score("meeting spaced.rttm").code(1).get_output().stderr, "spaced.rttm, line 1: found");
    assert_holds(&score("meeting other.jsonl").code(1).get_output().stderr, "no list of `segments`");
    assert_holds(&score("meeting turns --uem text").code(1).get_output().stderr, "text, line 1: found");
}
