//! What an aligner returns. Times are seconds from the start of the recording.

use otolith_text::{Word, join_words, three_decimals};
use serde::Serialize;

use super::TimedPhone;
use crate::pipeline::segments::first_length;

/// Below this confidence, the model has not heard a word, though it may have heard another in its place.
pub const DOUBTFUL: f32 = 0.03;

/// A given transcript, timed. It has every word once and in order, and no two overlap.
///
/// [`Alignment::render`] writes it in any output format.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Alignment {
    /// The id of the file or utterance.
    pub id: String,
    /// The recording that it is a part of, where that has another id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recording: Option<String>,
    /// Where in the recording its audio starts.
    #[serde(skip)]
    pub start: f64,
    /// Seconds of audio.
    #[serde(serialize_with = "three_decimals")]
    pub duration: f64,
    /// Its language code, where known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub language: Option<String>,
    /// The transcript, on one line.
    pub text: String,
    /// In time order.
    pub segments: Vec<AlignedSegment>,
    /// Speech that the transcript lacks, in time order.
    pub untranscribed: Vec<Untranscribed>,
}

/// A sentence, or a stretch of the transcript between pauses.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AlignedSegment {
    /// When its first word starts.
    #[serde(serialize_with = "three_decimals")]
    pub start: f64,
    /// When its last word ends.
    #[serde(serialize_with = "three_decimals")]
    pub end: f64,
    /// Its words as running text.
    pub text: String,
    /// Its channel, counted from 1, if its utterance names one of several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub channel: Option<usize>,
    /// Its words; never empty.
    pub words: Vec<AlignedWord>,
}

/// A word as the transcript has it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AlignedWord {
    /// Its text and its time. Punctuation that stands alone takes no time.
    #[serde(flatten)]
    pub word: Word,
    /// Whether nobody said it. It then takes no time, beside a word that was spoken.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unspoken: bool,
    /// Its phones, if the model is a hidden Markov model.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub phones: Vec<TimedPhone>,
}

/// A stretch of speech that the transcript lacks.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Untranscribed {
    /// When it starts.
    #[serde(serialize_with = "three_decimals")]
    pub start: f64,
    /// When it ends.
    #[serde(serialize_with = "three_decimals")]
    pub end: f64,
    /// What the model heard.
    pub heard: String,
}

impl Alignment {
    /// All its words, in order.
    pub fn words(&self) -> impl Iterator<Item = &AlignedWord> {
        self.segments.iter().flat_map(|segment| &segment.words)
    }

    /// The same with each phone in the place of a word.
    pub fn into_phones(mut self) -> Self {
        for segment in &mut self.segments {
            let phones = segment.words.drain(..).flat_map(|word| word.phones);
            let words = phones.map(|TimedPhone { phone, start, end, confidence }| AlignedWord {
                word: Word { word: phone, start, end, confidence, ..Word::default() },
                unspoken: false,
                phones: Vec::new(),
            });
            segment.words = words.collect();
            segment.text = AlignedWord::join(&segment.words);
        }
        self.segments.retain(|segment| !segment.words.is_empty());
        Self { text: AlignedWord::join(&self.words().cloned().collect::<Vec<_>>()), ..self }
    }

    /// Each run of words that nobody said, with the time at which it would have come.
    pub fn unspoken_passages(&self) -> Vec<(f64, String)> {
        let words: Vec<_> = self.words().cloned().collect();
        let passages = words.chunk_by(|a, b| a.unspoken == b.unspoken).filter(|run| run[0].unspoken);
        passages.map(|run| (run[0].word.start, AlignedWord::join(run))).collect()
    }
}

impl AlignedSegment {
    /// Groups words as a transcription does.
    pub(super) fn group(words: &[AlignedWord], channel: Option<usize>) -> Vec<Self> {
        let plain: Vec<_> = words.iter().map(|word| word.word.clone()).collect();
        let (mut segments, mut first) = (Vec::new(), 0);
        while first < words.len() {
            let own = first..first + first_length(&plain[first..]);
            let (start, end, text) =
                (plain[first].start, plain[own.end - 1].end, join_words(&plain[own.clone()]));
            first = own.end;
            segments.push(Self { start, end, text, channel, words: words[own].to_vec() });
        }
        segments
    }
}

impl AlignedWord {
    /// Whether it was given a time, though the model did not hear it there.
    pub fn is_doubtful(&self) -> bool {
        !self.unspoken && self.word.confidence < DOUBTFUL
    }

    /// Words as running text.
    pub(crate) fn join(words: &[Self]) -> String {
        join_words(&words.iter().map(|word| word.word.clone()).collect::<Vec<_>>())
    }
}
