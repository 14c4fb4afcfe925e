//! Joins the words of two windows that overlap.

use otolith_text::Word;

/// Two windows may time one word this many seconds apart.
pub(super) const TIME_TOLERANCE: f64 = 0.25;

/// Joins `left` and `right`, which both heard `start..end`.
///
/// Each is unreliable at its own edge, so the seam goes near the middle, at a word that both heard
/// at the same time. That word is then there exactly once, with each side's words on its own side.
pub(super) fn stitch(mut left: Vec<Word>, mut right: Vec<Word>, start: f64, end: f64) -> Vec<Word> {
    let middle = (start + end) / 2.0;
    let mut pairs = Vec::new();
    for (i, a) in left.iter().enumerate().filter(|(_, word)| word.end > start) {
        for (j, b) in right.iter().enumerate().take_while(|(_, word)| word.start < end) {
            let apart = (a.start - b.start).abs();
            // In "no, no, no", only the nearest of the repeats is the same word.
            let is_nearest = || {
                let nearer = |words: &[Word], to: &Word| {
                    words.iter().any(|w| w.is_same(to) && (w.start - to.start).abs() < apart)
                };
                !nearer(&left, b) && !nearer(&right, a)
            };
            if apart <= TIME_TOLERANCE && a.is_same(b) && is_nearest() {
                pairs.push(((a.start - middle).abs() + 4.0 * apart, i, j));
            }
        }
    }
    let (keep, skip) = match pairs.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)) {
        // The word comes from the side that heard more around it.
        Some((_, i, j)) if left[i].start < middle => (i + 1, j + 1),
        Some((_, i, j)) => (i, j),
        None => seam_by_time(&left, &right, middle),
    };
    left.truncate(keep);
    right.drain(..skip);
    if let (Some(last), Some(first)) = (left.last_mut(), right.first()) {
        last.start = last.start.min(first.start);
        last.end = last.end.min(first.start);
    }
    left.extend(right);
    left
}

/// With no word in common, each side keeps its half, and also what the other heard nothing during.
fn seam_by_time(left: &[Word], right: &[Word], middle: f64) -> (usize, usize) {
    let centre = |word: &Word| (word.start + word.end) / 2.0;
    let seam = right.first().map_or(f64::INFINITY, |first| first.start.max(middle));
    let keep = left.partition_point(|word| centre(word) < seam);
    let covered = left[..keep].last().map_or(f64::NEG_INFINITY, |word| word.end);
    (keep, right.partition_point(|word| centre(word) < covered))
}
