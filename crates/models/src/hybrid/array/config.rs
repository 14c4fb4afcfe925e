//! The settings of a trained front end, as recipes give them and `config.json` stores them.

use otolith_audio::features::Features;
use serde::{Deserialize, Serialize};

use crate::folder::{MAX_LAYERS, MAX_WIDTH, require, require_heads, require_sizes};

const WINDOW_SAMPLES: std::ops::RangeInclusive<usize> = 16..=16_384;
const MAX_WPE_FRAMES: usize = 40;
const MAX_REFINEMENTS: usize = 10;
const MAX_REACH: usize = 1000;

/// Dereverberation and a beamformer for each talker, both driven by masks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ArrayConfig {
    /// How many voices it gives, from 1 to 3.
    pub talkers: usize,
    /// The length of a frame. Longer ones suit rooms a little better, and cost more.
    pub window_ms: f64,
    /// The distance between frames, which is at most half of their length.
    pub hop_ms: f64,
    /// What the networks read.
    pub inputs: Inputs,
    /// The mask network. Dereverberation has a second of the same shape.
    pub masks: MaskConfig,
    /// Dereverberation, before the beamformers.
    pub wpe: WpeConfig,
    /// The width of the attention that chooses the reference microphone.
    pub reference_width: usize,
    /// How much a talker's mask may take from their beamformer's output: from 0, as in the papers, to 1.
    pub post_filter: f32,
    /// How many times, outside training, each voice drives a longer WPE and a new beamformer. The default
    /// is once for one talker, and never for several, whom the post-filter keeps further apart.
    pub refinements: Option<usize>,
}

impl Default for ArrayConfig {
    fn default() -> Self {
        Self {
            talkers: 1,
            window_ms: 32.0,
            hop_ms: 16.0,
            inputs: Inputs::Cues,
            masks: MaskConfig::Blstm(BlstmMasks::default()),
            wpe: WpeConfig::default(),
            reference_width: 16,
            post_filter: 0.7,
            refinements: None,
        }
    }
}

/// What a front end's networks read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Inputs {
    /// Each point's level and direction, found from all microphones together. The network runs once, and only
    /// has to learn how far to trust each cue.
    Cues,
    /// The magnitudes of one microphone at a time, as in the papers and in ESPnet.
    Magnitudes,
}

/// A mask network.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum MaskConfig {
    /// Ochiai et al. 2017.
    Blstm(BlstmMasks),
    /// Chang et al. 2020.
    Transformer(TransformerMasks),
}

/// Bidirectional LSTMs, each with a projection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BlstmMasks {
    /// How many.
    pub layers: usize,
    /// The cells of each direction.
    pub cells: usize,
    /// Of a frame after its projection.
    pub width: usize,
}

impl Default for BlstmMasks {
    fn default() -> Self {
        Self { layers: 1, cells: 96, width: 96 }
    }
}

/// Blocks of time-restricted self-attention.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TransformerMasks {
    /// How many.
    pub layers: usize,
    /// Of a frame.
    pub width: usize,
    /// Of attention.
    pub heads: usize,
    /// The width inside a feed-forward branch.
    pub inner: usize,
    /// The frames that a frame sees on each side.
    pub reach: usize,
}

impl Default for TransformerMasks {
    fn default() -> Self {
        Self { layers: 2, width: 96, heads: 2, inner: 192, reach: 15 }
    }
}

/// Weighted prediction error, with the dry speech's power from a mask (Kinoshita et al. 2017).
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WpeConfig {
    /// How many earlier frames predict a frame's reverberation. With none, there is no dereverberation.
    pub taps: usize,
    /// How far back the nearest of them is.
    pub delay: usize,
    /// How much the mask may take from the power: from 0, which is blind and needs no network, to 1, as in
    /// the papers. A mask that is free to rule frames out learns to distort the voice.
    pub masking: f32,
}

