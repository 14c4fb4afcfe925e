//! The language that Whisper is told for each utterance, and those that a model knows afterwards.

use std::collections::{BTreeMap, BTreeSet};

use otolith_models::Recognizer;

use super::Item;
use super::judge::listen;
use crate::Event;

/// The utterances that vote on a language.
const VOTERS: usize = 24;
/// A model that gets fewer of the words wrong than this, in percent, already knew their language.
const FOREIGN_ERROR: f64 = 75.0;

fn label(item: &Item) -> Option<String> {
    item.measured.utterance.languages().into_iter().next()
}

/// Gives each utterance one of the `told` languages: that of its label, or else the one that the model most
/// often takes utterances of that label for.
pub(super) fn assign(
    items: Vec<&mut Item>,
    told: &[String],
    model: &dyn Recognizer,
    on_event: &dyn Fn(Event),
) {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    items
        .into_iter()
        .filter(|_| !told.is_empty())
        .for_each(|item| groups.entry(label(item)).or_default().push(item));
    for (label, group) in groups {
        let own =
            label.as_ref().and_then(|label| told.iter().find(|code| label.split('-').next() == Some(code)));
        let language = own.cloned().unwrap_or_else(|| {
            let voters: Vec<_> =
                group.iter().step_by(group.len().div_ceil(VOTERS)).map(|item| &**item).collect();
            let mut votes = BTreeMap::<_, usize>::new();
            for word in listen(model, &voters).iter().filter_map(|heard| heard.words.first()) {
                word.language.iter().for_each(|code| *votes.entry(code.to_string()).or_default() += 1);
            }
            let (code, count) =
                votes.into_iter().max_by_key(|(_, count)| *count).unwrap_or((told[0].clone(), 0));
            let heard = format!("'{code}', which it hears in {count} of {} of them", voters.len());
            on_event(Event::Note(match &label {
                Some(label) => {
                    format!("The model has no token for '{label}', and learns those utterances as {heard}.")
                }
                None => format!(
                    "The model learns utterances with no language as {heard}. If that is wrong, add utt2lang."
                ),
            }));
            code
        });
        group.into_iter().for_each(|item| item.language = Some(language.clone()));
    }
}

/// Those of the original and of its new data. None, if either's are not known.
pub(super) fn afterwards(original: Option<Vec<String>>, train: &[Item], error_before: f64) -> Vec<String> {
    let labelled: Vec<_> = train.iter().map(|item| item.measured.utterance.languages()).collect();
    let is_known = error_before < FOREIGN_ERROR || labelled.iter().all(|own| !own.is_empty());
    let all = original.filter(|_| is_known).map(|own| own.into_iter().chain(labelled.into_iter().flatten()));
    all.into_iter().flatten().collect::<BTreeSet<_>>().into_iter().collect()
}
