//! Batch normalisation (Ioffe and Szegedy 2015).

use burn::prelude::*;
use otolith_kernels::{Activation, Cpu, Standardized};

use crate::dropout::pointwise;
use crate::norm::{EPSILON, gain_and_bias, standardize};
use crate::tape::record;
use crate::weights::{Engine, Init, Observer};
use crate::{Error, HostMatrix, Weights};

/// Normalises each channel: by the statistics of the batch in a training pass, else by running ones.
#[derive(Clone, Debug)]
pub struct BatchNorm {
    engine: Engine,
    gain_and_bias: [Tensor<2>; 2],
    /// The mean and the variance.
    running: [Tensor<2>; 2],
    /// Where a training pass reports the batch's.
    observers: Option<[Observer; 2]>,
}

impl BatchNorm {
    /// Reads PyTorch's `BatchNorm1d` or `BatchNorm2d`.
    pub fn load(weights: Weights, channels: usize) -> Result<Self, Error> {
        let [mean, variance] = ["running_mean", "running_var"].map(|name| weights.at(name));
        Ok(Self {
            engine: weights.engine(),
            gain_and_bias: gain_and_bias(&weights, channels)?,
            running: [
                mean.constant(&[channels], Init::Constant(0.0))?,
                variance.constant(&[channels], Init::Constant(1.0))?,
            ],
            observers: mean.observer().zip(variance.observer()).map(Into::into),
        })
    }

    /// `[rows, channels]` to the same, then an activation.
    pub fn forward(&self, x: Tensor<2>, activation: Activation) -> Tensor<2> {
        let [gain, bias] = self.gain_and_bias.clone();
        // One row has no variance.
        let y = match self.observers.as_ref().filter(|_| x.dims()[0] > 1) {
            None => {
                let [gain, bias] = self.by_running();
                x * gain + bias
            }
            Some([of_mean, of_variance]) => {
                let rows = x.dims()[0] as f32;
                let (y, [mean, variance]) = self.by_batch(x, gain, bias);
                of_mean.report(mean);
                of_variance
                    .report(variance.into_iter().map(|variance| variance * rows / (rows - 1.0)).collect());
                y
            }
        };
        pointwise(self.engine, y, activation, None, None)
    }

    /// The `[1, channels]` gain and bias that it comes to, unless it goes by the batch.
    pub(crate) fn as_affine(&self) -> Option<[Tensor<2>; 2]> {
        self.observers.is_none().then(|| self.by_running())
    }

    fn by_running(&self) -> [Tensor<2>; 2] {
        let ([gain, bias], [mean, variance]) = (self.gain_and_bias.clone(), self.running.clone());
        let gain = gain / (variance + EPSILON).sqrt();
        [gain.clone(), bias - mean * gain]
    }

    fn by_batch(&self, x: Tensor<2>, gain: Tensor<2>, bias: Tensor<2>) -> (Tensor<2>, [Vec<f32>; 2]) {
        if self.engine == Engine::Burn {
            let (y, statistics) = standardize(x, 0, EPSILON);
            return (
                y * gain + bias,
                statistics.map(|statistic| HostMatrix::new(statistic).values().to_vec()),
            );
        }
        let (cpu, inputs) = (Cpu::current(), [&x, &gain, &bias]);
        let [x, gain, bias] = inputs.map(HostMatrix::of);
        let batch = Standardized::new(cpu, x.view(), EPSILON);
        let statistics = [batch.mean.clone(), batch.variance.clone()];
        let y = HostMatrix::from_buffer(batch.scaled(cpu, gain.values(), bias.values()), x.columns());
        let backward = move |gradient: HostMatrix| {
            batch.backward(cpu, gain.values(), gradient.view()).map(|found| gain.alike(found))
        };
        (record(inputs.map(Some), y, backward), statistics)
    }
}
