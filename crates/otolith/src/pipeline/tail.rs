//! Removes the words that a model makes up where a window is cut off.
//!
//! When a clip ends soon after its speech, a model may guess how the sentence goes on. The guesses
//! are short and doubtful, where a real last word is nearly always sure.

use otolith_text::Word;

/// A guess starts within this many seconds of the cut.
const REACH: f64 = 0.6;
const MIN_CONFIDENCE: f32 = 0.5;

/// Drops the guesses from the words of a window that is `seconds` long.
pub(super) fn drop_guesses(words: &mut Vec<Word>, seconds: f64) {
    while words.pop_if(|word| word.confidence < MIN_CONFIDENCE && word.start > seconds - REACH).is_some() {}
}
