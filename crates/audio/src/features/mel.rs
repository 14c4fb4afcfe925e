//! Triangular filters on the two mel scales in common use.

use std::ops::Range;

use super::vector::dot;
use crate::augment::add_scaled;

const KNEE_HZ: f64 = 1000.0;
const KNEE_MEL: f64 = 15.0;

#[derive(Clone)]
pub(super) struct Filter {
    /// The index of the first frequency that has a weight.
    pub first: usize,
    pub weights: Vec<f32>,
}

impl Filter {
    /// Whether it falls between two frequencies, and so passes nothing.
    pub fn is_blank(&self) -> bool {
        self.weights.iter().all(|weight| *weight == 0.0)
    }

    /// The weighted sum of a spectrum.
    #[inline]
    pub fn apply(&self, spectrum: &[f32]) -> f32 {
        dot(&self.weights, &spectrum[self.first..][..self.weights.len()])
    }

    /// The transpose of [`Self::apply`]: adds `value` times the weights to a spectrum.
    #[inline]
    pub fn spread(&self, value: f32, spectrum: &mut [f32]) {
        add_scaled(&mut spectrum[self.first..], &self.weights, value);
    }
}

#[derive(Clone, Copy)]
pub(super) enum Scale {
    /// Linear to 1 kHz and logarithmic above. Triangles are straight in hertz and of equal area.
    Slaney,
    /// HTK's, which Kaldi uses. Triangles are straight in mels and of equal height.
    Htk,
}

impl Scale {
    /// `bins` filters that divide the `band`, in hertz, evenly on this scale.
    pub fn filters(self, rate: u32, fft: usize, bins: usize, band: Range<f64>) -> Vec<Filter> {
        let (bottom, top) = (self.to_mel(band.start), self.to_mel(band.end));
        let edge = |index| self.to_hz(bottom + (top - bottom) * index as f64 / (bins + 1) as f64);
        let edges: Vec<_> = (0..bins + 2).map(edge).collect();
        let spacing = f64::from(rate) / fft as f64;
        let filters = edges.array_windows().map(|&corners @ [low, _, high]| {
            let (first, last) = ((low / spacing).ceil() as usize, ((high / spacing) as usize).min(fft / 2));
            let weights = (first..=last).map(|index| self.weight(index as f64 * spacing, corners) as f32);
            Filter { first, weights: weights.collect() }
        });
        filters.collect()
    }

    fn weight(self, hz: f64, corners: [f64; 3]) -> f64 {
        let triangle = |at: f64, [low, centre, high]: [f64; 3]| {
            ((at - low) / (centre - low)).min((high - at) / (high - centre)).max(0.0)
        };
        match self {
            Self::Slaney => triangle(hz, corners) * 2.0 / (corners[2] - corners[0]),
            Self::Htk => triangle(self.to_mel(hz), corners.map(|corner| self.to_mel(corner))),
        }
    }

    fn to_mel(self, hz: f64) -> f64 {
        match self {
            Self::Slaney if hz < KNEE_HZ => hz / KNEE_HZ * KNEE_MEL,
            Self::Slaney => KNEE_MEL + (hz / KNEE_HZ).ln() / slaney_step(),
            Self::Htk => 1127.0 * (hz / 700.0).ln_1p(),
        }
    }

    fn to_hz(self, mel: f64) -> f64 {
        match self {
            Self::Slaney if mel < KNEE_MEL => mel / KNEE_MEL * KNEE_HZ,
            Self::Slaney => KNEE_HZ * ((mel - KNEE_MEL) * slaney_step()).exp(),
            Self::Htk => 700.0 * (mel / 1127.0).exp_m1(),
        }
    }
}

/// The logarithm of the ratio between frequencies one mel apart, above the knee.
fn slaney_step() -> f64 {
    6.4f64.ln() / 27.0
}
