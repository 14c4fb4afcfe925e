//! Every backward kernel agrees with Burn's composed form, and that with finite differences.

use std::fmt::Debug;

use burn::prelude::*;
use otolith_models::hybrid::{Config, Network};
use otolith_models::tacotron::{self, Objective, Pair, Script, Symbol};
use otolith_nn::{Form, Parameters, Precision, Weights, cross_entropy, ctc_loss};
use serde_json::{Value, json};

const BINS: usize = 17;
const TOKENS: usize = 7;

fn config(encoder: Value, decoder: Value) -> Config {
    let config = json!({
        "features": {"bins": BINS}, "normalization": {}, "encoder": encoder, "decoder": decoder,
        "ctc": true, "ctc_weight": 0.5, "shortest_seconds": 0, "languages": [],
    });
    serde_json::from_value(config).unwrap()
}

/// Widths that are no multiple of a vector, and clips of unequal length.
fn loss(weights: Weights, config: &Config) -> Result<(Tensor<1>, f64), otolith_nn::Error> {
    let mut rng = fastrand::Rng::with_seed(1);
    let features =
        [37, 61, 26].map(|frames| (0..frames * BINS).map(|_| 2.0 * rng.f32() - 1.0).collect::<Vec<_>>());
    let targets = [vec![1, 1, 2], vec![3, 4, 5, 2], vec![5]];
    let network = Network::load(weights, config, TOKENS)?;
    let (encoded, lengths) = network.encode(&features, &[]);
    let ctc = ctc_loss(network.ctc.as_ref().unwrap().forward(encoded.clone()), &lengths, &targets, 0);
    let Some(decoder) = &network.decoder else { return Ok((ctc.surrogate, ctc.value)) };
    let inputs = targets.clone().map(|tokens| [vec![6], tokens].concat());
    let outputs = targets.map(|tokens| [tokens, vec![6]].concat()).concat();
    let attention = cross_entropy(decoder.forward(&inputs, encoded, &lengths), &outputs, 0.1);
    Ok((ctc.surrogate + attention.surrogate, ctc.value + attention.value))
}

fn length(values: impl IntoIterator<Item = f32>) -> f32 {
    values.into_iter().map(|value| value * value).sum::<f32>().sqrt()
}

fn check(encoder: Value, decoder: Value) {
    let config = &config(encoder, decoder);
    check_loss(config, |weights| loss(weights, config));
}

fn check_loss(config: &impl Debug, loss: impl Fn(Weights) -> Result<(Tensor<1>, f64), otolith_nn::Error>) {
    let pass = |parameters: &Parameters, form| parameters.differentiate(&form, 5, &loss).unwrap();
    let parameters = Parameters::default().completed(3, &loss).unwrap();
    let (expected, value) = pass(&parameters, Form::Composed(Device::flex()));
    let whole = length(expected.of.values().flat_map(|gradient| gradient.values().to_vec()));
    let learnt = parameters.tensors.keys().filter(|name| !name.contains("running_"));
    assert!(expected.of.keys().eq(learnt), "a parameter has no gradient in {config:?}");

    for (precision, tolerance) in [(Precision::F32, 1e-3f32), (Precision::Bf16, 0.2)] {
        let (found, own_value) = pass(&parameters, Form::Trainable(precision));
        assert!(
            (own_value / value - 1.0).abs() < f64::from(tolerance) / 10.0,
            "{own_value}, not {value}: {config:?}"
        );
        let gradients =
            expected.of.iter().map(|(name, gradient)| (name, gradient.values(), found.of[name].values()));
        let statistics =
            expected.statistics.iter().map(|(name, values)| (name, &values[..], &found.statistics[name][..]));
        for (name, expected, found) in gradients.chain(statistics) {
            let error = length(expected.iter().zip(found).map(|(a, b)| a - b));
            // Some true gradients are zero, such as that of a bias before a batch norm.
            let size = length(expected.to_vec()) + whole * tolerance.max(0.02) / 20.0;
            assert!(
                error < tolerance * size,
                "{name} in {precision} is off by {error} of {size}: {config:?}"
            );
        }
    }

    // The slope along the gradient is its length.
    const STEP: f32 = 2e-3;
    let [above, below] = [STEP, -STEP].map(|step| {
        let mut moved = parameters.clone();
        for (name, gradient) in &expected.of {
            let values = moved.tensors.get_mut(name).unwrap().values_mut();
            values
                .iter_mut()
                .zip(gradient.values())
                .for_each(|(value, gradient)| *value += step * gradient / whole);
        }
        pass(&moved, Form::Trainable(Precision::F32)).1
    });
    let slope = (above - below) as f32 / (2.0 * STEP);
    assert!((slope / whole - 1.0).abs() < 0.01, "the slope is {slope}, not {whole}: {config:?}");
}

