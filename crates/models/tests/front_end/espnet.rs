//! `DNN_WPE`, `DNN_Beamformer` and `LogMel`, as `fixtures/make_array.py` ran them in f64.

use otolith_nn::{HostMatrix, Parameters};
use serde_json::json;

use crate::support::{Clip, TRAINABLE, assert_near, composed, distance, hear, length, settings};

#[test]
fn features_masks_and_gradients_are_those_of_espnet() {
    for (talkers, form) in
        [1, 2].into_iter().flat_map(|talkers| [(talkers, composed()), (talkers, TRAINABLE)])
    {
        let (oracle, _) =
            Parameters::read(format!("tests/fixtures/array/talkers-{talkers}.safetensors").as_ref()).unwrap();
        let config = settings(json!({
            "talkers": talkers, "window_ms": 2, "hop_ms": 0.5, "inputs": "magnitudes", "post_filter": 0,
            "masks": {"kind": "blstm", "layers": 2, "cells": 4, "width": 5},
            "wpe": {"taps": 3, "delay": 2, "masking": 1}, "reference_width": 6,
        }));
        let clips: [Clip; 2] = [0, 1].map(|index| {
            let clip = &oracle.tensors[&format!("clip.{index}")];
            clip.values().chunks(clip.shape()[1]).map(Vec::from).collect()
        });
        let pass = oracle.differentiate(&form, 0, |weights| {
            let losses =
                hear(weights, &config, &clips)?.into_iter().enumerate().map(|(index, [features, mask])| {
                    let stored = |name| {
                        oracle.tensors[&format!("{name}.{}.{}", index / talkers, index % talkers)].values()
                    };
                    for (name, found) in [("features", &features), ("mask", &mask)] {
                        assert_near(
                            HostMatrix::of(found).values(),
                            stored(name),
                            1e-5,
                            (name, talkers, &form),
                        );
                    }
                    let probe = HostMatrix::from_values(stored("probe").into(), features.dims()[1]);
                    (probe.to_device(&form.device()) * features).sum()
                });
            Ok((losses.reduce(|sum, loss| sum + loss).unwrap(), ()))
        });
        let gradients = pass.unwrap().0.of;
        assert!(gradients.keys().eq(oracle.tensors.keys().filter(|name| name.starts_with("frontend."))));
        for (name, found) in gradients {
            let expected = oracle.tensors[&format!("gradient.{name}")].values();
            // The softmax hides the bias of its scores, whose gradient is therefore zero.
            let error = distance(found.values(), expected) / length(expected).max(0.01);
            assert!(error < 2e-3, "{name} is off by {error}: {talkers} in {form:?}");
        }
    }
}
