//! Tells an array's microphones from unrelated channels, copies, film sound and headsets.

use super::Source;
use super::excerpt::{Coherence, Excerpt, Excerpts, RATE, SAMPLES};

/// The excerpt that is judged is from the middle, or from half a minute in if that is sooner.
const LATEST_START: u64 = 30 * RATE as u64;
/// 32 ms.
const FRAME: usize = 256;
/// Simulated and real arrays give 0.25 or more, and headsets with crosstalk 0.1. Chance adds `1 / frames`.
const LEAST_COHERENCE: f32 = 0.12;
/// Arrays give 0.02 or more. Copies and panned sound, which have no delay between them, give 0.003.
const LEAST_OUT_OF_PHASE: f32 = 0.008;
/// In decibels. Arrays give 2 or less, and headsets 7 or more.
const MAX_LEVEL_GAP: f32 = 6.0;

/// How many channels hear the same room as another from nearby. `source` must bear being read again.
pub(crate) fn microphones_in(source: &Source) -> usize {
    let Some(excerpt) = excerpt(source) else { return 0 };
    let channels = || 0..excerpt.channels.len();
    channels().filter(|&a| channels().any(|b| a != b && are_neighbours(&excerpt, a, b))).count()
}

fn excerpt(source: &Source) -> Option<Excerpt> {
    let mut excerpts = Excerpts::open(source, FRAME)?;
    let stream = &mut excerpts.audio.stream;
    let length = (stream.duration().unwrap_or(0.0) * f64::from(RATE)) as u64;
    stream.skip_to((length.saturating_sub(SAMPLES as u64) / 2).min(LATEST_START)).ok()?;
    excerpts.next()
}

/// Whether two channels keep a steady difference of phase that is not zero, at nearly one level.
fn are_neighbours(excerpt: &Excerpt, a: usize, b: usize) -> bool {
    let count = excerpt.loud.len() as f32;
    let gap = excerpt.pairs(a, b).map(|(a, b)| 10.0 * (a.power / b.power).log10().abs());
    let Coherence { whole, out_of_phase } = excerpt.coherence(a, b);
    whole > LEAST_COHERENCE + 2.0 / count
        && out_of_phase > LEAST_OUT_OF_PHASE + 0.5 * (1.0 - whole) / count
        && gap.filter(|gap| !gap.is_nan()).sum::<f32>() / count < MAX_LEVEL_GAP
}
