//! Runs a model that knows only its own corpus, on clips like those of that corpus.
//!
//! Such a model is thrown by anything that its training lacked, and its confidence says little. So
//! the audio alone decides what it hears, no sample is changed, and every word that it writes stands.

use std::ops::Range;

use otolith_audio::{harmonicity, voice_likelihood};
use otolith_models::{Heard, Recognizer, Task};
use rayon::prelude::*;

use super::cutter::Window;
use super::plausibility::{LEAST_HARMONICITY, LEAST_VOICE};
use super::silence::SilenceFinder;
use super::{Listened, gaps};
use crate::NBest;

/// An utterance stays whole up to this many times the longest that the model was trained on.
const TOLERANCE: f64 = 1.5;
/// Pieces are not cut shorter than this many seconds, even for a model of single words.
const LEAST_LIMIT: f64 = 1.0;
/// A recording of up to this many seconds may be one closely cut word, which the detectors can miss.
const ONE_WORD: f64 = 1.5;
/// The frames of silence around a piece. A pause of over twice this ends it.
const MARGIN: usize = 30;
/// Sounds that are this many seconds apart, beyond their margins, are different utterances.
const CLEAR_PAUSE: f64 = 0.4;

/// The seconds of the longest recording that a model gets in one piece, if it has a limit of its own.
pub(super) fn longest_whole(model: &dyn Recognizer) -> Option<f64> {
    longest_piece(model).map(|seconds| TOLERANCE * seconds)
}

fn longest_piece(model: &dyn Recognizer) -> Option<f64> {
    model.longest_utterance().map(|seconds| seconds.max(LEAST_LIMIT))
}

/// What the model makes of each window, timed from its start.
pub(super) fn listen(model: &dyn Recognizer, task: &Task, windows: &[&Window]) -> Vec<Listened> {
    let finder = SilenceFinder::new(model.rate());
    let spans = windows.par_iter().enumerate().flat_map_iter(|(index, window)| {
        pieces(model, &finder, window).into_iter().map(move |span| (index, span))
    });
    let spans: Vec<_> = spans.collect();
    let clips: Vec<_> = spans.iter().map(|(index, span)| &windows[*index].samples[span.clone()]).collect();

    let silent = Listened { others: vec![Listened::default(); model.talkers() - 1], ..Listened::default() };
    let mut results = vec![silent; windows.len()];
    for ((index, span), heard) in spans.iter().zip(model.recognize(&clips, task)) {
        add(
            &mut results[*index],
            [span.start, span.end].map(|at| at as f64 / f64::from(model.rate())),
            heard,
        );
    }
    results
}

/// Adds what was heard between two times of a window.
fn add(result: &mut Listened, [start, end]: [f64; 2], heard: Heard) {
    result.words.extend(heard.words.into_iter().map(|mut word| {
        // A very short clip is padded, so its words may be timed after its end.
        [word.start, word.end] = [word.start, word.end].map(|time| end.min(start + time));
        word
    }));
    result.nbest.push(NBest { start, end, channel: None, speaker: None, hypotheses: heard.alternatives });
    result.failure = result.failure.take().or(heard.failure);
    result.others.iter_mut().zip(heard.others).for_each(|(result, heard)| add(result, [start, end], heard));
}

/// The parts of a window that the model is to hear, in order.
fn pieces(model: &dyn Recognizer, finder: &SilenceFinder, window: &Window) -> Vec<Range<usize>> {
    let (samples, rate) = (&window.samples[..], model.rate());
    let silences = finder.find(samples).with_plateaus();
    let is_one_word = window.is_whole && samples.len() as f64 <= ONE_WORD * f64::from(rate);
    let is_spoken = |span: &Range<usize>| {
        let sound = &silences.scaled[span.clone()];
        // The voice detector by itself takes the start of a tone for a syllable.
        let may_be_speech = || silences.changes(span.clone()) && !silences.holds_peak(span.clone());
        harmonicity(sound, rate) >= LEAST_HARMONICITY
            || may_be_speech() && (is_one_word || voice_likelihood(sound, rate) >= LEAST_VOICE)
    };
    let sounds = silences.sounds(MARGIN);
    if window.is_whole {
        let pause =
            if model.heeds_languages() { (CLEAR_PAUSE * f64::from(rate)) as usize } else { usize::MAX };
        let groups = sounds.chunk_by(|before, after| after.start - before.end < pause);
        let spoken: Vec<_> = groups.filter(|group| group.iter().any(is_spoken)).collect();
        let span = |group: &&[Range<usize>]| match spoken.len() {
            1 => 0..samples.len(),
            _ => without_zeros(samples, group[0].start..group[group.len() - 1].end),
        };
        return spoken.iter().map(span).collect();
    }
    let longest = longest_piece(model).map_or(usize::MAX, |seconds| (seconds * f64::from(rate)) as usize);
    let mut pending: Vec<_> = sounds.into_iter().rev().map(|span| without_zeros(samples, span)).collect();
    let mut pieces = Vec::new();
    while let Some(span) = pending.pop() {
        if span.len() > longest {
            let cut = gaps::middle_pause(samples, span.clone(), rate);
            pending.extend([cut..span.end, span.start..cut]);
        } else if is_spoken(&span) {
            pieces.push(span);
        }
    }
    pieces
}

/// Digital silence at a clip's edge gives features far below any that a microphone does.
fn without_zeros(samples: &[f32], span: Range<usize>) -> Range<usize> {
    let start = span.clone().find(|at| samples[*at] != 0.0).unwrap_or(span.end);
    start..span.rev().find(|at| samples[*at] != 0.0).map_or(start, |last| last + 1)
}
