//! Loudness over time, from which pauses and silences are found.

use std::ops::Range;

/// Frames a second.
pub(crate) const FRAME_RATE: usize = 100;

/// The level, in decibels, of audio that is zero, or as good as.
pub(crate) const NOTHING: f32 = -110.0;

/// The power of each 10 ms of a clip.
pub(crate) struct Levels {
    /// Samples in a frame.
    pub hop: usize,
    /// The running total of the frames' power, from zero.
    totals: Vec<f64>,
}

impl Levels {
    pub fn new(samples: &[f32], rate: u32) -> Self {
        let hop = rate as usize / FRAME_RATE;
        // Power about the frame's mean, so that an offset or a rumble does not fill the pauses.
        let power = samples.chunks(hop).map(|frame| {
            let mean = sum(frame, |x| x) / frame.len() as f32;
            f64::from(sum(frame, |x| (x - mean) * (x - mean))) / frame.len() as f64
        });
        Self::of_powers(power, hop)
    }

    pub fn of_powers(powers: impl Iterator<Item = f64>, hop: usize) -> Self {
        let totals = powers.scan(0.0, |total, power| {
            *total += power;
            Some(*total)
        });
        Self { hop, totals: [0.0].into_iter().chain(totals).collect() }
    }

    pub fn frames(&self) -> usize {
        self.totals.len() - 1
    }

    /// The level, in decibels, of the frames within `reach` of each frame.
    pub fn smoothed(&self, reach: usize) -> Vec<f32> {
        let level = |frame: usize| {
            let (start, end) = (frame.saturating_sub(reach), self.frames().min(frame + reach + 1));
            let power = (self.totals[end] - self.totals[start]) / (end - start) as f64;
            (10.0 * (power as f32).log10()).max(NOTHING)
        };
        (0..self.frames()).map(level).collect()
    }
}

/// In eight lanes, which the compiler can vectorise.
fn sum(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    let (mut lanes, (blocks, rest)) = ([0.0; 8], values.as_chunks::<8>());
    for block in blocks {
        lanes.iter_mut().zip(block).for_each(|(lane, value)| *lane += term(*value));
    }
    lanes.into_iter().chain(rest.iter().map(|value| term(*value))).sum()
}

/// The level that `share` of the levels lie below; [`NOTHING`] if there are none.
pub(crate) fn quantile(levels: impl IntoIterator<Item = f32>, share: f32) -> f32 {
    let mut levels: Vec<_> = levels.into_iter().collect();
    let Some(last) = levels.len().checked_sub(1) else { return NOTHING };
    *levels.select_nth_unstable_by((last as f32 * share) as usize, f32::total_cmp).1
}

/// The stretches of frames that are marked.
pub(crate) fn runs(marks: &[bool]) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    marks.chunk_by(|a, b| a == b).filter_map(move |run| {
        end += run.len();
        run[0].then(|| end - run.len()..end)
    })
}
