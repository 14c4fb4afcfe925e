//! Cuts a clip into phrases, between any two of which the language may change.

use std::ops::Range;

use crate::pipeline::levels::{FRAME_RATE, Levels, quantile};

/// A phrase longer than this, in frames, is cut at its deepest dip, however brief that is.
const LONGEST: usize = 5 * FRAME_RATE;
/// Less is too little to tell a language by.
const SHORTEST: usize = FRAME_RATE;
/// Any phrase is cut at a dip this many decibels below its speech.
const CLEAR_DIP: f32 = 40.0;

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
        let deepest = (frames.start + SHORTEST..frames.end.saturating_sub(SHORTEST))
            .min_by(|a, b| depths[*a].total_cmp(&depths[*b]));
        match deepest.filter(|cut| {
            frames.len() > crate::knob("PL", LONGEST as f32) as usize
                || depths[*cut] + crate::knob("PD", CLEAR_DIP) < speech
        }) {
            Some(cut) => pending.extend([cut..frames.end, frames.start..cut]),
            None => phrases.push(frames.start * levels.hop..clip.len().min(frames.end * levels.hop)),
        }
    }
    phrases
}
