//! Complex linear algebra in every frequency bin, for microphone arrays.
//!
//! Sums and solves are in f64: closely spaced microphones hear nearly the same at low frequencies, and
//! all that tells directions apart is in the last digits. Each vector lane holds one bin. These kernels
//! stay on the calling thread, since callers share out bands or utterances.

mod cholesky;
mod directions;
mod lanes;
mod products;

pub use self::directions::Directions;
use self::lanes::{BINS, Complex, Rows, gather_reals, scatter_reals};
use self::products::{combine, correlate};
use crate::Cpu;

/// A matrix for each bin, as `[2, rows, columns, bins]`: the real parts, then the imaginary ones.
#[derive(Clone, Copy)]
pub struct Planes<'a, T> {
    /// Every value.
    pub values: &'a [T],
    /// `[rows, columns, bins]`. The rows of a spectrogram are channels, and its columns are frames.
    pub shape: [usize; 3],
}

/// Copies of a spectrogram one above another, each delayed by some frames, with silence shifted in.
#[derive(Clone, Copy)]
pub struct Stack<'a> {
    /// `[2, channels, frames, bins]`
    pub spectra: Planes<'a, f32>,
    /// The delay of each copy.
    pub lags: &'a [usize],
}

impl Stack<'_> {
    /// `sum_t weight_t x_t x_t^H` as `[2, rows, rows, bins]`, for `[frames, bins]` weights.
    pub fn covariance(self, cpu: Cpu, weights: &[f32]) -> Vec<f64> {
        let ([_, frames, bins], size) = (self.spectra.shape, self.rows());
        let (mut out, mut sums) = (vec![0.0; 2 * size * size * bins], Rows::zeros(size, size));
        self.for_each_group(cpu, |first, rows| {
            dispatch!(cpu, |isa| {
                let weights = gather_reals(weights, [frames, bins], first);
                correlate(isa, rows, None, Some(&weights), &mut sums);
                sums.scatter(&mut out, bins, first);
            })
        });
        out
    }

    /// `sum_t x_t y_t^H` as `[2, rows, other's channels, bins]`.
    pub fn correlation(self, cpu: Cpu, other: Planes<f32>) -> Vec<f64> {
        let ([channels, _, bins], size) = (other.shape, self.rows());
        let (mut out, mut sums) = (vec![0.0; 2 * size * channels * bins], Rows::zeros(size, channels));
        let mut right = Rows::zeros(channels, other.shape[1]);
        self.for_each_group(cpu, |first, rows| {
            dispatch!(cpu, |isa| {
                right.gather(other, first);
                correlate(isa, rows, Some(&right.all()), None, &mut sums);
                sums.scatter(&mut out, bins, first);
            })
        });
        out
    }

    /// `G^H x_t` as `[2, outputs, frames, bins]`, for `[2, rows, outputs, bins]` filters.
    pub fn filter(self, cpu: Cpu, filters: Planes<f64>) -> Vec<f32> {
        let [_, frames, bins] = self.spectra.shape;
        let mut out = vec![0.0; 2 * filters.shape[1] * frames * bins];
        self.for_each_filtered(cpu, filters, |first, _, filtered| {
            dispatch!(cpu, |_| filtered.scatter(&mut out, bins, first))
        });
        out
    }

    /// The real part of `x_t^H A x_t` as `[frames, bins]`, for `[2, rows, rows, bins]` matrices.
    pub fn quadratic_forms(self, cpu: Cpu, matrices: Planes<f64>) -> Vec<f32> {
        let [_, frames, bins] = self.spectra.shape;
        let mut out = vec![0.0; frames * bins];
        self.for_each_filtered(cpu, matrices, |first, rows, filtered| {
            dispatch!(cpu, |_| {
                let (mut sums, filtered) = (vec![Complex::ZERO.re; frames], filtered.all());
                // With frames innermost, the compiler would put a frame in each lane, by slow gathers.
                for (frame, sum) in sums.iter_mut().enumerate() {
                    for (x, y) in rows.iter().zip(&filtered) {
                        *sum = *sum + (x[frame].re * y[frame].re + x[frame].im * y[frame].im);
                    }
                }
                scatter_reals(&sums, &mut out, bins, first);
            })
        });
        out
    }

    fn rows(self) -> usize {
        self.lags.len() * self.spectra.shape[0]
    }

    /// Calls `f` with the first bin of each vector of bins, and its rows.
    fn for_each_group(self, cpu: Cpu, mut f: impl FnMut(usize, &[&[Complex]])) {
        let [channels, frames, bins] = self.spectra.shape;
        let silence = self.lags.iter().copied().max().unwrap_or(0);
        let mut group = Rows::zeros(channels, silence + frames);
        for first in (0..bins).step_by(BINS) {
            dispatch!(cpu, |_| group.gather(self.spectra, first));
            let delayed = |lag| group.all().into_iter().map(move |row| &row[silence - lag..][..frames]);
            f(first, &self.lags.iter().flat_map(delayed).collect::<Vec<_>>());
        }
    }

    fn for_each_filtered(
        self,
        cpu: Cpu,
        filters: Planes<f64>,
        mut f: impl FnMut(usize, &[&[Complex]], &Rows),
    ) {
        let [inputs, outputs, _] = filters.shape;
        assert_eq!(inputs, self.rows());
        let (mut own, mut filtered) =
            (Rows::zeros(inputs, outputs), Rows::zeros(outputs, self.spectra.shape[1]));
        self.for_each_group(cpu, |first, rows| {
            dispatch!(cpu, |isa| {
                own.gather(filters, first);
                combine(isa, &own, rows, &mut filtered);
            });
            f(first, rows, &filtered);
        });
    }
}

/// Added to every diagonal, so that a matrix of zeros has an inverse.
pub const LEAST_LOADING: f64 = 1e-30;

/// Solves `(A + loading * mean(diag A) * I) X = B` for positive semidefinite `A`.
pub fn solve(cpu: Cpu, a: Planes<f64>, b: Planes<f64>, loading: f64) -> Vec<f64> {
    let [size, columns, bins] = b.shape;
    let (mut factor, mut unknowns) = (Rows::zeros(size, size), Rows::zeros(size, columns));
    let mut out = vec![0.0; b.values.len()];
    for first in (0..bins).step_by(BINS) {
        dispatch!(cpu, |isa| {
            factor.gather(a, first);
            unknowns.gather(b, first);
            cholesky::factorize(isa, &mut factor, loading);
            cholesky::divide(isa, &factor, &mut unknowns);
            cholesky::divide_by_adjoint(isa, &factor, &mut unknowns);
            unknowns.scatter(&mut out, bins, first);
        });
    }
    out
}
