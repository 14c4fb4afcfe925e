//! Recipes: what a model is and how it is trained. `docs/recipes.md` explains each key.

mod cycle;
mod finetune;
mod front_end;
mod given;
mod hmm;
mod hybrid;
mod parse;
mod rules;
mod synthesis;

use otolith_text::tokenizer::{Tokenizer, Unit};
use serde::{Deserialize, Serialize};

pub use self::cycle::{AloudRecipe, AudioCycle, CycleRecipe, Synthesizer, Takes, TextCycle};
pub use self::finetune::{FinetuneRecipe, Limits, Method, Style, Tuning, Variation};
pub use self::front_end::{FrontEndRecipe, Rooms, Speeds};
use self::given::Given;
pub use self::hmm::{
    Copies, FrameLoss, GmmRecipe, Lda, Mixing, Monophones, NeuralHmmRecipe, Ngrams, Perturbation, Triphones,
    Utterances,
};
pub use self::hybrid::{Augment, Data, HybridRecipe, Languages, Loss, Noise, Splice, Staging, Translation};
pub use self::parse::BUILT_IN;
use self::rules::{Checked, count, fraction, positive, rule, share, table, within};
pub use self::synthesis::{Reading, Recordings, SynthesisRecipe, Vocoding};

const FORMAT_VERSION: u32 = 1;
/// The tables of every recipe that follows a gradient.
const GRADIENT_TABLES: [&str; 3] = ["batch", "optimizer", "schedule"];

/// A model, and how it is trained.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Recipe {
    format_version: u32,
    /// What is trained. Its tables stand beside those below.
    #[serde(flatten)]
    pub objective: Objective,
    /// How examples are grouped.
    pub batch: Batch,
    /// How the weights follow the gradient.
    pub optimizer: Optimizer,
    /// How long, and at what rate.
    pub schedule: Schedule,
    #[serde(skip)]
    given: Given,
}

/// What a recipe trains, as its `task` names it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "task", rename_all = "kebab-case")]
#[allow(clippy::large_enum_variant, reason = "a run has one")]
pub enum Objective {
    /// The default.
    Hybrid(HybridRecipe),
    /// Whatever recogniser it starts from.
    Finetune(FinetuneRecipe),
    /// What a hybrid recipe with an array becomes, if it starts from a pretrained recogniser.
    FrontEnd(FrontEndRecipe),
    /// A voice.
    Synthesis(SynthesisRecipe),
    /// A recogniser and a voice, from text alone and from audio alone.
    Cycle(CycleRecipe),
    /// What a cycle becomes, if its two models cannot learn together.
    CycleAloud(AloudRecipe),
    /// Hidden Markov models of Gaussian mixtures, which need no batches, optimiser or schedule.
    GmmHmm(GmmRecipe),
    /// A network for the states of another hidden Markov model.
    NeuralHmm(NeuralHmmRecipe),
    /// From plain text.
    LanguageModel(LanguageRecipe),
}

/// A neural language model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LanguageRecipe {
    /// What it predicts.
    #[serde(default)]
    pub tokens: Tokens,
    /// Its layers.
    pub model: otolith_models::lm::Config,
}

table! {
    /// The vocabulary, which is learnt from the training text.
    Tokens {
        /// What a token is.
        unit: Unit = Unit::Char,
        /// The most tokens, unless they are characters.
        size: usize = 500,
    }
}

impl Tokens {
    pub(crate) fn of(tokenizer: &Tokenizer) -> Self {
        Self { unit: tokenizer.unit(), size: tokenizer.len().clamp(4, 1 << 16) }
    }

    fn check(&self) -> Checked {
        within("tokens.size", self.size, [4, 1 << 16])
    }
}

table! {
    /// The examples of one forward pass.
    Batch {
        /// The most audio, for a model of speech. The default is 40.
        seconds: Option<f64> = None,
        /// The most words, for a model of text. The default is 1,000.
        words: Option<f64> = None,
        /// The most utterances, or sentences.
        utterances: Option<usize> = None,
        /// So many utterances at a time are sorted by length, which saves a recurrent model work.
        sort_pool: usize = 1,
    }
}

table! {
    /// The settings of AdamW.
    Optimizer {
        /// The learning rate at its peak.
        rate: f64 = 0.002,
        /// The same for an array's front end, if it is to differ.
        front_end_rate: Option<f64> = None,
        /// How much of the mean, and of the mean square, of the gradients each step keeps.
        betas: [f32; 2] = [0.9, 0.98],
        /// Decoupled, as in AdamW. Zero gives Adam.
        weight_decay: f32 = 0.01,
        /// The greatest length of the gradient of the loss for each token.
        clip: f64 = 1.0,
        /// The batches whose gradients are summed for each update.
        accumulate: usize = 1,
    }
}

