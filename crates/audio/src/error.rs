//! What can go wrong, worded for the person who supplied the file.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use symphonia::core::errors::Error as SymphoniaError;

use crate::limits::MAX_AMPLITUDE;

/// Why a recording could not be read, or not all of it.
///
/// In every variant `name` is the path, or the name given to a reader. `convert` is a shell
/// pipeline that gets the recording in through ffmpeg.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are described above and by the messages")]
pub enum Error {
    /// The operating system could not open or read the input.
    #[error("cannot read {name}: {cause}")]
    Io { name: String, cause: io::Error },
    /// The input has no bytes at all.
    #[error("{name} is empty (0 bytes); check the step that wrote it")]
    Empty { name: String },
    /// The input is not a recording.
    #[error("{name} is not audio: {reason}; check that it is the file you meant")]
    NotAudio { name: String, reason: &'static str },
    /// The input is a recording, in a container or codec that has no decoder here.
    #[error("{name}: {format} is not supported; convert it with: {convert}")]
    Unsupported { name: String, format: String, convert: String },
    /// The input ends early. Its first `readable` seconds were delivered.
    #[error("{name} is cut off {}; copy or download it again", cut_point(*readable, *expected))]
    CutOff { name: String, readable: f64, expected: Option<f64> },
    /// The input breaks the rules of its format. Whatever could be decoded was delivered.
    #[error("{name} is damaged: {detail}; copy it again, or try: {convert}")]
    Damaged { name: String, detail: String, convert: String },
    /// Samples are too large to compute with, from `first` seconds on. They were delivered as 0.
    #[error(
        "{name} has samples beyond {MAX_AMPLITUDE:e}, first at {first:.2} s, which became silence; \
         write it again with samples from -1 to 1"
    )]
    TooLoud { name: String, first: f64 },
    /// The sample rate or the number of channels is outside the limits.
    #[error("{name}: a {quantity} of {value} is outside the limits; use {min} to {max}")]
    OverLimit { name: String, quantity: &'static str, value: u64, min: u64, max: u64 },
    /// [`Channels::One`](crate::Channels::One) named a channel that the recording lacks.
    #[error("{name} has {channels} channel(s), so no channel {} (counting from 1)", index.saturating_add(1))]
    NoSuchChannel { name: String, index: usize, channels: usize },
}

fn cut_point(readable: f64, expected: Option<f64>) -> String {
    match expected {
        Some(expected) => format!("after {readable:.2} s of {expected:.2} s"),
        None if readable > 0.0 => format!("after {readable:.2} s"),
        None => "before its first sample".into(),
    }
}

/// An [`Error`] as seen by code that does not know which input it is reading.
#[derive(Debug)]
pub(crate) enum Fault {
    Io(io::Error),
    Empty,
    NotAudio(&'static str),
    Unsupported(String),
    CutOff { readable: f64, expected: Option<f64> },
    Damaged(String),
    TooLoud { first: f64 },
    OverLimit { quantity: &'static str, value: u64, min: u64, max: u64 },
    NoSuchChannel { index: usize, channels: usize },
}

impl Fault {
    /// An early end, before the timeline has said how far it got.
    pub const CUT_OFF: Self = Self::CutOff { readable: 0.0, expected: None };

    pub fn damaged(detail: impl Into<String>) -> Self {
        Self::Damaged(detail.into())
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::CUT_OFF,
            _ => Self::Io(error),
        }
    }
}

impl From<SymphoniaError> for Fault {
    fn from(error: SymphoniaError) -> Self {
        match error {
            SymphoniaError::IoError(error) => error.into(),
            SymphoniaError::Unsupported(feature) => Self::Unsupported(format!("its encoding ({feature})")),
            SymphoniaError::DecodeError(detail) => Self::damaged(detail),
            other => Self::damaged(other.to_string()),
        }
    }
}

/// Runs library code on untrusted bytes, so that one bad file cannot end a run over many.
pub(crate) fn contain_panic<T>(work: impl FnOnce() -> Result<T, Fault>) -> Result<T, Fault> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(Fault::damaged("the decoder gave up on it")))
}

/// How messages refer to an input.
pub(crate) struct Label {
    name: String,
    /// The input as one shell word.
    argument: String,
}

impl Label {
    pub fn of_path(path: &Path) -> Self {
        let name = path.display().to_string();
        // ffmpeg would take these for an option or a protocol.
        let ambiguous = path.is_relative() && (name.starts_with('-') || name.contains(':'));
        let prefix = if ambiguous { "./" } else { "" };
        Self { argument: format!("'{prefix}{}'", name.replace('\'', r"'\''")), name }
    }

    pub fn of_reader(name: &str) -> Self {
        Self { name: name.into(), argument: "FILE".into() }
    }

    pub fn error(&self, fault: Fault) -> Error {
        let name = self.name.clone();
        let convert = format!("ffmpeg -i {} -f wav - | otolith transcribe -", self.argument);
        match fault {
            Fault::Io(cause) => Error::Io { name, cause },
            Fault::Empty => Error::Empty { name },
            Fault::NotAudio(reason) => Error::NotAudio { name, reason },
            Fault::Unsupported(format) => Error::Unsupported { name, format, convert },
            Fault::CutOff { readable, expected } => Error::CutOff { name, readable, expected },
            Fault::Damaged(detail) => Error::Damaged { name, detail, convert },
            Fault::TooLoud { first } => Error::TooLoud { name, first },
            Fault::OverLimit { quantity, value, min, max } => {
                Error::OverLimit { name, quantity, value, min, max }
            }
            Fault::NoSuchChannel { index, channels } => Error::NoSuchChannel { name, index, channels },
        }
    }
}
