//! Multi-head self-attention, over whole sequences or a token at a time.

use burn::prelude::*;
use otolith_kernels::{self as kernels, Cpu, Matrix, Sight};

use crate::host::{HostMatrix, from_buffer};
use crate::positions::Positions;
use crate::weights::Engine;
use crate::whole_attention::{WholeAttention, attend, only, split_heads};
use crate::{Dropout, Error, Fusion, LayerNorm, Linear, PositionWeights, Weights};

/// A residual branch: normalise, attend, project.
#[derive(Clone, Debug)]
pub struct SelfAttention {
    norm: LayerNorm,
    /// Queries, keys and values, side by side.
    input: Linear,
    positions: Option<Positions>,
    sight: Sight,
    output: Linear,
    dropout: Dropout,
    engine: Engine,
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
            dropout: weights.output.dropout(),
            engine: weights.output.engine(),
            norm: LayerNorm::load(weights.norm, width)?,
            input: Linear::load_stacked(&weights.inputs, width, width)?,
            positions: None,
            sight: Sight::All,
            output: Linear::load(weights.output, width, width)?,
            width,
            heads,
        })
    }

    /// Adds relative positions. The fused form then takes sequences of up to `max_frames`.
    pub fn with_positions(self, weights: PositionWeights, max_frames: usize) -> Result<Self, Error> {
        Ok(Self { positions: Some(Positions::load(weights, self.width, self.heads, max_frames)?), ..self })
    }

    /// Adds relative positions, and lets a frame see only `reach` others on each side. Sequences may then be
    /// of any length, and outside the composed form time and memory grow no faster than they do.
    pub fn restricted(self, weights: PositionWeights, reach: usize) -> Result<Self, Error> {
        assert_eq!(weights.shift, kernels::Shift::Exact);
        let positions = Some(Positions::projected(weights, self.width, self.heads)?);
        Ok(Self { positions, sight: Sight::Within(reach), ..self })
    }

    /// `x + attention(norm(x))` within each sequence, for `x` of `[frames, width]`.
    pub fn forward(&self, x: Tensor<2>, lengths: &[usize]) -> Tensor<2> {
        self.branch(x, Some(&self.norm), lengths, self.sight)
    }

    /// [`Self::forward`], where each token sees only itself and those before it.
    pub(crate) fn forward_causal(&self, x: Tensor<2>, lengths: &[usize]) -> Tensor<2> {
        self.branch(x, Some(&self.norm), lengths, Sight::Past)
    }

    /// `norm(x + attention(x))`
    pub(crate) fn forward_norm_last(&self, x: Tensor<2>, lengths: &[usize]) -> Tensor<2> {
        self.norm.forward(self.branch(x, None, lengths, self.sight))
    }

    fn branch(&self, x: Tensor<2>, norm: Option<&LayerNorm>, lengths: &[usize], sight: Sight) -> Tensor<2> {
        let qkv = self.input.fused(x.clone(), Fusion { norm, ..Fusion::default() });
        let longest = lengths.iter().copied().max().unwrap_or(0);
        let span = if self.engine == Engine::Burn { longest } else { sight.span(longest) };
        let distances = self.positions.as_ref().and_then(|positions| positions.distances(span));
        let mixed = match self.input.precision() {
            Some(precision) if sight == Sight::All && distances.is_none() => {
                let positions = self.positions.as_ref().and_then(Positions::table);
                let kernel = kernels::SelfAttention { heads: self.heads, precision, positions };
                from_buffer(kernel.apply(Cpu::current(), HostMatrix::new(qkv).view(), lengths), self.width)
            }
            _ => {
                let attention = WholeAttention {
                    heads: self.heads,
                    sight,
                    lengths: [lengths.to_vec(), lengths.to_vec()],
                };
                attention.forward(self.engine, qkv, None, distances)
            }
        };
        self.output.fused(mixed, Fusion::onto(x, 1.0, &self.dropout))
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
            history.composed = Some(all.clone());
            let ([queries], [keys, values]) =
                (split_heads(qkv.narrow(1, 0, width), self.heads), split_heads(all, self.heads));
            attend(only(queries.matmul(keys.transpose()), paths.iter().cloned()), values).0
        };
        self.output.fused(mixed, Fusion::onto(x, 1.0, &self.dropout))
    }
}
