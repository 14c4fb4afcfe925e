//! Numbers that hold a value for each of several bins. `rten-simd` has no f64, so these are plain
//! arrays, which become vectors where they are inlined into `dispatch!`.

use std::ops::{Add, Mul, Neg};

use rten_simd::Isa;
use rten_simd::ops::BitOps;

use super::Planes;
use crate::product::prefetch;

pub(super) const BINS: usize = 8;

#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(super) struct Real(pub [f64; BINS]);

#[derive(Clone, Copy)]
pub(super) struct Complex {
    pub re: Real,
    pub im: Real,
}

#[allow(clippy::needless_range_loop, reason = "constant indices keep the values in registers")]
impl Real {
    #[inline(always)]
    pub const fn splat(value: f64) -> Self {
        Self([value; BINS])
    }

    #[inline(always)]
    pub fn zip(mut self, other: Self, f: impl Fn(f64, f64) -> f64) -> Self {
        for lane in 0..BINS {
            self.0[lane] = f(self.0[lane], other.0[lane]);
        }
        self
    }

    #[inline(always)]
    pub fn map(self, f: impl Fn(f64) -> f64) -> Self {
        self.zip(self, |value, _| f(value))
    }

    /// `self + a * b`
    #[inline(always)]
    fn plus_product<I: Isa>(mut self, isa: I, a: Self, b: Self) -> Self {
        // Without the instruction, `mul_add` is a slow library call.
        if isa.f32().len() < 8 && !cfg!(target_arch = "aarch64") {
            return self + a * b;
        }
        for lane in 0..BINS {
            self.0[lane] = a.0[lane].mul_add(b.0[lane], self.0[lane]);
        }
        self
    }

    /// Up to [`BINS`] values from `first` on, with zeros after them.
    #[inline(always)]
    fn load<T: Float>(row: &[T], first: usize) -> Self {
        // Rows lie too far apart for the CPU to foresee that their later bins will be wanted.
        prefetch(row.as_ptr().wrapping_add(first + 3 * BINS).cast());
        let mut lanes = [0.0; BINS];
        match row[first..].first_chunk::<BINS>() {
            Some(whole) => (0..BINS).for_each(|lane| lanes[lane] = whole[lane].into()),
            None => lanes.iter_mut().zip(&row[first..]).for_each(|(lane, value)| *lane = (*value).into()),
        }
        Self(lanes)
    }

    #[inline(always)]
    fn store<T: Float>(self, row: &mut [T], first: usize) {
        match row[first..].first_chunk_mut::<BINS>() {
            Some(whole) => (0..BINS).for_each(|lane| whole[lane] = T::round(self.0[lane])),
            None => row[first..].iter_mut().zip(self.0).for_each(|(out, lane)| *out = T::round(lane)),
        }
    }
}

impl Add for Real {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        self.zip(other, |a, b| a + b)
    }
}

impl Mul for Real {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        self.zip(other, |a, b| a * b)
    }
}

impl Neg for Real {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        self.map(|value| -value)
    }
}

impl Complex {
    pub const ZERO: Self = Self { re: Real::splat(0.0), im: Real::splat(0.0) };

    /// `self + a * conj(b)`
    #[inline(always)]
    pub fn plus_product<I: Isa>(self, isa: I, a: Self, b: Self) -> Self {
        Self {
            re: self.re.plus_product(isa, a.re, b.re).plus_product(isa, a.im, b.im),
            im: self.im.plus_product(isa, a.im, b.re).plus_product(isa, -a.re, b.im),
        }
    }

    #[inline(always)]
    pub fn conj(self) -> Self {
        Self { re: self.re, im: -self.im }
    }

    #[inline(always)]
    pub fn scaled(self, factor: Real) -> Self {
        Self { re: self.re * factor, im: self.im * factor }
    }
}

impl Neg for Complex {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self { re: -self.re, im: -self.im }
    }
}

pub(super) trait Float: Copy + Into<f64> {
    fn round(value: f64) -> Self;
}

impl Float for f32 {
    #[inline(always)]
    fn round(value: f64) -> Self {
        value as Self
    }
}

impl Float for f64 {
    #[inline(always)]
    fn round(value: f64) -> Self {
        value
    }
}

/// One vector of bins of some [`Planes`].
pub(super) struct Rows {
    pub values: Vec<Complex>,
    pub rows: usize,
    pub columns: usize,
}

impl Rows {
    pub fn zeros(rows: usize, columns: usize) -> Self {
        Self { values: vec![Complex::ZERO; rows * columns], rows, columns }
    }

    pub fn all(&self) -> Vec<&[Complex]> {
        self.values.chunks_exact(self.columns).collect()
    }

    /// Fills the end of each row with the bins from `first` on.
    #[inline(always)]
    pub fn gather<T: Float>(
        &mut self,
        Planes { values, shape: [_, columns, bins] }: Planes<T>,
        first: usize,
    ) {
        let (re, im) = values.split_at(values.len() / 2);
        let mut points = re.chunks_exact(bins).zip(im.chunks_exact(bins));
        for row in self.values.chunks_exact_mut(self.columns) {
            for (out, (re, im)) in row[self.columns - columns..].iter_mut().zip(&mut points) {
                *out = Complex { re: Real::load(re, first), im: Real::load(im, first) };
            }
        }
    }

    #[inline(always)]
    pub fn scatter<T: Float>(&self, planes: &mut [T], bins: usize, first: usize) {
        let (re, im) = planes.split_at_mut(planes.len() / 2);
        for ((value, re), im) in
            self.values.iter().zip(re.chunks_exact_mut(bins)).zip(im.chunks_exact_mut(bins))
        {
            value.re.store(re, first);
            value.im.store(im, first);
        }
    }
}

impl std::ops::Index<[usize; 2]> for Rows {
    type Output = Complex;

    #[inline(always)]
    fn index(&self, [row, column]: [usize; 2]) -> &Complex {
        &self.values[row * self.columns + column]
    }
}

impl std::ops::IndexMut<[usize; 2]> for Rows {
    #[inline(always)]
    fn index_mut(&mut self, [row, column]: [usize; 2]) -> &mut Complex {
        &mut self.values[row * self.columns + column]
    }
}

#[inline(always)]
pub(super) fn gather_reals(values: &[f32], [rows, bins]: [usize; 2], first: usize) -> Vec<Real> {
    let mut gathered = vec![Real::splat(0.0); rows];
    for (out, row) in gathered.iter_mut().zip(values.chunks_exact(bins)) {
        *out = Real::load(row, first);
    }
    gathered
}

#[inline(always)]
pub(super) fn scatter_reals(values: &[Real], out: &mut [f32], bins: usize, first: usize) {
    for (value, row) in values.iter().zip(out.chunks_exact_mut(bins)) {
        value.store(row, first);
    }
}
