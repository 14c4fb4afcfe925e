//! A data set as its files list it, conflicts and all: `load` refuses those, and `check` reports them.

use std::collections::HashSet;
use std::path::Path;

use otolith_audio::looks_like_media;

use crate::import::{files_within, ids_of};
use crate::text_file::{Line, repeats};
use crate::{AudioSource, Error, Problem, ProblemKind, Utterance, is_data, kaldi, manifest};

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

    /// The same with no words, whose tables are not opened. It also takes a recording, or a folder of them.
    pub fn read_audio(path: &Path) -> Result<Self, Error> {
        let mut listing = match kaldi::recording_list(path) {
            Some(list) => kaldi::list_audio(&list)?,
            None if path.is_dir() || path.is_file() && !is_data(path) && looks_like_media(path) => {
                Self::of_files(path)?
            }
            None => Self::read(path)?,
        };
        listing.utterances.iter_mut().for_each(|own| (own.text, own.talker_texts) = (None, Vec::new()));
        Ok(listing)
    }

    fn of_files(path: &Path) -> Result<Self, Error> {
        let files: Vec<_> =
            files_within(path, usize::MAX, &[]).filter(|file| looks_like_media(file)).collect();
        if files.is_empty() {
            return Err(Error::unsuitable(
                path,
                "it holds no audio; name a folder of recordings, or a data set",
            ));
        }
        let utterances =
            ids_of(&files).zip(files).map(|(id, file)| Utterance::whole(&id, AudioSource::File(file)));
        Ok(Self { utterances: utterances.collect(), ..Self::default() })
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
