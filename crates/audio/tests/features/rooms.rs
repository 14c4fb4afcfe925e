//! Impulse responses against pyroomacoustics', and convolution against its definition.

use std::f32::consts::PI;

use fastrand::Rng;
use otolith_audio::augment::{Convolver, Shoebox, add_white_noise, energy};

fn convolve(a: &[f32], b: &[f32]) -> Vec<f32> {
    let mut result = vec![0.0; a.len() + b.len() - 1];
    for (delay, a) in a.iter().enumerate() {
        result[delay..].iter_mut().zip(b).for_each(|(sum, b)| *sum += a * b);
    }
    result
}

fn difference(a: &[f32], b: &[f32]) -> Vec<f32> {
    a.iter().zip(b).map(|(a, b)| a - b).collect()
}

#[test]
fn responses_agree_with_pyroomacoustics() {
    // The two differ by design in how they fade out the top of the band.
    let tap = |n: f32| {
        if n == 0.0 { 0.85 } else { (0.85 * PI * n).sin() / (PI * n) * (PI * n / 82.0).cos().powi(2) }
    };
    let low_pass: Vec<_> = (-40..=40).map(|n| tap(n as f32)).collect();
    let cases = [
        (&include_bytes!("fixtures/room-8000.f32")[..], 8_000, 0.2),
        (&include_bytes!("fixtures/anechoic-16000.f32")[..], 16_000, 0.0),
    ];
    for (bytes, rate, rt60) in cases {
        let theirs: Vec<_> = bytes.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes)).collect();
        let ours = Shoebox { size: [4.3, 3.1, 2.5], rt60 }.response([1.1, 2.2, 1.6], [3.05, 0.9, 1.0], rate);
        assert!(ours.len() >= theirs.len());
        let error = energy(&convolve(&difference(&ours, &theirs), &low_pass)) / energy(&theirs);
        assert!(error < 1e-5, "at {rate} Hz, the difference is {:.1} dB", 10.0 * error.log10());
    }
}

#[test]
fn sources_are_heard_through_their_responses() {
    let mut rng = Rng::with_seed(1);
    let mut noise = |length| {
        let mut samples = vec![0.0; length];
        add_white_noise(&mut samples, 1.0, &mut rng);
        samples
    };
    let responses = [vec![noise(300), noise(900)], vec![noise(1), noise(650)]];
    let convolver = Convolver::new(&responses);
    let sounds = [(noise(5000), 0, 1.0), (noise(2500), 9000, -0.5)];
    let sources = [0, 1].map(|place| convolver.source(place, &sounds[place].0, sounds[place].1));

    for microphone in 0..2 {
        let mut exact = vec![0.0; 13_000];
        for ((samples, start, gain), responses) in sounds.iter().zip(&responses) {
            let heard = convolve(samples, &responses[microphone]);
            exact[*start..].iter_mut().zip(heard).for_each(|(sum, sample)| *sum += gain * sample);
        }
        let found = convolver.render(&[(&sources[0], 1.0), (&sources[1], -0.5)], microphone, exact.len());
        assert!(energy(&difference(&found, &exact)) < 1e-10 * energy(&exact));
    }
}
