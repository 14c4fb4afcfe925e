//! What a run takes from the model that it starts from.

use otolith_models::hybrid::array::{ArrayConfig, ArrayNetwork};
use otolith_models::hybrid::config::{DecoderConfig, EncoderConfig};
use otolith_models::hybrid::{Config, Hybrid, Stored, single_talker_name};
use otolith_nn::{Form, Parameters, Precision};
use otolith_text::language::canonical;
use otolith_text::tokenizer::Tokenizer;

use super::vocabulary::fit_rows;
use crate::recipe::{HybridRecipe, Languages, Splice, Tokens, Translation};
use crate::task::rng_for;
use crate::{Error, Event};

/// Each weight of a talker's own layers starts within this share of the one that it copies (Seki et al. 2018).
const PERTURBATION: f32 = 0.1;
pub(crate) const OTHER_FRONT_END: &str =
    "the recipe has no [array] of the --init model's shape, so that model's front end is left out";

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
        on_event(Event::Warning(OTHER_FRONT_END.into()));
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
    let recipe = HybridRecipe { features, normalization, tokens, encoder, decoder, ..recipe };
    let recipe = keep_abilities(recipe, &init.config, on_event);
    recipe.check().map_err(|problem| Error::Settings(format!("with this --init model, {problem}")))?;
    Ok(recipe)
}

/// A model goes on naming languages, being told them or translating, where the recipe says nothing of that.
fn keep_abilities(mut recipe: HybridRecipe, init: &Config, on_event: &dyn Fn(Event)) -> HybridRecipe {
    if recipe.languages.is_none() && !init.variant.is_joint() {
        on_event(Event::Note(
            "It keeps that model's languages.variant; set that to joint to drop it.".into(),
        ));
        recipe.languages = Some(Languages { variant: init.variant, ..Languages::default() });
    }
    if !init.variant.is_joint() && recipe.model().variant != init.variant {
        let warning = "with this languages.variant, the new model will lack what the --init model has for naming \
                       languages or being told them";
        on_event(Event::Warning(warning.into()));
    }
    let is_turned_off = recipe.translation.is_some() && recipe.translates().is_none();
    if let Some(known) = init.translation.as_ref().filter(|_| !is_turned_off) {
        let own = recipe.translation.get_or_insert_with(Translation::default);
        if canonical(own.language.get_or_insert_with(|| known.language.clone())) == known.language {
            on_event(Event::Note(format!(
                "It goes on translating into {}; set translation.language to none to drop that.",
                known.language
            )));
            own.tokens = Tokens::of(&known.tokens);
        }
        recipe.augment.splice = Splice::default();
    }
    recipe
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
pub(super) fn known_weights(init: &Stored, config: &Config, tokenizer: &Tokenizer) -> Parameters {
    let mut known = init.parameters.clone();
    if !keeps_front_end(&init.config, config.array.as_ref()) {
        known.tensors.retain(|name, _| !ArrayNetwork::owns(name));
    }
    fit_rows(&mut known, init, config, tokenizer);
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
