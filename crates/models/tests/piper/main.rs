//! Piper's voices, against piper-tts on a tiny random one (see `fixtures/make.py`). Needs espeak-ng.

use std::fs;
use std::path::{Path, PathBuf};

use otolith_models::{Delivery, Error, Piper, Voice};
use otolith_nn::{Form, Loader, Precision};
use rten_onnx::onnx::{AttributeProto, GraphProto, ModelProto, StringStringEntryProto};
use serde_json::{Value, json};
use tempfile::TempDir;

const SENTENCE: &str = "Well, that was quick; shall we go: yes or no?";
const BOB: Delivery = Delivery { speed: 1.0, speaker: 1, seed: 0 };
const FUSED: Form = Form::Fused(Precision::F32);
/// Any form but the fused one leaves the whole graph to rten.
const PLAIN: Form = Form::Trainable(Precision::F32);

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/piper/fixtures").join(name)
}

/// The tiny voice with some settings replaced, and another graph.
fn load_bytes(form: &Form, changes: Value, graph: &[u8]) -> Result<Piper, Error> {
    let folder = TempDir::new().unwrap();
    let mut settings: Value = serde_json::from_slice(&fs::read(fixture("tiny.onnx.json")).unwrap()).unwrap();
    settings.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    fs::write(folder.path().join("voice.onnx.json"), settings.to_string()).unwrap();
    fs::write(folder.path().join("voice.onnx"), graph).unwrap();
    Piper::load(Loader { folder: folder.path(), form, cache: None, on_packing: &|| {} })
}

fn load(form: &Form, changes: Value) -> Result<Piper, Error> {
    load_bytes(form, changes, &edited(|_| {}))
}

fn edited(edit: impl FnOnce(&mut GraphProto)) -> Vec<u8> {
    let mut model = ModelProto::parse_buf(&fs::read(fixture("tiny.onnx")).unwrap()).unwrap();
    edit(model.graph.as_mut().unwrap());
    model.write_buf().unwrap()
}

fn assert_close(found: &[f32], expected: &[f32], tolerance: f32) {
    assert_eq!(found.len(), expected.len());
    let worst = found.iter().zip(expected).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);
    assert!(worst < tolerance, "{worst}");
}

fn blocks(voice: &Piper) -> Vec<Vec<f32>> {
    let mut blocks = Vec::new();
    voice.stream(SENTENCE, &BOB, &mut |block| blocks.push(block.to_vec())).unwrap();
    blocks
}

#[test]
fn phoneme_ids_are_those_of_piper() {
    for row in fs::read_to_string(fixture("ids.jsonl")).unwrap().lines() {
        let (language, sentence, expected): (String, String, Vec<i32>) = serde_json::from_str(row).unwrap();
        let voice = load(&FUSED, json!({"espeak": {"voice": language}})).unwrap();
        assert_eq!(voice.phoneme_ids(&sentence).unwrap(), expected, "{sentence}");
    }
}

#[test]
fn the_waveform_is_that_of_piper_in_every_form() {
    let bytes = fs::read(fixture("bob.f32")).unwrap();
    let expected: Vec<_> = bytes.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes)).collect();
    for (form, tolerance) in [(PLAIN, 1e-4), (FUSED, 1e-4), (Form::Fused(Precision::Bf16), 0.1)] {
        let blocks = blocks(&load(&form, json!({})).unwrap());
        assert_close(&blocks.concat(), &expected, tolerance);
        assert_eq!(
            blocks.len() > 1,
            matches!(form, Form::Fused(_)),
            "only the project's own decoder streams"
        );
    }
}

#[test]
fn the_decoder_agrees_with_rten_at_every_length() {
    let [fused, plain] = [FUSED, PLAIN].map(|form| load(&form, json!({"inference": {}})).unwrap());
    for (words, speed) in [(1, 1.0), (2, 1.0), (5, 1.0), (9, 0.5), (30, 0.25)] {
        let speak = |voice: &Piper| voice.speak(&"oh ".repeat(words), &Delivery { speed, ..BOB }).unwrap();
        assert_close(&speak(&fused), &speak(&plain), 1e-4);
    }
}

#[test]
fn an_unexpected_operator_leaves_its_part_to_rten() {
    // The last sigmoid is the flow's, and the last tanh is the vocoder's.
    for (operator, streams) in [("Sigmoid", true), ("Tanh", false)] {
        let graph = edited(|graph| {
            let node = graph.node.iter_mut().rfind(|node| node.op_type.as_deref() == Some(operator));
            node.unwrap().op_type = Some("Sin".into());
        });
        let [fused, plain] =
            [FUSED, PLAIN].map(|form| blocks(&load_bytes(&form, json!({}), &graph).unwrap()));
        assert_close(&fused.concat(), &plain.concat(), 1e-4);
        assert_eq!(fused.len() > 1, streams);
    }
}

