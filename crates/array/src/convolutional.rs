//! A convolutional beamformer in factored form (Nakatani and Kinoshita 2019; Boeddeker et al. 2020).
//!
//! A talker who has been found once, however roughly, has a known power. That drives WPE far better than the
//! mixture's power does, and weights an MVDR toward the moments when the talker is quiet.

use burn::prelude::*;
use otolith_nn::Spectra;
use rayon::prelude::*;

use crate::bands::{BINS, Bands, HOP_SECONDS, Points, map, power, tensor, zip};
use crate::{Mvdr, Wpe};

/// The earlier values, over all microphones, that predict a point.
pub(crate) const PREDICTORS: usize = 64;
/// In frames. Sound that arrives sooner than this helps a recogniser, and stays.
const DELAY: usize = 2;
/// The least power that a point is weighted by, as a share of its bin's mean.
const POWER_FLOOR: f32 = 3e-3;
/// Every point counts a little as noise, so that there always is some.
pub(crate) const LEAST_NOISE: f32 = 1e-3;

/// A better `voice`, from one that another front end found in `[microphone][sample]`. `reference` is each
/// microphone's share in how it should sound.
pub fn refine(
    rate: u32,
    channels: &[&[f32]],
    voice: &[f32],
    reference: &Tensor<1>,
    passes: usize,
) -> Vec<f32> {
    let bands = Bands::new(rate, HOP_SECONDS);
    // Powers must stay within reach of f32.
    let peak =
        channels.iter().copied().flatten().fold(f32::MIN_POSITIVE, |peak, sample| peak.max(sample.abs()));
    let analyze =
        |channels| bands.analyze(channels).into_iter().map(|band| band.with_parts(band.parts() / peak));
    let pairs: Vec<_> = analyze(channels).zip(analyze(std::slice::from_ref(&voice))).collect();
    let refined = pairs.into_par_iter().map(|(wet, voice)| {
        (0..passes).fold(voice, |voice, _| {
            let power = relative(&power(&voice));
            let shares = map(&power, |power| power / (power + 1.0));
            beamform(&dry(&wet, &power, PREDICTORS), &power, &shares, reference)
        })
    });
    bands
        .synthesize(&refined.collect::<Vec<_>>(), voice.len())
        .into_iter()
        .map(|sample| sample * peak)
        .collect()
}

/// One step of WPE in a band, for a sound of this power.
pub(crate) fn dry(wet: &Spectra, power: &Points, predictors: usize) -> Spectra {
    let wpe = Wpe::at_most(predictors, DELAY, wet);
    wpe.map_or_else(|| wet.clone(), |wpe| wpe.apply_weighted(wet, tensor(weights(power))))
}

/// The talker of this power and these shares of a band's points.
pub(crate) fn beamform(band: &Spectra, power: &Points, shares: &Points, reference: &Tensor<1>) -> Spectra {
    let noise = zip(&weights(power), shares, |weight, share| weight * (1.0 + LEAST_NOISE - share));
    let [target, noise] = [shares.into(), noise].map(|weights| band.covariance(&[0], tensor(weights)));
    Mvdr::new(&target, &noise).apply(band, reference.clone())
}

/// One over the power around each point.
fn weights(power: &Points) -> Vec<[f32; BINS]> {
    let power = relative(power);
    let near = |frame: usize| sum(&power[frame.saturating_sub(1)..power.len().min(frame + 2)]);
    (0..power.len()).map(|frame| near(frame).map(|sum| (sum / 3.0 + POWER_FLOOR).recip())).collect()
}

/// With a mean of 1 in each bin.
fn relative(power: &Points) -> Vec<[f32; BINS]> {
    let means = sum(power).map(|total| total / power.len() as f32 + 1e-30);
    power.iter().map(|frame| std::array::from_fn(|bin| frame[bin] / means[bin])).collect()
}

fn sum(frames: &Points) -> [f32; BINS] {
    frames.iter().fold([0.0; BINS], |sums, frame| std::array::from_fn(|bin| sums[bin] + frame[bin]))
}
