//! The settings of a Tacotron 2.

use otolith_audio::features::Features;
use otolith_nn::{AttentionKind, AttentionShape};
use serde::{Deserialize, Serialize};

use crate::folder::{MAX_LAYERS, MAX_WIDTH, require, require_dropout, require_sizes};
use crate::trained;

/// The `model_type` in `config.json`.
pub const MODEL_TYPE: &str = "tacotron2";

/// The sizes of the layers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Shape {
    /// Of the symbols' vectors, the encoder's convolutions, and both directions of its LSTM together.
    pub encoder_width: usize,
    /// The encoder's convolutions.
    pub encoder_layers: usize,
    /// The taps of those and of the post-net's.
    pub kernel: usize,
    /// Of the speaker embedding; 0 for none. `None` gives one to data of several speakers.
    pub speaker_width: Option<usize>,
    /// Of the pre-net's two layers.
    pub prenet_width: usize,
    /// Of the decoder's LSTMs.
    pub decoder_width: usize,
    /// How many there are.
    pub decoder_layers: usize,
    /// The frames that each step writes.
    pub reduction: usize,
    /// Of the post-net's convolutions.
    pub postnet_width: usize,
    /// How many there are; 0 for no post-net.
    pub postnet_layers: usize,
    /// After each convolution.
    pub dropout: f32,
    /// After each of the pre-net's layers, in speaking too.
    pub prenet_dropout: f32,
    /// After each of the decoder's LSTMs.
    pub decoder_dropout: f32,
    /// `location` sees the last weights, and `coverage-location` the sum of all.
    pub attention: AttentionShape,
}

impl Default for Shape {
    /// The paper's.
    fn default() -> Self {
        Self {
            encoder_width: 512,
            encoder_layers: 3,
            kernel: 5,
            speaker_width: None,
            prenet_width: 256,
            decoder_width: 1024,
            decoder_layers: 2,
            reduction: 1,
            postnet_width: 512,
            postnet_layers: 5,
            dropout: 0.5,
            prenet_dropout: 0.5,
            decoder_dropout: 0.1,
            attention: AttentionShape {
                kind: AttentionKind::CoverageLocation,
                width: 128,
                filters: 32,
                reach: 15,
                ..AttentionShape::default()
            },
        }
    }
}

impl Shape {
    /// Names the first setting that no model can have.
    pub fn check(&self) -> Result<(), String> {
        let AttentionShape { kind, width, filters, reach, .. } = self.attention;
        require_sizes(&[
            ("encoder_width", self.encoder_width, MAX_WIDTH),
            ("encoder_layers", self.encoder_layers, MAX_LAYERS),
            ("kernel", self.kernel, 99),
            ("speaker_width", self.speaker_width().max(1), MAX_WIDTH),
            ("prenet_width", self.prenet_width, MAX_WIDTH),
            ("decoder_width", self.decoder_width, MAX_WIDTH),
            ("decoder_layers", self.decoder_layers, MAX_LAYERS),
            ("reduction", self.reduction, 16),
            ("postnet_width", self.postnet_width, MAX_WIDTH),
            ("postnet_layers", self.postnet_layers.max(1), MAX_LAYERS),
            ("attention.width", width, MAX_WIDTH),
            ("attention.filters", filters, MAX_WIDTH),
            ("attention.reach", reach, 1000),
        ])?;
        require(self.encoder_width.is_multiple_of(2), "encoder_width", self.encoder_width, "even")?;
        require(self.kernel % 2 == 1, "kernel", self.kernel, "odd")?;
        let is_location = matches!(kind, AttentionKind::Location | AttentionKind::CoverageLocation);
        require(is_location, "attention.kind", kind, "location or coverage-location")?;
        let rates =
            [("", self.dropout), ("prenet_", self.prenet_dropout), ("decoder_", self.decoder_dropout)];
        rates
            .into_iter()
            .try_for_each(|(part, rate)| require_dropout(rate).map_err(|problem| format!("{part}{problem}")))
    }

    /// That of the speaker embedding, or 0.
    pub fn speaker_width(&self) -> usize {
        self.speaker_width.unwrap_or(0)
    }
}

/// All the settings of a trained model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// What it writes.
    pub features: Features,
    /// Its layers.
    pub shape: Shape,
    /// Of the [vocoder](otolith_audio::features::Vocoder::new).
    pub sharpening: f32,
    /// What it reads: letters, pauses, and phones between slashes. In order.
    pub symbols: Vec<String>,
    /// Whether a lexicon lies beside it.
    pub has_lexicon: bool,
    /// Whether numbers and abbreviations are read as English words.
    pub spells_numbers: bool,
    /// The names of those who taught it, if it has a speaker embedding.
    pub speakers: Vec<String>,
    /// The characters in the longest sentence that it has learnt.
    pub longest_sentence: usize,
}

impl trained::Settings for Config {
    const MODEL_TYPE: &str = MODEL_TYPE;
    const KIND: &str = "a voice, as the recipe tacotron2 trains";

    fn problem(&self) -> Result<(), String> {
        self.features.check_inverse().and(self.shape.check())?;
        require((1.0..=2.0).contains(&self.sharpening), "sharpening", self.sharpening, "from 1 to 2")?;
        let is_listed = self.symbols.is_sorted_by(|a, b| a < b);
        require(is_listed, "symbols", "out of order", "sorted")?;
        let fits = self.speakers.is_empty() == (self.shape.speaker_width() == 0);
        require(fits, "speakers", &self.speakers, "empty just where speaker_width is 0")?;
        require_sizes(&[("longest_sentence", self.longest_sentence, usize::MAX)])
    }
}
