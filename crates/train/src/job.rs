//! What is asked of a training run, and what it tells.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use otolith_nn::{Cpu, Precision};
use serde::{Deserialize, Serialize};

use crate::recipe::Objective;
use crate::{Error, Recipe};

/// A training run.
#[derive(Clone, Debug)]
pub struct Job {
    /// The model, and how it is trained.
    pub recipe: Recipe,
    /// The data set to learn from, or a language model's text. A cycle that has only text may leave it empty.
    pub train: PathBuf,
    /// The data set that judges each epoch.
    pub valid: PathBuf,
    /// A new or empty folder, or that of the same job to resume it.
    pub output: PathBuf,
    /// The folder or zip of a model to start from. Its features, encoder, decoder and tokens are kept.
    pub init: Option<PathBuf>,
    /// A file of pronunciations, for a model of phones.
    pub lexicon: Option<PathBuf>,
    /// The voice of a cycle.
    pub synthesizer: Option<PathBuf>,
    /// Sentences with no audio, for a cycle.
    pub text: Option<PathBuf>,
    /// A data set whose transcripts are not read, for a cycle.
    pub audio: Option<PathBuf>,
    /// In place of the recipe's.
    pub epochs: Option<NonZeroUsize>,
    /// The schedule is fitted to this time. Without `epochs`, all of it is used.
    pub max_minutes: Option<f64>,
    /// Of the products: bf16 or f32. The default is the faster.
    pub precision: Option<Precision>,
    /// Decides the first weights, the order of the data, the augmentation and the dropout.
    pub seed: u64,
    /// Whether to run the shell commands in a `wav.scp`.
    pub allow_commands: bool,
}

impl Job {
    /// A job with no further options.
    pub fn new(
        recipe: Recipe,
        train: impl Into<PathBuf>,
        valid: impl Into<PathBuf>,
        output: impl Into<PathBuf>,
    ) -> Self {
        let (train, valid, output) = (train.into(), valid.into(), output.into());
        Self {
            recipe,
            train,
            valid,
            output,
            init: None,
            lexicon: None,
            synthesizer: None,
            text: None,
            audio: None,
            epochs: None,
            max_minutes: None,
            precision: None,
            seed: 0,
            allow_commands: false,
        }
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        let is_cycle = matches!(self.recipe.objective, Objective::Cycle(_) | Objective::CycleAloud(_));
        let of_cycle =
            [("--synthesizer", &self.synthesizer), ("--text", &self.text), ("--audio", &self.audio)];
        let problem = if self.precision == Some(Precision::Int8) {
            Err("training cannot use int8; choose bf16 or f32".into())
        } else if let Some(minutes) =
            self.max_minutes.filter(|minutes| !(minutes.is_finite() && *minutes > 0.0))
        {
            Err(format!("--max-minutes is {minutes}, but must be above 0"))
        } else if self.lexicon.is_some()
            && !(self.recipe.is_hmm() || matches!(self.recipe.objective, Objective::Synthesis(_)))
        {
            Err("--lexicon would go unused, since this recipe has no phones; leave it out".into())
        } else if self.init.as_deref().is_some_and(otolith_models::hmm::is_hmm) && !self.recipe.is_hmm() {
            Err("--init is a hidden Markov model, from which only dnn-hmm and tdnn-hmm can start".into())
        } else if let Some((option, _)) = of_cycle.iter().find(|(_, path)| path.is_some() && !is_cycle) {
            Err(format!("{option} would go unused; leave it out, or use the cycle recipe"))
        } else if self.paired().is_none() && !is_cycle {
            Err("this recipe needs data to learn from, as --train".into())
        } else {
            self.recipe.check()
        };
        problem.and(Cpu::requested().map(drop)).map_err(Error::Settings)
    }

    /// `train`, if there is one.
    pub(crate) fn paired(&self) -> Option<&Path> {
        Some(self.train.as_path()).filter(|path| !path.as_os_str().is_empty())
    }

    /// Why the first weights could not be made: the model to start from is damaged, or else the recipe is wrong.
    pub(crate) fn blame(&self, error: otolith_nn::Error) -> Error {
        if self.init.is_some() { error.into() } else { Error::Settings(error.problem()) }
    }

    pub(crate) fn precision(&self) -> Precision {
        self.precision.unwrap_or(if Cpu::current().has_bf16() { Precision::Bf16 } else { Precision::F32 })
    }

    /// The most epochs.
    pub(crate) fn epochs(&self) -> usize {
        /// Only a corpus of seconds gets this far, and it has nothing more to teach by then.
        const BY_THE_CLOCK: usize = 20_000;
        self.epochs.map_or(
            if self.max_minutes.is_some() { BY_THE_CLOCK } else { self.recipe.schedule.epochs },
            usize::from,
        )
    }

    /// The same job, with the objective as a model to start from has changed it.
    pub(crate) fn with(&self, objective: Objective) -> Self {
        let mut job = self.clone();
        job.recipe.objective = objective;
        job
    }
}

/// News from a run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// What was decided or done, in a sentence.
    Note(String),
    /// Data that is left out, or another thing that the user may want to put right.
    Warning(String),
    /// A step was taken.
    Step {
        /// Counted from one.
        epoch: usize,
        /// The share of the schedule that is done.
        progress: f64,
        /// The epoch's training loss so far.
        loss: f64,
    },
    /// An epoch has been validated.
    Epoch(Epoch),
}

/// One line of `metrics.jsonl`. Losses are nats for each token or an HMM's frame, or for a voice its objective
/// for each step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Epoch {
    /// Counted from one.
    pub epoch: usize,
    /// The time that its training steps took, with any wait for data.
    pub seconds: f64,
    /// The seconds of audio in those steps.
    pub audio_s: f64,
    /// The words in those steps, for a model of text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub words: Option<u64>,
    /// With augmentation and dropout.
    pub train_loss: f64,
    /// Without either.
    pub valid_loss: f64,
    /// What epochs are ranked by: an error rate in percent, a language model's perplexity, or a voice's distortion.
    pub valid_error: f64,
    /// Of its last step.
    pub learning_rate: f64,
    /// The mean, before clipping.
    pub gradient_norm: f64,
    /// The steps taken.
    pub steps: usize,
    /// The steps left out because they were not finite.
    pub skipped_steps: usize,
    /// The task's further measures.
    #[serde(flatten)]
    pub more: BTreeMap<String, f64>,
}

impl Epoch {
    /// The key in `more` of a voice's mel-cepstral distortion, in decibels.
    pub const DISTORTION: &str = "distortion";
}

/// What a run came to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    /// The epochs whose weights were averaged into the model.
    pub epochs: Vec<usize>,
    /// How the model does on the validation set, in a sentence.
    pub verdict: String,
}
