//! Convolution over time, as a linear layer on overlapping windows of frames.

use burn::prelude::*;
use otolith_kernels::{self as kernels, Activation, Cpu, Matrix, Precision, Taps};

use crate::arrange::{each_sequence, starts, transpose_rows};
use crate::dropout::pointwise;
use crate::host::{HostMatrix, from_buffer};
use crate::linear::{Storage, pack};
use crate::norm::{EPSILON, gain_and_bias};
use crate::weights::{Affine, Engine, Init};
use crate::{Error, Form, Fusion, Linear, Weights};

fn pad(taps: Taps, x: Tensor<2>) -> Tensor<2> {
    if taps.padding == [0, 0] {
        return x;
    }
    let [before, after] = taps.padding.map(|frames| Tensor::zeros([frames, x.dims()[1]], &x.device()));
    Tensor::cat([before, x, after].into_iter().filter(|part| part.dims()[0] > 0).collect(), 0)
}

/// `[frames, channels]` of sequences to `[outputs, count * channels]`.
fn unfold(is_composed: bool, taps: Taps, x: Tensor<2>, lengths: &[usize]) -> Tensor<2> {
    let [frames, channels] = x.dims();
    let width = taps.count * channels;
    if is_composed {
        return each_sequence(x, lengths, |x| {
            let outputs = taps.outputs(x.dims()[0]);
            let windows: Tensor<3> = pad(taps, x).unfold(0, taps.count, taps.stride);
            windows.swap_dims(1, 2).reshape([outputs, width])
        });
    }
    // The values that each window holds, and the padding before them.
    let spans =
        starts(lengths).zip(lengths).filter(|(_, length)| **length > 0).flat_map(|(start, length)| {
            (0..taps.outputs(*length)).map(move |output| {
                let reach = output * taps.stride;
                let [first, end] =
                    [reach, reach + taps.count].map(|tap| tap.saturating_sub(taps.padding[0]).min(*length));
                let before = taps.padding[0].saturating_sub(reach).min(taps.count);
                ((start + first) * channels..(start + end) * channels, before * channels)
            })
        });
    let (spans, values): (Vec<_>, _) = (spans.collect(), HostMatrix::of(&x));
    let mut windows = Vec::with_capacity(spans.len() * width);
    for (index, (span, before)) in spans.iter().enumerate() {
        windows.resize(index * width + before, 0.0);
        windows.extend_from_slice(&values.values()[span.clone()]);
    }
    windows.resize(spans.len() * width, 0.0);
    HostMatrix::from_values(windows, width).made_from(&x, move |gradient| {
        let mut sums = vec![0.0; frames * channels];
        for ((span, before), window) in spans.iter().zip(gradient.rows()) {
            sums[span.clone()].iter_mut().zip(&window[*before..]).for_each(|(sum, slope)| *sum += slope);
        }
        HostMatrix::from_values(sums, channels)
    })
}

/// A convolution over frames.
#[derive(Clone, Debug)]
pub struct Conv1d {
    /// Each group of channels has its own, from a window of frames to its outputs.
    groups: Vec<Linear>,
    taps: Taps,
}

impl Conv1d {
    /// Reads PyTorch's `Conv1d`, with one group.
    pub fn load(weights: Weights, inputs: usize, outputs: usize, taps: Taps) -> Result<Self, Error> {
        let linear = Linear::load_channels_last(&weights, &[outputs, inputs, taps.count], inputs)?;
        Ok(Self { groups: vec![linear], taps })
    }

    /// Reads a grouped `Conv1d` that keeps the width, and whose weights are normalised for each tap.
    pub fn load_weight_normed(
        weights: Weights,
        width: usize,
        groups: usize,
        taps: Taps,
    ) -> Result<Self, Error> {
        let (size, count) = (width / groups, taps.count);
        let read =
            |old: &str, new: &str, shape: &[usize]| match weights.at(old).optional_ingredient(shape, None)? {
                Some(values) => Ok(values),
                None => weights
                    .at("parametrizations.weight")
                    .at(new)
                    .ingredient(shape, Init::for_inputs(size * count)),
            };
        let whole = || -> Result<Affine, Error> {
            let weight = read("weight_v", "original1", &[width, size, count])?.reshape([width, size, count]);
            let norms = weight.clone().square().sum_dim(1).sum_dim(0).sqrt();
            let weight = weight * (read("weight_g", "original0", &[count])?.unsqueeze() / norms);
            Ok((
                transpose_rows(weights.engine(), weight.flatten(1, 2), size),
                weights.at("bias").optional_ingredient(&[width], None)?,
            ))
        };
        let mut read_once = None;
        let groups = (0..groups).map(|group| {
            Linear::derive(&weights.at(group), [size, count * size], || {
                let (weight, bias) = match &mut read_once {
                    Some(affine) => affine,
                    None => read_once.insert(whole()?),
                };
                let own = |all: &Tensor<2>, dimension| all.clone().narrow(dimension, group * size, size);
                Ok((own(weight, 0), bias.as_ref().map(|bias| own(bias, 1))))
            })
        });
        Ok(Self { groups: groups.collect::<Result<_, _>>()?, taps })
    }

