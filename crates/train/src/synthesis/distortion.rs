//! Mel-cepstral distortion along the best warping of time (Kubichek 1993).

use std::f32::consts::{LN_10, PI, SQRT_2};

/// Those after the one that is only the level. A power of two fills the vector lanes.
const CEPSTRA: usize = 16;

fn cepstra(features: &[f32], bins: usize) -> Vec<[f32; CEPSTRA]> {
    let cosine =
        |bin: usize, order: usize| (PI * (order + 1) as f32 * (bin as f32 + 0.5) / bins as f32).cos();
    // The cosine series of the log amplitude, which is half of the log power.
    let row = |bin| {
        std::array::from_fn(|order| if order + 1 < bins { cosine(bin, order) / bins as f32 } else { 0.0 })
    };
    let basis: Vec<[f32; CEPSTRA]> = (0..bins).map(row).collect();
    let frames = features.chunks_exact(bins).map(|frame| {
        let terms = frame.iter().zip(&basis);
        terms.fold([0.0; CEPSTRA], |sums, (value, row)| {
            std::array::from_fn(|order| sums[order] + value * row[order])
        })
    });
    frames.collect()
}

/// In decibels, between two `[frames, bins]` of log-mel features that are not empty.
pub(super) fn distortion(first: &[f32], second: &[f32], bins: usize) -> f64 {
    let [first, second] = [first, second].map(|features| cepstra(features, bins));
    // A diagonal move counts twice, so that every path has the same length (Sakoe and Chiba 1978).
    let mut costs = vec![f32::INFINITY; second.len()];
    for (row, a) in first.iter().enumerate() {
        let (mut diagonal, mut left) = (if row == 0 { 0.0 } else { f32::INFINITY }, f32::INFINITY);
        for (cost, b) in costs.iter_mut().zip(&second) {
            let distance = a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum::<f32>().sqrt();
            left = (diagonal + distance).min(left).min(*cost) + distance;
            diagonal = std::mem::replace(cost, left);
        }
    }
    f64::from(10.0 / LN_10 * SQRT_2 * costs[second.len() - 1]) / (first.len() + second.len()) as f64
}

#[cfg(test)]
mod tests {
    use otolith_audio::augment::change_tempo;

    use super::*;

    #[test]
    fn pace_and_level_cost_nothing_and_a_ripple_costs_its_root_mean_square() {
        let mut rng = fastrand::Rng::with_seed(0);
        let features: Vec<_> = (0..7 * 40).map(|_| 10.0 * rng.f32()).collect();
        let louder: Vec<_> = change_tempo(&features, 40, 0.6).iter().map(|value| value + 3.0).collect();
        assert!(distortion(&features, &louder, 40) < 1e-4);
        // A cosine that peaks at 2 dB has a root mean square of √2.
        let ripple = |place: usize| 0.2 * LN_10 * (PI * 3.0 * ((place % 40) as f32 + 0.5) / 40.0).cos();
        let rippled: Vec<_> =
            features.iter().enumerate().map(|(place, value)| value + ripple(place)).collect();
        assert!((distortion(&features, &rippled, 40) - 2f64.sqrt()).abs() < 1e-3);
    }
}
