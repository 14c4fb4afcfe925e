//! Convolution over time, as a linear layer on overlapping windows of frames.

use burn::module::Param;
use burn::prelude::*;
use otolith_kernels::{self as kernels, Activation, Cpu, Matrix, PackedMatrix, Precision};

use crate::fused::{Fused, HostMatrix, from_buffer};
use crate::linear::activate;
use crate::norm::EPSILON;
use crate::weights::Affine;
use crate::{Error, Form, Fusion, Linear, Weights};

/// Which frames each output of a convolution sees.
#[derive(Clone, Copy, Debug)]
pub struct Taps {
    /// How many.
    pub count: usize,
    /// The distance between outputs.
    pub stride: usize,
    /// Frames of zeros before and after the sequence.
    pub padding: [usize; 2],
}

impl Taps {
    /// The number of outputs for so many frames.
    pub fn outputs(self, frames: usize) -> usize {
        (frames + self.padding[0] + self.padding[1])
            .checked_sub(self.count)
            .map_or(0, |spare| spare / self.stride + 1)
    }

    fn pad(self, x: Tensor<2>) -> Tensor<2> {
        if self.padding == [0, 0] {
            return x;
        }
        let [before, after] = self.padding.map(|frames| Tensor::zeros([frames, x.dims()[1]], &x.device()));
        Tensor::cat([before, x, after].into_iter().filter(|part| part.dims()[0] > 0).collect(), 0)
    }

    /// `[frames, channels]` to `[outputs, count * channels]`.
    fn unfold(self, x: Tensor<2>) -> Tensor<2> {
        let ([frames, channels], x) = (x.dims(), self.pad(x));
        let windows: Tensor<3> = x.unfold(0, self.count, self.stride);
        windows.swap_dims(1, 2).reshape([self.outputs(frames), self.count * channels])
    }
}

/// A convolution over the frames of one sequence.
#[derive(Module, Debug)]
pub struct Conv1d {
    /// Each group of channels has its own, from a window of frames to its outputs.
    groups: Vec<Linear>,
    #[module(skip)]
    taps: Taps,
}

