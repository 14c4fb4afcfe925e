//! The settings of a hybrid recogniser, as recipes give them and `config.json` stores them.

mod languages;

use otolith_audio::features::Features;
use otolith_nn::{AttentionShape, Error, MaxPool, Taps, Weights};
use otolith_text::tokenizer::Tokenizer;
use serde::{Deserialize, Serialize};

pub use self::languages::{Translation, Variant};
use super::array::{ArrayConfig, ArrayNetwork};
use super::recurrent_encoder::VGG_CHANNELS;
use crate::folder::{MAX_LAYERS, MAX_WIDTH, require, require_dropout, require_heads, require_sizes};
use crate::recognizer::refuse;

/// Far above the length of any real filter.
const MAX_TAPS: usize = 2047;

/// Everything about a model but its tokens and weights.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// What turns a microphone array into a voice for each talker, if it listens to one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub array: Option<ArrayConfig>,
    /// What the encoder reads.
    pub features: Features,
    /// How the features are scaled.
    pub normalization: Normalization,
    /// From features to frames.
    pub encoder: EncoderConfig,
    /// Where the encoder forks, if it hears several talkers in one channel.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub talkers: Option<Talkers>,
    /// `None` for pure CTC.
    pub decoder: Option<DecoderConfig>,
    /// False for pure attention.
    pub ctc: bool,
    /// CTC's weight in the search, unless another is asked for.
    pub ctc_weight: f32,
    /// Shorter clips are padded to this length, so that a quick word has a frame for each token.
    pub shortest_seconds: f64,
    /// The longest utterance or scene that it was trained on, if that is known.
    pub longest_seconds: Option<f64>,
    /// The codes of the languages that it was trained on, if they are known.
    pub languages: Vec<String>,
    /// What it knows of the language that is spoken.
    #[serde(default, skip_serializing_if = "Variant::is_joint")]
    pub variant: Variant,
    /// What its decoder writes, if that is not the transcript. CTC still writes the transcript.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub translation: Option<Translation>,
}

/// The steps that scale each bin of the features, in the order in which they are taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Normalization {
    /// Subtract the utterance's mean.
    pub utterance_mean: bool,
    /// Divide by the utterance's deviation.
    pub utterance_variance: bool,
    /// Subtract the training set's mean, and divide by its deviation.
    pub global: bool,
}

/// Which of an encoder's layers each talker has a copy of. Those above them are shared again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Talkers {
    /// How many transcripts it writes.
    pub count: usize,
    /// The layers that read the mixture, after any convolutions.
    pub mixture_layers: usize,
    /// The layers that then single a talker out.
    pub own_layers: usize,
}

impl Default for Talkers {
    fn default() -> Self {
        Self { count: 2, mixture_layers: 0, own_layers: 2 }
    }
}

impl Talkers {
    /// The highest count. The loss tries every order of the talkers.
    pub const MAX: usize = 4;

    fn check(self, layers: usize) -> Result<(), String> {
        let Self { count, mixture_layers, own_layers } = self;
        require((2..=Self::MAX).contains(&count), "count", count, &format!("from 2 to {}", Self::MAX))?;
        let wanted = format!("below the encoder's {layers} layers");
        require(mixture_layers < layers, "mixture_layers", mixture_layers, &wanted)?;
        require_sizes(&[("own_layers", own_layers, layers - mixture_layers)])
    }
}

/// An encoder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum EncoderConfig {
    /// Gulati et al. 2020.
    Conformer(AttentionEncoder),
    /// Vaswani et al. 2017.
    Transformer(AttentionEncoder),
    /// Bidirectional LSTMs that skip frames.
    Blstm(RecurrentEncoder),
    /// The same after four convolutions, which keep a quarter of the frames (Hori et al. 2017).
    VggBlstm(RecurrentEncoder),
    /// Amodei et al. 2016.
    #[serde(rename = "deepspeech2")]
    DeepSpeech2(DeepSpeechEncoder),
}

/// Strided convolutions, then blocks of self-attention.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AttentionEncoder {
    /// How many frames of features become one: 2, 4, 6 or 8.
    pub subsampling: usize,
    /// Of the convolutions. The default is the width.
    pub channels: Option<usize>,
    /// Of a frame.
    pub width: usize,
    /// Of attention.
    pub heads: usize,
    /// The width inside a feed-forward branch.
    pub inner: usize,
    /// How many blocks.
    pub layers: usize,
    /// How frames know their order.
    pub positions: Positions,
    /// The taps of a Conformer's convolution.
    pub kernel: usize,
    /// Whether a Conformer has two feed-forward branches.
    pub macaron: bool,
    /// The share of values that training drops.
    pub dropout: f32,
}

