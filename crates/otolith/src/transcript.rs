//! What a recogniser returns. Times are seconds from the start of the recording.

use serde::Serialize;

/// One word, with any punctuation that follows it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Word {
    /// The word as written.
    pub word: String,
    /// When it starts.
    pub start: f64,
    /// When it ends.
    pub end: f64,
    /// The model's probability for it, from 0 to 1.
    pub confidence: f32,
}

/// A sentence, or a stretch of speech between pauses.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Segment {
    /// When its first word starts.
    pub start: f64,
    /// When its last word ends.
    pub end: f64,
    /// Its words as running text.
    pub text: String,
    /// Its language code, where known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub language: Option<String>,
    /// The channel that it was heard on, counted from 1, when channels are transcribed apart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub channel: Option<usize>,
    /// Its words; never empty.
    pub words: Vec<Word>,
}
