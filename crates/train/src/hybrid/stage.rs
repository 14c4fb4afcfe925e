//! Puts utterances into scenes, for a model that is to hear an array, a room or several talkers.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use fastrand::Rng;
use otolith_data::Measured;
use otolith_data::scene::{Mix, Room, Settings, Simulator, Speakers};
use otolith_models::hybrid::Config;

use super::corpus::Corpus;
use crate::recipe::Staging;
use crate::task::rng_for;
use crate::{Error, Job};

/// A room's noise repeats after this long.
const NOISE_SECONDS: usize = 5;
/// Of so many casts, the one of most equal lengths speaks, so that most of a scene is overlap.
const AUDITIONS: usize = 3;
/// Validation has a room for so many of training's.
const VALIDATION_SHARE: usize = 4;
/// Sets these draws apart from the loop's.
const DRAWS: usize = usize::MAX;

/// `[microphone][sample]`, and what each talker said.
pub(super) struct Take {
    pub channels: Vec<Vec<f32>>,
    pub texts: Vec<String>,
}

/// One talker's samples and words.
pub(super) type Speech = (Vec<f32>, String);

/// What a scene is for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// With the share of the schedule that is done.
    Training(f64),
    /// Every talker, and all the microphones that the model can hear.
    Validation,
}

/// What makes scenes of one corpus.
pub(super) struct Stage {
    settings: Settings,
    staging: Staging,
    simulator: Arc<Simulator>,
    rate: u32,
    has_array: bool,
    /// The utterances that are not scenes already, in order.
    sources: Vec<usize>,
    /// Of the sources.
    speakers: Speakers,
    /// Decides the rooms, and the scenes of validation.
    seed: u64,
    /// Each is drawn when it is first needed.
    rooms: Vec<OnceLock<Room>>,
}

/// Whether an utterance already is what a model's scenes would be.
pub(super) fn is_scene(config: &Config, Measured { utterance, channels, .. }: &Measured) -> bool {
    config.array.is_some() && *channels > 1 || config.talker_count() > 1 && !utterance.talker_texts.is_empty()
}

impl Stage {
    /// The stages of training and validation, which share no room.
    pub fn pair(
        (settings, staging): (Settings, Staging),
        config: &Config,
        job: &Job,
        [train, valid]: [&Corpus; 2],
    ) -> Result<[Self; 2], Error> {
        let rate = config.features.rate;
        let simulator = Arc::new(Simulator::new(&settings, rate, job.allow_commands)?);
        let stage = |number: usize, path: &Path, corpus: &Corpus, rooms: usize| {
            let all = &corpus.utterances;
            let sources: Vec<_> = (0..all.len()).filter(|index| !is_scene(config, &all[*index])).collect();
            let speakers =
                Speakers::new(sources.iter().map(|index| all[*index].utterance.speaker.as_deref()));
            check_cast(all, &speakers, config.talker_count())
                .map_err(|problem| Error::unusable(path, problem))?;
            Ok::<_, Error>(Self {
                settings: settings.clone(),
                staging: staging.clone(),
                simulator: simulator.clone(),
                rate,
                has_array: config.array.is_some(),
                sources,
                speakers,
                seed: rng_for(job.seed, &[DRAWS, number]).u64(..),
                rooms: std::iter::repeat_with(OnceLock::new).take(rooms).collect(),
            })
        };
        let stages = [
            stage(0, &job.train, train, staging.rooms)?,
            stage(1, &job.valid, valid, staging.rooms.div_ceil(VALIDATION_SHARE))?,
        ];
        // Settings that no room can meet are to fail now, and not as if each utterance were damaged.
        if staging.rooms > 0 && !stages[0].sources.is_empty() {
            stages[0].room(0)?;
        }
        Ok(stages)
    }

    /// How many utterances are put into scenes.
    pub fn sources(&self) -> usize {
        self.sources.len()
    }

    /// Whether this is one of them.
    pub fn is_source(&self, index: usize) -> bool {
        self.sources.binary_search(&index).is_ok()
    }

    /// Whether an utterance is to be heard as it is this time, past any front end.
    pub fn leaves_clean(&self, index: usize, rng: &mut Rng) -> bool {
        self.is_source(index) && rng.f64() < self.staging.clean_share
    }

    /// The draws that give an utterance the same scene each time.
    pub fn fixed_draws(&self, index: usize) -> Rng {
        rng_for(self.seed, &[1, index])
    }