impl Default for AttentionEncoder {
    fn default() -> Self {
        Self {
            subsampling: 4,
            channels: None,
            width: 256,
            heads: 4,
            inner: 1024,
            layers: 12,
            positions: Positions::Relative,
            kernel: 31,
            macaron: true,
            dropout: 0.1,
        }
    }
}

/// How attention knows the order of frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Positions {
    /// Sinusoids are added to the frames.
    Absolute,
    /// Each distance has a score.
    Relative,
    /// The same, as ESPnet first wrote it.
    LegacyRelative,
}

/// Layers of LSTMs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RecurrentEncoder {
    /// How many.
    pub layers: usize,
    /// The cells of each direction.
    pub cells: usize,
    /// Of a frame after its projection.
    pub width: usize,
    /// For each of the first layers, how many of its frames become one.
    pub subsampling: Vec<usize>,
    /// Whether every layer has a projection, or only the last.
    pub projections: bool,
    /// False reads only forwards.
    pub bidirectional: bool,
    /// The share of values that training drops.
    pub dropout: f32,
}

impl Default for RecurrentEncoder {
    fn default() -> Self {
        Self {
            layers: 4,
            cells: 320,
            width: 320,
            subsampling: Vec::new(),
            projections: true,
            bidirectional: true,
            dropout: 0.0,
        }
    }
}

/// Convolutions, then bidirectional LSTMs, with batch norm throughout.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DeepSpeechEncoder {
    /// In order.
    pub convolutions: Vec<Convolution>,
    /// How many LSTMs.
    pub layers: usize,
    /// The cells of each direction. The two directions' outputs are summed.
    pub width: usize,
    /// The share of values that training drops.
    #[serde(default)]
    pub dropout: f32,
}

/// A convolution that keeps the size of its input, but for its stride.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Convolution {
    /// Of its output.
    pub channels: usize,
    /// In frames and in bins.
    pub size: [usize; 2],
    /// In frames and in bins.
    pub stride: [usize; 2],
}

/// A decoder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum DecoderConfig {
    /// As wide as the encoder.
    Transformer(TransformerDecoder),
    /// With one of twelve attentions.
    Lstm(LstmDecoder),
}

/// Blocks of attention to the tokens and to the frames.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TransformerDecoder {
    /// Of attention.
    pub heads: usize,
    /// The width inside a feed-forward branch.
    pub inner: usize,
    /// How many blocks.
    pub layers: usize,
    /// The share of values that training drops.
    pub dropout: f32,
}

impl Default for TransformerDecoder {
    fn default() -> Self {
        Self { heads: 4, inner: 2048, layers: 6, dropout: 0.1 }
    }
}

/// Layers of LSTMs, and an attention.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LstmDecoder {
    /// How many.
    pub layers: usize,
    /// The cells of each.
    pub width: usize,
    /// Whether the output layer reads the attention's context too.
    pub output_reads_context: bool,
    /// The share of values that training drops.
    pub dropout: f32,
    /// Finds the context.
    pub attention: AttentionShape,
}

impl Default for LstmDecoder {
    fn default() -> Self {
        Self {
            layers: 1,
            width: 320,
            output_reads_context: false,
            dropout: 0.0,
            attention: AttentionShape::default(),
        }
    }
}

impl Config {
    /// Names the first setting that no model can have.
    pub fn check(&self) -> Result<(), String> {
        let within = |table: &'static str| move |problem: String| format!("{table}.{problem}");
        self.features.check().map_err(|problem| format!("features: {problem}"))?;
        self.encoder.check().map_err(within("encoder"))?;
        self.talkers
            .iter()
            .try_for_each(|own| own.check(self.encoder.layers()))
            .map_err(within("talkers"))?;
        self.array.iter().try_for_each(|array| array.check(&self.features)).map_err(within("array"))?;
        if self.array.is_some() && self.talkers.is_some() {
            return Err(
                "array and talkers both separate talkers; leave one out, and use array.talkers with an array"
                    .into(),
            );
        }
        let bins = self.features.width();
        require(self.encoder.bins(bins) > 0, "features.bins", bins, "enough for the encoder's convolutions")?;
        self.decoder
            .iter()
            .try_for_each(|decoder| decoder.check(self.encoder.width()))
            .map_err(within("decoder"))?;
        require(self.ctc || self.decoder.is_some(), "ctc", self.ctc, "true in a model with no decoder")?;
        self.check_languages()?;
        require((0.0..=1.0).contains(&self.ctc_weight), "ctc_weight", self.ctc_weight, "from 0 to 1")?;
        require(
            (0.0..=10.0).contains(&self.shortest_seconds),
            "shortest_seconds",
            self.shortest_seconds,
            "from 0 to 10",
        )?;
        let longest = self.longest_seconds.unwrap_or(1.0);
        require(
            longest > 0.0 && longest <= super::MAX_SECONDS,
            "longest_seconds",
            longest,
            "above 0, and at most 120",
        )
    }

