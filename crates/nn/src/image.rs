//! Convolution and pooling over time and frequency.

use burn::prelude::*;
use burn::tensor::module::conv2d;
use burn::tensor::ops::ConvOptions;
use otolith_kernels::{Activation, Cpu, Patches, Taps};

use crate::arrange::each_sequence;
use crate::dropout::activate;
use crate::host::from_buffer;
use crate::linear::{Learners, Storage};
use crate::tape::record;
use crate::weights::Engine;
use crate::{Error, HostMatrix, Linear, Weights};

/// A batch of spectrograms, or of what convolutions have made of them.
#[derive(Clone, Debug)]
pub struct Images {
    /// `[frames * bins, channels]`
    pub values: Tensor<2>,
    /// The frames of each sequence.
    pub lengths: Vec<usize>,
    /// The places in a frame.
    pub bins: usize,
}

impl Images {
    /// Takes `[frames, bins]` as images of one channel.
    pub fn new(features: Tensor<2>, lengths: &[usize]) -> Self {
        let [frames, bins] = features.dims();
        Self { values: features.reshape([frames * bins, 1]), lengths: lengths.to_vec(), bins }
    }

    /// `[frames, bins * channels]`, and the lengths.
    pub fn into_frames(self) -> (Tensor<2>, Vec<usize>) {
        let [places, channels] = self.values.dims();
        (self.values.reshape([places / self.bins, self.bins * channels]), self.lengths)
    }

    pub(crate) fn patches(&self, taps: [Taps; 2]) -> Patches {
        Patches::new(taps, &self.lengths, self.bins, self.values.dims()[1])
    }

    pub(crate) fn after(&self, [time, frequency]: [Taps; 2], values: Tensor<2>) -> Self {
        let lengths = self.lengths.iter().map(|length| time.outputs(*length)).collect();
        Self { values, lengths, bins: frequency.outputs(self.bins) }
    }

    /// Applies `f` to each image, as `[1, channels, frames, bins]` with its padding.
    fn each(&self, [time, frequency]: [Taps; 2], fill: f32, f: impl Fn(Tensor<4>) -> Tensor<4>) -> Tensor<2> {
        let places: Vec<_> = self.lengths.iter().map(|length| length * self.bins).collect();
        each_sequence(self.values.clone(), &places, |image| {
            let [places, channels] = image.dims();
            let image = image.transpose().reshape([1, channels, places / self.bins, self.bins]);
            let ([top, bottom], [left, right]) = (time.padding, frequency.padding);
            let result = f(image.pad((left, right, top, bottom), fill));
            let [_, channels, frames, bins] = result.dims();
            result.reshape([channels, frames * bins]).transpose()
        })
    }
}

/// A convolution over time and frequency.
#[derive(Clone, Debug)]
pub struct Conv2d {
    /// From a patch of `[time taps, frequency taps, channels]`.
    linear: Linear,
    taps: [Taps; 2],
    rectified: bool,
}

impl Conv2d {
    /// Reads PyTorch's `Conv2d`, with these taps in time and in frequency.
    pub fn load(weights: Weights, inputs: usize, outputs: usize, taps: [Taps; 2]) -> Result<Self, Error> {
        // A patch of one channel has too few values for rounding errors to cancel.
        let weights = if inputs == 1 { weights.unquantised() } else { weights };
        let linear =
            Linear::load_channels_last(&weights, &[outputs, inputs, taps[0].count, taps[1].count], inputs)?;
        Ok(Self { linear, taps, rectified: false })
    }

    /// The same, followed by a ReLU.
    pub fn rectified(self) -> Self {
        Self { rectified: true, ..self }
    }

    /// Each image must be large enough for one output.
    pub fn forward(&self, x: &Images) -> Images {
        let activation = if self.rectified { Activation::Relu } else { Activation::Identity };
        let (cpu, [time, frequency]) = (Cpu::current(), self.taps);
        let values = match &self.linear.0 {
            Storage::Composed((weight, bias)) => {
                let shape = [weight.dims()[0], time.count, frequency.count, x.values.dims()[1]];
                let weight = weight.clone().reshape(shape).permute([0, 3, 1, 2]);
                let options = ConvOptions::new([time.stride, frequency.stride], [0, 0], [1, 1], 1);
                let y = x.each(self.taps, 0.0, |image| conv2d(image, weight.clone(), None, options.clone()));
                activate(activation, bias.iter().fold(y, |y, bias| y + bias.clone()))
            }
            Storage::Trainable(Learners { weight, bias, .. }, packed) => {
                let (patches, image, packed) =
                    (x.patches(self.taps), HostMatrix::of(&x.values), packed.clone());
                let y = patches.convolve(cpu, image.values(), &packed.forward, activation);
                let y = HostMatrix::from_buffer(y, packed.forward.outputs());
                let (rectified, is_tracked) = (self.rectified.then(|| y.clone()), x.values.is_tracked());
                record([Some(&x.values), weight.as_ref(), bias.as_ref()], y, move |gradient| {
                    let (of_image, [of_weight, of_bias]) = patches.backward(
                        cpu,
                        packed.forward.precision(),
                        image.values(),
                        is_tracked.then(|| packed.backward()),
                        rectified.as_ref().map(HostMatrix::values),
                        gradient.view(),
                    );
                    let of_weight = HostMatrix::from_buffer(of_weight, packed.forward.inputs());
                    [of_image.and_then(|found| image.alike(found)), Some(of_weight), gradient.alike(of_bias)]
                })
            }
            Storage::Fused(packed) => {
                let image = HostMatrix::of(&x.values);
                from_buffer(
                    x.patches(self.taps).convolve(cpu, image.values(), packed, activation),
                    packed.outputs(),
                )
            }
        };
        x.after(self.taps, values)
    }
}

/// Halves time and frequency, rounding up, by keeping the largest of each square of four.
#[derive(Clone, Debug)]
pub struct MaxPool(Engine);

impl MaxPool {
    /// Its taps, in time and in frequency alike.
    pub const TAPS: Taps = Taps { count: 2, stride: 2, padding: [0, 1] };

    /// The layer in the form that these weights ask for.
    pub fn new(weights: &Weights) -> Self {
        Self(weights.engine())
    }

    /// Keeps the channels.
    pub fn forward(&self, x: &Images) -> Images {
        let (cpu, taps) = (Cpu::current(), [Self::TAPS; 2]);
        let values = if self.0 == Engine::Burn {
            x.each(taps, f32::MIN, |image| {
                let [_, channels, frames, bins] = image.dims();
                let (frames, bins) = (frames / 2, bins / 2);
                let squares = image.narrow(2, 0, 2 * frames).narrow(3, 0, 2 * bins);
                let largest = squares.reshape([channels, frames, 2, bins, 2]).max_dim(4).max_dim(2);
                largest.reshape([1, channels, frames, bins])
            })
        } else {
            let (patches, image) = (x.patches(taps), HostMatrix::of(&x.values));
            let pooled = HostMatrix::from_buffer(patches.pool(cpu, image.values()), image.columns());
            record([Some(&x.values)], pooled.clone(), move |gradient| {
                [image.alike(patches.pool_backward(cpu, image.values(), pooled.values(), gradient.values()))]
            })
        };
        x.after(taps, values)
    }
}
