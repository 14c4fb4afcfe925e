//! Seeded inputs, and comparisons.

use std::fmt::Debug;

use otolith_kernels::{Cpu, Matrix, Precision};

pub struct Random(fastrand::Rng);

impl Random {
    pub fn new() -> Self {
        Self(fastrand::Rng::with_seed(7))
    }

    /// Values between `-limit` and `limit`.
    pub fn values(&mut self, count: usize, limit: f32) -> Vec<f32> {
        (0..count).map(|_| (2.0 * self.0.f32() - 1.0) * limit).collect()
    }
}

pub fn targets() -> impl Iterator<Item = (Cpu, Precision)> {
    Cpu::available().into_iter().flat_map(|cpu| Precision::ALL.map(|precision| (cpu, precision)))
}

pub const EXACT: f64 = 2e-5;

pub fn tolerance(precision: Precision) -> f64 {
    match precision {
        Precision::Int8 => 3e-2,
        Precision::Bf16 => 1.5e-2,
        Precision::F32 => EXACT,
    }
}

/// Bounds each error, as a share of the largest expected value or of one.
#[track_caller]
pub fn assert_close(got: &[f32], expected: &[f64], tolerance: f64, case: impl Debug) {
    assert_eq!(got.len(), expected.len(), "{case:?}");
    let limit = tolerance * expected.iter().fold(1.0, |max, x| x.abs().max(max));
    for (index, (got, expected)) in got.iter().zip(expected).enumerate() {
        assert!((f64::from(*got) - expected).abs() <= limit, "{case:?}: [{index}] is {got}, not {expected}");
    }
}

/// Applies `f` to each sequence alone, and joins the results.
pub fn each_sequence<T>(x: Matrix, lengths: &[usize], f: impl Fn(Matrix) -> Vec<T>) -> Vec<T> {
    let mut end = 0;
    let results = lengths.iter().flat_map(|length| {
        end += length;
        f(x.slice(end - length..end, 0..x.columns()))
    });
    results.collect()
}

/// Checks a kernel against the reference for one sequence, and that batching changes no bit.
#[track_caller]
pub fn check_batch(
    (x, lengths): (Matrix, &[usize]),
    kernel: impl Fn(Matrix, &[usize]) -> Vec<f32>,
    expected: &[f64],
    tolerance: f64,
    case: impl Debug,
) {
    let together = kernel(x, lengths);
    assert_close(&together, expected, tolerance, &case);
    let alone = each_sequence(x, lengths, |x| kernel(x, &[x.rows()]));
    assert!(alone.iter().map(|x| x.to_bits()).eq(together.iter().map(|x| x.to_bits())), "{case:?}");
}
