//! BLEU and chrF against one reference, equal to sacreBLEU's with its default settings.
//!
//! ```
//! use otolith_text::score::Transcript;
//! use otolith_text::score::translation::{Metric, Options, Score};
//!
//! let wanted = [Transcript { id: "a", text: "The cat sat down.", speaker: None }];
//! let written = [Transcript { id: "a", text: "The cat sat down!", speaker: None }];
//! let counts = Score::new(&wanted, &written, Options::default())?.counts();
//! assert_eq!(format!("{:.1}", counts.score(Metric::Bleu)), "66.9");
//! # Ok::<(), otolith_text::score::Error>(())
//! ```

mod counts;
mod tokenizer;

use std::collections::HashMap;

use rayon::prelude::*;

use super::statistics::{p_value, percentiles, resample};
use super::{Comparison, Error, Interval, Transcript, unpaired};
use crate::language::without_tokens;
use crate::normalize::Normalizer;
pub use counts::Counts;
pub use tokenizer::Tokenizer;

/// More sentences than this are resampled in so many blocks, which varies as much and costs no more.
const MOST_BLOCKS: usize = 2_000;

/// A measure from 0 to 100, of which more is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    /// The precision of one to four words, with a penalty for brevity.
    Bleu,
    /// The F-score of one to six characters, in which recall counts twice as much as precision.
    Chrf,
}

impl Metric {
    /// Both.
    pub const ALL: [Self; 2] = [Self::Bleu, Self::Chrf];

    /// The name that options and reports use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Bleu => "bleu",
            Self::Chrf => "chrf",
        }
    }
}

/// How texts become what is compared. The default is sacreBLEU's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    /// Finds BLEU's words.
    pub tokenizer: Tokenizer,
    /// Whether case is overlooked.
    pub lowercase: bool,
    /// Applied first. sacreBLEU has none.
    pub normalizer: Normalizer,
}

impl Default for Options {
    fn default() -> Self {
        Self { tokenizer: Tokenizer::Mteval, lowercase: false, normalizer: Normalizer::None }
    }
}

impl Options {
    /// The settings as sacreBLEU prints them, without its version.
    pub fn signature(self, metric: Metric) -> String {
        let case = if self.lowercase || self.normalizer != Normalizer::None { "lc" } else { "mixed" };
        let mut signature = match metric {
            Metric::Bleu => format!("nrefs:1|case:{case}|eff:no|tok:{}|smooth:exp", self.tokenizer.name()),
            Metric::Chrf => format!("nrefs:1|case:{case}|eff:yes|nc:6|nw:0|space:no"),
        };
        if self.normalizer != Normalizer::None {
            signature += &format!("|norm:{}", self.normalizer.name());
        }
        signature
    }

    fn prepare(self, text: &str) -> String {
        let words = without_tokens(text);
        match (self.normalizer, self.lowercase) {
            (Normalizer::None, false) => words.into(),
            (Normalizer::None, true) => words.to_lowercase(),
            (normalizer, _) => normalizer.apply(&words),
        }
    }
}

/// One system's translations, matched with the references.
#[derive(Clone, Debug)]
pub struct Score<'a> {
    /// The id and the counts of each reference, in their order.
    pub sentences: Vec<(&'a str, Counts)>,
    /// The ids of references without a hypothesis, which count as translated by nothing.
    pub missing: Vec<&'a str>,
    /// The ids of hypotheses without a reference, which are left out.
    pub unknown: Vec<&'a str>,
}

impl<'a> Score<'a> {
    /// Matches each reference with the hypothesis of the same id, in parallel.
    ///
    /// # Errors
    ///
    /// If the two sides share no id, or the references hold no words.
    pub fn new(
        references: &[Transcript<'a>],
        hypotheses: &[Transcript<'a>],
        options: Options,
    ) -> Result<Self, Error> {
        let (missing, unknown) = unpaired(references, hypotheses, |transcript| transcript.id)?;
        let written: HashMap<_, _> = hypotheses.iter().map(|written| (written.id, written.text)).collect();
        let sentences = references.par_iter().map(|&Transcript { id, text, .. }| {
            let texts = [text, written.get(id).unwrap_or(&"")].map(|text| options.prepare(text));
            (id, Counts::of(&texts[0], &texts[1], options.tokenizer))
        });
        let score = Self { sentences: sentences.collect(), missing, unknown };
        if score.counts().reference_length() == 0 { Err(Error::NoReferenceWords) } else { Ok(score) }
    }

    /// Of all sentences together.
    pub fn counts(&self) -> Counts {
        self.sentences.iter().map(|(_, counts)| counts).sum()
    }

    /// The 95% bootstrap interval of each of [`Metric::ALL`]. One sentence is too little to give them.
    pub fn confidence_intervals(&self, seed: u64) -> Option<[Interval; 2]> {
        let blocks = Some(self.blocks()).filter(|blocks| blocks.len() > 1)?;
        let draws = resample(seed, |rng| {
            let counts: Counts = blocks.iter().map(|_| &blocks[rng.usize(..blocks.len())]).sum();
            Metric::ALL.map(|metric| counts.score(metric))
        });
        Some([0, 1].map(|metric| percentiles(draws.iter().map(|scores| scores[metric]).collect())))
    }

    /// Tests whether `other` differs from this one in `metric` by more than chance.
    ///
    /// # Errors
    ///
    /// If the two were not scored against the same references in the same way.
    pub fn compare(&self, other: &Score<'a>, metric: Metric, seed: u64) -> Result<Comparison, Error> {
        let reference = |&(id, ref counts): &(&'a str, Counts)| (id, counts.reference_length());
        if !self.sentences.iter().map(reference).eq(other.sentences.iter().map(reference)) {
            return Err(Error::DifferentReferences);
        }
        let (first, second) = (self.blocks(), other.blocks());
        let pairs: Vec<_> = first.iter().zip(&second).collect();
        let observed = gap(pairs.iter().copied(), metric);
        let drawn = resample(seed, |rng| gap(pairs.iter().map(|_| pairs[rng.usize(..pairs.len())]), metric));
        let swapped = resample(seed, |rng| {
            gap(
                pairs
                    .iter()
                    .map(|&(first, second)| if rng.bool() { (first, second) } else { (second, first) }),
                metric,
            )
        });
        Ok(Comparison {
            difference: observed,
            confidence_interval: (pairs.len() > 1).then(|| percentiles(drawn)),
            p_value: p_value(swapped.iter().filter(|gap| gap.abs() >= observed.abs()).count()),
        })
    }

    /// Sentences are dealt out in turn, so the blocks are as independent as they are.
    fn blocks(&self) -> Vec<Counts> {
        let mut blocks = vec![Counts::default(); self.sentences.len().min(MOST_BLOCKS)];
        for (index, (_, counts)) in self.sentences.iter().enumerate() {
            blocks[index % MOST_BLOCKS] += counts;
        }
        blocks
    }
}

/// The score of all the second counts minus that of all the first.
fn gap<'a>(pairs: impl Iterator<Item = (&'a Counts, &'a Counts)>, metric: Metric) -> f64 {
    let mut totals = [Counts::default(); 2];
    for (first, second) in pairs {
        totals[0] += first;
        totals[1] += second;
    }
    totals[1].score(metric) - totals[0].score(metric)
}
