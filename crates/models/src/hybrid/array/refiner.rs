//! A second pass at inference, which has nothing to learn and would cost too much in training.
//!
//! A voice that has been found once tells its talker's power. That drives a long WPE, and weights an MVDR toward
//! the moments when the talker is quiet (Nakatani and Kinoshita 2019).

use burn::prelude::*;
use otolith_array::{Mvdr, Wpe};
use otolith_audio::Stft;
use otolith_nn::{Form, Spectra};

use super::clip::Clip;
use super::dereverberator::{affordable, in_bands};

/// Frames are four hops long.
const HOP_MS: usize = 16;
/// The earlier values, over all microphones, that predict a point.
const PREDICTORS: usize = 64;
const DELAY: usize = 2;
/// The least power that a point is weighted by, as a share of its bin's mean.
const POWER_FLOOR: f32 = 1e-2;

pub(super) struct Refiner {
    stft: Stft,
    passes: usize,
    form: Form,
}

impl Refiner {
    pub fn new(rate: u32, passes: usize, form: &Form) -> Self {
        let hop = rate as usize * HOP_MS / 1000;
        Self { stft: Stft::new(4 * hop, 4 * hop, hop), passes, form: form.clone() }
    }

    /// The `[samples, 1]` of the talker whose `voice` was found in `[microphone][sample]`.
    pub fn refine(&self, channels: &[&[f32]], voice: &[f32], reference: &Tensor<1>) -> Tensor<2> {
        let [clip, voice] = [channels, &[voice]].map(|channels| Clip::new(&self.stft, channels, &self.form));
        let refined = in_bands(&clip.spectra, |wet, bins| {
            let voice = voice.spectra.with_parts(voice.spectra.parts().narrow(3, bins.start, bins.len()));
            (0..self.passes).fold(voice, |voice, _| pass(wet, &voice, reference))
        });
        clip.waveform(&self.stft, &refined)
    }
}

fn pass(wet: &Spectra, voice: &Spectra, reference: &Tensor<1>) -> Spectra {
    let ([microphones, frames, _], power) = (wet.dims(), voice.power().flatten::<2>(0, 1));
    let power = power.clone() / (power.mean_dim(0) + f32::MIN_POSITIVE);
    let padded = power.clone().pad((0, 0, 1, 1), 0.0);
    let nearby = padded.clone().narrow(0, 0, frames) + power.clone() + padded.narrow(0, 2, frames);
    let weights = (nearby / 3.0 + POWER_FLOOR).recip();
    let wpe = affordable(Wpe { taps: PREDICTORS / microphones, delay: DELAY }, wet);
    let dry = wpe.map_or_else(|| wet.clone(), |wpe| wpe.apply_weighted(wet, weights.clone()));
    let quiet = (power.clone() + 1.0).recip();
    let [target, noise] =
        [power * quiet.clone(), weights * quiet].map(|weights| dry.covariance(&[0], weights));
    Mvdr::new(&target, &noise).apply(&dry, reference.clone())
}
