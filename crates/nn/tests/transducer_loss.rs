//! The TDT loss agrees with that of transformers, with a sum over every path, and with finite differences.

use std::collections::BTreeMap;

use burn::prelude::*;
use otolith_nn::{
    Embedding, Error, Form, Linear, Loss, Parameter, Parameters, Precision, TdtJoint, Weights, starts,
    tdt_loss,
};

const EXACT: Form = Form::Trainable(Precision::F32);

/// Values by the name of their tensor.
type Tensors = BTreeMap<String, Vec<f32>>;
/// A loss's value and gradients.
type Found = (f64, Tensors);

#[derive(Clone, Debug, serde::Deserialize)]
struct Case {
    width: usize,
    blank: u32,
    durations: Vec<usize>,
    lengths: Vec<usize>,
    targets: Vec<Vec<u32>>,
    tensors: Tensors,
}

impl Case {
    /// The larger `sharpness` is, the fewer paths matter.
    fn random(rng: &mut fastrand::Rng, sizes: &[[usize; 2]], durations: &[usize], sharpness: f32) -> Self {
        let (width, tokens) = (4, 5);
        let (lengths, targets): (Vec<_>, Vec<Vec<_>>) = sizes
            .iter()
            .map(|[frames, count]| (*frames, (0..*count).map(|_| rng.u32(1..5)).collect()))
            .unzip();
        let (outputs, prefixes) = (tokens + durations.len(), targets.iter().map(|target| target.len() + 1));
        let tensors = [
            ("encoded.weight", lengths.iter().sum::<usize>() * width, 1.0),
            ("predicted.weight", prefixes.sum::<usize>() * width, 1.0),
            ("head.weight", outputs * width, sharpness),
            ("head.bias", outputs, 1.0),
        ];
        // No two of these sum to nearly zero, so finite differences never cross the ReLU's corner.
        let tensors = tensors.map(|(name, count, scale)| {
            (name.into(), (0..count).map(|_| scale * (f32::from(rng.i8(-32..32)) + 0.25) / 32.0).collect())
        });
        Self { width, blank: 0, durations: durations.into(), lengths, targets, tensors: tensors.into() }
    }

    fn parameters(&self) -> Parameters {
        let tensors = self.tensors.iter().map(|(name, values)| {
            let columns = if name.ends_with("bias") { 1 } else { self.width };
            (name.clone(), Parameter::new(&[values.len() / columns, columns], values.clone()))
        });
        Parameters { tensors: tensors.collect(), ..Parameters::default() }
    }

    fn layer(&self, weights: &Weights, name: &str) -> Result<Option<Linear>, Error> {
        let bias = self.tensors.get(&format!("{name}.bias"));
        bias.map(|bias| Linear::load(weights.at(name), self.width, bias.len())).transpose()
    }

    /// A parameter, as an input of the loss.
    fn input(&self, weights: &Weights, name: &str) -> Result<Tensor<2>, Error> {
        let rows = self.tensors[&format!("{name}.weight")].len() / self.width;
        Ok(Embedding::load(weights.at(name), rows, self.width)?.forward(&Vec::from_iter(0..rows as u32)))
    }

    fn loss(&self, weights: &Weights, frozen: Option<&Linear>) -> Result<Loss, Error> {
        let head = self.layer(weights, "head")?.unwrap();
        let joint = TdtJoint { head: frozen.unwrap_or(&head), blank: self.blank, durations: &self.durations };
        let (encoded, predicted) = (self.input(weights, "encoded")?, self.input(weights, "predicted")?);
        Ok(tdt_loss(joint, encoded, &self.lengths, predicted, &self.targets))
    }

    fn find_with(&self, form: &Form, frozen: Option<&Linear>) -> Found {
        let pass = self.parameters().differentiate(form, 0, |weights| {
            let Loss { value, surrogate } = self.loss(&weights, frozen)?;
            Ok((surrogate, value))
        });
        let (gradients, value) = pass.unwrap();
        (value, gradients.of.into_iter().map(|(name, found)| (name, found.values().to_vec())).collect())
    }

    fn find(&self) -> Found {
        self.find_with(&EXACT, None)
    }

    /// The loss, by following each path in turn.
    fn brute_force(&self) -> f64 {
        let prefixes: Vec<_> = self.targets.iter().map(|target| target.len() + 1).collect();
        let sequences = starts(&self.lengths).zip(&self.lengths).zip(starts(&prefixes)).zip(&self.targets);
        let totals =
            sequences.map(|(((frame, frames), prefix), target)| self.paths([frame, prefix], *frames, target));
        totals.filter(|total| *total > 0.0).map(|total| -total.ln()).sum()
    }

    /// The probability of writing `rest` in exactly so many frames, from these rows of the inputs on.
    fn paths(&self, [frame, prefix]: [usize; 2], frames: usize, rest: &[u32]) -> f64 {
        if frames == 0 {
            return 0.0;
        }
        let row = |name: &str, row: usize| {
            self.tensors[name][row * self.width..][..self.width].iter().map(|value| f64::from(*value))
        };
        let odds = self.tensors["head.bias"].iter().enumerate().map(|(output, bias)| {
            let hidden = row("encoded.weight", frame)
                .zip(row("predicted.weight", prefix))
                .map(|(a, b)| (a + b).max(0.0));
            (f64::from(*bias) + hidden.zip(row("head.weight", output)).map(|(a, b)| a * b).sum::<f64>()).exp()
        });
        let odds: Vec<_> = odds.collect();
        let (tokens, durations) = odds.split_at(odds.len() - self.durations.len());
        let mut total = 0.0;
        for (skip, odds) in self.durations.iter().zip(durations).filter(|(skip, _)| **skip <= frames) {
            let after_blank = match *skip {
                0 => 0.0,
                _ if *skip == frames && rest.is_empty() => 1.0,
                _ => self.paths([frame + skip, prefix], frames - skip, rest),
            };
            total += odds * tokens[self.blank as usize] * after_blank;
            if let [token, rest @ ..] = rest {
                total += odds
                    * tokens[*token as usize]
                    * self.paths([frame + skip, prefix + 1], frames - skip, rest);
            }
        }
        total / (tokens.iter().sum::<f64>() * durations.iter().sum::<f64>())
    }

