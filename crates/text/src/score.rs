//! Word and character error rates, counted as NIST's `sclite` counts them. [`Score::of_talkers`] scores
//! several talkers by cpWER, [`diarization`] scores who spoke when, [`languages`] in which language, and
//! [`translation`] has BLEU and chrF.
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
mod assignment;
mod counts;
pub mod diarization;
pub mod languages;
mod layout;
mod statistics;
mod talkers;
pub mod translation;

use std::collections::{BTreeMap, HashMap, HashSet};

use rayon::prelude::*;

use crate::language;
use crate::normalize::Normalizer;
use align::{Convention, align_by};
pub use align::{Edit, align};
pub use counts::Counts;
pub use statistics::{Comparison, Interval};
pub use talkers::count_talkers;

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

impl Options {
    /// The words that count. Language tokens are not among them.
    fn words(self, text: &str) -> String {
        self.normalizer.apply(&language::without_tokens(text))
    }
}

/// A reference or a hypothesis.
#[derive(Clone, Copy, Debug)]
pub struct Transcript<'a> {
    /// Pairs a hypothesis with its reference. Unique on each side, except for [`Score::of_talkers`].
    pub id: &'a str,
    /// The words, before normalisation.
    pub text: &'a str,
    /// Read from references only, except by [`Score::of_talkers`].
    pub speaker: Option<&'a str>,
}

/// Why there is no error rate.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There is nothing to divide by.
    #[error("the references hold no words; each needs an id and its text")]
    NoReferenceWords,
    /// There is no time to divide by.
    #[error("the references hold no speech in the times that are scored; check the turns and the collar")]
    NoReferenceSpeech,
    /// A turn or a region ends before it starts, or lies outside the times that can be scored.
    #[error(
        "{id:?} has a span from {start} to {end}; write seconds from 0 to {}, with the start first",
        diarization::LATEST
    )]
    ImpossibleTimes {
        /// The recording.
        id: String,
        /// In seconds.
        start: f64,
        /// In seconds.
        end: f64,
    },
    /// The regions to score leave out a whole reference.
    #[error("the UEM has no region of {id:?}; add one, or remove that recording from the references")]
    NoRegion {
        /// The recording.
        id: String,
    },
    /// The hypotheses are an empty list.
    #[error("there are no hypotheses; check that the recogniser finished")]
    NoHypotheses,
    /// No hypothesis can be paired with a reference.
    #[error(
        "no id is on both sides: the first reference is {reference:?} and the first hypothesis is \
         {hypothesis:?}; the two need the same id, as in `<id> <text>` or `SPEAKER <id> ...`"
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
    /// The hypothesis's talker, in a score of talkers.
    pub heard_as: Option<&'a str>,
    /// Normalised.
    pub reference: String,
    /// Normalised.
    pub hypothesis: String,
    /// The steps from the reference's tokens to the hypothesis's.
    pub edits: Vec<Edit>,
    unit: Unit,
}

impl<'a> Utterance<'a> {
    fn new(id: &'a str, reference: String, hypothesis: String, unit: Unit, convention: Convention) -> Self {
        let edits = align_by(&unit.tokens(&reference), &unit.tokens(&hypothesis), convention);
        Self { id, speaker: None, heard_as: None, reference, hypothesis, edits, unit }
    }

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
        options: Options,
    ) -> Result<Self, Error> {
        let (missing, unknown) = unpaired(references, hypotheses, |transcript| transcript.id)?;
        let heard: HashMap<_, _> = hypotheses.iter().map(|heard| (heard.id, heard.text)).collect();
        let aligned = references.par_iter().map(|&Transcript { id, text, speaker }| {
            let (said, heard) = (options.words(text), options.words(heard.get(id).unwrap_or(&"")));
            Utterance { speaker, ..Utterance::new(id, said, heard, options.unit, Convention::Sclite) }
        });
        Self { utterances: aligned.collect(), missing, unknown }.with_words()
    }

    fn with_words(self) -> Result<Self, Error> {
        if self.spoken().next().is_some() { Ok(self) } else { Err(Error::NoReferenceWords) }
    }

    /// The references that hold words.
    fn spoken(&self) -> impl Iterator<Item = (&str, Unit)> {
        let references = self.utterances.iter().map(|utterance| (&*utterance.reference, utterance.unit));
        references.filter(|(text, _)| !text.is_empty())
    }

    /// The utterances of each id: one, or in a score of talkers, one for each talker.
    pub fn recordings(&self) -> impl Iterator<Item = &[Utterance<'a>]> {
        self.utterances.chunk_by(|first, second| first.id == second.id)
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
        if !self.spoken().eq(other.spoken()) {
            return Err(Error::DifferentReferences);
        }
        statistics::compare(&self.blocks(), &other.blocks(), seed)
    }

    fn blocks(&self) -> Vec<statistics::Block> {
        let blocks_of = |talkers: &[Utterance]| {
            let alignments = talkers.iter().map(|talker| &talker.edits[..]);
            statistics::blocks(alignments, talkers[0].unit.block_length())
        };
        self.recordings().flat_map(blocks_of).collect()
    }
}

/// The ids that only the references have, and those that only the hypotheses have.
fn unpaired<'a, T>(
    references: &[T],
    hypotheses: &[T],
    id_of: impl Fn(&T) -> &'a str,
) -> Result<(Vec<&'a str>, Vec<&'a str>), Error> {
    let reference = id_of(references.first().ok_or(Error::NoReferenceWords)?);
    let hypothesis = id_of(hypotheses.first().ok_or(Error::NoHypotheses)?);
    let outside = |side: &[T], other: &[T]| -> Vec<_> {
        let others: HashSet<_> = other.iter().map(&id_of).collect();
        side.iter().map(&id_of).filter(|id| !others.contains(id)).collect()
    };
    let missing = outside(references, hypotheses);
    if missing.len() == references.len() {
        return Err(Error::NoSharedId { reference: reference.into(), hypothesis: hypothesis.into() });
    }
    Ok((missing, outside(hypotheses, references)))
}