#[test]
fn attention_encoders_and_the_transformer_decoder() {
    let cases = [
        ("conformer", "relative", 4),
        ("conformer", "legacy-relative", 2),
        ("transformer", "absolute", 6),
        ("transformer", "relative", 4),
    ];
    for (kind, positions, subsampling) in cases {
        check(
            json!({
                "kind": kind, "positions": positions, "subsampling": subsampling,
                "channels": 19, "width": 18, "heads": 2, "inner": 70, "layers": 2, "kernel": 7,
            }),
            json!({"kind": "transformer", "heads": 3, "inner": 21, "layers": 2}),
        );
    }
}

#[test]
fn recurrent_encoders() {
    let convolutions = json!([
        {"channels": 5, "size": [4, 5], "stride": [2, 2]},
        {"channels": 18, "size": [3, 3], "stride": [1, 2]},
    ]);
    let encoders = [
        json!({"kind": "blstm", "layers": 2, "cells": 19, "width": 10, "subsampling": [2, 2], "dropout": 0.2}),
        json!({"kind": "blstm", "layers": 2, "cells": 9, "width": 10, "projections": false, "bidirectional": false}),
        json!({"kind": "vgg-blstm", "layers": 1, "cells": 9, "width": 10}),
        json!({"kind": "deepspeech2", "convolutions": convolutions, "layers": 2, "width": 17, "dropout": 0.1}),
    ];
    encoders.into_iter().for_each(|encoder| check(encoder, Value::Null));
}

#[test]
fn the_lstm_decoder_with_each_attention() {
    let single = [
        "none",
        "dot",
        "additive",
        "location",
        "location-2d",
        "location-recurrent",
        "coverage",
        "coverage-location",
    ];
    let multi = ["dot", "additive", "location", "multi-resolution"].map(|kind| format!("multi-head-{kind}"));
    for kind in single.map(String::from).into_iter().chain(multi) {
        check(
            json!({"kind": "blstm", "layers": 1, "cells": 6, "width": 10, "subsampling": [4]}),
            json!({
                "kind": "lstm", "layers": 2, "width": 17, "dropout": 0.1, "output_reads_context": true,
                "attention": {"kind": kind, "width": 19, "heads": 2, "filters": 3, "reach": 4, "history": 3},
            }),
        );
    }
}

#[test]
fn tacotron_with_each_attention() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut noise = |count: usize| (0..count * BINS).map(|_| 2.0 * rng.f32() - 1.0).collect::<Vec<_>>();
    let examples = [(5, 14), (19, 33), (1, 2), (8, 20)].map(|(places, frames)| {
        let symbols: Vec<_> = (0..places).map(|place| Symbol { id: place % 3, mark: place % 2 }).collect();
        (symbols, noise(2), noise(frames))
    });
    let pairs = examples
        .each_ref()
        .map(|(symbols, voiceprint, frames)| Pair { script: Script { symbols, voiceprint }, frames });
    for kind in ["location", "coverage-location"] {
        let config = json!({
            "features": {"bins": BINS}, "sharpening": 1, "symbols": ["a", "b"], "has_lexicon": false,
            "spells_numbers": true, "speakers": ["one"], "longest_sentence": 9,
            "shape": {
                "encoder_width": 18, "encoder_layers": 2, "speaker_width": 3, "prenet_width": 11, "decoder_width": 19,
                "reduction": 3, "postnet_width": 9, "postnet_layers": 2, "dropout": 0.2,
                "attention": {"kind": kind, "width": 21, "filters": 3, "reach": 2},
            },
        });
        let (config, shares) = (serde_json::from_value(config).unwrap(), [1.0, 0.5, 2.0, 1.0]);
        check_loss(&config, |weights| {
            let prediction = tacotron::Network::load(weights, &config)?.predict(&pairs);
            let (sum, losses) =
                Objective { guide_weight: 3.0, ..Objective::default() }.losses(&prediction, &pairs, &shares);
            Ok((sum, losses.iter().zip(shares).map(|(own, share)| own.total() * f64::from(share)).sum()))
        });
    }
}
