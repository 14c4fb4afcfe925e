//! The minimum variance distortionless response beamformer, in the form that needs no steering vector
//! (Souden et al. 2010).

use burn::prelude::*;
use burn::tensor::DType;
use otolith_nn::{Matrices, Spectra};

const LOADING: f64 = 1e-7;
/// Keeps a bin with no target from dividing by zero.
const LEAST_TRACE: f64 = 1e-15;

/// Filters that keep a target as one microphone hears it, and let through as little else as they can.
pub struct Mvdr {
    /// A column for each choice of that microphone.
    filters: Matrices,
}

impl Mvdr {
    /// Takes the covariances of the target and of all that is unwanted. Their scales do not matter.
    pub fn new(target: &Matrices, noise: &Matrices) -> Self {
        let ratio = noise.solve(target, LOADING);
        Self { filters: ratio.with_parts(ratio.parts() / (ratio.trace() + LEAST_TRACE)) }
    }

    /// The target as one channel. `reference` is each microphone's share in the choice, and sums to 1.
    pub fn apply(&self, spectra: &Spectra, reference: Tensor<1>) -> Spectra {
        let shares = reference.cast(DType::F64).reshape([1, 1, spectra.dims()[0], 1]);
        spectra.filter(&[0], &self.filters.with_parts((self.filters.parts() * shares).sum_dim(2)))
    }

    /// For each reference, the power that passes of a sound with these covariances, summed over the bins.
    /// The best reference has the most target for its noise (Erdogan et al. 2016).
    pub fn passed_power(&self, covariance: &Matrices) -> Tensor<1> {
        let terms = self.filters.parts() * covariance.times(&self.filters).parts();
        terms.sum_dim(3).sum_dim(1).sum_dim(0).reshape([self.filters.dims()[1]])
    }
}
