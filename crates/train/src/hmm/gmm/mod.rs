//! Trains Gaussian mixtures. They take no gradient steps, so they have a loop of their own, in which a pass over the
//! data is an epoch.

mod checkpoint;
mod passes;
mod schedule;

use std::time::Instant;

use otolith_models::hmm::Stored;
use otolith_nn::{Parameters, Precision};

use self::checkpoint::Progress;
use self::passes::{Learner, Model};
use self::schedule::{Pass, Schedule, Stage};
use super::judge::Judge;
use super::material::{Material, Wanted};
use crate::folder::Folder;
use crate::recipe::GmmRecipe;
use crate::report::{self, Section};
use crate::task::{Finished, Tally, rng_for};
use crate::{Epoch, Error, Event, Job, Outcome};

const CHECKPOINT_SECONDS: f64 = 10.0;
/// Each pass is judged on a sample of this size from the validation set, with this `--beam`.
const VALIDATION: (f64, usize) = (300.0, 1);
/// Choosing the weights at the end takes about as long as so many passes.
const RESERVE: f64 = 4.0;

struct Run<'a> {
    job: &'a Job,
    learner: Learner<'a>,
    folder: Folder,
    on_event: &'a dyn Fn(Event),
    schedule: Schedule,
    progress: Progress,
    /// When the elapsed time was last brought up to date.
    clock: Instant,
    /// The seconds that the latest passes took, each with its validation.
    pace: Option<f64>,
}

pub(crate) fn train(
    job: &Job,
    recipe: &GmmRecipe,
    started: Instant,
    on_event: &dyn Fn(Event),
) -> Result<Outcome, Error> {
    if job.init.is_some() {
        return Err(Error::Settings("Gaussians are trained from a flat start; leave out --init".into()));
    }
    if job.precision == Some(Precision::Bf16) {
        return Err(Error::Settings("Gaussians are scored in f32; leave out --precision".into()));
    }
    let GmmRecipe { features, augment, lm, data, .. } = recipe;
    let material = Material::new(
        job,
        Wanted { features, network: None, speeds: &augment.speeds, lm, data },
        None,
        on_event,
    )?;
    material.report_unheard(on_event);
    let folder = Folder::claim(job, material.fingerprints())?;
    let (progress, model) = checkpoint::read(&folder, &material)?.unzip();
    let progress = progress.unwrap_or_default();
    if let Some(outcome) = progress.outcome {
        return folder.finished_before(job, outcome, on_event);
    }
    on_event(Event::Note(match model {
        Some(_) => format!("Resuming in epoch {}.", progress.history.len() + 1),
        None => format!(
            "Training Gaussian mixtures, with {} phones, on {} utterances ({:.1} minutes).",
            material.dictionary.names().len(),
            material.train.utterances.len(),
            material.train.seconds() / 60.0,
        ),
    }));
    folder.reset_metrics(&progress.history)?;
    let schedule = Schedule::new(
        recipe,
        augment.speeds.len() as f64 * material.train.seconds() / features.hop_seconds(),
    );
    let learner = Learner { material: &material, recipe };
    let pace = progress.history.last().map(|last| last.seconds);
    Run { job, learner, folder, on_event, schedule, progress, clock: started, pace }.go_on(model)
}

