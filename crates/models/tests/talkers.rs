//! The encoder with a branch for each talker, and the loss that is free of their order.

use std::collections::BTreeSet;

use burn::prelude::*;
use itertools::Itertools;
use otolith_models::hybrid::{Config, Heads, Network, Target, single_talker_name};
use otolith_nn::{Form, HostMatrix, Parameters, Precision, ctc_loss, from_rows, starts};
use serde_json::{Value, json};

const BINS: usize = 9;
const TOKENS: usize = 7;
const EXACT: Form = Form::Trainable(Precision::F32);

fn config(encoder: &Value, talkers: Value) -> Config {
    let config = json!({
        "features": {"bins": BINS}, "normalization": {}, "encoder": encoder, "talkers": talkers,
        "decoder": {"kind": "transformer", "heads": 2, "inner": 6, "layers": 1, "dropout": 0},
        "ctc": true, "ctc_weight": 0.3, "shortest_seconds": 0, "languages": [],
    });
    serde_json::from_value(config).unwrap()
}

fn transformer(layers: usize) -> Value {
    json!({
        "kind": "transformer", "positions": "absolute", "width": 4, "heads": 2, "inner": 6, "layers": layers,
        "dropout": 0,
    })
}

fn random_weights(config: &Config) -> Parameters {
    Parameters::default().completed(3, |weights| Network::load(weights, config, TOKENS)).unwrap()
}

fn network(parameters: &Parameters, config: &Config) -> Network {
    parameters.build(&EXACT, |weights| Network::load(weights, config, TOKENS)).unwrap()
}

fn random_clips(frames: &[usize]) -> Vec<Vec<f32>> {
    let mut rng = fastrand::Rng::with_seed(1);
    frames.iter().map(|frames| (0..frames * BINS).map(|_| 4.0 * rng.f32() - 2.0).collect()).collect()
}

fn heads(network: &Network, clips: &[impl AsRef<[f32]>], transcripts: &[Vec<Vec<u32>>]) -> Heads {
    let lengths: Vec<_> = clips.iter().map(|clip| clip.as_ref().len() / BINS).collect();
    let features = from_rows(clips.iter().map(AsRef::as_ref), BINS, &Device::flex());
    let target = |tokens: &Vec<u32>| Target { tokens: tokens.clone(), ..Target::default() };
    let targets: Vec<Vec<_>> = transcripts.iter().map(|own| own.iter().map(target).collect()).collect();
    let transcripts: Vec<_> = targets.iter().map(Vec::as_slice).collect();
    network.heads(network.encode_tensor(features, &lengths, &[], true), &transcripts, 0.1)
}

fn assert_close(found: &[f32], expected: &[f32]) {
    let close = found.iter().zip_eq(expected).all(|(a, b)| (a - b).abs() <= 1e-3 * (1.0 + b.abs()));
    assert!(close, "{found:?}, not {expected:?}");
}

/// `fixtures/make_talkers.py` makes the oracle.
#[test]
fn the_loss_and_its_gradient_match_espnet() {
    let oracle = Parameters::read("tests/fixtures/talkers.safetensors".as_ref()).unwrap().0.tensors;
    for count in [2, 3] {
        let (values, prefix) =
            (|name| oracle[&format!("{count}/{name}")].values(), format!("{count}/weights/"));
        let own = oracle
            .iter()
            .filter_map(|(name, tensor)| Some((name.strip_prefix(&prefix)?.into(), tensor.clone())));
        let parameters = Parameters { tensors: own.collect(), ..Parameters::default() };
        let config = config(&transformer(2), json!({"count": count, "own_layers": 1}));
        let tokens =
            |text: &[f32]| text.iter().filter(|token| **token >= 0.0).map(|token| *token as u32).collect();
        let transcripts: Vec<Vec<_>> =
            values("texts").chunks(4 * count).map(|clip| clip.chunks(4).map(tokens).collect()).collect();
        let clips: Vec<_> = values("features").chunks(43 * BINS).collect();
        let pass = parameters.differentiate(&EXACT, 0, |weights| {
            let Heads { ctc, attention, .. } =
                heads(&Network::load(weights, &config, TOKENS)?, &clips, &transcripts);
            let written = attention.as_ref().unwrap().1.iter().filter(|token| **token != TOKENS as u32 - 1);
            assert!(written.ne(transcripts.iter().flatten().flatten()), "the oracle should need a new order");
            let (ctc, attention) = (ctc.unwrap().loss, attention.unwrap().0.loss);
            Ok((ctc.surrogate * 0.3 + attention.surrogate * 0.7, 0.3 * ctc.value + 0.7 * attention.value))
        });
        let (gradients, loss) = pass.unwrap();
        assert_close(&[loss as f32], values("loss"));
        assert_close(gradients.of["encoder.embed.conv.0.weight"].values(), values("gradient"));
    }
}

