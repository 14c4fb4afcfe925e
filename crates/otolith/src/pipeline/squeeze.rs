//! Shortens the long silences in a clip.
//!
//! Models normalise their features over a clip, so silence changes how the speech looks, and they
//! were trained on clips that hold little of it. Only sound that is steady counts as silence; how
//! quiet it is does not matter, so quiet speech is safe.

use std::ops::Range;

use super::levels::{FRAME_RATE, Levels, NOTHING, quantile, runs};

/// Levels are taken over 90 ms, less than the shortest word.
const REACH: usize = 4;
/// A frame within this many decibels of the clip's background is silent.
const STEADY: f32 = 4.0;
/// The shortest silence that is squeezed, in frames.
const SHORTEST: usize = FRAME_RATE;
/// What is kept of a silence on each side of a sound.
const MARGIN: usize = 30;
/// Audio is scaled up to at least this peak, clear of the floor under the features' logarithm.
const QUIETEST_PEAK: f32 = 0.1;

/// A clip without its long silences.
pub(super) struct Squeezed {
    /// Empty if the clip is all silence.
    pub samples: Vec<f32>,
    /// The parts of the clip that were kept.
    kept: Vec<Range<usize>>,
    rate: f64,
}

impl Squeezed {
    pub fn new(clip: &[f32], rate: u32) -> Self {
        let levels = Levels::new(clip, rate);
        let (smoothed, frames) = (levels.smoothed(REACH), levels.frames());
        let background = quantile(smoothed.iter().copied().filter(|level| *level > NOTHING), 0.05);
        let mut removed = Vec::new();
        if crate::knob("SQ", 1.0) > 0.0 {
            for (run, margin) in
                runs(&smoothed, |level| level < background + STEADY).into_iter().map(|run| (run, MARGIN))
            {
                if run.len() >= SHORTEST {
                    let start = if run.start == 0 { 0 } else { run.start + margin };
                    removed.push(
                        start * levels.hop..if run.end == frames {
                            clip.len()
                        } else {
                            (run.end - margin) * levels.hop
                        },
                    );
                }
            }
        }
        if crate::knob("ZERO", 1.0) > 0.0 {
            for run in runs(&levels.smoothed(0), |level| level <= NOTHING) {
                let keep =
                    if run.start == 0 || run.end == frames { 0 } else { crate::knob("ZK", 10.0) as usize };
                if run.len() > 2 * keep {
                    removed
                        .push((run.start + keep) * levels.hop..clip.len().min((run.end - keep) * levels.hop));
                }
            }
        }
        removed.sort_by_key(|range| range.start);
        let (mut kept, mut next) = (Vec::new(), 0);
        for range in removed.into_iter().chain(std::iter::once(clip.len()..clip.len())) {
            kept.extend(Some(next..range.start).filter(|range| !range.is_empty()));
            next = next.max(range.end);
        }
        let mut samples = kept.iter().map(|range| &clip[range.clone()]).collect::<Vec<_>>().concat();
        let peak = samples.iter().map(|sample| sample.abs().to_bits()).max().map_or(0.0, f32::from_bits);
        if peak > 0.0 && peak < QUIETEST_PEAK && crate::knob("GAIN", 1.0) > 0.0 {
            samples.iter_mut().for_each(|sample| *sample *= QUIETEST_PEAK / peak);
        }
        Self { samples, kept, rate: rate.into() }
    }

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
