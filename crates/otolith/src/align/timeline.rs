//! Gives every word of a transcript a time, so that none overlap or run backwards.

use std::ops::Range;

use otolith_models::aligning::Placement;
use otolith_text::Word;

use super::alignment::AlignedWord;
use super::words::is_sayable;
use crate::format::{ends_sentence, is_closing};

/// The seconds of the shortest spoken word. Two searches may have put two words in one place.
const SHORTEST: f64 = 0.02;

/// Words with no place, which are unspoken or only punctuation, take no time.
pub(super) fn lay_out(
    mut text: Vec<Word>,
    places: &[Option<Placement>],
    bounds: Range<f64>,
) -> Vec<AlignedWord> {
    let placed: Vec<_> =
        places.iter().enumerate().filter_map(|(index, place)| Some((index, (*place)?))).collect();
    // A word's start is better known than its end, so the earlier of two gives way.
    let mut limit = bounds.end;
    for &(index, place) in placed.iter().rev() {
        let word = &mut text[index];
        (word.end, word.confidence) = (place.end.min(limit), place.confidence);
        word.start = place.start.min(word.end - SHORTEST);
        limit = word.start;
    }
    limit = bounds.start;
    for &(index, _) in &placed {
        let word = &mut text[index];
        word.start = word.start.max(limit);
        word.end = word.end.max(word.start + SHORTEST).min(bounds.end);
        limit = word.end;
    }

    let mut unspoken = vec![false; text.len()];
    let mut first = 0;
    for next in placed.iter().map(|(index, _)| *index).chain([text.len()]) {
        let (before, after) =
            (text[..first].last().map(|word| word.end), text.get(next).map(|word| word.start));
        let leading = start_of_sentence(&text, first..next);
        // Punctuation goes with the unspoken words around it, or with the spoken ones.
        let closing = first + text[first..next].iter().take_while(|word| closes(word)).count();
        let is_passage = text[first..next].iter().any(is_sayable);
        for index in first..next {
            let time =
                if index < leading { before.or(after) } else { after.or(before) }.unwrap_or(bounds.start);
            unspoken[index] = is_passage && index >= closing;
            let word = &mut text[index];
            (word.start, word.end, word.confidence) = (time, time, if unspoken[index] { 0.0 } else { 1.0 });
        }
        first = next + 1;
    }
    text.into_iter()
        .zip(unspoken)
        .map(|(word, unspoken)| AlignedWord { word, unspoken, phones: Vec::new() })
        .collect()
}

/// The first of a run of words that is in the sentence of the word after the run, and not of that before.
fn start_of_sentence(text: &[Word], run: Range<usize>) -> usize {
    let ended = (run.start.max(1)..=run.end).rfind(|at| ends_sentence(&text[at - 1].word));
    ended.map_or(run.end, |at| at + text[at..run.end].iter().take_while(|word| closes(word)).count())
}

fn closes(word: &Word) -> bool {
    word.word.chars().all(is_closing)
}
