//! Where results go: one document for the run, or a folder with one for each recording.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use otolith::align::Alignment;
use otolith::format::Writer;
use otolith::{Event, Format, Recording};

use crate::console::{self, UsageError};
use crate::file::{self, OutputFile};
use crate::protected::Protected;

/// Leaves room for a number and an extension within the usual limit of 255.
const LONGEST_STEM_BYTES: usize = 230;

pub enum Output {
    Single(Document),
    Folder(Folder),
}

impl Output {
    /// Checks everything that can be checked before the work starts.
    pub fn open(
        path: Option<&Path>,
        format: Option<Format>,
        recordings: &[Recording],
        protected: &Protected,
    ) -> Result<Self> {
        let path = path.filter(|path| *path != Path::new("-"));
        let format = choose_format(path, format);
        let several = recordings.len() > 1;
        let needs_folder = several && format.holds_one_recording();

        match path {
            Some(path)
                if is_folder(path) || (needs_folder && path.extension().is_none() && !path.exists()) =>
            {
                Folder::open(path, format, recordings, protected).map(Self::Folder)
            }
            _ if needs_folder => Err(UsageError(format!(
                "one {format} file cannot hold {} recordings; give a folder, as in --format {format} -o {}/",
                recordings.len(),
                if format == Format::TextGrid { "grids" } else { "subtitles" }
            ))
            .into()),
            _ => {
                path.map(|path| protected.check(path)).transpose()?;
                Document::create(path, format, several).map(Self::Single)
            }
        }
    }

    pub fn write(&mut self, event: &Event) -> Result<()> {
        match self {
            Self::Single(document) => document.write(event),
            Self::Folder(folder) => folder.write(event),
        }
    }

    /// Takes a part whole, in place of its events.
    pub fn write_alignment(&mut self, alignment: &Alignment) -> Result<()> {
        match self {
            Self::Single(document) => document.write_alignment(alignment),
            Self::Folder(folder) => {
                folder.enter(alignment.recording.as_ref().unwrap_or(&alignment.id))?;
                folder.write_current(true, |document| document.write_alignment(alignment))
            }
        }
    }

    /// Records that an input failed before the run began.
    pub fn note_failure(&mut self) {
        if let Self::Single(document) = self {
            document.has_failure = true;
        }
    }

    /// Without this call, unfinished files stay as they were.
    pub fn finish(self) -> Result<()> {
        match self {
            Self::Single(document) => document.finish(),
            Self::Folder(mut folder) => folder.finish_current(),
        }
    }
}

/// The format that was asked for, or else the one that the output's name suggests.
pub fn choose_format(path: Option<&Path>, asked: Option<Format>) -> Format {
    asked.or_else(|| Format::from_path(path.filter(|path| !is_folder(path))?)).unwrap_or_default()
}

fn is_folder(path: &Path) -> bool {
    path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator)
}

pub struct Document {
    writer: Writer<OutputFile>,
    /// `None` is standard output.
    path: Option<PathBuf>,
    has_speech: bool,
    has_failure: bool,
}

impl Document {
    fn create(path: Option<&Path>, format: Format, several: bool) -> Result<Self> {
        let file = path.map_or_else(|| Ok(OutputFile::stdout()), OutputFile::create);
        let file = file.with_context(|| cannot_write(path))?;
        let writer = if several { Writer::with_ids(format, file) } else { Writer::new(format, file) };
        Ok(Self { writer, path: path.map(PathBuf::from), has_speech: false, has_failure: false })
    }

    fn write(&mut self, event: &Event) -> Result<()> {
        self.has_speech |= matches!(event, Event::Segment(_));
        self.has_failure |= matches!(event, Event::Failed { .. });
        self.writer.write(event).with_context(|| cannot_write(self.path.as_deref()))
    }

    fn write_alignment(&mut self, alignment: &Alignment) -> Result<()> {
        self.has_speech |= !alignment.segments.is_empty();
        self.writer.write_alignment(alignment).with_context(|| cannot_write(self.path.as_deref()))
    }

