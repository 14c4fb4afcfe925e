//! The languages of a corpus, and how much of an epoch each gets.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use otolith_data::{Measured, Utterance};
use otolith_text::language::{self, Run};

/// The codes of all the languages of some utterances, unless one's is not known.
pub(super) fn spoken(utterances: &[Measured]) -> Option<BTreeSet<String>> {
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

/// The language whose tokens stand before most of a text.
pub(super) fn main_language(text: &str) -> Option<String> {
    let mut lengths = BTreeMap::new();
    for Run { language, text } in language::runs(text) {
        *lengths.entry(language).or_insert(0) += text.chars().count();
    }
    lengths.into_iter().max_by_key(|(_, length)| *length)?.0
}

/// Changes the words of a text, and leaves its language tokens as they are.
pub(super) fn rewrite(text: &str, change: impl Fn(&str) -> String) -> String {
    let parts = language::runs(text).into_iter().flat_map(|Run { language, text }| {
        language.as_deref().map(language::token).into_iter().chain([change(text)])
    });
    parts.collect::<Vec<_>>().join(" ")
}

/// Samples the languages with a temperature (Arivazhagan et al. 2019). An epoch is as long as the corpus.
pub(super) struct Balance {
    /// How often each utterance comes in an epoch, on average.
    repeats: Vec<f64>,
    /// Each language's share of the corpus, and of an epoch.
    shares: BTreeMap<String, [f64; 2]>,
}

impl Balance {
    /// Takes each utterance's language and seconds.
    pub fn new(utterances: &[(String, f64)], temperature: f64) -> Self {
        let mut seconds = BTreeMap::<_, f64>::new();
        utterances.iter().for_each(|(language, own)| *seconds.entry(language).or_default() += own);
        let weights = |own: &f64| [*own, own.powf(temperature.recip())];
        let totals = [0, 1].map(|at| seconds.values().map(|own| weights(own)[at]).sum::<f64>());
        let shares: BTreeMap<_, _> = (seconds.iter())
            .map(|(language, own)| ((*language).clone(), [0, 1].map(|at| weights(own)[at] / totals[at])))
            .collect();
        let repeats = utterances.iter().map(|(language, _)| shares[language][1] / shares[language][0]);
        Self { repeats: repeats.collect(), shares }
    }

    /// The utterances of an epoch. Each comes as often as it should, rounded up or down by chance.
    pub fn draw(&self, rng: &mut Rng) -> Vec<usize> {
        let counts = self.repeats.iter().map(|repeats| (repeats + rng.f64()) as usize);
        counts.enumerate().flat_map(|(index, count)| std::iter::repeat_n(index, count)).collect()
    }

    pub fn describe(&self) -> String {
        let shares = self
            .shares
            .iter()
            .map(|(code, [before, after])| format!("{code} {:.0}% ({:.0}%)", 100.0 * after, 100.0 * before));
        format!("Shares of an epoch (and of the corpus): {}.", shares.collect::<Vec<_>>().join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn languages_get_the_shares_that_the_temperature_gives() {
        let utterances: Vec<_> = (0..100).map(|at| (if at < 10 { "de" } else { "en" }.into(), 2.0)).collect();
        let mut rng = Rng::with_seed(0);
        assert!(Balance::new(&utterances, 1.0).draw(&mut rng).into_iter().eq(0..100));
        // The square roots of 10 and 90 are as 1 to 3.
        for (temperature, expected) in [(2.0, 25.0), (1000.0, 50.0)] {
            let balance = Balance::new(&utterances, temperature);
            let drawn: Vec<_> = (0..200).flat_map(|_| balance.draw(&mut rng)).collect();
            let german = drawn.iter().filter(|index| **index < 10).count();
            assert!((german as f64 / 200.0 - expected).abs() < 0.5 && drawn.len().abs_diff(20_000) < 200);
        }
    }
}
