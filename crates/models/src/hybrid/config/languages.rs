//! The settings of a model that knows of languages.

use otolith_text::tokenizer::Tokenizer;
use serde::{Deserialize, Serialize};

/// How a model of several languages deals with their names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Variant {
    /// It is not told the language, and does not say it.
    #[default]
    Joint,
    /// It writes a token such as `[DE]` before the words of each language (Watanabe et al. 2017).
    Token,
    /// A classifier reads the mean of the encoder's frames (Toshniwal et al. 2018).
    Multitask,
    /// It is told the language, whose learnt vector feeds the encoder and the decoder (likewise).
    Conditioned,
    /// The same for the encoder alone.
    ConditionedEncoder,
    /// The same for the decoder alone.
    ConditionedDecoder,
}

impl Variant {
    /// Whether it makes no use of the languages' names.
    pub fn is_joint(&self) -> bool {
        *self == Self::Joint
    }

    /// Whether the model must be told the language.
    pub fn is_conditioned(self) -> bool {
        self.tells_encoder() || self.tells_decoder()
    }

    /// Whether its encoder is told.
    pub fn tells_encoder(self) -> bool {
        matches!(self, Self::Conditioned | Self::ConditionedEncoder)
    }

    /// Whether its decoder is told.
    pub fn tells_decoder(self) -> bool {
        matches!(self, Self::Conditioned | Self::ConditionedDecoder)
    }
}

/// The text that a model translates speech into.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Translation {
    /// Its code.
    pub language: String,
    /// The decoder's tokens.
    pub tokens: Tokenizer,
}
