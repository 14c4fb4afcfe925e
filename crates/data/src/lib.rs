//! Kaldi data directories and JSONL manifests.
//!
//! [`load`] describes a data set without opening any audio or running any command.
//! [`load_references`] and [`load_hypotheses`] read only its words, for scoring.
//!
//! ```
//! let utterances = otolith_data::load("../../samples".as_ref())?;
//! assert_eq!(utterances[0].id, "austen-0870");
//! # Ok::<(), otolith_data::Error>(())
//! ```

mod error;
mod kaldi;
mod manifest;
mod naming;
mod text_file;
mod transcripts;

use std::path::{Path, PathBuf};

pub use error::Error;
pub use transcripts::{Transcript, load_hypotheses, load_references};

/// Where a recording's audio comes from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum AudioSource {
    /// An audio file, which need not exist.
    File(PathBuf),
    /// A shell command that writes audio to its standard output. This crate never runs it.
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
    /// Who speaks.
    pub speaker: Option<String>,
    /// A language code, such as `en`.
    pub language: Option<String>,
}

/// Whether `path` is a Kaldi directory, an `.scp` list or a manifest, as opposed to audio or a plain folder.
pub fn is_data(path: &Path) -> bool {
    kaldi::recording_list(path).is_some() || manifest::is_manifest(path)
}

/// Reads a Kaldi data directory (or its `wav.scp`) or a JSONL manifest, in file order.
///
/// # Errors
///
/// If a table cannot be read or holds a malformed line. Missing audio is not an error here.
pub fn load(path: &Path) -> Result<Vec<Utterance>, Error> {
    match kaldi::recording_list(path) {
        Some(list) => kaldi::load(&list),
        None if path.is_dir() => Err(Error::MissingTable { directory: path.into(), table: kaldi::WAV_SCP }),
        None => manifest::load(path),
    }
}
