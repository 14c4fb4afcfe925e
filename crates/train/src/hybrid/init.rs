//! What a run takes from the model that it starts from.

use std::collections::BTreeSet;

use otolith_models::hybrid::array::{ArrayConfig, ArrayNetwork};
use otolith_models::hybrid::config::{DecoderConfig, EncoderConfig};
use otolith_models::hybrid::{Config, Hybrid, Stored, single_talker_name};
use otolith_nn::{Form, Parameters, Precision};
use otolith_text::tokenizer::{Tokenizer, Unit};
use rayon::prelude::*;

use crate::recipe::{HybridRecipe, Tokens};
use crate::task::rng_for;
use crate::{Error, Event, Job};

/// Each weight of a talker's own layers starts within this share of the one that it copies (Seki et al. 2018).
const PERTURBATION: f32 = 0.1;

/// The parts that a model supplies stay as they are, but for their dropout.
pub(super) fn adopt(
    recipe: HybridRecipe,
    init: &Stored,
    on_event: &dyn Fn(Event),
) -> Result<HybridRecipe, Error> {
    // Whatever tensor it lacked would otherwise be made anew.
    Hybrid::new(init, &Form::Trainable(Precision::F32))?;
    if let Some(own) = init.config.talkers.filter(|own| recipe.talkers != Some(*own)) {
        return Err(Error::Settings(format!(
            "the --init model has talkers = {{ count = {}, mixture_layers = {}, own_layers = {} }}; \
             give the recipe the same, or start from a model of one talker",
            own.count, own.mixture_layers, own.own_layers
        )));
    }
    if init.config.array.is_some() && !keeps_front_end(&init.config, recipe.array.as_ref()) {
        let warning =
            "the recipe has no [array] of the --init model's shape, so that model's front end is left out";
        on_event(Event::Warning(warning.into()));
    }
    let Config { features, normalization, mut encoder, mut decoder, .. } = init.config.clone();
    *encoder_dropout(&mut encoder) = *encoder_dropout(&mut recipe.encoder.clone());
    if let Some((decoder, mut own)) = decoder.as_mut().zip(recipe.decoder.clone()) {
        *decoder_dropout(decoder) = *decoder_dropout(&mut own);
    }
    let parts = if decoder.is_some() { "encoder, decoder" } else { "encoder" };
    on_event(Event::Note(format!(
        "The features, {parts} and tokens are those of the --init model, with the recipe's dropout."
    )));
    for (part, is_dropped) in [
        ("decoder", decoder.is_some() && recipe.loss.ctc_weight == 1.0),
        ("CTC head", init.config.ctc && recipe.loss.ctc_weight == 0.0),
    ] {
        if is_dropped {
            on_event(Event::Warning(format!(
                "with this loss.ctc_weight, the new model will lack the --init model's {part}"
            )));
        }
    }
    let (tokens, decoder) = (Tokens::of(&init.tokenizer), decoder.or(recipe.decoder));
    Ok(HybridRecipe { features, normalization, tokens, encoder, decoder, ..recipe })
}

fn keeps_front_end(init: &Config, array: Option<&ArrayConfig>) -> bool {
    array.zip(init.array.as_ref()).is_some_and(|(own, trained)| own.fits_weights_of(trained))
}

fn encoder_dropout(encoder: &mut EncoderConfig) -> &mut f32 {
    match encoder {
        EncoderConfig::Conformer(own) | EncoderConfig::Transformer(own) => &mut own.dropout,
        EncoderConfig::Blstm(own) | EncoderConfig::VggBlstm(own) => &mut own.dropout,
        EncoderConfig::DeepSpeech2(own) => &mut own.dropout,
    }
}

fn decoder_dropout(decoder: &mut DecoderConfig) -> &mut f32 {
    match decoder {
        DecoderConfig::Transformer(own) => &mut own.dropout,
        DecoderConfig::Lstm(own) => &mut own.dropout,
    }
}

/// The model's weights that a model of these settings can start from. Another front end is of no use to it.
pub(super) fn known_weights(init: &Stored, config: &Config) -> Parameters {
    let mut known = init.parameters.clone();
    if !keeps_front_end(&init.config, config.array.as_ref()) {
        known.tensors.retain(|name, _| !ArrayNetwork::owns(name));
    }
    known
}

/// Starts the talkers' own layers from those of a model of one talker. Equal branches would never part.
pub(super) fn copy_into_branches(known: &Parameters, parameters: &mut Parameters, seed: u64) {
    for (number, (name, tensor)) in parameters.tensors.iter_mut().enumerate() {
        let Some(original) = single_talker_name(name).and_then(|name| known.tensors.get(&name)) else {
            continue;
        };
        let mut rng = rng_for(seed, &[number]);
        *tensor = original.clone();
        tensor
            .values_mut()
            .iter_mut()
            .for_each(|value| *value *= 1.0 + PERTURBATION * (2.0 * rng.f32() - 1.0));
    }
}

/// Refuses text that the tokens of the model to start from mostly cannot write, and names the rest.
pub(super) fn check_coverage(
    job: &Job,
    tokenizer: &Tokenizer,
    texts: &[&str],
    on_event: &dyn Fn(Event),
) -> Result<(), Error> {
    let is_unknown = |text: &&str| tokenizer.encode(text).contains(&Tokenizer::UNKNOWN);
    let affected: Vec<_> = texts.par_iter().copied().filter(is_unknown).collect();
    let units = affected.iter().flat_map(|text| match tokenizer.unit() {
        Unit::Word => text.split_whitespace().collect::<Vec<_>>(),
        _ => text.matches(|_| true).collect(),
    });
    let lacking: Vec<_> = units.collect::<BTreeSet<_>>().into_iter().filter(is_unknown).take(40).collect();
    let problem = format!(
        "{} of {} transcripts need tokens that the --init model lacks, such as: {}",
        affected.len(),
        texts.len(),
        lacking.join(" ")
    );
    match affected.len() {
        0 => {}
        count if 2 * count > texts.len() => {
            return Err(Error::unusable(
                &job.train,
                format!("{problem}; write them as that model does, or train without --init"),
            ));
        }
        _ => on_event(Event::Warning(format!("{problem}; the model will leave those out"))),
    }
    Ok(())
}
