//! The dot-product instructions of 64-bit Arm.

use std::arch::aarch64::*;
use std::mem::transmute_copy as cast;

use rten_simd::Isa;
use rten_simd::isa::ArmNeonIsa;

use super::Precision;
use super::tile::{Kernel, bf16_step, f32_step, tile_kernel};

type Words = <ArmNeonIsa as Isa>::I32;

pub(super) fn neon(precision: Precision, dot: bool) -> Kernel {
    match precision {
        Precision::Int8 if dot => tile_kernel!(ArmNeonIsa::new().unwrap_unchecked(), 4, int8_dot, "dotprod"),
        Precision::Int8 => tile_kernel!(ArmNeonIsa::new().unwrap_unchecked(), 2, int8_widening),
        Precision::Bf16 => tile_kernel!(ArmNeonIsa::new().unwrap_unchecked(), 2, bf16_step),
        Precision::F32 => tile_kernel!(ArmNeonIsa::new().unwrap_unchecked(), 4, f32_step),
    }
}

#[inline]
#[target_feature(enable = "dotprod")]
unsafe fn int8_dot(_: ArmNeonIsa, sum: Words, left: Words, right: Words) -> Words {
    // SAFETY: the caller has checked for the instruction, which touches only these registers.
    // Its intrinsic is not yet in stable Rust.
    unsafe {
        let (mut sum, left, right): (int32x4_t, int8x16_t, int8x16_t) =
            (cast(&sum), cast(&left), cast(&right));
        std::arch::asm!(
            "sdot {0:v}.4s, {1:v}.16b, {2:v}.16b",
            inout(vreg) sum, in(vreg) left, in(vreg) right,
            options(pure, nomem, nostack, preserves_flags)
        );
        cast(&sum)
    }
}

/// Two products of values within ±127 fit in 16 bits.
#[inline(always)]
unsafe fn int8_widening(_: ArmNeonIsa, sum: Words, left: Words, right: Words) -> Words {
    // SAFETY: the CPU has NEON, and the casts are between integer vectors of one size.
    unsafe {
        let (left, right): (int8x16_t, int8x16_t) = (cast(&left), cast(&right));
        let pairs = vpaddq_s16(vmull_s8(vget_low_s8(left), vget_low_s8(right)), vmull_high_s8(left, right));
        cast(&vpadalq_s16(cast(&sum), pairs))
    }
}
