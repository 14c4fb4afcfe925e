//! Collects cuts into a Kaldi data directory.

use std::path::{Path, PathBuf};

use otolith_data::{Draft, Error, Span, Utterance};
use otolith_text::language;

use super::{AlignedWord, Alignment, LeftOut};
use crate::format::table_field;

/// A training data directory in the making.
#[derive(Debug)]
pub struct Corpus {
    folder: PathBuf,
    longest: f64,
    utterances: Vec<Utterance>,
    left_out: LeftOut,
}

impl Corpus {
    /// For utterances of up to `longest` seconds. Fails now unless `folder` is new or empty.
    pub fn new(folder: &Path, longest: f64) -> Result<Self, Error> {
        Draft::new(folder)?;
        Ok(Self { folder: folder.into(), longest, utterances: Vec::new(), left_out: LeftOut::default() })
    }

    /// Adds the [cuts](Alignment::cut) of the alignment of `whole`. They have its speaker, or else its
    /// recording stands for one, as Kaldi requires. They keep any language tokens of its text.
    pub fn add(&mut self, whole: &Utterance, alignment: &Alignment) {
        let (cuts, left_out) = match whole.text.as_ref().filter(|text| language::has_tokens(text)) {
            Some(text) => {
                let tokens = tokens_of_words(text, alignment);
                alignment.cut_with(self.longest, |first, words| with_tokens(words, &tokens[first..]))
            }
            None => alignment.cut(self.longest),
        };
        let label = whole.language.as_ref().or(alignment.language.as_ref());
        let language_of = |text: &str| match &language::sequence(text, None)[..] {
            [] => label.cloned(),
            [only] => Some(only.clone()),
            _ => None,
        };
        self.left_out += left_out;
        let recording = table_field(&whole.recording);
        self.utterances.extend(cuts.into_iter().map(|cut| Utterance {
            id: format!("{}-{:08}", table_field(&whole.id), (cut.span.start * 1000.0).round()),
            recording: recording.clone(),
            audio: whole.audio.clone(),
            span: Some(Span { start: cut.span.start, end: Some(cut.span.end) }),
            channel: whole.channel,
            language: language_of(&cut.text),
            text: Some(cut.text),
            talker_texts: Vec::new(),
            speaker: Some(whole.speaker.as_ref().unwrap_or(&recording).clone()),
        }));
    }

    /// The utterances so far.
    pub fn utterances(&self) -> &[Utterance] {
        &self.utterances
    }

    /// What they do not hold.
    pub fn left_out(&self) -> LeftOut {
        self.left_out
    }

    /// Writes the directory, which appears whole or not at all.
    pub fn write(&self) -> Result<(), Error> {
        let draft = Draft::new(&self.folder)?;
        otolith_data::write_kaldi(&self.utterances, &draft.path())?;
        draft.commit()
    }
}

/// The token that each aligned word comes after in `text`. Letters are counted, as some scripts have no spaces.
fn tokens_of_words(text: &str, alignment: &Alignment) -> Vec<String> {
    let letters = |text: &str| text.chars().filter(|c| c.is_alphanumeric()).count();
    let runs = language::runs(text);
    let (mut run, mut room, mut used) = (0, letters(runs[0].text), 0);
    let tokens = alignment.words().map(|AlignedWord { word, .. }| {
        used += letters(&word.word);
        while used > room && run + 1 < runs.len() {
            run += 1;
            room += letters(runs[run].text);
        }
        runs[run].language.as_deref().map(language::token).unwrap_or_default()
    });
    tokens.collect()
}

/// Words as running text, with each one's token wherever that changes.
fn with_tokens(mut words: &[AlignedWord], tokens: &[String]) -> String {
    let runs = tokens[..words.len()].chunk_by(PartialEq::eq).map(|run| {
        let own;
        (own, words) = words.split_at(run.len());
        format!("{} {}", run[0], AlignedWord::join(own))
    });
    runs.collect::<Vec<_>>().join(" ")
}
