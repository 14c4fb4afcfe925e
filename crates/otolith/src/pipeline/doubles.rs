//! Finds one person's words in two talkers' streams.
//!
//! Someone who walks is in two beams at once on the way, and poor separation leaves a voice in the other's stream.

use otolith_text::Word;

use super::stitch::TIME_TOLERANCE;

/// Two people may well say this many words less one at the same moment.
const LEAST_SHARED: usize = 3;
/// The seconds around the shared words in which the weaker copy's garbled ones are dropped too.
const FRINGE: f64 = 0.6;

/// If two sentences are largely the same words at the same times, drops those from the one that the model
/// heard less well, and returns true.
pub(super) fn drop_double(a: &mut Vec<Word>, b: &mut Vec<Word>) -> bool {
    let merit = |words: &[Word]| words.iter().map(|word| word.confidence).sum::<f32>();
    let (weaker, stronger) = if merit(a) < merit(b) { (a, &*b) } else { (b, &*a) };
    let is_shared = |word: &&Word| {
        stronger.iter().any(|other| (other.start - word.start).abs() <= TIME_TOLERANCE && other.is_same(word))
    };
    let shared: Vec<_> = weaker.iter().filter(is_shared).map(|word| word.start).collect();
    if shared.len() < LEAST_SHARED {
        return false;
    }
    let from = (shared[0] - FRINGE).max(stronger[0].start - TIME_TOLERANCE);
    let to = (shared[shared.len() - 1] + FRINGE).min(stronger[stronger.len() - 1].start + TIME_TOLERANCE);
    let is_within = |word: &Word| (from..=to).contains(&word.start);
    let is_double = 2 * shared.len() > weaker.iter().filter(|word| is_within(word)).count();
    weaker.retain(|word| !(is_double && is_within(word)));
    is_double
}
