//! The inner loop: up to 6 rows by 64 columns of a product, summed in registers.
//!
//! On AVX-512 that is 24 accumulators and four vectors of weights, of 32 registers, and ten loads
//! for 24 multiplications. Narrower machines cover the same tile in several passes.

use rten_simd::ops::{BitOps, IntOps, NumOps};
use rten_simd::{Isa, Simd};

use super::Precision;
use super::packed::PANEL;
use crate::Cpu;
use crate::cpu::Level;

pub(crate) const TILE_ROWS: usize = 6;
pub(super) const TILE_COLUMNS: usize = 4 * PANEL;

/// The sums of a tile: integers for int8, otherwise the bits of f32.
#[repr(align(64))]
pub(super) struct Sums(pub [[i32; TILE_COLUMNS]; TILE_ROWS]);

/// Where a tile's operands are. Strides count words.
#[derive(Clone, Copy)]
pub(super) struct Tile {
    pub left: *const i32,
    /// From one row to the next.
    pub left_stride: usize,
    /// From one word of a row to the next.
    pub left_step: usize,
    pub rows: usize,
    pub right: *const i32,
    pub panels: usize,
    pub words: usize,
    /// Weights that a later tile needs, of which each step fetches `ahead_step` more bytes.
    pub ahead: *const u8,
    pub ahead_step: usize,
}

/// Computes a tile. Its operands must be readable, and the kernel one that [`kernel`] returned.
pub(super) type Kernel = unsafe fn(&Tile, &mut Sums);

pub(super) fn kernel(cpu: Cpu, precision: Precision) -> Kernel {
    use rten_simd::isa::GenericIsa as Generic;
    match (cpu.level(), precision) {
        (Level::Portable(_), Precision::Int8) => tile_kernel!(Generic::new(), 2, int8_step),
        (Level::Portable(_), Precision::Bf16) => tile_kernel!(Generic::new(), 1, bf16_step),
        (Level::Portable(_), Precision::F32) => tile_kernel!(Generic::new(), 2, f32_step),
        #[cfg(target_arch = "x86_64")]
        (Level::Avx2 { vnni, .. }, _) => super::x86::avx2(precision, vnni),
        #[cfg(target_arch = "x86_64")]
        (Level::Avx512 { bf16, .. }, _) => super::x86::avx512(precision, bf16),
        #[cfg(target_arch = "aarch64")]
        (Level::Neon { dot, .. }, _) => super::arm::neon(precision, dot),
    }
}

/// The code for zero in the left-hand side: VNNI reads those bytes as unsigned.
#[inline(always)]
pub(super) fn int8_zero(cpu: Cpu) -> f32 {
    match cpu.level() {
        #[cfg(target_arch = "x86_64")]
        Level::Avx512 { .. } | Level::Avx2 { vnni: true, .. } => 128.0,
        _ => 0.0,
    }
}

/// A [`Kernel`] that works on `$vectors` vectors of columns at once, and adds one word's products
/// to a sum with `$step(isa, sum, left, right)`.
macro_rules! tile_kernel {
    ($isa:expr, $vectors:literal, $step:ident $(, $features:literal)?) => {{
        $(#[target_feature(enable = $features)])?
        unsafe fn run(tile: &$crate::product::tile::Tile, sums: &mut $crate::product::tile::Sums) {
            // SAFETY: the caller meets `Kernel`'s contract, so the CPU has these features.
            unsafe {
                let isa = $isa;
                $crate::product::tile::compute::<_, $vectors>(isa, tile, sums, #[inline(always)] |sum, left, right| {
                    $step(isa, sum, left, right)
                })
            }
        }
        run as $crate::product::tile::Kernel
    }};
}
pub(super) use tile_kernel;

/// # Safety
/// The tile's operands must be readable.
#[inline(always)]
pub(super) unsafe fn compute<I: Isa, const VECTORS: usize>(
    isa: I,
    tile: &Tile,
    sums: &mut Sums,
    step: impl Fn(I::I32, I::I32, I::I32) -> I::I32 + Copy,
) {
    let (lanes, columns) = (isa.i32().len(), tile.panels * PANEL);
    let mut column = 0;
    // SAFETY: each pass stays within the tile's columns.
    unsafe {
        while column < columns {
            column += match (columns - column) / lanes {
                left if left >= VECTORS => any_rows::<I, VECTORS>(isa, tile, column, sums, step),
                3 if VECTORS > 3 => any_rows::<I, 3>(isa, tile, column, sums, step),
                2 if VECTORS > 2 => any_rows::<I, 2>(isa, tile, column, sums, step),
                _ => any_rows::<I, 1>(isa, tile, column, sums, step),
            };
        }
    }
}

