//! Computes the features that a [`Features`] describes.

use super::bank::FilterBank;
use super::logarithm::floored_logarithms;
use super::vector::dot;
use super::{Features, Kind, kaldi, log_mel};

/// The least power in ESPnet's log-mel features.
const LOG_MEL_FLOOR: f32 = 1e-10;

/// Turns clips into features. Threads may share one.
#[derive(Clone)]
pub struct Extractor {
    features: Features,
    bank: FilterBank,
    /// `[cepstra - 1, bins]`, and empty but for MFCC.
    cosines: Vec<f32>,
}

impl Extractor {
    pub(super) fn new(features: Features) -> Self {
        let fft = features.fft_length();
        let window = match features.kind {
            Kind::LogMel => log_mel::centred_hann(fft, features.window(), true),
            Kind::Fbank | Kind::Mfcc => kaldi::window(features.window()),
        };
        let cosines = match features.kind {
            Kind::LogMel | Kind::Fbank => Vec::new(),
            Kind::Mfcc => kaldi::cosines(features.bins, features.cepstra),
        };
        Self { bank: FilterBank::new(fft, window, features.hop(), features.filters()), cosines, features }
    }

    /// The settings.
    pub fn features(&self) -> &Features {
        &self.features
    }

    /// `[frames, width]`, from mono samples between -1 and 1 at the rate of the settings.
    pub fn compute(&self, samples: &[f32]) -> Vec<f32> {
        let frames = self.features.frames(samples.len());
        let statics = match self.features.kind {
            Kind::LogMel => {
                let padded = log_mel::pad(samples, self.features.fft_length(), 0.0, true);
                self.log_powers(&padded, frames, log_mel::copy, LOG_MEL_FLOOR)
            }
            Kind::Fbank => self.log_powers(samples, frames, kaldi::load, kaldi::FLOOR),
            Kind::Mfcc => self.cepstra(samples, frames),
        };
        match self.features.deltas {
            0 => statics,
            order => kaldi::add_deltas(&statics, self.features.static_width(), order),
        }
    }

    /// The gradient of the samples, given that of what [`Self::compute`] makes of them.
    ///
    /// # Panics
    ///
    /// Unless the features [are differentiable](Features::is_differentiable).
    pub fn backward(&self, samples: &[f32], gradient: &[f32]) -> Vec<f32> {
        assert!(self.features.is_differentiable());
        let fft = self.features.fft_length();
        let padded = log_mel::pad(samples, fft, 0.0, true);
        let slope = |power: f32| if power > LOG_MEL_FLOOR { power.recip() } else { 0.0 };
        log_mel::pad_backward(&self.bank.backward(&padded, gradient, slope), fft, 0.0, true)
    }

    /// `[frames, bins]`
    fn log_powers(
        &self,
        signal: &[f32],
        frames: usize,
        load: impl FnMut(&[f32], &mut [f32]),
        floor: f32,
    ) -> Vec<f32> {
        let mut powers = self.bank.powers(signal, frames, load);
        floored_logarithms(&mut powers, floor);
        powers
    }

    /// `[frames, cepstra]`
    fn cepstra(&self, samples: &[f32], frames: usize) -> Vec<f32> {
        let Features { bins, cepstra, .. } = self.features;
        let mut energies = Vec::with_capacity(frames);
        let load = |span: &[f32], frame: &mut [f32]| {
            energies.push(kaldi::log_energy(span, frame));
            kaldi::load(span, frame);
        };
        let log_powers = self.log_powers(samples, frames, load, kaldi::FLOOR);
        let mut output = Vec::with_capacity(frames * cepstra);
        for (frame, energy) in log_powers.chunks_exact(bins).zip(energies) {
            output.push(energy);
            output.extend(self.cosines.chunks_exact(bins).map(|cosine| dot(cosine, frame)));
        }
        output
    }
}
