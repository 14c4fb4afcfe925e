//! A mask-driven MVDR beamformer for each talker (Ochiai et al. 2017; Chang et al. 2019), under the names of
//! ESPnet's `DNN_Beamformer`.

use std::ops::Add;

use burn::prelude::*;
use burn::tensor::DType;
use otolith_array::Mvdr;
use otolith_nn::{Error, Matrices, Spectra, Weights};

use super::clip::Clip;
use super::config::ArrayConfig;
use super::masks::{MaskNetwork, Source, mean_of_microphones, softened};
use super::reference::Reference;

/// Keeps a mask of zeros from dividing by zero.
const LEAST_MASS: f32 = 1e-15;

pub(super) struct Beamformer {
    /// For each talker, then for the noise.
    masks: MaskNetwork,
    reference: Reference,
    post_filter: f32,
}

/// What a talker's beamformer gives.
pub(super) struct Beam {
    /// One channel.
    pub spectra: Spectra,
    /// `[frames, bins]`
    pub mask: Tensor<2>,
    /// Each microphone's share in the reference, if there are several.
    pub reference: Option<Tensor<1>>,
}

impl Beamformer {
    pub fn load(weights: Weights, config: &ArrayConfig, bins: usize) -> Result<Self, Error> {
        let sources: Vec<_> = (0..config.talkers).map(Source::Talker).chain([Source::Noise]).collect();
        Ok(Self {
            masks: MaskNetwork::load(weights.at("mask"), config, bins, &sources)?,
            reference: Reference::load(weights.at("ref"), bins, config.reference_width)?,
            post_filter: config.post_filter,
        })
    }

    /// `[clip][talker]`
    pub fn forward(&self, clips: &[Clip]) -> Vec<Vec<Beam>> {
        let beams = clips.iter().zip(self.masks.forward(clips)).map(|(clip, masks)| {
            let masks: Vec<_> = masks.into_iter().map(mean_of_microphones).collect();
            let beams = self.aim(clip, &masks).into_iter().zip(masks);
            beams
                .map(|((beam, reference), mask)| Beam {
                    spectra: self.filtered(beam, &mask),
                    mask,
                    reference,
                })
                .collect()
        });
        beams.collect()
    }

    /// A channel and its reference for each talker, to whom the other talkers are noise.
    fn aim(&self, clip: &Clip, masks: &[Tensor<2>]) -> Vec<(Spectra, Option<Tensor<1>>)> {
        let (spectra, talkers) = (&clip.spectra, masks.len() - 1);
        if spectra.dims()[0] == 1 {
            return vec![(spectra.clone(), None); talkers];
        }
        let covariances: Vec<_> = masks.iter().map(|mask| covariance(spectra, mask)).collect();
        let beams = (0..talkers).map(|talker| {
            let mut others = covariances.clone();
            let target = others.remove(talker);
            let others = others.into_iter().reduce(Add::add).expect("there is always the noise");
            let reference = self.reference.forward(&target, &others, clip.cues.as_ref());
            (Mvdr::new(&target, &others).apply(spectra, reference.clone()), Some(reference))
        });
        beams.collect()
    }

    fn filtered(&self, beam: Spectra, mask: &Tensor<2>) -> Spectra {
        if self.post_filter == 0.0 {
            return beam;
        }
        beam.with_parts(beam.parts() * softened(mask.clone(), self.post_filter).unsqueeze())
    }
}

/// The mean over the frames, weighted by a mask.
fn covariance(spectra: &Spectra, mask: &Tensor<2>) -> Matrices {
    let (sums, mass) = (spectra.covariance(&[0], mask.clone()), mask.clone().sum_dim(0) + LEAST_MASS);
    sums.with_parts(sums.parts() * mass.cast(DType::F64).recip().unsqueeze())
}
