//! Finds a signal for magnitudes that have no phases.

use std::f32::consts::TAU;

use crate::Stft;

const ITERATIONS: usize = 32;
/// The share of the last change that each estimate runs ahead by.
const MOMENTUM: f32 = 0.99;

/// A signal of `frames * hop` samples whose spectra have nearly these `[frames, bins]` magnitudes, by the fast
/// Griffin-Lim algorithm (Perraudin et al. 2013). The seed draws the first phases.
pub(super) fn griffin_lim(stft: &Stft, magnitudes: &[f32], seed: u64) -> Vec<f32> {
    let length = magnitudes.len() / stft.bins() * stft.hop();
    let mut random = fastrand::Rng::with_seed(seed);
    let with_any_phase = magnitudes.iter().map(|magnitude| {
        let (sine, cosine) = (TAU * random.f32()).sin_cos();
        (magnitude * cosine, magnitude * sine)
    });
    let (mut real, mut imaginary): (Vec<_>, Vec<_>) = with_any_phase.unzip();
    let mut signal = stft.synthesize(&real, &imaginary, length);
    let mut ahead = signal.clone();
    for _ in 0..ITERATIONS {
        stft.analyze(&ahead, &mut real, &mut imaginary);
        for ((re, im), magnitude) in real.iter_mut().zip(&mut imaginary).zip(magnitudes) {
            let gain = magnitude / (*re * *re + *im * *im + f32::MIN_POSITIVE).sqrt();
            (*re, *im) = (*re * gain, *im * gain);
        }
        let next = stft.synthesize(&real, &imaginary, length);
        // The transform is linear, so the paper's step on the spectra can be taken on the shorter signal.
        for ((ahead, next), last) in ahead.iter_mut().zip(&next).zip(&signal) {
            *ahead = next + MOMENTUM * (next - last);
        }
        signal = next;
    }
    signal
}
