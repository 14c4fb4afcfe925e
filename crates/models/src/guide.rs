//! How a language model and hotwords guide any recogniser, and what is made of its search's results.

use std::sync::Arc;

use otolith_search::Pruning;
use otolith_search::fusion::{Fusion, Hotwords, Lexicon, Weights};
use otolith_text::vocabulary::{Token, Vocabulary};
use otolith_text::{Word, join_words};

use crate::crosscheck::{held_to, is_spoken};
use crate::recognizer::refuse;
use crate::{Alternative, Heard, Share, Task};

/// The default word bonus and unknown-word penalty, as multiples of the language model's weight.
const WORD_BONUS: f32 = 3.0;
pub(crate) const UNKNOWN_PENALTY: f32 = 4.0;
/// A language model that weighs no more than this overturns only close calls.
const LIGHT_WEIGHT: f32 = 1.0;

/// What is known of the text before it is heard. Each weight has a default.
#[derive(Clone, Debug, Default)]
pub struct Guidance {
    /// A language model.
    pub lm: Option<Arc<Lexicon>>,
    /// Whether any part of it is a network, whose contexts never merge.
    pub lm_is_neural: bool,
    /// What its log-probability is multiplied by.
    pub lm_weight: Option<f32>,
    /// Added to the score for each word.
    pub word_bonus: Option<f32>,
    /// Subtracted for each word that the language model does not know.
    pub unknown_penalty: Option<f32>,
    /// Leave the language model out of the search, and only rank the results with it.
    pub lm_rescore: bool,
    /// Phrases to favour.
    pub hotwords: Option<Arc<Hotwords>>,
    /// What their bonuses are multiplied by.
    pub hotword_weight: Option<f32>,
}

impl Guidance {
    /// Whether there is a language model, or there are hotwords.
    pub fn is_some(&self) -> bool {
        self.lm.is_some() || self.hotwords.is_some()
    }

    /// The word bonus that goes with a language model's weight, unless another is given.
    pub fn default_word_bonus(lm_weight: f32) -> f32 {
        WORD_BONUS * lm_weight
    }
}

/// What suits one family of models.
#[derive(Clone, Copy)]
pub(crate) struct Profile {
    /// The width of a search that needs a beam and was given none.
    pub beam: usize,
    pub max_beam: usize,
    /// The more a model knows of the language by itself, the lower this is.
    pub lm_weight: f32,
    /// Whether an n-best list keeps hypotheses that spell one text in different tokens.
    pub lists_repeats: bool,
}

impl Profile {
    /// The width of the search for a task, in a model that is greedy by default.
    pub fn beam(self, task: &Task) -> usize {
        task.beam.map_or(if task.needs_beam() { self.beam.max(task.nbest) } else { 1 }, usize::from)
    }

    /// Checks that a search of this width can do a task.
    pub fn check(self, task: &Task, beam: usize) -> Result<(), String> {
        refuse([
            (
                beam > self.max_beam,
                &format!("takes a --beam and an --nbest of up to {}, not {beam}", self.max_beam),
            ),
            (task.nbest > beam, "finds no more hypotheses than its beam holds; raise --beam to --nbest"),
            (
                task.guidance.is_some() && beam == 1,
                "has no hypotheses for --lm or --hotwords to choose from in a greedy search; leave out \
                 --beam 1 and --search greedy",
            ),
        ])
    }
}

/// One result of a search.
pub(crate) struct Found {
    pub tokens: Vec<u32>,
    /// The recogniser's own scores.
    pub shares: Vec<Share>,
}

impl Found {
    /// Of a recogniser with one scorer.
    pub fn new(tokens: Vec<u32>, scorer: &'static str, score: f32) -> Self {
        Self { tokens, shares: vec![Share { scorer, weight: 1.0, score }] }
    }
}

/// A task's guidance, applied to one recogniser.
#[derive(Clone, Copy)]
pub(crate) struct Guide<'a> {
    vocabulary: &'a Vocabulary,
    frame_seconds: f64,
    lm: Option<&'a Lexicon>,
    only_rescores: bool,
    hotwords: Option<&'a Hotwords>,
    weights: Weights,
    nbest: usize,
    lists_repeats: bool,
}

