//! Choosing and mixing channels.

use otolith_audio::{Channels, Error};

use crate::support::*;

/// Speech without its recording's DC offset, which the mix is free to cancel.
fn talker() -> Vec<f32> {
    let samples = sample("austen-0880.wav");
    let mean = samples.iter().sum::<f32>() / samples.len() as f32;
    samples.iter().map(|sample| sample - mean).collect()
}

fn scaled(samples: &[f32], gain: f32) -> Vec<f32> {
    samples.iter().map(|sample| sample * gain).collect()
}

fn mix(channels: &[&[f32]]) -> Vec<f32> {
    decode(&float_wav(channels, RATE))
}

#[test]
fn a_copy_on_the_other_side_adds_to_the_speech_whatever_its_sign() {
    let left = talker();
    for (gain, expected) in [(1.0, 1.0), (-1.0, 1.0), (-0.5, 0.75), (0.0, 0.5)] {
        assert!(snr(&scaled(&left, expected), &mix(&[&left, &scaled(&left, gain)])) > 100.0, "{gain}");
    }
    assert!(mix(&[&scaled(&left, 0.0), &left]) == scaled(&left, 0.5));
    let inverted = scaled(&left, -1.0);
    assert!(snr(&left, &mix(&[&left, &inverted, &inverted, &left])) > 100.0);
}

#[test]
fn a_dc_offset_does_not_hide_an_inversion() {
    let quiet = scaled(&talker(), 0.01);
    let [left, right] = [1.0, -1.0].map(|sign| quiet.iter().map(|x| 0.1 + sign * x).collect::<Vec<_>>());
    assert!(snr(&quiet, &mix(&[&left, &right])) > 40.0);
}

#[test]
fn no_stretch_is_lost_to_a_delayed_or_briefly_inverted_copy() {
    let left = talker();
    let delayed = |delay: usize, sign| [vec![0.0; delay], scaled(&left, sign)].concat();
    let briefly = [&left[..15_321], &scaled(&left[15_321..31_007], -1.0), &left[31_007..]].concat();
    for right in [delayed(1, -1.0), delayed(8, -1.0), delayed(40, 1.0), delayed(160, -1.0), briefly] {
        for (mixed, alone) in mix(&[&left, &right]).chunks_exact(4000).zip(left.chunks(4000)) {
            let share = dot(mixed, mixed) / dot(alone, alone);
            // At worst 6 dB goes to the mean of two channels, and 3 dB to cancellation.
            assert!(share > 0.125, "{share}");
        }
    }
}

#[test]
fn two_talkers_both_stay_audible() {
    let (left, right) = (talker(), sample("cards-5.wav"));
    let mixed = mix(&[&left, &right]);
    let rest: Vec<f32> = mixed.iter().zip(&left).map(|(mixed, left)| 2.0 * mixed - left).collect();
    for (rest, right) in rest.chunks_exact(4000).zip(right.chunks(4000)) {
        assert!((dot(rest, rest) / dot(right, right) - 1.0).abs() < 0.1);
    }
}

#[test]
fn a_change_of_polarity_does_not_click() {
    // The right side drifts in and out of phase with the left.
    let tone =
        |hertz: f32| (0..32_000).map(|n| (n as f32 * hertz * std::f32::consts::TAU / 16e3).cos()).collect();
    let (left, right): (Vec<f32>, Vec<f32>) = (tone(100.0), tone(101.0));
    let mixed = mix(&[&left, &right]);
    assert!(mixed.windows(2).all(|pair| (pair[1] - pair[0]).abs() < 0.06));
    assert!(mixed.chunks(800).all(|window| dot(window, window) > 0.05 * 400.0));
}

#[test]
fn channels_can_be_split_or_picked() {
    let (left, right) = (speech(), scaled(&speech(), -0.5));
    let bytes = float_wav(&[&left, &right], RATE);
    assert!(drain(open(&bytes, Via::File, Channels::Split).unwrap()).0 == [left, right.clone()]);
    assert!(drain(open(&bytes, Via::File, Channels::One(1)).unwrap()).0 == [right]);
    assert!(matches!(
        open(&bytes, Via::File, Channels::One(2)),
        Err(Error::NoSuchChannel { channels: 2, .. })
    ));
}
