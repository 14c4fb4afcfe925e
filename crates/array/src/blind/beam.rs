//! From a class's masks to its voice.
//!
//! A plain MVDR beam gives the talker's power. That drives WPE far better than the mixture's power does, and
//! weights a second MVDR toward the moments when the talker is quiet. Together these are a convolutional
//! beamformer in factored form (Nakatani and Kinoshita 2019; Boeddeker et al. 2020).

use burn::prelude::*;
use otolith_nn::{Matrices, Spectra};
use rayon::prelude::*;

use super::mixture::{Band, Mixture};
use crate::bands::{BINS, Points, map, power, tensor, zip};
use crate::{Mvdr, Wpe};

/// The earlier values, over all microphones, that predict a point.
const PREDICTORS: usize = 64;
/// In frames. Sound that arrives sooner than this helps a recogniser, and stays.
const DELAY: usize = 2;
/// The least power that a point is weighted by, as a share of its bin's mean.
const POWER_FLOOR: f32 = 3e-3;
/// The least share of a beam's power that is taken for the talker's.
const MASK_FLOOR: f32 = 0.2;
/// Every point counts a little as noise, so that there always is some.
const LEAST_NOISE: f32 = 1e-3;

/// A class's beamformers in a mixture's bands, and its best reference microphone.
pub(super) struct Aim {
    pub beamformers: Vec<Mvdr>,
    /// 1 for that microphone.
    pub reference: Tensor<1>,
}

impl Aim {
    pub fn new(mixture: &Mixture, class: usize) -> Self {
        let bands = mixture.bands().par_iter().map(|band| {
            let [target, noise] = covariances(band, class);
            let mvdr = Mvdr::new(&target, &noise);
            let passed = Tensor::stack::<2>(vec![mvdr.passed_power(&target), mvdr.passed_power(&noise)], 0);
            (mvdr, passed)
        });
        let (beamformers, passed): (Vec<_>, Vec<_>) = bands.unzip();
        let passed = passed.into_iter().reduce(|a, b| a + b).expect("a band").into_data();
        let passed = passed.as_slice::<f64>().expect("powers are f64");
        let (target, noise) = passed.split_at(passed.len() / 2);
        let ratio = |microphone: usize| target[microphone] / (noise[microphone] + f64::MIN_POSITIVE);
        let best = (0..target.len()).max_by(|a, b| ratio(*a).total_cmp(&ratio(*b)));
        let reference: Vec<_> =
            (0..target.len()).map(|microphone| f32::from(Some(microphone) == best)).collect();
        Self { beamformers, reference: Tensor::from_floats(&reference[..], &Device::flex()) }
    }
}

/// A class's voice in a band. Given the band's `wet` spectra, it dereverberates them anew.
pub(super) fn extract(wet: Option<&Spectra>, band: &Band, class: usize, reference: &Tensor<1>) -> Spectra {
    let ([target, noise], shares) = (covariances(band, class), band.shares(class));
    let rough = Mvdr::new(&target, &noise).apply(&band.spectra, reference.clone());
    let power = zip(&power(&rough), shares, |power, share| power * share.max(MASK_FLOOR));
    let spectra = wet.map_or_else(|| band.spectra.clone(), |wet| dry(wet, &power, PREDICTORS));
    let noise = zip(&weights(&power), shares, |weight, share| weight * (1.0 + LEAST_NOISE - share));
    let [target, noise] = [shares.into(), noise].map(|weights| spectra.covariance(&[0], tensor(weights)));
    Mvdr::new(&target, &noise).apply(&spectra, reference.clone())
}

/// One step of WPE, for a sound of this power.
pub(super) fn dry(wet: &Spectra, power: &Points, predictors: usize) -> Spectra {
    let wpe = Wpe::for_size(wet, predictors, DELAY);
    wpe.map_or_else(|| wet.clone(), |wpe| wpe.apply_weighted(wet, tensor(weights(power))))
}

/// Those of a class, and of all else.
fn covariances(band: &Band, class: usize) -> [Matrices; 2] {
    let shares = band.shares(class);
    [shares.into(), map(shares, |share| 1.0 + LEAST_NOISE - share)]
        .map(|mask| band.spectra.covariance(&[0], tensor(mask)))
}

/// One over the power around each point, where a bin's mean power is about 1.
fn weights(power: &Points) -> Vec<[f32; BINS]> {
    let sum = |frames: &Points| {
        frames.iter().fold([0.0; BINS], |sums, frame| std::array::from_fn(|bin| sums[bin] + frame[bin]))
    };
    let means = sum(power).map(|total| total / power.len() as f32 + 1e-30);
    let weigh = |frame: usize| {
        let near = sum(&power[frame.saturating_sub(1)..power.len().min(frame + 2)]);
        std::array::from_fn(|bin| (near[bin] / 3.0 / means[bin] + POWER_FLOOR).recip())
    };
    (0..power.len()).map(weigh).collect()
}
