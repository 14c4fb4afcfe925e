//! Puts utterances into scenes, for a model that is to hear an array, a room or several talkers.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use fastrand::Rng;
use otolith_data::scene::{Mix, Room, Settings, Simulator, Speakers};
use otolith_data::{Measured, read_channels};
use otolith_models::hybrid::Config;
use rayon::prelude::*;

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
pub(crate) struct Take {
    pub channels: Vec<Vec<f32>>,
    pub texts: Vec<String>,
}

/// One talker's samples and words.
pub(crate) type Speech = (Vec<f32>, String);

/// What a scene is for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// With the share of the schedule that is done.
    Training(f64),
    /// Every talker, and all the microphones that the model can hear.
    Validation,
}

/// What makes scenes of one corpus.
pub(crate) struct Stage {
    settings: Settings,
    staging: Staging,
    simulator: Arc<Simulator>,
    listener: Listener,
    /// The utterances that are not scenes already, in order.
    sources: Vec<usize>,
    /// Of the sources.
    speakers: Speakers,
    /// Decides the rooms, and the scenes of validation.
    seed: u64,
    /// Each is drawn when it is first needed.
    rooms: Vec<OnceLock<Room>>,
}

/// The model that scenes are for.
#[derive(Clone, Copy)]
pub(crate) struct Listener {
    pub rate: u32,
    pub has_array: bool,
    pub talkers: usize,
}

impl Listener {
    pub fn of(config: &Config) -> Self {
        Self { rate: config.features.rate, has_array: config.array.is_some(), talkers: config.talker_count() }
    }

    /// Whether an utterance already is what its scenes would be.
    pub fn is_scene(self, Measured { utterance, channels, .. }: &Measured) -> bool {
        self.has_array && *channels > 1 || self.talkers > 1 && !utterance.talker_texts.is_empty()
    }
}

