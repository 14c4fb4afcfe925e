//! The objective of a language model: the next token of plain text.

use std::collections::BTreeMap;
use std::path::Path;

use burn::prelude::*;
use fastrand::Rng;
use otolith_models::lm::{Network, Stored};
use otolith_nn::{Form, Parameters, Weights, cross_entropy};
use otolith_text::lm::words;
use otolith_text::tokenizer::Tokenizer;
use rayon::prelude::*;

use crate::batches::Measure;
use crate::folder::Folder;
use crate::recipe::{LanguageRecipe, Tokens};
use crate::task::{Finished, Tally, Task, Validation, fingerprint};
use crate::{Error, Event, Job};

/// A longer line is learnt as several, since attention costs the square of its length.
const LONGEST_SENTENCE: usize = 150;
/// Sentences in one forward pass of validation.
const VALIDATION_BATCH: usize = 32;

pub(crate) struct LanguageTask {
    /// With the weights that training starts from.
    model: Stored,
    train: Vec<Sentence>,
    valid: Vec<Sentence>,
    has_init: bool,
}

#[derive(Clone)]
pub(crate) struct Sentence {
    tokens: Vec<u32>,
    words: usize,
}

/// The sentences of a text, with one space between the words.
fn read(path: &Path) -> Result<Vec<String>, Error> {
    let lines = otolith_data::read_sentences(path)?;
    let pieces = |line: &String| {
        words(line)
            .collect::<Vec<_>>()
            .chunks(LONGEST_SENTENCE)
            .map(|words| words.join(" "))
            .collect::<Vec<_>>()
    };
    let sentences: Vec<_> = lines.par_iter().flat_map_iter(pieces).collect();
    if sentences.is_empty() {
        Err(Error::unusable(path, "it holds no words; give a text with a sentence on each line"))
    } else {
        Ok(sentences)
    }
}

impl LanguageTask {
    /// Reads the texts, and gives the task with the weights that training starts from.
    pub fn new(
        job: &Job,
        recipe: &LanguageRecipe,
        on_event: &dyn Fn(Event),
    ) -> Result<(Self, Parameters), Error> {
        let (train, valid) = (read(&job.train)?, read(&job.valid)?);
        let mut model = match &job.init {
            Some(path) => {
                let init = Stored::read(path)?;
                let build = |weights: Weights| Network::load(weights, &init.config, init.tokenizer.len());
                init.parameters.build(&Form::Composed(Device::flex()), build)?;
                on_event(Event::Note("The layers and the tokens are those of the --init model.".into()));
                init
            }
            None => {
                let texts: Vec<_> = train.iter().map(String::as_str).collect();
                let tokenizer = Tokenizer::train(recipe.tokens.unit, recipe.tokens.size, &texts)
                    .map_err(Error::Settings)?;
                Stored {
                    config: recipe.model.clone(),
                    tokenizer,
                    words: BTreeMap::new(),
                    parameters: Parameters::default(),
                }
            }
        };
        for word in train.iter().flat_map(|sentence| sentence.split(' ')) {
            match model.words.get_mut(word) {
                Some(count) => *count = count.saturating_add(1),
                None => drop(model.words.insert(word.into(), 1)),
            }
        }
        let build = |weights: Weights| Network::load(weights, &model.config, model.tokenizer.len());
        model.parameters = model.parameters.completed(job.seed, build).map_err(|error| job.blame(error))?;
        let [train, valid] = [train, valid].map(|texts| {
            let encode = |text: &String| Sentence {
                tokens: model.tokenizer.encode(text),
                words: text.split(' ').count(),
            };
            texts.par_iter().map(encode).collect::<Vec<_>>()
        });
        on_event(Event::Note(format!(
            "Training {:.2} million parameters, with {} tokens, on {} words, in {}.",
            model.parameters.count() as f64 / 1e6,
            model.tokenizer.len(),
            train.iter().map(|sentence| sentence.words).sum::<usize>(),
            job.precision(),
        )));
        let parameters = model.parameters.clone();
        Ok((Self { model, train, valid, has_init: job.init.is_some() }, parameters))
    }

