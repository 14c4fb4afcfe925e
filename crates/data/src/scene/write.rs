//! Writes scenes as a Kaldi data directory.

use std::collections::BTreeSet;
use std::path::Path;

use fastrand::Rng;
use otolith_audio::AudioFormat;

use super::stage::Stage;
use super::{Scene, Settings, Simulator, sources};
use crate::naming::without_whitespace;
use crate::output::{Draft, Report};
use crate::rendering::{Made, Rendering, file_name, numbered_id};
use crate::utterance::shared_language;
use crate::{Error, Utterance, relocate};

const RECORDS: &str = "scenes.jsonl";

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
    let languages: BTreeSet<_> = sources.iter().flat_map(|source| source.utterance.languages()).collect();
    let stage = Stage { path, settings, sources, speakers, simulator, rate };
    let job = Job { stage, count, has_images: options.images, is_multilingual: languages.len() > 1 };

    let mut rng = Rng::with_seed(options.seed);
    let mut order: Vec<_> = (0..job.stage.sources.len()).collect();
    rng.shuffle(&mut order);
    let scenes = (0..count).map(|index| (index, rng.fork()));
    let rendering = Rendering { draft, target: output, format: options.format, rate };
    let written = rendering.write(RECORDS, scenes, |rendering, (index, mut rng)| {
        job.make(rendering, index, order[index % order.len()], &mut rng).inspect(|_| progress(count))
    })?;
    Ok(Report { written: vec![written], notes })
}

struct Job<'a> {
    stage: Stage<'a>,
    count: usize,
    has_images: bool,
    is_multilingual: bool,
}

impl Job<'_> {
    fn make(&self, rendering: &Rendering, index: usize, first: usize, rng: &mut Rng) -> Result<Made, Error> {
        let take = self.stage.take(first, rng)?;
        let (talkers, Scene { mixture, images }) = (&take.talkers, &take.scene);
        let most = self.stage.settings.talkers[1];

        let speaker = talkers.iter().map(|talker| talker.speaker.as_deref()).collect::<Option<Vec<_>>>();
        let speaker = speaker.map(|names| without_whitespace(&names.join("_")));
        let id = numbered_id(speaker.as_deref().unwrap_or("scene"), index, self.count);
        let name = file_name(&id);
        let save_image = |(image, talker): (&Vec<f32>, usize)| {
            let name = if most == 1 { name.clone() } else { format!("{name}-{talker}") };
            let audio = rendering.save("images", &name, std::slice::from_ref(image))?;
            Ok((format!("spk{talker}.scp"), relocate::scp_value(&audio)?))
        };
        let images = images.iter().zip(1..).filter(|_| self.has_images).map(save_image);

        // `utt2lang` has room for only one talker's language.
        let texts: Vec<_> = if most > 1 && self.is_multilingual {
            talkers.iter().flat_map(|talker| talker.transcripts_with_tokens()).map(String::from).collect()
        } else {
            talkers.iter().flat_map(|talker| talker.transcripts()).cloned().collect()
        };
        let (text, talker_texts) =
            if most == 1 { (texts.into_iter().next(), Vec::new()) } else { (None, texts) };
        let (language, audio) = (shared_language(talkers), rendering.save("audio", &name, mixture)?);
        Ok(Made {
            tables: images.collect::<Result<_, Error>>()?,
            record: take.record(&id),
            utterance: Utterance { text, talker_texts, speaker, language, ..Utterance::whole(&id, audio) },
        })
    }
}
