//! Collects cuts into a Kaldi data directory.

use std::path::{Path, PathBuf};

use otolith_data::{Draft, Error, Span, Utterance};

use super::{Alignment, LeftOut};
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
    /// recording stands for one, as Kaldi requires.
    pub fn add(&mut self, whole: &Utterance, alignment: &Alignment) {
        let (cuts, left_out) = alignment.cut(self.longest);
        self.left_out += left_out;
        let recording = table_field(&whole.recording);
        self.utterances.extend(cuts.into_iter().map(|cut| Utterance {
            id: format!("{}-{:08}", table_field(&whole.id), (cut.span.start * 1000.0).round()),
            recording: recording.clone(),
            audio: whole.audio.clone(),
            span: Some(Span { start: cut.span.start, end: Some(cut.span.end) }),
            channel: whole.channel,
            text: Some(cut.text),
            talker_texts: Vec::new(),
            speaker: Some(whole.speaker.as_ref().unwrap_or(&recording).clone()),
            language: whole.language.clone().or_else(|| alignment.language.clone()),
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
