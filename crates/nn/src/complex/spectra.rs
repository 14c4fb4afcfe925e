//! Spectrograms of several channels.

use std::ops::Range;

use burn::prelude::*;
use burn::tensor::DType;
use otolith_kernels::{Cpu, Directions, Stack};

use super::{Host, Matrices, adjoint, product, split, tensor};
use crate::Form;
use crate::tape::record_tensors;

/// The short-time spectra of some channels, in f32.
///
/// Where a method takes `lags`, `x_t` is the channels at frame `t - lags[0]`, then those at `t - lags[1]`, and
/// so on, with silence before the first frame. `&[0]` is the channels as they are.
#[derive(Clone, Debug)]
pub struct Spectra {
    /// `[2, channels, frames, bins]`
    parts: Tensor<4>,
    composed: bool,
}

impl Spectra {
    /// Takes `[2, channels, frames, bins]`, with at least one of each.
    pub fn new(parts: Tensor<4>, form: &Form) -> Self {
        Self { parts, composed: matches!(form, Form::Composed(_)) }
    }

    /// Other values, in the same form.
    pub fn with_parts(&self, parts: Tensor<4>) -> Self {
        Self { parts, composed: self.composed }
    }

    /// `[2, channels, frames, bins]`: real parts, then imaginary ones.
    pub fn parts(&self) -> Tensor<4> {
        self.parts.clone()
    }

    /// `[channels, frames, bins]`
    pub fn dims(&self) -> [usize; 3] {
        let [_, channels, frames, bins] = self.parts.dims();
        [channels, frames, bins]
    }

    /// Some of the channels.
    pub fn channels(&self, range: Range<usize>) -> Self {
        self.with_parts(self.parts().narrow(1, range.start, range.len()))
    }

    /// The squared magnitudes, as `[channels, frames, bins]`.
    pub fn power(&self) -> Tensor<3> {
        let [re, im] = split(self.parts() * self.parts());
        (re + im).reshape(self.dims())
    }

    /// Where the sound of each point comes from, for at most [`Directions::BINS`] bins. It carries no gradient.
    pub fn directions(&self) -> Directions {
        Directions::new(Cpu::current(), Host::of(&self.parts().to_device(&Device::flex())).planes())
    }

    /// `sum_t weight_t x_t x_t^H`, for `[frames, bins]` weights.
    pub fn covariance(&self, lags: &[usize], weights: Tensor<2>) -> Matrices {
        let [channels, frames, bins] = self.dims();
        let (weights, size) = (weights.reshape([1, 1, frames, bins]), channels * lags.len());
        if self.composed {
            let stacked = self.stacked(lags).cast(DType::F64);
            return self.matrices(product(stacked.clone() * weights.cast(DType::F64), adjoint(stacked)));
        }
        let (x, lags) = self.kernel_input(lags);
        let (spectra, host_weights) = (Host::of(&x), Host::of(&weights));
        let sums = Stack { spectra: spectra.planes(), lags: &lags }
            .covariance(Cpu::current(), host_weights.values());
        let (wanted, own_weights) =
            ([x.is_tracked(), weights.is_tracked()], weights.clone().without_autodiff());
        let backward = move |gradient: Tensor<4>| {
            let (cpu, stack) = (Cpu::current(), Stack { spectra: spectra.planes(), lags: &lags });
            let of_x = wanted[0].then(|| {
                let both_sides = Host::of(&(gradient.clone() + adjoint(gradient.clone())));
                tensor(stack.filter(cpu, both_sides.planes()), [2, size, frames, bins]) * own_weights.clone()
            });
            let of_weights = wanted[1].then(|| {
                tensor(stack.quadratic_forms(cpu, Host::of(&gradient).planes()), [1, 1, frames, bins])
            });
            [of_x, of_weights]
        };
        self.matrices(record_tensors(
            [Some(&x), Some(&weights)],
            tensor(sums, [2, size, size, bins]),
            backward,
        ))
    }

