//! Tokens, text normalisation and error rates.

pub mod normalize;
pub mod score;
