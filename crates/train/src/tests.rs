//! The loop, on a task whose answer is known: a straight line through some points.

use std::num::NonZeroUsize;
use std::sync::Mutex;
use std::time::Instant;

use burn::prelude::*;
use otolith_nn::{Form, Linear, Parameters, Precision, Weights, from_rows};

use crate::folder::Folder;
use crate::task::{Finished, Tally, Task, Validation};
use crate::{Epoch, Error, Event, Job, Recipe, trainer};

/// Each point is `[x, y]`. One with no `x` cannot be read.
struct Line(Vec<[f32; 2]>);

impl Line {
    /// `y = 3x - 1`, and some further points.
    fn with(more: &[[f32; 2]]) -> Self {
        Self(
            (0..40)
                .map(|i| i as f32 / 20.0 - 1.0)
                .map(|x| [x, 3.0 * x - 1.0])
                .chain(more.iter().copied())
                .collect(),
        )
    }
}

impl Task for Line {
    type Example = [f32; 2];
    type Memory = ();

    fn fingerprints(&self) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    fn sizes(&self) -> Vec<f64> {
        vec![10.0; self.0.len()]
    }

    fn load(&self, index: usize, _: &(), _: f64, _: &mut fastrand::Rng) -> Result<([f32; 2], f64), Error> {
        if self.0[index][0].is_nan() {
            Err(Error::unusable("point".as_ref(), "no x"))
        } else {
            Ok((self.0[index], 10.0))
        }
    }

    fn loss(&self, weights: Weights, points: &[&[f32; 2]]) -> Result<(Tensor<1>, Tally), otolith_nn::Error> {
        let [x, y] =
            [0, 1].map(|axis| from_rows(points.iter().map(|point| &point[axis..=axis]), 1, &Device::flex()));
        let loss = (Linear::load(weights, 1, 1)?.forward(x) - y).square().sum();
        Ok((loss.clone(), Tally { loss: loss.into_scalar::<f32>().into(), count: points.len() as f64 }))
    }

    fn validate(&self, parameters: &Parameters, form: &Form) -> Result<Validation, Error> {
        let loss = parameters
            .build(form, |weights| self.loss(weights, &self.0.iter().take(40).collect::<Vec<_>>()))?
            .1
            .mean();
        Ok(Validation { loss, error: loss, more: Default::default() })
    }

    fn save(&self, parameters: &Parameters, folder: &Folder) -> Result<(), Error> {
        folder.write("line", &parameters.to_bytes(None))
    }

    fn finish(&self, parameters: &Parameters, _: &Form, folder: &Folder) -> Result<Finished, Error> {
        self.save(parameters, folder).map(|()| Finished { verdict: String::new(), sections: Vec::new() })
    }
}

struct Fitted {
    /// The intercept and the slope.
    line: Vec<f32>,
    epochs: Vec<Epoch>,
    warnings: usize,
}

fn fit(task: &Line, changes: &[&str], adjust: impl FnOnce(&mut Job)) -> Result<Fitted, Error> {
    let (folder, events) = (tempfile::tempdir().unwrap(), Mutex::new(Vec::new()));
    let recipe = Recipe::load(
        "conformer",
        &[&["optimizer={rate=0.1, weight_decay=0, clip=1e9}", "schedule.epochs=30"], changes].concat(),
    )?;
    let mut job = Job { precision: Some(Precision::F32), ..Job::new(recipe, "", "", folder.path()) };
    adjust(&mut job);
    let parameters = Parameters::default().completed(0, |weights| Linear::load(weights, 1, 1))?;
    trainer::run(&job, task, parameters, Instant::now(), &|event| events.lock().unwrap().push(event))?;
    let events = events.into_inner().unwrap();
    Ok(Fitted {
        line: Parameters::read(&folder.path().join("line"))?
            .0
            .tensors
            .values()
            .map(|tensor| tensor.values()[0])
            .collect(),
        warnings: events.iter().filter(|event| matches!(event, Event::Warning(_))).count(),
        epochs: events
            .into_iter()
            .filter_map(|event| if let Event::Epoch(epoch) = event { Some(epoch) } else { None })
            .collect(),
    })
}

