//! A complex angular central Gaussian mixture (Ito et al. 2016) whose weights vary with time and are shared by
//! all frequencies, which keeps a class the same source in every bin.

use otolith_kernels::{Cpu, Directions};
use otolith_nn::Spectra;
use rayon::prelude::*;

use crate::bands::{BINS, Points};
use crate::signature::{Signature, Surroundings, place};

/// Any class can come back in any frame.
const LEAST_PRIOR: f32 = 1e-3;
/// The steps for a band whose priors are already known.
const GUIDED_STEPS: usize = 4;

/// A band, and each class's share of its points.
pub(super) struct Band {
    pub spectra: Spectra,
    pub directions: Directions,
    /// `[classes, frames]`
    shares: Vec<[f32; BINS]>,
    distances: Vec<[f32; BINS]>,
}

impl Band {
    pub fn new(spectra: Spectra) -> Self {
        Self { directions: spectra.directions(), spectra, shares: Vec::new(), distances: Vec::new() }
    }

    pub fn frames(&self) -> usize {
        self.spectra.dims()[1]
    }

    pub fn shares(&self, class: usize) -> &Points {
        &self.shares[class * self.frames()..][..self.frames()]
    }

    fn restart(&mut self, priors: &[f32]) {
        self.shares = priors.iter().map(|prior| [*prior; BINS]).collect();
        self.distances = vec![[1.0; BINS]; priors.len()];
    }

    fn refine(&mut self, priors: &[f32]) {
        self.directions.refine(Cpu::current(), priors, &mut self.shares, &mut self.distances);
    }
}

/// The lowest bands of a block, which settle who speaks when.
pub(super) struct Mixture {
    bands: Vec<Band>,
    /// Those from here on are telling.
    first_telling: usize,
    surroundings: Vec<Surroundings>,
    /// `[classes, frames]`
    priors: Vec<f32>,
}

impl Mixture {
    pub fn new(bands: Vec<Band>, first_telling: usize) -> Self {
        let surroundings =
            bands[first_telling..].par_iter().map(|band| Surroundings::of(&band.spectra)).collect();
        Self { bands, first_telling, surroundings, priors: Vec::new() }
    }

    pub fn bands(&self) -> &[Band] {
        &self.bands
    }

    pub fn telling(&self) -> &[Band] {
        &self.bands[self.first_telling..]
    }

    pub fn channels(&self) -> usize {
        self.bands[0].spectra.dims()[0]
    }

    pub fn classes(&self) -> usize {
        self.priors.len() / self.bands[0].frames()
    }

    /// A class's share of each frame.
    pub fn activity(&self, class: usize) -> &[f32] {
        let frames = self.bands[0].frames();
        &self.priors[class * frames..][..frames]
    }

    /// Starts afresh from `[classes, frames]` priors.
    pub fn fit(&mut self, priors: Vec<f32>, steps: usize) {
        self.priors = priors;
        self.bands.iter_mut().for_each(|band| band.restart(&self.priors));
        for _ in 0..steps {
            self.bands.par_iter_mut().for_each(|band| band.refine(&self.priors));
            let telling = &self.bands[self.first_telling..];
            for (point, prior) in self.priors.iter_mut().enumerate() {
                let sums = telling.iter().fold([0.0; BINS], |sums, band| {
                    std::array::from_fn(|bin| sums[bin] + band.shares[point][bin])
                });
                *prior = sums.iter().sum::<f32>() / (telling.len() * BINS) as f32 + LEAST_PRIOR;
            }
        }
    }

    /// Starts afresh with one class for each group of the present ones. An empty group starts as diffuse sound.
    pub fn regroup(&mut self, groups: &[Vec<usize>], steps: usize) {
        let frames = 0..self.bands[0].frames();
        let priors = groups.iter().flat_map(|group| {
            frames
                .clone()
                .map(|frame| group.iter().fold(LEAST_PRIOR, |sum, class| sum + self.activity(*class)[frame]))
        });
        self.fit(priors.collect(), steps);
    }

    /// Fits another band to these classes.
    pub fn guide(&self, mut band: Band) -> Band {
        band.restart(&self.priors);
        (0..GUIDED_STEPS).for_each(|_| band.refine(&self.priors));
        band
    }

    /// Where each class is.
    pub fn signatures(&self) -> Vec<Signature> {
        let sign = |class| {
            let places: Vec<_> =
                self.telling().par_iter().map(|band| place(&band.spectra, band.shares(class))).collect();
            Signature::new(self.surroundings.iter().zip(&places))
        };
        (0..self.classes()).into_par_iter().map(sign).collect()
    }
}
