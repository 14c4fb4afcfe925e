//! The description of an utterance. Its audio is read only on demand.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use otolith_text::language;

use crate::{Problem, ProblemKind};

/// Where a recording's audio comes from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum AudioSource {
    /// An audio file, which need not exist.
    File(PathBuf),
    /// Several audio files that are the channels of one recording, such as one for each microphone.
    Files(Vec<PathBuf>),
    /// A shell command that writes audio to its standard output.
    Command {
        /// The command line, without Kaldi's final `|`.
        command: String,
        /// The folder from which the command's relative paths lead to their files.
        directory: PathBuf,
    },
}

/// A stretch of a recording, in seconds from its start.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    /// Finite and not negative.
    pub start: f64,
    /// Not before `start`. `None` is the end of the recording.
    pub end: Option<f64>,
}

/// A recording, or a stretch of one, and what is known about it.
#[derive(Clone, Debug, PartialEq)]
pub struct Utterance {
    /// Unique in its data set, and free of whitespace.
    pub id: String,
    /// The id of the recording. Utterances that share it have the same `audio`.
    pub recording: String,
    /// The audio of the whole recording.
    pub audio: AudioSource,
    /// `None` is the whole recording.
    pub span: Option<Span>,
    /// The channel that holds the speech, counted from zero.
    pub channel: Option<usize>,
    /// The words as written in the data set.
    pub text: Option<String>,
    /// Each talker's words where several speak at once, from `text_spk1`, `text_spk2` and so on.
    pub talker_texts: Vec<String>,
    /// Who speaks.
    pub speaker: Option<String>,
    /// A language code, such as `en`.
    pub language: Option<String>,
}

impl Span {
    pub(crate) const WHOLE: Self = Self { start: 0.0, end: None };
}

impl Utterance {
    /// A whole recording of which nothing more is known.
    pub fn whole(id: &str, audio: AudioSource) -> Self {
        Self {
            id: id.into(),
            recording: id.into(),
            audio,
            span: None,
            channel: None,
            text: None,
            talker_texts: Vec::new(),
            speaker: None,
            language: None,
        }
    }

    /// The words of each talker: its `talker_texts`, or else its `text`. Empty if it has neither.
    pub fn transcripts(&self) -> &[String] {
        if self.talker_texts.is_empty() { self.text.as_slice() } else { &self.talker_texts }
    }

    /// Its [`transcripts`](Self::transcripts), each starting with a [language token](language) if that is known.
    pub fn transcripts_with_tokens(&self) -> Vec<Cow<'_, str>> {
        let texts = self.transcripts().iter();
        match &self.language {
            Some(code) => texts.map(|text| language::with_token(text, code)).collect(),
            None => texts.map(Cow::from).collect(),
        }
    }

    /// The [canonical](language::canonical) codes of all that is spoken, by its tokens and its `language`.
    pub fn languages(&self) -> BTreeSet<String> {
        let wordless = self.transcripts().is_empty().then_some("");
        let texts = self.transcripts().iter().map(String::as_str).chain(wordless);
        texts.flat_map(|text| language::sequence(text, self.language.as_deref())).collect()
    }

    /// The one of its [`languages`](Self::languages) that [most of its words](language::dominant) are in.
    pub fn main_language(&self) -> Option<String> {
        let spoken = language::dominant(self.transcripts().iter().flat_map(|text| language::runs(text)));
        spoken.or_else(|| self.language.as_deref().map(language::canonical))
    }

    /// Its words in the language `target`: those `listed` in `text.XX`, or else its own if they are in that.
    pub fn translation<'a>(&'a self, target: &str, listed: Option<&'a String>) -> Option<Cow<'a, str>> {
        let is_in_target = || shared_language(&[self]) == Some(language::canonical(target));
        let own = || self.transcripts().first().filter(|_| is_in_target());
        listed.filter(|text| !text.is_empty()).or_else(own).map(|text| language::without_tokens(text))
    }

    /// What is wrong with its `language`, which matters only where languages are learnt.
    pub fn language_problem(&self) -> Option<Problem> {
        let value = self.language.as_ref().filter(|value| !language::is_code(value))?;
        let detail = format!(
            "utt2lang, or a manifest's `lang`, has `{value}`; write one code such as `en`, or tokens in the \
             transcript for several languages"
        );
        Some(Problem { id: self.id.clone(), kind: ProblemKind::BadLanguage, detail })
    }
}

/// The language of these utterances, if each has that one and no other.
pub(crate) fn shared_language(utterances: &[&Utterance]) -> Option<String> {
    let mut languages = utterances.first()?.languages();
    let is_shared = languages.len() == 1 && utterances.iter().all(|other| other.languages() == languages);
    languages.pop_first().filter(|_| is_shared)
}

impl AudioSource {
    /// The files that it names. A command names none.
    pub fn files(&self) -> &[PathBuf] {
        match self {
            Self::File(path) => std::slice::from_ref(path),
            Self::Files(paths) => paths,
            Self::Command { .. } => &[],
        }
    }

    pub(crate) fn of_files(mut paths: Vec<PathBuf>) -> Self {
        if paths.len() == 1 { Self::File(paths.remove(0)) } else { Self::Files(paths) }
    }
}

impl fmt::Display for AudioSource {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(_) | Self::Files(_) => {
                let names: Vec<_> = self.files().iter().map(|path| path.display().to_string()).collect();
                formatter.write_str(&names.join(" + "))
            }
            Self::Command { command, .. } => write!(formatter, "the output of `{command}`"),
        }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.end {
            Some(end) => write!(formatter, "from {:.2} s to {end:.2} s", self.start),
            None => write!(formatter, "from {:.2} s on", self.start),
        }
    }
}