#[test]
fn the_seed_and_the_speaker_decide_the_samples() {
    let voice = load(&FUSED, json!({"inference": {}})).unwrap();
    assert_eq!(voice.speakers(), ["ann", "bob", "cy"]);
    let speak = |speaker, seed| voice.speak(SENTENCE, &Delivery { speaker, seed, ..BOB });
    let first = speak(0, 7).unwrap();
    assert_ne!(speak(0, 8).unwrap(), first);
    assert_ne!(speak(2, 7).unwrap(), first);
    assert_eq!(speak(0, 7).unwrap(), first);
    assert!(speak(3, 7).is_err());
}

#[test]
fn text_is_only_ever_words() {
    let voice = load(&FUSED, json!({})).unwrap();
    let ids = |text: &str| voice.phoneme_ids(text).unwrap();
    for (text, same) in [
        ("say [[h@l]] now", "say ((h@l)) now"),
        ("say [\u{ad}[h@l]] now", "say (\u{ad}(h@l)) now"),
        ("one\u{1}80S\0two\nthree", "one 80S two three"),
        ("𝐇𝐢 ① and ٣", "Hi 1 and 3"),
        ("cafe\u{301}", "café"),
        ("It cost $3.50 in 1984", "It cost three dollars and fifty cents in nineteen eighty four"),
        ("IT IS PART IV", "it is part four"),
        ("IT IS US", "it is us"),
        ("1234567890123456", "1 2 3 4 5 6 7 8 9 0 1 2 3 4 5 6"),
    ] {
        assert_eq!(ids(text), ids(same), "{text}");
    }
    assert_ne!(ids("It is US made"), ids("It is us made"));
    assert_ne!(ids("go <!-- on --> now"), ids("go now"));
    assert!(ids("...").is_empty() && ids("").is_empty());
    // Neither a long word nor a long line loses its end.
    for (piece, count) in [("bam", 100), ("bam ", 240), ("bäm ", 240)] {
        assert_eq!(ids(&piece.repeat(count)).iter().filter(|id| **id == 25).count(), count, "{piece}");
    }
}

#[test]
fn a_word_that_the_voice_cannot_say_is_an_error() {
    let voice = load(&FUSED, json!({"phoneme_type": "text"})).unwrap();
    assert_eq!(voice.phoneme_ids("ab").unwrap(), [1, 0, 14, 0, 15, 0, 2]);
    assert!(voice.phoneme_ids("ab мир").unwrap_err().to_string().contains("cannot pronounce"));
}

#[test]
fn bad_settings_are_named() {
    for (changes, named) in [
        (json!({"espeak": {"voice": "--path=x"}}), "espeak.voice"),
        (json!({"espeak": {"voice": "en/../../x"}}), "espeak.voice"),
        (json!({"espeak": {"voice": "nonesuch"}}), "lists nonesuch"),
        (json!({"phoneme_type": "pinyin"}), "pinyin"),
        (json!({"audio": {"sample_rate": 0}}), "sample_rate"),
        (json!({"inference": {"length_scale": 1e9}}), "length_scale"),
        (json!({"num_speakers": 1}), "its inputs are"),
        (json!({"phoneme_id_map": {"a": [1]}}), "phoneme_id_map"),
        (json!({"phoneme_id_map": {"^": [9999], "_": [0], "$": [2], "n": [3]}}), "cannot be run"),
    ] {
        let error =
            load(&FUSED, changes).and_then(|voice| voice.speak("no", &Delivery::default())).unwrap_err();
        assert!(error.to_string().contains(named), "{error}");
    }
}

#[test]
fn a_bad_graph_is_an_error() {
    let whole = edited(|_| {});
    let location =
        StringStringEntryProto { key: Some("location".into()), value: Some("../other.data".into()) };
    let branch = AttributeProto { g: Some(GraphProto::default()), ..AttributeProto::default() };
    for (graph, named) in [
        (Vec::new(), "no graph"),
        (b"<html>Not found</html>".into(), "not ONNX"),
        (whole[..whole.len() / 2].into(), "cut short"),
        // The producer's name claims 2^56 bytes.
        (b"\x12\x80\x80\x80\x80\x80\x80\x80\x80\x01".into(), "cut short"),
        (edited(|graph| graph.initializer[0].external_data.push(location)), "another file"),
        (edited(|graph| graph.node[0].attribute.push(branch)), "loops"),
        (edited(|graph| graph.input.clear()), "its inputs are"),
        (
            edited(|graph| graph.initializer.iter_mut().for_each(|tensor| tensor.dims.push(3))),
            "cannot be run",
        ),
    ] {
        let error = load_bytes(&FUSED, json!({}), &graph).err().expect(named).to_string();
        assert!(error.contains("voice.onnx") && error.contains(named), "{error}");
    }
}
