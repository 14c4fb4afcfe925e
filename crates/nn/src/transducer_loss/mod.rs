//! The loss of a token-and-duration transducer (Xu et al. 2023), fused with its joint network.
//!
//! The logits of a whole lattice, `[frames, tokens + 1, vocabulary]`, would take gigabytes and as long
//! as the encoder. So they are found a block at a time, for the nodes that may matter; and found again
//! for the gradient, at the few that turned out to.

mod head;
mod lattice;

use burn::prelude::*;
use otolith_kernels::{Cpu, Matrix, log_sum_exp, softmax};

use self::head::Head;
use self::lattice::{Lattice, Scores, Symbol};
use crate::{HostMatrix, Linear, Loss, starts};

/// Nodes that share one pass over the head's weights.
const BLOCK: usize = 192;
/// The beams of successive sweeps, in nats. The narrow ones only find a probability for the
/// transcript, which tells the last what is negligible.
const BEAMS: [f64; 3] = [8.0, 24.0, f64::INFINITY];

/// The joint network, whose logits are `head(relu(encoded + predicted))`.
#[derive(Clone, Copy)]
pub struct TdtJoint<'a> {
    /// To the tokens' logits, then the durations'. It may be frozen, but can have no adapter.
    pub head: &'a Linear,
    /// The token that writes nothing.
    pub blank: u32,
    /// The frames by which each duration moves on.
    pub durations: &'a [usize],
}

/// The negative log-likelihood of the targets. `encoded` is `[frames, width]`, and `predicted` has a
/// row for each prefix of each target, the empty one first. A sequence with no path counts for nothing.
///
/// Nodes that hold less than 1e-5 of a target's probability are left out.
pub fn tdt_loss(
    joint: TdtJoint,
    encoded: Tensor<2>,
    lengths: &[usize],
    predicted: Tensor<2>,
    targets: &[Vec<u32>],
) -> Loss {
    let prefixes: Vec<_> = targets.iter().map(|target| target.len() + 1).collect();
    let lattices = lengths.iter().zip(targets);
    let mut batch = Batch {
        joint,
        head: Head::new(joint.head, joint.durations.len()),
        inputs: [&encoded, &predicted].map(HostMatrix::of),
        first_rows: starts(lengths).zip(starts(&prefixes)).collect(),
        lattices: lattices.map(|(frames, target)| Lattice::new(*frames, target, joint.durations)).collect(),
    };
    BEAMS.into_iter().for_each(|beam| batch.sweep(beam));
    let value = -batch.lattices.iter().filter_map(Lattice::likelihood).sum::<f64>();

    let mut surrogate = Tensor::zeros([1], &encoded.device());
    if encoded.is_tracked() || predicted.is_tracked() || batch.head.is_trained() {
        let inputs = [encoded, predicted].into_iter().zip(batch.backward());
        for (tensor, gradient) in inputs.chain(batch.head.into_gradients()) {
            let gradient = gradient.to_device(&tensor.device());
            surrogate = surrogate + (tensor * gradient).sum();
        }
    }
    Loss { value, surrogate }
}

/// A sequence, and a node of its lattice.
type Point = (usize, usize);

struct Batch<'a> {
    joint: TdtJoint<'a>,
    head: Head,
    /// The encoded frames and the predictions.
    inputs: [HostMatrix; 2],
    /// Where each sequence starts in those.
    first_rows: Vec<(usize, usize)>,
    lattices: Vec<Lattice<'a>>,
}

