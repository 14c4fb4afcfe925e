//! Spreads a row's outliers before it is rounded to int8.
//!
//! A few channels of a trained network are far larger than the rest, and would leave the others only
//! a few of int8's levels. An orthogonal transform of both sides evens the channels out and keeps
//! their product, with no calibration data (Ashkboos et al. 2024). This one is a Hadamard transform
//! that mixes only whole vectors, so it takes additions and no shuffles.

use rten_simd::Isa;
use rten_simd::ops::{BitOps, FloatOps, NumOps};

use crate::vector::LANES;

/// The most values that are mixed. More would not make the products more exact.
const MAX_MIXED: usize = 64;

/// A Golay sequence of signs. Without it, a row's mean would itself become an outlier.
const NEGATED: [bool; 8] = [false, false, false, true, false, false, true, false];

/// The transformed row, which may lie in `scratch`, and the factor by which products have grown.
#[inline(always)]
pub(super) fn rotate<'a, I: Isa>(isa: I, values: &'a [f32], scratch: &'a mut [f32]) -> (&'a [f32], f32) {
    let length = values.len();
    if !length.is_multiple_of(2 * LANES) {
        return (values, 1.0);
    }
    let size = MAX_MIXED.min(1 << (length / LANES).trailing_zeros());
    let (mut from, to, mut mixed) = (values.as_ptr(), scratch[..length].as_mut_ptr(), 1);
    while mixed < size {
        // SAFETY: both rows have `length` values, a multiple of `size` blocks.
        mixed *= unsafe {
            match size / mixed {
                2 => butterflies::<I, 2>(isa, from, to, length, mixed * LANES),
                4 => butterflies::<I, 4>(isa, from, to, length, mixed * LANES),
                _ => butterflies::<I, 8>(isa, from, to, length, mixed * LANES),
            }
        };
        from = to;
    }
    (&scratch[..length], size as f32)
}

/// Transforms each group of `N` values that lie `stride` apart, in registers, and returns `N`.
///
/// # Safety
/// Both rows, which may be one, must have `length` values: a multiple of `N * stride`.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "constant indices keep the group in registers")]
unsafe fn butterflies<I: Isa, const N: usize>(
    isa: I,
    from: *const f32,
    to: *mut f32,
    length: usize,
    stride: usize,
) -> usize {
    let ops = isa.f32();
    let (mut block, mut lane) = (0, 0);
    while block < length {
        let mut group = [ops.zero(); N];
        for i in 0..N {
            // SAFETY: `lane` is a whole vector short of `stride`.
            let x = unsafe { ops.load_ptr(from.add(block + lane + i * stride)) };
            group[i] = if NEGATED[i] { ops.neg(x) } else { x };
        }
        stage::<I, N, 1>(isa, &mut group);
        stage::<I, N, 2>(isa, &mut group);
        stage::<I, N, 4>(isa, &mut group);
        for i in 0..N {
            // SAFETY: as above.
            unsafe { ops.store_ptr(group[i], to.add(block + lane + i * stride)) };
        }
        lane += ops.len();
        if lane == stride {
            (block, lane) = (block + N * stride, 0);
        }
    }
    N
}

#[inline(always)]
fn stage<I: Isa, const N: usize, const APART: usize>(isa: I, group: &mut [I::F32; N]) {
    for pair in 0..if APART < N { N / 2 } else { 0 } {
        let i = pair / APART * 2 * APART + pair % APART;
        let (a, b) = (group[i], group[i + APART]);
        (group[i], group[i + APART]) = (isa.f32().add(a, b), isa.f32().sub(a, b));
    }
}
