//! The gated depthwise convolution of a Conformer.

use burn::module::{Param, RunningState};
use burn::prelude::*;
use burn::tensor::activation::{glu, silu};
use burn::tensor::module::conv1d;
use burn::tensor::ops::ConvOptions;
use otolith_kernels::{self as kernels, Activation, Cpu, Matrix};

use crate::fused::{Fused, HostMatrix, each_sequence, from_buffer};
use crate::norm::EPSILON;
use crate::weights::Floats;
use crate::{Error, Form, Weights};

/// A gated linear unit, a depthwise convolution over time, batch normalisation and SiLU.
#[derive(Module, Debug)]
pub enum GatedConvolution {
    /// See [`Form::Composed`].
    Composed(Composed),
    /// See [`Form::Fused`]. The batch norm is folded into the convolution.
    Fused(Fused<Folded>),
}

#[derive(Module, Debug)]
pub struct Composed {
    /// `[channels, 1, taps]`
    weight: Param<Tensor<3>>,
    bias: Option<Param<Tensor<1>>>,
    norm: nn::BatchNorm,
}

/// A depthwise convolution as the kernels take it: `[taps, channels]`, then a row of biases.
#[derive(Clone, Debug)]
pub struct Folded {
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
            let (weight, bias) = convolution.read_affine(shape)?;
            let (mut gain, mut bias) = (vec![1.0; channels], bias.unwrap_or_else(|| vec![0.0; channels]));
            if let Some(norm) = norm {
                let read = |name| norm.at(name).read(&[channels]);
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

/// The weight and optional bias of a composed convolution.
pub(crate) type Parameters<const D: usize> = (Param<Tensor<D>>, Option<Param<Tensor<1>>>);

pub(crate) fn parameters<const D: usize>(
    weights: &Weights,
    shape: [usize; D],
) -> Result<Parameters<D>, Error> {
    let (weight, bias) = weights.read_affine(&shape)?;
    let bias = bias.map(|bias| Param::from_tensor(weights.tensor(bias, [shape[0]])));
    Ok((Param::from_tensor(weights.tensor(weight, shape)), bias))
}

impl GatedConvolution {
    /// Reads PyTorch's `Conv1d` and `BatchNorm1d`. The number of taps is odd.
    pub fn load(convolution: Weights, norm: Weights, channels: usize, taps: usize) -> Result<Self, Error> {
        let Form::Composed(device) = convolution.form() else {
            return Ok(Self::Fused(Fused {
                inner: Folded::load(&convolution, &[channels, taps], Some(&norm))?,
            }));
        };
        let (weight, bias) = parameters(&convolution, [channels, 1, taps])?;
        let statistic =
            |name| Ok(RunningState::new(norm.tensor(norm.at(name).read(&[channels])?, [channels])));
        let norm = nn::BatchNorm {
            gamma: norm.at("weight").parameter([channels])?,
            beta: norm.at("bias").parameter([channels])?,
            running_mean: statistic("running_mean")?,
            running_var: statistic("running_var")?,
            ..nn::BatchNormConfig::new(channels).with_epsilon(EPSILON.into()).init(device)
        };
        Ok(Self::Composed(Composed { weight, bias, norm }))
    }

    /// `[frames, 2 * channels]` of values and their gates to `[frames, channels]`.
    pub fn forward(&self, x: Tensor<2>, lengths: &[usize]) -> Tensor<2> {
        match self {
            Self::Composed(Composed { weight, bias, norm }) => {
                let [channels, _, taps] = weight.dims();
                let convolved = each_sequence(glu(x, 1), lengths, |x| {
                    let options = ConvOptions::new([1], [taps / 2], [1], channels);
                    let y = conv1d(
                        x.transpose().unsqueeze(),
                        weight.val(),
                        bias.as_ref().map(Param::val),
                        options,
                    );
                    y.squeeze_dim::<2>(0).transpose()
                });
                silu(norm.forward(convolved))
            }
            Self::Fused(Fused { inner }) => {
                let (weights, bias) = inner.weights_and_bias();
                let kernel = kernels::GatedConvolution { weights, bias, activation: Activation::Silu };
                from_buffer(kernel.apply(Cpu::current(), HostMatrix::new(x).view(), lengths), inner.channels)
            }
        }
    }
}