impl Batch<'_> {
    /// The row of each input that a node joins.
    fn rows(&self, (sequence, node): Point) -> [usize; 2] {
        let (first, place) = (self.first_rows[sequence], self.lattices[sequence].place(node));
        [first.0 + place.0, first.1 + place.1]
    }

    /// The head's input, `[points, width]`.
    fn hidden(&self, points: impl Iterator<Item = Point>) -> HostMatrix {
        let ([encoded, predicted], mut values) = (&self.inputs, Vec::new());
        for [frame, prefix] in points.map(|point| self.rows(point)) {
            let sums = encoded.row(frame).iter().zip(predicted.row(prefix)).map(|(a, b)| a + b);
            values.extend(sums.map(|sum| if sum < 0.0 { 0.0 } else { sum }));
        }
        HostMatrix::from_values(values, encoded.columns())
    }

    /// The forward recursion, of all sequences together so that their nodes share products.
    fn sweep(&mut self, beam: f64) {
        self.lattices.iter_mut().for_each(Lattice::restart);
        for sum in 0..self.lattices.iter().map(Lattice::diagonals).max().unwrap_or(0) {
            let wanted =
                self.lattices.iter().enumerate().flat_map(|(sequence, lattice)| {
                    lattice.wanted(sum, beam).map(move |node| (sequence, node))
                });
            wanted.collect::<Vec<_>>().chunks(BLOCK).for_each(|points| self.score(points));
            self.lattices.iter_mut().for_each(|lattice| lattice.leave(sum));
        }
    }

    fn score(&mut self, points: &[Point]) {
        let (hidden, head, cpu) = (self.hidden(points.iter().copied()), &self.head, Cpu::current());
        head.each_row(hidden.view(), |row, tokens, durations| {
            let ((sequence, node), total) = (points[row], log_sum_exp(cpu, tokens));
            let (lattice, of_durations) = (&mut self.lattices[sequence], log_sum_exp(cpu, durations));
            let score = |token: u32| tokens[token as usize] - total;
            let scores = Scores {
                blank: score(self.joint.blank),
                token: lattice.next_token(node).map(score),
                durations: durations.iter().map(|logit| logit - of_durations).collect(),
            };
            lattice.set_scores(node, scores);
        });
    }

    /// The gradients of the inputs. The head gathers its own.
    fn backward(&mut self) -> [HostMatrix; 2] {
        let posteriors = self.lattices.iter().enumerate().flat_map(|(sequence, lattice)| {
            lattice.posteriors().into_iter().map(move |(node, steps)| ((sequence, node), steps))
        });
        let (cpu, width, outputs) = (Cpu::current(), self.inputs[0].columns(), self.head.outputs());
        let mut gradients = self.inputs.each_ref().map(|input| vec![0.0; input.values().len()]);
        let mut slopes = Vec::new();
        for block in posteriors.collect::<Vec<_>>().chunks(BLOCK) {
            let hidden = self.hidden(block.iter().map(|(point, _)| *point));
            slopes.resize(block.len() * outputs, 0.0);
            // A logit's slope is how often the model would choose it here, less how often the paths do.
            self.head.each_row(hidden.view(), |row, tokens, durations| {
                let (((sequence, node), steps), slopes) =
                    (&block[row], &mut slopes[row * outputs..][..outputs]);
                softmax(cpu, tokens, &mut slopes[..tokens.len()]);
                softmax(cpu, durations, &mut slopes[tokens.len()..]);
                let occupancy: f32 = steps.iter().map(|(_, share)| share).sum();
                slopes.iter_mut().for_each(|slope| *slope *= occupancy);
                for (step, share) in steps {
                    let token = match step.symbol {
                        Symbol::Blank => None,
                        Symbol::Token => self.lattices[*sequence].next_token(*node),
                    };
                    slopes[token.unwrap_or(self.joint.blank) as usize] -= share;
                    slopes[tokens.len() + step.duration] -= share;
                }
            });
            let of_hidden = self.head.backward(hidden.view(), Matrix::new(&slopes, outputs));
            for (((point, _), hidden), slopes) in block.iter().zip(hidden.rows()).zip(of_hidden.chunks(width))
            {
                for (gradient, row) in gradients.iter_mut().zip(self.rows(*point)) {
                    for ((sum, value), slope) in gradient[row * width..].iter_mut().zip(hidden).zip(slopes) {
                        *sum += if *value > 0.0 { *slope } else { 0.0 };
                    }
                }
            }
        }
        gradients.map(|gradient| HostMatrix::from_values(gradient, width))
    }
}
