//! Writes scenes as a Kaldi data directory.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use fastrand::Rng;
use otolith_audio::{AudioFormat, AudioSpec, AudioWriter};
use rayon::prelude::*;
use serde_json::Value;

use super::stage::Stage;
use super::{Scene, Settings, Simulator, sources};
use crate::data_set::DataSet;
use crate::export::kaldi;
use crate::naming::without_whitespace;
use crate::output::{Draft, Report, Written};
use crate::{AudioSource, Error, Utterance, relocate};

const RECORDS: &str = "scenes.jsonl";
/// How many scenes are handed to the threads at a time. Each holds the audio of only one.
const BATCH: usize = 256;
/// The characters of an id that name its files, counted from its end, where its number is.
const MAX_NAME: usize = 60;

/// What [`write()`] makes, beyond what the [`Settings`] say.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Options {
    /// Whether the talkers are in a room, or only added up.
    pub in_rooms: bool,
    /// How many scenes. `None` is one for each utterance.
    pub count: Option<usize>,
    /// Decides all that is drawn.
    pub seed: u64,
    /// In hertz. `None` is the commonest rate of the utterances.
    pub rate: Option<u32>,
    /// The kind of audio files.
    pub format: AudioFormat,
    /// Whether to write each talker alone as well.
    pub images: bool,
    /// Whether audio may come from shell commands.
    pub allow_commands: bool,
}

/// Writes scenes made of the data set at `path` into the new folder `output`, and tells `progress` how
/// many there will be each time that one is done. A seed gives the same scenes on any number of threads.
///
/// Each utterance is the first talker once before any is so again.
///
/// # Errors
///
/// If a setting is wrong, `output` is taken, there are fewer speakers than talkers, or audio cannot be used.
pub fn write(
    path: &Path,
    output: &Path,
    settings: &Settings,
    options: Options,
    progress: impl Fn(usize) + Sync,
) -> Result<Report, Error> {
    settings.check()?;
    let draft = Draft::new(output)?;
    let mut notes = BTreeSet::new();
    let (sources, speakers) = sources::read(path, settings.talkers[1], options.allow_commands, &mut notes)?;
    let (rate, count) = (
        options.rate.unwrap_or_else(|| sources::commonest_rate(&sources)),
        options.count.unwrap_or(sources.len()),
    );
    let simulator =
        options.in_rooms.then(|| Simulator::new(settings, rate, options.allow_commands)).transpose()?;
    let stage = Stage { path, settings, sources, speakers, simulator, rate };
    let job = Job { stage, options, count, folder: draft.path(), target: output.into() };

    let mut rng = Rng::with_seed(options.seed);
    let mut order: Vec<_> = (0..job.stage.sources.len()).collect();
    rng.shuffle(&mut order);
    let records_path = job.folder.join(RECORDS);
    let unwritable = || Error::unwritable(&records_path);
    let mut records = BufWriter::new(create(&records_path).map_err(unwritable())?);
    let mut data = DataSet::default();
    for start in (0..count).step_by(BATCH) {
        let batch: Vec<_> = (start..count.min(start + BATCH)).map(|index| (index, rng.fork())).collect();
        let make = |(index, mut rng): (usize, Rng)| {
            job.make(index, order[index % order.len()], &mut rng).inspect(|_| progress(count))
        };
        for made in batch.into_par_iter().map(make).collect::<Vec<_>>() {
            let Made { utterance, images, record } = made?;
            writeln!(records, "{record}").map_err(unwritable())?;
            for (image, talker) in images.into_iter().zip(1..) {
                data.tables
                    .entry(format!("spk{talker}.scp"))
                    .or_default()
                    .insert(utterance.id.clone(), image);
            }
            data.add_talker_texts(&utterance);
            data.utterances.push(utterance);
        }
    }
    records.flush().map_err(unwritable())?;
    drop(records);
    kaldi::write(&data, data.utterances.iter().collect(), &job.folder)?;
    draft.commit()?;
    Ok(Report { written: vec![Written::new(output.into(), &data.utterances)], notes })
}

struct Job<'a> {
    stage: Stage<'a>,
    options: Options,
    count: usize,
    /// Where the files are written, and where they will be.
    folder: PathBuf,
    target: PathBuf,
}

/// A scene whose audio is on the disk.
struct Made {
    utterance: Utterance,
    /// Each talker's value in an `.scp` table.
    images: Vec<String>,
    record: Value,
}

impl Job<'_> {
    fn make(&self, index: usize, first: usize, rng: &mut Rng) -> Result<Made, Error> {
        let take = self.stage.take(first, rng)?;
        let (talkers, Scene { mixture, images }) = (&take.talkers, &take.scene);
        let most = self.stage.settings.talkers[1];

        let speaker = talkers.iter().map(|talker| talker.speaker.as_deref()).collect::<Option<Vec<_>>>();
        let speaker = speaker.map(|names| without_whitespace(&names.join("_")));
        // Kaldi wants an id to start with its speaker.
        let digits = self.count.to_string().len().max(6);
        let id = format!("{}-{:0digits$}", speaker.as_deref().unwrap_or("scene"), index + 1);
        let name = file_name(&id);
        let save_image = |(image, talker): (&Vec<f32>, usize)| {
            let name = if most == 1 { name.clone() } else { format!("{name}-{talker}") };
            relocate::scp_value(&self.save("images", &name, std::slice::from_ref(image))?)
        };
        let images = images.iter().zip(1..).filter(|_| self.options.images).map(save_image);

        let texts: Vec<_> = talkers.iter().flat_map(|talker| talker.transcripts()).cloned().collect();
        let (text, talker_texts) =
            if most == 1 { (texts.into_iter().next(), Vec::new()) } else { (None, texts) };
        let language = talkers[0].language.clone();
        let language =
            language.filter(|_| talkers.iter().all(|talker| talker.language == talkers[0].language));
        let audio = self.save("audio", &name, mixture)?;
        Ok(Made {
            images: images.collect::<Result<_, _>>()?,
            record: take.record(&id),
            utterance: Utterance { text, talker_texts, speaker, language, ..Utterance::whole(&id, audio) },
        })
    }

    /// Writes `[channel][sample]`, and says where it will be.
    fn save(&self, folder: &str, name: &str, channels: &[Vec<f32>]) -> Result<AudioSource, Error> {
        let spec = AudioSpec { format: self.options.format, rate: self.stage.rate, channels: channels.len() };
        let relative = Path::new(folder).join(format!("{name}.{}", spec.format.extension()));
        let write = || {
            let mut writer = AudioWriter::new(create(&self.folder.join(&relative))?, spec)?;
            writer.write(channels)?;
            writer.finish()
        };
        let path = self.target.join(&relative);
        write().map_err(Error::unwritable(&path))?;
        Ok(AudioSource::File(path))
    }
}

/// An id as a name that any file system takes.
fn file_name(id: &str) -> String {
    let kept = id.chars().skip(id.chars().count().saturating_sub(MAX_NAME));
    kept.map(|character| if character.is_alphanumeric() || character == '-' { character } else { '_' })
        .collect()
}

fn create(path: &Path) -> std::io::Result<File> {
    path.parent().map(fs::create_dir_all).transpose()?;
    File::create_new(path)
}
