//! Word and character error rates, counted as NIST's `sclite` counts them.
//!
//! ```
//! use otolith_text::score::{Options, Score, Transcript};
//!
//! let said = [Transcript { id: "a", text: "THE CAT SAT DOWN", speaker: None }];
//! let heard = [Transcript { id: "a", text: "The cat sat.", speaker: None }];
//! let counts = Score::new(&said, &heard, Options::default())?.counts();
//! assert_eq!((counts.deletions, counts.error_rate()), (1, Some(25.0)));
//! # Ok::<(), otolith_text::score::Error>(())
//! ```

mod align;
mod counts;
mod layout;
mod statistics;

use std::collections::{BTreeMap, HashMap};

use rayon::prelude::*;

use crate::normalize::Normalizer;
pub use align::{Edit, align};
pub use counts::Counts;
pub use statistics::{Comparison, Interval};

/// What an error rate counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unit {
    /// Whatever lies between spaces.
    #[default]
    Word,
    /// Code points other than spaces.
    Char,
}

impl Unit {
    /// Every unit.
    pub const ALL: [Self; 2] = [Self::Word, Self::Char];

    /// The name that options and reports use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Word => "word",
            Self::Char => "char",
        }
    }

    fn tokens(self, text: &str) -> Vec<&str> {
        match self {
            Self::Word => text.split_whitespace().collect(),
            Self::Char => text.matches(|c: char| !c.is_whitespace()).collect(),
        }
    }

    /// About a minute of speech: longer than most utterances, and than a burst of errors.
    fn block_length(self) -> usize {
        match self {
            Self::Word => 200,
            Self::Char => 1000,
        }
    }
}

/// How texts become the tokens that are compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// Words or characters.
    pub unit: Unit,
    /// Applied to references and hypotheses alike.
    pub normalizer: Normalizer,
}

/// A reference or a hypothesis.
#[derive(Clone, Copy, Debug)]
pub struct Transcript<'a> {
    /// Pairs a hypothesis with its reference. Unique on each side.
    pub id: &'a str,
    /// The words, before normalisation.
    pub text: &'a str,
    /// Read from references only.
    pub speaker: Option<&'a str>,
}

/// Why there is no error rate.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There is nothing to divide by.
    #[error("the references hold no words; each needs an id and its text")]
    NoReferenceWords,
    /// The hypotheses are an empty list.
    #[error("there are no hypotheses; check that the recogniser finished")]
    NoHypotheses,
    /// No hypothesis can be paired with a reference.
    #[error(
        "no id is on both sides: the first reference is {reference:?} and the first hypothesis is \
         {hypothesis:?}; an utterance needs the same id in both, as in `<id> <text>`"
    )]
    NoSharedId {
        /// The first reference's id.
        reference: String,
        /// The first hypothesis's id.
        hypothesis: String,
    },
    /// A paired test was asked of unpaired scores.
    #[error("the two systems were scored against different references, or with different options")]
    DifferentReferences,
}

/// A reference aligned with its hypothesis.
#[derive(Clone, Debug)]
pub struct Utterance<'a> {
    /// The id that the two share.
    pub id: &'a str,
    /// The reference's speaker.
    pub speaker: Option<&'a str>,
    /// Normalised.
    pub reference: String,
    /// Normalised.
    pub hypothesis: String,
    /// The steps from the reference's tokens to the hypothesis's.
    pub edits: Vec<Edit>,
    unit: Unit,
}

impl Utterance<'_> {
    /// This utterance's errors.
    pub fn counts(&self) -> Counts {
        Counts::of(&self.edits)
    }

    /// The reference token and the hypothesis token of each edit. A deletion or an insertion lacks one.
    pub fn pairs(&self) -> impl Iterator<Item = (Option<&str>, Option<&str>)> {
        let mut reference = self.unit.tokens(&self.reference).into_iter();
        let mut hypothesis = self.unit.tokens(&self.hypothesis).into_iter();
        self.edits.iter().map(move |edit| {
            let said = if edit.takes_reference() { reference.next() } else { None };
            let heard = if edit.takes_hypothesis() { hypothesis.next() } else { None };
            (said, heard)
        })
    }

    /// `REF:` and `HYP:` lines in columns, above a line that marks the errors, wrapped at `width`.
    pub fn layout(&self, width: usize) -> String {
        layout::columns(self, width)
    }
}

