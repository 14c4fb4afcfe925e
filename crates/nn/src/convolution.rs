//! The gated depthwise convolution of a Conformer.

use burn::prelude::*;
use burn::tensor::activation::glu;
use burn::tensor::module::conv1d;
use burn::tensor::ops::ConvOptions;
use otolith_kernels::{self as kernels, Activation, Cpu, Depthwise, Matrix};

use crate::arrange::each_sequence;
use crate::dropout::pointwise;
use crate::host::{HostMatrix, from_buffer};
use crate::norm::EPSILON;
use crate::tape::record;
use crate::weights::{Affine, Engine, Floats};
use crate::{BatchNorm, Error, Form, Weights};

/// A gated linear unit, a depthwise convolution over time, batch normalisation and SiLU.
#[derive(Clone, Debug)]
pub(crate) enum GatedConvolution {
    /// With `[channels, taps]` weights.
    Separate(Engine, Affine, BatchNorm),
    /// The batch norm is folded into the convolution.
    Fused(Folded),
}

/// A depthwise convolution as the kernels take it: `[taps, channels]`, then a row of biases.
#[derive(Clone, Debug)]
pub(crate) struct Folded {
    rows: Floats,
    channels: usize,
}

impl Folded {
    /// Reads a convolution of shape `[channels, taps...]`, and the batch norm that follows it, if any.
    pub(crate) fn load(
        convolution: &Weights,
        shape: &[usize],
        norm: Option<&Weights>,
    ) -> Result<Self, Error> {
        let (channels, taps) = (shape[0], shape[1..].iter().product::<usize>());
        let rows = convolution.derived((taps + 1) * channels, || {
            let (weight, bias) = convolution.affine(shape)?;
            let (weight, mut gain) = (HostMatrix::new(weight).values().to_vec(), vec![1.0; channels]);
            let mut bias =
                bias.map_or_else(|| vec![0.0; channels], |bias| HostMatrix::new(bias).values().to_vec());
            if let Some(norm) = norm {
                let read = |name| norm.at(name).read(&[channels]).map(|row| row.values().to_vec());
                let (gamma, beta) = (read("weight")?, read("bias")?);
                let (mean, variance) = (read("running_mean")?, read("running_var")?);
                for c in 0..channels {
                    gain[c] = gamma[c] / (variance[c] + EPSILON).sqrt();
                    bias[c] = (bias[c] - mean[c]) * gain[c] + beta[c];
                }
            }
            let by_tap =
                (0..taps * channels).map(|i| weight[i % channels * taps + i / channels] * gain[i % channels]);
            Ok(by_tap.chain(bias).collect())
        })?;
        Ok(Self { rows, channels })
    }

    pub(crate) fn weights_and_bias(&self) -> (Matrix<'_>, &[f32]) {
        let (weights, bias) = self.rows.split_at(self.rows.len() - self.channels);
        (Matrix::new(weights, self.channels), bias)
    }
}

impl GatedConvolution {
    /// Reads PyTorch's `Conv1d` and `BatchNorm1d`. The number of taps is odd.
    pub fn load(convolution: Weights, norm: Weights, channels: usize, taps: usize) -> Result<Self, Error> {
        let shape = [channels, 1, taps];
        Ok(match convolution.form() {
            Form::Fused(_) => Self::Fused(Folded::load(&convolution, &shape, Some(&norm))?),
            _ => Self::Separate(
                convolution.engine(),
                convolution.affine(&shape)?,
                BatchNorm::load(norm, channels)?,
            ),
        })
    }

    /// `[frames, 2 * channels]` of values and their gates to `[frames, channels]`.
    pub fn forward(&self, x: Tensor<2>, lengths: &[usize]) -> Tensor<2> {
        match self {
            Self::Separate(Engine::Burn, affine, norm) => {
                norm.forward(composed(affine, x, lengths), Activation::Silu)
            }
            Self::Separate(engine, affine @ (weight, bias), norm) => match norm.as_affine() {
                None => norm.forward(trainable(affine, x, lengths), Activation::Silu),
                // It costs less to scale the weights than the frames.
                Some([gain, shift]) => {
                    let bias = bias.iter().fold(shift, |shift, bias| shift + bias.clone() * gain.clone());
                    let y = trainable(&(weight.clone() * gain.transpose(), Some(bias)), x, lengths);
                    pointwise(*engine, y, Activation::Silu, None, None)
                }
            },
            Self::Fused(folded) => {
                let (weights, bias) = folded.weights_and_bias();
                let kernel = kernels::GatedConvolution { weights, bias, activation: Activation::Silu };
                from_buffer(kernel.apply(Cpu::current(), HostMatrix::new(x).view(), lengths), folded.channels)
            }
        }
    }
}

fn composed((weight, bias): &Affine, x: Tensor<2>, lengths: &[usize]) -> Tensor<2> {
    let [channels, taps] = weight.dims();
    let y = each_sequence(glu(x, 1), lengths, |x| {
        let options = ConvOptions::new([1], [taps / 2], [1], channels);
        conv1d(x.transpose().unsqueeze(), weight.clone().unsqueeze_dim(1), None, options)
            .squeeze_dim::<2>(0)
            .transpose()
    });
    bias.iter().fold(y, |y, bias| y + bias.clone())
}

fn trainable((weight, bias): &Affine, x: Tensor<2>, lengths: &[usize]) -> Tensor<2> {
    let (cpu, by_tap, lengths) = (Cpu::current(), weight.clone().transpose(), lengths.to_vec());
    let (input, weights) = (HostMatrix::of(&x), HostMatrix::of(&by_tap));
    let (gated, channels) = (kernels::glu(cpu, input.view()), weights.columns());
    let offsets =
        bias.as_ref().map_or_else(|| vec![0.0; channels], |bias| HostMatrix::of(bias).values().to_vec());
    let y = Depthwise { weights: weights.view(), lengths: &lengths }.apply(cpu, &gated, &offsets);
    record([Some(&x), Some(&by_tap), bias.as_ref()], HostMatrix::from_buffer(y, channels), move |gradient| {
        let [of_gated, of_weights] =
            Depthwise { weights: weights.view(), lengths: &lengths }.backward(cpu, &gated, gradient.values());
        let of_x = kernels::glu_backward(cpu, input.view(), Matrix::new(&of_gated, channels));
        [
            input.alike(of_x),
            weights.alike(of_weights),
            weights.alike(kernels::column_sums(cpu, gradient.view())),
        ]
    })
}
