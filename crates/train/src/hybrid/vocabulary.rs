//! A model's tokens: learnt from its texts, or those of a model to start from, fitted to them with their weights.

use std::collections::BTreeSet;
use std::path::Path;

use otolith_models::hybrid::config::Variant;
use otolith_models::hybrid::{Config, Rows, Stored};
use otolith_models::tuning::mean_rows;
use otolith_nn::{Parameters, ctc_frames};
use otolith_text::language;
use otolith_text::tokenizer::{Tokenizer, Unit};
use rayon::prelude::*;

use crate::recipe::Tokens;
use crate::{Error, Event};

/// The most characters or words that a message lists.
const LISTED: usize = 40;

pub(super) fn learn(settings: &Tokens, texts: &[&str], path: &Path) -> Result<Tokenizer, Error> {
    Tokenizer::train(settings.unit, settings.size, texts).map_err(|problem| Error::unusable(path, problem))
}

/// A transcript's tokens. Those that name languages are kept only for a model that writes them.
pub(super) fn encode(config: &Config, tokenizer: &Tokenizer, text: &str) -> Vec<u32> {
    match config.variant {
        Variant::Token => tokenizer.encode_with_languages(text),
        _ => tokenizer.encode(&language::without_tokens(text)),
    }
}

/// The fewest encoder frames from which a model can write these tokens.
pub(super) fn frames_needed(config: &Config, tokens: &[u32]) -> usize {
    if config.ctc { ctc_frames(tokens) } else { tokens.len() }.max(1)
}

/// Puts text into a letter case.
pub(super) type Recase = fn(&str) -> String;

/// The one letter case that a model writes, if the texts have its letters in the other. `what` names them.
pub(super) fn recase(
    known: &Tokenizer,
    texts: &[&str],
    what: &str,
    on_event: &dyn Fn(Event),
) -> Option<Recase> {
    // Marks such as `<NOISE>` have a case of their own.
    let pieces = (0..known.end()).map(|id| known.piece(id)).filter(|piece| !piece.contains(['<', '[']));
    let letters: BTreeSet<_> = pieces.flat_map(str::chars).collect();
    let has = |is_cased: fn(char) -> bool| letters.iter().copied().any(is_cased);
    let (name, change): (_, Recase) = match (has(char::is_lowercase), has(char::is_uppercase)) {
        (true, false) => ("lower case", str::to_lowercase),
        (false, true) => ("capitals", str::to_uppercase),
        _ => return None,
    };
    let is_known = |text: String| text.chars().all(|letter| letters.contains(&letter));
    let words = texts.iter().flat_map(|text| text.split_whitespace());
    let used: BTreeSet<_> = words.filter(|word| !word.starts_with(['<', '['])).flat_map(str::chars).collect();
    used.iter().any(|letter| !letters.contains(letter) && is_known(change(&letter.to_string()))).then(|| {
        on_event(Event::Note(format!(
            "The --init model writes in {name}, so the {what} are read in {name}."
        )));
        change
    })
}

/// A model's tokens, with one more for each character of the texts that it lacks.
pub(super) fn extend(
    known: &Tokenizer,
    texts: &[&str],
    path: &Path,
    on_event: &dyn Fn(Event),
) -> Result<Tokenizer, Error> {
    if known.unit() == Unit::Word {
        return check_words(known, texts, path, on_event).map(|()| known.clone());
    }
    let lacking = known.lacking(texts);
    if !lacking.is_empty() {
        let listed: Vec<_> = lacking.iter().take(LISTED).map(char::to_string).collect();
        on_event(Event::Note(format!(
            "The --init model gets tokens for {} character(s) that it lacks: {}{}",
            lacking.len(),
            listed.join(" "),
            if lacking.len() > LISTED { " ..." } else { "" }
        )));
    }
    Ok(known.with_characters_of(texts))
}

/// Refuses text that a list of words mostly cannot write, and names the rest.
fn check_words(
    known: &Tokenizer,
    texts: &[&str],
    path: &Path,
    on_event: &dyn Fn(Event),
) -> Result<(), Error> {
    let is_unknown = |text: &&str| known.encode(text).contains(&Tokenizer::UNKNOWN);
    let affected: Vec<_> = texts.par_iter().copied().filter(is_unknown).collect();
    let words: BTreeSet<_> = affected.iter().flat_map(|text| text.split_whitespace()).collect();
    let lacking: Vec<_> = words.into_iter().filter(is_unknown).take(LISTED).collect();
    let problem = format!(
        "{} of {} texts need words that the --init model lacks, such as: {}",
        affected.len(),
        texts.len(),
        lacking.join(" ")
    );
    match affected.len() {
        0 => {}
        count if 2 * count > texts.len() => {
            let remedy = "write them as that model does, or train without --init";
            return Err(Error::unusable(path, format!("{problem}; {remedy}")));
        }
        _ => on_event(Event::Warning(format!("{problem}; the model will leave those out"))),
    }
    Ok(())
}

/// Gives the `known` weights of `init` a row for each token and language of a new model.
///
/// A new row is the mean of the old. Its logit is then never the highest, so the model starts out as it was.
pub(super) fn fit_rows(known: &mut Parameters, init: &Stored, config: &Config, tokenizer: &Tokenizer) {
    let ctc = tokenizer.ids_in(&init.tokenizer);
    let decoder = config.decoder_tokens(tokenizer).ids_in(init.config.decoder_tokens(&init.tokenizer));
    let languages: Vec<_> = config.languages.iter().map(|code| init.config.language_number(code)).collect();
    for (name, tensor) in &mut known.tensors {
        let sources = match Rows::of(name) {
            Some(Rows::CtcTokens) => &ctc,
            Some(Rows::DecoderTokens) => &decoder,
            Some(Rows::Languages) if !languages.is_empty() => &languages,
            _ => continue,
        };
        let Some(&count) = tensor.shape().first() else { continue };
        let rows =
            |source: &Option<u32>| source.map_or_else(|| (0..count).collect(), |old| vec![old as usize]);
        *tensor = mean_rows(tensor, &sources.iter().map(rows).collect::<Vec<_>>());
    }
}
