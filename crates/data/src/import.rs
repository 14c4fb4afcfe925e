//! Turns corpora, laid out as their makers publish them, into Kaldi data directories.

mod common_voice;
mod lhotse;
mod librispeech;
mod ljspeech;
mod sheet;
mod sphinx;

use std::collections::HashSet;
use std::fmt;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::data_set::DataSet;
use crate::export::kaldi;
use crate::naming::{self, Clip};
use crate::output::{Draft, Report, Written};
use crate::text_file::has_extension;
use crate::{Error, is_data};

/// LibriSpeech's transcripts lie this deep in the folder that its archives are unpacked into.
const MAX_INDEX_DEPTH: usize = 5;

/// How a corpus is laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Layout {
    /// `<subset>/<reader>/<chapter>/` with FLAC files and a `.trans.txt`.
    LibriSpeech,
    /// `train.tsv`, `dev.tsv` and `test.tsv` beside `clips/`.
    CommonVoice,
    /// `metadata.csv`, with bars between its fields, beside `wavs/`.
    LjSpeech,
    /// `etc/*.transcription` and `etc/*.fileids` beside `wav/`, as in AN4.
    Sphinx,
    /// Manifests of recordings and supervisions, or of cuts.
    Lhotse,
    /// A CSV or TSV file of audio files and their text.
    Sheet,
}

/// A corpus, or one of its splits.
struct Part {
    /// Where it would be if each part were a file. This gives it its name.
    place: PathBuf,
    /// Whether it gets a folder of its own even if it is the only part.
    is_split: bool,
    data: DataSet,
}

impl Part {
    /// A path whose stem is the part's name, even if that has a dot or its place is `..`.
    fn as_file(&self) -> PathBuf {
        let named = self.place.file_name().is_none().then(|| self.place.canonicalize().ok()).flatten();
        named.as_ref().unwrap_or(&self.place).with_added_extension("part")
    }
}

impl Layout {
    const CORPORA: [Self; 5] =
        [Self::LibriSpeech, Self::CommonVoice, Self::LjSpeech, Self::Sphinx, Self::Lhotse];

    /// Whether `file` lists utterances in this layout.
    fn is_index(self, file: &Path) -> bool {
        match self {
            Self::LibriSpeech => librispeech::is_index(file),
            Self::CommonVoice => common_voice::is_index(file),
            Self::LjSpeech => ljspeech::is_index(file),
            Self::Sphinx => sphinx::is_index(file),
            Self::Lhotse => lhotse::is_index(file),
            Self::Sheet => has_extension(file, &["csv", "tsv"]),
        }
    }

    fn read(self, source: &Path, indexes: &[PathBuf]) -> Result<Vec<Part>, Error> {
        let each = |read: fn(&Path) -> Result<Part, Error>| indexes.iter().map(|index| read(index)).collect();
        match self {
            Self::LibriSpeech => librispeech::read(source, indexes),
            Self::CommonVoice => common_voice::read(indexes),
            Self::LjSpeech => each(ljspeech::read),
            Self::Sphinx => each(sphinx::read),
            Self::Lhotse => lhotse::read(indexes),
            Self::Sheet => sheet::read(indexes),
        }
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::LibriSpeech => "LibriSpeech",
            Self::CommonVoice => "Common Voice",
            Self::LjSpeech => "LJSpeech",
            Self::Sphinx => "Sphinx",
            Self::Lhotse => "Lhotse",
            Self::Sheet => "CSV or TSV",
        })
    }
}

/// Writes the corpus at `source` to the new folder `output`, as a Kaldi data directory or one for each split.
///
/// `source` is a folder, or one file that lists utterances. Without a `layout`, the files decide it.
/// The audio stays where it is, and no command is run.
///
/// # Errors
///
/// If `output` is taken, the layout is unknown or ambiguous, or a line breaks its rules.
pub fn import(source: &Path, output: &Path, layout: Option<Layout>) -> Result<Report, Error> {
    let draft = Draft::new(output)?;
    let (layout, indexes) = find_indexes(source, layout)?;
    let mut parts = layout.read(source, &indexes)?;

    let mut report = Report::default();
    for Part { place, data, .. } in &mut parts {
        report.notes.append(&mut data.notes);
        if data.utterances.is_empty() {
            report.notes.insert(format!("left out {}, which has no utterances", place.display()));
        }
    }
    parts.retain(|part| !part.data.utterances.is_empty());
    if parts.is_empty() {
        let reasons: String = report.notes.iter().map(|note| format!("; {note}")).collect();
        return Err(Error::unsuitable(source, format!("there is nothing to import{reasons}")));
    }

    let is_nested = parts.len() > 1 || (parts[0].is_split && source.is_dir());
    let places: Vec<_> = parts.iter().map(Part::as_file).collect();
    for (Part { data, .. }, name) in parts.iter().zip(ids_of(&places)) {
        let within = |folder: &Path| if is_nested { folder.join(&name) } else { folder.into() };
        check_ids(data, source)?;
        kaldi::write(data, data.utterances.iter().collect(), &within(&draft.path()))?;
        report.notes.extend(missing_audio(data).into_iter().chain(data.lookalike_speakers()));
        report.written.push(Written::new(within(output), &data.utterances));
    }
    draft.commit()?;
    Ok(report)
}