impl Stage {
    /// The stages of training and validation, which share no room.
    pub fn pair(
        (settings, staging): (Settings, Staging),
        listener: Listener,
        job: &Job,
        [train, valid]: [&[Measured]; 2],
    ) -> Result<[Self; 2], Error> {
        let simulator = Arc::new(Simulator::new(&settings, listener.rate, job.allow_commands)?);
        let stage = |number: usize, path: &Path, all: &[Measured], rooms: usize| {
            let sources: Vec<_> = (0..all.len()).filter(|index| !listener.is_scene(&all[*index])).collect();
            let speakers =
                Speakers::new(sources.iter().map(|index| all[*index].utterance.speaker.as_deref()));
            check_cast(all, &speakers, listener.talkers).map_err(|problem| Error::unusable(path, problem))?;
            Ok::<_, Error>(Self {
                settings: settings.clone(),
                staging: staging.clone(),
                simulator: simulator.clone(),
                listener,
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
        stages[0].check(train).map(|()| stages)
    }

    /// Refuses settings that would go unused on this corpus, or that no room can meet. Those are to fail now,
    /// and not as if each utterance were damaged.
    fn check(&self, corpus: &[Measured]) -> Result<(), Error> {
        let Settings { room, noise, .. } = &self.settings;
        if self.sources.is_empty() {
            let files = [("scenes.noise.path", &noise.path), ("scenes.room.responses", &room.responses)];
            return files.iter().find(|(_, path)| path.is_some()).map_or(Ok(()), |(key, _)| {
                Err(Error::Settings(format!(
                    "{key} would go unused, since the training utterances are scenes already and are heard as \
                     they are; leave it out, or add utterances of one channel and one talker"
                )))
            });
        }
        if !self.rooms.is_empty() {
            self.room(0)?;
        }
        if self.listener.has_array { self.check_microphones(corpus) } else { Ok(()) }
    }

    fn check_microphones(&self, corpus: &[Measured]) -> Result<(), Error> {
        let mut in_rooms = self.settings.room.microphones.to_vec();
        if let Some(path) = &self.settings.room.responses {
            let rooms = (0..self.rooms.len()).into_par_iter().map(|number| self.room(number));
            in_rooms = rooms.map(|room| room.map(Room::microphones)).collect::<Result<_, _>>()?;
            if in_rooms.contains(&1) {
                let problem = "it has responses of 1 channel, and an [array] needs a channel for each of 2 or more \
                               microphones; give such responses, or use the far-field or multispeaker recipe";
                return Err(Error::unusable(path, problem));
            }
        }
        let recorded = corpus.iter().map(|measured| measured.channels);
        let (asked, most) = (self.staging.microphones, recorded.chain(in_rooms).max().unwrap_or(0));
        if asked[0] > most {
            return Err(Error::Settings(format!(
                "staging.microphones is {asked:?}, but no room or recording has more than {most}; \
                 lower it, or give scenes.room more microphones"
            )));
        }
        Ok(())
    }

    /// What becomes of the utterances of a corpus that has so many.
    pub fn describe(&self, all: usize) -> String {
        let staged = self.sources.len();
        format!("{staged} of them are put into scenes, and {} are scenes already.", all - staged)
    }

    /// Whether an utterance is put into scenes.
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
        corpus: &[Measured],
        index: usize,
        purpose: Purpose,
        speak: impl Fn(usize, &mut Rng) -> Result<Speech, Error>,
        rng: &mut Rng,
    ) -> Result<Take, Error> {
        let Ok(source) = self.sources.binary_search(&index) else {
            let utterance = &corpus[index].utterance;
            let mut all = read_channels(utterance, self.listener.rate)?;
            let chosen = self.microphones(all.len(), purpose, rng).into_iter();
            let channels = chosen.map(|microphone| std::mem::take(&mut all[microphone])).collect();
            return Ok(Take { channels, texts: utterance.transcripts().to_vec() });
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
        let mut mix = Mix::draw(&self.settings, &lengths, self.listener.rate, rng);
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
        corpus: &[Measured],
        source: usize,
        talkers: usize,
        rng: &mut Rng,
    ) -> impl Iterator<Item = usize> + use<> {
        let seconds = |index: &usize| corpus[*index].seconds;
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
        chosen.truncate(if self.listener.has_array { most } else { 1 });
        chosen
    }

    fn room(&self, number: usize) -> Result<&Room, Error> {
        if let Some(room) = self.rooms[number].get() {
            return Ok(room);
        }
        let (talkers, noise) = (self.settings.talkers[1], NOISE_SECONDS * self.listener.rate as usize);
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Recipe;
    use crate::recipe::Objective;

    /// The stage of training and its corpus, of the repository's samples.
    fn stage(recipe: &str, changes: &[&str]) -> (Stage, Vec<Measured>) {
        let job = Job::new(Recipe::load(recipe, changes).unwrap(), "", "", "");
        let Objective::Hybrid(recipe) = &job.recipe.objective else { unreachable!() };
        let (samples, config) =
            (otolith_data::check("../../samples".as_ref(), false).unwrap(), recipe.model());
        let corpus = samples.usable;
        let [stage, _] =
            Stage::pair(recipe.staged().unwrap(), Listener::of(&config), &job, [&corpus; 2]).unwrap();
        (stage, corpus)
    }

    /// The first talker is a click at sample 0, and any other one at sample 1.
    fn take((stage, corpus): &(Stage, Vec<Measured>), purpose: Purpose, seed: u64) -> Take {
        let click = |index, _: &mut Rng| {
            Ok((if index == 0 { vec![0.1, 0.0] } else { vec![0.0, 0.1] }, String::new()))
        };
        stage.take(corpus, 0, purpose, click, &mut Rng::with_seed(seed)).unwrap()
    }

    #[test]
    fn the_curriculum_goes_from_balanced_pairs_to_unbalanced_and_lone_talkers() {
        let changes = ["staging={rooms=0, curriculum=0.4, single_share=0.5}", "scenes.ratio_db=[20, 20]"];
        let stage = stage("multispeaker", &changes);
        let cases = [(0.0, 0.0, 0..1), (0.2, 10.0, 35..65), (0.9, 20.0, 80..120)];
        let cases = cases.map(|(progress, db, lone)| (Purpose::Training(progress), db, lone));
        for (purpose, db, lone) in cases.into_iter().chain([(Purpose::Validation, 20.0, 0..1)]) {
            let takes = (0..200).map(|seed| take(&stage, purpose, seed));
            let pairs: Vec<_> = takes.filter(|take| take.texts.len() == 2).collect();
            let ratio = |take: &Take| 20.0 * (take.channels[0][0] / take.channels[0][1]).log10();
            assert!(
                lone.contains(&(200 - pairs.len()))
                    && pairs.iter().all(|take| (ratio(take) - db).abs() < 1e-3)
            );
        }
    }

    #[test]
    fn training_hears_some_microphones_and_validation_all() {
        let room = "scenes.room={microphones=[5, 5], anechoic_share=1}";
        let array = stage("mimo", &["staging={rooms=1, microphones=[2, 3]}", room]);
        let counts = |stage, purpose| {
            (0..20)
                .map(|seed| take(stage, purpose, seed).channels.len())
                .collect::<std::collections::BTreeSet<_>>()
        };
        assert_eq!(counts(&array, Purpose::Training(0.5)), [2, 3].into());
        assert_eq!(counts(&array, Purpose::Validation), [5].into());
        assert_eq!(
            counts(&stage("multispeaker", &["staging.rooms=1", room]), Purpose::Validation),
            [1].into()
        );
    }
}