    /// Checks each gradient against the change in `value` along a random direction. A `step` that is
    /// a power of two is not rounded.
    fn check_slopes(&self, rng: &mut fastrand::Rng, step: f32, tolerance: f64, value: impl Fn(&Self) -> f64) {
        for (name, gradient) in self.find().1 {
            let direction: Vec<_> = gradient.iter().map(|_| if rng.bool() { 1.0 } else { -1.0 }).collect();
            let [above, below] = [step, -step].map(|step| {
                let mut moved = self.clone();
                let values = moved.tensors.get_mut(&name).unwrap();
                values.iter_mut().zip(&direction).for_each(|(value, by)| *value += step * by);
                value(&moved)
            });
            let expected = (above - below) / f64::from(2.0 * step);
            let slope = f64::from(gradient.iter().zip(&direction).map(|(a, b)| a * b).sum::<f32>());
            assert!(
                (slope - expected).abs() < tolerance * f64::from(norm(&gradient)).max(1.0),
                "{name}: {slope}, not {expected}"
            );
        }
    }
}

fn norm(values: &[f32]) -> f32 {
    values.iter().map(|value| value * value).sum::<f32>().sqrt()
}

/// The loss is within `tolerance` of its size, and each gradient within ten times that.
fn assert_close(found: &Found, expected: &Found, tolerance: f32) {
    assert!((found.0 / expected.0 - 1.0).abs() < tolerance.into(), "{}, not {}", found.0, expected.0);
    assert!(found.1.keys().eq(expected.1.keys()), "{:?}", found.1.keys());
    for ((name, found), expected) in found.1.iter().zip(expected.1.values()) {
        assert_eq!(found.len(), expected.len());
        let differences: Vec<_> = found.iter().zip(expected).map(|(a, b)| a - b).collect();
        let error = norm(&differences) / norm(expected);
        assert!(error < 10.0 * tolerance, "{name} is off by {error}");
    }
}

fn fixture() -> (Case, Found) {
    serde_json::from_str(include_str!("fixtures/transducer_loss.json")).unwrap()
}

#[test]
fn it_agrees_with_transformers() {
    let (case, expected) = fixture();
    let forms =
        [(Form::Composed(Device::flex()), 1e-5), (EXACT, 1e-5), (Form::Trainable(Precision::Bf16), 3e-3)];
    for (form, tolerance) in forms {
        assert_close(&case.find_with(&form, None), &expected, tolerance);
    }
}

#[test]
fn a_model_for_inference_has_the_same_loss() {
    let (case, (expected, _)) = fixture();
    let loss = |weights: Weights| case.loss(&weights, None);
    let found = case.parameters().build(&Form::Fused(Precision::F32), loss).unwrap().value;
    assert!((found - expected).abs() < 1e-3, "{found}, not {expected}");
}

#[test]
fn a_frozen_head_passes_the_same_gradients() {
    let (case, mut expected) = fixture();
    let frozen = case.parameters().build(&EXACT, |weights| case.layer(&weights, "head")).unwrap();
    expected.1.retain(|name, _| !name.starts_with("head"));
    assert_close(&case.find_with(&EXACT, frozen.as_ref()), &expected, 1e-5);
}

/// With sequences that have no frames, no tokens, more tokens than frames, or no path; and with
/// models that are sure of something else, so that the paths that lead at first come to nothing.
#[test]
fn it_is_the_sum_over_every_path() {
    let mut rng = fastrand::Rng::with_seed(0);
    for round in 0..120 {
        let sizes = [[rng.usize(1..=6), rng.usize(0..=3)], [rng.usize(0..=2), rng.usize(0..=4)]];
        let durations: [&[usize]; 4] = [&[0, 1, 2, 3, 4], &[0, 1], &[1, 2], &[0, 2, 3]];
        let case = Case::random(&mut rng, &sizes, durations[round % 4], [1.0, 8.0, 25.0][round % 3]);
        let (found, expected) = (case.find().0, case.brute_force());
        assert!((found - expected).abs() < 2e-4, "{found}, not {expected}, for {case:?}");
        case.check_slopes(&mut rng, 1.0 / 8192.0, 2e-3, Case::brute_force);
    }
}

#[test]
fn gradients_sum_over_many_blocks_of_a_flat_lattice() {
    let mut rng = fastrand::Rng::with_seed(1);
    let case = Case::random(&mut rng, &[[70, 30], [25, 40]], &[0, 1, 2, 3, 4], 0.5);
    case.check_slopes(&mut rng, 1.0 / 512.0, 2e-3, |case| case.find().0);
}

#[test]
fn a_model_that_has_diverged_does_not_pass_for_one_with_no_path() {
    let (mut case, _) = fixture();
    case.tensors.get_mut("head.bias").unwrap().fill(f32::NAN);
    assert!(case.find().0.is_nan());
}
