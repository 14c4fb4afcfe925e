//! The files that a run reads, and so must not write.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use otolith::input::{Recording, Source};

use crate::console::UsageError;

const KALDI_TABLES: [&str; 7] = ["wav.scp", "segments", "text", "utt2spk", "spk2utt", "utt2lang", "utt2dur"];

/// Other files in a model's folder, such as earlier transcripts, may be written over.
const MODEL_FILES: [&str; 10] = [
    "config.json",
    "model.safetensors",
    "tokens.json",
    "tokenizer.json",
    "vocab.json",
    "front_end.json",
    "front_end.safetensors",
    "states.json",
    "lexicon.txt",
    "lm.arpa",
];

/// What a recogniser is made of, if its name is that of a folder or a file.
pub fn model_files(model: Option<&String>) -> impl Iterator<Item = PathBuf> {
    model.into_iter().flat_map(|model| {
        MODEL_FILES.map(|name| Path::new(model).join(name)).into_iter().chain([model.into()])
    })
}

pub struct Protected<'a> {
    inputs: &'a [PathBuf],
    recordings: &'a [Recording],
    /// Filled only when an output exists already, as a corpus may have a million files.
    real_paths: OnceCell<HashSet<PathBuf>>,
}

impl<'a> Protected<'a> {
    pub fn new(inputs: &'a [PathBuf], recordings: &'a [Recording]) -> Self {
        Self { inputs, recordings, real_paths: OnceCell::new() }
    }

    pub fn check(&self, output: &Path) -> Result<(), UsageError> {
        let is_input = |real: PathBuf| self.real_paths.get_or_init(|| self.find_all()).contains(&real);
        if output.is_file() && output.canonicalize().is_ok_and(is_input) {
            return Err(UsageError(format!(
                "{} is one of the inputs; choose another --output",
                output.display()
            )));
        }
        Ok(())
    }

    fn find_all(&self) -> HashSet<PathBuf> {
        let audio = self.recordings.iter().flat_map(|recording| match &recording.source {
            Source::Stdin => vec!["/dev/stdin".into()],
            source => source.files().into(),
        });
        let kaldi_folders =
            self.inputs.iter().filter(|input| otolith_data::is_data(input)).filter_map(|data| {
                if data.extension().is_some_and(|extension| extension == "scp") {
                    data.parent()
                } else {
                    Some(data)
                }
            });
        let tables = kaldi_folders.flat_map(|folder| KALDI_TABLES.map(|table| folder.join(table)));
        let all = self.inputs.iter().cloned().chain(audio).chain(tables);
        all.filter_map(|path| path.canonicalize().ok()).collect()
    }
}
