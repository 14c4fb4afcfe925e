//! The tables of a recipe that trains a recogniser further.

use otolith_audio::augment::SpecAugment;
pub use otolith_models::tuning::Method;
use otolith_models::tuning::Original;
use serde::{Deserialize, Serialize};

use super::hybrid::{Noise, check_variation};
use super::rules::{Checked, fraction, positive, rule, share, table, within};
use crate::Error;

table! {
    /// How the model to start from is trained further.
    FinetuneRecipe {
        /// What learns.
        tuning: Tuning = Tuning::default(),
        /// Which utterances are taken.
        data: Limits = Limits::default(),
        /// How they are varied.
        augment: Variation = Variation::default(),
    }
}

table! {
    /// What learns, and from what text.
    Tuning {
        /// The default is `full` for a small or recurrent hybrid model, and otherwise `lora`.
        method: Option<Method> = None,
        /// Of LoRA's updates. The default is 16.
        rank: Option<usize> = None,
        /// The encoder's lowest blocks, which are left as they are.
        frozen_layers: usize = 0,
        /// The share of the learning rate for weights that the model already had. The default is 0.5 for a
        /// hybrid model, and otherwise 0.03.
        pace: Option<f64> = None,
        /// The share of each layer's values that are dropped.
        dropout: f32 = 0.0,
        /// Whose casing and punctuation the model is to have.
        style: Style = Style::Model,
        /// The share of utterances that may share one of Whisper's windows. The default is 0.95.
        join: Option<f64> = None,
    }
}

/// Whose casing and punctuation a model is to have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Style {
    /// Its own. Transcripts gain what they lack of it, and lose what it does not write.
    Model,
    /// That of the transcripts, just as they are written.
    Transcripts,
}

table! {
    /// Limits on the data.
    Limits {
        /// Longer utterances are left out.
        longest_seconds: f64 = 30.0,
    }
}

table! {
    /// Changes made to an utterance each time that it is read.
    Variation {
        /// It is played at one of these.
        speeds: Vec<f64> = vec![1.0],
        /// Background sounds.
        noise: Option<Noise> = None,
        /// SpecAugment, on the frames that the first layer to learn is given.
        masks: SpecAugment = SpecAugment::default(),
    }
}

impl Limits {
    /// Refuses longer utterances than a model can hear at once.
    pub(crate) fn check_for(&self, model: &Original) -> Result<(), Error> {
        let (own, most) = (self.longest_seconds, model.longest_seconds());
        let wanted =
            format!("at most the {most} that the --init model hears; cut longer utterances into segments");
        rule("data.longest_seconds", own, own <= most, &wanted).map_err(Error::Settings)
    }
}

impl FinetuneRecipe {
    pub(super) fn check(&self) -> Checked {
        let Self { tuning, data, augment } = self;
        if let Some(rank) = tuning.rank {
            rule(
                "tuning.rank",
                rank,
                tuning.method != Some(Method::Full),
                "left out with method = \"full\"",
            )?;
            within("tuning.rank", rank, [1, 512])?;
        }
        positive("tuning.pace", tuning.pace.unwrap_or(1.0))?;
        fraction("tuning.dropout", tuning.dropout)?;
        share("tuning.join", tuning.join.unwrap_or(1.0))?;
        within("data.longest_seconds", data.longest_seconds, [0.1, otolith_models::hybrid::MAX_SECONDS])?;
        check_variation(&augment.speeds, augment.noise.as_ref(), &augment.masks)
    }
}
