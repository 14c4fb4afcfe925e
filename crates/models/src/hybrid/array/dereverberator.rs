//! DNN-WPE (Kinoshita et al. 2017; Subramanian et al. 2019), under the names of ESPnet's `DNN_WPE`.

use std::ops::Range;

use burn::prelude::*;
use otolith_array::Wpe;
use otolith_nn::{Error, Spectra, Weights, from_rows};
use rayon::prelude::*;

use super::clip::Clip;
use super::config::{ArrayConfig, WpeConfig};
use super::masks::{MaskNetwork, Source, mean_of_microphones, softened};

/// ESPnet's floor under the dry speech's power.
const DRY_POWER_FLOOR: f32 = 1e-10;
/// The bins that a thread takes at a time.
const BAND: usize = 32;

pub(super) struct Dereverberator {
    /// `None` if it is blind.
    masks: Option<MaskNetwork>,
    config: WpeConfig,
}

impl Dereverberator {
    pub fn load(weights: Weights, config: &ArrayConfig, bins: usize) -> Result<Self, Error> {
        let masks = || MaskNetwork::load(weights.at("mask_est"), config, bins, &[Source::Dry]);
        Ok(Self { masks: (config.wpe.masking > 0.0).then(masks).transpose()?, config: config.wpe })
    }

    /// Takes the late reverberation out of every microphone.
    pub fn forward(&self, clips: &mut [Clip]) {
        let mut masks =
            self.masks.as_ref().map(|network| network.forward(clips)).into_iter().flatten().flatten();
        for Clip { spectra, .. } in clips {
            let power = match masks.next().map(|mask| softened(mask, self.config.masking)) {
                None => mean_of_microphones(spectra.power()),
                Some(gains) if gains.dims()[0] == 1 => {
                    mean_of_microphones(spectra.power()) * gains.flatten(0, 1)
                }
                Some(gains) => mean_of_microphones(spectra.power() * gains),
            };
            *spectra = self.apply(spectra, power);
        }
    }

    fn apply(&self, spectra: &Spectra, power: Tensor<2>) -> Spectra {
        let WpeConfig { taps, delay, .. } = self.config;
        let Some(wpe) = (Wpe { taps, delay }).affordable(spectra) else { return spectra.clone() };
        // The first frames lack some of the past that would predict them.
        let counted: Vec<_> =
            (1..=power.dims()[0]).map(|frame| f32::from(frame >= delay + wpe.taps)).collect();
        let weights = from_rows([&counted[..]], 1, &power.device()) / (power + DRY_POWER_FLOOR);
        if weights.is_tracked() {
            return wpe.apply_weighted(spectra, weights);
        }
        in_bands(spectra, |own, bins| {
            wpe.apply_weighted(own, weights.clone().narrow(1, bins.start, bins.len()))
        })
    }
}

/// Shares bands of bins out among the threads, for work that needs no gradient.
fn in_bands(spectra: &Spectra, f: impl Fn(&Spectra, Range<usize>) -> Spectra + Sync) -> Spectra {
    let bins = spectra.dims()[2];
    let bands = (0..bins).into_par_iter().step_by(BAND).map(|first| {
        let own = first..bins.min(first + BAND);
        f(&spectra.with_parts(spectra.parts().narrow(3, first, own.len())), own).parts()
    });
    spectra.with_parts(Tensor::cat(bands.collect(), 3))
}
