//! Trained recognisers, opened to be trained further.
//!
//! A `Family` says which part of a model each tensor is in, how text becomes tokens, and what the loss is.
//! Its layers are those of inference. What learns, and how a model grows and is written, is decided here.

mod family;
mod growth;
pub(crate) mod hub;
mod original;

use std::path::Path;

use otolith_nn::{Form, Parameters, Precision, Pretrained, Weights};
use tempfile::TempDir;

pub(crate) use self::family::{Family, Part};
pub use self::family::{Lesson, Masking, Revision, Student, TapedLesson};
pub(crate) use self::growth::Tables;
pub use self::growth::mean_rows;
pub use self::original::{Method, Original, Setup};
use crate::{Error, Recognizer};

/// A recogniser as a function of the [`Parameters`] that learn.
pub struct Tunable {
    family: Box<dyn Family>,
    /// Its small files, as they will be.
    files: TempDir,
    pretrained: Pretrained,
    new_rows: std::ops::Range<usize>,
}

impl Tunable {
    /// The tokens of a transcript, or why it has none.
    pub fn tokens(&self, text: &str) -> Result<Vec<u32>, String> {
        let tokens = self.family.tokens(text)?;
        let pieces = self.family.vocabulary().pieces();
        let spelt =
            tokens.iter().map(|token| pieces.get(*token as usize).filter(|piece| !piece.is_empty()).cloned());
        // A tokenizer writes an unknown token for what it lacks, or else leaves it out. A model of a script
        // without spaces may have none.
        let space = if pieces.iter().any(|piece| piece.contains(&b' ')) { " " } else { "" };
        let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(space);
        let spelt = spelt.collect::<Option<Vec<_>>>();
        let is_whole =
            spelt.is_some_and(|spelt| words(&String::from_utf8_lossy(&spelt.concat())) == words(text));
        if is_whole { Ok(tokens) } else { Err("the model's tokens cannot spell it".into()) }
    }

    /// Why it could not write these tokens for so many samples.
    pub fn misfit(&self, samples: usize, tokens: &[u32]) -> Option<String> {
        self.family.misfit(samples, tokens)
    }

    /// The tensors that learn, as they start. Call it before all that takes such tensors.
    pub fn learners(&self, form: &Form, seed: u64) -> Result<Parameters, otolith_nn::Error> {
        self.pretrained.learners(form, seed, |weights| self.family.student(weights))
    }

    /// The rows of a tensor that the original lacked: all of an adapter's, and those of new tokens.
    pub fn new_rows(&self, name: &str) -> std::ops::Range<usize> {
        if otolith_nn::is_adapter(name) {
            0..usize::MAX
        } else if self.family.parts()(name) == Part::Tokens {
            self.new_rows.clone()
        } else {
            0..0
        }
    }

    /// The tensors of the model that lies this share of the way from the original to the one that was learnt.
    pub fn part_way(&self, learnt: &Parameters, share: f32) -> Result<Parameters, Error> {
        let mut tensors = learnt.clone();
        for (name, tensor) in &mut tensors.tensors {
            let values = tensor.values_mut().iter_mut();
            match self.pretrained.tensor(name)? {
                Some(first) => values
                    .zip(first.values())
                    .for_each(|(value, first)| *value = first + share * (*value - first)),
                // An adapter's update is the product of its two tensors.
                None => values.for_each(|value| *value *= share.sqrt()),
            }
        }
        Ok(tensors)
    }

    /// Its layers for training, from the weights of what learns.
    pub fn student<'a>(&'a self, weights: Weights<'a>) -> Result<Box<dyn Student + 'a>, otolith_nn::Error> {
        self.family.student(weights.over(&self.pretrained))
    }

    /// The model that loading its files would give.
    pub fn recognizer(
        &self,
        learnt: &Parameters,
        precision: Precision,
    ) -> Result<Box<dyn Recognizer>, Error> {
        learnt.build(&Form::Fused(precision), |weights| {
            Ok(self.family.recognizer(weights.over(&self.pretrained)))
        })?
    }

    /// Some bytes of each of its tensors before training, which tell it from other models.
    pub fn digest(&self) -> Result<Vec<u8>, Error> {
        Ok(self.pretrained.excerpts()?)
    }

    /// Writes its `model.safetensors`. The inner error is that of writing.
    pub fn export(&self, learnt: &Parameters, path: &Path) -> Result<std::io::Result<()>, Error> {
        Ok(self.pretrained.export(learnt, path)?)
    }

    /// The names and contents of its other files. The last makes a folder a model.
    pub fn small_files(&self) -> Result<Vec<(&'static str, Vec<u8>)>, Error> {
        hub::read_all(self.files.path())
    }
}
