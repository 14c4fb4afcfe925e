//! A small complex matrix for each bin.

use std::ops::{Add, Range};

use burn::prelude::*;
use otolith_kernels::{Cpu, LEAST_LOADING, solve};

use super::{Host, adjoint, product, split, tensor};
use crate::tape::record_tensors;

/// Covariances or filters, in f64.
#[derive(Clone, Debug)]
pub struct Matrices {
    /// `[2, rows, columns, bins]`
    pub(super) parts: Tensor<4>,
    pub(super) composed: bool,
}

impl Matrices {
    /// Other values, in the same form.
    pub fn with_parts(&self, parts: Tensor<4>) -> Self {
        Self { parts, composed: self.composed }
    }

    /// `[2, rows, columns, bins]`: real parts, then imaginary ones.
    pub fn parts(&self) -> Tensor<4> {
        self.parts.clone()
    }

    /// `[rows, columns, bins]`
    pub fn dims(&self) -> [usize; 3] {
        let [_, rows, columns, bins] = self.parts.dims();
        [rows, columns, bins]
    }

    /// A part of each matrix.
    pub fn block(&self, rows: Range<usize>, columns: Range<usize>) -> Self {
        self.with_parts(self.parts().narrow(1, rows.start, rows.len()).narrow(
            2,
            columns.start,
            columns.len(),
        ))
    }

    /// The matrix product. It is not fused, and is meant for a few rows and columns.
    pub fn times(&self, other: &Self) -> Self {
        self.with_parts(product(self.parts(), other.parts()))
    }

    /// The real part of the trace, as `[1, 1, 1, bins]`.
    pub fn trace(&self) -> Tensor<4> {
        let [re, _] = split(self.parts());
        (re * self.identity()).sum_dim(1).sum_dim(2)
    }

    /// `A^-1 B`, where `A` is these covariances with `loading` times the mean of the diagonal added to it.
    /// Any `A` gives a finite result. The load carries no gradient.
    pub fn solve(&self, b: &Self, loading: f64) -> Self {
        if self.composed {
            return self.with_parts(self.eliminate(b, loading));
        }
        let (a, shape) = (Host::of(&self.parts), b.parts.dims());
        let divide = move |b: &Tensor<4>| {
            tensor(solve(Cpu::current(), a.planes(), Host::of(b).planes(), loading), shape)
        };
        let x = divide(&b.parts);
        self.with_parts(record_tensors([Some(&self.parts), Some(&b.parts)], x.clone(), move |gradient| {
            let of_b = divide(&gradient);
            [Some(product(-of_b.clone(), adjoint(x.clone()))), Some(of_b)]
        }))
    }

    /// `[1, rows, rows, 1]`
    fn identity(&self) -> Tensor<4> {
        let size = self.dims()[0];
        Tensor::<2>::eye(size, &self.parts.device()).cast(self.parts.dtype()).reshape([1, size, size, 1])
    }

    /// Gauss-Jordan elimination on the real form, which is positive definite and so needs no pivoting.
    fn eliminate(&self, b: &Self, loading: f64) -> Tensor<4> {
        let [size, columns, bins] = b.dims();
        let load = self.trace().detach() * (loading / size as f64) + LEAST_LOADING;
        let ([re, im], [b_re, b_im]) = (split(self.parts()), split(b.parts()));
        let re = re + self.identity() * load;
        let halves = [vec![re.clone(), -im.clone(), b_re], vec![im, re, b_im]];
        let mut system = Tensor::cat(halves.map(|half| Tensor::cat(half, 2)).into(), 1);
        // Each step drops the first column and moves the pivot's row to the end, so the order comes round.
        for _ in 0..2 * size {
            let width = system.dims()[2];
            let (first, rest) = (system.clone().narrow(2, 0, 1), system.narrow(2, 1, width - 1));
            let pivot = rest.clone().narrow(1, 0, 1) / first.clone().narrow(1, 0, 1);
            let others = (rest - first * pivot.clone()).narrow(1, 1, 2 * size - 1);
            system = Tensor::cat(vec![others, pivot], 1);
        }
        system.reshape([2, size, columns, bins])
    }
}

impl Add for Matrices {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.with_parts(self.parts() + other.parts)
    }
}
