//! FastConformer's subsampling (Rekesh et al. 2023).

use burn::module::Param;
use burn::prelude::*;
use burn::tensor::activation::relu;
use burn::tensor::module::conv2d;
use burn::tensor::ops::ConvOptions;
use otolith_kernels::{Cpu, PackedMatrix, StridedStage, subsample};

use crate::convolution::{Folded, parameters};
use crate::fused::{Fused, HostMatrix, each_sequence, from_buffer};
use crate::{Error, Form, Weights};

/// Stages that each halve time and frequency, rounding up: a 3 x 3 convolution, then
/// depthwise-separable ones, with a ReLU after each.
#[derive(Module, Debug)]
pub enum DepthwiseSubsampling {
    /// See [`Form::Composed`].
    Composed(Vec<Stage>),
    /// See [`Form::Fused`].
    Fused(Fused<Vec<(Folded, Option<PackedMatrix>)>>),
}

#[derive(Module, Debug)]
pub struct Stage {
    strided: Convolution,
    pointwise: Option<Convolution>,
}

#[derive(Module, Debug)]
struct Convolution {
    /// `[outputs, inputs of a group, time, frequency]`
    weight: Param<Tensor<4>>,
    bias: Option<Param<Tensor<1>>>,
}

impl Convolution {
    fn load(weights: &Weights, shape: [usize; 4]) -> Result<Self, Error> {
        parameters(weights, shape).map(|(weight, bias)| Self { weight, bias })
    }

    fn forward(&self, x: Tensor<4>, stride: usize) -> Tensor<4> {
        let [_, group_inputs, taps, _] = self.weight.dims();
        let options = ConvOptions::new([stride; 2], [taps / 2; 2], [1; 2], x.dims()[1] / group_inputs);
        conv2d(x, self.weight.val(), self.bias.as_ref().map(Param::val), options)
    }
}

impl DepthwiseSubsampling {
    /// Reads each stage's strided convolution, and its pointwise one if it has one.
    pub fn load(stages: &[(Weights, Option<Weights>)], channels: usize) -> Result<Self, Error> {
        let (strided_shape, square) = ([channels, 1, 3, 3], [channels, channels]);
        let Form::Fused(precision) = stages[0].0.form() else {
            let stages = stages.iter().map(|(strided, pointwise)| {
                let pointwise =
                    pointwise.as_ref().map(|weights| Convolution::load(weights, [channels, channels, 1, 1]));
                Ok(Stage {
                    strided: Convolution::load(strided, strided_shape)?,
                    pointwise: pointwise.transpose()?,
                })
            });
            return stages.collect::<Result<_, _>>().map(Self::Composed);
        };
        let stages = stages.iter().map(|(strided, pointwise)| {
            let pointwise = pointwise
                .as_ref()
                .map(|weights| weights.packed(*precision, square, || weights.read_affine(&square)));
            Ok((Folded::load(strided, &strided_shape, None)?, pointwise.transpose()?))
        });
        Ok(Self::Fused(Fused { inner: stages.collect::<Result<_, _>>()? }))
    }

    /// How many frames, or bins, become one.
    pub fn factor(&self) -> usize {
        1 << match self {
            Self::Composed(stages) => stages.len(),
            Self::Fused(stages) => stages.inner.len(),
        }
    }

    /// `[frames, bins]` to `[frames', channels * bins']`, with the new lengths.
    pub fn forward(&self, features: Tensor<2>, lengths: &[usize]) -> (Tensor<2>, Vec<usize>) {
        let bins = features.dims()[1].div_ceil(self.factor());
        let output = match self {
            Self::Composed(stages) => each_sequence(features, lengths, |x| {
                let maps = stages.iter().fold(x.unsqueeze::<4>(), |x, stage| {
                    let x = stage.strided.forward(x, 2);
                    relu(stage.pointwise.iter().fold(x, |x, pointwise| pointwise.forward(x, 1)))
                });
                let [_, channels, frames, _] = maps.dims();
                maps.swap_dims(1, 2).reshape([frames, channels * bins])
            }),
            Self::Fused(Fused { inner }) => {
                let stages = inner.iter().map(|(strided, pointwise)| {
                    let (weights, bias) = strided.weights_and_bias();
                    StridedStage { weights, bias, pointwise: pointwise.as_ref() }
                });
                let stages: Vec<_> = stages.collect();
                let output = subsample(Cpu::current(), &stages, HostMatrix::new(features).view(), lengths);
                from_buffer(output, stages[0].bias.len() * bins)
            }
        };
        (output, lengths.iter().map(|length| length.div_ceil(self.factor())).collect())
    }
}
