//! Layer normalisation.

use rayon::prelude::*;
use rten_simd::Isa;
use rten_simd::ops::{BitOps, NumOps};

use crate::Cpu;
use crate::vector::{map, sum};

/// Scales each row to zero mean and unit variance, then applies a gain and a bias per column.
#[derive(Clone, Copy, Debug)]
pub struct LayerNorm<'a> {
    /// `[width]`
    pub gain: &'a [f32],
    /// `[width]`
    pub bias: &'a [f32],
    /// Added to the variance.
    pub epsilon: f32,
}

impl LayerNorm<'_> {
    /// Normalises `[rows, width]` in place.
    pub fn apply(self, cpu: Cpu, rows: &mut [f32]) {
        let width = self.gain.len();
        rows.par_chunks_mut(32 * width).for_each(|rows| {
            let mut input = vec![0.0; width];
            for row in rows.chunks_mut(width) {
                input.copy_from_slice(row);
                dispatch!(cpu, |isa| self.row(isa, &input, row));
            }
        });
    }

    #[inline(always)]
    #[rustfmt::skip]
    pub(crate) fn row<I: Isa>(self, isa: I, row: &[f32], out: &mut [f32]) {
        let (ops, width) = (isa.f32(), row.len() as f32);
        let mean = sum(isa, row, 0.0, #[inline(always)] |x| x) / width;
        let means = ops.splat(mean);
        let squares = sum(isa, row, mean, #[inline(always)] |x| ops.mul(ops.sub(x, means), ops.sub(x, means)));
        let scale = ops.splat((squares / width + self.epsilon).sqrt().recip());
        map(isa, [row, self.gain, self.bias], out,
            #[inline(always)] |[x, gain, bias]| ops.mul_add(ops.mul(ops.sub(x, means), scale), gain, bias));
    }
}