    fn check_languages(&self) -> Result<(), String> {
        let (variant, has_talkers) = (self.variant, self.talker_count() > 1);
        refuse([
            (
                variant.tells_decoder() && self.decoder.is_none(),
                "a model with no decoder cannot tell it the language; use the conditioned-encoder variant",
            ),
            (
                variant.is_conditioned() && has_talkers,
                "a conditioned model is told one language, and each talker may have another; use the token variant",
            ),
            (self.translation.is_some() && self.decoder.is_none(), "a model that translates needs a decoder"),
        ])
    }

    /// The decoder's tokens, given the model's own.
    pub fn decoder_tokens<'a>(&'a self, own: &'a Tokenizer) -> &'a Tokenizer {
        self.translation.as_ref().map_or(own, |translation| &translation.tokens)
    }

    /// The place of a language among its own.
    pub fn language_number(&self, code: &str) -> Option<u32> {
        self.languages.iter().position(|own| own == code).map(|place| place as u32)
    }

    /// Builds its front end, if it has one, from the weights of the whole model.
    pub fn load_array(&self, weights: Weights) -> Result<Option<ArrayNetwork>, Error> {
        self.array.as_ref().map(|array| ArrayNetwork::load(weights, array, self.features.rate)).transpose()
    }

    /// How many transcripts it writes, by its front end or by its branches.
    pub fn talker_count(&self) -> usize {
        self.array.as_ref().map_or(self.branches(), |array| array.talkers)
    }

    /// The sequences that the encoder makes of each clip.
    pub fn branches(&self) -> usize {
        self.talkers.map_or(1, |talkers| talkers.count)
    }

    /// The frames of features that shorter clips are padded to.
    pub fn shortest_frames(&self) -> usize {
        (self.shortest_seconds / self.features.hop_seconds()) as usize
    }

    /// The distance between the encoder's frames.
    pub fn frame_seconds(&self) -> f64 {
        self.features.hop_seconds()
            * self.encoder.stages().iter().map(|[time, _]| time.stride).product::<usize>() as f64
    }
}

impl EncoderConfig {
    /// The width of its output.
    pub fn width(&self) -> usize {
        match self {
            Self::Conformer(encoder) | Self::Transformer(encoder) => encoder.width,
            Self::Blstm(encoder) | Self::VggBlstm(encoder) => encoder.width,
            Self::DeepSpeech2(encoder) => encoder.width,
        }
    }

    fn layers(&self) -> usize {
        match self {
            Self::Conformer(encoder) | Self::Transformer(encoder) => encoder.layers,
            Self::Blstm(encoder) | Self::VggBlstm(encoder) => encoder.layers,
            Self::DeepSpeech2(encoder) => encoder.layers,
        }
    }

    /// The frames that it makes of so many frames of features.
    pub fn frames(&self, features: usize) -> usize {
        self.stages().iter().fold(features, |frames, [time, _]| time.outputs(frames))
    }

    /// The bins that are left after its convolutions.
    pub(super) fn bins(&self, bins: usize) -> usize {
        self.stages().iter().fold(bins, |bins, [_, frequency]| frequency.outputs(bins))
    }

    /// The width of the frames that its first layer reads, after its convolutions have left so many bins.
    pub(super) fn first_width(&self, bins: usize) -> usize {
        match self {
            Self::Conformer(encoder) | Self::Transformer(encoder) => encoder.width,
            Self::Blstm(_) => bins,
            Self::VggBlstm(_) => bins * VGG_CHANNELS[1],
            Self::DeepSpeech2(encoder) => bins * encoder.convolutions.last().map_or(1, |last| last.channels),
        }
    }

    /// The steps that change the number of frames or bins.
    fn stages(&self) -> Vec<[Taps; 2]> {
        let skipping = |encoder: &RecurrentEncoder| {
            let steps = encoder.subsampling.clone().into_iter();
            steps.map(|stride| [stride, 1].map(|stride| Taps { count: 1, stride, padding: [0; 2] }))
        };
        match self {
            Self::Conformer(encoder) | Self::Transformer(encoder) => encoder.convolutions(),
            Self::Blstm(encoder) => skipping(encoder).collect(),
            Self::VggBlstm(encoder) => [[MaxPool::TAPS; 2]; 2].into_iter().chain(skipping(encoder)).collect(),
            Self::DeepSpeech2(encoder) => {
                encoder.convolutions.iter().map(|convolution| convolution.taps()).collect()
            }
        }
    }

