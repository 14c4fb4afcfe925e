//! Tokens, text normalisation and error rates.

pub mod language;
pub mod lm;
pub mod normalize;
pub mod pronunciation;
pub mod score;
pub mod spoken;
pub mod tokenizer;
pub mod vocabulary;
mod word;

pub use word::{Word, is_unspaced, join_words, three_decimals};