table! {
    /// The course of a run.
    Schedule {
        /// Passes over the data.
        epochs: usize = 100,
        /// The share of the run in which the learning rate rises.
        warmup: f64 = 0.1,
        /// How it then falls.
        decay: Decay = Decay::Linear,
        /// The most epochs, of the best, whose weights are averaged.
        average: usize = 10,
        /// The time between checkpoints.
        checkpoint_seconds: f64 = 30.0,
    }
}

/// How the learning rate falls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Decay {
    /// In a straight line to zero.
    Linear,
    /// Along half a cosine to zero.
    Cosine,
    /// With the square root of the step, as ESPnet's `warmuplr`.
    InverseSqrt,
}

impl Recipe {
    pub(crate) fn is_hmm(&self) -> bool {
        matches!(self.objective, Objective::GmmHmm(_) | Objective::NeuralHmm(_))
    }

    /// Names the first key whose value cannot be used.
    pub fn check(&self) -> Result<(), String> {
        let Self { objective, batch, optimizer, schedule, .. } = self;
        let unused = |key, value: Option<f64>, own| {
            value.map_or(Ok(()), |value| rule(key, value, false, &format!("left out; use {own}")))
        };
        match objective {
            Objective::Hybrid(recipe) => {
                recipe.check().and(unused("batch.words", batch.words, "batch.seconds"))?
            }
            Objective::Finetune(recipe) => {
                recipe.check().and(unused("batch.words", batch.words, "batch.seconds"))?
            }
            Objective::Synthesis(recipe) => {
                recipe.check().and(unused("batch.words", batch.words, "batch.seconds"))?
            }
            Objective::Cycle(recipe) => {
                recipe.check().and(unused("batch.words", batch.words, "batch.seconds"))?
            }
            Objective::CycleAloud(recipe) => {
                recipe.check().and(unused("batch.words", batch.words, "batch.seconds"))?
            }
            Objective::NeuralHmm(recipe) => {
                recipe.check().and(unused("batch.words", batch.words, "batch.seconds"))?
            }
            Objective::GmmHmm(recipe) => {
                let is_untouched = (batch, optimizer, schedule)
                    == (&Batch::default(), &Optimizer::default(), &Schedule::default());
                let given = self.given.inside(&GRADIENT_TABLES).next();
                if let Some(key) = given.or((!is_untouched).then_some("[batch], [optimizer] and [schedule]"))
                {
                    return Err(format!(
                        "{key} would go unused, since Gaussians take no gradient steps; leave it out"
                    ));
                }
                recipe.check()?
            }
            Objective::FrontEnd(recipe) => {
                recipe.check().and(unused("batch.words", batch.words, "batch.seconds"))?;
                unused("optimizer.front_end_rate", optimizer.front_end_rate, "optimizer.rate")?;
            }
            Objective::LanguageModel(LanguageRecipe { tokens, model }) => {
                tokens.check().and(model.check().map_err(|problem| format!("model.{problem}")))?;
                unused("batch.seconds", batch.seconds, "batch.words")?;
            }
        }
        positive("batch.seconds", batch.seconds.unwrap_or(1.0))?;
        positive("batch.words", batch.words.unwrap_or(1.0))?;
        count("batch.utterances", batch.utterances.unwrap_or(1))?;
        count("batch.sort_pool", batch.sort_pool)?;
        positive("optimizer.rate", optimizer.rate)?;
        if let Some(rate) = optimizer.front_end_rate {
            let has_array = matches!(objective, Objective::Hybrid(HybridRecipe { array: Some(_), .. }));
            rule("optimizer.front_end_rate", rate, has_array, "left out of a recipe with no [array]")?;
            positive("optimizer.front_end_rate", rate)?;
        }
        optimizer.betas.iter().try_for_each(|beta| fraction("optimizer.betas", *beta))?;
        share("optimizer.weight_decay", optimizer.weight_decay)?;
        positive("optimizer.clip", optimizer.clip)?;
        count("optimizer.accumulate", optimizer.accumulate)?;
        count("schedule.epochs", schedule.epochs)?;
        fraction("schedule.warmup", schedule.warmup)?;
        let can_fall = schedule.warmup > 0.0 || schedule.decay != Decay::InverseSqrt;
        rule("schedule.warmup", schedule.warmup, can_fall, "above 0 for inverse-sqrt")?;
        count("schedule.average", schedule.average)?;
        within("schedule.checkpoint_seconds", schedule.checkpoint_seconds, [0.0, 1e6])
    }
}
