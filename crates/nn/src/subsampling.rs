//! FastConformer's subsampling (Rekesh et al. 2023).

use burn::prelude::*;
use burn::tensor::activation::relu;
use burn::tensor::module::conv2d;
use burn::tensor::ops::ConvOptions;
use otolith_kernels::{Activation, Cpu, PackedMatrix, StridedStage, Taps, subsample};

use crate::arrange::{each_sequence, transpose_rows};
use crate::convolution::Folded;
use crate::dropout::pointwise;
use crate::host::{HostMatrix, from_buffer};
use crate::linear::pack;
use crate::weights::Engine;
use crate::{Error, Form, Fusion, Images, Linear, Weights};

/// Of each strided convolution, in time and in frequency alike.
const TAPS: Taps = Taps { count: 3, stride: 2, padding: [1, 1] };

/// Stages that each halve time and frequency, rounding up: a 3 x 3 convolution, then
/// depthwise-separable ones, with a ReLU after each.
#[derive(Clone, Debug)]
pub struct DepthwiseSubsampling(Stages);

#[derive(Clone, Debug)]
enum Stages {
    Composed(Vec<Stage>),
    /// Gradients pass through weights that do not learn.
    Frozen(Engine, Vec<(Folded, Option<Linear>)>),
    Fused(Vec<(Folded, Option<PackedMatrix>)>),
}

#[derive(Clone, Debug)]
struct Stage {
    strided: Convolution,
    pointwise: Option<Convolution>,
}

#[derive(Clone, Debug)]
struct Convolution {
    /// `[outputs, inputs of a group, time, frequency]`
    weight: Tensor<4>,
    bias: Option<Tensor<1>>,
}

impl Convolution {
    fn load(weights: &Weights, shape: [usize; 4]) -> Result<Self, Error> {
        let (weight, bias) = weights.affine(&shape)?;
        Ok(Self { weight: weight.reshape(shape), bias: bias.map(|bias| bias.squeeze_dim(0)) })
    }

    fn forward(&self, x: Tensor<4>, stride: usize) -> Tensor<4> {
        let [_, group_inputs, taps, _] = self.weight.dims();
        let options = ConvOptions::new([stride; 2], [taps / 2; 2], [1; 2], x.dims()[1] / group_inputs);
        conv2d(x, self.weight.clone(), self.bias.clone(), options)
    }
}

impl DepthwiseSubsampling {
    /// Reads each stage's strided convolution, and its pointwise one if it has one.
    pub fn load(stages: &[(Weights, Option<Weights>)], channels: usize) -> Result<Self, Error> {
        let (strided_shape, square) = ([channels, 1, 3, 3], [channels, channels]);
        let first = &stages[0].0;
        if matches!(first.form(), Form::Trainable(_)) && !first.role().learns() {
            let stages = stages.iter().map(|(strided, pointwise)| {
                let pointwise = pointwise.clone().map(|weights| Linear::load(weights, channels, channels));
                Ok((Folded::load(strided, &strided_shape, None)?, pointwise.transpose()?))
            });
            return Ok(Self(Stages::Frozen(first.engine(), stages.collect::<Result<_, _>>()?)));
        }
        let Form::Fused(precision) = first.form() else {
            let stages = stages.iter().map(|(strided, pointwise)| {
                let pointwise =
                    pointwise.as_ref().map(|weights| Convolution::load(weights, [channels, channels, 1, 1]));
                Ok(Stage {
                    strided: Convolution::load(strided, strided_shape)?,
                    pointwise: pointwise.transpose()?,
                })
            });
            return stages.collect::<Result<_, _>>().map(|stages| Self(Stages::Composed(stages)));
        };
        let stages = stages.iter().map(|(strided, pointwise)| {
            let pointwise = pointwise.as_ref().map(|weights| {
                weights.packed(*precision, square, || Ok(pack(*precision, weights.affine(&square)?)))
            });
            Ok((Folded::load(strided, &strided_shape, None)?, pointwise.transpose()?))
        });
        Ok(Self(Stages::Fused(stages.collect::<Result<_, _>>()?)))
    }

    /// How many frames, or bins, become one.
    pub fn factor(&self) -> usize {
        1 << match &self.0 {
            Stages::Composed(stages) => stages.len(),
            Stages::Frozen(_, stages) => stages.len(),
            Stages::Fused(stages) => stages.len(),
        }
    }

    /// `[frames, bins]` to `[frames', channels * bins']`, with the new lengths.
    pub fn forward(&self, features: Tensor<2>, lengths: &[usize]) -> (Tensor<2>, Vec<usize>) {
        let bins = features.dims()[1].div_ceil(self.factor());
        let output = match &self.0 {
            Stages::Composed(stages) => each_sequence(features, lengths, |x| {
                let maps = stages.iter().fold(x.unsqueeze::<4>(), |x, stage| {
                    let x = stage.strided.forward(x, 2);
                    relu(stage.pointwise.iter().fold(x, |x, pointwise| pointwise.forward(x, 1)))
                });
                let [_, channels, frames, _] = maps.dims();
                maps.swap_dims(1, 2).reshape([frames, channels * bins])
            }),
            Stages::Frozen(engine, stages) => {
                let maps = stages.iter().fold(Images::new(features, lengths), |x, (strided, mixing)| {
                    let y = depthwise(strided, &x);
                    let y = match mixing {
                        Some(mixing) => mixing.fused(y, Fusion::then(Activation::Relu)),
                        None => pointwise(*engine, y, Activation::Relu, None, None),
                    };
                    x.after([TAPS; 2], y)
                });
                transpose_rows(*engine, maps.into_frames().0, bins)
            }
            Stages::Fused(stages) => {
                let stages = stages.iter().map(|(strided, pointwise)| {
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

/// A stage's strided convolution, as `[frames' * bins', channels]`, with a gradient for the images alone.
fn depthwise(strided: &Folded, x: &Images) -> Tensor<2> {
    let (cpu, patches, strided) = (Cpu::current(), x.patches([TAPS; 2]), strided.clone());
    let (image, (weights, bias)) = (HostMatrix::of(&x.values), strided.weights_and_bias());
    let y = HostMatrix::from_buffer(patches.depthwise(cpu, image.values(), weights, bias), bias.len());
    let channels = image.columns();
    y.made_from(&x.values, move |gradient| {
        let found = patches.depthwise_backward(cpu, strided.weights_and_bias().0, gradient.view());
        HostMatrix::from_buffer(found, channels)
    })
}
