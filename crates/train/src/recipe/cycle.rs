//! The tables of the recipes that teach a recogniser from text with no audio, and from audio with no text.

use otolith_models::hybrid::Config;
use otolith_models::hybrid::config::EncoderConfig;
use otolith_models::tacotron;
use serde::{Deserialize, Serialize};
use toml::Value;

use super::hybrid::{Augment, Data, HybridRecipe, Loss};
use super::rules::{Checked, positive, share, table, within};
use super::{FinetuneRecipe, Limits, Recipe, Recordings, SynthesisRecipe, Tokens, Tuning, Variation};
use crate::Error;

/// The most examples of each other kind that go with one paired utterance.
const MOST_RATIO: f64 = 20.0;
/// The keys of a cycle that still count when its text is read aloud, or the tables whose keys all do.
const KEPT_ALOUD: [&str; 10] = [
    "text.ratio",
    "text.takes",
    "tuning",
    "data.longest_seconds",
    "augment.speeds",
    "augment.noise",
    "augment.masks",
    "batch",
    "optimizer",
    "schedule",
];

table! {
    /// A hybrid recogniser and a Tacotron 2 that teach each other.
    CycleRecipe {
        /// From text to features, and back.
        text: TextCycle = TextCycle::default(),
        /// From features to text, and back.
        audio: AudioCycle = AudioCycle::default(),
        /// How the synthesiser goes on learning.
        synthesizer: Synthesizer = Synthesizer::default(),
        /// The recogniser's objective.
        loss: Loss = Loss::default(),
        /// Which utterances are taken, and how they are kept.
        data: Data = Data::default(),
        /// How they are varied.
        augment: Augment = Augment::default(),
        /// What learns, if the text is read aloud.
        tuning: Option<Tuning> = None,
    }
}

table! {
    /// What a cycle becomes where its synthesiser can only make sound: fine-tuning on text that is read aloud.
    AloudRecipe {
        /// How it is read, and mixed with real speech.
        text: Takes = Takes::default(),
        /// What learns.
        tuning: Tuning = Tuning::default(),
        /// Which utterances are taken.
        data: Limits = Limits::default(),
        /// How they are varied.
        augment: Variation = Variation::default(),
    }
}

table! {
    /// Learning from text alone.
    TextCycle {
        /// The sentences for each paired utterance.
        ratio: f64 = 0.5,
        /// Of their loss.
        weight: f32 = 0.3,
        /// In place of `loss.ctc_weight`, for a model with both heads.
        ctc_weight: f32 = 0.0,
        /// As in [`Takes`], if the text is read aloud.
        takes: Option<usize> = None,
    }
}

table! {
    /// Text that is read aloud.
    Takes {
        /// Its utterances for each paired one.
        ratio: f64 = 1.0,
        /// How many times each sentence is recorded.
        takes: usize = 2,
    }
}

table! {
    /// Learning from audio alone.
    AudioCycle {
        /// The recordings for each paired utterance.
        ratio: f64 = 1.0,
        /// The transcripts that are sampled for each.
        samples: usize = 4,
        /// Of their expected reconstruction loss.
        reconstruction_weight: f32 = 0.02,
        /// Of the loss on the transcript that the recogniser finds before it starts.
        label_weight: f32 = 1.0,
    }
}

table! {
    /// How a cycle's synthesiser goes on learning.
    Synthesizer {
        /// The paired utterances that it gets for each of the recogniser's.
        ratio: f64 = 0.5,
        /// Its share of the learning rate.
        pace: f64 = 0.2,
        /// Sound at each end of a recording that is this far below the loudest is cut off.
        trim_db: f32 = Recordings::default().trim_db,
        /// What it learns.
        loss: tacotron::Objective = tacotron::Objective::default(),
    }
}

fn ratio(key: &str, value: f64) -> Checked {
    within(key, value, [0.01, MOST_RATIO])
}

impl AloudRecipe {
    pub(crate) fn finetuning(&self) -> FinetuneRecipe {
        FinetuneRecipe { tuning: self.tuning.clone(), data: self.data.clone(), augment: self.augment.clone() }
    }

    pub(super) fn check(&self) -> Checked {
        ratio("text.ratio", self.text.ratio)?;
        within("text.takes", self.text.takes, [1, 1000]).and(self.finetuning().check())
    }
}

