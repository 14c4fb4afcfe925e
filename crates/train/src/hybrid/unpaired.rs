//! What a cycle needs of the recogniser: examples from outside its corpus, and transcripts of its own.

use std::sync::Arc;

use burn::prelude::*;
use fastrand::Rng;
use otolith_models::Search;
use otolith_models::hybrid::{Config, DEFAULT_BEAM, Decoding, Hybrid, Scored};
use otolith_nn::{Form, Parameters, Precision, Weights};
use otolith_text::language::escape;
use otolith_text::tokenizer::Tokenizer;
use rayon::prelude::*;

use super::example::MOST_STRETCH;
use super::splice::{Cuts, Splicer};
use super::{CHUNK, Example, HybridTask};
use crate::Error;
use crate::corpus::Corpus;

/// Of the model that labels speech.
const FORM: Form = Form::Fused(Precision::F32);

/// Speech that came with no transcripts.
pub(crate) struct Unpaired {
    /// Its texts are the model's own, if it has any.
    pub corpus: Corpus,
    splicer: Option<Splicer>,
    cuts: Cuts,
}

impl From<Corpus> for Unpaired {
    fn from(corpus: Corpus) -> Self {
        Self { corpus, splicer: None, cuts: Cuts::default() }
    }
}

/// What the model makes of some examples.
pub(crate) struct Listened {
    /// A scalar with the gradient of their summed loss.
    pub loss: Tensor<1>,
    /// CTC's `[frames, tokens]`
    pub logits: Tensor<2>,
    /// The frames of each.
    pub lengths: Vec<usize>,
}

impl HybridTask {
    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn tokenizer(&self) -> &Tokenizer {
        &self.tokenizer
    }

    /// Makes the model one that learns from utterances this long.
    pub fn allow_seconds(&mut self, seconds: f64) {
        self.config.longest_seconds = self.config.longest_seconds.map(|own| own.max(seconds));
    }

    /// An unpaired utterance, varied as a paired one is, with the `[frames, bins]` that it was made of.
    pub fn recorded(&self, audio: &Unpaired, index: usize, rng: &mut Rng) -> Option<(Example, Arc<[f32]>)> {
        let (features, text) =
            self.varied_features(&audio.corpus, index, (audio.splicer.as_ref(), &audio.cuts), rng)?;
        Some((self.of_features(&features, text, rng)?, features))
    }

    /// An example with the changes that need no waveform. `None` if it is too long, or too short for its text.
    pub fn of_features(&self, features: &[f32], text: String, rng: &mut Rng) -> Option<Example> {
        let mut example = self.at_some_tempo(features, text, rng)?;
        self.mask(&mut example, rng);
        let longest = self.config.longest_seconds.unwrap_or(0.0).max(self.config.shortest_seconds);
        (self.seconds(&example) <= MOST_STRETCH * longest).then_some(example)
    }

    /// A training pass of a model that has a CTC head.
    pub fn listen(&self, weights: Weights, examples: &[&Example]) -> Result<Listened, otolith_nn::Error> {
        let heads = self.training_heads(weights, examples)?;
        let loss = self.objective(&heads, self.recipe.loss.ctc_weight);
        Ok(Listened { loss, logits: heads.ctc.expect("a CTC head").logits, lengths: heads.lengths })
    }

    /// A scalar with the gradient of the examples' summed loss. CTC has this weight, if there are two heads.
    pub fn reweighted_loss(
        &self,
        weights: Weights,
        examples: &[&Example],
        ctc_weight: f32,
    ) -> Result<Tensor<1>, otolith_nn::Error> {
        let has_both = self.config.ctc && self.config.decoder.is_some();
        let heads = self.training_heads(weights, examples)?;
        Ok(self.objective(&heads, if has_both { ctc_weight } else { self.recipe.loss.ctc_weight }))
    }

    /// Gives each utterance the transcript that the model finds, and places its words for splicing.
    pub fn label(&self, mut corpus: Corpus, parameters: &Parameters) -> Result<Unpaired, Error> {
        let texts = self.transcribe(parameters, &corpus)?;
        for (measured, text) in corpus.utterances.iter_mut().zip(texts) {
            measured.utterance.text = Some(escape(text));
        }
        if self.splicer.is_none() {
            return Ok(corpus.into());
        }
        let splicer =
            Splicer::new(&corpus.utterances, self.recipe.augment.splice.words, self.config.features.clone());
        let cuts = self.place_words(&corpus, parameters, &FORM)?.into();
        Ok(Unpaired { corpus, splicer: Some(splicer), cuts })
    }

    fn transcribe(&self, parameters: &Parameters, corpus: &Corpus) -> Result<Vec<String>, Error> {
        let model = Hybrid::new(&self.stored(parameters), &FORM)?;
        let decoding = Decoding {
            search: Search::Joint,
            beam: DEFAULT_BEAM,
            ctc_weight: self.config.ctc_weight,
            translate: false,
        };
        let text = |found: &Vec<Scored>| {
            found.first().map_or_else(String::new, |best| self.tokenizer.decode(&best.tokens))
        };
        let mut texts = Vec::new();
        for indices in Vec::from_iter(0..corpus.utterances.len()).chunks(CHUNK) {
            let features =
                indices.par_iter().map(|index| Ok(self.prepared(corpus.features(*index, 1.0)?.to_vec())));
            let features = features.collect::<Result<Vec<_>, Error>>()?;
            texts.extend(model.with_encoded(&features, &[], |encoded, _| {
                encoded.search(decoding).iter().map(text).collect()
            }));
        }
        Ok(texts)
    }
}
