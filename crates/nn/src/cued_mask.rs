//! A mask over time and frequency whose fine detail comes from cues, and not from a network.

use burn::prelude::*;
use burn::tensor::activation::sigmoid;
use otolith_kernels::{Cpu, Cues};

use crate::tape::record;
use crate::weights::Engine;
use crate::{Error, HostMatrix, Linear, Weights, from_rows, pick_rows};

/// `sigmoid(bias + sum_i weight_i cue_i)` at each point of a spectrogram, where a linear layer gives the bias
/// and the weights for each band of each frame.
#[derive(Clone, Debug)]
pub struct CuedMask {
    linear: Linear,
    /// `[1, (1 + cues) * bands]`, added to the layer's output.
    start: Tensor<2>,
    engine: Engine,
}

impl CuedMask {
    /// The bins of a band. The last may have fewer.
    pub const BAND: usize = Cues::BAND;

    /// Reads the linear layer. `start` is the bias and each cue's weight where the layer gives zeros.
    pub fn load(weights: Weights, inputs: usize, bins: usize, start: &[f32]) -> Result<Self, Error> {
        let bands = bins.div_ceil(Self::BAND);
        let start: Vec<_> = start.iter().flat_map(|value| std::iter::repeat_n(*value, bands)).collect();
        Ok(Self {
            engine: weights.engine(),
            start: from_rows([&start[..]], start.len(), &weights.form().device()),
            linear: Linear::load(weights, inputs, start.len())?,
        })
    }

    /// `[frames, inputs]` and at least one `[frames, bins]` cue to `[frames, bins]`.
    pub fn forward(&self, x: Tensor<2>, cues: &[HostMatrix]) -> Tensor<2> {
        let (weights, bins) = (self.linear.forward(x) + self.start.clone(), cues[0].columns());
        if self.engine == Engine::Burn {
            let (bands, device) = (bins.div_ceil(Self::BAND), weights.device());
            let spread = |term: usize| {
                let columns = (0..bins).map(|bin| term * bands + bin / Self::BAND);
                pick_rows(weights.clone().transpose(), columns).transpose()
            };
            let terms = cues.iter().zip(1..).map(|(cue, term)| spread(term) * cue.clone().to_device(&device));
            return sigmoid(terms.fold(spread(0), |sum, term| sum + term));
        }
        let (cpu, cues) = (Cpu::current(), cues.to_vec());
        let mask = Cues(&views(&cues)).mask(cpu, HostMatrix::of(&weights).view());
        let (mask, columns) = (HostMatrix::from_buffer(mask, bins), weights.dims()[1]);
        record([Some(&weights)], mask.clone(), move |gradient| {
            let found = Cues(&views(&cues)).backward(cpu, mask.view(), gradient.view());
            [Some(HostMatrix::from_buffer(found, columns))]
        })
    }
}

fn views(cues: &[HostMatrix]) -> Vec<otolith_kernels::Matrix<'_>> {
    cues.iter().map(HostMatrix::view).collect()
}
