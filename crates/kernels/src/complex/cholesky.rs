//! Solves with positive semidefinite matrices, through `A = L L^H`.

use rten_simd::Isa;

use super::LEAST_LOADING;
use super::lanes::{Complex, Real, Rows};

/// Loads the diagonal with a share of its mean, and leaves `L` in the lower triangle, with the
/// reciprocals of its diagonal.
#[inline(always)]
pub(super) fn factorize<I: Isa>(isa: I, matrix: &mut Rows, loading: f64) {
    let (size, mut trace) = (matrix.rows, Real::splat(0.0));
    for row in 0..size {
        trace = trace + matrix[[row, row]].re;
    }
    let load = trace.map(|trace| trace * loading / size as f64 + LEAST_LOADING);
    // Column by column, since the sums of one column do not wait for each other.
    for column in 0..size {
        for row in column..size {
            let mut rest = matrix[[row, column]];
            let [own, pivot] = [row, column].map(|row| &matrix.values[row * size..][..column]);
            for (own, pivot) in own.iter().zip(pivot) {
                rest = rest.plus_product(isa, -*own, *pivot);
            }
            matrix[[row, column]] = if row == column {
                // Only rounding can take a pivot below the load.
                Complex {
                    re: rest.re.zip(load, |rest, load| (rest.max(0.0) + load).sqrt().recip()),
                    ..Complex::ZERO
                }
            } else {
                rest.scaled(matrix[[column, column]].re)
            };
        }
    }
}

/// Replaces `B` by `L^-1 B`.
#[inline(always)]
pub(super) fn divide<I: Isa>(isa: I, factor: &Rows, b: &mut Rows) {
    for row in 0..b.rows {
        for column in 0..b.columns {
            let mut rest = b[[row, column]];
            for known in 0..row {
                rest = rest.plus_product(isa, b[[known, column]], -factor[[row, known]].conj());
            }
            b[[row, column]] = rest.scaled(factor[[row, row]].re);
        }
    }
}

/// Replaces `B` by `L^-H B`.
#[inline(always)]
pub(super) fn divide_by_adjoint<I: Isa>(isa: I, factor: &Rows, b: &mut Rows) {
    for row in (0..b.rows).rev() {
        for column in 0..b.columns {
            let mut rest = b[[row, column]];
            for known in row + 1..b.rows {
                rest = rest.plus_product(isa, b[[known, column]], -factor[[known, row]]);
            }
            b[[row, column]] = rest.scaled(factor[[row, row]].re);
        }
    }
}
