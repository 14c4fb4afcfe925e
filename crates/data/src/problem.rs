//! Reasons to leave an utterance out, and a digest of many.

use std::collections::BTreeMap;
use std::fmt;

const EXAMPLES_PER_KIND: usize = 3;

/// Why an utterance cannot be used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// The utterance, or the recording if that is what is listed twice.
    pub id: String,
    /// The group it is counted in.
    pub kind: ProblemKind,
    /// The values at fault.
    pub detail: String,
}

/// What sort of [`Problem`] it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum ProblemKind {
    /// A table has the id on several lines, so it is unknown which audio goes with which words.
    DuplicateId,
    /// The audio file does not exist.
    MissingAudio,
    /// The audio is damaged, cut off or not audio, or its command fails.
    UnreadableAudio,
    /// The audio is a shell command, and those are not allowed.
    CommandRefused,
    /// The recording or the span has no samples.
    EmptyAudio,
    /// The span or the channel is not in the recording.
    OutsideRecording,
    /// The utterance is longer than a model or a batch can take.
    AudioTooLong,
    /// A transcript or a segment has no entry in the list of recordings.
    NoAudioEntry,
    /// There is no transcript.
    MissingText,
    /// It is one voice of a mixture, and only the mixture has transcripts.
    SeparatedVoice,
    /// The transcript has no words.
    EmptyText,
    /// The transcript could not be spoken, or aligned, in the time of its audio.
    TextTooLong,
    /// More people speak at once than a model can tell apart.
    TooManyTalkers,
    /// The transcript holds text that a model's tokens cannot write.
    Unspellable,
    /// Its language is not one code.
    BadLanguage,
    /// It switches language, and a model takes each utterance to have one.
    SeveralLanguages,
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.id, self.detail)
    }
}

impl fmt::Display for ProblemKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::DuplicateId => "duplicate id",
            Self::MissingAudio => "missing audio",
            Self::UnreadableAudio => "unreadable audio",
            Self::CommandRefused => "command not allowed",
            Self::EmptyAudio => "empty audio",
            Self::OutsideRecording => "outside its recording",
            Self::AudioTooLong => "audio too long",
            Self::NoAudioEntry => "no audio entry",
            Self::MissingText => "missing text",
            Self::SeparatedVoice => "separated voice",
            Self::EmptyText => "empty text",
            Self::TextTooLong => "text too long for its audio",
            Self::TooManyTalkers => "too many talkers",
            Self::Unspellable => "text that the model cannot write",
            Self::BadLanguage => "not a language code",
            Self::SeveralLanguages => "several languages",
        })
    }
}

/// Counts the problems of each kind and shows the first few, on lines without a final newline.
///
/// ```
/// use otolith_data::{Problem, ProblemKind, summarize};
///
/// let problem = Problem { id: "a".into(), kind: ProblemKind::AudioTooLong, detail: "it lasts 95 s".into() };
/// assert_eq!(summarize(&[problem]), "audio too long (1)\n  a: it lasts 95 s");
/// ```
pub fn summarize(problems: &[Problem]) -> String {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for problem in problems {
        groups.entry(problem.kind).or_default().push(problem);
    }

    let mut lines = Vec::new();
    for (kind, group) in groups {
        lines.push(format!("{kind} ({})", group.len()));
        lines.extend(group.iter().take(EXAMPLES_PER_KIND).map(|problem| format!("  {problem}")));
        if group.len() > EXAMPLES_PER_KIND {
            lines.push(format!("  and {} more", group.len() - EXAMPLES_PER_KIND));
        }
    }
    lines.join("\n")
}