/// One system's output, aligned with the references.
#[derive(Clone, Debug)]
pub struct Score<'a> {
    /// One for each reference, in their order.
    pub utterances: Vec<Utterance<'a>>,
    /// The ids of references without a hypothesis, which count as wholly deleted.
    pub missing: Vec<&'a str>,
    /// The ids of hypotheses without a reference, which are left out.
    pub unknown: Vec<&'a str>,
}

impl<'a> Score<'a> {
    /// Aligns each reference with the hypothesis of the same id, in parallel.
    ///
    /// # Errors
    ///
    /// If the two sides share no id, or the references hold no words.
    pub fn new(
        references: &[Transcript<'a>],
        hypotheses: &[Transcript<'a>],
        Options { unit, normalizer }: Options,
    ) -> Result<Self, Error> {
        let first_reference = references.first().ok_or(Error::NoReferenceWords)?;
        let first_hypothesis = hypotheses.first().ok_or(Error::NoHypotheses)?;
        let heard = texts_by_id(hypotheses);
        let missing = ids_outside(references, &heard);
        if missing.len() == references.len() {
            let (reference, hypothesis) = (first_reference.id.into(), first_hypothesis.id.into());
            return Err(Error::NoSharedId { reference, hypothesis });
        }

        let aligned = references.par_iter().map(|&Transcript { id, text, speaker }| {
            let reference = normalizer.apply(text);
            let hypothesis = normalizer.apply(heard.get(id).unwrap_or(&""));
            let edits = align(&unit.tokens(&reference), &unit.tokens(&hypothesis));
            Utterance { id, speaker, reference, hypothesis, edits, unit }
        });
        let utterances: Vec<_> = aligned.collect();
        if utterances.iter().all(|utterance| utterance.reference.is_empty()) {
            return Err(Error::NoReferenceWords);
        }
        Ok(Self { utterances, missing, unknown: ids_outside(hypotheses, &texts_by_id(references)) })
    }

    /// The errors of all utterances together.
    pub fn counts(&self) -> Counts {
        self.utterances.iter().map(Utterance::counts).sum()
    }

    /// The errors of each speaker, by name. Utterances without a speaker are left out.
    pub fn speakers(&self) -> BTreeMap<&'a str, Counts> {
        let mut speakers = BTreeMap::new();
        for utterance in &self.utterances {
            if let Some(speaker) = utterance.speaker {
                *speakers.entry(speaker).or_default() += utterance.counts();
            }
        }
        speakers
    }

    /// The 95% bootstrap interval of the error rate. One short utterance is too little to give one.
    pub fn confidence_interval(&self, seed: u64) -> Option<Interval> {
        statistics::interval(&self.blocks(), seed)
    }

    /// Tests whether `other`'s error rate differs from this one by more than chance.
    ///
    /// # Errors
    ///
    /// If the two were not scored against the same references in the same way.
    pub fn compare(&self, other: &Score, seed: u64) -> Result<Comparison, Error> {
        let ours = self.utterances.iter().map(|utterance| (&utterance.reference, utterance.unit));
        if !ours.eq(other.utterances.iter().map(|utterance| (&utterance.reference, utterance.unit))) {
            return Err(Error::DifferentReferences);
        }
        Ok(statistics::compare(&self.blocks(), &other.blocks(), seed))
    }

    fn blocks(&self) -> Vec<statistics::Block> {
        let blocks_of =
            |utterance: &Utterance| statistics::blocks(&utterance.edits, utterance.unit.block_length());
        self.utterances.iter().flat_map(blocks_of).collect()
    }
}

fn texts_by_id<'a>(transcripts: &[Transcript<'a>]) -> HashMap<&'a str, &'a str> {
    transcripts.iter().map(|transcript| (transcript.id, transcript.text)).collect()
}

fn ids_outside<'a>(transcripts: &[Transcript<'a>], others: &HashMap<&str, &str>) -> Vec<&'a str> {
    transcripts.iter().map(|transcript| transcript.id).filter(|id| !others.contains_key(id)).collect()
}