impl Run<'_> {
    fn go_on(mut self, resumed: Option<Model>) -> Result<Outcome, Error> {
        let (mut next, mut model) = match resumed {
            Some(model) => (self.plan().after(self.progress.pass), model),
            None => (Some(Pass::default()), self.learner.flat_start()?),
        };
        let mut saved = Instant::now();
        while let Some(pass) = next {
            self.tick();
            let (started, (new, tally)) = (self.clock, self.learn(&model, pass)?);
            model = new;
            self.validate(&model, pass, tally, started)?;
            if saved.elapsed().as_secs_f64() >= CHECKPOINT_SECONDS {
                checkpoint::write(&self.folder, &self.progress, &model)?;
                saved = Instant::now();
            }
            next = self.plan().after(pass);
        }
        self.finish(&model)
    }

    fn tick(&mut self) {
        self.progress.elapsed += std::mem::replace(&mut self.clock, Instant::now()).elapsed().as_secs_f64();
    }

    /// The schedule, with as many passes as the job asks for and the clock allows.
    fn plan(&self) -> Schedule {
        let Progress { stages, elapsed, .. } = &self.progress;
        let asked = self.job.epochs.map_or(self.schedule.total(), usize::from);
        let allowed = self.job.max_minutes.zip(self.pace).map_or(usize::MAX, |(minutes, pace)| {
            stages.len().saturating_add(((60.0 * minutes - elapsed) / pace - RESERVE) as usize)
        });
        self.schedule.fitted(asked.min(allowed), stages)
    }

    fn learn(&self, model: &Model, pass: Pass) -> Result<(Model, Tally), Error> {
        let (learner, states) = (&self.learner, self.schedule.states);
        match pass {
            Pass { stage: Stage::Triphones, index: 0 } => {
                learner.tie(model, model.gmm.projection.clone(), states)
            }
            Pass { stage: Stage::Lda, index: 0 } => learner.tie(model, learner.discriminate(model)?, states),
            _ => {
                let gaussians = self.plan().gaussians(pass, model.topology.states());
                learner.refine(
                    model,
                    gaussians,
                    pass.turns(),
                    &mut rng_for(self.job.seed, &[self.progress.history.len()]),
                )
            }
        }
    }

    fn stored(&self, Model { topology, gmm }: &Model) -> Stored {
        let (Material { config, dictionary, frontend, .. }, mut parameters) =
            (self.learner.material, Parameters::default());
        frontend.store(&mut parameters);
        gmm.store(&mut parameters);
        Stored {
            config: config.clone(),
            dictionary: dictionary.clone(),
            topology: topology.clone(),
            parameters,
        }
    }

    fn validate(&mut self, model: &Model, pass: Pass, tally: Tally, started: Instant) -> Result<(), Error> {
        let (material, seconds) = (self.learner.material, started.elapsed().as_secs_f64());
        let sample = material.valid.sample(VALIDATION.0);
        let counts = Judge::new(material, &self.stored(model))?.errors(&sample, VALIDATION.1)?;
        let error = counts.error_rate().unwrap_or_default();
        let more = [
            ("word_error", error),
            ("states", model.topology.states() as f64),
            ("gaussians", model.gmm.mixtures.gaussians().len() as f64),
        ];
        let epoch = Epoch {
            epoch: self.progress.history.len() + 1,
            seconds,
            audio_s: tally.count * material.config.features.hop_seconds(),
            words: None,
            train_loss: tally.mean(),
            valid_loss: self.learner.validation_loss(model, &sample)?.mean(),
            valid_error: error,
            learning_rate: 0.0,
            gradient_norm: 0.0,
            steps: 1,
            skipped_steps: 0,
            more: more.map(|(name, value)| (name.into(), value)).into(),
        };
        self.folder.add_metrics(&epoch)?;
        self.progress.pass = pass;
        self.progress.stages.push(pass.stage);
        self.progress.history.push(epoch.clone());
        self.tick();
        let taken = started.elapsed().as_secs_f64();
        self.pace = Some(self.pace.map_or(taken, |pace| pace.midpoint(taken)));
        let progress = (epoch.epoch as f64 / self.plan().total() as f64).min(1.0);
        (self.on_event)(Event::Step { epoch: epoch.epoch, progress, loss: epoch.train_loss });
        (self.on_event)(Event::Epoch(epoch));
        Ok(())
    }

    fn finish(mut self, model: &Model) -> Result<Outcome, Error> {
        let Finished { verdict, mut sections } =
            Judge::new(self.learner.material, &self.stored(model))?.finish(&self.folder)?;
        let Progress { pass, history, stages, .. } = &self.progress;
        if self.schedule.after(Pass { index: self.schedule.total(), ..*pass }).is_some() {
            let problem = format!("there were too few passes to go beyond {}", pass.stage.name());
            (self.on_event)(Event::Warning(format!("{problem}; allow more --epochs or --max-minutes")));
        }
        let passes: Vec<_> = stages.iter().zip(history).collect();
        let rows = passes.chunk_by(|a, b| a.0 == b.0).map(|own| {
            let ((stage, first), (_, last)) = (own[0], own[own.len() - 1]);
            let [states, gaussians] = ["states", "gaussians"].map(|key| last.more[key].to_string());
            vec![
                stage.name().into(),
                format!("{} to {}", first.epoch, last.epoch),
                states,
                gaussians,
                format!("{:.1}", last.valid_error),
            ]
        });
        let header = vec!["Stage", "Epochs", "States", "Gaussians", "Word errors before tuning, %"];
        sections.insert(0, Section::Table { title: "Stages", header, rows: rows.collect() });
        self.folder.write("report.html", report::page(self.job, &verdict, history, &sections).as_bytes())?;
        let outcome = Outcome { epochs: vec![history.len()], verdict };
        self.progress.outcome = Some(outcome.clone());
        checkpoint::write(&self.folder, &self.progress, model).map(|()| outcome)
    }
}
