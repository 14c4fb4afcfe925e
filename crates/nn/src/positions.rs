//! Transformer-XL's scores for the distance between two frames (Dai et al. 2019).

use std::cell::LazyCell;

use burn::module::Param;
use burn::prelude::*;
use otolith_kernels::{self as kernels, Activation, Cpu, Matrix, PackedMatrix, Precision, SelfAttention};

use crate::attention::split_heads;
use crate::fused::{Fused, from_rows};
use crate::weights::Floats;
use crate::{Error, Form, Linear, Weights};

/// Where the parts of relative positions are in a checkpoint.
pub struct PositionWeights<'a> {
    /// The projection of a distance's sinusoids to its key.
    pub projection: Weights<'a>,
    /// The paper's `u` and `v`, each `[heads, head width]`.
    pub biases: [Weights<'a>; 2],
}

#[derive(Module, Debug)]
pub(crate) enum Positions {
    Composed(Projection),
    Fused(Fused<Table>),
}

#[derive(Module, Debug)]
pub(crate) struct Projection {
    linear: Linear,
    content_bias: Param<Tensor<2>>,
    position_bias: Param<Tensor<2>>,
}

/// The keys of distances do not depend on the input, so they are computed once, with the packing.
#[derive(Clone, Debug)]
pub(crate) struct Table {
    keys: Vec<PackedMatrix>,
    content_bias: Floats,
    position_bias: Floats,
}

impl Positions {
    pub fn load(
        weights: PositionWeights,
        width: usize,
        heads: usize,
        max_frames: usize,
    ) -> Result<Self, Error> {
        let (PositionWeights { projection, biases: [u, v] }, by_head) = (weights, [heads, width / heads]);
        Ok(match *projection.form() {
            Form::Composed(_) => Self::Composed(Projection {
                linear: Linear::load(projection, width, width)?,
                content_bias: u.parameter(by_head)?,
                position_bias: v.parameter(by_head)?,
            }),
            Form::Fused(precision) => {
                let keys = distance_keys(&projection, precision, by_head, max_frames)?;
                Self::Fused(Fused {
                    inner: Table {
                        keys,
                        content_bias: u.floats(&by_head)?,
                        position_bias: v.floats(&by_head)?,
                    },
                })
            }
        })
    }

    pub fn composed(&self) -> Option<&Projection> {
        if let Self::Composed(projection) = self { Some(projection) } else { None }
    }

    pub fn kernel(&self) -> Option<kernels::RelativePositions<'_>> {
        let Self::Fused(Fused { inner: Table { keys, content_bias, position_bias } }) = self else {
            return None;
        };
        Some(kernels::RelativePositions { keys, content_bias, position_bias })
    }
}

impl Projection {
    /// One sequence's `[heads, frames, head width]` queries and keys to `[heads, frames, frames]`.
    pub fn scores(&self, queries: Tensor<3>, keys: Tensor<3>) -> Tensor<3> {
        let ([heads, frames, size], device) = (queries.dims(), queries.device());
        let encodings = from_rows([&sinusoids(frames, heads * size)[..]], heads * size, &device);
        let [distances] = split_heads(self.linear.forward(encodings), heads);
        let content = (queries.clone() + self.content_bias.val().unsqueeze_dim(1)).matmul(keys.transpose());
        let position = (queries + self.position_bias.val().unsqueeze_dim(1)).matmul(distances.transpose());
        // Query i meets key j at column `frames - 1 - i + j`.
        let steps = Tensor::<1, Int>::arange(0..frames as i64, &device);
        let columns = steps.clone().unsqueeze_dim::<2>(0) - steps.unsqueeze_dim(1) + (frames as i64 - 1);
        content + position.gather(2, columns.unsqueeze::<3>().expand([heads, frames, frames]))
    }
}

/// For each head, the packed keys of every distance within `reach`.
fn distance_keys(
    projection: &Weights,
    precision: Precision,
    [heads, size]: [usize; 2],
    reach: usize,
) -> Result<Vec<PackedMatrix>, Error> {
    let (cpu, width) = (Cpu::current(), heads * size);
    let encodings = LazyCell::new(|| sinusoids(reach, width));
    let mut matrix = None;
    let keys = (0..heads).map(|head| {
        projection.at(head).packed(
            SelfAttention::product_precision(cpu, precision),
            [2 * reach - 1, size],
            || {
                let matrix = match &mut matrix {
                    Some(matrix) => matrix,
                    None => matrix.insert(projection.at("weight").read(&[width, width])?),
                };
                let own = Matrix::new(matrix, width).slice(head * size..(head + 1) * size, 0..width);
                let weights = &PackedMatrix::new(cpu, Precision::F32, own, None);
                let linear = kernels::Linear { norm: None, weights, activation: Activation::Identity };
                Ok((linear.apply(cpu, Matrix::new(&encodings, width)).to_vec(), None))
            },
        )
    });
    keys.collect()
}

/// `[2 * reach - 1, width]`: interleaved sines and cosines of distances `reach - 1` down to `1 - reach`.
fn sinusoids(reach: usize, width: usize) -> Vec<f32> {
    let rates: Vec<_> =
        (0..width).step_by(2).map(|i| 10_000f32.powf(i as f32 / width as f32).recip()).collect();
    let distances = (1 - reach as i32..reach as i32).rev();
    distances
        .flat_map(|d| rates.iter().flat_map(move |rate| <[f32; 2]>::from((d as f32 * rate).sin_cos())))
        .collect()
}
