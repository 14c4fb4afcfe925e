//! Tiny models with random weights, which `fixtures/make.py` makes.

mod cache;
mod folders;
mod parakeet;
mod support;
mod wav2vec2;
mod whisper;
