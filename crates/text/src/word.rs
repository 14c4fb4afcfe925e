//! A recognised word.

use serde::{Serialize, Serializer};

/// One word, with any punctuation that follows it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Word {
    /// The word as written.
    pub word: String,
    /// When it starts, in seconds.
    #[serde(serialize_with = "three_decimals")]
    pub start: f64,
    /// When it ends, in seconds.
    #[serde(serialize_with = "three_decimals")]
    pub end: f64,
    /// The model's probability for it, from 0 to 1.
    #[serde(serialize_with = "three_decimals")]
    pub confidence: f32,
}

/// Serialises a time or a confidence without its meaningless digits.
pub fn three_decimals<S: Serializer>(
    value: &(impl Into<f64> + Copy),
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(((*value).into() * 1000.0).round() / 1000.0)
}
