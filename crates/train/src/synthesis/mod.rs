//! The objective of a voice: the next frames of a recording, given its transcript.

mod distortion;
mod evaluate;
mod setup;

use burn::prelude::*;
use fastrand::Rng;
use otolith_models::tacotron::{Losses, Network, Pair, Scale, Script, Stored, Symbol, trimmed};
use otolith_nn::{Form, Parameters, Weights};
use otolith_text::language::{unescape, without_tokens};

use crate::Error;
use crate::corpus::Corpus;
use crate::folder::Folder;
use crate::recipe::SynthesisRecipe;
use crate::task::{Finished, Tally, Task, Validation};

/// What is kept of the silence at each end.
const MARGIN_SECONDS: f64 = 0.05;

pub(crate) struct SynthesisTask {
    recipe: SynthesisRecipe,
    /// With the weights that training starts from.
    model: Stored,
    scale: Scale,
    train: Corpus,
    valid: Corpus,
    /// Of the options other than the data.
    fingerprints: Vec<(&'static str, String)>,
}

/// What a [`Pair`] borrows.
#[derive(Clone)]
pub(crate) struct Example {
    pub symbols: Vec<Symbol>,
    pub voiceprint: Vec<f32>,
    pub frames: Vec<f32>,
}

impl Example {
    pub fn pair(&self) -> Pair<'_> {
        Pair { script: Script { symbols: &self.symbols, voiceprint: &self.voiceprint }, frames: &self.frames }
    }
}

/// A transcript without its language tokens, and without marks such as `[noise]`, which nobody says.
fn said(transcript: &str) -> String {
    let is_mark =
        |word: &str| [('[', ']'), ('<', '>')].iter().any(|(a, b)| word.starts_with(*a) && word.ends_with(*b));
    let words = without_tokens(transcript);
    unescape(&words).split(' ').filter(|word| !is_mark(word)).collect::<Vec<_>>().join(" ")
}

/// An utterance's `[frames, bins]`, without the silence at its ends.
fn speech(recipe: &SynthesisRecipe, corpus: &Corpus, index: usize) -> Result<Vec<f32>, Error> {
    Ok(trim(recipe, &corpus.features(index, 1.0)?).to_vec())
}

fn trim<'a>(recipe: &SynthesisRecipe, all: &'a [f32]) -> &'a [f32] {
    let margin = MARGIN_SECONDS / recipe.features.hop_seconds();
    &all[trimmed(all, recipe.features.bins, recipe.data.trim_db, margin as usize)]
}

fn tally(losses: &[Losses]) -> Tally {
    losses
        .iter()
        .fold(Tally::default(), |sum, own| sum + Tally { loss: own.total(), count: own.steps as f64 })
}

impl SynthesisTask {
    /// The recipe of the model as it is built.
    pub fn recipe(&self) -> &SynthesisRecipe {
        &self.recipe
    }

    /// The model, with the weights that training starts from.
    pub fn model(&self) -> &Stored {
        &self.model
    }

    pub fn scale(&self) -> &Scale {
        &self.scale
    }

    fn example(&self, corpus: &Corpus, index: usize, spell: impl FnMut() -> bool) -> Result<Example, Error> {
        let symbols = self.model.reader().read_spelling(&said(corpus.text(index)), spell);
        Ok(self.example_of(&corpus.features(index, 1.0)?, symbols.expect("what cannot be read was left out")))
    }

    /// Takes a recording's `[frames, bins]`.
    pub fn example_of(&self, features: &[f32], symbols: Vec<Symbol>) -> Example {
        let (features, has_speakers) = (trim(&self.recipe, features), !self.model.config.speakers.is_empty());
        let voiceprint = if has_speakers { self.scale.voiceprint(features) } else { Vec::new() };
        Example { symbols, voiceprint, frames: self.scale.frames(features) }
    }

    fn judge(&self, network: &Network, examples: &[&Example]) -> (Tensor<1>, Vec<Losses>) {
        let pairs: Vec<_> = examples.iter().map(|example| example.pair()).collect();
        self.recipe.loss.losses(&network.predict(&pairs), &pairs, &vec![1.0; pairs.len()])
    }

    pub fn stored(&self, parameters: &Parameters) -> Stored {
        Stored { parameters: parameters.clone(), ..self.model.clone() }
    }
}

impl Task for SynthesisTask {
    type Example = Example;
    type Memory = ();

    fn fingerprints(&self) -> Vec<(&'static str, String)> {
        let data = [("--train", self.train.fingerprint()), ("--valid", self.valid.fingerprint())];
        data.into_iter().chain(self.fingerprints.clone()).collect()
    }

    fn sizes(&self) -> Vec<f64> {
        self.train.utterances.iter().map(|measured| measured.seconds).collect()
    }

    fn load(&self, index: usize, _: &(), _: f64, rng: &mut Rng) -> Result<(Example, f64), Error> {
        let example = self.example(&self.train, index, || rng.f64() < self.recipe.text.spelled_share)?;
        let frames = example.frames.len() / self.recipe.features.bins;
        Ok((example, frames as f64 * self.recipe.features.hop_seconds()))
    }

    fn loss(&self, weights: Weights, examples: &[&Example]) -> Result<(Tensor<1>, Tally), otolith_nn::Error> {
        let (sum, losses) = self.judge(&Network::load(weights, &self.model.config)?, examples);
        Ok((sum, tally(&losses)))
    }

    fn validate(&self, parameters: &Parameters, form: &Form) -> Result<Validation, Error> {
        evaluate::validate(self, parameters, form)
    }

    fn save(&self, parameters: &Parameters, folder: &Folder) -> Result<(), Error> {
        folder.write_all(&self.stored(parameters).files())
    }

    fn finish(&self, parameters: &Parameters, form: &Form, folder: &Folder) -> Result<Finished, Error> {
        self.save(parameters, folder).and_then(|()| evaluate::finish(self, parameters, form))
    }
}
