//! Every format, written to a temporary folder and read back through the public functions.

use std::fs;
use std::path::{Path, PathBuf};

use otolith_data::{AudioSource, Span, Utterance, is_data, load, load_hypotheses, load_references};

use crate::support::folder;

fn manifest(lines: &[&str]) -> Vec<Utterance> {
    load(&folder(&[("m.jsonl", &lines.join("\n"))]).path().join("m.jsonl")).unwrap()
}

fn span(start: f64, end: Option<f64>) -> Option<Span> {
    Some(Span { start, end })
}

#[test]
fn a_directory_is_joined_by_id_in_the_order_of_its_segments() {
    let data = folder(&[
        ("wav.scp", "call my call.wav\nunused b.wav"),
        ("segments", "z call 1.5 -1 1\na call 0 1.5"),
        ("text", "a hello there\nz\nextra ignored"),
        ("utt2spk", "a ann"),
        ("utt2lang", "a en"),
    ]);
    let utterances = load(data.path()).unwrap();
    let expected = Utterance {
        id: "a".into(),
        recording: "call".into(),
        audio: AudioSource::File(data.path().join("my call.wav")),
        span: span(0.0, Some(1.5)),
        channel: None,
        text: Some("hello there".into()),
        talker_texts: Vec::new(),
        speaker: Some("ann".into()),
        language: Some("en".into()),
    };
    assert_eq!(utterances[1], expected);
    let last = &utterances[0];
    assert_eq!((last.span, last.channel, last.text.as_deref()), (span(1.5, None), Some(1), Some("")));
    assert_eq!(load(&data.path().join("wav.scp")).unwrap(), utterances);
}

#[test]
fn paths_are_looked_up_beside_the_table_and_then_from_the_working_directory() {
    let list = "a Cargo.toml\nb \"src/lib.rs\"\nc absent.wav\nd cat Cargo.toml |\ne cat src/lib.rs|";
    let data = folder(&[("wav.scp", list), ("Cargo.toml", "")]);
    let command = |command: &str, directory: &Path| AudioSource::Command {
        command: command.into(),
        directory: directory.into(),
    };
    let sources: Vec<_> = load(data.path()).unwrap().into_iter().map(|utterance| utterance.audio).collect();
    let expected = [
        AudioSource::File(data.path().join("Cargo.toml")),
        AudioSource::File(PathBuf::from("src/lib.rs")),
        AudioSource::File(data.path().join("absent.wav")),
        command("cat Cargo.toml", data.path()),
        command("cat src/lib.rs", Path::new(".")),
    ];
    assert_eq!(sources, expected);
}

#[test]
fn data_is_told_from_audio_and_plain_folders() {
    let data = folder(&[("wav.scp", ""), ("M.JSONL", ""), ("a.wav", "")]);
    for (name, expected) in [("", true), ("wav.scp", true), ("M.JSONL", true), ("a.wav", false)] {
        assert_eq!(is_data(&data.path().join(name)), expected, "{name}");
    }
    assert!(!is_data(folder(&[("a.wav", "")]).path()));
}

#[test]
fn tables_saved_by_any_editor_read_alike() {
    let utf16 = "\u{feff}a café\r\nb x\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let plain = ["\u{feff}a café\r\n\u{feff}b x", "\n a\tcafé \t\n\n\nb   x\n\n", "a café\rb x\r"];
    let data = folder(&[("clean", "a café\nb x\n")]);
    let expected = load_references(&data.path().join("clean")).unwrap();
    let path = data.path().join("saved");
    for bytes in plain.map(Vec::from).into_iter().chain([utf16]) {
        fs::write(&path, bytes).unwrap();
        assert_eq!(load_references(&path).unwrap(), expected);
    }
    fs::write(&path, b"b x\na caf\xe9").unwrap();
    assert!(load_references(&path).unwrap_err().to_string().contains("line 2: this is not UTF-8"));
}

#[test]
fn a_duration_cuts_only_a_file_that_has_offsets() {
    let utterances = manifest(&[
        r#"{"audio_filepath": "whole.wav", "duration": 3.1, "speaker": 19, "lang": "de"}"#,
        r#"{"audio_filepath": "long.wav", "duration": 2}"#,
        r#"{"audio_filepath": "long.wav", "offset": "2.5", "duration": 1}"#,
        r#"{"audio_filepath": "long.wav", "offset": 4, "duration": null}"#,
    ]);
    let spans: Vec<_> = utterances.iter().map(|utterance| utterance.span).collect();
    assert_eq!(spans, [None, span(0.0, Some(2.0)), span(2.5, Some(3.5)), span(4.0, None)]);
    assert_eq!(utterances[0].speaker.as_deref(), Some("19"));
    assert_eq!(utterances[0].language.as_deref(), Some("de"));
}

