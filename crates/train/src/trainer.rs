//! The training loop.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc;
use std::time::Instant;

use otolith_nn::{Form, Parameters};
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::batches::Measure;
use crate::checkpoint::{Checkpoint, State};
use crate::folder::Folder;
use crate::optimizer::{Accumulated, Update, rate_share};
use crate::task::{Finished, Tally, Task, Validation, rng_for};
use crate::{Epoch, Error, Event, Job, Outcome, batches, report, step};

/// Batches that are loaded ahead.
const LOOKAHEAD: usize = 4;
const MAX_SKIPPED_IN_A_ROW: usize = 50;
/// More failures than this share of the examples, and this many, or than half, mean a lost disk rather than a few bad files.
const MAX_UNREADABLE: (f64, usize) = (0.05, 10);

/// What each random draw is for.
#[derive(Clone, Copy)]
enum Draw {
    Order,
    Augmentation,
    Dropout,
    Examples,
}

type Loaded<T> = Vec<(usize, Result<(<T as Task>::Example, f64), Error>)>;

struct Trainer<'a, T: Task> {
    job: &'a Job,
    task: &'a T,
    on_event: &'a (dyn Fn(Event) + Sync),
    folder: Folder,
    form: Form,
    sizes: Vec<f64>,
    checkpoint: Checkpoint<T::Memory>,
    /// When the state's elapsed time was last brought up to date.
    clock: Instant,
    saved: Instant,
    /// The epoch whose model is in the folder.
    written: Option<usize>,
    skipped_in_a_row: usize,
    unreadable: BTreeSet<usize>,
}

pub(crate) fn run<T: Task>(
    job: &Job,
    task: &T,
    parameters: Parameters,
    started: Instant,
    on_event: &(dyn Fn(Event) + Sync),
) -> Result<Outcome, Error> {
    let (folder, sizes) = (Folder::claim(job, task.fingerprints())?, task.sizes());
    let threads = rayon::current_num_threads();
    let checkpoint = match Checkpoint::<T::Memory>::read(&folder)? {
        Some(Checkpoint { state: State { outcome: Some(outcome), .. }, .. }) => {
            return folder.finished_before(job, outcome, on_event);
        }
        Some(checkpoint) => {
            on_event(Event::Note(format!("Resuming in epoch {}.", checkpoint.state.history.len() + 1)));
            checkpoint
        }
        None => {
            let parts = (T::MEASURE.budget(&job.recipe.batch, &sizes) / T::MEASURE.least_part()) as usize;
            let state = State {
                parts: parts.clamp(1, threads),
                setup: started.elapsed().as_secs_f64(),
                ..State::default()
            };
            if job.max_minutes.is_some_and(|minutes| 2.0 * state.setup > 60.0 * minutes) {
                let problem =
                    format!("preparing took {:.0} s, which leaves little of --max-minutes", state.setup);
                on_event(Event::Warning(format!("{problem}; allow more, or use less data")));
            }
            let mut checkpoint = Checkpoint::new(state, parameters);
            checkpoint.write(&folder).map(|()| checkpoint)?
        }
    };
    folder.reset_metrics(&checkpoint.state.history)?;
    let (form, unreadable) = (Form::Trainable(job.precision()), BTreeSet::new());
    let mut trainer = Trainer {
        job,
        task,
        on_event,
        folder,
        form,
        sizes,
        checkpoint,
        clock: Instant::now(),
        saved: Instant::now(),
        written: None,
        skipped_in_a_row: 0,
        unreadable,
    };
    let loaders = pool(threads.div_ceil(2));
    pool(threads).install(|| {
        // An epoch that the end of the schedule cut short is still validated.
        while trainer.checkpoint.state.progress < 1.0 || trainer.checkpoint.state.current.batches > 0 {
            trainer.epoch(&loaders)?;
        }
        trainer.finish()
    })
}

