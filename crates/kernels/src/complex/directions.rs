//! The spatial half of a complex angular central Gaussian mixture (Ito et al. 2016).

#![allow(clippy::needless_range_loop, reason = "constant indices keep the values in registers")]

use std::f32::consts::SQRT_2;

use rten_simd::Isa;
use rten_simd::ops::{BitOps, FloatOps, NumOps};

use super::lanes::{BINS, Complex, Real, Rows};
use super::products::correlate;
use super::{Planes, cholesky};
use crate::Cpu;
use crate::vector::LANES;

/// Frames whose outer products are at hand together.
const BLOCK: usize = 8;
/// Directions that hold less than this share of the power are rounding noise, and are not raised.
const WHITENING_LOADING: f64 = 1e-9;
/// Keeps a class's inverse within reach of f32.
const CLASS_LOADING: f64 = 1e-4;
/// Every class has this many points from each side, so that one with few of its own cannot close in on them.
const PRIOR_POINTS: f64 = 2.0;
/// That of a silent point.
const LEAST_DISTANCE: f32 = 1e-6;
/// Smaller likelihoods would soon be subnormal, which is slow.
const LEAST_LIKELIHOOD: f32 = 1e-12;

/// A value for each bin of a band.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct Lanes([f32; LANES]);

/// Where the sound of each point in a band of bins comes from: its channels as a unit vector `z`.
///
/// The channels are whitened so that the points, each counted alike, come from all sides. Steady noise then
/// has little direction, a talker stands out, and f32 is enough.
pub struct Directions {
    /// `[frames, channels, real and imaginary]`, with silent frames up to a whole number of blocks.
    vectors: Vec<[Lanes; 2]>,
    channels: usize,
    frames: usize,
}

impl Directions {
    /// The most bins in a band.
    pub const BINS: usize = LANES;
    /// The frames in a row of [`Self::pooled`].
    pub const POOL: usize = BLOCK / 2;

    /// Takes `[2, channels, frames, bins]`. Silent points have no direction.
    pub fn new(cpu: Cpu, spectra: Planes<f32>) -> Self {
        let [channels, frames, bins] = spectra.shape;
        assert!(bins <= LANES);
        let mut vectors = vec![[Lanes::default(); 2]; frames.next_multiple_of(BLOCK) * channels];
        let (mut group, mut factor) = (Rows::zeros(channels, frames), Rows::zeros(channels, channels));
        for first in (0..bins).step_by(BINS) {
            dispatch!(cpu, |isa| {
                group.gather(spectra, first);
                correlate(isa, &group.all(), None, Some(&reciprocal_powers(isa, &group)), &mut factor);
                cholesky::factorize(isa, &mut factor, WHITENING_LOADING);
                cholesky::divide(isa, &factor, &mut group);
                let scales = reciprocal_powers(isa, &group);
                for (frame, (vector, scale)) in vectors.chunks_exact_mut(channels).zip(scales).enumerate() {
                    let scale = scale.map(f64::sqrt);
                    for (channel, [re, im]) in vector.iter_mut().enumerate() {
                        let unit = group[[channel, frame]].scaled(scale);
                        re.set_half(first, unit.re);
                        im.set_half(first, unit.im);
                    }
                }
            });
        }
        Self { vectors, channels, frames }
    }

    /// The part of `z z^H` that has no trace, averaged over each run of [`Self::POOL`] frames, as a row for each
    /// run. Two rows have a large dot product if their sound comes from one place, and none if it is diffuse.
    pub fn pooled(&self, cpu: Cpu) -> Vec<f32> {
        let (size, terms) = (self.channels, self.channels * self.channels);
        let mut products = vec![[Lanes::default(); BLOCK]; terms];
        let mut rows = vec![[0.0; LANES]; self.vectors.len() / Self::POOL * size];
        dispatch!(cpu, |isa| {
            for (block, rows) in self.vectors.chunks_exact(BLOCK * size).zip(rows.chunks_exact_mut(2 * terms))
            {
                outer_products(isa, block, &mut products);
                for (half, row) in rows.chunks_exact_mut(terms).enumerate() {
                    for (sum, products) in row.iter_mut().zip(&products) {
                        for product in &products[half * Self::POOL..][..Self::POOL] {
                            // A term off the diagonal stands for its mirror image too.
                            (0..LANES)
                                .for_each(|lane| sum[lane] += product.0[lane] * SQRT_2 / Self::POOL as f32);
                        }
                    }
                    let mut mean = [0.0; LANES];
                    for term in row.iter().step_by(size + 1) {
                        (0..LANES).for_each(|lane| mean[lane] += term[lane] / size as f32);
                    }
                    for term in row.iter_mut().step_by(size + 1) {
                        (0..LANES).for_each(|lane| term[lane] = (term[lane] - mean[lane]) / SQRT_2);
                    }
                }
            }
        });
        rows.truncate(self.frames.div_ceil(Self::POOL) * terms);
        rows.into_flattened()
    }

