//! How well a recogniser names the language, and follows it where it switches.

use std::collections::BTreeMap;

use super::Counts;
use super::align::{Convention, align_by};
use crate::language;

/// What the hypotheses of some utterances made of their languages.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tracking<'a> {
    /// How many utterances in one language were given each language, or none.
    pub confusion: BTreeMap<&'a str, BTreeMap<Option<&'a str>, usize>>,
    /// The fewest edits from each reference's [sequence](language::sequence) to its hypothesis's.
    pub sequences: Counts,
    /// How many references switch language.
    pub switching: usize,
}

impl<'a> Tracking<'a> {
    /// Counts an utterance by the languages that each side goes through, and the one `named` for all of it.
    /// One whose reference has no language is left out.
    pub fn add(&mut self, said: &'a [String], heard: &[String], named: Option<&'a str>) {
        // A model that says `zh` is right about `zh-cn`.
        let as_said = |code: &str| language::find(code, said).first().copied();
        let named = named.map(|code| as_said(code).unwrap_or(code));
        let mut heard: Vec<_> = heard.iter().map(|code| as_said(code).unwrap_or(code).to_owned()).collect();
        heard.dedup();
        match said {
            [] => return,
            [only] => *self.confusion.entry(only).or_default().entry(named).or_default() += 1,
            _ => self.switching += 1,
        }
        self.sequences += Counts::of(&align_by(said, &heard, Convention::Kaldi));
    }

    /// The percentage of utterances in one language that were given it, if there are any.
    pub fn accuracy(&self) -> Option<f64> {
        let right: usize = self.confusion.iter().filter_map(|(&said, named)| named.get(&Some(said))).sum();
        let total: usize = self.confusion.values().flat_map(BTreeMap::values).sum();
        (total > 0).then(|| 100.0 * right as f64 / total as f64)
    }
}
