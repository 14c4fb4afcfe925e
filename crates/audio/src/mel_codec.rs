//! The log-mel spectrograms that a synthesiser predicts, and the way back from them to sound.

use serde::{Deserialize, Serialize};

use crate::augment::{energy, gain_below};
use crate::features::mel::{Filter, Scale};
use crate::features::within;
use crate::griffin_lim::griffin_lim;
use crate::{SAMPLE_RATES, Stft};

/// The least magnitude of a band, which is that of silence.
const FLOOR: f32 = 1e-5;
/// No audio within full scale reaches this magnitude, and squares of it stay finite.
const CEILING: f32 = 1e4;
/// The greatest size of a synthesised sample.
const PEAK: f32 = 0.99;
const LEAST_SQUARES_STEPS: usize = 16;

/// How sound becomes a spectrogram, and the reverse.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MelSettings {
    /// Samples a second.
    pub sample_rate: u32,
    /// Samples in the Hann window and in the transform.
    pub window: usize,
    /// Samples between frames.
    pub hop: usize,
    /// The number of mel filters, on Slaney's scale.
    pub bands: usize,
    /// Where the first filter starts.
    pub lowest_hz: u32,
    /// Where the last filter ends.
    pub highest_hz: u32,
    /// The power that synthesis raises magnitudes to, at each frame's own energy. A little over 1 restores
    /// the contrast of blurred spectra.
    pub sharpening: f32,
}

impl Default for MelSettings {
    fn default() -> Self {
        Self {
            sample_rate: 16_000,
            window: 1024,
            hop: 256,
            bands: 80,
            lowest_hz: 80,
            highest_hz: 7600,
            sharpening: 1.0,
        }
    }
}

impl MelSettings {
    /// Checks the settings.
    ///
    /// # Errors
    ///
    /// A message that names the key, its value and the values that would do.
    pub fn check(&self) -> Result<(), String> {
        let Self { sample_rate, window, hop, bands, lowest_hz, highest_hz, sharpening } = *self;
        within("sample_rate", sample_rate, SAMPLE_RATES)?;
        within("window", window, 16..=16_384)?;
        if !window.is_multiple_of(2) {
            return Err(format!("window is {window}; choose an even number"));
        }
        // Phases can be recovered only from frames that overlap well.
        within("hop", hop, 1..=window / 3)?;
        within("bands", bands, 1..=1024)?;
        within("highest_hz", highest_hz, 1..=sample_rate / 2)?;
        within("lowest_hz", lowest_hz, 0..=highest_hz - 1)?;
        within("sharpening", sharpening, 1.0..=2.0)?;
        if self.filters().iter().any(Filter::is_blank) {
            return Err(format!(
                "bands is {bands}, so some filters fall between the frequencies of a window of {window} at \
                 {sample_rate} Hz; choose fewer bands or a longer window"
            ));
        }
        Ok(())
    }

    fn filters(&self) -> Vec<Filter> {
        let band = self.lowest_hz.into()..self.highest_hz.into();
        Scale::Slaney.filters(self.sample_rate, self.window, self.bands, band)
    }
}

/// Turns sound into log-mel spectrograms, and those into sound with no trained vocoder.
///
/// ```
/// use otolith_audio::{MelCodec, MelSettings};
///
/// let codec = MelCodec::new(MelSettings::default());
/// let log_mel = codec.analyze(&[0.0; 2560]);
/// assert_eq!(log_mel.len(), 10 * 80);
/// assert_eq!(codec.synthesize(&log_mel, 0).len(), 2560);
/// ```
#[derive(Clone)]
pub struct MelCodec {
    settings: MelSettings,
    stft: Stft,
    filters: Vec<Filter>,
}

impl MelCodec {
    /// Plans the transform and the filters, for settings that have passed [`MelSettings::check`].
    pub fn new(settings: MelSettings) -> Self {
        let stft = Stft::new(settings.window, settings.window, settings.hop);
        Self { settings, stft, filters: settings.filters() }
    }

    /// The settings.
    pub fn settings(&self) -> MelSettings {
        self.settings
    }

    /// The frames of so many samples: one for each hop that is begun.
    pub fn frames(&self, samples: usize) -> usize {
        samples.div_ceil(self.settings.hop)
    }

    /// The natural logarithm of the magnitude in each band, which is at least 1e-5, as `[frames, bands]`.
    /// Frame `t` is centred on sample `t * hop`.
    pub fn analyze(&self, samples: &[f32]) -> Vec<f32> {
        let bins = self.stft.bins();
        let [mut real, mut imaginary] = [(); 2].map(|()| vec![0.0; self.frames(samples.len()) * bins]);
        self.stft.analyze(samples, &mut real, &mut imaginary);
        let magnitudes: Vec<_> =
            real.into_iter().zip(imaginary).map(|(re, im)| (re * re + im * im).sqrt()).collect();
        let frames = magnitudes.chunks_exact(bins);
        frames
            .flat_map(|frame| self.filters.iter().map(|filter| filter.apply(frame).max(FLOOR).ln()))
            .collect()
    }

    /// The `frames * hop` samples of `[frames, bands]`, turned down as a whole if they would clip. Values that
    /// are not numbers count as silence. The seed draws the phases that the search starts from.
    pub fn synthesize(&self, log_mel: &[f32], seed: u64) -> Vec<f32> {
        let bounded = |value: &f32| if value.is_nan() { FLOOR } else { value.exp().clamp(FLOOR, CEILING) };
        let mel: Vec<_> = log_mel.iter().map(bounded).collect();
        let mut magnitudes = Vec::with_capacity(mel.len() / self.settings.bands * self.stft.bins());
        for bands in mel.chunks_exact(self.settings.bands) {
            magnitudes.extend(sharpen(self.unfilter(bands), self.settings.sharpening));
        }
        let mut samples = griffin_lim(&self.stft, &magnitudes, seed);
        let gain = PEAK / samples.iter().fold(PEAK, |peak, sample| peak.max(sample.abs()));
        samples.iter_mut().for_each(|sample| *sample *= gain);
        samples
    }

    /// The `[bins]` magnitudes that the filters turn most nearly into `bands`: non-negative least squares, by
    /// multiplicative steps from a flat spectrum. Frequencies outside every filter get nothing.
    fn unfilter(&self, bands: &[f32]) -> Vec<f32> {
        let wanted = self.spread(bands.iter().copied());
        let mut magnitudes = vec![1.0; self.stft.bins()];
        for _ in 0..LEAST_SQUARES_STEPS {
            let reached = self.spread(self.filters.iter().map(|filter| filter.apply(&magnitudes)));
            for ((magnitude, wanted), reached) in magnitudes.iter_mut().zip(&wanted).zip(reached) {
                *magnitude = *magnitude * wanted / reached.max(f32::MIN_POSITIVE);
            }
        }
        magnitudes
    }

    /// The transpose of the filters: `[bands]` to `[bins]`.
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
