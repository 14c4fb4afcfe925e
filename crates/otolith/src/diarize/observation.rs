//! What is kept of a window's audio: the voice of each phrase, and where there is music.

use std::borrow::Cow;
use std::ops::Range;

use otolith_audio::{BandEdge, is_music, resample};
use otolith_models::speaker::Embedding;
use otolith_text::Word;
use rayon::prelude::*;

use super::spectra::Spectra;
use super::{Diarizer, phrases};

/// A shorter phrase is embedded with some of the sound around it.
const SHORTEST_CLIP: f64 = 0.32;
/// Encoders take no more than this, however long a model says that a word is.
const LONGEST_CLIP: f64 = 10.0;
/// Music is judged in pieces of between these many seconds.
const MUSIC_PIECES: Range<f64> = 2.0..5.0;

/// Times are seconds from the start of the window.
#[derive(Clone, Default)]
pub(crate) struct Observation {
    pub(super) phrases: Vec<(Phrase, Voice)>,
    pub(super) music: Vec<Range<f64>>,
}

/// A few words of one speaker.
#[derive(Clone)]
pub(super) struct Phrase {
    pub span: Range<f64>,
    /// Whether a pause or the end of a sentence comes before it.
    pub follows_break: bool,
    pub edge: BandEdge,
}

/// How a phrase sounds.
#[derive(Clone)]
pub(super) struct Voice {
    pub embedding: Embedding,
    pub spectra: Spectra,
}

impl Diarizer {
    pub fn observe(&self, samples: &[f32], rate: u32, words: &[Word]) -> Observation {
        let duration = samples.len() as f64 / f64::from(rate);
        let (samples, rate) = match self.encoder.rate() {
            own if own == rate => (Cow::Borrowed(samples), rate),
            own => (resample(samples, rate, own).unwrap_or_default().into(), own),
        };
        let sample = |seconds: f64| (seconds * f64::from(rate)) as usize;
        let audio = |span: &Range<f64>| {
            &samples[sample(span.start).min(samples.len())..sample(span.end).min(samples.len())]
        };

        let phrases = phrases::cut(words).into_par_iter().map(|(words, follows_break)| {
            let span = words[0].start..words[words.len() - 1].end.max(words[0].start);
            let length = (span.end - span.start).clamp(SHORTEST_CLIP, LONGEST_CLIP);
            let start =
                span.start.min(span.start.midpoint(span.end) - length / 2.0).min(duration - length).max(0.0);
            let mut clip = audio(&(start..start + length)).to_vec();
            let edge = BandEdge::of(&clip, rate);
            clip.resize(clip.len().max(sample(SHORTEST_CLIP)), 0.0);
            let voice = Voice { embedding: self.encoder.embed(&clip), spectra: self.analyzer.spectra(&clip) };
            (Phrase { span, follows_break, edge }, voice)
        });
        let phrases: Vec<_> = phrases.collect();

        let starts = [0.0].into_iter().chain(phrases.iter().map(|(phrase, _)| phrase.span.end));
        let ends = phrases.iter().map(|(phrase, _)| phrase.span.start).chain([duration]);
        let music = starts.zip(ends).flat_map(pieces).filter(|piece| is_music(audio(piece), rate)).collect();
        Observation { phrases, music }
    }
}

/// A gap between phrases in equal pieces, or none if it is too short to judge.
fn pieces((start, end): (f64, f64)) -> impl Iterator<Item = Range<f64>> {
    let count =
        if end - start < MUSIC_PIECES.start { 0.0 } else { ((end - start) / MUSIC_PIECES.end).ceil() };
    let edge = move |index: usize| start + (end - start) * index as f64 / count;
    (0..count as usize).map(move |index| edge(index)..edge(index + 1))
}