    /// Which frames each output sees.
    pub fn taps(&self) -> Taps {
        self.taps
    }

    /// `[frames, inputs]` to `[frames', outputs]`. There must be frames enough for one output.
    pub fn forward(&self, x: Tensor<2>, activation: Activation) -> Tensor<2> {
        let lengths = [x.dims()[0]];
        self.forward_batch(x, &lengths, activation)
    }

    /// [`Self::forward`] for each sequence of a batch.
    pub fn forward_batch(&self, x: Tensor<2>, lengths: &[usize], activation: Activation) -> Tensor<2> {
        let channels = x.dims()[1] / self.groups.len();
        let outputs = self.groups.iter().enumerate().map(|(group, linear)| {
            let x = if self.groups.len() == 1 {
                x.clone()
            } else {
                x.clone().narrow(1, group * channels, channels)
            };
            let Storage::Fused(weights) = &linear.0 else {
                let windows = unfold(linear.packed().is_none(), self.taps, x, lengths);
                return linear.fused(windows, Fusion::then(activation));
            };
            let one = |x| {
                let x = HostMatrix::new(pad(self.taps, x));
                let windows =
                    Matrix::windows(x.values(), self.taps.count * channels, self.taps.stride * channels);
                let kernel = kernels::Linear { norm: None, weights, activation };
                from_buffer(kernel.apply(Cpu::current(), windows), weights.outputs())
            };
            if lengths.len() == 1 { one(x) } else { each_sequence(x, lengths, one) }
        });
        let mut outputs: Vec<_> = outputs.collect();
        if outputs.len() == 1 { outputs.remove(0) } else { Tensor::cat(outputs, 1) }
    }
}

/// A convolution of a waveform, whose every channel is then normalised over the whole of it.
///
/// The channels' statistics follow from the windows' covariance, so the norm folds into the weights
/// before any output exists, and the output can be made a piece at a time.
#[derive(Clone, Debug)]
pub struct NormalizedConv1d {
    /// `[channels, taps]`
    weight: Tensor<2>,
    gain_and_bias: [Tensor<2>; 2],
    taps: Taps,
    engine: Engine,
    fused: bool,
}

/// A [`NormalizedConv1d`] with one waveform's statistics folded in.
pub struct FittedConv1d {
    /// `[channels, taps]`
    weight: Tensor<2>,
    bias: Tensor<2>,
    packed: Option<Conv1d>,
    taps: Taps,
    engine: Engine,
}

impl NormalizedConv1d {
    /// Reads PyTorch's `Conv1d`, and a `GroupNorm` with a group for each channel.
    pub fn load(convolution: Weights, norm: Weights, channels: usize, taps: Taps) -> Result<Self, Error> {
        Ok(Self {
            weight: convolution
                .at("weight")
                .parameter(&[channels, taps.count], Init::for_inputs(taps.count))?,
            gain_and_bias: gain_and_bias(&norm, channels)?,
            taps,
            engine: convolution.engine(),
            fused: matches!(convolution.form(), Form::Fused(_)),
        })
    }

    /// Folds in the statistics of a `[samples, 1]` waveform.
    pub fn fit(&self, waveform: Tensor<2>) -> FittedConv1d {
        let windows = unfold(self.engine == Engine::Burn, self.taps, waveform.clone(), &waveform.dims()[..1]);
        let ([count, _], mean) = (windows.dims(), windows.clone().mean_dim(0));
        let centred = windows - mean.clone();
        let covariance = centred.clone().transpose().matmul(centred) / count as f32;
        let (weight, [gain, bias]) = (self.weight.clone(), self.gain_and_bias.clone());
        let variance = (weight.clone().matmul(covariance) * weight.clone()).sum_dim(1).clamp_min(0.0);
        let weight = weight * gain.transpose() / (variance + EPSILON).sqrt();
        let bias = bias - (weight.clone() * mean).sum_dim(1).transpose();
        let packed = self.fused.then(|| {
            let packed = pack(Precision::F32, (weight.clone(), Some(bias.clone())));
            Conv1d { groups: vec![Linear(Storage::Fused(packed))], taps: self.taps }
        });
        FittedConv1d { weight, bias, packed, taps: self.taps, engine: self.engine }
    }
}

impl FittedConv1d {
    /// Any `[samples, 1]` piece of the waveform to `[frames, channels]`.
    pub fn forward(&self, x: Tensor<2>, activation: Activation) -> Tensor<2> {
        match &self.packed {
            Some(convolution) => convolution.forward(x, activation),
            None => {
                let windows = unfold(self.engine == Engine::Burn, self.taps, x.clone(), &x.dims()[..1]);
                let y = windows.matmul(self.weight.clone().transpose()) + self.bias.clone();
                pointwise(self.engine, y, activation, None, None)
            }
        }
    }
}
