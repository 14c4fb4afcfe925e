//! ESPnet's models give ESPnet's results. `fixtures/make_espnet.py` makes both.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::Path;

use burn::prelude::Device;
use otolith_models::hybrid::{Frontend, Network, Stored};
use otolith_models::{Hybrid, Task};
use otolith_nn::{Form, HostMatrix, Precision};
use serde::Deserialize;

use crate::support::{F32, assert_close, clip, fixture, loader, oracle};

const BEAM: usize = 3;
/// What the decoder is made to read, after the start token.
const FORCED: [u32; 6] = [3, 5, 2, 4, 4, 6];

#[derive(Debug, Deserialize)]
struct Hypothesis {
    text: String,
    tokens: Vec<u32>,
    score: f32,
}

/// ESPnet's best hypotheses for each model.
fn searches() -> BTreeMap<String, Vec<Hypothesis>> {
    serde_json::from_slice(&std::fs::read(fixture("espnet/oracle.json")).unwrap()).unwrap()
}

fn read(model: &str) -> Stored {
    Stored::read(&fixture("espnet").join(model)).unwrap_or_else(|error| panic!("{error}"))
}

/// Checks every model in every exact form, and names all that fail.
fn for_each_case(check: impl Fn(&str, &Stored, &Form)) {
    let mut failed = Vec::new();
    for model in searches().keys() {
        for form in [F32, Form::Trainable(Precision::F32), Form::Composed(Device::flex())] {
            let case = std::panic::AssertUnwindSafe(|| check(model, &read(model), &form));
            failed.extend(std::panic::catch_unwind(case).err().map(|_| format!("{model} as {form:?}")));
        }
    }
    assert!(failed.is_empty(), "{failed:#?}");
}

/// The clip that the oracle heard, between a longer and a shorter one.
fn clips() -> [Vec<f32>; 3] {
    [2000..16_000, 4000..13_000, 9000..15_000].map(|range| clip()[range].to_vec())
}

fn task() -> Task {
    Task { beam: NonZeroUsize::new(BEAM), nbest: BEAM, ..Task::default() }
}

/// The encoder's frames and the decoder's logits for a batch, where each clip is given so many tokens.
fn forward(stored: &Stored, form: &Form, clips: &[Vec<f32>], counts: &[usize]) -> [Vec<f32>; 2] {
    let Stored { config, tokenizer, parameters } = stored;
    let frontend = parameters.build(form, |weights| Frontend::load(weights, config)).unwrap();
    let network = parameters.build(form, |weights| Network::load(weights, config, tokenizer.len())).unwrap();
    let (frames, lengths) =
        network.encode(&clips.iter().map(|clip| frontend.features(clip)).collect::<Vec<_>>(), &[]);
    let tokens: Vec<_> =
        counts.iter().map(|count| [&[tokenizer.end()], &FORCED[..*count]].concat()).collect();
    let logits = network.decoder.map(|decoder| decoder.forward(&tokens, frames.clone(), &lengths));
    [Some(frames), logits]
        .map(|found| found.map_or(Vec::new(), |found| HostMatrix::new(found).values().to_vec()))
}

/// What a model's encoder makes of the oracle's clip.
pub fn encode(path: &Path) -> Vec<f32> {
    let stored = Stored::read(path).unwrap_or_else(|error| panic!("{error}"));
    let [frames, _] = forward(&stored, &F32, &clips()[1..2], &[0]);
    frames
}

#[test]
fn encoders_and_decoders_match_espnet() {
    for_each_case(|model, stored, form| {
        let [frames, logits] = forward(stored, form, &clips()[1..2], &[FORCED.len()]);
        assert_close(&frames, &oracle("espnet", &format!("{model}/encoded")), 1e-4, (model, "frames"));
        if stored.config.decoder.is_some() {
            assert_close(&logits, &oracle("espnet", &format!("{model}/logits")), 1e-4, (model, "logits"));
        }
    });
}

#[test]
fn a_batch_gives_what_its_members_give_alone() {
    let (clips, counts) = (clips(), [2, 6, 4]);
    for_each_case(|model, stored, form| {
        let alone = [0, 1, 2].map(|clip| forward(stored, form, &clips[clip..=clip], &counts[clip..=clip]));
        for (part, together) in forward(stored, form, &clips, &counts).iter().enumerate() {
            let alone: Vec<_> = alone.iter().flat_map(|own| own[part].clone()).collect();
            if !alone.is_empty() {
                assert_close(together, &alone, 1e-5, (model, part));
            }
        }
    });
}

#[test]
fn searches_in_a_batch_match_espnet() {
    let searches = searches();
    for_each_case(|model, stored, form| {
        let Stored { config, parameters, .. } = stored;
        let frontend = parameters.build(form, |weights| Frontend::load(weights, config)).unwrap();
        let hybrid = Hybrid::new(stored, form).unwrap();
        let decoding = hybrid.decoding(&task()).unwrap();
        let features = clips().map(|clip| frontend.features(&clip));
        let found = &hybrid.with_encoded(&features, &[], |encoded, _| encoded.search(decoding))[1];
        let expected = &searches[model];
        assert!(found.len() >= expected.len(), "{model}: {found:?}");
        for (found, expected) in found.iter().zip(expected) {
            let agrees = found.tokens == expected.tokens && (found.total - expected.score).abs() < 1e-3;
            assert!(agrees, "{model}: {found:?} is not {expected:?}");
        }
    });
}

#[test]
fn characters_words_and_pieces_become_espnets_text() {
    let searches = searches();
    for model in ["conformer", "location_recurrent", "packed.zip"] {
        let recognizer = otolith_models::load(loader(&fixture("espnet").join(model), &F32)).unwrap();
        let heard = recognizer.recognize(&[&clips()[1]], &task()).remove(0);
        assert_eq!(heard.alternatives.len(), BEAM);
        for (found, expected) in heard.alternatives.iter().zip(&searches[model]) {
            // An unknown token has no text here.
            let text = expected.text.replace(" ⁇ ", "").replace("<unk>", "");
            assert_eq!(found.text, text.split_whitespace().collect::<Vec<_>>().join(" "), "{model}");
        }
    }
}
