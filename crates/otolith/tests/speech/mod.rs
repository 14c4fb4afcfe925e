//! Recordings made from the samples, and what is said in them.

#![allow(dead_code, reason = "each test binary uses a part")]

use std::path::{Path, PathBuf};

use otolith::{Transcript, Word};

pub const RATE: u32 = 16_000;

/// What is said in the samples that the tests use most.
pub const AMIABLE: &str = "he might even have been made amiable himself";
pub const YOUNG_MAN: &str = "he was not an ill disposed young man";
pub const SELFISH: &str = "unless to be rather cold hearted and rather selfish is to be ill disposed";

pub fn amiable() -> Vec<f32> {
    sample("austen-0930")
}

pub fn young_man() -> Vec<f32> {
    sample("austen-0880")
}

pub fn selfish() -> Vec<f32> {
    sample("austen-0890")
}

pub fn sample_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../samples/{name}.wav"))
}

pub fn sample(name: &str) -> Vec<f32> {
    otolith_audio::read_mono(&sample_path(name), RATE).unwrap()
}

pub fn length(seconds: f64) -> usize {
    (seconds * f64::from(RATE)).round() as usize
}

pub fn seconds(samples: &[f32]) -> f64 {
    samples.len() as f64 / f64::from(RATE)
}

pub fn silence(seconds: f64) -> Vec<f32> {
    vec![0.0; length(seconds)]
}

pub fn amplified(samples: &[f32], decibels: f32) -> Vec<f32> {
    let gain = 10f32.powf(decibels / 20.0);
    samples.iter().map(|sample| sample * gain).collect()
}

/// A 16-bit WAV file. Shorter channels end in silence.
pub fn wav(channels: &[&[f32]]) -> Vec<u8> {
    let frames = channels.iter().map(|channel| channel.len()).max().unwrap();
    let (count, size) = (channels.len() as u32, (2 * channels.len() * frames) as u32);
    let format = [16, 1 | count << 16, RATE, 2 * count * RATE, (2 * count) | 16 << 16].map(u32::to_le_bytes);
    let header = [
        b"RIFF",
        &(36 + size).to_le_bytes()[..],
        b"WAVEfmt ",
        &format.concat(),
        b"data",
        &size.to_le_bytes(),
    ];
    let samples =
        (0..frames).flat_map(|at| channels.iter().map(move |channel| channel.get(at).unwrap_or(&0.0)));
    let data = samples.flat_map(|sample| ((sample * 32768.0).round() as i16).to_le_bytes());
    header.concat().into_iter().chain(data).collect()
}

/// Text without case or punctuation, which the model is free to choose.
pub fn plain(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ").to_lowercase()
}

pub fn repeated(text: &str, times: usize) -> String {
    vec![text; times].join(" ")
}

pub fn words(transcript: Transcript) -> Vec<Word> {
    transcript.segments.into_iter().flat_map(|segment| segment.words).collect()
}

pub fn with_hiss(samples: Vec<f32>, peak: f32) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(1);
    samples.into_iter().map(|sample| sample + peak * (2.0 * random.f32() - 1.0)).collect()
}
