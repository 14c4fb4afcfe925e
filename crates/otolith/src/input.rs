//! Turns files, folders and data sets into the recordings to transcribe.

mod coherence;
mod excerpt;
mod ids;
mod microphones;
mod rooms;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io, slice};

use otolith_data::{AudioSource, Utterance};
use walkdir::WalkDir;

pub(crate) use self::coherence::microphones_in;

/// Where a recording's audio comes from.
#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    /// An audio or video file.
    File(PathBuf),
    /// Several files that are the channels of one recording, such as one for each microphone.
    Files(Vec<PathBuf>),
    /// Standard input.
    Stdin,
    /// A shell command that writes audio to its standard output.
    Command {
        /// The command line.
        command: String,
        /// The folder to run it in.
        directory: PathBuf,
    },
    /// Mono audio in memory.
    Samples {
        /// From -1 to 1.
        samples: Arc<[f32]>,
        /// Samples per second.
        rate: u32,
    },
}

impl Source {
    /// The files that it names, if any.
    pub fn files(&self) -> &[PathBuf] {
        match self {
            Self::File(path) => slice::from_ref(path),
            Self::Files(paths) => paths,
            Self::Stdin | Self::Command { .. } | Self::Samples { .. } => &[],
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(_) | Self::Files(_) => AudioSource::Files(self.files().into()).fmt(f),
            Self::Stdin => f.write_str("standard input"),
            Self::Command { command, .. } => write!(f, "the output of `{command}`"),
            Self::Samples { .. } => f.write_str("the audio in memory"),
        }
    }
}

/// One utterance to transcribe.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    /// The name of its transcript.
    pub id: String,
    /// Seconds from the start of the recording.
    pub start: f64,
    /// `None` is the end of the recording.
    pub end: Option<f64>,
    /// The only channel to listen to, counted from zero.
    pub channel: Option<usize>,
}

/// Audio, and the parts of it to transcribe.
#[derive(Clone, Debug, PartialEq)]
pub struct Recording {
    /// Its name in results and messages.
    pub id: String,
    /// Its audio.
    pub source: Source,
    /// Sorted by start, so that the audio is decoded once. They may overlap.
    pub parts: Vec<Part>,
}

impl Recording {
    /// The whole of a file. Its id is its name without the extension.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        let id = path.file_stem().unwrap_or(path.as_os_str()).to_string_lossy().into_owned();
        Self::whole(id, Source::File(path))
    }

    /// Mono samples from -1 to 1, at `rate` a second.
    pub fn samples(id: impl Into<String>, samples: impl Into<Arc<[f32]>>, rate: u32) -> Self {
        Self::whole(id.into(), Source::Samples { samples: samples.into(), rate })
    }

    fn whole(id: String, source: Source) -> Self {
        let parts = vec![Part { id: id.clone(), start: 0.0, end: None, channel: None }];
        Self { id, source, parts }
    }
}

/// Why an input, or one recording in it, cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },

    #[error("{} holds no recordings; give audio or video files, or a folder or data set that has some", path.display())]
    Empty { path: PathBuf },

    #[error(
        "{}: recording '{recording}' is the shell command `{command}`; pass --allow-commands if you trust it",
        path.display()
    )]
    CommandRefused { path: PathBuf, recording: String, command: String },

    #[error("standard input can be read only once; give - once")]
    StdinTwice,

    #[error(transparent)]
    Data(#[from] otolith_data::Error),
}

/// Lists the recordings in files, folders, Kaldi data directories, JSONL manifests and `-` (standard
/// input), in the order given. A bad input yields an error in its place. No audio is decoded.
///
/// Ids are made unique: `a/x.wav` and `b/x.wav` become `a-x` and `b-x`, `x.wav` and `x.mp3` keep their
/// extensions, and anything else that repeats gets `~2`, `~3` and so on.
pub fn collect(paths: &[PathBuf], allow_commands: bool) -> Vec<Result<Recording, Error>> {
    with_unique_ids(find(paths, allow_commands))
}

/// Like [`collect`], but mono files that are the microphones of an array become one recording.
///
/// They can be heard to share a room, and either their names differ only in a channel number
/// (`x.CH1.wav`, `take_mic2.flac`), or they are all of the inputs and of one length.
pub fn collect_arrays(paths: &[PathBuf], allow_commands: bool) -> Vec<Result<Recording, Error>> {
    with_unique_ids(microphones::join(find(paths, allow_commands)))
}

