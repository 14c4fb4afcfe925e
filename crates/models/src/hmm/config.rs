//! The settings of a hidden Markov model.

use otolith_audio::features::{Features, Kind};
use serde::{Deserialize, Serialize};

use crate::folder::{MAX_LAYERS, MAX_WIDTH, require, require_dropout, require_sizes};

/// The furthest that a layer looks, in frames.
const MAX_OFFSET: i32 = 100;

/// The layers of a network that scores tied states.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Shape {
    /// For each hidden layer, the frames of the layer below that it sees, as offsets from its own.
    pub layers: Vec<Vec<i32>>,
    /// Of each hidden layer.
    pub width: usize,
    /// After each.
    pub dropout: f32,
}

impl Default for Shape {
    fn default() -> Self {
        Self { layers: vec![(-5..=5).collect(), vec![0], vec![0]], width: 512, dropout: 0.1 }
    }
}

impl Shape {
    /// Names the first setting that no model can have.
    pub fn check(&self) -> Result<(), String> {
        require_sizes(&[("layers", self.layers.len(), MAX_LAYERS), ("width", self.width, MAX_WIDTH)])?;
        let is_sound = |offsets: &Vec<i32>| {
            let is_near = |offset| (-MAX_OFFSET..=MAX_OFFSET).contains(offset);
            !offsets.is_empty() && offsets.is_sorted_by(|a, b| a < b) && offsets.iter().all(is_near)
        };
        let wanted = format!("lists of rising offsets from -{MAX_OFFSET} to {MAX_OFFSET}");
        require(self.layers.iter().all(is_sound), "layers", &self.layers, &wanted)?;
        require_dropout(self.dropout)
    }
}

/// What a language model's score counts for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Weighting {
    /// Multiplies its log-probability.
    pub lm_weight: f32,
    /// Added for each word.
    pub word_bonus: f32,
}

impl Weighting {
    /// The weights that are worth trying.
    pub const LM_WEIGHTS: [f32; 11] = [0.4, 0.5, 0.6, 0.7, 0.85, 1.0, 1.2, 1.4, 1.7, 2.0, 2.4];
    /// Likewise.
    pub const WORD_BONUSES: [f32; 8] = [-4.0, -3.0, -2.0, -1.0, 0.0, 1.0, 2.0, 3.0];
}

impl Default for Weighting {
    fn default() -> Self {
        Self { lm_weight: 1.0, word_bonus: 0.0 }
    }
}

/// The contents of `config.json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// What it hears. Any deltas are taken by the projection of a model of Gaussians.
    pub features: Features,
    /// Without one, each state is a mixture of Gaussians.
    pub network: Option<Shape>,
    /// Whether it has a lexicon. If not, letters are its phones.
    pub has_lexicon: bool,
    /// What did best on the validation set.
    pub weighting: Weighting,
    /// The codes of the languages that it was trained on, if they are known.
    pub languages: Vec<String>,
    /// Of the longest utterance that it was trained on.
    pub longest_seconds: f64,
}

impl Config {
    /// Names the first setting that no model can have.
    pub fn check(&self) -> Result<(), String> {
        Self::check_features(&self.features)?;
        self.network.iter().try_for_each(Shape::check).map_err(|problem| format!("network.{problem}"))?;
        let Weighting { lm_weight, word_bonus } = self.weighting;
        require((0.0..=100.0).contains(&lm_weight), "lm_weight", lm_weight, "from 0 to 100")?;
        require(word_bonus.abs() <= 100.0, "word_bonus", word_bonus, "from -100 to 100")?;
        require(
            (0.0..=3600.0).contains(&self.longest_seconds),
            "longest_seconds",
            self.longest_seconds,
            "from 0 to 3600",
        )
    }

    /// Frames must be Kaldi's, so that one model's alignments fit another's features.
    pub fn check_features(features: &Features) -> Result<(), String> {
        features.check().map_err(|problem| format!("features.{problem}"))?;
        require(features.kind != Kind::LogMel, "features.kind", "log-mel", "mfcc or fbank")
    }

    /// What the acoustic model's log-likelihood is multiplied by, so that a language model weighs about 1.
    pub fn acoustic_scale(&self) -> f32 {
        if self.network.is_some() { 0.15 } else { 0.06 }
    }

    /// When a frame starts: half a hop before the middle of its window.
    pub fn seconds(&self, frame: usize) -> f64 {
        let hop = self.features.hop_seconds();
        frame as f64 * hop + (self.features.window_ms / 1000.0 - hop).max(0.0) / 2.0
    }
}
