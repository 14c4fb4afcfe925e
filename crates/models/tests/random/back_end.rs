//! The way back from a frozen recogniser's loss to its samples.

use burn::prelude::*;
use otolith_models::tuning::{Lesson, Original};
use otolith_nn::{Form, HostMatrix, Parameters, Precision};

use crate::support::{assert_close, clip, fixture};

const TOKENS: [&[u32]; 2] = [&[2, 3, 4], &[1]];

fn lesson<S>((samples, tokens): (S, &[u32])) -> Lesson<'_, S> {
    Lesson { samples, tokens, language: None, may_join: true }
}

/// The loss of two clips that lie one after the other, and its gradient.
fn pass(model: &Original, precision: Precision, samples: &[f32]) -> (f64, Vec<f32>) {
    let (frozen, middle) = (model.frozen(precision).unwrap(), 3 * samples.len() / 5);
    let found = Parameters::default().build(&Form::Trainable(Precision::F32), |weights| {
        let student = frozen.student(weights)?;
        let all =
            HostMatrix::from_values(samples.into(), 1).to_device(&Device::flex()).autodiff().require_grad();
        let clips = all.clone().split_with_sizes(vec![middle, samples.len() - middle], 0);
        let loss = student.taped_loss(&clips.iter().zip(TOKENS).map(lesson).collect::<Vec<_>>());
        let plain = [(&samples[..middle], TOKENS[0]), (&samples[middle..], TOKENS[1])].map(lesson);
        let plain = student.loss(&plain, &mut |_, _| ()).value;
        assert!((loss.value / plain - 1.0).abs() < 1e-2, "{} on the tape, and {plain} off it", loss.value);
        Ok((loss.value, HostMatrix::new(all.grad(&loss.surrogate.backward()).unwrap()).values().to_vec()))
    });
    found.unwrap()
}

#[test]
fn every_family_passes_the_gradient_that_finite_differences_find() {
    let mut rng = fastrand::Rng::with_seed(0);
    // The noise keeps each band's power far above the steps that are taken.
    let samples: Vec<_> = clip()[..16_100].iter().map(|x| x + 0.02 * (rng.f32() - 0.5)).collect();
    for name in ["ctc", "tdt", "wav2vec2", "xls-r", "whisper"] {
        let model = Original::open(&fixture(name)).unwrap();
        let (_, gradient) = pass(&model, Precision::F32, &samples);
        let length = |values: &[f32]| values.iter().map(|x| f64::from(*x).powi(2)).sum::<f64>().sqrt();
        // Along the gradient, a missing term hardly shows, so the second direction is only partly that.
        let scale = (2.0 * length(&gradient) / length(&samples)) as f32;
        let aslant: Vec<_> =
            gradient.iter().zip(&samples).map(|(slope, x)| slope * rng.f32() + scale * x).collect();
        for direction in [&gradient, &aslant] {
            // The families' slopes differ by orders of magnitude, so a step is what changes the loss so much.
            let step = 0.02 / length(&gradient) / length(direction);
            let [above, below] = [step, -step].map(|step| {
                let moved: Vec<_> =
                    samples.iter().zip(direction).map(|(x, own)| x + own * step as f32).collect();
                pass(&model, Precision::F32, &moved).0
            });
            let expected: f64 = gradient.iter().zip(direction).map(|(a, b)| f64::from(a * b)).sum();
            let slope = (above - below) / (2.0 * step);
            assert!((slope / expected - 1.0).abs() < 0.03, "{name}: the slope is {slope}, not {expected}");
        }
        assert_close(&pass(&model, Precision::Int8, &samples).1, &gradient, 0.3, name);
    }
}