fn pool(threads: usize) -> ThreadPool {
    ThreadPoolBuilder::new().num_threads(threads).build().expect("threads can be started")
}

/// The share of a job that is done after so many epochs, and `done` of the next one's `batches`.
fn progress_by_epochs(job: &Job, epochs: usize, done: usize, batches: usize) -> f64 {
    (epochs as f64 + done as f64 / batches as f64) / job.epochs() as f64
}

impl<T: Task> Trainer<'_, T> {
    fn epoch(&mut self, loaders: &ThreadPool) -> Result<(), Error> {
        let (task, seed, Checkpoint { state, memory, parameters, .. }) =
            (self.task, self.job.seed, &mut self.checkpoint);
        let (number, done) = (state.history.len() + 1, state.current.batches);
        if done == 0 {
            task.reflect(memory, parameters, &self.form, state.progress)?;
        }
        let memory = memory.clone();
        let drawn = task.draw(self.sizes.len(), &mut rng_for(seed, &[Draw::Examples as usize, number]));
        let plan = batches::plan(
            &self.job.recipe.batch,
            T::MEASURE.budget(&self.job.recipe.batch, &self.sizes),
            &drawn.iter().map(|index| self.sizes[*index]).collect::<Vec<_>>(),
            &mut rng_for(seed, &[Draw::Order as usize, number]),
        );
        // Batches are loaded ahead, so their progress follows from their place, and a resumed run gets the
        // same. Only a run against the clock also goes by where the loop stands.
        let (job, reached) = (self.job, AtomicU64::new(self.checkpoint.state.progress.to_bits()));
        let load = |place: usize| {
            let by_clock = job.max_minutes.map_or(0.0, |_| f64::from_bits(reached.load(Ordering::Relaxed)));
            let progress = progress_by_epochs(job, number - 1, place, plan.len()).max(by_clock);
            let examples = plan[place].par_iter().map(|&draw| {
                let mut rng = rng_for(seed, &[Draw::Augmentation as usize, number, draw]);
                (drawn[draw], task.load(drawn[draw], &memory, progress, &mut rng))
            });
            examples.collect()
        };
        std::thread::scope(|scope| {
            let (sender, loaded) = mpsc::sync_channel(LOOKAHEAD);
            let (mut left, load) = (done..plan.len(), &load);
            // Sending fails once the loop wants no more.
            scope.spawn(move || left.try_for_each(|place| sender.send(loaders.install(|| load(place))).ok()));
            while self.checkpoint.state.current.batches < plan.len() && self.checkpoint.state.progress < 1.0 {
                // The batches end early only if the loader has panicked, which the scope passes on.
                let Ok(first) = loaded.recv() else { break };
                let mut batches =
                    [first].into_iter().chain(&loaded).take(self.job.recipe.optimizer.accumulate);
                self.step(&mut batches, plan.len())?;
                reached.store(self.checkpoint.state.progress.to_bits(), Ordering::Relaxed);
                self.save_if_due()?;
            }
            Ok::<_, Error>(())
        })?;
        self.validate()?;
        self.save_if_due()
    }

    /// One update, from one or more of the epoch's `count` batches.
    fn step(&mut self, batches: &mut dyn Iterator<Item = Loaded<T>>, count: usize) -> Result<(), Error> {
        let (started, number) = (Instant::now(), self.checkpoint.state.history.len() + 1);
        let (mut gradients, mut tally, mut size) = (Accumulated::default(), Tally::default(), 0.0);
        for batch in batches {
            let mut examples = self.readable(batch)?;
            let Checkpoint { state, parameters, .. } = &mut self.checkpoint;
            let mut own: Vec<_> = examples.iter_mut().map(|(example, _)| example).collect();
            self.task.prepare(&mut own, parameters, &self.form)?;
            let mut seeds = rng_for(self.job.seed, &[Draw::Dropout as usize, number, state.current.batches]);
            let parts: Vec<_> =
                batches::deal(&examples, state.parts).into_iter().map(|part| (part, seeds.u64(..))).collect();
            let (found, tallies): (_, Vec<_>) =
                step::differentiate(self.task, parameters, &self.form, &parts)?.into_iter().unzip();
            gradients.add(found);
            tally = tallies.into_iter().fold(tally, |total, part| total + part);
            size += examples.iter().map(|(_, size)| size).sum::<f64>();
            state.current.batches += 1;
        }
        let before = self.checkpoint.state.progress;
        let progress = self.advance(count);
        // The middle of the step, so that neither the first nor the last has a rate of zero.
        if tally.count > 0.0 {
            self.update(&gradients, tally, (before + progress) / 2.0)?;
        }
        let current = &mut self.checkpoint.state.current;
        (current.seconds, current.size) =
            (current.seconds + started.elapsed().as_secs_f64(), current.size + size);
        (self.on_event)(Event::Step { epoch: number, progress, loss: current.tally.mean() });
        Ok(())
    }

    fn update(&mut self, gradients: &Accumulated, tally: Tally, progress: f64) -> Result<(), Error> {
        let (Checkpoint { state, parameters, moments, .. }, settings) =
            (&mut self.checkpoint, &self.job.recipe.optimizer);
        let norm = gradients.norm() / tally.count;
        if !(norm.is_finite() && tally.loss.is_finite()) {
            state.current.skipped_steps += 1;
            self.skipped_in_a_row += 1;
            return if self.skipped_in_a_row < MAX_SKIPPED_IN_A_ROW { Ok(()) } else { Err(Error::Diverged) };
        }
        (self.skipped_in_a_row, state.updates) = (0, state.updates + 1);
        let update = Update {
            settings,
            pace: &|name| self.task.pace(name),
            number: state.updates,
            rate: settings.rate * rate_share(&self.job.recipe.schedule, progress),
            scale: (settings.clip / norm).min(1.0) / tally.count,
        };
        update.apply(gradients, parameters, moments);
        let current = &mut state.current;
        (current.steps, current.rate) = (current.steps + 1, update.rate);
        (current.tally, current.gradient_norms) = (current.tally + tally, current.gradient_norms + norm);
        Ok(())
    }

    /// Brings the progress up to date: by the epochs or by the clock, whichever is further on.
    fn advance(&mut self, batches: usize) -> f64 {
        self.tick();
        let state = &mut self.checkpoint.state;
        let by_epochs = progress_by_epochs(self.job, state.history.len(), state.current.batches, batches);
        let by_clock = self.job.max_minutes.map_or(0.0, |minutes| {
            // The searches at the end cost some dozens of validations.
            let reserve = (2.0 + 100.0 * state.validation_seconds).min(6.0 * minutes);
            state.elapsed / (60.0 * minutes - reserve - state.setup).max(f64::MIN_POSITIVE)
        });
        state.progress = state.progress.max(by_epochs).max(by_clock).min(1.0);
        state.progress
    }

    fn tick(&mut self) {
        self.checkpoint.state.elapsed +=
            std::mem::replace(&mut self.clock, Instant::now()).elapsed().as_secs_f64();
    }

    /// The examples that could be read. Each of the others is named once.
    fn readable(&mut self, batch: Loaded<T>) -> Result<Vec<(T::Example, f64)>, Error> {
        let (mut examples, (share, count)) = (Vec::new(), MAX_UNREADABLE);
        let limit = count.max((share * self.sizes.len() as f64) as usize).min(self.sizes.len() / 2);
        for (index, example) in batch {
            match example {
                Ok(example) => examples.push(example),
                Err(_) if self.unreadable.contains(&index) => {}
                Err(error) if self.unreadable.len() >= limit => return Err(error),
                Err(error) => {
                    self.unreadable.insert(index);
                    (self.on_event)(Event::Warning(format!("skipping an utterance: {error}")));
                }
            }
        }
        Ok(examples)
    }

    fn validate(&mut self) -> Result<(), Error> {
        let started = Instant::now();
        let Validation { loss, error, more } = self.task.validate(&self.checkpoint.parameters, &self.form)?;
        if !loss.is_finite() {
            return Err(Error::Diverged);
        }
        let State { current, history, validation_seconds, .. } = &mut self.checkpoint.state;
        *validation_seconds = started.elapsed().as_secs_f64();
        let epoch = Epoch {
            epoch: history.len() + 1,
            seconds: current.seconds,
            audio_s: if T::MEASURE == Measure::Seconds { current.size } else { 0.0 },
            words: (T::MEASURE == Measure::Words).then_some(current.size as u64),
            train_loss: current.tally.mean(),
            valid_loss: loss,
            valid_error: error,
            learning_rate: current.rate,
            gradient_norm: current.gradient_norms / current.steps.max(1) as f64,
            steps: current.steps,
            skipped_steps: current.skipped_steps,
            more,
        };
        self.folder.add_metrics(&epoch)?;
        (self.on_event)(Event::Epoch(epoch.clone()));
        self.checkpoint.add_epoch(&self.folder, epoch, self.job.recipe.schedule.average)
    }

    /// Writes a checkpoint, with the best model and the report so far.
    fn save_if_due(&mut self) -> Result<(), Error> {
        if self.saved.elapsed().as_secs_f64() < self.job.recipe.schedule.checkpoint_seconds {
            return Ok(());
        }
        self.tick();
        let State { best, history, .. } = &self.checkpoint.state;
        if let Some(&best) = best.first() {
            if self.written != Some(best) && history[best - 1].valid_error <= self.task.worst_acceptable() {
                self.task.save(&self.checkpoint.average(&self.folder, &[best])?, &self.folder)?;
                self.written = Some(best);
            }
            self.report("Training is under way.", &[])?;
        }
        self.checkpoint.write(&self.folder)?;
        self.saved = Instant::now();
        Ok(())
    }

    fn report(&self, verdict: &str, sections: &[report::Section]) -> Result<(), Error> {
        self.folder.write(
            "report.html",
            report::page(self.job, verdict, &self.checkpoint.state.history, sections).as_bytes(),
        )
    }

    fn finish(&mut self) -> Result<Outcome, Error> {
        let State { best, history, .. } = &self.checkpoint.state;
        // Epochs that lie far apart average badly, so the best few are tried as well as all. The
        // loss judges, because the error has already picked its own luckiest epochs.
        let mut chosen: Option<((bool, f64), &[usize], Parameters)> = None;
        for count in std::iter::successors(Some(best.len()).filter(|count| *count > 0), |count| {
            (*count > 1).then_some(count / 3).map(|count| count.max(1))
        }) {
            let average = self.checkpoint.average(&self.folder, &best[..count])?;
            let (error, loss) = if count == 1 {
                (history[best[0] - 1].valid_error, history[best[0] - 1].valid_loss)
            } else {
                self.task.validate(&average, &self.form).map(|found| (found.error, found.loss))?
            };
            let rank = (error > self.task.worst_acceptable(), loss);
            if chosen.as_ref().is_none_or(|(least, ..)| rank < *least || least.1.is_nan()) {
                chosen = Some((rank, &best[..count], average));
            }
        }
        let (_, epochs, parameters) =
            chosen.ok_or_else(|| self.folder.refusal(&self.job.output, "its best epochs are damaged"))?;
        let Finished { verdict, sections } = self.task.finish(&parameters, &self.form, &self.folder)?;
        let outcome = Outcome { epochs: epochs.to_vec(), verdict };
        self.report(&outcome.verdict, &sections)?;
        self.checkpoint.conclude(outcome.clone());
        self.checkpoint.write(&self.folder).map(|()| outcome)
    }
}
