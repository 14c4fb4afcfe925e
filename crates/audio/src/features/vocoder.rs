//! The way back from log-mel features to sound, with nothing trained.

use super::Features;
use super::griffin_lim::griffin_lim;
use super::mel::Filter;
use crate::Stft;
use crate::augment::{energy, gain_below};

/// The least power of a band, which is that of silence.
const FLOOR: f32 = 1e-10;
/// No audio within full scale reaches this power, and squares of it stay finite.
const CEILING: f32 = 1e8;
/// The greatest size of a synthesised sample.
const PEAK: f32 = 0.99;
const UNFILTERING_STEPS: usize = 12;

/// Turns [log-mel features](super::Kind::LogMel) into sound.
///
/// ```
/// use otolith_audio::features::{Features, Vocoder};
///
/// let features = Features::default();
/// let frames = features.extractor().compute(&[0.0; 1599]);
/// assert_eq!(Vocoder::new(&features, 1.0).synthesize(&frames, 0).len(), 1600);
/// ```
#[derive(Clone)]
pub struct Vocoder {
    stft: Stft,
    filters: Vec<Filter>,
    sharpening: f32,
}

impl Vocoder {
    /// Takes features that [can be inverted](Features::check_inverse). Magnitudes are raised to the power of
    /// `sharpening`, at each frame's own energy: a little over 1 restores the contrast of blurred spectra.
    pub fn new(features: &Features, sharpening: f32) -> Self {
        let stft = Stft::new(features.fft_length(), features.window(), features.hop());
        Self { stft, filters: features.filters(), sharpening }
    }

    /// The `frames * hop` samples of `[frames, bins]`, turned down as a whole if they would clip. Values that
    /// are not numbers count as silence. The seed draws the phases that the search starts from.
    pub fn synthesize(&self, features: &[f32], seed: u64) -> Vec<f32> {
        let bounded = |value: &f32| if value.is_nan() { FLOOR } else { value.exp().clamp(FLOOR, CEILING) };
        let powers: Vec<_> = features.iter().map(bounded).collect();
        let coverage = self.spread(std::iter::repeat(1.0));
        let frames = powers.chunks_exact(self.filters.len());
        let magnitudes: Vec<_> =
            frames.flat_map(|bands| sharpen(self.unfilter(bands, &coverage), self.sharpening)).collect();
        let mut samples = griffin_lim(&self.stft, &magnitudes, seed);
        let gain = PEAK / samples.iter().fold(PEAK, |peak, sample| peak.max(sample.abs()));
        samples.iter_mut().for_each(|sample| *sample *= gain);
        samples
    }

    /// The magnitudes whose powers the filters turn most nearly into `bands`. The steps are those of Richardson
    /// (1972), which go by ratios, so a quiet band is fitted as well as a loud one beside it.
    fn unfilter(&self, bands: &[f32], coverage: &[f32]) -> Vec<f32> {
        let mut powers = vec![1.0; self.stft.bins()];
        for _ in 0..UNFILTERING_STEPS {
            let ratios = self
                .filters
                .iter()
                .zip(bands)
                .map(|(filter, band)| band / filter.apply(&powers).max(FLOOR / 1e3));
            let ratios = self.spread(ratios);
            for ((power, ratio), coverage) in powers.iter_mut().zip(ratios).zip(coverage) {
                *power *= ratio / coverage.max(f32::MIN_POSITIVE);
            }
        }
        powers.into_iter().map(f32::sqrt).collect()
    }

    /// The transpose of the filters: a value for each to one for each frequency.
    fn spread(&self, bands: impl Iterator<Item = f32>) -> Vec<f32> {
        let mut spectrum = vec![0.0; self.stft.bins()];
        self.filters.iter().zip(bands).for_each(|(filter, value)| filter.spread(value, &mut spectrum));
        spectrum
    }
}

/// Raises a frame's magnitudes to a power, and gives them back the energy that they had.
fn sharpen(mut magnitudes: Vec<f32>, power: f32) -> Vec<f32> {
    if power != 1.0 {
        let before = energy(&magnitudes);
        magnitudes.iter_mut().for_each(|magnitude| *magnitude = magnitude.powf(power));
        let gain = gain_below(before, energy(&magnitudes), 0.0).unwrap_or(0.0);
        magnitudes.iter_mut().for_each(|magnitude| *magnitude *= gain);
    }
    magnitudes
}
