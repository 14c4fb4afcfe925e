//! Finds the likeliest words in a clip, by token passing (Young, Russell and Thornton 1989).
//!
//! The vocabulary is one [tree] of phones. Each history that the language model tells apart has its own copy
//! of it, of which only the nodes within the beam exist. Without pruning, the search is exact.

mod histories;
mod lattice;
mod search;
mod tree;

use std::sync::Arc;

use otolith_text::lm::LanguageModel;

pub use self::lattice::{Hypothesis, Lattice, Spoken};
use self::tree::Tree;
use crate::{AcousticScores, Dictionary, Topology};

/// How hypotheses are scored, and how many are kept. A hypothesis scores
/// `acoustic_scale * acoustic + lm_weight * lm + word_bonus * words`.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// Above 0. Frames are not independent, as the model takes them to be, so they count for less.
    pub acoustic_scale: f32,
    /// At least 0.
    pub lm_weight: f32,
    /// Added for each word.
    pub word_bonus: f32,
    /// How far behind the best a hypothesis may fall.
    pub beam: f32,
    /// The most phones that are under way after a frame; at least one.
    pub phones: usize,
}

/// A vocabulary and its language model, ready for searches to share.
pub struct Decoder {
    tree: Tree,
    words: Vec<Box<str>>,
    lm: Arc<dyn LanguageModel>,
    coverage: f32,
}

impl Decoder {
    /// The vocabulary is those of the language model's words that the dictionary can say.
    pub fn new(topology: &Topology, dictionary: &Dictionary, lm: Arc<dyn LanguageModel>) -> Self {
        let (mut words, mut listed, mut masses) = (Vec::new(), Vec::new(), [0.0, 0.0]);
        for (word, score) in lm.vocabulary() {
            let variants = dictionary.variants(word);
            masses[usize::from(variants.is_empty())] += score.exp();
            if !variants.is_empty() {
                words.push(word.into());
                listed.push((score, variants));
            }
        }
        let coverage = masses[0] / (masses[0] + masses[1]).max(f32::MIN_POSITIVE);
        Self { tree: Tree::new(topology, dictionary.phones(), listed), words, lm, coverage }
    }

    /// The vocabulary, as the language model spells it.
    pub fn words(&self) -> &[Box<str>] {
        &self.words
    }

    /// The share of the language model's probability, out of context, that its vocabulary holds.
    pub fn coverage(&self) -> f32 {
        self.coverage
    }

    /// Searches one clip, as one sentence.
    pub fn decode(&self, scores: &mut dyn AcousticScores, settings: Settings) -> Lattice<'_> {
        search::run(self, scores, settings)
    }
}
