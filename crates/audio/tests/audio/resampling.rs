//! The resampler against sine waves.

use std::f64::consts::TAU;

use otolith_audio::{Error, resample};

use crate::support::*;

fn tone(hertz: f64, rate: u32) -> Vec<f32> {
    (0..rate).map(|n| (TAU * hertz * f64::from(n) / f64::from(rate)).sin() as f32).collect()
}

#[test]
fn the_pass_band_keeps_its_level_and_phase() {
    for from in [8_000, 11_025, 22_050, 44_100, 44_101, 48_000, 192_000] {
        let edge = 0.95 * f64::from(from.min(RATE)) / 2.0;
        for hertz in [440.0, edge] {
            let output = resample(&tone(hertz, from), from, RATE).unwrap();
            assert_eq!(output.len(), RATE as usize);
            let middle = 4000..12_000;
            let snr = snr(&tone(hertz, RATE)[middle.clone()], &output[middle]);
            assert!(snr > 80.0, "{hertz} Hz from {from} Hz: {snr} dB");
        }
    }
}

#[test]
fn nothing_aliases() {
    let output = resample(&tone(8_050.0, 48_000), 48_000, RATE).unwrap();
    assert!(output[1000..15_000].iter().all(|sample| sample.abs() < 1e-5));
}

#[test]
fn a_stream_gives_what_one_call_gives() {
    let samples = speech();
    assert!(decode(&float_wav(&[&samples], 11_025)) == resample(&samples, 11_025, RATE).unwrap());
    assert!(resample(&samples, RATE, RATE).unwrap() == samples);
}

#[test]
fn a_rate_of_zero_is_an_error() {
    assert!(matches!(resample(&[0.0], 0, RATE), Err(Error::OverLimit { .. })));
}