    /// The recipe of the model as it is built.
    pub fn recipe(&self, given: &LanguageRecipe) -> LanguageRecipe {
        let tokens = if self.has_init { Tokens::of(&self.model.tokenizer) } else { given.tokens.clone() };
        LanguageRecipe { tokens, model: self.model.config.clone() }
    }

    fn predict(&self, network: &Network, sentences: &[&Sentence]) -> (Tensor<1>, Tally) {
        let end = [self.model.tokenizer.end()];
        let inputs: Vec<_> = sentences.iter().map(|sentence| [&end, &sentence.tokens[..]].concat()).collect();
        let outputs: Vec<_> =
            sentences.iter().flat_map(|sentence| sentence.tokens.iter().chain(&end)).copied().collect();
        let loss = cross_entropy(network.forward(&inputs), &outputs, 0.0);
        (loss.surrogate, Tally { loss: loss.value, count: outputs.len() as f64 })
    }

    fn network(&self, weights: Weights) -> Result<Network, otolith_nn::Error> {
        Network::load(weights, &self.model.config, self.model.tokenizer.len())
    }
}

impl Task for LanguageTask {
    type Example = Sentence;
    type Memory = ();
    const MEASURE: Measure = Measure::Words;

    fn fingerprints(&self) -> Vec<(&'static str, String)> {
        let digest = |sentences: &[Sentence]| {
            fingerprint(sentences.iter().flat_map(|sentence| {
                self.model.tokenizer.decode(&sentence.tokens).into_bytes().into_iter().chain([b'\n'])
            }))
        };
        let init = self.has_init.then(|| ("--init", fingerprint(self.model.parameters.to_bytes(None))));
        [("--train", digest(&self.train)), ("--valid", digest(&self.valid))].into_iter().chain(init).collect()
    }

    fn sizes(&self) -> Vec<f64> {
        self.train.iter().map(|sentence| sentence.words as f64).collect()
    }

    fn load(&self, index: usize, _: &(), _: f64, _: &mut Rng) -> Result<(Sentence, f64), Error> {
        Ok((self.train[index].clone(), self.train[index].words as f64))
    }

    fn loss(
        &self,
        weights: Weights,
        sentences: &[&Sentence],
    ) -> Result<(Tensor<1>, Tally), otolith_nn::Error> {
        Ok(self.predict(&self.network(weights)?, sentences))
    }

    fn validate(&self, parameters: &Parameters, form: &Form) -> Result<Validation, Error> {
        let network = parameters.build(form, |weights| self.network(weights))?;
        let tallies = self
            .valid
            .par_chunks(VALIDATION_BATCH)
            .map(|batch| self.predict(&network, &batch.iter().collect::<Vec<_>>()).1);
        let tally = tallies.collect::<Vec<_>>().into_iter().fold(Tally::default(), |sum, batch| sum + batch);
        let words = self.valid.iter().map(|sentence| sentence.words + 1).sum::<usize>() as f64;
        // JSON has no infinity.
        let perplexity = (tally.loss / words).exp().min(1e30);
        Ok(Validation {
            loss: tally.mean(),
            error: perplexity,
            more: [("perplexity".into(), perplexity)].into(),
        })
    }

    fn save(&self, parameters: &Parameters, folder: &Folder) -> Result<(), Error> {
        folder.write_all(&Stored { parameters: parameters.clone(), ..self.model.clone() }.files())
    }

    fn finish(&self, parameters: &Parameters, form: &Form, folder: &Folder) -> Result<Finished, Error> {
        let perplexity = self.validate(parameters, form)?.error;
        let verdict = format!(
            "On {} validation sentences: a perplexity of {perplexity:.1} for each word.",
            self.valid.len()
        );
        self.save(parameters, folder).map(|()| Finished { verdict, sections: Vec::new() })
    }
}
