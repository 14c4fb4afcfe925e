//! Added noise, recorded or made up.

use std::f32::consts::TAU;

use fastrand::Rng;

use super::level::{add_scaled, energy, gain_below};

/// Adds a stretch of `noise` whose energy is `snr_db` decibels below that of `speech`.
///
/// The stretch starts at random and loops. If it or the speech is silent, nothing changes.
pub fn add_noise(speech: &mut [f32], noise: &[f32], snr_db: f32, rng: &mut Rng) {
    if noise.is_empty() {
        return;
    }
    let stretch = looped(noise, rng.usize(..noise.len()), speech.len());
    if let Some(gain) = gain_below(energy(speech), energy(&stretch), snr_db.into()) {
        add_scaled(speech, &stretch, gain);
    }
}

/// `length` samples of `sound` from `start` on, going round as often as it takes.
///
/// # Panics
///
/// If `start` is not in `sound`.
pub fn looped(sound: &[f32], start: usize, length: usize) -> Vec<f32> {
    assert!(start < sound.len(), "the start is in the sound");
    let (mut stretch, mut rest) = (Vec::with_capacity(length), &sound[start..]);
    while stretch.len() < length {
        stretch.extend_from_slice(&rest[..rest.len().min(length - stretch.len())]);
        rest = sound;
    }
    stretch
}

/// Adds white noise whose mean square is `power`.
pub fn add_white_noise(samples: &mut [f32], power: f64, rng: &mut Rng) {
    // Uniform, for speed. Any filter or Fourier transform makes it Gaussian.
    let gain = (3.0 * power).sqrt() as f32 / 32768.0;
    let mut draws = [0_i16; 1024];
    for run in samples.chunks_mut(draws.len()) {
        for four in draws.as_chunks_mut::<4>().0 {
            let bits = rng.u64(..);
            *four = [0, 16, 32, 48].map(|shift| (bits >> shift) as i16);
        }
        run.iter_mut().zip(&draws).for_each(|(sample, &draw)| *sample += gain * f32::from(draw));
    }
}

/// Noise in a random band, from a rumble to a hiss, whose level is anything from steady to as restless as speech.
pub fn synthetic_noise(length: usize, rate: u32, rng: &mut Rng) -> Vec<f32> {
    let mut hertz = |low: f32, high: f32| low * (high / low).powf(rng.f32());
    let cutoffs = [hertz(100.0, 6000.0), hertz(1000.0, 16_000.0), hertz(30.0, 400.0)];
    let [first, second, rumble] = cutoffs.map(|cutoff| 1.0 - (-TAU * cutoff / rate as f32).exp());
    let period = (rate as f32 / hertz(0.5, 8.0)) as usize;
    let depth = rng.f32();

    let mut samples = vec![0.0; length];
    add_white_noise(&mut samples, 1.0, rng);
    let (mut state, mut level) = ([0.0; 3], 1.0 - depth * rng.f32());
    for run in samples.chunks_mut(period.max(1)) {
        let slope = (1.0 - depth * rng.f32() - level) / period as f32;
        for sample in run {
            state[0] += first * (*sample - state[0]);
            state[1] += second * (state[0] - state[1]);
            state[2] += rumble * (state[1] - state[2]);
            level += slope;
            *sample = level * level * (state[1] - state[2]);
        }
    }
    samples
}
