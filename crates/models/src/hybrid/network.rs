//! An encoder with a CTC head, an attention decoder or both.

use burn::prelude::*;
use otolith_nn::{Error, Images, Linear, Weights, from_rows};

use super::attention_encoder::AttentionEncoder;
use super::config::{Config, EncoderConfig};
use super::decoder::Decoder;
use super::deep_speech::DeepSpeechEncoder;
use super::languages::{self, LanguageLayers};
use super::recurrent_encoder::RecurrentEncoder;

/// ESPnet's, which its weights were trained with.
const NORM_EPSILON: f32 = 1e-12;
/// A little more than the longest clip that a recogniser is given, unless it was trained on long ones.
/// Those get clips somewhat longer still.
const CLIP_SECONDS: f64 = 31.0;

/// The layers of a hybrid recogniser, for training and for inference.
pub struct Network {
    encoder: Encoder,
    /// From frames to CTC's logits.
    pub ctc: Option<Linear>,
    /// From frames and tokens to the next token's logits.
    pub decoder: Option<Decoder>,
    pub(super) languages: LanguageLayers,
    bins: usize,
    tokens: usize,
    /// How many tokens the decoder has, if it translates.
    target_tokens: Option<usize>,
    device: Device,
}

/// What the encoder makes of a batch: for each clip, a sequence for each of its [talkers](Config::branches).
pub struct Encoding {
    /// `[frames, width]`
    pub frames: Tensor<2>,
    /// The frames of each sequence.
    pub lengths: Vec<usize>,
    /// The same halfway up a Conformer or a Transformer, or where the talkers' own layers end.
    pub halfway: Option<Tensor<2>>,
}

/// What the rows of a tensor stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rows {
    /// The model's tokens.
    CtcTokens,
    /// The same, or those of its translations.
    DecoderTokens,
    /// Its languages.
    Languages,
}

impl Rows {
    /// Those of the tensor with this name, if their number depends on what the model was trained on.
    pub fn of(name: &str) -> Option<Self> {
        match name.split('.').collect::<Vec<_>>()[..] {
            ["ctc", "ctc_lo", _] => Some(Self::CtcTokens),
            ["decoder", "embed" | "output" | "output_layer", ..] => Some(Self::DecoderTokens),
            [languages::NAME, ..] => Some(Self::Languages),
            _ => None,
        }
    }
}

#[allow(clippy::large_enum_variant, reason = "a model has one")]
enum Encoder {
    Attention(AttentionEncoder),
    Recurrent(RecurrentEncoder),
    DeepSpeech(DeepSpeechEncoder),
}

impl Network {
    /// Builds the layers of a [checked](Config::check) model with so many tokens.
    pub fn load(weights: Weights, config: &Config, tokens: usize) -> Result<Self, Error> {
        let (weights, width) = (weights.with_norm_epsilon(NORM_EPSILON), config.encoder.width());
        let (at, bins) = (weights.at("encoder"), config.encoder.bins(config.features.width()));
        let seconds = (2.0 * config.longest_seconds.unwrap_or(0.0)).max(CLIP_SECONDS);
        let max_frames = (seconds / config.frame_seconds()) as usize + 2;
        let talkers = config.talkers;
        let encoder = match &config.encoder {
            EncoderConfig::Conformer(own) => {
                Encoder::Attention(AttentionEncoder::load(at, own, talkers, true, bins, max_frames)?)
            }
            EncoderConfig::Transformer(own) => {
                Encoder::Attention(AttentionEncoder::load(at, own, talkers, false, bins, max_frames)?)
            }
            EncoderConfig::Blstm(own) => {
                Encoder::Recurrent(RecurrentEncoder::load(at, own, talkers, false, bins)?)
            }
            EncoderConfig::VggBlstm(own) => {
                Encoder::Recurrent(RecurrentEncoder::load(at, own, talkers, true, bins)?)
            }
            EncoderConfig::DeepSpeech2(own) => {
                Encoder::DeepSpeech(DeepSpeechEncoder::load(at, own, talkers, bins)?)
            }
        };
        let ctc = || Linear::load(weights.at("ctc.ctc_lo").unquantised(), width, tokens);
        let target_tokens = config.translation.as_ref().map(|translation| translation.tokens.len());
        let decoder = (config.decoder.as_ref())
            .map(|own| Decoder::load(weights.at("decoder"), own, width, target_tokens.unwrap_or(tokens)));
        Ok(Self {
            encoder,
            ctc: config.ctc.then(ctc).transpose()?,
            decoder: decoder.transpose()?,
            languages: LanguageLayers::load(&weights, config, bins)?,
            bins: config.features.width(),
            tokens,
            target_tokens,
            device: weights.form().device(),
        })
    }

    /// The normalised `[frames, bins]` features of some clips to their `[frames', width]` frames, with
    /// the lengths of those. Each clip must be long enough for [one](EncoderConfig::frames).
    ///
    /// A conditioned model needs the [number](Config::language_number) of each clip's language.
    pub fn encode(&self, features: &[impl AsRef<[f32]>], languages: &[u32]) -> (Tensor<2>, Vec<usize>) {
        let features = features.iter().map(AsRef::as_ref);
        let lengths: Vec<_> = features.clone().map(|clip| clip.len() / self.bins).collect();
        let Encoding { frames, lengths, .. } =
            self.encode_tensor(from_rows(features, self.bins, &self.device), &lengths, languages, false);
        (frames, lengths)
    }

    /// [`Self::encode`] for features that may be on the tape, with the frames `halfway` if they are asked for.
    pub fn encode_tensor(
        &self,
        features: Tensor<2>,
        lengths: &[usize],
        languages: &[u32],
        halfway: bool,
    ) -> Encoding {
        let images = Images::new(features, lengths);
        let tell = |sequences| self.languages.tell_encoder(sequences, languages);
        let (frames, lengths) = match &self.encoder {
            Encoder::Attention(encoder) => return encoder.forward(images, tell, halfway),
            Encoder::Recurrent(encoder) => encoder.forward(images, tell),
            Encoder::DeepSpeech(encoder) => encoder.forward(images, tell),
        };
        Encoding { frames, lengths, halfway: None }
    }

    /// The token that starts and ends a sentence.
    pub(super) fn end(&self) -> u32 {
        self.tokens as u32 - 1
    }

    /// The same for the decoder.
    pub(super) fn decoder_end(&self) -> u32 {
        self.target_tokens.unwrap_or(self.tokens) as u32 - 1
    }

    /// Whether the decoder writes other tokens than CTC.
    pub(super) fn translates(&self) -> bool {
        self.target_tokens.is_some()
    }
}