#[test]
fn missing_ids_are_made_from_paths() {
    let cases = [
        (r#"{"audio_filepath": "x/my take.wav"}"#, "my_take", "my_take"),
        (r#"{"audio_filepath": "/data/ann/1.wav"}"#, "ann-1", "ann-1"),
        (r#"{"audio_filepath": "/data/bob/1.wav"}"#, "bob-1", "bob-1"),
        (r#"{"audio_filepath": "/data/bob/1.mp3"}"#, "bob-1-2", "bob-1-2"),
        (r#"{"audio_filepath": "long.wav", "offset": 0}"#, "long-00000000", "long"),
        (r#"{"audio_filepath": "long.wav", "offset": 12.5}"#, "long-00012500", "long"),
        (r#"{"audio_filepath": "taken.wav"}"#, "taken-2", "taken-2"),
        (r#"{"audio_filepath": "other.wav", "id": "taken"}"#, "taken", "taken"),
    ];
    for (utterance, (_, id, recording)) in manifest(&cases.map(|case| case.0)).iter().zip(cases) {
        assert_eq!((utterance.id.as_str(), utterance.recording.as_str()), (id, recording));
    }
}

#[test]
fn errors_name_the_file_the_line_and_the_value() {
    let cases = [
        ("wav.scp", "r a.wav\n\nr b.wav", "wav.scp, line 3: the id `r` is also on line 1"),
        ("wav.scp", "a.wav", "wav.scp, line 1: `a.wav` has no audio"),
        ("segments", "u q 0 1", "segments, line 1: the recording `q` is not in wav.scp"),
        ("segments", "u r 0,5 1", "the start is `0,5`"),
        ("segments", "u r 0 nan", "the end is `nan`"),
        ("segments", "u r 2 1", "the end, 1, is before the start, 2"),
        ("segments", "u r 0 1 A", "the channel is `A`"),
        ("segments", "u r 0", "found `u r 0`"),
        ("m.json", "[\n]", "one JSON object per line"),
        ("m.json", r#"{"id": "a"}"#, "m.json, line 1: there is no `audio_filepath`"),
        ("m.json", r#"{"audio_filepath": ["a", 2]}"#, r#"`audio_filepath` is ["a",2]"#),
        ("m.json", r#"{"audio_filepath": "a", "channel": "left"}"#, "the channel is `left`"),
        ("m.json", r#"{"audio_filepath": "a", "channel_selector": [0, 1]}"#, "`channel_selector` is [0,1]"),
        ("m.json", r#"{"audio_filepath": "a", "offset": -1}"#, "the offset is `-1`"),
        (
            "m.json",
            "{\"id\": 1, \"audio_filepath\": \"a\"}\n{\"id\": \"1\", \"audio_filepath\": \"b\"}",
            "line 2: the id `1` is also on line 1",
        ),
    ];
    for (name, text, expected) in cases {
        let data = folder(&[("wav.scp", "r a.wav"), (name, text)]);
        let path = data.path().join(if name == "m.json" { name } else { "" });
        let message = load(&path).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn transcripts_read_alike_from_every_format() {
    let data = folder(&[
        ("text", "ann-1 yes (laughs)\nann-2 (laughs)"),
        ("utt2spk", "ann-1 ann\nann-2 ann"),
        ("sclite", ";; a comment\nyes (laughs) (ann-1)\n(laughs) (ann-2)"),
        (
            "json",
            r#"{"audio_filepath": "ann-1.wav", "text": "yes (laughs)", "speaker": "ann"}
               {"id": "ann-2", "text": "(laughs)", "speaker": "ann", "segments": []}"#,
        ),
    ]);
    let expected = load_references(data.path()).unwrap();
    assert_eq!((expected[0].text.as_str(), expected[0].speaker.as_deref()), ("yes (laughs)", Some("ann")));
    for name in ["text", "sclite", "json"] {
        assert_eq!(load_references(&data.path().join(name)).unwrap(), expected, "{name}");
    }
}

#[test]
fn a_manifest_with_predictions_holds_both_sides() {
    let data = folder(&[("m.json", r#"{"id": "a", "text": "said", "pred_text": "heard"}"#)]);
    let path = data.path().join("m.json");
    assert_eq!(load_references(&path).unwrap()[0].text, "said");
    assert_eq!(load_hypotheses(&path).unwrap()[0].text, "heard");
}

#[test]
fn a_manifest_may_choose_a_channel() {
    let utterances = manifest(&[
        r#"{"audio_filepath": "call.wav", "channel": 0}"#,
        r#"{"audio_filepath": "call.wav", "channel_selector": 1}"#,
        r#"{"audio_filepath": "call.wav", "channel_selector": "average"}"#,
        r#"{"audio_filepath": "call.wav"}"#,
    ]);
    let channels: Vec<_> = utterances.iter().map(|utterance| utterance.channel).collect();
    assert_eq!(channels, [Some(0), Some(1), None, None]);
}
