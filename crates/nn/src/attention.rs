//! Multi-head self-attention, over whole sequences or a token at a time.

use burn::prelude::*;
use burn::tensor::activation::softmax;
use otolith_kernels::{self as kernels, Cpu, Matrix};

use crate::fused::{HostMatrix, each_sequence, from_buffer, from_rows};
use crate::positions::Positions;
use crate::{Error, Fusion, LayerNorm, Linear, PositionWeights, Weights};

/// A residual branch: normalise, attend, project.
#[derive(Module, Debug)]
pub struct SelfAttention {
    norm: LayerNorm,
    /// Queries, keys and values, side by side.
    input: Linear,
    positions: Option<Positions>,
    output: Linear,
    width: usize,
    heads: usize,
}

/// Where the parts of an attention layer are in a checkpoint.
pub struct AttentionWeights<'a> {
    /// The branch's layer norm.
    pub norm: Weights<'a>,
    /// The projections to queries, keys and values.
    pub inputs: [Weights<'a>; 3],
    /// The projection of the result.
    pub output: Weights<'a>,
}

/// The keys and values of every token so far, as `[nodes, 2 * width]`, in the field of the layer's form.
#[derive(Default)]
pub(crate) struct History {
    composed: Option<Tensor<2>>,
    fused: Vec<f32>,
}

impl SelfAttention {
    /// Reads a layer that leaves positions to its input.
    pub fn load(weights: AttentionWeights, width: usize, heads: usize) -> Result<Self, Error> {
        Ok(Self {
            norm: LayerNorm::load(weights.norm, width)?,
            input: Linear::load_stacked(&weights.inputs, width, width)?,
            positions: None,
            output: Linear::load(weights.output, width, width)?,
            width,
            heads,
        })
    }

    /// Adds relative positions. The fused form then takes sequences of up to `max_frames`.
    pub fn with_positions(self, weights: PositionWeights, max_frames: usize) -> Result<Self, Error> {
        Ok(Self { positions: Some(Positions::load(weights, self.width, self.heads, max_frames)?), ..self })
    }

    /// `x + attention(norm(x))` within each sequence, for `x` of `[frames, width]`.
    pub fn forward(&self, x: Tensor<2>, lengths: &[usize]) -> Tensor<2> {
        self.branch(x, Some(&self.norm), lengths)
    }

    /// `norm(x + attention(x))`
    pub(crate) fn forward_norm_last(&self, x: Tensor<2>, lengths: &[usize]) -> Tensor<2> {
        self.norm.forward(self.branch(x, None, lengths))
    }

    fn branch(&self, x: Tensor<2>, norm: Option<&LayerNorm>, lengths: &[usize]) -> Tensor<2> {
        let qkv = self.input.fused(x.clone(), Fusion { norm, ..Fusion::default() });
        let mixed = match self.input.precision() {
            None => each_sequence(qkv, lengths, |qkv| {
                let [queries, keys, values] = split_heads(qkv, self.heads);
                let scores = match self.positions.as_ref().and_then(Positions::composed) {
                    Some(positions) => positions.scores(queries, keys),
                    None => queries.matmul(keys.transpose()),
                };
                attend(scores, values).0
            }),
            Some(precision) => {
                let positions = self.positions.as_ref().and_then(Positions::kernel);
                let kernel = kernels::SelfAttention { heads: self.heads, precision, positions };
                from_buffer(kernel.apply(Cpu::current(), HostMatrix::new(qkv).view(), lengths), self.width)
            }
        };
        self.output.fused(mixed, Fusion::onto(x, 1.0))
    }

    /// [`Self::forward`] for new tokens, which join the history, and attend to their paths in it.
    pub(crate) fn step(&self, x: Tensor<2>, history: &mut History, paths: &[Vec<usize>]) -> Tensor<2> {
        let (qkv, width) = (self.input.fused(x.clone(), Fusion::after(&self.norm)), self.width);
        let mixed = if self.input.precision().is_some() {
            let qkv = HostMatrix::new(qkv);
            qkv.rows().for_each(|row| history.fused.extend_from_slice(&row[width..]));
            let (queries, history) =
                (qkv.view().slice(0..paths.len(), 0..width), Matrix::new(&history.fused, 2 * width));
            from_buffer(kernels::tree_attention(Cpu::current(), queries, history, paths, self.heads), width)
        } else {
            let all = Tensor::cat(
                history
                    .composed
                    .take()
                    .into_iter()
                    .chain([qkv.clone().narrow(1, width, 2 * width)])
                    .collect(),
                0,
            );
            let nodes = history.composed.insert(all.clone()).dims()[0];
            let mut mask = vec![f32::NEG_INFINITY; paths.len() * nodes];
            for (row, path) in mask.chunks_mut(nodes).zip(paths) {
                path.iter().for_each(|node| row[*node] = 0.0);
            }
            let ([queries], [keys, values]) =
                (split_heads(qkv.narrow(1, 0, width), self.heads), split_heads(all, self.heads));
            attend(
                queries.matmul(keys.transpose()) + from_rows([&mask[..]], nodes, &x.device()).unsqueeze(),
                values,
            )
            .0
        };
        self.output.fused(mixed, Fusion::onto(x, 1.0))
    }
}

/// `[rows, N * width]` to `N` tensors of `[heads, rows, head width]`.
pub(crate) fn split_heads<const N: usize>(x: Tensor<2>, heads: usize) -> [Tensor<3>; N] {
    let [rows, width] = [x.dims()[0], x.dims()[1] / N];
    std::array::from_fn(|part| {
        x.clone().narrow(1, part * width, width).reshape([rows, heads, width / heads]).swap_dims(0, 1)
    })
}

/// Unscaled `[heads, rows, frames]` scores and `[heads, frames, head width]` values to
/// `[rows, width]`, with the weights.
pub(crate) fn attend(scores: Tensor<3>, values: Tensor<3>) -> (Tensor<2>, Tensor<3>) {
    let ([heads, rows, _], [_, _, size]) = (scores.dims(), values.dims());
    let weights = softmax(scores / (size as f32).sqrt(), 2);
    (weights.clone().matmul(values).swap_dims(0, 1).reshape([rows, heads * size]), weights)
}
