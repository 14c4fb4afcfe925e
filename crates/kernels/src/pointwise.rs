//! Element-wise steps of training, each of which keeps its slope for the backward pass.

use rten_simd::Isa;
use rten_simd::ops::{BitOps, NumOps};

use crate::activation::gate;
use crate::vector::{map, update};
use crate::{Activation, Buffer, Cpu, Matrix};

/// Values that stay in the first-level cache from one step to the next.
const BLOCK: usize = 1024;

/// One draw of dropout. A value's fate depends only on the seed and its index.
#[derive(Clone, Copy, Debug)]
pub struct Mask {
    /// The share of values that are dropped, below one.
    pub rate: f32,
    /// Should be well mixed.
    pub seed: u32,
}

impl Mask {
    /// The factor of each value from index `start`: zero, or what makes up for those dropped.
    #[inline(always)]
    pub fn factors(self, start: usize, out: &mut [f32]) {
        let (bar, kept) = ((f64::from(self.rate) * 2f64.powi(32)) as u32, (1.0 - self.rate).recip());
        let mut counter = (start as u32).wrapping_add(self.seed);
        for factor in out {
            let mixed = (counter ^ counter >> 16).wrapping_mul(0x21f0_aaad);
            let mixed = (mixed ^ mixed >> 15 ^ self.seed).wrapping_mul(0x735a_2d97);
            *factor = if mixed < bar { 0.0 } else { kept };
            counter = counter.wrapping_add(1);
        }
    }
}

/// `residual + scale * dropout(activation(x))`
#[derive(Clone, Copy, Debug)]
pub struct Pointwise {
    /// Applied first.
    pub activation: Activation,
    /// Applied next.
    pub dropout: Option<Mask>,
    /// Applied last.
    pub scale: f32,
}

impl Pointwise {
    /// Works in place, and returns the derivative of each result by its `x`.
    #[rustfmt::skip]
    pub fn apply(self, cpu: Cpu, x: &mut [f32], residual: Option<&[f32]>) -> Buffer {
        Buffer::in_blocks(x.len(), BLOCK, |start, slopes| dispatch!(cpu, |isa| {
            let (ops, x) = (isa.f32(), &mut x[start..][..slopes.len()]);
            match self.dropout {
                Some(mask) => mask.factors(start, slopes),
                None => slopes.fill(1.0),
            }
            let scale = ops.splat(self.scale);
            update(isa, [], [&mut *x, slopes], #[inline(always)] |[], [x, factor]| {
                let ((y, slope), factor) = (self.activation.with_slope(isa, x), ops.mul(factor, scale));
                [ops.mul(y, factor), ops.mul(slope, factor)]
            });
            if let Some(residual) = residual {
                update(isa, [&residual[start..]], [x], #[inline(always)] |[residual], [x]| [ops.add(residual, x)]);
            }
        }))
    }
}

/// `x = residual + scale * x`
#[rustfmt::skip]
pub fn scale_onto(cpu: Cpu, x: &mut [f32], scale: f32, residual: &[f32]) {
    dispatch!(cpu, |isa| update(isa, [residual], [x], #[inline(always)] |[residual], [x]| {
        [isa.f32().mul_add(x, isa.f32().splat(scale), residual)]
    }));
}

/// `scale * x`
#[rustfmt::skip]
pub fn scaled(cpu: Cpu, x: &[f32], scale: f32) -> Buffer {
    Buffer::in_blocks(x.len(), BLOCK, |start, out| dispatch!(cpu, |isa| {
        map(isa, [&x[start..]], out, #[inline(always)] |[x]| isa.f32().mul(x, isa.f32().splat(scale)));
    }))
}

/// `a * b`, value by value.
#[rustfmt::skip]
pub fn multiply(cpu: Cpu, a: &[f32], b: &[f32]) -> Buffer {
    assert_eq!(a.len(), b.len());
    Buffer::in_blocks(a.len(), BLOCK, |start, out| dispatch!(cpu, |isa| {
        map(isa, [&a[start..], &b[start..]], out, #[inline(always)] |[a, b]| isa.f32().mul(a, b));
    }))
}

/// `[rows, columns]` to `[columns]`.
pub fn column_sums(cpu: Cpu, x: Matrix) -> Buffer {
    let mut sums = Buffer::zeroed(x.columns());
    dispatch!(cpu, |isa| for row in 0..x.rows() {
        add_to(isa, x.row(row), &mut sums);
    });
    sums
}

#[inline(always)]
#[rustfmt::skip]
pub(crate) fn add_to<I: Isa>(isa: I, values: &[f32], sums: &mut [f32]) {
    update(isa, [values], [sums], #[inline(always)] |[value], [sum]| [isa.f32().add(value, sum)]);
}

/// The gated linear unit: `[rows, 2 * width]` of values and their gates to `[rows, width]`.
#[rustfmt::skip]
pub fn glu(cpu: Cpu, x: Matrix) -> Buffer {
    let width = x.columns() / 2;
    Buffer::by_row(x.rows(), width, |row, out| dispatch!(cpu, |isa| {
        map(isa, x.row(row).split_at(width).into(), out, #[inline(always)] |[x, by]| gate(isa, x, by));
    }))
}

/// The gradient of [`glu`]'s input, given that of its output.
#[rustfmt::skip]
pub fn glu_backward(cpu: Cpu, x: Matrix, gradient: Matrix) -> Buffer {
    let width = gradient.columns();
    Buffer::by_row(x.rows(), 2 * width, |row, out| dispatch!(cpu, |isa| {
        let (ops, (values, gates)) = (isa.f32(), x.row(row).split_at(width));
        update(isa, [values, gates, gradient.row(row)], out.split_at_mut(width).into(), #[inline(always)] |[x, by, gradient], _| {
            let open = gate(isa, ops.one(), by);
            let passed = ops.mul(gradient, open);
            [passed, ops.mul(ops.mul(passed, x), ops.sub(ops.one(), open))]
        });
    }))
}
