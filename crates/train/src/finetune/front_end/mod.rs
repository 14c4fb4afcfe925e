//! An array's front end, trained through the loss of a recogniser that stays as it is.

mod judge;
mod setup;

use burn::prelude::*;
use fastrand::Rng;
use otolith_audio::augment::change_speed;
use otolith_data::{Measured, read_samples};
use otolith_models::hybrid::array::ArrayNetwork;
use otolith_models::tuning::{Lesson, Tunable};
use otolith_models::{Recognizer, StoredFrontEnd};
use otolith_nn::{Form, Parameters, Precision, Weights};

use super::Item;
use super::judge::Hearing;
use crate::folder::Folder;
use crate::recipe::FrontEndRecipe;
use crate::stage::{Purpose, Stage};
use crate::task::{Finished, Tally, Task, Validation};
use crate::{Error, Event};

pub(crate) struct FrontEndTask<'a> {
    recipe: FrontEndRecipe,
    back_end: BackEnd,
    train: Scenes,
    valid: Scenes,
    /// The front end that training starts from, and what the recogniser makes of `valid` behind it.
    first: Parameters,
    before: Hearing,
    fingerprints: Vec<(&'static str, String)>,
    on_event: &'a (dyn Fn(Event) + Sync),
}

/// The recogniser, in two forms that share their packed weights.
struct BackEnd {
    frozen: Tunable,
    recognizer: Box<dyn Recognizer>,
    precision: Precision,
}

/// A data set whose utterances all have tokens.
struct Scenes {
    utterances: Vec<Measured>,
    items: Vec<Item>,
    stage: Stage,
    rate: u32,
}

pub(crate) struct Example {
    /// Of its training utterance.
    index: usize,
    /// `[microphone][sample]`
    channels: Vec<Vec<f32>>,
}

impl Scenes {
    /// The `[microphone][sample]` of an utterance that is played at this speed.
    fn take(
        &self,
        index: usize,
        purpose: Purpose,
        speed: f64,
        rng: &mut Rng,
    ) -> Result<Vec<Vec<f32>>, Error> {
        let speak = |index: usize, _: &mut Rng| {
            let samples = read_samples(&self.utterances[index].utterance, self.rate)?;
            Ok((change_speed(&samples, speed), String::new()))
        };
        let mut channels = self.stage.take(&self.utterances, index, purpose, speak, rng)?.channels;
        for samples in &mut channels {
            if !self.stage.is_source(index) {
                *samples = change_speed(samples, speed);
            }
            // Only an echo can last longer.
            samples.truncate((FrontEndRecipe::MAX_SECONDS * f64::from(self.rate)) as usize);
        }
        Ok(channels)
    }
}

impl Item {
    fn lesson<S>(&self, samples: S) -> Lesson<'_, S> {
        let tokens = self.tokens.as_deref().expect("what has no tokens was left out");
        Lesson { samples, tokens, language: self.language.as_deref(), may_join: true }
    }
}

impl Task for FrontEndTask<'_> {
    type Example = Example;
    type Memory = ();

    fn fingerprints(&self) -> Vec<(&'static str, String)> {
        self.fingerprints.clone()
    }

    fn sizes(&self) -> Vec<f64> {
        self.train.utterances.iter().map(|measured| measured.seconds).collect()
    }

    fn worst_acceptable(&self) -> f64 {
        self.before.error()
    }

    fn load(&self, index: usize, _: &(), progress: f64, rng: &mut Rng) -> Result<(Example, f64), Error> {
        let (item, speeds) = (&self.train.items[index], &self.recipe.augment.speeds);
        let (rate, tokens) = (f64::from(self.train.rate), item.lesson(()).tokens);
        let misfit = |samples| self.back_end.frozen.misfit(samples, tokens);
        let fits =
            |seconds| seconds <= FrontEndRecipe::MAX_SECONDS && misfit((seconds * rate) as usize).is_none();
        let speed =
            Some(speeds[rng.usize(..speeds.len())]).filter(|speed| fits(item.measured.seconds / speed));
        let channels = self.train.take(index, Purpose::Training(progress), speed.unwrap_or(1.0), rng)?;
        let samples = channels[0].len();
        match misfit(samples) {
            None => Ok((Example { index, channels }, samples as f64 / rate)),
            Some(problem) => Err(Error::unusable(item.measured.utterance.id.as_ref(), problem)),
        }
    }

    fn loss(&self, weights: Weights, examples: &[&Example]) -> Result<(Tensor<1>, Tally), otolith_nn::Error> {
        let front_end = ArrayNetwork::load(weights.clone(), &self.recipe.array, self.train.rate)?;
        let voices = front_end.forward(&examples.iter().map(|example| &example.channels).collect::<Vec<_>>());
        let lessons = examples.iter().zip(&voices);
        let lessons: Vec<_> =
            lessons.map(|(own, voices)| self.train.items[own.index].lesson(&voices[0].samples)).collect();
        let loss = self.back_end.frozen.student(weights)?.taped_loss(&lessons);
        let tally = super::tally(&loss, &lessons);
        Ok((loss.surrogate, tally))
    }

    fn validate(&self, parameters: &Parameters, form: &Form) -> Result<Validation, Error> {
        judge::validate(self, parameters, form)
    }

    fn save(&self, parameters: &Parameters, folder: &Folder) -> Result<(), Error> {
        let front_end = StoredFrontEnd { config: self.recipe.array.clone(), parameters: parameters.clone() };
        folder.write_all(&front_end.files())?;
        // The recogniser may be gigabytes, and is the same each time.
        if folder.has_model() {
            Ok(())
        } else {
            super::write(&self.back_end.frozen, &Parameters::default(), folder)
        }
    }

    fn finish(&self, parameters: &Parameters, _: &Form, folder: &Folder) -> Result<Finished, Error> {
        judge::finish(self, parameters, folder)
    }
}