    fn check(&self) -> Result<(), String> {
        match self {
            Self::Conformer(encoder) | Self::Transformer(encoder) => {
                let AttentionEncoder { subsampling, width, heads, kernel, .. } = *encoder;
                require([2, 4, 6, 8].contains(&subsampling), "subsampling", subsampling, "2, 4, 6 or 8")?;
                require_sizes(&[
                    ("width", width, MAX_WIDTH),
                    ("channels", encoder.channels.unwrap_or(width), MAX_WIDTH),
                    ("inner", encoder.inner, MAX_WIDTH),
                    ("layers", encoder.layers, MAX_LAYERS),
                    ("kernel", kernel, MAX_TAPS),
                ])?;
                require(kernel % 2 == 1, "kernel", kernel, "odd")?;
                require_heads(heads, width).and(require_dropout(encoder.dropout))
            }
            Self::Blstm(encoder) | Self::VggBlstm(encoder) => {
                let RecurrentEncoder { layers, cells, width, subsampling: ref steps, .. } = *encoder;
                require_sizes(&[
                    ("layers", layers, MAX_LAYERS),
                    ("cells", cells, MAX_WIDTH),
                    ("width", width, MAX_WIDTH),
                ])?;
                let fits = steps.len() <= layers.min(8) && steps.iter().all(|step| (1..=8).contains(step));
                require(
                    fits,
                    "subsampling",
                    steps,
                    "a step from 1 to 8 for each of at most 8 of the layers",
                )?;
                require_dropout(encoder.dropout)
            }
            Self::DeepSpeech2(DeepSpeechEncoder { convolutions, layers, width, dropout }) => {
                require_sizes(&[("layers", *layers, MAX_LAYERS), ("width", *width, MAX_WIDTH)])?;
                require(
                    (1..=8).contains(&convolutions.len()),
                    "convolutions",
                    convolutions,
                    "from 1 to 8 tables",
                )?;
                for Convolution { channels, size, stride } in convolutions {
                    require_sizes(&[("convolutions.channels", *channels, MAX_WIDTH)])?;
                    require_sizes(&size.map(|size| ("convolutions.size", size, MAX_TAPS)))?;
                    require_sizes(&stride.map(|stride| ("convolutions.stride", stride, 8)))?;
                }
                require_dropout(*dropout)
            }
        }
    }
}

impl AttentionEncoder {
    /// ESPnet's convolutions for this subsampling.
    pub(super) fn convolutions(&self) -> Vec<[Taps; 2]> {
        let sizes_and_strides: &[_] = match self.subsampling {
            2 => &[(3, 2), (3, 1)],
            6 => &[(3, 2), (5, 3)],
            8 => &[(3, 2); 3],
            _ => &[(3, 2); 2],
        };
        sizes_and_strides
            .iter()
            .map(|&(count, stride)| [Taps { count, stride, padding: [0; 2] }; 2])
            .collect()
    }
}

impl Convolution {
    pub(super) fn taps(self) -> [Taps; 2] {
        [0, 1].map(|axis| {
            let count = self.size[axis];
            Taps { count, stride: self.stride[axis], padding: [count / 2, (count - 1) / 2] }
        })
    }
}

impl DecoderConfig {
    fn check(&self, encoder_width: usize) -> Result<(), String> {
        match self {
            Self::Transformer(TransformerDecoder { heads, inner, layers, dropout }) => {
                require_sizes(&[("inner", *inner, MAX_WIDTH), ("layers", *layers, MAX_LAYERS)])?;
                require_heads(*heads, encoder_width).and(require_dropout(*dropout))
            }
            Self::Lstm(LstmDecoder { layers, width, dropout, attention, .. }) => {
                require_sizes(&[
                    ("layers", *layers, MAX_LAYERS),
                    ("width", *width, MAX_WIDTH),
                    ("attention.width", attention.width, MAX_WIDTH),
                    ("attention.heads", attention.heads, 64),
                    ("attention.filters", attention.filters, MAX_WIDTH),
                    ("attention.reach", attention.reach, MAX_TAPS / 2),
                    ("attention.history", attention.history, 64),
                ])?;
                require_dropout(*dropout)
            }
        }
    }
}
