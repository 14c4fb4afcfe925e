//! The language that Whisper is told for each utterance, and those that a model knows afterwards.

use std::collections::{BTreeMap, BTreeSet};

use otolith_models::Recognizer;
use otolith_text::language;

use super::Item;
use super::judge::listen;
use crate::Event;

/// The utterances that vote on a language.
const VOTERS: usize = 24;
/// If this share of them agree, the rest are taken for mistakes, which short clips often are.
const AGREEMENT: f64 = 0.85;
/// A model that gets fewer of the words wrong than this, in percent, already knew their language.
const FOREIGN_ERROR: f64 = 75.0;

/// Gives each utterance one of the `told` languages: that of its label, or else one that the model hears in it.
/// Returns each that stands in for a label which the model lacks, with that label.
pub(super) fn assign(
    items: Vec<&mut Item>,
    told: &[String],
    model: &dyn Recognizer,
    on_event: &dyn Fn(Event),
) -> Vec<(String, String)> {
    let (mut groups, mut taken, mut renamed) = (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new(), Vec::new());
    for item in items.into_iter().filter(|_| !told.is_empty()) {
        let label = item.measured.utterance.main_language();
        item.language = label.as_ref().and_then(|label| Some((*language::find(label, told).first()?).into()));
        item.is_labelled = item.language.is_some();
        taken.extend(item.language.clone());
        groups.entry(label).or_default().extend((!item.is_labelled).then_some(item));
    }
    for (label, mut group) in groups.into_iter().filter(|(_, group)| !group.is_empty()) {
        let voters = identify(model, group.iter().step_by(group.len().div_ceil(VOTERS)));
        let votes = |code: &String| voters.iter().filter(|vote| vote.as_ref() == Some(code)).count();
        let free = told.iter().filter(|code| label.is_none() || !taken.contains(*code));
        let code = free.max_by_key(|code| votes(code)).unwrap_or(&told[0]);
        let is_mixed = label.is_none() && (votes(code) as f64) < AGREEMENT * voters.len() as f64;
        let own = if is_mixed { identify(model, group.iter()) } else { vec![None; group.len()] };
        group.iter_mut().zip(own).for_each(|(item, own)| item.language = own.or(Some(code.clone())));
        taken.extend(group.iter().filter_map(|item| item.language.clone()));
        on_event(Event::Note(match &label {
            Some(label) => format!("The model has no token for '{label}', which takes over that of '{code}'."),
            None if is_mixed => "Utterances with no language are each taken for what the model hears; utt2lang would be surer.".into(),
            None => format!("Utterances with no language are taken for '{code}'. If that is wrong, add utt2lang."),
        }));
        renamed.extend(label.map(|label| (code.clone(), label)));
    }
    renamed
}

/// The language that a model hears in each utterance in which it hears any words.
fn identify<'a>(
    model: &dyn Recognizer,
    items: impl Iterator<Item = &'a &'a mut Item>,
) -> Vec<Option<String>> {
    let heard = listen(model, &items.map(|item| &**item).collect::<Vec<_>>());
    heard.iter().map(|heard| Some(heard.words.first()?.language.as_deref()?.into())).collect()
}

/// Gives utterances their own labels, as the model that is trained will have them.
pub(super) fn rename<'a>(items: impl Iterator<Item = &'a mut Item>, renamed: &[(String, String)]) {
    for language in items.filter_map(|item| item.language.as_mut()) {
        *language =
            renamed.iter().find(|(code, _)| code == language).map_or(&*language, |(_, label)| label).clone();
    }
}

/// Those of the original and of its new data. None, if either's are not known.
pub(super) fn afterwards(original: Option<Vec<String>>, train: &[Item], error_before: f64) -> Vec<String> {
    let labelled: Vec<_> = train.iter().map(|item| item.measured.utterance.languages()).collect();
    let is_known = error_before < FOREIGN_ERROR || labelled.iter().all(|own| !own.is_empty());
    let all = original.filter(|_| is_known).map(|own| own.into_iter().chain(labelled.into_iter().flatten()));
    all.into_iter().flatten().collect::<BTreeSet<_>>().into_iter().collect()
}
