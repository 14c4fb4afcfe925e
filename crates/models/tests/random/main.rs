//! Tiny models with random weights, which the scripts in `fixtures` make.

mod back_end;
mod cache;
mod espnet;
mod espnet_files;
mod folders;
mod parakeet;
mod speaker;
mod support;
mod tuning;
mod wav2vec2;
mod whisper;