    fn finish(self) -> Result<()> {
        let context = || cannot_write(self.path.as_deref());
        match self.writer.finish().with_context(context)? {
            // Silence is a result, but nothing from a damaged recording is not.
            OutputFile::Staged { target, .. } if self.has_failure && !self.has_speech => {
                if target.exists() {
                    console::note(format_args!("{} is left as it was", target.display()));
                }
                Ok(())
            }
            file => file.commit().with_context(context),
        }
    }
}

pub struct Folder {
    format: Format,
    /// The file and the number of parts of each recording, by id.
    planned: HashMap<String, (PathBuf, usize)>,
    current: Option<OpenRecording>,
}

struct OpenRecording {
    id: String,
    document: Document,
    parts_left: usize,
}

impl Folder {
    fn open(folder: &Path, format: Format, recordings: &[Recording], protected: &Protected) -> Result<Self> {
        let mut planned = HashMap::new();
        let mut taken = HashSet::new();
        for recording in recordings {
            let stem = unique_stem(&recording.id, &mut taken);
            let path = folder.join(format!("{stem}.{}", format.extension()));
            protected.check(&path)?;
            file::check_writable(&path).with_context(|| cannot_write(Some(&path)))?;
            planned.insert(recording.id.clone(), (path, recording.parts.len()));
        }
        fs::create_dir_all(folder)
            .and_then(|()| tempfile::tempfile_in(folder))
            .with_context(|| cannot_write(Some(folder)))?;
        Ok(Self { format, planned, current: None })
    }

    fn write(&mut self, event: &Event) -> Result<()> {
        match event {
            Event::Start { recording, .. } => self.enter(recording)?,
            Event::Failed { recording, .. } => self.leave_unless(recording)?,
            _ => {}
        }
        self.write_current(matches!(event, Event::End { .. }), |document| document.write(event))
    }

    fn leave_unless(&mut self, recording: &str) -> Result<()> {
        if self.current.as_ref().is_some_and(|current| current.id != recording) {
            self.finish_current()?;
        }
        Ok(())
    }

    /// Opens a recording's document, unless it has been opened before.
    fn enter(&mut self, recording: &str) -> Result<()> {
        self.leave_unless(recording)?;
        if let Some((path, parts_left)) = self.planned.remove(recording) {
            let document = Document::create(Some(&path), self.format, false)?;
            self.current = Some(OpenRecording { id: recording.into(), document, parts_left });
        }
        Ok(())
    }

    fn write_current(
        &mut self,
        ends_part: bool,
        write: impl FnOnce(&mut Document) -> Result<()>,
    ) -> Result<()> {
        let Some(current) = &mut self.current else { return Ok(()) };
        write(&mut current.document)?;
        if ends_part {
            current.parts_left = current.parts_left.saturating_sub(1);
        }
        // An empty result waits for the next event, which may say that the recording was damaged.
        if current.parts_left == 0 && current.document.has_speech {
            self.finish_current()?;
        }
        Ok(())
    }

    fn finish_current(&mut self) -> Result<()> {
        self.current.take().map_or(Ok(()), |current| current.document.finish())
    }
}

/// A file name for `id` that stays in its folder, and differs from `taken` even where case is ignored.
pub fn unique_stem(id: &str, taken: &mut HashSet<String>) -> String {
    let mut stem = id.replace(|c: char| c.is_control() || r#"/\:*?"<>|"#.contains(c), "_");
    if stem.is_empty() || stem.starts_with('.') {
        stem.insert(0, '_');
    }
    stem.truncate(stem.floor_char_boundary(LONGEST_STEM_BYTES));
    let (mut candidate, mut number) = (stem.clone(), 1);
    while !taken.insert(candidate.to_lowercase()) {
        number += 1;
        candidate = format!("{stem}~{number}");
    }
    candidate
}

fn cannot_write(path: Option<&Path>) -> String {
    crate::file::cannot_write(path.unwrap_or(Path::new("standard output")))
}

#[cfg(test)]
mod tests;
