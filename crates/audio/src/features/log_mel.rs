//! Log-mel spectrograms as pretrained models configure them.

use super::bank::{FilterBank, hann};
use super::mel::Scale;

/// How a spectrogram is computed. Lengths are in samples.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MelConfig {
    /// Samples a second.
    pub rate: u32,
    /// The length of the transform.
    pub fft: usize,
    /// The length of the Hann window, which is centred in the transform.
    pub window: usize,
    /// Whether the window is one period of a longer wave, rather than symmetric.
    pub periodic: bool,
    /// Whether the signal is mirrored beyond its ends, rather than zero.
    pub reflect: bool,
    /// The distance between frames.
    pub hop: usize,
    /// The number of mel filters, from 0 Hz to half the rate, on Slaney's scale.
    pub bins: usize,
    /// The share of each sample that is taken from the next.
    pub preemphasis: f32,
    /// Added to the power before its logarithm.
    pub floor: f32,
}

/// Computes spectrograms whose frame `t` is centred on sample `t * hop`.
#[derive(Clone)]
pub struct LogMel {
    config: MelConfig,
    bank: FilterBank,
}

impl LogMel {
    /// Plans the transform and the filters. The window must not be longer than the transform.
    pub fn new(config: MelConfig) -> Self {
        let MelConfig { rate, fft, window, periodic, hop, bins, .. } = config;
        let filters = Scale::Slaney.filters(rate, fft, bins, 0.0..f64::from(rate) / 2.0);
        Self { config, bank: FilterBank::new(fft, centred_hann(fft, window, periodic), hop, filters) }
    }

    /// The settings.
    pub fn config(&self) -> MelConfig {
        self.config
    }

    /// `[samples.len() / hop, bins]`
    pub fn compute(&self, samples: &[f32]) -> Vec<f32> {
        let MelConfig { fft, reflect, hop, preemphasis, floor, .. } = self.config;
        let padded = pad(samples, fft, preemphasis, reflect);
        let mut features = self.bank.powers(&padded, samples.len() / hop, copy);
        features.iter_mut().for_each(|power| *power = (*power + floor).ln());
        features
    }

    /// The gradient of the samples, given that of what [`Self::compute`] makes of them.
    pub fn backward(&self, samples: &[f32], gradient: &[f32]) -> Vec<f32> {
        let MelConfig { fft, reflect, preemphasis, floor, .. } = self.config;
        let padded = pad(samples, fft, preemphasis, reflect);
        // Without a floor, silence has no slope that is finite.
        let slope = |power: f32| if (power + floor).is_normal() { (power + floor).recip() } else { 0.0 };
        pad_backward(&self.bank.backward(&padded, gradient, slope), fft, preemphasis, reflect)
    }
}

/// A Hann window in the middle of `fft` zeros.
pub(crate) fn centred_hann(fft: usize, length: usize, periodic: bool) -> Vec<f32> {
    let mut window = vec![0.0; fft];
    let middle = window[(fft - length) / 2..].iter_mut();
    middle.zip(hann(length, periodic)).for_each(|(out, weight)| *out = weight as f32);
    window
}

/// Pre-emphasises the samples and adds half a transform at each end, to centre the frames.
pub(crate) fn pad(samples: &[f32], fft: usize, preemphasis: f32, reflect: bool) -> Vec<f32> {
    let mut padded = Vec::with_capacity(samples.len() + fft);
    padded.resize(fft / 2, 0.0);
    padded.extend(samples.first());
    padded.extend(samples.array_windows().map(|[last, sample]| sample - preemphasis * last));
    padded.resize(samples.len() + fft, 0.0);
    if reflect {
        for step in 1..samples.len().min(fft / 2 + 1) {
            let (first, last) = (fft / 2, fft / 2 + samples.len() - 1);
            (padded[first - step], padded[last + step]) = (padded[first + step], padded[last - step]);
        }
    }
    padded
}

/// The gradient of the samples, given that of what [`pad`] makes of them.
pub(super) fn pad_backward(gradient: &[f32], fft: usize, preemphasis: f32, reflect: bool) -> Vec<f32> {
    let (first, length) = (fft / 2, gradient.len() - fft);
    let mut folded = gradient[first..][..length].to_vec();
    if reflect {
        for step in 1..length.min(first + 1) {
            folded[step] += gradient[first - step];
            folded[length - 1 - step] += gradient[first + length - 1 + step];
        }
    }
    for next in 1..length {
        folded[next - 1] -= preemphasis * folded[next];
    }
    folded
}

/// Loads a frame unchanged.
pub(super) fn copy(span: &[f32], frame: &mut [f32]) {
    frame.copy_from_slice(span);
}
