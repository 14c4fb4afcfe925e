//! The way back from an encoder to the masks.

use burn::prelude::*;
use otolith_models::hybrid::{Frontend, Network};
use otolith_nn::{Form, HostMatrix, Parameter, Parameters, Weights};
use serde_json::json;

use crate::support::{
    TRAINABLE, assert_near, composed, distance, front_ends, hear, length, noise, probe, recogniser, scene,
};

/// Checks that a function of `x` rises along its gradient as steeply as that is long.
#[track_caller]
fn assert_slope(
    x: &[f32],
    gradient: &[f32],
    step: f64,
    f: impl Fn(Vec<f32>) -> f64,
    case: impl std::fmt::Debug,
) {
    let size = length(gradient);
    let [above, below] = [step, -step]
        .map(|step| f(x.iter().zip(gradient).map(|(x, slope)| x + slope * (step / size) as f32).collect()));
    let slope = (above - below) / (2.0 * step);
    assert!((slope / size - 1.0).abs() < 0.02, "the slope is {slope}, not {size}: {case:?}");
}

#[test]
fn both_forms_agree_with_each_other_and_with_finite_differences() {
    let clips = [scene(3, 2611), scene(1, 700), scene(2, 1500)];
    for (config, parameters) in front_ends() {
        let pass = |parameters: &Parameters, form: &Form| {
            let loss = |weights: Weights| {
                let features = hear(weights, &config, &clips)?.into_iter().map(|[features, _]| features);
                Ok(probe(Tensor::cat(features.collect(), 0)))
            };
            parameters.differentiate(form, 0, loss).unwrap()
        };
        let [expected, found] = [composed(), TRAINABLE].map(|form| pass(&parameters, &form).0.of);
        assert!(found.keys().eq(parameters.tensors.keys()), "a parameter has no gradient in {config:?}");
        for (name, gradient) in &found {
            let (gradient, expected) = (gradient.values(), expected[name].values());
            let error = distance(gradient, expected) / length(expected).max(0.1);
            assert!(error < 5e-3, "{name} is off by {error}: {config:?}");
            if name.ends_with("linears.0.weight")
                || name.ends_with("embed.bias")
                || name.ends_with("mlp_psd.weight")
            {
                let moved = |values: Vec<f32>| {
                    let mut moved = parameters.clone();
                    moved.tensors.get_mut(name).unwrap().values_mut().copy_from_slice(&values);
                    pass(&moved, &TRAINABLE).1
                };
                let step = 0.02 / length(gradient).max(1.0);
                assert_slope(parameters.tensors[name].values(), gradient, step, moved, (name, &config));
            }
        }
    }
}

/// Checks the gradient that `f` gives to its input of so many columns.
#[track_caller]
fn assert_input_gradient(
    x: &[f32],
    columns: usize,
    step: f64,
    f: impl Fn(Tensor<2>) -> Tensor<2>,
    case: impl std::fmt::Debug,
) {
    let tensor = |values| HostMatrix::from_values(values, columns).to_device(&Device::flex());
    let input = tensor(x.into()).autodiff().require_grad();
    let gradient = HostMatrix::new(input.grad(&probe(f(input.clone())).0.backward()).unwrap());
    assert_slope(x, gradient.values(), step, |values| probe(f(tensor(values))).1, case);
}

#[test]
fn taped_features_are_the_usual_ones_and_have_a_gradient() {
    let cases =
        [(64, 900, false, false), (49, 900, true, true), (64, 200, false, true), (64, 20, false, false)];
    for (fft, samples, utterance_mean, utterance_variance) in cases {
        let config = recogniser(json!({
            "features": {"bins": 6, "window_ms": 3, "hop_ms": 2, "fft": fft}, "shortest_seconds": 0.02,
            "normalization": {"utterance_mean": utterance_mean, "utterance_variance": utterance_variance, "global": true},
        }));
        let mut parameters = Parameters::default();
        for (name, seed) in [("normalize.mean", 1), ("normalize.std", 2)] {
            parameters
                .tensors
                .insert(name.into(), Parameter::new(&[6], noise(6, seed).iter().map(|x| x + 2.0).collect()));
        }
        let frontend = parameters.build(&TRAINABLE, |weights| Frontend::load(weights, &config)).unwrap();
        let samples = noise(samples, 3);
        let taped =
            frontend.taped_features(HostMatrix::from_values(samples.clone(), 1).to_device(&Device::flex()));
        assert_near(HostMatrix::new(taped).values(), &frontend.features(&samples), 1e-5, &config);
        assert_input_gradient(&samples, 1, 3e-3, |samples| frontend.taped_features(samples), &config);
    }
}

#[test]
fn every_encoder_passes_a_gradient_to_its_features() {
    let convolutions = json!([{"channels": 5, "size": [4, 5], "stride": [2, 2]}]);
    let encoders = [
        json!({"kind": "conformer", "channels": 5, "width": 8, "heads": 2, "inner": 9, "layers": 1, "kernel": 3}),
        json!({"kind": "transformer", "channels": 5, "width": 8, "heads": 2, "inner": 9, "layers": 1}),
        json!({"kind": "blstm", "layers": 1, "cells": 6, "width": 8}),
        json!({"kind": "vgg-blstm", "layers": 1, "cells": 6, "width": 8}),
        json!({"kind": "deepspeech2", "convolutions": convolutions, "layers": 1, "width": 8}),
    ];
    for encoder in encoders {
        let config = recogniser(json!({"features": {"bins": 9}, "encoder": encoder}));
        let load = |weights: Weights| Network::load(weights, &config, 4);
        let network = Parameters::default().completed(1, load).unwrap().build(&TRAINABLE, load).unwrap();
        let encode = |features| network.encode_tensor(features, &[17, 12], &[], false).frames;
        assert_input_gradient(&noise(29 * 9, 2), 9, 0.02, encode, &config.encoder);
    }
}
