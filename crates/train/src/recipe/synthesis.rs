//! The tables of a voice's recipe.

use otolith_audio::features::Features;
use otolith_models::tacotron::{Objective, Shape};
use serde::{Deserialize, Serialize};

use super::rules::{Checked, positive, share, table, within};

table! {
    /// A Tacotron 2.
    SynthesisRecipe {
        /// What it writes.
        features: Features = Features::default(),
        /// Its layers.
        model: Shape = Shape::default(),
        /// What it learns.
        loss: Objective = Objective::default(),
        /// How its frames become sound.
        vocoder: Vocoding = Vocoding::default(),
        /// How transcripts are read.
        text: Reading = Reading::default(),
        /// How recordings are taken.
        data: Recordings = Recordings::default(),
    }
}

table! {
    /// Griffin-Lim's settings.
    Vocoding {
        /// The power that magnitudes are raised to, which restores the contrast of blurred spectra.
        sharpening: f32 = 1.2,
    }
}

table! {
    /// How a voice reads its transcripts.
    Reading {
        /// Whether numbers and abbreviations become English words. The default is yes, unless the data is labelled
        /// as another language.
        spell_numbers: Option<bool> = None,
        /// With a lexicon, the share of words that are given as letters all the same.
        spelled_share: f64 = 0.15,
    }
}

table! {
    /// How a voice takes its recordings.
    Recordings {
        /// Longer utterances are left out.
        longest_seconds: f64 = 20.0,
        /// Sound at each end that is this far below the loudest is cut off.
        trim_db: f32 = 40.0,
        /// Features are kept in memory up to this size, and beyond it computed each time.
        cache_mb: usize = 1024,
    }
}

impl SynthesisRecipe {
    pub(super) fn check(&self) -> Checked {
        self.features.check_inverse().map_err(|problem| format!("features.{problem}"))?;
        self.model.check().map_err(|problem| format!("model.{problem}"))?;
        positive("loss.stop_weight", self.loss.stop_weight.into())?;
        within("loss.guide_weight", self.loss.guide_weight, [0.0, 1000.0])?;
        positive("loss.guide_width", self.loss.guide_width.into())?;
        within("vocoder.sharpening", self.vocoder.sharpening, [1.0, 2.0])?;
        share("text.spelled_share", self.text.spelled_share)?;
        within("data.longest_seconds", self.data.longest_seconds, [0.1, 120.0])?;
        positive("data.trim_db", self.data.trim_db.into())
    }
}
