//! Checks the options for a language model and hotwords, and opens their files.

use std::sync::Arc;

use otolith_models::Guidance;
use otolith_search::fusion::Lexicon;

use crate::{Error, Options, hotwords, lm};

/// No sound weight comes near this.
const MAX_WEIGHT: f32 = 100.0;

/// A recogniser that `has_own_lm` takes weights without another.
pub(crate) fn load(options: &Options, has_own_lm: bool) -> Result<Guidance, Error> {
    check(options, has_own_lm).map_err(Error::Options)?;
    let &Options { lm_weight, word_bonus, unknown_penalty, lm_rescore, hotword_weight, .. } = options;
    let hotwords = options.hotwords.as_deref().map(hotwords::load).transpose()?;
    let model = options.lm.as_deref().map(lm::load).transpose()?;
    Ok(Guidance {
        lm: model.map(|model| Arc::new(Lexicon::new(model, hotwords.as_ref()))),
        lm_is_neural: options.lm.as_deref().map(lm::is_neural).transpose()?.unwrap_or(false),
        lm_weight,
        word_bonus,
        unknown_penalty,
        lm_rescore,
        hotwords: hotwords.map(Arc::new),
        hotword_weight,
    })
}

fn check(options: &Options, has_own_lm: bool) -> Result<(), String> {
    let lm = ("--lm PATH", has_own_lm || options.lm.is_some());
    let hotwords = ("--hotwords FILE", options.hotwords.is_some());
    let weights = [
        ("--lm-weight", options.lm_weight, 0.0, lm),
        ("--word-bonus", options.word_bonus, -MAX_WEIGHT, lm),
        ("--unknown-penalty", options.unknown_penalty, 0.0, lm),
        ("--hotword-weight", options.hotword_weight, 0.0, hotwords),
    ];
    for (name, weight, least, (needed, is_there)) in weights {
        let Some(weight) = weight else { continue };
        if !is_there {
            return Err(format!("{name} has nothing to weigh; add {needed}"));
        }
        if !(least..=MAX_WEIGHT).contains(&weight) {
            return Err(format!("{name} is {weight}; give a number from {least} to {MAX_WEIGHT}"));
        }
    }
    if options.lm_rescore && options.lm.is_none() {
        return Err("--lm-rescore has nothing to rescore with; add --lm PATH".into());
    }
    Ok(())
}
