//! Evidence for masks that depends on neither the order of the microphones nor their places.
//!
//! It is found from the input alone, so it carries no gradient.

use std::f32::consts::TAU;

use burn::prelude::*;
use otolith_nn::{CuedMask, HostMatrix, Spectra};

use super::contrast::contrasts;
use super::masks::{LEAST_POWER, Source, mean_of_microphones};

/// Power below this share of a bin's mean is all alike, so that digital silence does not set the scale.
const FLOOR: f32 = 1e-4;
/// Takes natural logarithms of power to a deviation of about 1.
const LEVEL_SCALE: f32 = 0.5;

pub(super) struct Cues {
    /// `[frames, bins]` each: how far a point's log power is above its bin's mean, then its
    /// [`contrasts`].
    pub points: Vec<HostMatrix>,
    /// `[microphones, 1]`: how much each one's loudness varies, which noise and reverberation lessen (Wolf and
    /// Nadeu 2014).
    pub clarity: Tensor<2>,
    summary: Tensor<2>,
}

impl Cues {
    /// `bin_hz` is the distance between bins.
    pub fn new(spectra: &Spectra, talkers: usize, bin_hz: f32) -> Self {
        let (power, device) = (spectra.power(), spectra.parts().device());
        let loudness = power.clone().sum_dim(2).flatten::<2>(1, 2).powf_scalar(1.0 / 3.0);
        let clarity = loudness.clone().var_bias(1).sqrt() / (loudness.mean_dim(1) + LEAST_POWER);

        let power = mean_of_microphones(power);
        let power = power.clone() + (power.mean_dim(0) * FLOOR + LEAST_POWER);
        let logarithms = power.clone().log();
        let usual = logarithms.clone().mean_dim(0);
        // Only a point that stands out from its bin says much about a direction.
        let salience = HostMatrix::new(power.clone() / (power + usual.clone().exp()));
        let mut points = vec![HostMatrix::new((logarithms - usual) * LEVEL_SCALE)];
        points.extend(contrasts(spectra, &salience, count_contrasts(talkers), bin_hz));
        Self { summary: summarize(&points, &salience).to_device(&device), points, clarity }
    }

    /// `[frames, width]`: each cue's mean in each band, which is what a network reads.
    pub fn summary(&self) -> Tensor<2> {
        self.summary.clone()
    }

    /// The width of a [summary](Self::summary).
    pub fn width(talkers: usize, bins: usize) -> usize {
        (1 + count_contrasts(talkers)) * bins.div_ceil(CuedMask::BAND)
    }

    /// The bias and the cues' weights that a source's mask starts from. One talker is what is loud, several lie
    /// evenly round the contrasts, and an even mask makes dereverberation the blind one.
    pub fn first_guess(source: Source, talkers: usize) -> Vec<f32> {
        let mut guess = match source {
            Source::Dry => vec![],
            Source::Talker(_) if talkers == 1 => vec![-1.0, 2.0, 0.5],
            Source::Noise if talkers == 1 => vec![1.0, -2.0, -0.5],
            Source::Talker(talker) => {
                let (sine, cosine) = (TAU * talker as f32 / talkers as f32).sin_cos();
                vec![0.0, 0.0, 2.5 * cosine, 2.5 * sine]
            }
            Source::Noise => vec![0.0, -2.0],
        };
        guess.resize(2 + count_contrasts(talkers), 0.0);
        guess
    }
}

/// One talker still has the noise to be told from.
fn count_contrasts(talkers: usize) -> usize {
    talkers.max(2) - 1
}

fn summarize(points: &[HostMatrix], salience: &HostMatrix) -> HostMatrix {
    const BAND: usize = CuedMask::BAND;
    let mut means = Vec::new();
    for (frame, salience) in salience.rows().enumerate() {
        means.extend(points[0].row(frame).chunks(BAND).map(|band| band.iter().sum::<f32>() / BAND as f32));
        for contrast in &points[1..] {
            let bands = contrast.row(frame).chunks(BAND).zip(salience.chunks(BAND));
            means.extend(bands.map(|(band, weights)| {
                band.iter().zip(weights).map(|(value, weight)| value * weight).sum::<f32>() / BAND as f32
            }));
        }
    }
    HostMatrix::from_values(means, points.len() * salience.columns().div_ceil(BAND))
}
