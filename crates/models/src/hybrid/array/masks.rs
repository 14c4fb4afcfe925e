//! Mask networks, under the names of ESPnet's `MaskEstimator`.

use burn::prelude::*;
use burn::tensor::activation::sigmoid;
use otolith_nn::{CuedMask, Error, Linear, Weights};

use super::clip::Clip;
use super::config::{ArrayConfig, Inputs};
use super::cues::Cues;
use super::trunk::Trunk;

/// Gives a magnitude of zero a finite slope.
pub(super) const LEAST_POWER: f32 = 1e-12;

/// What a mask picks out.
#[derive(Clone, Copy)]
pub(super) enum Source {
    /// The sound without its reverberation.
    Dry,
    Talker(usize),
    Noise,
}

pub(super) struct MaskNetwork {
    trunk: Trunk,
    heads: Heads,
}

/// One for each source.
enum Heads {
    Cues(Vec<CuedMask>),
    Magnitudes(Vec<Linear>),
}

impl MaskNetwork {
    pub fn load(
        weights: Weights,
        config: &ArrayConfig,
        bins: usize,
        sources: &[Source],
    ) -> Result<Self, Error> {
        let width = config.masks.width();
        let heads =
            sources.iter().enumerate().map(|(index, source)| (weights.at("linears").at(index), *source));
        let (inputs, heads) = match config.inputs {
            Inputs::Cues => {
                let heads = heads.map(|(head, source)| {
                    CuedMask::load(head, width, bins, &Cues::first_guess(source, config.talkers))
                });
                (Cues::width(config.talkers, bins), Heads::Cues(heads.collect::<Result<_, _>>()?))
            }
            Inputs::Magnitudes => {
                let heads = heads.map(|(head, _)| Linear::load(head, width, bins));
                (bins, Heads::Magnitudes(heads.collect::<Result<_, _>>()?))
            }
        };
        Ok(Self { trunk: Trunk::load(&weights, config.masks, inputs)?, heads })
    }

    /// `[clip][source]` masks of `[microphones, frames, bins]`. Those from cues have one for all microphones.
    pub fn forward(&self, clips: &[Clip]) -> Vec<Vec<Tensor<3>>> {
        let inputs = clips.iter().map(|clip| match &clip.cues {
            Some(cues) => cues.summary().unsqueeze(),
            None => (clip.spectra.power() + LEAST_POWER).sqrt(),
        });
        let (shapes, inputs): (Vec<_>, Vec<_>) =
            inputs.map(|x: Tensor<3>| (x.dims(), x.flatten(0, 1))).unzip();
        let lengths: Vec<_> = shapes.iter().flat_map(|[count, frames, _]| vec![*frames; *count]).collect();
        let hidden = self.trunk.forward(Tensor::cat(inputs, 0), &lengths);
        // The batch is split while it is narrow: each part's gradient is as large as the whole.
        let hidden =
            hidden.split_with_sizes(shapes.iter().map(|[count, frames, _]| count * frames).collect(), 0);
        clips.iter().zip(hidden).map(|(clip, hidden)| self.heads.forward(clip, hidden)).collect()
    }
}

impl Heads {
    fn forward(&self, clip: &Clip, hidden: Tensor<2>) -> Vec<Tensor<3>> {
        match self {
            Self::Cues(heads) => {
                let cues = &clip.cues.as_ref().expect("found for every clip").points;
                heads.iter().map(|head| head.forward(hidden.clone(), cues).unsqueeze()).collect()
            }
            Self::Magnitudes(heads) => heads
                .iter()
                .map(|head| sigmoid(head.forward(hidden.clone())).reshape(clip.spectra.dims()))
                .collect(),
        }
    }
}

/// `[microphones, frames, bins]` to `[frames, bins]`.
pub(super) fn mean_of_microphones(x: Tensor<3>) -> Tensor<2> {
    if x.dims()[0] == 1 { x } else { x.mean_dim(0) }.flatten(0, 1)
}

/// Gains that take away at most this share of what a mask would.
pub(super) fn softened<const D: usize>(mask: Tensor<D>, share: f32) -> Tensor<D> {
    mask * share + (1.0 - share)
}