impl Default for WpeConfig {
    fn default() -> Self {
        Self { taps: 4, delay: 2, masking: 0.8 }
    }
}

impl ArrayConfig {
    /// The most voices that a front end gives.
    pub const MAX_TALKERS: usize = 3;

    /// Names the first setting that no front end of a recogniser with these features can have.
    pub fn check(&self, features: &Features) -> Result<(), String> {
        self.check_at(features.rate)?;
        let problem = "masks learn only through features of kind log-mel with no deltas; choose those";
        features.is_differentiable().then_some(()).ok_or_else(|| problem.into())
    }

    /// The same for a pretrained recogniser that listens at this rate.
    pub fn check_at(&self, rate: u32) -> Result<(), String> {
        require_sizes(&[
            ("talkers", self.talkers, Self::MAX_TALKERS),
            ("reference_width", self.reference_width, MAX_WIDTH),
            ("wpe.delay", self.wpe.delay, MAX_WPE_FRAMES),
        ])?;
        for (name, count, most) in [
            ("wpe.taps", self.wpe.taps, MAX_WPE_FRAMES),
            ("refinements", self.refinements(), MAX_REFINEMENTS),
        ] {
            require(count <= most, name, count, &format!("from 0 to {most}"))?;
        }
        let [window, hop] = self.framing(rate);
        let wanted =
            format!("a time of {} to {} samples at {rate} Hz", WINDOW_SAMPLES.start(), WINDOW_SAMPLES.end());
        require(WINDOW_SAMPLES.contains(&window), "window_ms", self.window_ms, &wanted)?;
        let fits = (window / 16..=window / 2).contains(&hop);
        require(fits, "hop_ms", self.hop_ms, "from a sixteenth to half of window_ms")?;
        for (name, share) in [("post_filter", self.post_filter), ("wpe.masking", self.wpe.masking)] {
            require((0.0..=1.0).contains(&share), name, share, "from 0 to 1")?;
        }
        self.masks.check().map_err(|problem| format!("masks.{problem}"))
    }

    /// Whether it can start from the weights of another. WPE has a network of its own, which may come or go.
    pub fn fits_weights_of(&self, other: &Self) -> bool {
        let shape = |own: &Self| {
            let masks = match own.masks {
                MaskConfig::Transformer(masks) => {
                    MaskConfig::Transformer(TransformerMasks { reach: 0, ..masks })
                }
                masks @ MaskConfig::Blstm(_) => masks,
            };
            (own.talkers, own.window_ms, own.inputs, masks, own.reference_width)
        };
        shape(self) == shape(other)
    }

    pub(super) fn refinements(&self) -> usize {
        self.refinements.unwrap_or(usize::from(self.talkers == 1))
    }

    /// The samples of the window, which are even, and of the hop.
    pub(super) fn framing(&self, rate: u32) -> [usize; 2] {
        let samples = |milliseconds: f64| (milliseconds * f64::from(rate) / 1000.0).round() as usize;
        [samples(self.window_ms / 2.0).saturating_mul(2), samples(self.hop_ms)]
    }
}

impl MaskConfig {
    /// The width of its output.
    pub(super) fn width(self) -> usize {
        let (Self::Blstm(BlstmMasks { width, .. }) | Self::Transformer(TransformerMasks { width, .. })) =
            self;
        width
    }

    fn check(self) -> Result<(), String> {
        require_sizes(&[("width", self.width(), MAX_WIDTH)])?;
        match self {
            Self::Blstm(BlstmMasks { layers, cells, .. }) => {
                require_sizes(&[("layers", layers, MAX_LAYERS), ("cells", cells, MAX_WIDTH)])
            }
            Self::Transformer(TransformerMasks { layers, width, heads, inner, reach }) => {
                require_sizes(&[
                    ("layers", layers, MAX_LAYERS),
                    ("inner", inner, MAX_WIDTH),
                    ("reach", reach, MAX_REACH),
                ])?;
                require_heads(heads, width)
            }
        }
    }
}
