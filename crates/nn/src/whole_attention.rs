//! Multi-head attention over whole sequences, in the forms that carry gradients.

use burn::prelude::*;
use burn::tensor::activation::softmax;
use otolith_kernels::{self as kernels, Cpu, Precision, Shift, Sight};

use crate::arrange::{pick_rows, split_sequences};
use crate::tape::record;
use crate::weights::Engine;
use crate::{HostMatrix, from_rows};

/// Attention of each sequence of queries over its own keys.
pub(crate) struct WholeAttention {
    pub heads: usize,
    pub sight: Sight,
    /// Of the sequences of queries, and of keys.
    pub lengths: [Vec<usize>; 2],
}

/// The position term of relative attention.
pub(crate) struct Distances {
    /// `[positions, width]`
    pub keys: Tensor<2>,
    /// `[1, width]` each: added to a query to meet the keys of frames, and those of distances.
    pub biases: [Tensor<2>; 2],
    pub shift: Shift,
}

impl WholeAttention {
    /// `[queries, width]`. Keys and values are side by side in `memory`, or else follow the queries in `x`.
    pub fn forward(
        self,
        engine: Engine,
        x: Tensor<2>,
        memory: Option<Tensor<2>>,
        distances: Option<Distances>,
    ) -> Tensor<2> {
        let Engine::Kernels(precision) = engine else { return self.composed(x, memory, distances) };
        let [keys, content, position] = match &distances {
            Some(Distances { keys, biases: [content, position], .. }) => [keys, content, position].map(Some),
            None => [None; 3],
        };
        let inputs = [Some(&x), memory.as_ref(), keys, content, position];
        let shift = distances.as_ref().map(|distances| distances.shift);
        let job =
            Job { attention: self, precision, shift, inputs: inputs.map(|input| input.map(HostMatrix::of)) };
        let (mixed, trace) = job.kernel().forward(Cpu::current());
        record(inputs, HostMatrix::from_buffer(mixed, job.kernel().inputs[0].columns()), move |gradient| {
            let found =
                job.kernel().backward(Cpu::current(), &trace, gradient.view(), job.inputs[1].is_none());
            let mut found = found.inputs.into_iter().chain(found.distances.into_iter().flatten());
            job.inputs.each_ref().map(|input| input.as_ref()?.alike(found.next()?))
        })
    }

    fn composed(self, x: Tensor<2>, memory: Option<Tensor<2>>, distances: Option<Distances>) -> Tensor<2> {
        let width = x.dims()[1] / if memory.is_some() { 1 } else { 3 };
        let memory = memory.unwrap_or_else(|| x.clone().narrow(1, width, 2 * width));
        let queries = split_sequences(x.narrow(1, 0, width), &self.lengths[0]);
        let mixed =
            queries.into_iter().zip(split_sequences(memory, &self.lengths[1])).map(|(queries, memory)| {
                let [keys, values] = split_heads(memory, self.heads);
                let meet = |queries: Tensor<2>, keys: Tensor<3>| {
                    let [queries] = split_heads(queries, self.heads);
                    queries.matmul(keys.transpose())
                };
                let ([rows, _], [_, frames, _]) = (queries.dims(), keys.dims());
                let mut scores = match &distances {
                    None => meet(queries, keys),
                    Some(Distances { keys: positions, biases: [content, position], shift }) => {
                        let [positions] = split_heads(
                            pick_rows(positions.clone(), shift.used(positions.dims()[0], frames)),
                            self.heads,
                        );
                        let products = meet(queries.clone() + position.clone(), positions)
                            .flatten::<2>(1, 2)
                            .transpose();
                        let shifted =
                            pick_rows(products, (0..rows).flat_map(|row| shift.scores(row, frames)));
                        meet(queries + content.clone(), keys)
                            + shifted.transpose().reshape([self.heads, rows, frames])
                    }
                };
                if self.sight != Sight::All {
                    scores = only(scores, (0..rows).map(|row| self.sight.seen(row, frames)));
                }
                attend(scores, values).0
            });
        Tensor::cat(mixed.collect(), 0)
    }
}

/// What the kernel reads, kept for its backward pass.
struct Job {
    attention: WholeAttention,
    precision: Precision,
    shift: Option<Shift>,
    /// In the order of [`WholeAttention::forward`]'s inputs.
    inputs: [Option<HostMatrix>; 5],
}

impl Job {
    fn kernel(&self) -> kernels::WholeAttention<'_> {
        let WholeAttention { heads, sight, lengths: [queries, keys] } = &self.attention;
        let [x, memory, positions, content, position] =
            self.inputs.each_ref().map(|input| input.as_ref().map(HostMatrix::view));
        let x = x.expect("there are always queries");
        let width = x.columns() / if memory.is_some() { 1 } else { 3 };
        let memory = memory.unwrap_or_else(|| x.slice(0..x.rows(), width..3 * width));
        let inputs = [(x, 0), (memory, 0), (memory, width)]
            .map(|(all, start)| all.slice(0..all.rows(), start..start + width));
        let distances = || {
            Some(kernels::Distances {
                keys: positions?,
                biases: [content?.row(0), position?.row(0)],
                shift: self.shift?,
            })
        };
        kernels::WholeAttention {
            heads: *heads,
            precision: self.precision,
            sight: *sight,
            inputs,
            lengths: [queries, keys],
            distances: distances(),
        }
    }
}

/// `[rows, N * width]` to `N` tensors of `[heads, rows, head width]`.
pub(crate) fn split_heads<const N: usize>(x: Tensor<2>, heads: usize) -> [Tensor<3>; N] {
    let [rows, width] = [x.dims()[0], x.dims()[1] / N];
    std::array::from_fn(|part| {
        x.clone().narrow(1, part * width, width).reshape([rows, heads, width / heads]).swap_dims(0, 1)
    })
}

/// Rules out all of `[heads, rows, columns]` scores but the columns that each row may see.
pub(crate) fn only(
    scores: Tensor<3>,
    seen: impl Iterator<Item = impl IntoIterator<Item = usize>>,
) -> Tensor<3> {
    let ([_, rows, columns], device) = (scores.dims(), scores.device());
    let mut mask = vec![f32::NEG_INFINITY; rows * columns];
    for (row, seen) in mask.chunks_mut(columns).zip(seen) {
        seen.into_iter().for_each(|column| row[column] = 0.0);
    }
    scores + from_rows([&mask[..]], columns, &device).unsqueeze()
}

/// Unscaled `[heads, rows, frames]` scores and `[heads, frames, head width]` values to
/// `[rows, width]`, with the weights.
pub(crate) fn attend(scores: Tensor<3>, values: Tensor<3>) -> (Tensor<2>, Tensor<3>) {
    let ([heads, rows, _], [_, _, size]) = (scores.dims(), values.dims());
    let weights = softmax(scores / (size as f32).sqrt(), 2);
    (weights.clone().matmul(values).swap_dims(0, 1).reshape([rows, heads * size]), weights)
}
