//! A phrase's sound, kept small enough that hours of it can wait for the recording to end.

use std::f32::consts::{LN_10, PI};
use std::ops::Range;

use otolith_audio::Bandwidth;
use otolith_audio::features::{LogMel, MelConfig};

use super::space::dot;

const BINS: usize = 80;
/// From 300 Hz to 3.4 kHz, at the 16 kHz of speaker encoders.
const TELEPHONE_BINS: Range<usize> = 7..58;
/// A spectrum is the mean of this many frames of 10 ms.
const FRAMES: usize = 3;
/// The natural logarithm of the ratio of powers from one level to the next, which is a third of a decibel.
const STEP: f32 = LN_10 / 30.0;
/// A spectrum with less than this share of the loudest one's power tells more of the room than of the voice.
const LOUD: f32 = 1e-3;

/// Further cepstra would follow the harmonics of a high voice, and so the melody.
const CEPSTRA: usize = 22;
/// The first cepstra, whose slopes are described too.
const SLOPES: usize = 12;
/// The values that describe an instant.
pub(super) const WIDTH: usize = CEPSTRA - 1 + SLOPES;

/// Log-mel spectra, each as its levels below the phrase's peak.
#[derive(Clone)]
pub(super) struct Spectra(Vec<[u8; BINS]>);

/// Measures [`Spectra`].
pub(super) struct Analyzer(LogMel);

impl Analyzer {
    pub fn new(rate: u32) -> Self {
        let (window, hop) = (rate as usize / 40, rate as usize / 100);
        Self(LogMel::new(MelConfig {
            rate,
            fft: window,
            window,
            periodic: true,
            reflect: true,
            hop,
            bins: BINS,
            preemphasis: 0.0,
            floor: f32::MIN_POSITIVE,
        }))
    }

    pub fn spectra(&self, clip: &[f32]) -> Spectra {
        let powers = self.0.compute(clip);
        let peak = powers.iter().copied().fold(f32::MIN, f32::max);
        let depth = |power: &f32| ((peak - power) / STEP).min(u8::MAX.into());
        let spectra = powers.chunks_exact(FRAMES * BINS).map(|frames| {
            let total = |bin: usize| frames[bin..].iter().step_by(BINS).map(depth).sum::<f32>();
            std::array::from_fn(|bin| (total(bin) / FRAMES as f32).round() as u8)
        });
        Spectra(spectra.collect())
    }
}

/// A spectrum between its two neighbours.
pub(super) type Instant = [[u8; BINS]; 3];

/// Describes instants within one band, by their cepstra and the slopes of those.
pub(super) struct Cepstra {
    bins: Range<usize>,
    /// `[CEPSTRA][bins]`, from the constant one.
    cosines: Vec<Vec<f32>>,
}

impl Cepstra {
    pub fn new(band: Bandwidth) -> Self {
        let bins = if band == Bandwidth::Telephone { TELEPHONE_BINS } else { 0..BINS };
        let phases = (0..bins.len()).map(|bin| PI * (bin as f32 + 0.5) / bins.len() as f32);
        let cosine = |order: usize| phases.clone().map(|phase| (order as f32 * phase).cos()).collect();
        Self { cosines: (0..CEPSTRA).map(cosine).collect(), bins }
    }

    /// The instants of a phrase that are loud in this band.
    pub fn loud<'a>(&self, Spectra(spectra): &'a Spectra) -> impl Iterator<Item = &'a Instant> + use<'a> {
        let power = |[_, now, _]: &Instant| self.log_powers(now).into_iter().map(f32::exp).sum();
        let powers: Vec<f32> = spectra.array_windows().map(power).collect();
        let least = LOUD * powers.iter().copied().fold(0.0, f32::max);
        spectra
            .array_windows()
            .zip(powers)
            .filter_map(move |(instant, power)| (power >= least).then_some(instant))
    }

    /// `[WIDTH]`. The level is left out, but its slope is not.
    pub fn describe(&self, instant: &Instant) -> impl Iterator<Item = f32> {
        let [last, now, next] = instant.each_ref().map(|spectrum| self.log_powers(spectrum));
        let cepstra = self.cosines[1..].iter().map(move |cosine| dot(cosine, &now));
        cepstra
            .chain(self.cosines[..SLOPES].iter().map(move |cosine| dot(cosine, &next) - dot(cosine, &last)))
    }

    fn log_powers(&self, spectrum: &[u8; BINS]) -> Vec<f32> {
        spectrum[self.bins.clone()].iter().map(|depth| -STEP * f32::from(*depth)).collect()
    }
}