fn find_indexes(source: &Path, layout: Option<Layout>) -> Result<(Layout, Vec<PathBuf>), Error> {
    let is_file = !source.metadata().map_err(Error::unreadable(source))?.is_dir();
    if let Some(layout) = layout.filter(|_| is_file) {
        return Ok((layout, vec![source.into()]));
    }
    let candidates: Vec<_> = files_within(source, MAX_INDEX_DEPTH, &["clips", "wavs"])
        .filter(|file| !has_extension(file, otolith_audio::EXTENSIONS))
        .collect();
    let find = |layout: Layout| {
        let indexes: Vec<_> = candidates.iter().filter(|file| layout.is_index(file)).cloned().collect();
        (!indexes.is_empty()).then_some((layout, indexes))
    };
    if let Some(layout) = layout {
        let problem = || format!("it has no {layout} files; name the corpus's folder, or another --format");
        return find(layout).ok_or_else(|| Error::unsuitable(source, problem()));
    }

    // Corpora have CSV and TSV files of their own, so a sheet is the last resort.
    let mut found = Layout::CORPORA.into_iter().filter_map(find);
    let problem = match (found.next().or_else(|| find(Layout::Sheet)), found.next()) {
        (Some(only), None) => return Ok(only),
        (Some((one, _)), Some((other, _))) => {
            format!("it has both {one} and {other} files; choose with --format")
        }
        _ if is_data(source) => {
            "it is a data set already; use it as it is, or convert it with `data export`".into()
        }
        _ => {
            let corpora = Layout::CORPORA.map(|layout| layout.to_string()).join(", ");
            format!(
                "its layout is none of {corpora}; list its audio files and their text in a CSV or TSV file"
            )
        }
    };
    Err(Error::unsuitable(source, problem))
}

/// The files at or under `path`, in order, except hidden ones and those in a `skipped` folder.
pub(crate) fn files_within(path: &Path, depth: usize, skipped: &[&str]) -> impl Iterator<Item = PathBuf> {
    let is_wanted = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(name.starts_with('.') || skipped.contains(&&*name))
    };
    let walk = WalkDir::new(path).max_depth(depth).follow_links(true).sort_by_file_name();
    let entries = walk.into_iter().filter_entry(is_wanted).flatten();
    entries.filter(|entry| entry.file_type().is_file()).map(DirEntry::into_path)
}

/// A unique id for each file: its stem, after the folders that set it apart.
pub(crate) fn ids_of(files: &[PathBuf]) -> impl Iterator<Item = String> + use<> {
    let clips: Vec<_> = files.iter().map(|file| Clip { id: None, file, start: 0.0 }).collect();
    naming::name(&clips).into_iter().map(|name| name.utterance)
}

fn stem(file: &Path) -> &str {
    file.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default()
}

fn check_ids(data: &DataSet, source: &Path) -> Result<(), Error> {
    let mut ids = HashSet::new();
    match data.utterances.iter().find(|utterance| utterance.id.is_empty() || !ids.insert(&utterance.id)) {
        Some(repeat) => {
            let problem = format!("the id `{}` is empty or listed twice; rename or remove one", repeat.id);
            Err(Error::unsuitable(source, problem))
        }
        None => Ok(()),
    }
}

fn missing_audio(data: &DataSet) -> Option<String> {
    let mut missing = (data.utterances.iter().map(|utterance| &utterance.audio))
        .filter(|audio| audio.files().iter().any(|path| !path.is_file()));
    let first = missing.next()?;
    Some(format!("the audio of {} utterance(s) is missing, such as {first}", missing.count() + 1))
}
