//! Aligns with a hidden Markov model, which finds one path through all the words and their phones.
//!
//! A long recording is taken a window at a time. Each window may hold any number of the next words, and the one
//! after it starts at the last pause that is safely inside.

use std::ops::Range;

use otolith_models::Recognizer;
use otolith_models::aligning::Placement;
use otolith_models::hmm::{ForcedWord, Hmm};
use otolith_text::Word;

use super::alignment::{AlignedWord, DOUBTFUL, Untranscribed};
use super::batch::{Hearing, Timer};
use super::candidates::Landmarks;
use super::draft::{LEAST_AGREEMENT, check_alphabet};
use super::excerpts::Rereader;
use super::gap::untranscribed;
use super::{Event, Misfit, timeline, words};
use crate::pipeline::source::Error;

/// In seconds.
const WINDOW: f64 = 30.0;
/// The end of a window, where a word may be cut or the path may be about to change its mind.
const UNSURE: f64 = 5.0;
/// The seconds of a pause that a window starts with.
const LEAD: f64 = 0.3;

pub(super) struct Forcer<'a> {
    model: &'a Hmm,
    audio: Rereader<'a>,
    done: Vec<Event>,
}

impl<'a> Forcer<'a> {
    pub fn new(model: &'a Hmm) -> Self {
        Self { model, audio: Rereader::new(model.rate()), done: Vec::new() }
    }

    fn align(&mut self, hearing: &Hearing<'a>) -> Result<(Vec<AlignedWord>, Vec<Untranscribed>), Error> {
        let text = words::split(hearing.text);
        let is_spelt: Vec<_> = text.iter().map(|word| self.model.can_say(&word.word)).collect();
        let spelt = check_alphabet(&text, &is_spelt).map_err(Misfit::for_lexicon)?;
        let sayable: Vec<_> = (0..text.len()).filter(|index| words::is_sayable(&text[*index])).collect();
        let bounds = hearing.part.start..hearing.part.start + hearing.duration;
        let found = self.place(
            hearing,
            &sayable.iter().map(|index| &text[*index]).collect::<Vec<_>>(),
            bounds.clone(),
        )?;

        let confirmed = found.iter().filter(|word| word.place.confidence >= DOUBTFUL).count();
        // One word that fits badly is no proof against a transcript, if it was placed in speech.
        let least = (LEAST_AGREEMENT * spelt.min(hearing.words.len()) as f64) as usize;
        if spelt > 0 && confirmed < least.max(usize::from(found.is_empty() || hearing.words.is_empty())) {
            return Err(Misfit::new(confirmed, &text, &hearing.words).into());
        }
        let mut places = vec![None; text.len()];
        found.iter().for_each(|word| places[sayable[word.index]] = Some(word.place));
        let left_over = untranscribed(&places.iter().flatten().copied().collect::<Vec<_>>(), &hearing.words);
        let mut aligned = timeline::lay_out(text, &places, bounds);
        found.into_iter().for_each(|word| aligned[sayable[word.index]].phones = word.phones);
        Ok((aligned, left_over))
    }

    /// The words that are spoken, timed from the start of the recording.
    fn place(
        &mut self,
        hearing: &Hearing<'a>,
        text: &[&Word],
        bounds: Range<f64>,
    ) -> Result<Vec<ForcedWord>, Error> {
        let landmarks = Landmarks::new(text, &hearing.words);
        let (mut placed, mut start, mut next) = (Vec::new(), bounds.start, 0);
        while next < text.len() {
            let is_last = bounds.end - start <= WINDOW + UNSURE;
            let end = if is_last { bounds.end } else { start + WINDOW };
            let offered = landmarks.candidates(start..end, next..text.len());
            let words: Vec<_> = offered.iter().map(|index| &text[*index].word[..]).collect();
            let mut found = self.model.force(&self.audio.read(hearing, &[start..end])?, &words, is_last);
            found.iter_mut().for_each(|word| shift(word, &offered, start));
            if is_last {
                placed.extend(found);
                break;
            }
            let (kept, resumed) = split(&found, end - UNSURE);
            placed.extend(found.drain(..kept));
            (start, next) = (resumed.max(start + LEAD), placed.last().map_or(next, |last| last.index + 1));
        }
        Ok(placed)
    }
}

/// From a window's words and seconds to those of the recording.
fn shift(word: &mut ForcedWord, offered: &[usize], seconds: f64) {
    word.index = offered[word.index];
    word.place = Placement { start: word.place.start + seconds, end: word.place.end + seconds, ..word.place };
    word.phones.iter_mut().for_each(|own| (own.start, own.end) = (own.start + seconds, own.end + seconds));
}

/// How many of a window's words are final, and when the next window starts.
fn split(found: &[ForcedWord], limit: f64) -> (usize, f64) {
    let sure = found.partition_point(|word| word.place.end <= limit);
    let next_start = |count: usize| found.get(count).map_or(limit, |next| next.place.start.min(limit));
    let last_end = |count: usize| found[..count].last().map_or(f64::MIN, |last| last.place.end);
    let is_late_pause = |count: &usize| next_start(*count) > last_end(*count).max(limit - 2.0 * UNSURE);
    let kept = (0..=sure).rfind(is_late_pause).unwrap_or(sure);
    (kept, last_end(kept).max(next_start(kept) - LEAD))
}

impl<'a> Timer<'a> for Forcer<'a> {
    fn push(&mut self, hearing: Hearing<'a>) {
        let timed = self.align(&hearing);
        self.done.push(hearing.result(timed));
    }

    fn is_full(&self) -> bool {
        true
    }

    fn finish(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.done)
    }
}
