//! A trained recogniser of any family, trained further with its own loss.

mod front_end;
mod judge;
mod languages;
mod notes;
mod restyle;
mod script;
mod setup;
mod supplement;
mod transcripts;

use burn::prelude::*;
use fastrand::Rng;
use otolith_audio::augment::change_speed;
use otolith_data::{Measured, read_samples};
use otolith_models::tuning::{Lesson, Original, Student, Tunable};
use otolith_nn::{Form, Loss, Parameters, Precision, Weights};

pub(crate) use self::front_end::FrontEndTask;
use self::judge::Hearing;
pub(crate) use self::notes::remove as remove_notes;
pub(crate) use self::script::Script;
pub(crate) use self::supplement::Supplement;
use crate::folder::Folder;
use crate::noise::Noises;
use crate::recipe::FinetuneRecipe;
use crate::task::{Finished, Pace, Tally, Task, Validation};
use crate::{Error, Event};

pub(crate) struct FinetuneTask<'a> {
    /// With its defaults settled.
    recipe: FinetuneRecipe,
    original: Original,
    model: Tunable,
    rate: u32,
    /// That of inference, in which the model is judged.
    precision: Precision,
    train: Vec<Item>,
    /// What some of those are from.
    supplement: Option<Supplement>,
    /// That of `--valid`, and then any rehearsals of the supplement.
    valid: Vec<Item>,
    /// How many of those are of `--valid`.
    real: usize,
    /// What the original makes of `valid`.
    before: Hearing,
    noises: Option<Noises>,
    fingerprints: Vec<(&'static str, String)>,
    on_event: &'a (dyn Fn(Event) + Sync),
}

/// An utterance, with what the model is to write for it.
struct Item {
    measured: Measured,
    /// What its errors are counted against.
    said: String,
    /// `None` if it cannot be learnt, though it can be judged by.
    tokens: Option<Vec<u32>>,
    /// What Whisper is told.
    language: Option<String>,
    /// Whether that is the data's word, and not the model's guess.
    is_labelled: bool,
}

pub(crate) struct Example {
    samples: Vec<f32>,
    tokens: Vec<u32>,
    language: Option<String>,
    may_join: bool,
    /// Decides its masks.
    seed: u64,
}

impl Item {
    /// As it is. `None` if it has no tokens.
    fn example(&self, rate: u32) -> Result<Option<Example>, Error> {
        let Some(tokens) = self.tokens.clone() else { return Ok(None) };
        let samples = read_samples(&self.measured.utterance, rate)?;
        Ok(Some(Example { samples, tokens, language: self.language.clone(), may_join: true, seed: 0 }))
    }
}

impl FinetuneTask<'_> {
    pub fn recipe(&self) -> &FinetuneRecipe {
        &self.recipe
    }

    fn teach(&self, student: &dyn Student, examples: &[&Example], is_masked: bool) -> (Loss, Tally) {
        let lessons = examples.iter().map(|Example { samples, tokens, language, may_join, .. }| Lesson {
            samples: &samples[..],
            tokens,
            language: language.as_deref(),
            may_join: *may_join,
        });
        let mut rng = Rng::with_seed(examples.iter().fold(0, |seed, example| seed ^ example.seed));
        let lessons: Vec<Lesson> = lessons.collect();
        let loss = student.loss(&lessons, &mut |features, bins| {
            if is_masked {
                self.recipe.augment.masks.apply(features, bins, &mut rng);
            }
        });
        let tally = tally(&loss, &lessons);
        (loss, tally)
    }
}

fn tally<S>(loss: &Loss, lessons: &[Lesson<S>]) -> Tally {
    // The end of a sentence is a token too.
    Tally {
        loss: loss.value,
        count: lessons.iter().map(|lesson| lesson.tokens.len() + 1).sum::<usize>() as f64,
    }
}

/// Writes a model in the layout that it came in.
fn write(model: &Tunable, learnt: &Parameters, folder: &Folder) -> Result<(), Error> {
    folder.write_with("model.safetensors", |path| Ok(model.export(learnt, path)?))?;
    folder.write_all(&model.small_files()?)
}

impl Task for FinetuneTask<'_> {
    type Example = Example;
    type Memory = ();

    fn fingerprints(&self) -> Vec<(&'static str, String)> {
        self.fingerprints.clone()
    }

    fn sizes(&self) -> Vec<f64> {
        self.train.iter().map(|item| item.measured.seconds).collect()
    }

    fn draw(&self, count: usize, rng: &mut Rng) -> Vec<usize> {
        self.supplement.as_ref().map_or_else(|| (0..count).collect(), |own| own.draw(&self.train, rng))
    }

    fn pace(&self, name: &str) -> Pace {
        Pace { share: self.recipe.tuning.pace.unwrap_or(1.0), except_rows: self.model.new_rows(name) }
    }

    fn worst_acceptable(&self) -> f64 {
        self.before.error()
    }

    fn load(&self, index: usize, _: &(), _: f64, rng: &mut Rng) -> Result<(Example, f64), Error> {
        let (item, speeds) = (&self.train[index], &self.recipe.augment.speeds);
        let mut example = item.example(self.rate)?.expect("what has no tokens was left out");
        let varied = change_speed(&example.samples, speeds[rng.usize(..speeds.len())]);
        if self.model.misfit(varied.len(), &example.tokens).is_none() {
            example.samples = varied;
        } else if let Some(problem) = self.model.misfit(example.samples.len(), &example.tokens) {
            return Err(Error::unusable(item.measured.utterance.id.as_ref(), problem));
        }
        if let Some(noises) = self.noises.as_ref().filter(|noises| noises.is_due(rng)) {
            noises.add_to(&mut example.samples, rng);
        }
        (example.may_join, example.seed) = (rng.f64() < self.recipe.tuning.join.unwrap_or(0.0), rng.u64(..));
        let seconds = example.samples.len() as f64 / f64::from(self.rate);
        Ok((example, seconds))
    }

    fn loss(&self, weights: Weights, examples: &[&Example]) -> Result<(Tensor<1>, Tally), otolith_nn::Error> {
        let student = self.model.student(weights.with_dropout(self.recipe.tuning.dropout))?;
        let (loss, tally) = self.teach(&*student, examples, true);
        Ok((loss.surrogate, tally))
    }

    fn validate(&self, parameters: &Parameters, form: &Form) -> Result<Validation, Error> {
        judge::validate(self, parameters, form)
    }

    fn save(&self, parameters: &Parameters, folder: &Folder) -> Result<(), Error> {
        write(&self.model, parameters, folder)
    }

    fn finish(&self, parameters: &Parameters, _: &Form, folder: &Folder) -> Result<Finished, Error> {
        judge::finish(self, parameters, folder)
    }
}