fn assert_near(found: &[f32], expected: &[f32], tolerance: f32) {
    assert!(
        found.iter().zip(expected).all(|(a, b)| (a - b).abs() < tolerance),
        "{found:?}, not {expected:?}"
    );
}

#[test]
fn a_step_that_is_not_finite_is_skipped_and_counted() {
    let Fitted { line, epochs, .. } = fit(&Line::with(&[[0.5, f32::INFINITY]]), &[], |_| {}).unwrap();
    assert_near(&line, &[-1.0, 3.0], 0.01);
    assert!(
        epochs.len() == 30
            && epochs.iter().all(|epoch| epoch.skipped_steps == 1 && epoch.train_loss.is_finite())
    );
}

#[test]
fn a_run_with_no_finite_step_stops() {
    let hopeless = Line::with(&[[0.5, f32::NAN]; 4000]);
    assert!(matches!(fit(&hopeless, &[], |_| {}), Err(Error::Diverged)));
}

#[test]
fn a_few_unreadable_examples_are_named_once_and_many_stop_the_run() {
    let Fitted { line, warnings, .. } =
        fit(&Line::with(&[[f32::NAN, 0.0]; 3]), &["batch.utterances=1"], |_| {}).unwrap();
    assert_near(&line, &[-1.0, 3.0], 0.01);
    assert_eq!(warnings, 3);
    assert!(matches!(fit(&Line::with(&[[f32::NAN, 0.0]; 30]), &[], |_| {}), Err(Error::Unusable { .. })));
}

/// Whole-batch AdamW, written from its paper.
fn reference(task: &Line, mut line: [f64; 2], rates: &[f64], decay: f64, clip: f64) -> Vec<f32> {
    let (mut means, mut squares) = ([0.0; 2], [0.0; 2]);
    for (step, rate) in (1..).zip(rates) {
        let points = task.0.iter().map(|point| point.map(f64::from));
        let gradient = [0, 1].map(|power| {
            points.clone().map(|[x, y]| 2.0 * (line[0] + line[1] * x - y) * x.powi(power) / 40.0).sum::<f64>()
        });
        let shrink = (clip / gradient[0].hypot(gradient[1])).min(1.0);
        for i in 0..2 {
            means[i] = 0.9 * means[i] + 0.1 * shrink * gradient[i];
            squares[i] = 0.98 * squares[i] + 0.02 * (shrink * gradient[i]).powi(2);
            let direction = means[i]
                / (1.0 - 0.9f64.powi(step))
                / ((squares[i] / (1.0 - 0.98f64.powi(step))).sqrt() + 1e-8);
            line[i] -= rate * (direction + [0.0, decay][i] * line[i]);
        }
    }
    line.map(|value| value as f32).into()
}

#[test]
fn accumulated_batches_make_one_clipped_step_of_adamw() {
    let task = Line::with(&[]);
    let changes =
        ["optimizer={rate=0.3, accumulate=10, weight_decay=0.2, clip=1.5}", "schedule={warmup=0, average=1}"];
    let Fitted { line, epochs, .. } = fit(&task, &changes, |job| job.epochs = NonZeroUsize::new(8)).unwrap();
    let rates: Vec<_> = (0..8).map(|step| 0.3 * (1.0 - (f64::from(step) + 0.5) / 8.0)).collect();
    assert!(
        epochs
            .iter()
            .zip(&rates)
            .all(|(epoch, rate)| epoch.steps == 1 && (epoch.learning_rate - rate).abs() < 1e-9)
    );
    let start = Parameters::default().completed(0, |weights| Linear::load(weights, 1, 1)).unwrap();
    let start = ["bias", "weight"].map(|name| f64::from(start.tensors[name].values()[0]));
    assert_near(&line, &reference(&task, start, &rates, 0.2, 1.5), 1e-5);
}

#[test]
fn the_clock_alone_can_end_the_schedule() {
    let Fitted { epochs, .. } =
        fit(&Line::with(&[]), &["schedule.epochs=1"], |job| job.max_minutes = Some(1e-9)).unwrap();
    assert_eq!((epochs.len(), epochs[0].steps), (1, 1));
}
