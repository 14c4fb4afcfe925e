//! Spectra cut into narrow bands. A band fits in a core's cache, and most of the work on it needs no other.

use burn::prelude::*;
use otolith_audio::Stft;
use otolith_kernels::Directions;
use otolith_nn::{Form, HostMatrix, Precision, Spectra};
use rayon::prelude::*;

use crate::analyze;

/// A frame is four hops. It must hold a room's early reflections, or one talker would seem to be in many places.
pub(crate) const HOP_SECONDS: f64 = 0.016;
/// The bins of a band.
pub(crate) const BINS: usize = Directions::BINS;
/// Where speech is strong and a small array can tell directions apart, in hertz.
const TELLING: [usize; 2] = [250, 4_000];

/// A value for each point of a band, as `[frames][bins]`.
pub(crate) type Points = [[f32; BINS]];

/// A transform whose frames overlap by three quarters.
pub(crate) struct Bands {
    stft: Stft,
    rate: usize,
}

impl Bands {
    pub fn new(rate: u32, hop_seconds: f64) -> Self {
        let hop = (hop_seconds * f64::from(rate)).round() as usize;
        Self { stft: Stft::new(4 * hop, 4 * hop, hop), rate: rate as usize }
    }

    pub fn stft(&self) -> &Stft {
        &self.stft
    }

    /// The bands that tell most about where a voice is. There is at least one.
    pub fn telling(&self) -> std::ops::Range<usize> {
        let band =
            |hertz: usize| (hertz.min(self.rate / 2) * 4 * self.stft.hop() / self.rate + BINS / 2) / BINS;
        band(TELLING[0]).min(band(TELLING[1]) - 1)..band(TELLING[1])
    }

    /// Every band, from the lowest. The last is filled up with silent bins.
    pub fn analyze(&self, channels: &[&[f32]]) -> Vec<Spectra> {
        let whole = analyze(&self.stft, channels, &Form::Fused(Precision::F32));
        let [channels, frames, bins] = whole.dims();
        let rows = HostMatrix::new(whole.parts().reshape([2 * channels * frames, bins]));
        let band = |first: usize| {
            let mut points = vec![[0.0; BINS]; 2 * channels * frames];
            for (out, row) in points.iter_mut().zip(rows.rows()) {
                match row[first..].first_chunk() {
                    Some(whole) => *out = *whole,
                    None => out[..bins - first].copy_from_slice(&row[first..]),
                }
            }
            whole.with_parts(tensor(points).reshape([2, channels, frames, BINS]))
        };
        (0..bins).into_par_iter().step_by(BINS).map(band).collect()
    }

    /// The first channel of the lowest bands, or of all.
    pub fn synthesize(&self, bands: &[Spectra], length: usize) -> Vec<f32> {
        let parts: Vec<_> = bands.iter().map(|band| points(band.channels(0..1).parts())).collect();
        let rows = self.join(&parts);
        let (real, imaginary) = rows.split_at(rows.len() / 2);
        self.stft.synthesize(real, imaginary, length)
    }

    /// `[band][row]` as `[rows, bins]`, with zeros above the last band.
    pub fn join(&self, bands: &[impl AsRef<Points>]) -> Vec<f32> {
        let bins = self.stft.bins();
        let mut rows = vec![0.0; bands[0].as_ref().len() * bins];
        for (index, row) in rows.chunks_exact_mut(bins).enumerate() {
            for (out, band) in row.chunks_mut(BINS).zip(bands) {
                out.copy_from_slice(&band.as_ref()[index][..out.len()]);
            }
        }
        rows
    }
}

/// `[frames, BINS]`
pub(crate) fn tensor(points: Vec<[f32; BINS]>) -> Tensor<2> {
    HostMatrix::from_values(points.into_flattened(), BINS).to_device(&Device::flex())
}

/// The rows of a tensor whose last dimension is a band.
pub(crate) fn points<const D: usize>(tensor: Tensor<D>) -> Vec<[f32; BINS]> {
    HostMatrix::new(tensor.reshape([-1, BINS as isize])).values().as_chunks().0.to_vec()
}

/// The mean power of a band's channels.
pub(crate) fn power(band: &Spectra) -> Vec<[f32; BINS]> {
    let [channels, frames, _] = band.dims();
    let parts = HostMatrix::new(band.parts().reshape([2 * channels, frames * BINS]));
    let mut power = vec![[0.0; BINS]; frames];
    for part in parts.rows() {
        power.as_flattened_mut().iter_mut().zip(part).for_each(|(sum, x)| *sum += x * x / channels as f32);
    }
    power
}

/// `f` of each point.
pub(crate) fn map(points: &Points, f: impl Fn(f32) -> f32) -> Vec<[f32; BINS]> {
    zip(points, points, |value, _| f(value))
}

/// `f` of each point of two bands.
pub(crate) fn zip(a: &Points, b: &Points, f: impl Fn(f32, f32) -> f32) -> Vec<[f32; BINS]> {
    a.iter().zip(b).map(|(a, b)| std::array::from_fn(|bin| f(a[bin], b[bin]))).collect()
}
