//! Attention from a decoder's tokens to an encoder's frames.

use burn::prelude::*;
use otolith_kernels::{self as kernels, Cpu};

use crate::host::{HostMatrix, from_buffer};
use crate::weights::Engine;
use crate::whole_attention::{WholeAttention, attend, split_heads};
use crate::{AttentionWeights, Dropout, Error, Fusion, LayerNorm, Linear, Weights};

/// A residual branch: normalise, attend to a memory, project.
#[derive(Clone, Debug)]
pub struct CrossAttention {
    norm: LayerNorm,
    query: Linear,
    /// Keys and values, side by side.
    memory: Linear,
    output: Linear,
    dropout: Dropout,
    engine: Engine,
    heads: usize,
}

/// The keys and values of one sequence.
pub(crate) enum KeyValues {
    /// Each `[heads, frames, head width]`.
    Composed(Box<[Tensor<3>; 2]>),
    Fused(kernels::KeyValues),
}

impl CrossAttention {
    /// Reads the layer, for a memory as wide as its input.
    pub fn load(weights: AttentionWeights, width: usize, heads: usize) -> Result<Self, Error> {
        let AttentionWeights { norm, inputs: [query, key, value], output } = weights;
        let memory: [Weights; 2] = [key, value];
        Ok(Self {
            dropout: output.dropout(),
            engine: output.engine(),
            norm: LayerNorm::load(norm, width)?,
            query: Linear::load(query, width, width)?,
            memory: Linear::load_stacked(&memory, width, width)?,
            output: Linear::load(output, width, width)?,
            heads,
        })
    }

    /// `x + attention(norm(x))`, where each sequence of `x` attends to its own of `encoded`.
    pub(crate) fn forward(&self, x: Tensor<2>, encoded: Tensor<2>, lengths: [&[usize]; 2]) -> Tensor<2> {
        let queries = self.query.fused(x.clone(), Fusion::after(&self.norm));
        let attention = WholeAttention {
            heads: self.heads,
            sight: kernels::Sight::All,
            lengths: lengths.map(<[usize]>::to_vec),
        };
        let mixed = attention.forward(self.engine, queries, Some(self.memory.forward(encoded)), None);
        self.output.fused(mixed, Fusion::onto(x, 1.0, &self.dropout))
    }

    pub(crate) fn key_values(&self, encoded: Tensor<2>) -> KeyValues {
        let joined = self.memory.forward(encoded);
        match self.memory.precision() {
            None => KeyValues::Composed(Box::new(split_heads(joined, self.heads))),
            Some(precision) => KeyValues::Fused(kernels::KeyValues::new(
                Cpu::current(),
                precision,
                HostMatrix::new(joined).view(),
                self.heads,
            )),
        }
    }

    /// `x + attention(norm(x))`, where each run of so many rows has its memory; and the weights of
    /// the `watched` heads, as `[head][row][frame]`.
    pub(crate) fn step(
        &self,
        x: Tensor<2>,
        runs: &[(usize, &KeyValues)],
        watched: &[usize],
    ) -> (Tensor<2>, Vec<Vec<Vec<f32>>>) {
        let queries = self.query.fused(x.clone(), Fusion::after(&self.norm));
        let (mut packed, mut parts, mut weights, mut start) =
            (Vec::new(), Vec::new(), vec![Vec::new(); watched.len()], 0);
        for (rows, memory) in runs {
            match memory {
                KeyValues::Fused(memory) => packed.push((*rows, memory)),
                KeyValues::Composed(memory) => {
                    let ([queries], [keys, values]) = (
                        split_heads(queries.clone().narrow(0, start, *rows), self.heads),
                        (**memory).clone(),
                    );
                    let (mixed, all) = attend(queries.matmul(keys.transpose()), values);
                    for (weights, head) in weights.iter_mut().zip(watched) {
                        weights.extend(
                            HostMatrix::new(all.clone().narrow(0, *head, 1).squeeze_dim(0))
                                .rows()
                                .map(<[f32]>::to_vec),
                        );
                    }
                    parts.push(mixed);
                }
            }
            start += rows;
        }
        let mixed = if packed.is_empty() {
            Tensor::cat(parts, 0)
        } else {
            let mixed;
            (mixed, weights) =
                kernels::cross_attention(Cpu::current(), HostMatrix::new(queries).view(), &packed, watched);
            from_buffer(mixed, x.dims()[1])
        };
        (self.output.fused(mixed, Fusion::onto(x, 1.0, &self.dropout)), weights)
    }
}
