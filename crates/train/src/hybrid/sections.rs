//! A recogniser's parts of the report.

use std::cmp::Reverse;
use std::slice::from_ref;

use otolith_array::{Mask, Stream};
use otolith_audio::features::{Panel, Spectrogram, Strip, figure};
use otolith_models::Recognizer;
use otolith_models::hybrid::{Hybrid, Target};
use otolith_text::score::Unit;

use super::HybridTask;
use super::evaluate::{Case, Rate, Trial};
use crate::Error;
use crate::report::Section;
use crate::stage::Take;

const WORST_EXAMPLES: usize = 10;
const ALIGNMENTS: usize = 4;
const SCENES: usize = 2;

pub(super) fn searches(trials: &[Trial]) -> Section {
    let mut trials: Vec<_> = trials.iter().collect();
    trials.sort_by(|a, b| a.weight.total_cmp(&b.weight));
    let row = |trial: &Trial| {
        let percent = |rate: Rate| format!("{:.1}", rate.percent());
        vec![trial.weight.to_string(), percent(trial.words), percent(trial.characters)]
    };
    Section::Table {
        title: "Joint search on the validation set",
        header: vec!["CTC weight", "Word errors, %", "Character errors, %"],
        rows: trials.into_iter().map(row).collect(),
    }
}

pub(super) fn worst_examples(task: &HybridTask, cases: &[Case], trial: &Trial) -> Section {
    let rated = cases
        .iter()
        .zip(&trial.heard)
        .map(|(case, heard)| (Rate::of(Unit::Char, &case.said, heard).0, case, heard));
    let mut wrong: Vec<_> = rated.filter(|(errors, ..)| *errors > 0).collect();
    wrong.sort_by_key(|(errors, ..)| Reverse(*errors));
    let row = |(errors, case, heard): (usize, &Case, &Vec<String>)| {
        vec![task.valid.id(case.index).into(), errors.to_string(), case.said.join(" | "), heard.join(" | ")]
    };
    Section::Table {
        title: "The worst validation examples",
        header: vec!["Utterance", "Wrong characters", "Said", "Heard"],
        rows: wrong.into_iter().take(WORST_EXAMPLES).map(row).collect(),
    }
}

/// Where the decoder looks, or else where CTC puts each token, for some of the longer transcripts.
pub(super) fn alignments(task: &HybridTask, model: &Hybrid, cases: &[Case], trial: &Trial) -> Section {
    let (talkers, branches) = (task.config.talker_count(), task.config.branches());
    let picture = |index: usize, talker: usize| {
        let (case, heard) = (&cases[index], from_ref(&trial.heard[index][talker]));
        let talkers = case.said.iter().zip(&case.targets);
        let (said, target) = talkers.min_by_key(|(said, _)| Rate::of(Unit::Char, from_ref(said), heard).0)?;
        let weights = alignment(task, model, &case.streams[talker / branches], talker % branches, target)?;
        Some((format!("{}: {said}", task.valid.id(case.index)), weights))
    };
    let shown = longer(cases, ALIGNMENTS.div_ceil(talkers));
    let pictures = shown.flat_map(|index| (0..talkers).filter_map(move |talker| picture(index, talker)));
    Section::Heatmaps {
        title: if task.config.decoder.is_some() { "Attention alignments" } else { "CTC alignments" },
        about: "Time runs to the right, and tokens downwards. A model that listens draws a diagonal.",
        pictures: pictures.collect(),
    }
}

/// The sound of some scenes, and what any front end makes of it.
pub(super) fn scenes(task: &HybridTask, model: &Hybrid, cases: &[Case]) -> Result<Section, Error> {
    let (rate, mut figures) = (model.rate(), Vec::new());
    for Case { index, said, .. } in longer(cases, SCENES).map(|index| &cases[index]) {
        let Some(Take { channels, .. }) = task.validation_take(*index)? else { break };
        let channels: Vec<_> = channels.iter().map(Vec::as_slice).collect();
        let voices = model.front_end().map_or_else(Vec::new, |front_end| front_end.separate(&channels));
        let drawing =
            figure(&panels(channels[0], &voices, rate), channels[0].len() as f64 / f64::from(rate), rate);
        figures.push((format!("{}: {}", task.valid.id(*index), said.join(" | ")), drawing));
    }
    let title = if task.config.array.is_some() { "Masks and spectrograms" } else { "Spectrograms" };
    Ok(Section::Figures { title, figures })
}

fn panels(microphone: &[f32], voices: &[Stream], rate: u32) -> Vec<Panel> {
    let power = |title: String, samples: &[f32]| {
        let mut spectrogram = Spectrogram::new(rate);
        spectrogram.push(samples);
        Panel::Power(title, spectrogram.finish())
    };
    let mut panels = vec![power("Microphone 1".into(), microphone)];
    for (Stream { samples, mask }, number) in voices.iter().zip(1..) {
        if let Some(Mask { shares, bins, hop }) = mask {
            let mut strip = Strip::default();
            strip.add(shares, *bins, 0, *hop);
            panels.push(Panel::Mask(format!("Mask {number}"), strip));
        }
        panels.push(power(format!("Voice {number}, as the recogniser hears it"), samples));
    }
    panels
}

/// So many cases, spread over the half with the longer transcripts.
fn longer(cases: &[Case], count: usize) -> impl Iterator<Item = usize> {
    let mut order: Vec<_> = (0..cases.len()).collect();
    order.sort_by_key(|index| Reverse(cases[*index].said[0].len()));
    order.into_iter().step_by((cases.len() / 2 / count).max(1)).take(count)
}

/// `[token][frame]`
fn alignment(
    task: &HybridTask,
    model: &Hybrid,
    features: &[f32],
    branch: usize,
    target: &Target,
) -> Option<Vec<Vec<f32>>> {
    let tokens = target.written();
    let frames = task.config.encoder.frames(features.len() / task.config.features.width());
    let found = model.with_encoded(&[features], target.language.as_slice(), |encoded, _| {
        let placed = || {
            let spans = encoded.align(branch, tokens)?.into_iter().map(|token| token.start..token.end);
            Some(
                spans
                    .map(|span| (0..frames).map(|frame| f32::from(span.contains(&frame))).collect())
                    .collect(),
            )
        };
        vec![encoded.attention(branch, tokens).or_else(placed)]
    });
    found.into_iter().next()?
}
