//! Shortens the silences in a clip.
//!
//! Models normalise their features over a clip, so silence changes how the speech looks, and they
//! were trained on clips that hold little of it. Only sound that is steady in every band of
//! frequencies counts as silence. Its level does not matter, so speech that is quiet, or under a
//! louder hum, is safe.

use std::ops::Range;

use otolith_audio::features::{LogMel, MelConfig};

use super::levels::{FRAME_RATE, Levels, NOTHING, quantile, runs};

const BANDS: usize = 8;
/// Levels are taken over 90 ms, less than the shortest word.
const REACH: usize = 4;
/// A band is steady while it is within this many decibels of its background.
const STEADY: f32 = 6.0;
/// The frames of a silence that are kept on each side of a sound.
const MARGIN: usize = 20;
/// The same for samples that are exactly zero, which look like no room's silence.
const ZERO_MARGIN: usize = 10;
/// A clip that is steady throughout, but has fewer frames than this, may be one closely cut vowel.
const LONGEST_VOWEL: usize = 50;
/// A clip whose peak is outside this range is scaled into it. Features have a floor, and floats a ceiling.
const PEAKS: (f32, f32) = (0.1, 2.0);

pub(super) struct Squeezer {
    bands: LogMel,
}

/// A clip without its long silences.
pub(super) struct Squeezed {
    /// Empty if the clip is all silence.
    pub samples: Vec<f32>,
    /// The parts of the clip that were kept.
    kept: Vec<Range<usize>>,
    rate: f64,
}

impl Squeezer {
    pub fn new(rate: u32) -> Self {
        let hop = rate as usize / FRAME_RATE;
        let fft = (hop + hop / 2).next_power_of_two();
        Self {
            bands: LogMel::new(MelConfig {
                rate,
                fft,
                window: fft,
                periodic: true,
                reflect: false,
                hop,
                bins: BANDS,
                preemphasis: 0.0,
                floor: 1e-20,
            }),
        }
    }

    pub fn squeeze(&self, clip: &[f32]) -> Squeezed {
        let MelConfig { rate, hop, .. } = self.bands.config();
        let peak = clip.iter().map(|sample| sample.abs().to_bits()).max().map_or(0.0, f32::from_bits);
        let gain = if peak.is_normal() { peak.clamp(PEAKS.0, PEAKS.1) / peak } else { 0.0 };
        let clip: Vec<_> = clip.iter().map(|sample| sample * gain).collect();

        let zero: Vec<_> =
            Levels::new(&clip, rate).smoothed(0).into_iter().map(|level| level <= NOTHING).collect();
        let steady = self.steady_frames(&clip, &zero);
        let mut keep = vec![true; zero.len()];
        for (silent, margin) in [(steady, MARGIN), (zero, ZERO_MARGIN)] {
            for run in runs(&silent) {
                let start = if run.start == 0 { 0 } else { run.start + margin };
                let end = if run.end == keep.len() { run.end } else { run.end.saturating_sub(margin) };
                keep[start.min(end)..end].fill(false);
            }
        }
        let kept: Vec<_> = runs(&keep).map(|run| run.start * hop..clip.len().min(run.end * hop)).collect();
        let samples = kept.iter().map(|range| &clip[range.clone()]).collect::<Vec<_>>().concat();
        Squeezed { samples, kept, rate: rate.into() }
    }

    fn steady_frames(&self, clip: &[f32], zero: &[bool]) -> Vec<bool> {
        let spectra = self.bands.compute(clip);
        let mut steady = vec![true; zero.len()];
        for band in 0..BANDS {
            let powers = spectra.iter().skip(band).step_by(BANDS).map(|log| f64::from(log.exp()));
            let levels = Levels::of_powers(powers, self.bands.config().hop).smoothed(REACH);
            let background =
                quantile(levels.iter().zip(zero).filter(|(_, zero)| !**zero).map(|(level, _)| *level), 0.05);
            steady.iter_mut().zip(levels).for_each(|(steady, level)| *steady &= level < background + STEADY);
        }
        if zero.iter().filter(|zero| !**zero).count() < LONGEST_VOWEL {
            steady.fill(false);
        }
        steady
    }
}

impl Squeezed {
    /// The times in the clip of a span of the squeezed samples. A span never takes in a silence
    /// that was removed: it keeps to the part where its middle is.
    pub fn restore(&self, start: f64, end: f64) -> (f64, f64) {
        let mut offset = 0.0;
        for (index, range) in self.kept.iter().enumerate() {
            let length = range.len() as f64 / self.rate;
            if (start + end) / 2.0 < offset + length || index + 1 == self.kept.len() {
                let place = |time: f64| range.start as f64 / self.rate + (time - offset).clamp(0.0, length);
                return (place(start), place(end));
            }
            offset += length;
        }
        (start, end)
    }
}
