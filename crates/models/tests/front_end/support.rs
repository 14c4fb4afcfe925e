//! Tiny front ends, the scenes that they hear, and comparisons.

use burn::prelude::*;
use otolith_models::hybrid::array::{ArrayConfig, ArrayNetwork};
use otolith_models::hybrid::{Config, Frontend};
use otolith_nn::{Error, Form, HostMatrix, Parameters, Precision, Weights};
use serde_json::{Value, json};

pub const RATE: u32 = 16_000;
pub const TRAINABLE: Form = Form::Trainable(Precision::F32);

/// `[microphone][sample]`
pub type Clip = Vec<Vec<f32>>;

pub fn composed() -> Form {
    Form::Composed(Device::flex())
}

/// A recogniser's settings, with these in place of its own.
pub fn recogniser(changes: Value) -> Config {
    let mut config = json!({
        "features": {"bins": 6, "window_ms": 3, "hop_ms": 2}, "normalization": {}, "encoder": {"kind": "blstm"},
        "ctc": true, "ctc_weight": 1, "shortest_seconds": 0, "languages": [],
    });
    config.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    serde_json::from_value(config).unwrap()
}

pub fn settings(table: Value) -> ArrayConfig {
    let config: ArrayConfig = serde_json::from_value(table).unwrap();
    config.check(&recogniser(json!({})).features).unwrap();
    config
}

/// Small ones that between them have every input, network and number of talkers.
pub fn front_ends() -> Vec<(ArrayConfig, Parameters)> {
    let blstm = json!({"kind": "blstm", "layers": 2, "cells": 5, "width": 7});
    let transformer =
        json!({"kind": "transformer", "layers": 2, "width": 10, "heads": 2, "inner": 9, "reach": 4});
    let cases = [
        (1, "cues", &blstm, 2),
        (2, "cues", &transformer, 0),
        (3, "cues", &blstm, 1),
        (2, "magnitudes", &transformer, 2),
    ];
    let front_ends = cases.map(|(talkers, inputs, masks, taps)| {
        let config = settings(json!({
            "talkers": talkers, "inputs": inputs, "masks": masks,
            "wpe": {"taps": taps, "masking": if talkers == 3 { 0.0 } else { 0.9 }},
            "window_ms": 5, "hop_ms": if talkers == 2 { 2.5 } else { 1.5 }, "reference_width": 3,
        }));
        let parameters = fresh(&config);
        (config, parameters)
    });
    front_ends.into()
}

pub fn fresh(config: &ArrayConfig) -> Parameters {
    Parameters::default().completed(1, |weights| ArrayNetwork::load(weights, config, RATE)).unwrap()
}

pub fn build(config: &ArrayConfig, parameters: &Parameters, form: &Form) -> ArrayNetwork {
    parameters.build(form, |weights| ArrayNetwork::load(weights, config, RATE)).unwrap()
}

/// The features and the mask of each talker of each clip.
pub fn hear(weights: Weights, config: &ArrayConfig, clips: &[Clip]) -> Result<Vec<[Tensor<2>; 2]>, Error> {
    let frontend = Frontend::load(weights.clone(), &recogniser(json!({})))?;
    let voices = ArrayNetwork::load(weights, config, RATE)?.forward(clips).into_iter().flatten();
    Ok(voices.map(|voice| [frontend.taped_features(voice.samples), voice.mask]).collect())
}

pub fn noise(count: usize, seed: u64) -> Vec<f32> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| 2.0 * rng.f32() - 1.0).collect()
}

/// A number that depends on every value, and the same off the tape.
pub fn probe(x: Tensor<2>) -> (Tensor<1>, f64) {
    let [rows, columns] = x.dims();
    let factors = HostMatrix::from_values(noise(rows * columns, 9), columns);
    let value = dot(factors.values(), HostMatrix::of(&x).values());
    ((factors.to_device(&Device::flex()) * x).sum(), value)
}

pub fn speech(name: &str, length: usize) -> Vec<f32> {
    otolith_audio::read_mono(format!("../../samples/{name}.wav").as_ref(), RATE).unwrap()[5000..][..length]
        .into()
}

/// Two talkers on either side of a line of microphones, each of which adds some noise.
pub fn scene(microphones: usize, length: usize) -> Clip {
    let talkers = ["austen-0870", "austen-0890"].map(|name| speech(name, length + 2 * microphones));
    let channel = |index: usize| {
        let sources = talkers[0][index..].iter().zip(&talkers[1][2 * (microphones - index)..]);
        sources.zip(noise(length, index as u64)).map(|((a, b), noise)| a + b + noise / 300.0).collect()
    };
    (0..microphones).map(channel).collect()
}

pub fn dot(a: &[f32], b: &[f32]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| f64::from(*a) * f64::from(*b)).sum()
}

pub fn length(values: &[f32]) -> f64 {
    dot(values, values).sqrt()
}

pub fn distance(a: &[f32], b: &[f32]) -> f64 {
    assert_eq!(a.len(), b.len());
    length(&a.iter().zip(b).map(|(a, b)| a - b).collect::<Vec<_>>())
}

/// Bounds the distance, as a share of the expected length.
#[track_caller]
pub fn assert_near(found: &[f32], expected: &[f32], tolerance: f64, case: impl std::fmt::Debug) {
    let error = distance(found, expected) / length(expected);
    assert!(error < tolerance, "off by {error}: {case:?}");
}
