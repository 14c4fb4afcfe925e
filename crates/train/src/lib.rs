//! Trains a model from a data set, in one call.
//!
//! One loop does the batching, the optimising and the checkpoints. A task says what an example is
//! and what the loss is. `docs/training.md` is the manual.
//!
//! ```no_run
//! use otolith_train::{Job, Recipe};
//!
//! let recipe = Recipe::load("conformer", &["encoder.layers=6"])?;
//! let job = Job { max_minutes: Some(30.0), ..Job::new(recipe, "data/train", "data/dev", "model") };
//! otolith_train::train(&job, &|event| eprintln!("{event:?}"))?;
//! # Ok::<(), otolith_train::Error>(())
//! ```

mod batches;
mod checkpoint;
mod corpus;
mod cycle;
mod error;
mod finetune;
mod folder;
mod hmm;
mod hybrid;
mod job;
mod language;
mod lexicon;
mod noise;
mod optimizer;
pub mod recipe;
mod report;
mod selection;
mod stage;
mod step;
mod synthesis;
mod task;
#[cfg(test)]
mod tests;
mod trainer;

use std::time::Instant;

pub use error::Error;
pub use job::{Epoch, Event, Job, Outcome};
pub use otolith_nn::Precision;
use recipe::Objective;
pub use recipe::Recipe;

/// Runs a job to its end, or the rest of it if its output folder holds a checkpoint.
///
/// It computes on as many threads as rayon's current pool has.
pub fn train(job: &Job, on_event: &(dyn Fn(Event) + Sync)) -> Result<Outcome, Error> {
    let started = Instant::now();
    job.check()?;
    folder::check_is_free(&job.output)?;
    match &job.recipe.objective {
        Objective::Hybrid(recipe)
            if recipe.array.is_some() && job.init.as_deref().is_some_and(otolith_models::is_pretrained) =>
        {
            let recipe = job.recipe.front_end_alone(recipe).map_err(Error::Settings)?;
            train(&Job { recipe, ..job.clone() }, on_event)
        }
        Objective::FrontEnd(recipe) => {
            let (task, parameters) = finetune::FrontEndTask::new(job, recipe, on_event)?;
            trainer::run(job, &task, parameters, started, on_event)
        }
        Objective::Hybrid(recipe) => {
            let (task, parameters) = hybrid::HybridTask::new(job, recipe, on_event)?;
            trainer::run(
                &job.with(Objective::Hybrid(task.recipe().clone())),
                &task,
                parameters,
                started,
                on_event,
            )
        }
        Objective::Finetune(recipe) => {
            let (task, parameters) = finetune::FinetuneTask::new(job, recipe, on_event)?;
            trainer::run(
                &job.with(Objective::Finetune(task.recipe().clone())),
                &task,
                parameters,
                started,
                on_event,
            )
        }
        Objective::Synthesis(recipe) => {
            let (task, parameters) = synthesis::SynthesisTask::new(job, recipe, on_event)?;
            trainer::run(
                &job.with(Objective::Synthesis(task.recipe().clone())),
                &task,
                parameters,
                started,
                on_event,
            )
        }
        Objective::Cycle(recipe) => match cycle::obstacle(job)? {
            None => {
                let (task, parameters) = cycle::CycleTask::new(job, recipe, on_event)?;
                trainer::run(job, &task, parameters, started, on_event)
            }
            Some(obstacle) => train(&cycle::instead(job, obstacle, on_event)?, on_event),
        },
        Objective::CycleAloud(recipe) => {
            let (task, parameters) = cycle::read_aloud(job, recipe, on_event)?;
            let recipe = recipe::AloudRecipe { tuning: task.recipe().tuning.clone(), ..recipe.clone() };
            trainer::run(&job.with(Objective::CycleAloud(recipe)), &task, parameters, started, on_event)
        }
        Objective::GmmHmm(recipe) => hmm::gmm::train(job, recipe, started, on_event),
        Objective::NeuralHmm(recipe) => {
            let (task, parameters) = hmm::NeuralHmmTask::new(job, recipe, on_event)?;
            trainer::run(job, &task, parameters, started, on_event)
        }
        Objective::LanguageModel(recipe) => {
            let (task, parameters) = language::LanguageTask::new(job, recipe, on_event)?;
            trainer::run(
                &job.with(Objective::LanguageModel(task.recipe(recipe))),
                &task,
                parameters,
                started,
                on_event,
            )
        }
    }
}