    /// One step of expectation-maximisation, on `[classes, frames]` of each argument.
    ///
    /// From each class's `shares` of the points it finds their `distances` from the class, which start as 1,
    /// and from those and the `priors` their new shares.
    pub fn refine(
        &self,
        cpu: Cpu,
        priors: &[f32],
        shares: &mut [[f32; LANES]],
        distances: &mut [[f32; LANES]],
    ) {
        dispatch!(cpu, |_| for (share, distance) in
            shares.as_flattened_mut().iter_mut().zip(distances.as_flattened())
        {
            *share /= distance;
        });
        self.distances(cpu, shares, distances);
        dispatch!(cpu, |isa| self.share_out(isa, priors, distances, shares));
    }

    /// Fits a shape `B = sum_t weight_t z_t z_t^H`, of determinant 1, to each class, and writes every point's
    /// `z^H B^-1 z`. Weights and distances are `[classes, frames]`.
    fn distances(&self, cpu: Cpu, weights: &[[f32; LANES]], distances: &mut [[f32; LANES]]) {
        let (frames, terms) = (self.frames, self.channels * self.channels);
        let mut shapes = vec![Lanes::default(); weights.len() / frames * terms];
        let mut products = vec![[Lanes::default(); BLOCK]; terms];
        let blocks = || (0..frames).step_by(BLOCK).zip(self.vectors.chunks_exact(BLOCK * self.channels));
        dispatch!(cpu, |isa| {
            for (start, block) in blocks() {
                outer_products(isa, block, &mut products);
                for (shape, weights) in shapes.chunks_exact_mut(terms).zip(weights.chunks_exact(frames)) {
                    accumulate(isa, &products, &weights[start..], shape);
                }
            }
            for shape in shapes.chunks_exact_mut(terms) {
                invert(isa, shape, self.channels);
            }
            for (start, block) in blocks() {
                outer_products(isa, block, &mut products);
                for (inverse, out) in shapes.chunks_exact(terms).zip(distances.chunks_exact_mut(frames)) {
                    contract(isa, &products, inverse, &mut out[start..]);
                }
            }
        });
    }

    /// A class's likelihood is its distance to the power of minus the number of channels.
    #[inline(always)]
    fn share_out<I: Isa>(
        &self,
        isa: I,
        priors: &[f32],
        distances: &[[f32; LANES]],
        shares: &mut [[f32; LANES]],
    ) {
        let (ops, classes) = (isa.f32(), priors.len() / self.frames);
        for frame in 0..self.frames {
            let points = (0..classes).map(|class| class * self.frames + frame);
            for lane in (0..LANES).step_by(ops.len()) {
                let (mut nearest, mut total) = (ops.splat(f32::MAX), ops.zero());
                for point in points.clone() {
                    nearest = ops.min(nearest, ops.load(&distances[point][lane..]));
                }
                for point in points.clone() {
                    let ratio = ops.div(nearest, ops.load(&distances[point][lane..]));
                    let mut joint = ops.splat(priors[point]);
                    for _ in 0..self.channels {
                        joint = ops.max(ops.mul(joint, ratio), ops.splat(LEAST_LIKELIHOOD));
                    }
                    total = ops.add(total, joint);
                    ops.store(joint, &mut shares[point][lane..]);
                }
                for point in points.clone() {
                    ops.store(ops.div(ops.load(&shares[point][lane..]), total), &mut shares[point][lane..]);
                }
            }
        }
    }
}

/// One over the squared length of each column.
#[inline(always)]
fn reciprocal_powers<I: Isa>(isa: I, group: &Rows) -> Vec<Real> {
    let mut reciprocals = vec![Real::splat(0.0); group.columns];
    for (frame, reciprocal) in reciprocals.iter_mut().enumerate() {
        let mut power = Complex::ZERO;
        for channel in 0..group.rows {
            power = power.plus_product(isa, group[[channel, frame]], group[[channel, frame]]);
        }
        *reciprocal = power.re.map(|power| (power + 1e-100).recip());
    }
    reciprocals
}

impl Lanes {
    #[inline(always)]
    fn half(&self, first: usize) -> Real {
        let mut half = Real::splat(0.0);
        for lane in 0..BINS {
            half.0[lane] = self.0[first + lane].into();
        }
        half
    }

