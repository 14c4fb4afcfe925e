//! Writes scenes as a Kaldi data directory.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use fastrand::Rng;
use otolith_audio::augment::energy;
use otolith_audio::{AudioFormat, AudioSpec, AudioWriter};
use rayon::prelude::*;
use serde_json::{Value, json};

use super::{Mix, Room, Scene, Settings, Simulator, Speakers};
use crate::data_set::DataSet;
use crate::export::kaldi;
use crate::naming::without_whitespace;
use crate::output::{Draft, Report, Written};
use crate::{AudioSource, Error, Measured, Utterance, check, read_samples, relocate, summarize};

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
    let (sources, speakers) = read_sources(path, settings.talkers[1], options.allow_commands, &mut notes)?;
    let (rate, count) =
        (options.rate.unwrap_or_else(|| commonest_rate(&sources)), options.count.unwrap_or(sources.len()));
    let simulator =
        options.in_rooms.then(|| Simulator::new(settings, rate, options.allow_commands)).transpose()?;
    let (folder, target) = (draft.path(), output.into());
    let job = Job { path, settings, options, sources, speakers, simulator, rate, count, folder, target };

    let mut rng = Rng::with_seed(options.seed);
    let mut order: Vec<_> = (0..job.sources.len()).collect();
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

fn read_sources(
    path: &Path,
    talkers: usize,
    allow_commands: bool,
    notes: &mut BTreeSet<String>,
) -> Result<(Vec<Measured>, Speakers), Error> {
    let checked = check(path, allow_commands)?;
    let (sources, problems) = (checked.usable, summarize(&checked.problems));
    let utterances = || sources.iter().map(|source| &source.utterance);
    let speakers = Speakers::new(utterances().map(|utterance| utterance.speaker.as_deref()));
    let unsuitable = |problem: String| Err(Error::unsuitable(path, problem.trim_end()));
    if sources.is_empty() {
        return unsuitable(format!("it has no utterance with audio and a transcript\n{problems}"));
    }
    if let Some(Utterance { id, .. }) = utterances().find(|utterance| utterance.transcripts().len() > 1) {
        return unsuitable(format!("`{id}` has several talkers already; give utterances of one each"));
    }
    if speakers.count() < talkers {
        return unsuitable(format!(
            "it has {} speaker(s), and {talkers} talkers need one each; add speakers, or lower --talkers",
            speakers.count()
        ));
    }
    if !problems.is_empty() {
        notes.insert(format!("left out the utterances with these problems:\n{problems}"));
    }
    let unnamed = utterances().filter(|utterance| utterance.speaker.is_none()).count();
    if unnamed > 0 && talkers > 1 {
        notes.insert(format!(
            "{unnamed} utterance(s) have no speaker, so a voice may overlap itself; name them in utt2spk"
        ));
    }
    Ok((sources, speakers))
}

fn commonest_rate(sources: &[Measured]) -> u32 {
    let mut counts = BTreeMap::new();
    sources.iter().for_each(|source| *counts.entry(source.rate).or_insert(0) += 1);
    counts.into_iter().max_by_key(|&(_, count)| count).expect("there are sources").0
}

struct Job<'a> {
    path: &'a Path,
    settings: &'a Settings,
    options: Options,
    sources: Vec<Measured>,
    speakers: Speakers,
    simulator: Option<Simulator>,
    rate: u32,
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
        let [fewest, most] = self.settings.talkers;
        let chosen = self.speakers.draw(first, rng.usize(fewest..=most), rng);
        let talkers: Vec<_> = chosen.into_iter().map(|source| &self.sources[source].utterance).collect();
        let sources = talkers.iter().map(|talker| self.read(talker)).collect::<Result<Vec<_>, _>>()?;
        let lengths: Vec<_> = sources.iter().map(Vec::len).collect();
        let mix = Mix::draw(self.settings, &lengths, self.rate, rng);

        // With a second to spare, the noise never repeats.
        let noise_length = mix.length(lengths.iter().copied()) + self.rate as usize;
        let draw_room = |simulator: &Simulator| simulator.draw_room(talkers.len(), noise_length, rng);
        let room = self.simulator.as_ref().map(draw_room).transpose()?;
        let Scene { mixture, images } = match &room {
            Some(room) => mix.render_in(room, &Vec::from_iter(0..room.microphones()), &sources, rng),
            None => mix.render(&sources),
        };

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
        let audio = self.save("audio", &name, &mixture)?;
        Ok(Made {
            images: images.collect::<Result<_, _>>()?,
            record: self.record(&id, &talkers, &lengths, &mix, room.as_ref()),
            utterance: Utterance { text, talker_texts, speaker, language, ..Utterance::whole(&id, audio) },
        })
    }

    fn read(&self, talker: &Utterance) -> Result<Vec<f32>, Error> {
        let samples = read_samples(talker, self.rate)?;
        if energy(&samples) == 0.0 {
            let problem = format!("`{}` has words, but its audio is silent; remove it", talker.id);
            return Err(Error::unsuitable(self.path, problem));
        }
        Ok(samples)
    }

    /// Writes `[channel][sample]`, and says where it will be.
    fn save(&self, folder: &str, name: &str, channels: &[Vec<f32>]) -> Result<AudioSource, Error> {
        let spec = AudioSpec { format: self.options.format, rate: self.rate, channels: channels.len() };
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

    fn record(
        &self,
        id: &str,
        talkers: &[&Utterance],
        lengths: &[usize],
        mix: &Mix,
        room: Option<&Room>,
    ) -> Value {
        let seconds = |samples: usize| samples as f64 / f64::from(self.rate);
        let talkers = talkers.iter().zip(lengths).zip(&mix.talkers).map(|((utterance, length), talker)| {
            json!({
                "utterance": utterance.id,
                "speaker": utterance.speaker,
                "language": utterance.language,
                "start": seconds(talker.start),
                "end": seconds(talker.start + length),
                "ratio_db": talker.ratio_db,
            })
        });
        let mut record = json!({ "id": id, "talkers": talkers.collect::<Vec<_>>() });
        if let Some(room) = room {
            record["snr_db"] = json!(mix.snr_db.filter(|_| room.is_noisy()));
            record["sensor_snr_db"] = json!(mix.sensor_snr_db);
            record["room"] = json!(room);
        }
        record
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
