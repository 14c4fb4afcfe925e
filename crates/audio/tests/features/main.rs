//! Compares features with ESPnet's and Kaldi's, and augmentation with its definition.

mod augment;
mod extract;
mod figure;
mod pace;
mod rooms;
mod vocoder;

use std::path::Path;

fn read(relative: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)).unwrap()
}

/// The quarter second, at 16 kHz, from which the fixtures were made.
fn speech() -> Vec<f32> {
    let samples = otolith_audio::read_mono("../../samples/cards-1.wav".as_ref(), 16_000).unwrap();
    samples[4000..8000].to_vec()
}

fn largest_difference(a: &[f32], b: &[f32]) -> f32 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).max_by(f32::total_cmp).unwrap_or(0.0)
}
