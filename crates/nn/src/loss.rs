//! The objectives of recognition. Each finds its gradient with its value, on the CPU.

use burn::prelude::*;
use otolith_kernels::{Cpu, log_sum_exp, softmax};

use crate::HostMatrix;
use crate::arrange::starts;
use crate::tape::record;

/// A sum of negative log-likelihoods.
pub struct Loss {
    /// In nats.
    pub value: f64,
    /// A scalar with the loss's gradient, though not always its value.
    pub surrogate: Tensor<1>,
}

impl Loss {
    /// A loss of `logits` whose gradient, of their shape, is already known.
    pub fn new(value: f64, logits: Tensor<2>, gradient: Vec<f32>) -> Self {
        let (gradient, device) = (HostMatrix::from_values(gradient, logits.dims()[1]), logits.device());
        if device.clone().inner() != Device::flex() {
            return Self { value, surrogate: (logits * gradient.to_device(&device)).sum() };
        }
        // With thousands of tokens, the passes of that product over the logits are worth saving.
        let scalar = record([Some(&logits)], HostMatrix::from_values(vec![value as f32], 1), move |weight| {
            let weight = weight.values()[0];
            let scaled = || {
                HostMatrix::from_values(
                    gradient.values().iter().map(|slope| slope * weight).collect(),
                    gradient.columns(),
                )
            };
            [Some(if weight == 1.0 { gradient.clone() } else { scaled() })]
        });
        Self { value, surrogate: scalar.reshape([1]) }
    }
}

/// The probabilities of `[rows, tokens]` logits, and what each row's log-softmax subtracts.
fn normalize(logits: &HostMatrix) -> (Vec<f32>, Vec<f32>) {
    let mut probabilities = vec![0.0; logits.values().len()];
    let rows = logits.rows().zip(probabilities.chunks_mut(logits.columns()));
    let totals = rows.map(|(row, out)| {
        softmax(Cpu::current(), row, out);
        log_sum_exp(Cpu::current(), row)
    });
    let totals = totals.collect();
    (probabilities, totals)
}

/// The divergence of `[rows, tokens]` logits from their targets, of whose probability a share,
/// `smoothing`, is spread over the other tokens.
pub fn cross_entropy(logits: Tensor<2>, targets: &[u32], smoothing: f32) -> Loss {
    let host = HostMatrix::of(&logits);
    let ((mut gradient, totals), tokens) = (normalize(&host), host.columns());
    let (kept, other) = (1.0 - smoothing, smoothing / (tokens - 1) as f32);
    let information = |share: f32| if share > 0.0 { share * share.ln() } else { 0.0 };
    let least = information(kept) + (tokens - 1) as f32 * information(other);
    let mut value = 0.0;
    for (((row, gradient), total), target) in
        host.rows().zip(gradient.chunks_mut(tokens)).zip(totals).zip(targets)
    {
        let target = *target as usize;
        value += f64::from(least + total - (kept - other) * row[target] - other * row.iter().sum::<f32>());
        gradient.iter_mut().for_each(|probability| *probability -= other);
        gradient[target] -= kept - other;
    }
    Loss::new(value, logits, gradient)
}

/// The fewest frames in which CTC can write these tokens: a repeated one needs a blank between.
pub fn ctc_frames(tokens: &[u32]) -> usize {
    tokens.len() + tokens.array_windows().filter(|[a, b]| a == b).count()
}

/// Connectionist temporal classification (Graves et al. 2006) of `[frames, tokens]` logits.
/// A sequence with too few frames for its target counts for nothing.
pub fn ctc_loss(logits: Tensor<2>, lengths: &[usize], targets: &[Vec<u32>], blank: u32) -> Loss {
    let host = HostMatrix::of(&logits);
    let ((mut gradient, totals), tokens) = (normalize(&host), host.columns());
    let (values, mut value) = (host.values(), 0.0);
    for ((start, frames), target) in starts(lengths).zip(lengths).zip(targets) {
        let gradient = &mut gradient[start * tokens..][..frames * tokens];
        if *frames < ctc_frames(target).max(1) {
            gradient.fill(0.0);
            continue;
        }
        let states = target.iter().flat_map(|token| [blank, *token]).chain([blank]);
        let states: Vec<_> = states.map(|token| token as usize).collect();
        let emit = |frame: usize, token: usize| {
            f64::from(values[(start + frame) * tokens + token] - totals[start + frame])
        };
        let before = arrivals(&states, *frames, emit);
        // The backward recursion is the forward one of the mirrored problem.
        let mirrored: Vec<_> = states.iter().rev().copied().collect();
        let after = arrivals(&mirrored, *frames, |frame, token| emit(frames - 1 - frame, token));
        let likelihood = before[before.len() - 1];
        let after = after.chunks_exact(states.len()).rev().skip(1);
        for (frame, (before, after)) in before.chunks_exact(states.len()).zip(after).enumerate() {
            for ((token, before), after) in states.iter().zip(before).zip(after.iter().rev()) {
                gradient[frame * tokens + token] -= exp(before + emit(frame, *token) + after - likelihood);
            }
        }
        value -= likelihood;
    }
    Loss::new(value, logits, gradient)
}

/// `[frames + 1, states]`: the log-probability of arriving in each state, before its frame is emitted.
/// The last of them is that of the whole target.
fn arrivals(states: &[usize], frames: usize, emit: impl Fn(usize, usize) -> f64) -> Vec<f64> {
    let count = states.len();
    let mut all = vec![f64::NEG_INFINITY; (frames + 1) * count];
    all[..count.min(2)].fill(0.0);
    // Two places on the left stand for the states before the first.
    let mut left = vec![f64::NEG_INFINITY; count + 2];
    for frame in 0..frames {
        let (now, next) = all[frame * count..].split_at_mut(count);
        for (state, token) in states.iter().enumerate() {
            left[state + 2] = now[state] + emit(frame, *token);
            let may_skip = state >= 2 && states[state - 2] != *token;
            let ways =
                [left[state + 2], left[state + 1], if may_skip { left[state] } else { f64::NEG_INFINITY }];
            let best = ways[0].max(ways[1]).max(ways[2]);
            if best != f64::NEG_INFINITY {
                next[state] = best + f64::from(ways.iter().map(|way| exp(way - best)).sum::<f32>().ln());
            }
        }
    }
    all
}

/// Most paths are too unlikely to change a sum, and are not worth the call.
fn exp(x: f64) -> f32 {
    match x {
        ..-20.0 => 0.0,
        0.0 => 1.0,
        _ => (x as f32).exp(),
    }
}
