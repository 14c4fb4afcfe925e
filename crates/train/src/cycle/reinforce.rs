//! The gradient of the expected cost of CTC's transcripts, from samples of them (Williams 1992).
//!
//! A path is drawn a frame at a time and collapsed, so a transcript is drawn with just the probability
//! that the CTC loss is the logarithm of.

use burn::prelude::*;
use fastrand::Rng;
use otolith_kernels::softmax;
use otolith_nn::{Cpu, HostMatrix, ctc_loss, pick_rows, starts};
use otolith_text::tokenizer::Tokenizer;

/// A transcript that was drawn for one sequence.
pub(super) struct Sample {
    pub tokens: Vec<u32>,
    /// How many times.
    count: usize,
}

/// The transcripts that were drawn for a batch.
pub(super) struct Samples<'a> {
    /// `[frames, tokens]`
    logits: Tensor<2>,
    lengths: &'a [usize],
    /// The different ones of each sequence.
    pub drawn: Vec<Vec<Sample>>,
}

impl<'a> Samples<'a> {
    /// Draws `count` times for each sequence, with the seed that it has.
    pub fn draw(logits: Tensor<2>, lengths: &'a [usize], count: usize, seeds: &[u64]) -> Self {
        let host = HostMatrix::of(&logits);
        let mut probabilities = vec![0.0; host.columns()];
        let drawn = starts(lengths).zip(lengths).zip(seeds).map(|((start, length), seed)| {
            let (mut paths, mut rng) = (vec![Vec::new(); count], Rng::with_seed(*seed));
            for frame in start..start + length {
                softmax(Cpu::current(), host.row(frame), &mut probabilities);
                paths.iter_mut().for_each(|path| path.push(choose(&probabilities, &mut rng)));
            }
            paths.iter_mut().for_each(collapse);
            paths.sort_unstable();
            let sample = |same: &[Vec<u32>]| Sample { tokens: same[0].clone(), count: same.len() };
            paths.chunk_by(|a, b| a == b).map(sample).collect()
        });
        Self { drawn: drawn.collect(), logits, lengths }
    }

    /// A scalar whose gradient is, on average, that of the sum of the sequences' expected costs. It takes a cost
    /// for each of `drawn`. `None` if no sequence has two transcripts to compare.
    pub fn surrogate(&self, costs: &[Vec<f64>]) -> Option<Tensor<1>> {
        let (mut rows, mut weights, mut lengths, mut targets) = (vec![], vec![], vec![], vec![]);
        let sequences = starts(self.lengths).zip(self.lengths).zip(self.drawn.iter().zip(costs));
        for ((start, length), (samples, costs)) in sequences.filter(|(_, (samples, _))| samples.len() > 1) {
            for (sample, advantage) in samples.iter().zip(advantages(samples, costs)) {
                rows.extend(start..start + length);
                weights.extend(std::iter::repeat_n(advantage as f32, *length));
                lengths.push(*length);
                targets.push(sample.tokens.clone());
            }
        }
        let logits = (!rows.is_empty()).then(|| pick_rows(self.logits.clone(), rows))?;
        let weighted = HostMatrix::of(&logits).made_from(&logits, move |mut gradient| {
            for (row, weight) in gradient.rows_mut().zip(&weights) {
                row.iter_mut().for_each(|slope| *slope *= weight);
            }
            gradient
        });
        Some(ctc_loss(weighted, &lengths, &targets, Tokenizer::BLANK).surrogate)
    }
}

/// The weight of each transcript's negative log-likelihood: how much less it costs than the mean of the other
/// draws, times its share of all. That baseline does not depend on the draw, so it adds no bias.
fn advantages(samples: &[Sample], costs: &[f64]) -> Vec<f64> {
    let counted = || samples.iter().map(|sample| sample.count as f64).zip(costs);
    let (draws, total) =
        counted().fold((0.0, 0.0), |sums, (count, cost)| (sums.0 + count, sums.1 + count * cost));
    counted().map(|(count, cost)| count / draws * ((total - cost) / (draws - 1.0) - cost)).collect()
}

fn choose(probabilities: &[f32], rng: &mut Rng) -> u32 {
    let mut left = rng.f32();
    let place = probabilities.iter().position(|probability| {
        left -= probability;
        left < 0.0
    });
    // Rounding may leave the sum a little short of one.
    place.map_or(Tokenizer::BLANK, |place| place as u32)
}

fn collapse(path: &mut Vec<u32>) {
    path.dedup();
    path.retain(|token| *token != Tokenizer::BLANK);
}

#[cfg(test)]
mod tests {
    use otolith_nn::{Embedding, Form, Parameter, Parameters, Precision};

    use super::*;

    const TOKENS: usize = 3;
    const LENGTHS: [usize; 2] = [3, 2];
    const FRAMES: usize = LENGTHS[0] + LENGTHS[1];

    /// Far from zero, which an estimate with no baseline would suffer from.
    fn cost(sequence: usize, tokens: &[u32]) -> f64 {
        let code = tokens.iter().fold(sequence as u32 + 1, |code, token| 3 * code + token);
        100.0 + f64::from(code).sin()
    }

