//! Cuts words into phrases that are short enough to have one speaker each.

use otolith_text::Word;

use crate::format::{ends_clause, ends_sentence};

/// A break of this strength always ends a phrase. It is a pause of as many seconds, or a full stop.
const CLEAR_BREAK: f64 = 0.3;
const CLAUSE_BREAK: f64 = 0.1;
/// A phrase of several words lasts at most this many seconds.
const LONGEST: f64 = 2.0;
/// A model that writes letters marks a word of one letter for less than this many seconds.
const SPIKE: f64 = 0.075;
/// Such a word is heard for about this long, so not all that follows it is a pause.
const LETTER: f64 = 0.45;

/// Each phrase, and whether a clear break comes before it.
pub(super) fn cut(words: &[Word]) -> Vec<(&[Word], bool)> {
    let mut phrases = Vec::new();
    for run in words.chunk_by(|last, next| strength(last, next) < CLEAR_BREAK) {
        let (mut pending, first) = (vec![run], phrases.len());
        while let Some(words) = pending.pop() {
            match best_cut(words) {
                Some(at) => pending.extend([&words[at..], &words[..at]]),
                None => phrases.push((words, phrases.len() == first)),
            }
        }
    }
    phrases
}

/// Whether a word has no sound of its own, and so belongs with the one before it.
pub(super) fn is_mark(word: &Word) -> bool {
    !word.word.contains(char::is_alphanumeric)
}

fn strength(last: &Word, next: &Word) -> f64 {
    if is_mark(next) {
        return f64::MIN;
    }
    let marks = [(ends_sentence(&last.word), CLEAR_BREAK), (ends_clause(&last.word), CLAUSE_BREAK)];
    let mark = marks.into_iter().find_map(|(holds, strength)| holds.then_some(strength));
    let is_spike = last.end - last.start < SPIKE && last.word.chars().count() == 1;
    let end = if is_spike { last.start + LETTER } else { last.end };
    (next.start - end).max(0.0) + mark.unwrap_or(0.0)
}

/// The strongest break near the middle, if the words last too long.
fn best_cut(words: &[Word]) -> Option<usize> {
    let (start, length) = (words[0].start, words[words.len() - 1].end - words[0].start);
    let merit = |at: &usize| {
        strength(&words[at - 1], &words[*at])
            - CLEAR_BREAK * ((words[*at].start - start) / length - 0.5).abs()
    };
    let cuts = (1..words.len()).filter(|at| length > LONGEST && !is_mark(&words[*at]));
    cuts.max_by(|a, b| merit(a).total_cmp(&merit(b)))
}
