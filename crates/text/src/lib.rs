//! Tokens, text normalisation and error rates.
