use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use crate::scene::BadSetting;
use crate::{AudioSource, Span};

/// Why a data set could not be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be opened or read.
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// What the operating system reported.
        cause: io::Error,
    },
    /// A folder lacks a table that the job needs.
    #[error("{} has no `{table}` file; name a Kaldi data directory that has one, or a file", directory.display())]
    MissingTable {
        /// The folder.
        directory: PathBuf,
        /// The table's file name.
        table: &'static str,
    },
    /// A line breaks the rules of its format.
    #[error("{}, line {line}: {problem}", path.display())]
    Malformed {
        /// The file.
        path: PathBuf,
        /// Counted from one.
        line: usize,
        /// The value at fault, and the remedy.
        problem: String,
    },
    /// A file or folder is well formed, but the job cannot be done with it.
    #[error("{}: {problem}", path.display())]
    Unsuitable {
        /// The file or folder.
        path: PathBuf,
        /// What is in the way, and the remedy.
        problem: String,
    },
    /// The shares of a split leave nothing for training, or nothing else.
    #[error("cannot hold out {dev} for dev and {test} for test; give shares such as 0.1, with a sum below 1")]
    ImpossibleShares {
        /// The share asked for `dev`.
        dev: f64,
        /// The share asked for `test`.
        test: f64,
    },
    /// Scenes or joined utterances cannot be drawn from their settings.
    #[error(transparent)]
    Setting(#[from] BadSetting),
    /// An output would replace something.
    #[error("{} exists already; choose another --output, or remove it first", path.display())]
    Occupied {
        /// The output.
        path: PathBuf,
    },
    /// An output could not be written.
    #[error("cannot write {}: {cause}", path.display())]
    Unwritable {
        /// The file or folder.
        path: PathBuf,
        /// What the operating system reported.
        cause: io::Error,
    },
    /// A recording could not be decoded.
    #[error(transparent)]
    Audio(#[from] otolith_audio::Error),
    /// A recording's command could not be started.
    #[error("cannot run `{command}`: {cause}")]
    CannotRun {
        /// The command line.
        command: String,
        /// What the operating system reported.
        cause: io::Error,
    },
    /// A recording's command ended in failure.
    #[error("`{command}` failed ({status})")]
    CommandFailed {
        /// The command line.
        command: String,
        /// How it ended.
        status: ExitStatus,
    },
    /// A recording ends before an utterance in it does.
    #[error("`{id}` runs {span}, past the end of {audio}; check its times")]
    PastTheEnd {
        /// The utterance.
        id: String,
        /// Its times.
        span: Span,
        /// Its recording.
        audio: AudioSource,
    },
}

impl Error {
    pub(crate) fn unreadable(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Unreadable { path: path.into(), cause }
    }

    pub(crate) fn unwritable(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Unwritable { path: path.into(), cause }
    }

    pub(crate) fn unsuitable(path: &Path, problem: impl Into<String>) -> Self {
        Self::Unsuitable { path: path.into(), problem: problem.into() }
    }
}
