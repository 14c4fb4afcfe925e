//! What a recogniser returns. Times are seconds from the start of the recording.

use std::collections::BTreeMap;

use otolith_audio::Bandwidth;
use otolith_models::Alternative;
use otolith_text::{Word, join_words, three_decimals};
use serde::{Serialize, Serializer};

/// A sentence, or a stretch of speech between pauses.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Segment {
    /// When its first word starts.
    #[serde(serialize_with = "three_decimals")]
    pub start: f64,
    /// When its last word ends.
    #[serde(serialize_with = "three_decimals")]
    pub end: f64,
    /// Its words as running text.
    pub text: String,
    /// Its language code, where known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub language: Option<String>,
    /// The channel that it was heard on, counted from 1, when channels are transcribed apart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub channel: Option<usize>,
    /// Who spoke, counted from 1, when speakers are told apart.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "as_name")]
    pub speaker: Option<usize>,
    /// Its words; never empty.
    pub words: Vec<Word>,
}

impl Segment {
    /// `words` is not empty.
    pub(crate) fn new(words: Vec<Word>, Label { channel, speaker }: Label) -> Self {
        Self {
            start: words[0].start,
            end: words[words.len() - 1].end,
            text: join_words(&words),
            language: words[0].language.as_deref().map(String::from),
            channel,
            speaker,
            words,
        }
    }

    pub(crate) fn label(&self) -> Label {
        Label { channel: self.channel, speaker: self.speaker }
    }
}

/// Whose words these are. Both are counted from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Label {
    pub channel: Option<usize>,
    pub speaker: Option<usize>,
}

/// Readers of JSON expect a speaker to be a name.
fn as_name<S: Serializer>(speaker: &Option<usize>, serializer: S) -> Result<S::Ok, S::Error> {
    speaker.map(|number| number.to_string()).serialize(serializer)
}

/// A stretch of one kind of sound. The regions of a channel follow each other with no gap.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Region {
    /// When it starts.
    #[serde(serialize_with = "three_decimals")]
    pub start: f64,
    /// When it ends.
    #[serde(serialize_with = "three_decimals")]
    pub end: f64,
    /// What it holds.
    pub sound: Sound,
    /// The band of its speech.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bandwidth: Option<Bandwidth>,
    /// As for a [`Segment`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub channel: Option<usize>,
}

/// What a [`Region`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Sound {
    /// Words, whatever is behind them.
    Speech,
    /// Music with no words.
    Music,
    /// Neither, though there may be noise.
    Silence,
}

/// The best results of the search of one clip.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct NBest {
    /// When the clip starts.
    #[serde(serialize_with = "three_decimals")]
    pub start: f64,
    /// When it ends.
    #[serde(serialize_with = "three_decimals")]
    pub end: f64,
    /// As for a [`Segment`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub channel: Option<usize>,
    /// The talker, when talkers are separated.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "as_name")]
    pub speaker: Option<usize>,
    /// The best first.
    pub hypotheses: Vec<Alternative>,
}

/// Whether no space comes between two words of one channel, which may be of different segments.
pub(crate) fn runs_on(before: &Word, after: &Word) -> bool {
    after.attached && before.language == after.language
}

/// The text of segments, one after another.
#[derive(Default)]
pub(crate) struct RunningText {
    pub text: String,
    /// The last word, and whose it is.
    last: Option<(Word, Label)>,
}

impl RunningText {
    pub fn push(&mut self, segment: &Segment) {
        let pair = self.last.as_ref().zip(segment.words.first());
        let joined =
            pair.is_some_and(|((last, label), next)| *label == segment.label() && runs_on(last, next));
        if !joined && !self.text.is_empty() {
            self.text.push(' ');
        }
        self.text += &segment.text;
        self.last = segment.words.last().map(|word| (word.clone(), segment.label()));
    }
}

/// All that was said in a recording, or in one utterance of a data set.
///
/// [`Transcript::render`] writes it in any output format.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Transcript {
    /// The id of the file or utterance.
    pub id: String,
    /// The recording that it is a part of, where that has another id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recording: Option<String>,
    /// Seconds of audio.
    #[serde(serialize_with = "three_decimals")]
    pub duration: f64,
    /// The language of most of its words, where known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub language: Option<String>,
    /// Its segments as running text.
    pub text: String,
    /// In time order.
    pub segments: Vec<Segment>,
    /// A list for each clip that was searched, in time order, if [asked for](crate::Options::nbest).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nbest: Option<Vec<NBest>>,
    /// Its speech, music and silence, by channel and then by time, if it was [diarized](crate::Options::diarize).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub regions: Option<Vec<Region>>,
}

impl Transcript {
    /// Puts together the transcript of the part `id` of `recording`.
    pub fn new(id: String, recording: String, duration: f64, segments: Vec<Segment>) -> Self {
        let mut word_counts = BTreeMap::new();
        for segment in &segments {
            if let Some(language) = &segment.language {
                *word_counts.entry(language).or_insert(0) += segment.words.len();
            }
        }
        let language = word_counts.into_iter().max_by_key(|&(_, count)| count).map(|(code, _)| code.clone());
        let mut running = RunningText::default();
        segments.iter().for_each(|segment| running.push(segment));
        let recording = (recording != id).then_some(recording);
        Self { id, recording, duration, language, text: running.text, segments, nbest: None, regions: None }
    }
}

/// A step in a run. Events come in input order, a part at a time: `Start`, any `Segment`s, `End`.
#[derive(Debug)]
pub enum Event {
    /// A part begins.
    Start {
        /// The id of the part.
        id: String,
        /// The id of its recording.
        recording: String,
        /// How many channels are transcribed apart; 1 when they are mixed.
        channels: usize,
        /// How many talkers are told apart, if any are. Some of them may say nothing.
        talkers: Option<usize>,
    },
    /// The next segment in time, on any channel.
    Segment(Segment),
    /// The part's n-best lists, before its `End`, if they were [asked for](crate::Options::nbest).
    NBest(Vec<NBest>),
    /// The part's speech, music and silence, just before its `End`, if it was [diarized](crate::Options::diarize).
    Regions(Vec<Region>),
    /// The part is finished.
    End {
        /// Its length in seconds.
        duration: f64,
    },
    /// A recording could not be read, or only in part. This comes after the `End` of whatever was
    /// readable, and with no `Start` at all if nothing was.
    Failed {
        /// The id of the recording.
        recording: String,
        /// What went wrong.
        error: Box<dyn std::error::Error + Send + Sync>,
    },
    /// Other options would suit a recording better. This may come at any time.
    Hint {
        /// The id of the recording.
        recording: String,
        /// What was noticed, and what to try.
        message: String,
    },
    /// More audio is done. This may come at any time.
    Progress {
        /// How much more.
        seconds: f64,
    },
}
