//! The spatial half of a complex angular central Gaussian mixture (Ito et al. 2016).

#![allow(clippy::needless_range_loop, reason = "constant indices keep the values in registers")]

use rten_simd::Isa;
use rten_simd::ops::{BitOps, NumOps};

use super::lanes::{BINS, Complex, Real, Rows};
use super::products::correlate;
use super::{Planes, cholesky};
use crate::Cpu;
use crate::vector::LANES;

/// Frames whose outer products are at hand together.
const BLOCK: usize = 8;
/// Directions that hold less than this share of the power are rounding noise, and are not raised.
const WHITENING_LOADING: f64 = 1e-9;
/// Keeps a class that has few points from closing in on them, and its inverse within reach of f32.
const CLASS_LOADING: f64 = 1e-4;

/// A value for each bin of a band.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct Lanes([f32; LANES]);

/// Where the sound of each point in a band of bins comes from: its channels as a unit vector.
///
/// The channels are whitened first. That changes no likelihood ratio, and lets the rest be f32.
pub struct Directions {
    /// `[frames, channels, real and imaginary]`, with silent frames up to a whole number of blocks.
    vectors: Vec<[Lanes; 2]>,
    channels: usize,
    frames: usize,
}

impl Directions {
    /// The most bins in a band.
    pub const BINS: usize = LANES;

    /// Takes `[2, channels, frames, bins]`. Silent points have no direction.
    pub fn new(cpu: Cpu, spectra: Planes<f32>) -> Self {
        let [channels, frames, bins] = spectra.shape;
        assert!(bins <= LANES);
        let mut vectors = vec![[Lanes::default(); 2]; frames.next_multiple_of(BLOCK) * channels];
        let (mut group, mut factor) = (Rows::zeros(channels, frames), Rows::zeros(channels, channels));
        for first in (0..bins).step_by(BINS) {
            dispatch!(cpu, |isa| {
                group.gather(spectra, first);
                correlate(isa, &group.all(), None, None, &mut factor);
                cholesky::factorize(isa, &mut factor, WHITENING_LOADING);
                cholesky::divide(isa, &factor, &mut group);
                for (frame, vector) in vectors.chunks_exact_mut(channels).enumerate().take(frames) {
                    let mut power = Complex::ZERO;
                    for channel in 0..channels {
                        power = power.plus_product(isa, group[[channel, frame]], group[[channel, frame]]);
                    }
                    let scale = power.re.map(|power| (power + f64::MIN_POSITIVE).sqrt().recip());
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

    /// Fits a shape `B = sum_t weight_t z_t z_t^H`, of determinant 1, to each class, and writes every point's
    /// `z^H B^-1 z`. A class's likelihood is that distance to the power of minus the number of channels.
    ///
    /// Weights and distances are `[classes, frames]`.
    pub fn distances(&self, cpu: Cpu, weights: &[[f32; LANES]], distances: &mut [[f32; LANES]]) {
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
                ops.store(sums[frame], &mut out[lane..]);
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
                let im = if i == j { Real::splat(0.0) } else { shape[j * size + i].half(first) };
                factor[[i, j]] = Complex { re: shape[i * size + j].half(first), im };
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
