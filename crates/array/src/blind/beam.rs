//! From a class's masks to its voice.

use burn::prelude::*;
use otolith_nn::{Matrices, Spectra};
use rayon::prelude::*;

use super::mixture::{Band, Mixture};
use crate::Mvdr;
use crate::bands::{map, power, tensor, zip};
use crate::convolutional::{LEAST_NOISE, PREDICTORS, beamform, dry};

/// The least share of a beam's power that is taken for the talker's.
const MASK_FLOOR: f32 = 0.2;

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
    beamform(&spectra, &power, shares, reference)
}

/// Those of a class, and of all else.
fn covariances(band: &Band, class: usize) -> [Matrices; 2] {
    let shares = band.shares(class);
    [shares.into(), map(shares, |share| 1.0 + LEAST_NOISE - share)]
        .map(|mask| band.spectra.covariance(&[0], tensor(mask)))
}