    #[inline(always)]
    fn set_half(&mut self, first: usize, half: Real) {
        for lane in 0..BINS {
            self.0[first + lane] = half.0[lane] as f32;
        }
    }
}

/// The real numbers of each frame's `z z^H`: real parts on and below the diagonal, and the imaginary
/// part of `[i][j]` at `[j][i]`.
#[inline(always)]
fn outer_products<I: Isa>(isa: I, block: &[[Lanes; 2]], products: &mut [[Lanes; BLOCK]]) {
    let (ops, size) = (isa.f32(), block.len() / BLOCK);
    for i in 0..size {
        for j in 0..=i {
            for (frame, vector) in block.chunks_exact(size).enumerate().take(BLOCK) {
                for lane in (0..LANES).step_by(ops.len()) {
                    let (a, b) = (ops.load(&vector[i][0].0[lane..]), ops.load(&vector[i][1].0[lane..]));
                    let (c, d) = (ops.load(&vector[j][0].0[lane..]), ops.load(&vector[j][1].0[lane..]));
                    ops.store(
                        ops.sub(ops.mul(b, c), ops.mul(a, d)),
                        &mut products[j * size + i][frame].0[lane..],
                    );
                    ops.store(ops.mul_add(a, c, ops.mul(b, d)), &mut products[i * size + j][frame].0[lane..]);
                }
            }
        }
    }
}

#[inline(always)]
fn accumulate<I: Isa>(isa: I, products: &[[Lanes; BLOCK]], weights: &[[f32; LANES]], shape: &mut [Lanes]) {
    let ops = isa.f32();
    for lane in (0..LANES).step_by(ops.len()) {
        let mut own = [ops.zero(); BLOCK];
        for frame in 0..BLOCK {
            if let Some(weights) = weights.get(frame) {
                own[frame] = ops.load(&weights[lane..]);
            }
        }
        for (sum, products) in shape.iter_mut().zip(products) {
            let mut total = ops.load(&sum.0[lane..]);
            for frame in 0..BLOCK {
                total = ops.mul_add(own[frame], ops.load(&products[frame].0[lane..]), total);
            }
            ops.store(total, &mut sum.0[lane..]);
        }
    }
}

#[inline(always)]
fn contract<I: Isa>(isa: I, products: &[[Lanes; BLOCK]], inverse: &[Lanes], out: &mut [[f32; LANES]]) {
    let ops = isa.f32();
    for lane in (0..LANES).step_by(ops.len()) {
        let mut sums = [ops.zero(); BLOCK];
        for (factor, products) in inverse.iter().zip(products) {
            let factor = ops.load(&factor.0[lane..]);
            for frame in 0..BLOCK {
                sums[frame] = ops.mul_add(factor, ops.load(&products[frame].0[lane..]), sums[frame]);
            }
        }
        for frame in 0..BLOCK {
            if let Some(out) = out.get_mut(frame) {
                ops.store(ops.max(sums[frame], ops.splat(LEAST_DISTANCE)), &mut out[lane..]);
            }
        }
    }
}

/// Replaces a shape by the factors that turn [`outer_products`] into distances.
#[inline(always)]
fn invert<I: Isa>(isa: I, shape: &mut [Lanes], size: usize) {
    let (mut factor, mut inverse) = (Rows::zeros(size, size), Rows::zeros(size, size));
    for first in (0..LANES).step_by(BINS) {
        for i in 0..size {
            for j in 0..=i {
                let re = shape[i * size + j].half(first);
                factor[[i, j]] = if i == j {
                    Complex { re: re + Real::splat(PRIOR_POINTS), ..Complex::ZERO }
                } else {
                    Complex { re, im: shape[j * size + i].half(first) }
                };
            }
        }
        cholesky::factorize(isa, &mut factor, CLASS_LOADING);
        let mut reciprocal_root = Real::splat(1.0);
        for i in 0..size {
            reciprocal_root = reciprocal_root * factor[[i, i]].re;
        }
        let unit = reciprocal_root.map(|root| root.powf(-2.0 / size as f64));
        inverse.values.fill(Complex::ZERO);
        for i in 0..size {
            inverse[[i, i]].re = unit;
        }
        cholesky::divide(isa, &factor, &mut inverse);
        cholesky::divide_by_adjoint(isa, &factor, &mut inverse);
        for i in 0..size {
            for j in 0..=i {
                // Each term below the diagonal stands for its mirror image too.
                let term = inverse[[i, j]].scaled(Real::splat(if i == j { 1.0 } else { 2.0 }));
                shape[j * size + i].set_half(first, term.im);
                shape[i * size + j].set_half(first, term.re);
            }
        }
    }
}
