//! Cuts a clip into phrases, between any two of which the language may change.

use std::ops::Range;

use crate::pipeline::levels::{FRAME_RATE, Levels, quantile};

/// A phrase with more frames of speech than this is cut at its deepest dip, however brief that is.
const LONGEST: usize = 3 * FRAME_RATE;
/// Less speech than this is too little to tell a language by.
const LEAST_SPEECH: usize = 7 * FRAME_RATE / 10;
/// A frame within this many decibels of a phrase's loud ones is speech.
const SPEECH_RANGE: f32 = 22.0;
/// Any phrase is cut at a dip this many decibels below its speech.
const CLEAR_DIP: f32 = 35.0;

/// Ranges of samples that cover the clip.
pub(super) fn phrases(clip: &[f32], rate: u32) -> Vec<Range<usize>> {
    let levels = Levels::new(clip, rate);
    // A stop consonant is as deep as a pause between sentences, but narrower.
    let depths: Vec<_> = levels
        .smoothed(1)
        .into_iter()
        .zip(levels.smoothed(15))
        .map(|(near, wide)| (near + wide) / 2.0)
        .collect();
    let (mut phrases, mut pending) = (Vec::new(), Vec::new());
    pending.extend(Some(0..depths.len()).filter(|frames| !frames.is_empty()));
    while let Some(frames) = pending.pop() {
        let speech = quantile(depths[frames.clone()].iter().copied(), 0.9);
        let spoken: Vec<_> = frames.clone().filter(|frame| depths[*frame] + SPEECH_RANGE > speech).collect();
        let cuts = if spoken.len() > 2 * LEAST_SPEECH {
            spoken[LEAST_SPEECH]..spoken[spoken.len() - LEAST_SPEECH]
        } else {
            0..0
        };
        let deepest = cuts.min_by(|a, b| depths[*a].total_cmp(&depths[*b]));
        match deepest.filter(|cut| spoken.len() > LONGEST || depths[*cut] + CLEAR_DIP < speech) {
            Some(cut) => pending.extend([cut..frames.end, frames.start..cut]),
            None => phrases.push(frames.start * levels.hop..clip.len().min(frames.end * levels.hop)),
        }
    }
    phrases
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_of_50_ms_parts_two_phrases_and_silence_is_no_phrase() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut noise = |samples: usize, level: f32| {
            (0..samples).map(|_| level * (random.f32() - 0.5)).collect::<Vec<_>>()
        };
        let clip = [noise(40_000, 0.5), noise(800, 0.005), noise(32_000, 0.5), noise(32_000, 0.0)].concat();
        let found = phrases(&clip, 16_000);
        assert_eq!((found.len(), found[0].start, found[1].end), (2, 0, clip.len()));
        assert!((40_000..40_800).contains(&found[0].end), "{found:?}");
    }
}
