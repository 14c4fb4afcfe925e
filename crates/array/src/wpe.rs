//! Dereverberation by weighted prediction error (Nakatani et al. 2010; Yoshioka and Nakatani 2012).

use burn::prelude::*;
use otolith_nn::Spectra;

/// Enough for identical channels, and too little to matter otherwise.
const LOADING: f64 = 1e-14;
/// The least power, as a share of the bin's greatest.
const POWER_FLOOR: f32 = 1e-10;
const FRAMES_PER_PREDICTOR: usize = 4;
/// Few rooms echo for longer.
const MOST_TAPS: usize = 30;

/// Takes from each frame what earlier frames predict of it, which is the late reverberation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wpe {
    /// How many earlier frames predict a frame.
    pub taps: usize,
    /// How far back the nearest of them is. The direct sound and early reflections are closer, and stay.
    pub delay: usize,
}

impl Wpe {
    /// As many taps as give at most so many `predictors` over all channels, if they are [affordable](Self::affordable).
    pub(crate) fn at_most(predictors: usize, delay: usize, spectra: &Spectra) -> Option<Self> {
        Self { taps: (predictors / spectra.dims()[0]).min(MOST_TAPS), delay }.affordable(spectra)
    }

    /// The same with no more taps than a clip has frames for, if that leaves any. Filters with few frames to
    /// fit would predict the speech too.
    pub fn affordable(self, spectra: &Spectra) -> Option<Self> {
        let [channels, frames, _] = spectra.dims();
        let taps = self.taps.min(frames / (FRAMES_PER_PREDICTOR * channels));
        (taps > 0).then_some(Self { taps, ..self })
    }

    /// One step, given the dry speech's `[frames, bins]` power. Gradients reach both inputs. A frame of
    /// power that is huge beside the others has no say in the filters.
    pub fn apply(self, spectra: &Spectra, power: Tensor<2>) -> Spectra {
        let peak = power.clone().detach().max_dim(0).clamp_min(f32::MIN_POSITIVE);
        self.apply_weighted(spectra, (power / peak).clamp_min(POWER_FLOOR).recip())
    }

    /// The same step, from the weight of each point in the prediction error.
    pub fn apply_weighted(self, spectra: &Spectra, weights: Tensor<2>) -> Spectra {
        spectra.unpredicted(&Vec::from_iter(self.delay..self.delay + self.taps), weights, LOADING)
    }

    /// The blind form, in which each step's output gives the next one's power.
    pub fn iterate(self, spectra: &Spectra, iterations: usize) -> Spectra {
        (0..iterations)
            .fold(spectra.clone(), |dry, _| self.apply(spectra, dry.power().mean_dim(0).squeeze_dim(0)))
    }
}
