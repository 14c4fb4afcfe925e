//! Writes a data set in the format of another tool.

pub(crate) mod kaldi;
mod lhotse;
mod nemo;
mod sheet;

use std::io::{self, Write};
use std::path::Path;

use serde::Serialize;

use crate::data_set::DataSet;
use crate::measure::{Extent, measure};
use crate::output::{Draft, Report, Written};
use crate::text_file::has_extension;
use crate::{AudioSource, Error, Utterance, manifest, relocate, summarize};

/// What [`export`] writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// A Kaldi data directory.
    Kaldi,
    /// A JSONL manifest with NeMo's keys.
    Nemo,
    /// A folder with Lhotse's `recordings.jsonl.gz` and `supervisions.jsonl.gz`.
    Lhotse,
    /// A spreadsheet with commas.
    Csv,
    /// A spreadsheet with tabs.
    Tsv,
}

impl Format {
    /// The format that an output's extension implies. With none, it is a Kaldi data directory.
    pub fn of(output: &Path) -> Option<Self> {
        match output.extension() {
            None => Some(Self::Kaldi),
            Some(_) if manifest::is_manifest(output) => Some(Self::Nemo),
            Some(_) if has_extension(output, &["csv"]) => Some(Self::Csv),
            Some(_) if has_extension(output, &["tsv"]) => Some(Self::Tsv),
            Some(_) => None,
        }
    }
}

/// Writes the data set at `path` to the new file or folder `output`, with absolute audio paths.
///
/// Other tables and keys go along. Commands run only for Lhotse's durations, if `allow_commands` is set.
///
/// # Errors
///
/// If `output` is taken, the format cannot hold a command, or it needs a duration that cannot be measured.
pub fn export(path: &Path, output: &Path, format: Format, allow_commands: bool) -> Result<Report, Error> {
    let draft = Draft::new(output)?;
    let data = DataSet::read(path)?;
    let files = || single_files(&data.utterances, path);
    let extents = || extents(&data.utterances, allow_commands, path);
    match format {
        Format::Kaldi => kaldi::write(&data, data.utterances.iter().collect(), &draft.path()),
        Format::Nemo => nemo::write(&data, &audio_files(&data.utterances, path)?, &extents()?, &draft.path()),
        Format::Lhotse => lhotse::write(&data, &extents()?, &draft.path()),
        Format::Csv => sheet::write(&data, &files()?, b',', &draft.path()),
        Format::Tsv => sheet::write(&data, &files()?, b'\t', &draft.path()),
    }?;
    draft.commit()?;
    Ok(Report { written: vec![Written::new(output.into(), &data.utterances)], notes: data.notes })
}

/// The files of each utterance.
fn audio_files(utterances: &[Utterance], path: &Path) -> Result<Vec<Vec<String>>, Error> {
    let files = |utterance: &Utterance| match &utterance.audio {
        command @ AudioSource::Command { .. } => {
            let problem =
                format!("`{}` is {command}, which only the kaldi and lhotse formats can hold", utterance.id);
            Err(Error::unsuitable(path, problem))
        }
        audio => audio.files().iter().map(|file| relocate::file(file)).collect(),
    };
    utterances.iter().map(files).collect()
}

fn single_files(utterances: &[Utterance], path: &Path) -> Result<Vec<String>, Error> {
    if let Some(Utterance { id, .. }) = utterances.iter().find(|utterance| utterance.audio.files().len() > 1)
    {
        let problem =
            format!("`{id}` is several files, which only the kaldi, nemo and lhotse formats can hold");
        return Err(Error::unsuitable(path, problem));
    }
    Ok(audio_files(utterances, path)?.concat())
}

fn extents(utterances: &[Utterance], allow_commands: bool, path: &Path) -> Result<Vec<Extent>, Error> {
    let (mut extents, mut problems) = (Vec::new(), Vec::new());
    for measured in measure(utterances, allow_commands) {
        match measured {
            Ok(extent) => extents.push(extent),
            Err(problem) => problems.push(problem),
        }
    }
    if problems.is_empty() {
        return Ok(extents);
    }
    let problem =
        format!("this format needs every duration, so fix or remove these:\n{}", summarize(&problems));
    Err(Error::unsuitable(path, problem))
}

fn write_json_lines(
    file: &mut dyn Write,
    records: impl IntoIterator<Item = impl Serialize>,
) -> io::Result<()> {
    records.into_iter().try_for_each(|record| {
        serde_json::to_writer(&mut *file, &record)?;
        writeln!(file)
    })
}

/// Drops the noise that adding and subtracting times leaves, far below one sample.
fn tidy(seconds: f64) -> f64 {
    (seconds * 1e8).round() / 1e8
}
