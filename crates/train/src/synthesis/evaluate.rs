//! Judges a voice on the validation set: given the true frames, and speaking freely.

use otolith_audio::wav_data_uri;
use otolith_models::tacotron::{Generated, Generator, Tacotron};
use otolith_nn::{Form, Parameters};
use rayon::prelude::*;

use super::distortion::distortion;
use super::{Example, SynthesisTask, tally};
use crate::report::{Sample, Section};
use crate::task::{Finished, Validation};
use crate::{Epoch, Error};

/// Utterances in one forward pass.
const BATCH: usize = 16;
/// The most audio that is spoken freely after each epoch, which costs more than reading it.
const SPOKEN_SECONDS: f64 = 120.0;
const SAMPLES: usize = 4;

/// One sentence, spoken freely.
struct Attempt {
    example: Example,
    generated: Generated,
    distortion: f64,
}

fn examples(task: &SynthesisTask, indices: &[usize]) -> Result<Vec<Example>, Error> {
    indices.iter().map(|index| task.example(&task.valid, *index, || false)).collect()
}

fn attempts(task: &SynthesisTask, generator: &Generator, indices: &[usize]) -> Result<Vec<Attempt>, Error> {
    let batches = indices.par_chunks(BATCH).map(|indices| {
        let examples = examples(task, indices)?;
        let all = generator.generate(&examples.iter().map(|own| own.pair().script).collect::<Vec<_>>(), 0);
        let attempts = examples.into_iter().zip(all).map(|(example, generated)| {
            let [truth, spoken] =
                [&example.frames, &generated.frames].map(|frames| task.scale.features(frames));
            Attempt { distortion: distortion(&truth, &spoken, task.recipe.features.bins), example, generated }
        });
        Ok(attempts.collect::<Vec<_>>())
    });
    Ok(batches.collect::<Result<Vec<_>, Error>>()?.into_iter().flatten().collect())
}

/// The mean distortion, and how many ran on.
fn summarize(attempts: &[Attempt]) -> (f64, usize) {
    let sum: f64 = attempts.iter().map(|own| own.distortion).sum();
    (sum / attempts.len() as f64, attempts.iter().filter(|own| own.generated.ran_on).count())
}

pub(super) fn validate(
    task: &SynthesisTask,
    parameters: &Parameters,
    form: &Form,
) -> Result<Validation, Error> {
    let generator = parameters.build(form, |weights| Generator::load(weights, &task.model.config))?;
    let all: Vec<_> = (0..task.valid.utterances.len()).collect();
    let losses = all.par_chunks(BATCH).map(|indices| {
        Ok(task.judge(generator.network(), &examples(task, indices)?.iter().collect::<Vec<_>>()).1)
    });
    let loss = tally(&losses.collect::<Result<Vec<_>, Error>>()?.concat()).mean();
    let attempts = attempts(task, &generator, &task.valid.sample(SPOKEN_SECONDS))?;
    let (distortion, ran_on) = summarize(&attempts);
    // An endless hum warps onto noisy speech better than words do, so a sentence that ran on counts twice.
    let error = distortion * (1.0 + ran_on as f64 / attempts.len() as f64);
    Ok(Validation {
        loss,
        error,
        more: [(Epoch::DISTORTION.into(), distortion), ("ran_on".into(), ran_on as f64)].into(),
    })
}

pub(super) fn finish(task: &SynthesisTask, parameters: &Parameters, form: &Form) -> Result<Finished, Error> {
    let (voice, indices) =
        (Tacotron::new(task.stored(parameters), form)?, task.valid.sample(10.0 * SPOKEN_SECONDS));
    let attempts = attempts(task, voice.generator(), &indices)?;
    let (distortion, ran_on) = summarize(&attempts);
    let verdict = format!(
        "On {} validation sentences: a mel-cepstral distortion of {distortion:.2} dB, and {ran_on} had to be cut off.",
        attempts.len()
    );
    let sound = |frames: &[f32]| {
        wav_data_uri(&voice.sound(frames, 1.0, 0), task.recipe.features.rate).unwrap_or_default()
    };
    let samples =
        indices.iter().zip(&attempts).take(SAMPLES).map(|(index, Attempt { example, generated, .. })| {
            let symbols = (0..example.symbols.len()).rev();
            Sample {
                caption: task.valid.text(*index).into(),
                picture: symbols
                    .map(|symbol| generated.alignment.iter().map(|step| step[symbol]).collect())
                    .collect(),
                sounds: vec![
                    ("Spoken", sound(&generated.frames)),
                    ("From the recording's features", sound(&example.frames)),
                ],
            }
        });
    let about = "Sentences that it has not learnt. Time runs to the right and the text upwards, so attention \
                 should rise as one line.";
    Ok(Finished {
        verdict,
        sections: vec![Section::Samples { title: "Samples", about, samples: samples.collect() }],
    })
}
