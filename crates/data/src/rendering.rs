//! Writes a Kaldi data directory whose audio is new, with a record of how each utterance was made.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use otolith_audio::{AudioFormat, AudioSpec, AudioWriter};
use rayon::prelude::*;
use serde_json::Value;

use crate::data_set::DataSet;
use crate::export::kaldi;
use crate::output::{Draft, Written};
use crate::{AudioSource, Error, Utterance};

/// How many utterances are handed to the threads at a time. Each holds the audio of only one.
const BATCH: usize = 256;
/// The characters of an id that name its files, counted from its end, where its number is.
const MAX_NAME: usize = 60;

/// A data directory in the making.
pub struct Rendering<'a> {
    pub draft: Draft,
    /// Where the draft will be.
    pub target: &'a Path,
    pub format: AudioFormat,
    pub rate: u32,
}

/// An utterance whose audio is on the disk.
pub struct Made {
    pub utterance: Utterance,
    /// Its value in each further table, by the table's name.
    pub tables: Vec<(String, String)>,
    pub record: Value,
}

impl Rendering<'_> {
    /// Makes an utterance of each job in parallel, lists their records in the file `records`, and moves the
    /// directory into place.
    pub fn write<Job: Send>(
        self,
        records: &str,
        mut jobs: impl Iterator<Item = Job>,
        make: impl Fn(&Self, Job) -> Result<Made, Error> + Sync,
    ) -> Result<Written, Error> {
        let records_path = self.draft.path().join(records);
        let unwritable = || Error::unwritable(&records_path);
        let mut records = BufWriter::new(create(&records_path).map_err(unwritable())?);
        let mut data = DataSet::default();
        while let batch = jobs.by_ref().take(BATCH).collect::<Vec<_>>()
            && !batch.is_empty()
        {
            for made in batch.into_par_iter().map(|job| make(&self, job)).collect::<Vec<_>>() {
                let Made { utterance, tables, record } = made?;
                writeln!(records, "{record}").map_err(unwritable())?;
                for (table, value) in tables {
                    data.tables.entry(table).or_default().insert(utterance.id.clone(), value);
                }
                data.add_talker_texts(&utterance);
                data.utterances.push(utterance);
            }
        }
        records.flush().map_err(unwritable())?;
        drop(records);
        kaldi::write(&data, data.utterances.iter().collect(), &self.draft.path())?;
        self.draft.commit()?;
        Ok(Written::new(self.target.into(), &data.utterances))
    }

    /// Writes `[channel][sample]`, and says where it will be.
    pub fn save(&self, folder: &str, name: &str, channels: &[Vec<f32>]) -> Result<AudioSource, Error> {
        let spec = AudioSpec { format: self.format, rate: self.rate, channels: channels.len() };
        let relative = PathBuf::from(folder).join(format!("{name}.{}", spec.format.extension()));
        let write = || {
            let mut writer = AudioWriter::new(create(&self.draft.path().join(&relative))?, spec)?;
            writer.write(channels)?;
            writer.finish()
        };
        let path = self.target.join(&relative);
        write().map_err(Error::unwritable(&path))?;
        Ok(AudioSource::File(path))
    }
}

/// The id of one of `count` utterances. Kaldi wants it to start with its speaker.
pub fn numbered_id(speaker: &str, index: usize, count: usize) -> String {
    let digits = count.to_string().len().max(6);
    format!("{speaker}-{:0digits$}", index + 1)
}

/// An id as a name that any file system takes.
pub fn file_name(id: &str) -> String {
    let kept = id.chars().skip(id.chars().count().saturating_sub(MAX_NAME));
    kept.map(|character| if character.is_alphanumeric() || character == '-' { character } else { '_' })
        .collect()
}

fn create(path: &Path) -> std::io::Result<File> {
    path.parent().map(fs::create_dir_all).transpose()?;
    File::create_new(path)
}