    /// The scene that an utterance is, or one in which it is the first talker. `speak` reads a source.
    pub fn take(
        &self,
        corpus: &Corpus,
        index: usize,
        purpose: Purpose,
        speak: impl Fn(usize, &mut Rng) -> Result<Speech, Error>,
        rng: &mut Rng,
    ) -> Result<Take, Error> {
        let Ok(source) = self.sources.binary_search(&index) else {
            let mut all = corpus.channels(index)?;
            let chosen = self.microphones(all.len(), purpose, rng).into_iter();
            let channels = chosen.map(|microphone| std::mem::take(&mut all[microphone])).collect();
            return Ok(Take { channels, texts: corpus.texts(index).to_vec() });
        };
        let (difficulty, [fewest, most]) = (self.difficulty(purpose), self.settings.talkers);
        let talkers = match purpose {
            Purpose::Validation => most,
            Purpose::Training(_) if rng.f64() < difficulty * self.staging.single_share => 1,
            Purpose::Training(_) => rng.usize(fewest..=most),
        };
        let mut cast = vec![speak(index, rng)?];
        // A partner who cannot be read is reported in their own turn.
        cast.extend(self.partners(corpus, source, talkers, rng).filter_map(|other| speak(other, rng).ok()));
        let (speech, texts): (Vec<_>, _) = cast.into_iter().unzip();
        let lengths: Vec<_> = speech.iter().map(Vec::len).collect();
        let mut mix = Mix::draw(&self.settings, &lengths, self.rate, rng);
        mix.talkers.iter_mut().for_each(|talker| talker.ratio_db *= difficulty);
        if self.rooms.is_empty() {
            return Ok(Take { channels: mix.render(&speech).mixture, texts });
        }
        let room = self.room(rng.usize(..self.rooms.len()))?;
        let microphones = self.microphones(room.microphones(), purpose, rng);
        Ok(Take { channels: mix.render_in(room, &microphones, &speech, rng).mixture, texts })
    }

    /// From 0, where the talkers are equally loud, to 1 once the curriculum is over.
    fn difficulty(&self, purpose: Purpose) -> f64 {
        match purpose {
            Purpose::Training(progress) if progress < self.staging.curriculum => {
                progress / self.staging.curriculum
            }
            _ => 1.0,
        }
    }

    fn partners(
        &self,
        corpus: &Corpus,
        source: usize,
        talkers: usize,
        rng: &mut Rng,
    ) -> impl Iterator<Item = usize> + use<> {
        let seconds = |index: &usize| corpus.utterances[*index].seconds;
        let own = seconds(&self.sources[source]);
        let casts = (0..AUDITIONS).map(|_| {
            let others = self.speakers.draw(source, talkers, rng).into_iter().skip(1);
            others.map(|other| self.sources[other]).collect::<Vec<_>>()
        });
        let spread = |cast: &[usize]| cast.iter().map(|other| (seconds(other) - own).abs()).sum::<f64>();
        casts.min_by(|a, b| spread(a).total_cmp(&spread(b))).unwrap_or_default().into_iter()
    }

    /// Which of so many microphones are heard, in which order.
    fn microphones(&self, count: usize, purpose: Purpose, rng: &mut Rng) -> Vec<usize> {
        let mut chosen: Vec<_> = (0..count).collect();
        let most = if purpose == Purpose::Validation {
            *otolith_array::MICROPHONES.end()
        } else {
            rng.shuffle(&mut chosen);
            rng.usize(self.staging.microphones[0]..=self.staging.microphones[1])
        };
        chosen.truncate(if self.has_array { most } else { 1 });
        chosen
    }

    fn room(&self, number: usize) -> Result<&Room, Error> {
        if let Some(room) = self.rooms[number].get() {
            return Ok(room);
        }
        let (talkers, noise) = (self.settings.talkers[1], NOISE_SECONDS * self.rate as usize);
        let room = self.simulator.draw_room(talkers, noise, &mut rng_for(self.seed, &[0, number]))?;
        Ok(self.rooms[number].get_or_init(|| room))
    }
}

/// A model of several talkers must get to hear them.
fn check_cast(all: &[Measured], speakers: &Speakers, talkers: usize) -> Result<(), String> {
    let has_overlap = || all.iter().any(|measured| measured.utterance.transcripts().len() > 1);
    match speakers.count() {
        0 if talkers > 1 && !has_overlap() => Err(format!(
            "none of its recordings has {talkers} talkers, and only those of one channel and one `text` are \
             mixed; add text_spk1 and text_spk2, or give such recordings"
        )),
        count @ 1.. if count < talkers => Err(format!(
            "it has {count} speaker(s) to mix, and {talkers} talkers need one each; add speakers, or correct utt2spk"
        )),
        _ => Ok(()),
    }
}