    /// `G^H x_t`: a channel for each column of the filters.
    pub fn filter(&self, lags: &[usize], filters: &Matrices) -> Self {
        let ([_, frames, bins], [size, outputs, _], filters) = (self.dims(), filters.dims(), filters.parts());
        if self.composed {
            return self
                .with_parts(product(adjoint(filters), self.stacked(lags).cast(DType::F64)).cast(DType::F32));
        }
        let (x, lags) = self.kernel_input(lags);
        let spectra = Host::of(&x);
        let filtered = Stack { spectra: spectra.planes(), lags: &lags }
            .filter(Cpu::current(), Host::of(&filters).planes());
        let (wanted, own_filters) =
            ([x.is_tracked(), filters.is_tracked()], filters.clone().without_autodiff());
        let backward = move |gradient: Tensor<4>| {
            let (cpu, gradient) = (Cpu::current(), Host::of(&gradient));
            let of_x = wanted[0].then(|| {
                let (stack, back) =
                    (Stack { spectra: gradient.planes(), lags: &[0] }, adjoint(own_filters.clone()));
                tensor(stack.filter(cpu, Host::of(&back).planes()), [2, size, frames, bins])
            });
            let of_filters = wanted[1].then(|| {
                let stack = Stack { spectra: spectra.planes(), lags: &lags };
                tensor(stack.correlation(cpu, gradient.planes()), [2, size, outputs, bins])
            });
            [of_x, of_filters]
        };
        self.with_parts(record_tensors(
            [Some(&x), Some(&filters)],
            tensor(filtered, [2, outputs, frames, bins]),
            backward,
        ))
    }

    /// What is left of each frame after the best prediction of it from `x_t`, by least squares with `[frames, bins]`
    /// weights. `loading` is that of [`Matrices::solve`].
    pub fn unpredicted(&self, lags: &[usize], weights: Tensor<2>, loading: f64) -> Self {
        // Where only the weights need a gradient, it has a form that costs far less than retracing each step.
        let is_direct = !self.composed && !self.parts.is_tracked();
        let [channels, frames, bins] = self.dims();
        let (present, past) = (0..channels, channels..channels * (1 + lags.len()));
        let own_weights = if is_direct { weights.clone().without_autodiff() } else { weights.clone() };
        let covariance = self.covariance(&[&[0], lags].concat(), own_weights);
        let square = covariance.block(past.clone(), past.clone());
        let rest = self.parts()
            - self.filter(lags, &square.solve(&covariance.block(past, present), loading)).parts();
        if !is_direct {
            return self.with_parts(rest);
        }
        let (spectra, lags, errors) = (self.clone(), lags.to_vec(), rest.clone());
        let backward = move |gradient: Tensor<4>| {
            let (x, shape) = (Host::of(&spectra.parts), [2, channels * lags.len(), channels, bins]);
            let sums = Stack { spectra: x.planes(), lags: &lags }
                .correlation(Cpu::current(), Host::of(&gradient).planes());
            let predicted =
                spectra.filter(&lags, &square.solve(&square.with_parts(tensor(sums, shape)), loading));
            [Some(-(predicted.parts() * errors.clone()).reshape([1, 2 * channels, frames, bins]).sum_dim(1))]
        };
        self.with_parts(record_tensors([Some(&weights.reshape([1, 1, frames, bins]))], rest, backward))
    }

    fn matrices(&self, parts: Tensor<4>) -> Matrices {
        Matrices { parts, composed: self.composed }
    }

    /// The kernels delay as they read, unless a gradient has to find its way back through the delays.
    fn kernel_input(&self, lags: &[usize]) -> (Tensor<4>, Vec<usize>) {
        if self.parts.is_tracked() { (self.stacked(lags), vec![0]) } else { (self.parts(), lags.into()) }
    }

    /// `[2, lags * channels, frames, bins]`
    fn stacked(&self, lags: &[usize]) -> Tensor<4> {
        let ([channels, frames, bins], longest) = (self.dims(), lags.iter().copied().max().unwrap_or(0));
        if lags == [0] {
            return self.parts();
        }
        let silence = Tensor::zeros([2, channels, longest, bins], &self.parts.device());
        let padded = Tensor::cat(vec![silence, self.parts()], 2);
        Tensor::cat(lags.iter().map(|lag| padded.clone().narrow(2, longest - lag, frames)).collect(), 1)
    }
}