    /// The sum over every path of every sequence, with no CTC recursion.
    fn expected_cost(logits: &[f64]) -> f64 {
        let mut sum = 0.0;
        for (sequence, (start, length)) in starts(&LENGTHS).zip(LENGTHS).enumerate() {
            for number in 0..TOKENS.pow(length as u32) {
                let (mut probability, mut last, mut tokens) = (1.0, 0, Vec::new());
                for (frame, row) in logits.chunks(TOKENS).skip(start).take(length).enumerate() {
                    let token = number / TOKENS.pow(frame as u32) % TOKENS;
                    probability *= row[token].exp() / row.iter().map(|logit| logit.exp()).sum::<f64>();
                    tokens.extend((token != 0 && token != last).then_some(token as u32));
                    last = token;
                }
                sum += probability * cost(sequence, &tokens);
            }
        }
        sum
    }

    fn exact_gradient(logits: &[f64]) -> Vec<f64> {
        let moved = |place: usize, by: f64| {
            let mut logits = logits.to_vec();
            logits[place] += by;
            expected_cost(&logits)
        };
        (0..logits.len()).map(|place| (moved(place, 1e-4) - moved(place, -1e-4)) / 2e-4).collect()
    }

    /// The gradient that training would get, from the samples that `draw` gives.
    fn estimate(logits: &[f64], draw: impl FnOnce(Tensor<2>) -> Samples<'static>) -> Vec<f64> {
        let tensor = Parameter::new(&[FRAMES, TOKENS], logits.iter().map(|logit| *logit as f32).collect());
        let parameters = Parameters { tensors: [("weight".into(), tensor)].into(), ..Parameters::default() };
        let found = parameters.differentiate(&Form::Trainable(Precision::F32), 0, |weights| {
            let logits = Embedding::load(weights, FRAMES, TOKENS)?.forward(&Vec::from_iter(0..FRAMES as u32));
            let samples = draw(logits.clone());
            let costs = samples.drawn.iter().enumerate();
            let costs = costs.map(|(at, own)| own.iter().map(|sample| cost(at, &sample.tokens)).collect());
            Ok((samples.surrogate(&costs.collect::<Vec<_>>()).unwrap_or(logits.sum() * 0.0), ()))
        });
        found.unwrap().0.of["weight"].values().iter().map(|slope| f64::from(*slope)).collect()
    }

    fn logits() -> Vec<f64> {
        let mut rng = Rng::with_seed(0);
        (0..FRAMES * TOKENS).map(|_| f64::from(2.0 * rng.f32() - 1.0)).collect()
    }

    #[test]
    fn the_mean_over_every_set_of_three_draws_is_the_gradient_of_the_expected_cost() {
        let (logits, mut mean) = (logits(), vec![0.0; FRAMES * TOKENS]);
        for (sequence, (start, length)) in starts(&LENGTHS).zip(LENGTHS).enumerate() {
            let mut chances = std::collections::BTreeMap::<_, f64>::new();
            for number in 0..TOKENS.pow(length as u32) {
                let mut path: Vec<_> =
                    (0..length).map(|at| (number / TOKENS.pow(at as u32) % TOKENS) as u32).collect();
                let frames = path.iter().zip(logits.chunks(TOKENS).skip(start));
                let each = frames.map(|(token, row)| {
                    row[*token as usize].exp() / row.iter().map(|logit| logit.exp()).sum::<f64>()
                });
                let chance: f64 = each.product();
                collapse(&mut path);
                *chances.entry(path).or_default() += chance;
            }
            let chances = Vec::from_iter(chances);
            for number in 0..chances.len().pow(3) {
                let mut set = [0, 1, 2].map(|draw| number / chances.len().pow(draw) % chances.len());
                set.sort_unstable();
                let sample =
                    |same: &[usize]| Sample { tokens: chances[same[0]].0.clone(), count: same.len() };
                let mut drawn = vec![Vec::new(), Vec::new()];
                drawn[sequence] = set.chunk_by(|a, b| a == b).map(sample).collect();
                let gradient = estimate(&logits, |logits| Samples { logits, lengths: &LENGTHS, drawn });
                let chance: f64 = set.iter().map(|draw| chances[*draw].1).product();
                mean.iter_mut().zip(gradient).for_each(|(mean, slope)| *mean += chance * slope);
            }
        }
        let exact = exact_gradient(&logits);
        assert!(exact.iter().any(|slope| slope.abs() > 0.05));
        assert!(mean.iter().zip(&exact).all(|(a, b)| (a - b).abs() < 1e-6), "{mean:?}\n{exact:?}");
    }

    #[test]
    fn the_mean_over_seeded_draws_is_that_gradient_within_its_standard_error() {
        const RUNS: u64 = 10_000;
        let (logits, mut seeds) = (logits(), Rng::with_seed(1));
        let runs = (0..RUNS).map(|_| {
            estimate(&logits, |logits| Samples::draw(logits, &LENGTHS, 4, &[seeds.u64(..), seeds.u64(..)]))
        });
        let runs: Vec<_> = runs.collect();
        for (place, exact) in exact_gradient(&logits).into_iter().enumerate() {
            let moment = |power| runs.iter().map(|run| run[place].powi(power)).sum::<f64>() / RUNS as f64;
            let error = ((moment(2) - moment(1).powi(2)) / RUNS as f64).sqrt();
            assert!(
                error < 0.003 && (moment(1) - exact).abs() < 3.5 * error,
                "{} {exact} {error}",
                moment(1)
            );
        }
    }
}
