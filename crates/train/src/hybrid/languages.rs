//! The languages of a corpus, and the tokens that mark them in its transcripts.

use std::collections::BTreeSet;

use otolith_data::{Measured, Utterance};
use otolith_text::language::{self, Run};

/// The codes of all the languages of some utterances, unless one's is not known.
pub(crate) fn spoken(utterances: &[Measured]) -> Option<BTreeSet<String>> {
    let each =
        utterances.iter().map(|measured| Some(measured.utterance.languages()).filter(|own| !own.is_empty()));
    Some(each.collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
}

/// Starts each of an utterance's transcripts with a language token. False if its language is not known.
pub(super) fn mark(utterance: &mut Utterance) -> bool {
    let mut texts: Vec<_> = utterance.transcripts_with_tokens().into_iter().map(String::from).collect();
    let is_known = texts.iter().flat_map(|text| language::runs(text)).all(|run| run.language.is_some());
    if utterance.talker_texts.is_empty() {
        utterance.text = texts.pop();
    } else {
        utterance.talker_texts = texts;
    }
    is_known
}

/// Whether an utterance's transcripts start with language tokens, and not with a mark such as `[BR]`. Its label
/// says so by naming one of them. Without a label, they are tokens where that is the corpus's `habit`.
pub(super) fn means_tokens(utterance: &Utterance, habit: bool) -> bool {
    let named = || utterance.transcripts().iter().flat_map(|text| language::sequence(text, None));
    utterance.language.as_ref().map_or(habit, |label| named().any(|code| language::matches(&code, label)))
}

/// Changes the words of a text, and leaves its language tokens as they are.
pub(super) fn rewrite(text: &str, change: impl Fn(&str) -> String) -> String {
    if !language::has_tokens(text) {
        return language::escape(change(language::unescape(text)));
    }
    let parts = language::runs(text).into_iter().flat_map(|Run { language, text }| {
        language.as_deref().map(language::token).into_iter().chain([change(text)])
    });
    parts.collect::<Vec<_>>().join(" ")
}