#[inline(always)]
unsafe fn any_rows<I: Isa, const VECTORS: usize>(
    isa: I,
    tile: &Tile,
    column: usize,
    sums: &mut Sums,
    step: impl Fn(I::I32, I::I32, I::I32) -> I::I32,
) -> usize {
    // SAFETY: as for `compute`.
    unsafe {
        match tile.rows {
            1 => pass::<I, 1, VECTORS>(isa, tile, column, sums, step),
            2 => pass::<I, 2, VECTORS>(isa, tile, column, sums, step),
            3 => pass::<I, 3, VECTORS>(isa, tile, column, sums, step),
            4 => pass::<I, 4, VECTORS>(isa, tile, column, sums, step),
            5 => pass::<I, 5, VECTORS>(isa, tile, column, sums, step),
            _ => pass::<I, TILE_ROWS, VECTORS>(isa, tile, column, sums, step),
        }
    }
    VECTORS * isa.i32().len()
}

#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "constant indices keep the sums in registers")]
unsafe fn pass<I: Isa, const ROWS: usize, const VECTORS: usize>(
    isa: I,
    tile: &Tile,
    first_column: usize,
    out: &mut Sums,
    step: impl Fn(I::I32, I::I32, I::I32) -> I::I32,
) {
    let ops = isa.i32();
    let mut sums = [[ops.zero(); VECTORS]; ROWS];
    let mut columns = [tile.right; VECTORS];
    let mut ahead = tile.ahead;
    // SAFETY: as for `compute`. A prefetch may point anywhere.
    unsafe {
        for v in 0..VECTORS {
            let column = first_column + v * ops.len();
            columns[v] = tile.right.add(column / PANEL * tile.words * PANEL + column % PANEL);
        }
        for word in 0..tile.words {
            let mut right = [ops.zero(); VECTORS];
            for v in 0..VECTORS {
                right[v] = ops.load_ptr(columns[v].add(word * PANEL));
            }
            prefetch(ahead);
            ahead = ahead.wrapping_add(tile.ahead_step);
            for row in 0..ROWS {
                let left = ops.splat(*tile.left.add(row * tile.left_stride + word * tile.left_step));
                for v in 0..VECTORS {
                    sums[row][v] = step(sums[row][v], left, right[v]);
                }
            }
        }
        for row in 0..ROWS {
            for v in 0..VECTORS {
                ops.store_ptr(sums[row][v], out.0[row].as_mut_ptr().add(first_column + v * ops.len()));
            }
        }
    }
}

/// Asks for a line to be brought into the second-level cache.
#[inline(always)]
pub(crate) fn prefetch(_address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has SSE, and a prefetch never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_address.cast());
    }
}

#[inline(always)]
pub(super) fn f32_step<I: Isa>(isa: I, sum: I::I32, left: I::I32, right: I::I32) -> I::I32 {
    isa.f32()
        .mul_add(left.reinterpret_cast(), right.reinterpret_cast(), sum.reinterpret_cast())
        .reinterpret_cast()
}

/// Widens both halves of each word to f32.
#[inline(always)]
pub(super) fn bf16_step<I: Isa>(isa: I, sum: I::I32, left: I::I32, right: I::I32) -> I::I32 {
    let (ops, high) = (isa.i32(), isa.i32().splat(-1 << 16));
    let sum = f32_step(isa, sum, ops.shift_left::<16>(left), ops.shift_left::<16>(right));
    f32_step(isa, sum, ops.and(left, high), ops.and(right, high))
}

/// Multiplies the even and the odd bytes in 16-bit lanes, where two such products cannot overflow.
#[inline(always)]
pub(super) fn int8_step<I: Isa>(isa: I, sum: I::I32, left: I::I32, right: I::I32) -> I::I32 {
    let (halves, words) = (isa.i16(), isa.i32());
    let (left, right): (I::I16, I::I16) = (left.reinterpret_cast(), right.reinterpret_cast());
    let even = halves.mul(
        halves.shift_right::<8>(halves.shift_left::<8>(left)),
        halves.shift_right::<8>(halves.shift_left::<8>(right)),
    );
    let pairs: I::I32 = halves
        .mul_add(halves.shift_right::<8>(left), halves.shift_right::<8>(right), even)
        .reinterpret_cast();
    let low = words.shift_right::<16>(words.shift_left::<16>(pairs));
    words.add(sum, words.add(low, words.shift_right::<16>(pairs)))
}