struct Found {
    recording: Result<Recording, Error>,
    is_from_data: bool,
}

fn find(paths: &[PathBuf], allow_commands: bool) -> Vec<Found> {
    let mut found = Vec::new();
    let mut stdin_taken = false;
    for path in paths {
        let is_stdin = path.as_os_str() == "-";
        let is_data = !is_stdin && otolith_data::is_data(path);
        let mut recordings = if is_stdin {
            let repeated = std::mem::replace(&mut stdin_taken, true);
            vec![if repeated {
                Err(Error::StdinTwice)
            } else {
                Ok(Recording::whole("stdin".into(), Source::Stdin))
            }]
        } else if is_data {
            in_data(path, allow_commands)
        } else {
            match path.metadata() {
                Ok(folder) if folder.is_dir() => in_folder(path),
                Ok(_) => vec![Ok(Recording::file(path))],
                Err(cause) => vec![Err(Error::Unreadable { path: path.clone(), cause })],
            }
        };
        if recordings.is_empty() {
            recordings.push(Err(Error::Empty { path: path.clone() }));
        }
        found.extend(recordings.into_iter().map(|recording| Found { recording, is_from_data: is_data }));
    }
    found
}

fn with_unique_ids(mut found: Vec<Found>) -> Vec<Result<Recording, Error>> {
    let (mut named, mut loose) = (Vec::new(), Vec::new());
    for Found { recording, is_from_data } in &mut found {
        if *is_from_data { &mut named } else { &mut loose }.extend(recording);
    }
    ids::make_unique(named, loose);
    found.into_iter().map(|found| found.recording).collect()
}

fn in_folder(folder: &Path) -> Vec<Result<Recording, Error>> {
    let is_hidden = |entry: &walkdir::DirEntry| entry.file_name().as_encoded_bytes().starts_with(b".");
    WalkDir::new(folder)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry))
        .filter_map(|entry| match entry {
            Ok(entry) => (entry.file_type().is_file() && is_media(entry.path()))
                .then(|| Ok(Recording::file(entry.into_path()))),
            Err(error) => {
                let path = error.path().unwrap_or(folder).to_owned();
                // Link loops have no I/O error, and a broken link matters only if it is named like audio.
                let cause = error.into_io_error()?;
                (path.is_dir() || is_media(&path)).then_some(Err(Error::Unreadable { path, cause }))
            }
        })
        .collect()
}

/// A file named like audio counts even if it is not, so that a damaged recording is reported.
fn is_media(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    otolith_audio::EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
        || otolith_audio::looks_like_media(path)
}

fn in_data(path: &Path, allow_commands: bool) -> Vec<Result<Recording, Error>> {
    let permit = |recording: Recording| match recording.source {
        Source::Command { command, .. } if !allow_commands => {
            Err(Error::CommandRefused { path: path.into(), recording: recording.id, command })
        }
        _ => Ok(recording),
    };
    match otolith_data::load(path) {
        Ok(utterances) => group_by_recording(utterances).into_iter().map(permit).collect(),
        Err(error) => vec![Err(error.into())],
    }
}

fn group_by_recording(utterances: Vec<Utterance>) -> Vec<Recording> {
    let mut recordings = Vec::new();
    let mut positions = HashMap::new();
    for Utterance { id, recording, audio, span, channel, .. } in utterances {
        let position = *positions.entry(recording).or_insert_with_key(|recording| {
            let source = match audio {
                AudioSource::File(path) => Source::File(path),
                AudioSource::Files(paths) => Source::Files(paths),
                AudioSource::Command { command, directory } => Source::Command { command, directory },
            };
            recordings.push(Recording { id: recording.clone(), source, parts: Vec::new() });
            recordings.len() - 1
        });
        let (start, end) = span.map_or((0.0, None), |span| (span.start, span.end));
        recordings[position].parts.push(Part { id, start, end, channel });
    }
    for recording in &mut recordings {
        recording.parts.sort_by(|a, b| a.start.total_cmp(&b.start));
    }
    recordings
}