impl<'a> Guide<'a> {
    pub fn new(task: &'a Task, profile: Profile, vocabulary: &'a Vocabulary, frame_seconds: f64) -> Self {
        let guidance = &task.guidance;
        let hotwords = guidance.hotwords.as_deref();
        let lm = guidance.lm_weight.unwrap_or(profile.lm_weight);
        let weights = Weights {
            lm,
            word_bonus: guidance.word_bonus.unwrap_or(Guidance::default_word_bonus(lm)),
            unknown_penalty: guidance.unknown_penalty.unwrap_or(UNKNOWN_PENALTY * lm),
            hotwords: guidance.hotword_weight.or(hotwords.map(Hotwords::default_weight)).unwrap_or(0.0),
        };
        Self {
            vocabulary,
            frame_seconds,
            lm: guidance.lm.as_deref(),
            only_rescores: guidance.lm_rescore,
            hotwords,
            weights,
            nbest: task.nbest,
            lists_repeats: profile.lists_repeats,
        }
    }

    /// One that leaves the model to itself.
    pub fn unguided(self) -> Self {
        Self { lm: None, only_rescores: false, hotwords: None, nbest: 0, ..self }
    }

    pub fn has_scorers(self) -> bool {
        self.lm.is_some() || self.hotwords.is_some()
    }

    /// Whether more than a search's best result matters.
    pub fn needs_alternatives(self) -> bool {
        self.nbest > 1 || self.only_rescores
    }

    /// The limits of a CTC search.
    pub fn pruning(self, beam: usize) -> Pruning {
        let is_light = self.hotwords.is_none() && self.weights.lm <= LIGHT_WEIGHT;
        if is_light && !self.needs_alternatives() { Pruning::narrow(beam) } else { Pruning::wide(beam) }
    }

    /// The scorers for one search.
    pub fn fusion(self) -> Fusion<'a> {
        Fusion::new(self.vocabulary, self.lm.filter(|_| !self.only_rescores), self.hotwords, self.weights)
    }

    /// Which of a search's results is best, and the n-best list. Without scorers, their order stands.
    pub fn choose(self, found: Vec<Found>) -> Option<(usize, Vec<Alternative>)> {
        let mut fusion = Fusion::new(self.vocabulary, self.lm, self.hotwords, self.weights);
        let scored = found.into_iter().enumerate().map(|(index, mut found)| {
            found.shares.extend(self.shares(&mut fusion, &found.tokens));
            (index, found.shares.iter().map(|share| share.weight * share.score).sum::<f32>(), found)
        });
        let mut scored: Vec<_> = scored.collect();
        if self.has_scorers() {
            scored.sort_by(|a, b| b.1.total_cmp(&a.1));
        }
        let (best, mut list) = (scored.first()?.0, Vec::<Alternative>::new());
        for (_, score, Found { tokens, shares }) in scored {
            if list.len() == self.nbest {
                break;
            }
            let text = self.text(&tokens);
            if self.lists_repeats || list.iter().all(|listed| listed.text != text) {
                list.push(Alternative { text, score, shares });
            }
        }
        Some((best, list))
    }

    fn shares(self, fusion: &mut Fusion, tokens: &[u32]) -> impl Iterator<Item = Share> + use<> {
        let (tally, weights, has_lm) = (fusion.tally(tokens), self.weights, self.lm.is_some());
        let shares = [
            (has_lm, "lm", weights.lm, tally.lm),
            (has_lm, "words", weights.word_bonus, tally.words),
            (has_lm, "unknown", -weights.unknown_penalty, tally.unknown),
            (self.hotwords.is_some(), "hotwords", weights.hotwords, tally.hotwords),
        ];
        shares.into_iter().filter(|share| share.0).map(|(_, scorer, weight, score)| Share {
            scorer,
            weight,
            score,
        })
    }

    fn text(self, tokens: &[u32]) -> String {
        let untimed = tokens.iter().map(|id| Token { id: *id, start: 0, end: 0, probability: 1.0 });
        join_words(&self.words(&untimed.collect::<Vec<_>>(), None))
    }

    /// The result for a clip, given the best tokens, and those of greedy search if that is another.
    pub fn heard(self, tokens: &[Token], greedy: Option<&[Token]>, alternatives: Vec<Alternative>) -> Heard {
        let unguided = greedy.map(|tokens| self.vocabulary.words(tokens, self.frame_seconds));
        Heard { words: self.words(tokens, unguided.as_deref()), unguided, alternatives, ..Heard::default() }
    }

    fn words(self, tokens: &[Token], unguided: Option<&[Word]>) -> Vec<Word> {
        let mut words = self.vocabulary.words(tokens, self.frame_seconds);
        if let Some(unguided) = unguided {
            words = held_to(&words, unguided, self.hotwords.is_some());
        }
        let Some(hotwords) = self.hotwords else { return words };
        hotwords.respell(&words, |span| unguided.is_none_or(|unguided| is_spoken(span, &words, unguided)))
    }
}

pub(crate) fn ids(tokens: &[Token]) -> Vec<u32> {
    tokens.iter().map(|token| token.id).collect()
}
