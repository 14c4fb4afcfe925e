//! A hybrid model's folder and options, tried on a tiny one with random weights.

mod speech;

use std::fs;
use std::num::NonZeroUsize;

use otolith::{Error, Format, Options, Search, Transcriber};
use otolith_models::hybrid::config::{AttentionEncoder, DecoderConfig, EncoderConfig, TransformerDecoder};
use otolith_models::hybrid::{Config, Frontend, Network, Stored};
use otolith_models::{Hybrid, Recognizer, Task};
use otolith_nn::{Form, Parameters, Precision};
use otolith_text::join_words;
use otolith_text::tokenizer::{Tokenizer, Unit};
use serde_json::{Value, json};
use speech::*;
use tempfile::TempDir;

fn model_folder() -> TempDir {
    let encoder = AttentionEncoder { width: 16, heads: 1, inner: 16, layers: 1, ..Default::default() };
    let decoder = TransformerDecoder { heads: 1, inner: 16, layers: 1, ..Default::default() };
    let config = Config {
        array: None,
        features: Default::default(),
        normalization: Default::default(),
        encoder: EncoderConfig::Transformer(encoder),
        talkers: None,
        decoder: Some(DecoderConfig::Transformer(decoder)),
        ctc: true,
        ctc_weight: 0.3,
        shortest_seconds: 0.0,
        longest_seconds: Some(4.0),
        languages: Vec::new(),
        variant: Default::default(),
        translation: None,
    };
    let tokenizer = Tokenizer::train(Unit::Char, 0, &["a cab"]).unwrap();
    let parameters = Parameters::default().completed(1, |weights| {
        Frontend::load(weights.clone(), &config).and(Network::load(weights, &config, tokenizer.len()))
    });
    let folder = TempDir::new().unwrap();
    for (name, bytes) in (Stored { config, tokenizer, parameters: parameters.unwrap() }).files() {
        fs::write(folder.path().join(name), bytes).unwrap();
    }
    folder
}

fn load(folder: &TempDir, options: Options) -> Result<Transcriber, Error> {
    let model = Some(folder.path().display().to_string());
    Transcriber::with_status(Options { model, ..options }, |status| panic!("nothing is slow: {status:?}"))
}

fn as_json(transcriber: &Transcriber, samples: &[f32]) -> Value {
    serde_json::from_str(&transcriber.transcribe_samples(samples, RATE).unwrap().render(Format::Json))
        .unwrap()
}

#[test]
fn json_has_a_list_for_each_clip_that_was_searched() {
    let folder = model_folder();
    let options = Options { nbest: NonZeroUsize::new(3), ctc_weight: Some(0.75), ..Options::default() };
    let transcriber = load(&folder, options).unwrap();

    let one = as_json(&transcriber, &amiable());
    let hypotheses = one["nbest"][0]["hypotheses"].as_array().unwrap();
    assert_eq!((hypotheses.len(), &hypotheses[0]["text"]), (3, &one["text"]));
    let share = |index: usize| ["scorer", "weight"].map(|key| &hypotheses[0]["shares"][index][key]);
    assert_eq!(json!([share(0), share(1)]), json!([["decoder", 0.25], ["ctc", 0.75]]));

    let two = as_json(&transcriber, &[amiable(), silence(40.0), young_man()].concat());
    let starts = two["nbest"].as_array().unwrap().iter().map(|list| list["start"].as_f64().unwrap().round());
    assert_eq!(starts.collect::<Vec<_>>(), [0.0, (seconds(&amiable()) + 40.0).round()]);

    assert_eq!(as_json(&transcriber, &silence(2.0))["nbest"], json!([]));
    assert_eq!(as_json(&load(&folder, Options::default()).unwrap(), &amiable()).get("nbest"), None);
}

#[test]
fn options_that_disagree_are_a_wrong_call() {
    let options = Options { search: Some(Search::Prefix), ctc_weight: Some(0.5), ..Options::default() };
    assert!(load(&model_folder(), options).is_err_and(|error| error.is_usage()));
}

#[test]
fn a_missing_file_is_named() {
    for name in ["config.json", "tokens.json", "model.safetensors"] {
        let folder = model_folder();
        fs::remove_file(folder.path().join(name)).unwrap();
        let error = load(&folder, Options::default()).err().unwrap();
        assert!(error.to_string().contains(name), "{error}");
    }
}

#[test]
fn every_beam_search_takes_a_language_model_and_hotwords() {
    let folder = model_folder();
    let [lm, hotwords] = ["words.arpa", "names.txt"].map(|name| folder.path().join(name));
    fs::write(
        &lm,
        "\\data\\\nngram 1=4\n\n\\1-grams:\n-9\t<unk>\n-99\t<s>\n-1\t</s>\n-0.1\tCAB\n\n\\end\\\n",
    )
    .unwrap();
    fs::write(&hotwords, "Cab").unwrap();
    let options = |search| Options {
        search: Some(search),
        lm: Some(lm.clone()),
        lm_weight: Some(2.0),
        hotwords: Some(hotwords.clone()),
        nbest: NonZeroUsize::new(2),
        ..Options::default()
    };
    for search in [Search::Prefix, Search::Rescore, Search::Joint] {
        let result = as_json(&load(&folder, options(search)).unwrap(), &amiable());
        let best = &result["nbest"][0]["hypotheses"][0];
        let words: Vec<_> = best["text"].as_str().unwrap().split(' ').collect();
        assert!(words.iter().all(|word| *word == "Cab"), "{search:?}: {words:?}");
        let count = best["shares"].as_array().unwrap().iter().find(|share| share["scorer"] == "words");
        assert_eq!(count.unwrap()["score"], words.len() as f64);
    }
    assert!(load(&folder, options(Search::Greedy)).is_err_and(|error| error.is_usage()));
}

#[test]
fn kept_encodings_change_no_result() {
    let (folder, form) = (model_folder(), Form::Fused(Precision::F32));
    let mut model = Hybrid::new(&Stored::read(folder.path()).unwrap(), &form).unwrap();
    let (first, second) = (amiable(), young_man());
    let hear = |model: &Hybrid, clips: &[&[f32]]| -> Vec<_> {
        let task = Task { beam: NonZeroUsize::new(1), ..Task::default() };
        model.recognize(clips, &task).into_iter().map(|heard| join_words(&heard.words)).collect()
    };
    let expected = hear(&model, &[&first, &second]);
    model.keep_encodings();
    assert_eq!(hear(&model, &[&second]), expected[1..]);
    assert_eq!(hear(&model, &[&first, &second]), expected);
}
