//! What a cycle needs of the recogniser: examples from outside its corpus, and transcripts of its own.

use burn::prelude::*;
use fastrand::Rng;
use otolith_models::Search;
use otolith_models::hybrid::{Config, Decoding, Hybrid, Scored};
use otolith_nn::{Form, Parameters, Precision, Weights};
use otolith_text::tokenizer::Tokenizer;
use rayon::prelude::*;

use super::example::MOST_STRETCH;
use super::{CHUNK, Example, HybridTask};
use crate::Error;
use crate::corpus::Corpus;

/// Of the search for labels. A wider one finds the same words.
const BEAM: usize = 4;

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

    /// An utterance of another corpus with a text, varied as a paired one is but for splicing.
    /// `None` if the model could not write the text.
    pub fn recorded(&self, corpus: &Corpus, index: usize, text: &str, rng: &mut Rng) -> Option<Example> {
        let example = self.varied(corpus, index, text, None, rng)?;
        self.admitted(example, rng)
    }

    /// The same for `[frames, bins]` features that have no waveform.
    pub fn synthetic(&self, features: &[f32], text: &str, rng: &mut Rng) -> Option<Example> {
        let example = self.at_some_tempo(features, text.into(), rng)?;
        self.admitted(example, rng)
    }

    fn admitted(&self, mut example: Example, rng: &mut Rng) -> Option<Example> {
        self.mask(&mut example, rng);
        let longest = self.config.longest_seconds.unwrap_or(0.0).max(self.config.shortest_seconds);
        (self.seconds(&example) <= MOST_STRETCH * longest).then_some(example)
    }

    /// A training pass of a model that has a CTC head.
    pub fn listen(&self, weights: Weights, examples: &[&Example]) -> Result<Listened, otolith_nn::Error> {
        let heads = self.training_heads(weights, examples)?;
        let loss = self.objective(&heads);
        Ok(Listened { loss, logits: heads.ctc.expect("a CTC head").logits, lengths: heads.lengths })
    }

    /// What the model's search finds in each utterance, as it is.
    pub fn transcribe(&self, parameters: &Parameters, corpus: &Corpus) -> Result<Vec<String>, Error> {
        let model = Hybrid::new(&self.stored(parameters), &Form::Fused(Precision::F32))?;
        let decoding = Decoding {
            search: Search::Joint,
            beam: BEAM,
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
