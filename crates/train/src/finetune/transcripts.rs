//! From a data set's transcripts to the tokens that a model is to write.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use otolith_data::{Measured, ProblemKind};
use otolith_models::Recognizer;
use otolith_models::tuning::Tunable;
use otolith_text::join_words;
use otolith_text::language::without_tokens;
use otolith_text::normalize::Normalizer;
use unicode_normalization::UnicodeNormalization;

use super::judge::listen;
use super::restyle::Lacks;
use super::script::Script;
use super::{Item, notes};
use crate::recipe::{Limits, Style};
use crate::selection::Selection;
use crate::{Error, Job};

/// Far more than the characters of any one script in use.
const MAX_NEW_CHARACTERS: usize = 20_000;
/// The new characters that a note shows.
const SHOWN: usize = 60;

pub(super) fn select(
    path: &Path,
    job: &Job,
    limits: &Limits,
    style: Style,
) -> Result<(Selection, Vec<Item>), Error> {
    let mut selection = Selection::check(path, job, limits.longest_seconds)?;
    selection.leave_out(ProblemKind::TooManyTalkers, |Measured { utterance, .. }| {
        let talkers = utterance.transcripts().len();
        (talkers > 1).then(|| format!("it has {talkers} talkers; use the multispeaker recipe"))
    })?;
    selection.leave_out(ProblemKind::Unspellable, |measured| spoken(measured, style).err())?;
    selection.leave_out(ProblemKind::EmptyText, |measured| {
        let has_words = spoken(measured, style).is_ok_and(|text| text.contains(char::is_alphanumeric));
        (!has_words).then(|| "it has only notes and marks".into())
    })?;
    let items = items(&selection.usable, style);
    Ok((selection, items))
}

/// The words of a transcript, or why they are not known.
fn spoken(measured: &Measured, style: Style) -> Result<String, String> {
    let text = without_tokens(measured.utterance.transcripts().first().map_or("", String::as_str));
    let text: String = text.nfc().collect();
    Ok(Normalizer::None.apply(&if style == Style::Model { notes::remove(&text)? } else { text }))
}

/// Of utterances that [`select`] has taken.
pub(super) fn items(utterances: &[Measured], style: Style) -> Vec<Item> {
    let item = |measured: &Measured| Item {
        measured: measured.clone(),
        said: spoken(measured, style).unwrap_or_default(),
        tokens: None,
        language: None,
        is_labelled: false,
    };
    utterances.iter().map(item).collect()
}

/// What the model hears in each utterance whose transcript lacks some of its style, and otherwise nothing.
pub(super) fn hear_bare(
    items: &[Item],
    script: &Script,
    style: Style,
    model: &dyn Recognizer,
    note: impl Fn(String),
) -> Vec<String> {
    let is_bare = |item: &&Item| style == Style::Model && script.lacks(&item.said) != Lacks::default();
    let bare: Vec<_> = items.iter().filter(is_bare).collect();
    if !bare.is_empty() {
        note(format!(
            "{} of {} transcripts lack case or punctuation, and will take them from what the model hears.",
            bare.len(),
            items.len()
        ));
    }
    let mut heard = listen(model, &bare).into_iter().map(|heard| join_words(&heard.words));
    items.iter().map(|item| is_bare(&item).then(|| heard.next()).flatten().unwrap_or_default()).collect()
}

/// What the model is to write for each utterance, in which it has `heard` something.
pub(super) fn written(items: &[Item], heard: &[String], script: &Script, style: Style) -> Vec<String> {
    let styled = |(Item { said, .. }, heard): (&Item, &String)| match style {
        Style::Model => script.write(said, heard),
        Style::Transcripts => said.clone(),
    };
    items.iter().zip(heard).map(styled).collect()
}

/// The characters of the texts that the model lacks, commonest first.
pub(super) fn new_characters(
    texts: &[String],
    script: &Script,
    path: &Path,
    note: impl Fn(String),
) -> Result<Vec<char>, Error> {
    let mut counts = BTreeMap::<char, usize>::new();
    texts
        .iter()
        .flat_map(|text| text.chars())
        .for_each(|character| *counts.entry(character).or_default() += 1);
    // wav2vec2 writes the space as a bar, so no token can stand for a bar.
    let mut new: Vec<_> = counts.keys().copied().filter(|own| !script.has(*own) && *own != '|').collect();
    new.sort_by_key(|character| std::cmp::Reverse(counts[character]));
    if new.len() > MAX_NEW_CHARACTERS {
        let problem = format!(
            "the model lacks {} of its characters, and can gain {MAX_NEW_CHARACTERS}; check its encoding",
            new.len()
        );
        return Err(Error::unusable(path, problem));
    }
    if !new.is_empty() {
        let shown: Vec<_> =
            new.iter().take(SHOWN).map(|own| format!("{} ({})", own.escape_debug(), counts[own])).collect();
        let rest = if new.len() > SHOWN { " and more" } else { "" };
        note(format!("The vocabulary gains {} characters: {}{rest}.", new.len(), shown.join(", ")));
    }
    Ok(new)
}

/// Gives each utterance its tokens, and says by its id why any cannot be learnt.
pub(super) fn spell(
    items: &mut [Item],
    texts: &[String],
    model: &Tunable,
    rate: u32,
) -> HashMap<String, (ProblemKind, String)> {
    let problems = items.iter_mut().zip(texts).filter_map(|(item, text)| {
        let samples = (item.measured.seconds * f64::from(rate)) as usize;
        let tokens = model.tokens(text).map_err(|problem| (ProblemKind::Unspellable, problem));
        let fitted = |tokens: Vec<u32>| {
            model.misfit(samples, &tokens).map_or(Ok(tokens), |why| Err((ProblemKind::TextTooLong, why)))
        };
        let problem = tokens.and_then(fitted).map(|tokens| item.tokens = Some(tokens)).err()?;
        Some((item.measured.utterance.id.clone(), problem))
    });
    problems.collect()
}

pub(super) fn leave_out(
    selection: &mut Selection,
    problems: &HashMap<String, (ProblemKind, String)>,
    path: &Path,
) -> Result<(), Error> {
    let all = selection.usable.len();
    // What is left would be the slowest speech, and the model would learn little of the rest.
    if let Some((id, (kind, why))) =
        problems.iter().min_by_key(|(id, _)| *id).filter(|_| 2 * problems.len() > all)
    {
        let remedy = match kind {
            ProblemKind::Unspellable => "write them in its characters or words",
            _ => {
                "check that they belong to their audio, or for a new alphabet start from wav2vec2 or parakeet"
            }
        };
        let problem =
            format!("the model cannot learn {} of {all} transcripts, such as {id}: {why}", problems.len());
        return Err(Error::unusable(path, format!("{problem}; {remedy}")));
    }
    [ProblemKind::Unspellable, ProblemKind::TextTooLong].into_iter().try_for_each(|kind| {
        selection.leave_out(kind, |Measured { utterance, .. }| {
            problems.get(&utterance.id).filter(|(own, _)| *own == kind).map(|(_, why)| why.clone())
        })
    })
}