impl Conv1d {
    /// Reads PyTorch's `Conv1d`, with one group.
    pub fn load(weights: Weights, inputs: usize, outputs: usize, taps: Taps) -> Result<Self, Error> {
        let linear = Linear::derive(&weights, [outputs, taps.count * inputs], || {
            let (weight, bias) = weights.read_affine(&[outputs, inputs, taps.count])?;
            Ok((by_frame(&weight, inputs, taps.count), bias))
        })?;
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
        let read = |old: &str, new: &str, shape: &[usize]| match weights.at(old).read_optional(shape)? {
            Some(values) => Ok(values),
            None => weights.at("parametrizations.weight").at(new).read(shape),
        };
        let whole = || -> Result<Affine, Error> {
            let mut weight = read("weight_v", "original1", &[width, size, count])?;
            for (tap, gain) in read("weight_g", "original0", &[count])?.into_iter().enumerate() {
                let norm =
                    weight[tap..].iter().step_by(count).map(|x| f64::from(*x).powi(2)).sum::<f64>().sqrt();
                weight[tap..].iter_mut().step_by(count).for_each(|x| *x *= gain / norm as f32);
            }
            Ok((by_frame(&weight, size, count), weights.at("bias").read_optional(&[width])?))
        };
        let mut read_once = None;
        let groups = (0..groups).map(|group| {
            Linear::derive(&weights.at(group), [size, count * size], || {
                let (weight, bias) = match &mut read_once {
                    Some(affine) => affine,
                    None => read_once.insert(whole()?),
                };
                let own = |values: &[f32]| {
                    values.chunks(values.len() / groups).nth(group).unwrap_or_default().to_vec()
                };
                Ok((own(weight), bias.as_deref().map(own)))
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
        let channels = x.dims()[1] / self.groups.len();
        let outputs = self.groups.iter().enumerate().map(|(group, linear)| {
            let x = x.clone().narrow(1, group * channels, channels);
            let Linear::Fused(Fused { inner: weights }) = linear else {
                return linear.fused(self.taps.unfold(x), Fusion { activation, ..Fusion::default() });
            };
            let x = HostMatrix::new(self.taps.pad(x));
            let windows =
                Matrix::windows(x.values(), self.taps.count * channels, self.taps.stride * channels);
            from_buffer(
                kernels::Linear { norm: None, weights, activation }.apply(Cpu::current(), windows),
                weights.outputs(),
            )
        });
        let mut outputs: Vec<_> = outputs.collect();
        if outputs.len() == 1 { outputs.remove(0) } else { Tensor::cat(outputs, 1) }
    }
}

/// `[outputs, inputs, taps]` to `[outputs, taps, inputs]`.
fn by_frame(weight: &[f32], inputs: usize, taps: usize) -> Vec<f32> {
    let rows = weight.chunks(inputs * taps);
    rows.flat_map(|row| (0..taps * inputs).map(move |i| row[i % inputs * taps + i / inputs])).collect()
}

/// A convolution of a waveform, whose every channel is then normalised over the whole of it.
///
/// The channels' statistics follow from the windows' covariance, so the norm folds into the weights
/// before any output exists, and the output can be made a piece at a time.
#[derive(Module, Debug)]
pub struct NormalizedConv1d {
    /// `[channels, taps]`
    weight: Param<Tensor<2>>,
    gain: Param<Tensor<1>>,
    bias: Param<Tensor<1>>,
    #[module(skip)]
    taps: Taps,
    fused: bool,
}

/// A [`NormalizedConv1d`] with one waveform's statistics folded in.
pub struct FittedConv1d {
    /// `[channels, taps]`
    weight: Tensor<2>,
    bias: Tensor<1>,
    packed: Option<Conv1d>,
    taps: Taps,
}

impl NormalizedConv1d {
    /// Reads PyTorch's `Conv1d`, and a `GroupNorm` with a group for each channel.
    pub fn load(convolution: Weights, norm: Weights, channels: usize, taps: Taps) -> Result<Self, Error> {
        Ok(Self {
            weight: convolution.at("weight").parameter([channels, taps.count])?,
            gain: norm.at("weight").parameter([channels])?,
            bias: norm.at("bias").parameter([channels])?,
            taps,
            fused: matches!(convolution.form(), Form::Fused(_)),
        })
    }

    /// Folds in the statistics of a `[samples, 1]` waveform.
    pub fn fit(&self, waveform: Tensor<2>) -> FittedConv1d {
        let windows = self.taps.unfold(waveform);
        let ([count, taps], mean) = (windows.dims(), windows.clone().mean_dim(0));
        let centred = windows - mean.clone();
        let covariance = centred.clone().transpose().matmul(centred) / count as f32;
        let variance = (self.weight.val().matmul(covariance) * self.weight.val()).sum_dim(1).clamp_min(0.0);
        let weight = self.weight.val() * self.gain.val().unsqueeze_dim(1) / (variance + EPSILON).sqrt();
        let bias = self.bias.val() - (weight.clone() * mean).sum_dim(1).squeeze_dim(1);
        let packed = self.fused.then(|| {
            let (weight, bias) = (HostMatrix::new(weight.clone()), HostMatrix::new(bias.clone().unsqueeze()));
            let weight = Matrix::new(weight.values(), taps);
            let inner = PackedMatrix::new(Cpu::current(), Precision::F32, weight, Some(bias.values()));
            Conv1d { groups: vec![Linear::Fused(Fused { inner })], taps: self.taps }
        });
        FittedConv1d { weight, bias, packed, taps: self.taps }
    }
}

impl FittedConv1d {
    /// Any `[samples, 1]` piece of the waveform to `[frames, channels]`.
    pub fn forward(&self, x: Tensor<2>, activation: Activation) -> Tensor<2> {
        match &self.packed {
            Some(convolution) => convolution.forward(x, activation),
            None => activate(
                activation,
                self.taps.unfold(x).matmul(self.weight.clone().transpose()) + self.bias.clone().unsqueeze(),
            ),
        }
    }
}
