//! A data set as its files list it, conflicts and all: `load` refuses those, and `check` reports them.

use std::collections::HashSet;
use std::path::Path;

use crate::text_file::{Line, repeats};
use crate::{Error, Problem, ProblemKind, Utterance, kaldi, manifest};

#[derive(Default)]
pub struct Listing {
    pub utterances: Vec<Utterance>,
    pub conflicts: Vec<Conflict>,
    /// The ids of transcripts that belong to no utterance.
    pub stray_texts: Vec<String>,
    /// The ids of voices whose words are among the talkers' texts of the mixture that they were taken from.
    pub separated: HashSet<String>,
}

/// A well-formed line that does not fit with the others.
pub struct Conflict {
    pub id: String,
    pub kind: ProblemKind,
    pub error: Error,
}

impl Listing {
    pub fn read(path: &Path) -> Result<Self, Error> {
        match kaldi::recording_list(path) {
            Some(list) => kaldi::list(&list),
            None if path.is_dir() => {
                Err(Error::MissingTable { directory: path.into(), table: kaldi::WAV_SCP })
            }
            None => manifest::list(path),
        }
    }

    /// The same with no words, whose tables are not opened.
    pub fn read_audio(path: &Path) -> Result<Self, Error> {
        let mut listing =
            kaldi::recording_list(path).map_or_else(|| Self::read(path), |list| kaldi::list_audio(&list))?;
        listing.utterances.iter_mut().for_each(|own| (own.text, own.talker_texts) = (None, Vec::new()));
        Ok(listing)
    }

    pub fn note_repeats<'a>(&mut self, ids: impl IntoIterator<Item = (&'a str, Line<'a>)>) {
        let conflict =
            |(id, error): (&str, _)| Conflict { id: id.into(), kind: ProblemKind::DuplicateId, error };
        self.conflicts.extend(repeats(ids).map(conflict));
    }

    /// The utterances, or else the first conflict.
    pub fn into_consistent(self) -> Result<Vec<Utterance>, Error> {
        self.conflicts.into_iter().next().map_or(Ok(self.utterances), |conflict| Err(conflict.error))
    }
}

impl From<&Conflict> for Problem {
    fn from(conflict: &Conflict) -> Self {
        Self { id: conflict.id.clone(), kind: conflict.kind, detail: conflict.error.to_string() }
    }
}
