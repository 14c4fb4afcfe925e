//! What the loop needs to know about an objective.

use std::collections::BTreeMap;

use burn::prelude::*;
use fastrand::Rng;
use otolith_nn::{Form, Parameters, Weights};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Error;
use crate::batches::Measure;
use crate::folder::Folder;
use crate::report::Section;

/// An objective, with its data.
pub(crate) trait Task: Sync {
    /// One input with its target, ready for the model.
    type Example: Send + Sync;
    /// What the task has learnt about its data from the model. Checkpoints keep it.
    type Memory: Clone + Default + Send + Sync + Serialize + DeserializeOwned;
    /// What the size of an example counts.
    const MEASURE: Measure = Measure::Seconds;

    /// Digests of the inputs, by the names of their options. A run resumes only on the same.
    fn fingerprints(&self) -> Vec<(&'static str, String)>;

    /// The size of each training example, before any augmentation.
    fn sizes(&self) -> Vec<f64>;

    /// The examples of one epoch, of which some may come more than once. The default is each of so many, once.
    fn draw(&self, count: usize, _: &mut Rng) -> Vec<usize> {
        (0..count).collect()
    }

    /// Called before each epoch, with the share of the schedule that is done.
    fn reflect(&self, _: &mut Self::Memory, _: &Parameters, _: &Form, _progress: f64) -> Result<(), Error> {
        Ok(())
    }

    /// A training example, augmented, with its size, for a step at which this share of the schedule is done.
    fn load(
        &self,
        index: usize,
        memory: &Self::Memory,
        progress: f64,
        rng: &mut Rng,
    ) -> Result<(Self::Example, f64), Error>;

    /// Completes a batch with what takes the present weights, but no part in their training pass.
    fn prepare(&self, _: &mut [&mut Self::Example], _: &Parameters, _: &Form) -> Result<(), Error> {
        Ok(())
    }

    /// A scalar with the gradient of the examples' summed loss.
    fn loss(
        &self,
        weights: Weights,
        examples: &[&Self::Example],
    ) -> Result<(Tensor<1>, Tally), otolith_nn::Error>;

    fn validate(&self, parameters: &Parameters, form: &Form) -> Result<Validation, Error>;

    /// How fast a tensor learns.
    fn pace(&self, _name: &str) -> Pace {
        Pace { share: 1.0, except_rows: 0..0 }
    }

    /// The validation error above which an epoch's model is not worth writing.
    fn worst_acceptable(&self) -> f64 {
        f64::INFINITY
    }

    /// Writes the model as it stands.
    fn save(&self, parameters: &Parameters, folder: &Folder) -> Result<(), Error>;

    /// Settles what is left to choose once the weights are final, and writes the model.
    fn finish(&self, parameters: &Parameters, form: &Form, folder: &Folder) -> Result<Finished, Error>;
}

/// A tensor's share of the learning rate.
pub(crate) struct Pace {
    pub share: f64,
    /// These learn at the whole of it. The range may reach past the last.
    pub except_rows: std::ops::Range<usize>,
}

/// A summed loss.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, serde::Deserialize)]
pub(crate) struct Tally {
    pub loss: f64,
    /// What it is divided by, such as the number of tokens.
    pub count: f64,
}

impl Tally {
    pub fn mean(self) -> f64 {
        self.loss / self.count.max(1.0)
    }
}

impl std::ops::Add for Tally {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { loss: self.loss + other.loss, count: self.count + other.count }
    }
}

pub(crate) struct Validation {
    pub loss: f64,
    /// What ranks the epochs: an error rate in percent, or a perplexity.
    pub error: f64,
    /// Further columns of `metrics.jsonl`. Those that end in `_error` are drawn in the report.
    pub more: BTreeMap<String, f64>,
}

pub(crate) struct Finished {
    pub verdict: String,
    pub sections: Vec<Section>,
}

/// A generator for one purpose, which no other draw disturbs.
pub(crate) fn rng_for(seed: u64, purpose: &[usize]) -> Rng {
    purpose
        .iter()
        .fold(Rng::with_seed(seed), |mut rng, part| Rng::with_seed(rng.u64(..) ^ *part as u64).fork())
}

/// FNV-1a, which unlike the standard library's hash is the same in every release.
pub(crate) fn fingerprint(bytes: impl IntoIterator<Item = u8>) -> String {
    let mix = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    format!("{:016x}", bytes.into_iter().fold(0xcbf2_9ce4_8422_2325, mix))
}