#[test]
fn the_order_is_the_best_of_all_and_serves_every_head() {
    let config = config(&transformer(3), json!({"count": 3, "mixture_layers": 1, "own_layers": 1}));
    let (network, clips) = (network(&random_weights(&config), &config), random_clips(&[37, 61]));
    let transcripts =
        [vec![vec![1, 1, 2], vec![], vec![5, 3]], vec![vec![4], vec![2, 3, 4, 5, 1], vec![3, 3]]];
    let losses = |heads: Heads| {
        [heads.ctc.unwrap().loss, heads.intermediate.unwrap(), heads.attention.unwrap().0.loss]
            .map(|loss| loss.value as f32)
    };
    let found = heads(&network, &clips, &transcripts);
    let (logits, lengths) = (found.ctc.as_ref().unwrap().logits.clone(), found.lengths.clone());
    let (found, mut least) = (losses(found), f32::INFINITY);
    for orders in transcripts.iter().map(|own| own.iter().cloned().permutations(3)).multi_cartesian_product()
    {
        least = least.min(ctc_loss(logits.clone(), &lengths, &orders.concat(), 0).value as f32);
        assert_eq!(losses(heads(&network, &clips, &orders)), found);
    }
    assert_eq!(found[0], least);
}

#[test]
fn each_branch_is_a_single_talker_encoder_with_some_layers_of_its_own() {
    let convolutions = json!([{"channels": 3, "size": [3, 3], "stride": [2, 2]}]);
    let encoders = [
        json!({"kind": "conformer", "width": 4, "heads": 2, "inner": 6, "layers": 3, "kernel": 3}),
        json!({"kind": "blstm", "layers": 3, "cells": 5, "width": 4, "subsampling": [2, 2]}),
        json!({"kind": "deepspeech2", "convolutions": convolutions, "layers": 3, "width": 4}),
    ];
    for encoder in &encoders {
        let forked = config(encoder, json!({"count": 2, "mixture_layers": 1, "own_layers": 1}));
        let (parameters, clips) = (random_weights(&forked), random_clips(&[37, 61, 26]));
        let (frames, lengths) = network(&parameters, &forked).encode(&clips, &[]);
        let frames = HostMatrix::new(frames);
        let sequences: Vec<_> = starts(&lengths)
            .zip(&lengths)
            .map(|(start, length)| &frames.values()[4 * start..][..4 * length])
            .collect();
        assert_ne!(sequences[0], sequences[1]);
        let single = config(encoder, Value::Null);
        for talker in 0..2 {
            let kept = parameters
                .tensors
                .iter()
                .filter(|(name, _)| !name.contains(&format!("talkers.{}", 1 - talker)));
            let renamed =
                kept.map(|(name, tensor)| (single_talker_name(name).unwrap_or(name.clone()), tensor.clone()));
            let own = Parameters { tensors: renamed.collect(), ..Parameters::default() };
            let names = |parameters: &Parameters| parameters.tensors.keys().cloned().collect::<BTreeSet<_>>();
            assert_eq!(names(&own), names(&random_weights(&single)));
            let expected = HostMatrix::new(network(&own, &single).encode(&clips, &[]).0);
            let found: Vec<_> = sequences.iter().skip(talker).step_by(2).copied().collect();
            assert_close(&found.concat(), expected.values());
        }
    }
}