impl CycleRecipe {
    /// The recipe by which the synthesiser learns. All else is the model's own.
    pub(crate) fn synthesis(&self) -> SynthesisRecipe {
        let (Synthesizer { trim_db, loss, .. }, Data { longest_seconds, cache_mb, .. }) =
            (&self.synthesizer, &self.data);
        let data = Recordings { longest_seconds: *longest_seconds, trim_db: *trim_db, cache_mb: *cache_mb };
        SynthesisRecipe { loss: *loss, data, ..SynthesisRecipe::default() }
    }

    pub(super) fn check(&self) -> Checked {
        let Self { text, audio, synthesizer, .. } = self;
        ratio("text.ratio", text.ratio)?;
        positive("text.weight", text.weight.into())?;
        share("text.ctc_weight", text.ctc_weight)?;
        ratio("audio.ratio", audio.ratio)?;
        // One sample would have no other to be compared with.
        within("audio.samples", audio.samples, [2, 64])?;
        within("audio.reconstruction_weight", audio.reconstruction_weight, [0.0, 1000.0])?;
        within("audio.label_weight", audio.label_weight, [0.0, 1000.0])?;
        positive(
            "the sum of audio.reconstruction_weight and audio.label_weight",
            (audio.reconstruction_weight + audio.label_weight).into(),
        )?;
        ratio("synthesizer.ratio", synthesizer.ratio)?;
        share("synthesizer.pace", synthesizer.pace)?;
        positive("synthesizer.trim_db", synthesizer.trim_db.into())?;
        self.loss.check().and(self.data.check()).and(self.augment.check())?;
        self.synthesis().check().map_err(|problem| format!("synthesizer.{problem}"))
    }
}

impl Recipe {
    /// Refuses any change to these keys or tables of a cycle.
    pub(crate) fn refuse_changes(&self, names: &[&str], reason: &str) -> Result<(), Error> {
        self.refuse(self.given.inside(names), reason)
    }

    /// A key that has its default passes, so that a run's own `recipe.toml` does.
    fn refuse<'a>(&self, idle: impl Iterator<Item = &'a str>, reason: &str) -> Result<(), Error> {
        let usual = Self::load("cycle", &[""; 0])?;
        let idle: Vec<_> = idle.filter(|key| self.value(key) != usual.value(key)).collect();
        let them = if idle.len() == 1 { "it" } else { "them" };
        let problem = format!("{} would go unused, since {reason}; leave {them} out", idle.join(", "));
        if idle.is_empty() { Ok(()) } else { Err(Error::Settings(problem)) }
    }

    fn value(&self, key: &str) -> Option<Value> {
        key.split('.').try_fold(&Value::try_from(self).ok()?, |table, part| table.get(part)).cloned()
    }

    /// The recipe by which the recogniser of this cycle, `own`, learns. It keeps the heads that it has.
    pub(crate) fn recognition(&self, own: &CycleRecipe, init: &Config) -> HybridRecipe {
        let mut loss = own.loss.clone();
        let has_one_head = !init.ctc || init.decoder.is_none();
        if !self.given.has("loss.ctc_weight") && has_one_head {
            loss.ctc_weight = f32::from(init.ctc);
        }
        let has_halfway = matches!(init.encoder, EncoderConfig::Conformer(_) | EncoderConfig::Transformer(_));
        if !self.given.has("loss.intermediate_ctc") && !has_halfway {
            loss.intermediate_ctc = 0.0;
        }
        HybridRecipe {
            array: None,
            features: init.features.clone(),
            normalization: init.normalization,
            tokens: Tokens::default(),
            encoder: init.encoder.clone(),
            talkers: None,
            decoder: init.decoder.clone(),
            languages: None,
            translation: None,
            loss,
            data: own.data.clone(),
            augment: own.augment.clone(),
            scenes: None,
            staging: None,
        }
    }

    /// What this cycle becomes when its text is read aloud: `finetune`, with the keys that the user gave.
    pub(crate) fn read_aloud(&self, reason: &str) -> Result<Self, Error> {
        self.refuse(self.given.outside(&KEPT_ALOUD), &format!("the text is read aloud ({reason})"))?;
        let changes =
            self.given.inside(&KEPT_ALOUD).filter_map(|key| Some(format!("{key}={}", self.value(key)?)));
        Self::load("finetune", &changes.chain(["task=cycle-aloud".into()]).collect::<Vec<_>>())
    }
}
