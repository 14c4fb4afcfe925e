//! Self-attention with relative positions (Dai et al. 2019).

use std::cell::LazyCell;

use burn::module::Param;
use burn::prelude::*;
use burn::tensor::activation::softmax;
use otolith_kernels::{self as kernels, Activation, Cpu, Matrix, PackedMatrix, Precision, SelfAttention};

use crate::fused::{Fused, HostMatrix, each_sequence, from_buffer, from_rows};
use crate::weights::Floats;
use crate::{Error, Form, Fusion, LayerNorm, Linear, Weights};

/// A residual branch: normalise, attend within each sequence, project.
#[derive(Module, Debug)]
pub struct RelativeAttention {
    norm: LayerNorm,
    /// Queries, keys and values, side by side.
    input: Linear,
    positions: Positions,
    output: Linear,
    heads: usize,
}

/// Where the parts of a [`RelativeAttention`] are in a checkpoint.
pub struct RelativeAttentionWeights<'a> {
    /// The layer norm in front.
    pub norm: Weights<'a>,
    /// The projections to queries, keys and values.
    pub inputs: [Weights<'a>; 3],
    /// The projection of a distance's sinusoids to its key.
    pub position: Weights<'a>,
    /// The paper's `u` and `v`, each `[heads, head width]`.
    pub biases: [Weights<'a>; 2],
    /// The projection of the result.
    pub output: Weights<'a>,
}

#[derive(Module, Debug)]
enum Positions {
    Composed(Projection),
    Fused(Fused<Table>),
}

#[derive(Module, Debug)]
struct Projection {
    linear: Linear,
    content_bias: Param<Tensor<2>>,
    position_bias: Param<Tensor<2>>,
}

/// The keys of distances do not depend on the input, so they are computed once, with the packing.
#[derive(Clone, Debug)]
struct Table {
    keys: Vec<PackedMatrix>,
    content_bias: Floats,
    position_bias: Floats,
    precision: Precision,
}

impl RelativeAttention {
    /// The fused form takes sequences of up to `max_frames`.
    pub fn load(
        weights: RelativeAttentionWeights,
        width: usize,
        heads: usize,
        max_frames: usize,
    ) -> Result<Self, Error> {
        let RelativeAttentionWeights { norm, inputs, position, biases: [u, v], output } = weights;
        let by_head = [heads, width / heads];
        let positions = match *position.form() {
            Form::Composed(_) => Positions::Composed(Projection {
                linear: Linear::load(position, width, width)?,
                content_bias: u.parameter(by_head)?,
                position_bias: v.parameter(by_head)?,
            }),
            Form::Fused(precision) => {
                let keys = distance_keys(&position, precision, by_head, max_frames)?;
                let (content_bias, position_bias) = (u.floats(&by_head)?, v.floats(&by_head)?);
                Positions::Fused(Fused { inner: Table { keys, content_bias, position_bias, precision } })
            }
        };
        Ok(Self {
            norm: LayerNorm::load(norm, width)?,
            input: Linear::load_stacked(&inputs, width, width)?,
            positions,
            output: Linear::load(output, width, width)?,
            heads,
        })
    }

    /// `x + attention(norm(x))`, for `x` of `[frames, width]`.
    pub fn forward(&self, x: Tensor<2>, lengths: &[usize]) -> Tensor<2> {
        let qkv = self.input.fused(x.clone(), Fusion::after(&self.norm));
        let mixed = match &self.positions {
            Positions::Composed(projection) => each_sequence(qkv, lengths, |qkv| projection.attend(qkv)),
            Positions::Fused(Fused { inner: Table { keys, content_bias, position_bias, precision } }) => {
                let positions = Some(kernels::RelativePositions { keys, content_bias, position_bias });
                let kernel = SelfAttention { heads: self.heads, precision: *precision, positions };
                from_buffer(kernel.apply(Cpu::current(), HostMatrix::new(qkv).view(), lengths), x.dims()[1])
            }
        };
        self.output.fused(mixed, Fusion::onto(x, 1.0))
    }
}

impl Projection {
    /// `[frames, 3 * width]` of one sequence to `[frames, width]`.
    fn attend(&self, qkv: Tensor<2>) -> Tensor<2> {
        let ([frames, _], [heads, size]) = (qkv.dims(), self.content_bias.dims());
        let width = heads * size;
        let by_head = |x: Tensor<2>| x.reshape([-1, heads as i64, size as i64]).swap_dims(0, 1);
        let [queries, keys, values] =
            [0, 1, 2].map(|part| by_head(qkv.clone().narrow(1, part * width, width)));
        let distances =
            by_head(self.linear.forward(from_rows([&sinusoids(frames, width)[..]], width, &qkv.device())));

        let content = (queries.clone() + self.content_bias.val().unsqueeze_dim(1)).matmul(keys.transpose());
        let position = (queries + self.position_bias.val().unsqueeze_dim(1)).matmul(distances.transpose());
        // Query i meets key j at column `frames - 1 - i + j`.
        let steps = Tensor::<1, Int>::arange(0..frames as i64, &qkv.device());
        let columns = steps.clone().unsqueeze_dim::<2>(0) - steps.unsqueeze_dim(1) + (frames as i64 - 1);
        let position = position.gather(2, columns.unsqueeze::<3>().expand([heads, frames, frames]));
        let weights = softmax((content + position) / (size as f32).sqrt(), 2);
        weights.matmul(values).swap_dims(0, 1).reshape([frames, width])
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
