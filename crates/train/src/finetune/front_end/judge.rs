//! Counts the recogniser's errors behind a front end, as `transcribe` runs the two, and keeps the better one.

use otolith_array::{Blind, FrontEnd, Method};
use otolith_models::hybrid::array::{ArrayConfig, ArrayNetwork};
use otolith_nn::{Form, Parameters};
use rayon::prelude::*;

use super::{BackEnd, FrontEndTask, Scenes};
use crate::finetune::judge::{BATCH_SECONDS, CHUNK, Hearing, listen_to};
use crate::finetune::{Item, tally};
use crate::folder::Folder;
use crate::recipe::Style;
use crate::report::Section;
use crate::stage::Purpose;
use crate::task::{Finished, Tally, Task, Validation};
use crate::{Error, Event, batches};

impl BackEnd {
    /// A front end for it, as loading their files would give.
    pub(super) fn front_end(
        &self,
        config: &ArrayConfig,
        parameters: &Parameters,
    ) -> Result<ArrayNetwork, Error> {
        let (form, rate) = (Form::Fused(self.precision), self.recognizer.rate());
        Ok(parameters.build(&form, |weights| ArrayNetwork::load(weights, config, rate))?)
    }
}

/// What the recogniser hears in what `enhance` makes of each scene. `on_voices` is shown some of that at a time.
fn hear(
    back_end: &BackEnd,
    scenes: &Scenes,
    enhance: impl Fn(&[&[f32]]) -> Vec<f32> + Sync,
    mut on_voices: impl FnMut(&[Item], &[Vec<f32>]),
) -> Result<Hearing, Error> {
    let mut heard = Vec::new();
    for (start, items) in (0..).step_by(CHUNK).zip(scenes.items.chunks(CHUNK)) {
        let voices = (start..start + items.len()).into_par_iter().map(|index| {
            let channels =
                scenes.take(index, Purpose::Validation, 1.0, &mut scenes.stage.fixed_draws(index))?;
            Ok(enhance(&channels.iter().map(Vec::as_slice).collect::<Vec<_>>()))
        });
        let voices: Vec<_> = voices.collect::<Result<_, Error>>()?;
        on_voices(items, &voices);
        let languages: Vec<_> = items.iter().map(|item| item.language.as_deref()).collect();
        heard.extend(listen_to(&*back_end.recognizer, &languages, |index| voices[index].clone()));
    }
    Ok(Hearing::of(&heard, &scenes.items, Style::Model))
}

fn voice(front_end: &impl FrontEnd) -> impl Fn(&[&[f32]]) -> Vec<f32> + Sync {
    |channels| front_end.separate(channels).remove(0).samples
}

pub(super) fn hear_behind(
    back_end: &BackEnd,
    scenes: &Scenes,
    front_end: &impl FrontEnd,
) -> Result<Hearing, Error> {
    hear(back_end, scenes, voice(front_end), |_, _| ())
}

pub(super) fn validate(task: &FrontEndTask, learnt: &Parameters, form: &Form) -> Result<Validation, Error> {
    let FrontEndTask { recipe, back_end, valid, .. } = task;
    let (front_end, mut total) = (back_end.front_end(&recipe.array, learnt)?, Tally::default());
    let hearing = learnt.build(form, |weights| {
        let student = back_end.frozen.student(weights)?;
        Ok(hear(back_end, valid, voice(&front_end), |items, voices| {
            let lessons = items
                .iter()
                .zip(voices)
                .map(|(item, voice)| (item.lesson(&voice[..]), item.measured.seconds));
            let sized: Vec<_> = lessons.collect();
            let parts =
                (sized.iter().map(|(_, seconds)| seconds).sum::<f64>() / BATCH_SECONDS).ceil() as usize;
            let tallies = batches::deal(&sized, parts).into_par_iter().map(|batch| {
                let lessons: Vec<_> = batch.into_iter().copied().collect();
                tally(&student.loss(&lessons, &mut |_, _| ()), &lessons)
            });
            total = tallies.collect::<Vec<_>>().into_iter().fold(total, |a, b| a + b);
        }))
    })??;
    Ok(hearing.validation(total.mean()))
}

/// Writes the trained front end, unless the first makes fewer errors.
pub(super) fn finish(task: &FrontEndTask, learnt: &Parameters, folder: &Folder) -> Result<Finished, Error> {
    let FrontEndTask { recipe, back_end, valid, before, on_event, .. } = task;
    let after = hear_behind(back_end, valid, &back_end.front_end(&recipe.array, learnt)?)?;
    let is_better = after.error() <= before.error();
    task.save(if is_better { learnt } else { &task.first }, folder)?;
    let alone = hear(back_end, valid, |channels| channels[0].to_vec(), |_, _| ())?;
    let blind = hear_behind(back_end, valid, &Blind::new(valid.rate, 1, Method::Auto))?;
    let hearings = [before, &after, &alone, &blind];
    let [first, last, at_one, when_blind] = hearings.map(|hearing| hearing.rates()[0]);
    let mut verdict = format!(
        "On {} validation scenes, word errors went from {first:.1}% to {last:.1}%. The recogniser has {at_one:.1}% \
         on microphone 1, and {when_blind:.1}% with --channels array.",
        valid.items.len()
    );
    if !is_better {
        verdict += " Training made the front end worse, so the folder holds the one that it started from.";
        let warning = "training made the front end worse, and was undone; check the transcripts, or lower optimizer.rate";
        on_event(Event::Warning(warning.into()));
    }
    let names = ["Before training", "After training", "None: microphone 1", "Blind: --channels array"];
    let row = |(name, hearing): (&str, &Hearing)| {
        [name.into()].into_iter().chain(hearing.rates().map(|rate| format!("{rate:.1}"))).collect()
    };
    let table = Section::Table {
        title: "The recogniser on the validation scenes",
        header: vec!["Front end", "Word errors, %", "Character errors, %"],
        rows: names.into_iter().zip(hearings).map(row).collect(),
    };
    Ok(Finished { verdict, sections: vec![table] })
}
