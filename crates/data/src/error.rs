use std::io;
use std::path::PathBuf;

/// Why a data set could not be read.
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
}
