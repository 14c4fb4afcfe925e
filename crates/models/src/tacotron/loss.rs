//! The losses of the frames, of the stop token, and of guided attention (Tachibana et al. 2018).

use burn::prelude::*;
use otolith_nn::{HostMatrix, Loss, starts};
use serde::{Deserialize, Serialize};

use super::network::{Pair, Prediction};

/// How the losses are weighed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Objective {
    /// Of the one step that ends a sentence, against each that does not.
    pub stop_weight: f32,
    /// Of attention that strays from the diagonal.
    pub guide_weight: f32,
    /// The share of a sentence by which it may stray at little cost.
    pub guide_width: f32,
}

impl Default for Objective {
    fn default() -> Self {
        Self { stop_weight: 5.0, guide_weight: 0.2, guide_width: 0.2 }
    }
}

/// One pair's losses, each summed over its steps.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Losses {
    /// The mean absolute error and the mean squared error, before and after the post-net.
    pub frames: f64,
    /// The cross-entropy of stopping.
    pub stop: f64,
    /// Of guided attention.
    pub guide: f64,
    /// How many steps there were.
    pub steps: usize,
}

impl Losses {
    /// Their sum.
    pub fn total(self) -> f64 {
        self.frames + self.stop + self.guide
    }
}

/// Takes a pair, the values of an output for one step, and the pair's part of that output. Writes the part's
/// gradient, and gives its loss.
type Judge<'a> = &'a dyn Fn(&Pair, usize, &[f32], &mut [f32]) -> f32;

impl Objective {
    /// Each pair's losses, and a scalar with the gradient of their sum, in which each pair has its share.
    pub fn losses(self, prediction: &Prediction, pairs: &[Pair], shares: &[f32]) -> (Tensor<1>, Vec<Losses>) {
        let Prediction { frames, stops, alignment, steps } = prediction;
        let mut losses: Vec<_> =
            steps.iter().map(|steps| Losses { steps: *steps, ..Losses::default() }).collect();
        let mut add = |output: &Tensor<2>, own: fn(&mut Losses) -> &mut f64, judge: Judge| {
            let values = HostMatrix::of(output);
            let stride = values.values().len() / steps.iter().sum::<usize>();
            let mut gradient = vec![0.0; values.values().len()];
            for (index, start) in starts(steps).enumerate() {
                let span = start * stride..(start + steps[index]) * stride;
                let gradient = &mut gradient[span.clone()];
                *own(&mut losses[index]) +=
                    f64::from(judge(&pairs[index], stride, &values.values()[span], gradient));
                gradient.iter_mut().for_each(|slope| *slope *= shares[index]);
            }
            Loss::new(0.0, output.clone(), gradient).surrogate
        };
        let stop = add(stops, |own| &mut own.stop, &|_, _, logits, gradient| self.stop(logits, gradient));
        let guide = add(alignment, |own| &mut own.guide, &|pair, stride, weights, gradient| {
            self.guide(pair.script.symbols.len(), stride, weights, gradient)
        });
        let all = frames
            .iter()
            .fold(stop + guide, |sum, frames| sum + add(frames, |own| &mut own.frames, &distance));
        (all, losses)
    }

    fn stop(self, logits: &[f32], gradient: &mut [f32]) -> f32 {
        let each = logits.iter().zip(gradient).enumerate().map(|(step, (logit, slope))| {
            let (sign, weight) = if step + 1 == logits.len() { (-1.0, self.stop_weight) } else { (1.0, 1.0) };
            let wrong = sign * logit;
            *slope = weight * sign / (1.0 + (-wrong).exp());
            weight * (wrong.max(0.0) + (-wrong.abs()).exp().ln_1p())
        });
        each.sum()
    }

    /// `weights` has rows of `stride`, of which the first `places` count.
    fn guide(self, places: usize, stride: usize, weights: &[f32], gradient: &mut [f32]) -> f32 {
        let steps = weights.len() / stride;
        for (step, costs) in gradient.chunks_exact_mut(stride).enumerate() {
            for (place, cost) in costs[..places].iter_mut().enumerate() {
                let off = (place as f32 / places as f32 - step as f32 / steps as f32) / self.guide_width;
                *cost = self.guide_weight * (1.0 - (-off * off / 2.0).exp());
            }
        }
        weights.iter().zip(gradient).map(|(weight, cost)| weight * *cost).sum()
    }
}

/// Frames that the last step writes past the end of the recording count for nothing.
fn distance(pair: &Pair, stride: usize, written: &[f32], gradient: &mut [f32]) -> f32 {
    let scale = (stride as f32).recip();
    let each = written.iter().zip(pair.frames).zip(gradient).map(|((written, truth), slope)| {
        let error = written - truth;
        *slope = scale * (error.signum() + 2.0 * error);
        error.abs() + error * error
    });
    scale * each.sum::<f32>()
}
