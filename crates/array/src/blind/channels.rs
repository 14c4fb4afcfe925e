//! Which channels of a block are of use.

use otolith_audio::augment::{add_scaled, energy};

/// A channel is a copy of another if no more than this share of its power is its own.
const COPY: f64 = 1e-9;
/// Levels are compared over so many samples: a syllable or more.
const SPAN: usize = 8_192;
/// A microphone misses a sound that another has with this many times the power.
const MISSED: f64 = 30.0;

/// The channels that are neither silent nor a copy of an earlier one; at least one.
pub(super) fn distinct<'a>(channels: &[&'a [f32]]) -> Vec<&'a [f32]> {
    // Every seventh sample is plenty to tell.
    let dot = |a: &[f32], b: &[f32]| {
        a.iter().zip(b).step_by(7).map(|(a, b)| f64::from(*a) * f64::from(*b)).sum::<f64>()
    };
    let mut kept: Vec<(&[f32], f64)> = Vec::new();
    for channel in channels {
        let power = dot(channel, channel);
        let is_copy =
            |(other, others): &(&[f32], f64)| dot(channel, other).powi(2) >= (1.0 - COPY) * power * others;
        if power > 0.0 && !kept.iter().any(is_copy) {
            kept.push((channel, power));
        }
    }
    if kept.is_empty() { vec![channels[0]] } else { kept.into_iter().map(|(channel, _)| channel).collect() }
}

/// How to make one channel without a beam. That is the first that misses nothing, since a sum would blur it. If each
/// misses something, as do the two sides of a call, it is the mean.
pub(super) fn weights(channels: &[&[f32]]) -> Vec<f32> {
    let levels: Vec<Vec<_>> = channels.iter().map(|own| own.chunks(SPAN).map(energy).collect()).collect();
    let hears_all = |own: &Vec<f64>| {
        levels.iter().all(|other| other.iter().zip(own).all(|(other, own)| *other <= MISSED * own))
    };
    match levels.iter().position(hears_all) {
        Some(best) => (0..channels.len()).map(|index| f32::from(index == best)).collect(),
        None => vec![1.0 / channels.len() as f32; channels.len()],
    }
}

/// One channel by those [weights].
pub(super) fn fallback(channels: &[&[f32]]) -> Vec<f32> {
    let mut sum = vec![0.0; channels[0].len()];
    channels.iter().zip(weights(channels)).for_each(|(own, weight)| add_scaled(&mut sum, own, weight));
    sum
}
