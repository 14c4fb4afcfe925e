//! Turns rows of f32 into words.

use rayon::prelude::*;
use rten_simd::ops::{BitOps, IntOps, NarrowSaturate, NumOps};
use rten_simd::{Isa, Simd};

use super::packed::PackedMatrix;
use super::rotation::rotate;
use super::{Precision, tile};
use crate::activation::ROUNDER;
use crate::matrix::Rows;
use crate::vector::{LANES, load_short, range};
use crate::{Buffer, Cpu, LayerNorm, Matrix};

/// int8 values stay within ±127, so that negating one cannot overflow.
pub(super) const INT8_LIMIT: f32 = 127.0;

/// What an int8 row's codes mean: `value = code * scale + base`.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Affine {
    pub scale: f32,
    pub base: f32,
}

/// The left-hand side of a product.
pub(crate) struct PackedRows {
    format: RowFormat,
    /// Words from one row to the next, and from one word of a row to the next.
    pub(super) stride: usize,
    pub(super) step: usize,
    pub(super) words: Buffer<u32>,
    pub(super) affine: Vec<Affine>,
    scratch: Buffer,
}

#[derive(Clone, Copy)]
struct RowFormat {
    cpu: Cpu,
    precision: Precision,
    depth: usize,
}

impl PackedRows {
    /// Room for `rows` rows that will be multiplied by `right`.
    pub fn new(cpu: Cpu, rows: usize, right: &PackedMatrix) -> Self {
        let stride = padded(right.words());
        let format = RowFormat { cpu, precision: right.precision(), depth: right.inputs() };
        Self {
            format,
            stride,
            step: 1,
            words: Buffer::zeroed(rows * stride),
            affine: vec![Affine::default(); rows],
            scratch: Buffer::zeroed(format.depth),
        }
    }

    /// Room for rows that start only `stride` words apart, and so share their words. In bf16 or f32.
    pub(super) fn overlapping(cpu: Cpu, rows: usize, stride: usize, right: &PackedMatrix) -> Self {
        let format = RowFormat { cpu, precision: right.precision(), depth: right.inputs() };
        let words = Buffer::zeroed(rows * stride + padded(right.words()));
        Self {
            format,
            stride,
            step: 1,
            words,
            affine: vec![Affine::default(); rows],
            scratch: Buffer::default(),
        }
    }

    /// Packs the columns of `x` as rows, in bf16 or f32. Their words stay where they are, so this
    /// moves no value further than to its neighbour.
    pub fn pack_transposed(cpu: Cpu, x: Matrix, right: &PackedMatrix) -> Self {
        let format = RowFormat { cpu, precision: right.precision(), depth: x.rows() };
        let (step, zeros) = (padded(x.columns()), Buffer::zeroed(x.columns()));
        let mut words = Buffer::zeroed(format.precision.words(x.rows()) * step);
        let row = |index: usize| if index < x.rows() { x.row(index) } else { &zeros };
        dispatch!(cpu, |isa| for (word, out) in words.chunks_exact_mut(step).enumerate() {
            let [low, high] = format.precision.rows_of(word);
            encode_columns(isa, format.precision, [row(low), row(high)], out, LANES);
        });
        Self { format, stride: 1, step, words, affine: vec![Affine::default(); x.columns()], scratch: zeros }
    }

    /// Packs every row of `x`, normalised if asked.
    pub fn pack_all(cpu: Cpu, x: &dyn Rows, right: &PackedMatrix, norm: Option<LayerNorm>) -> Self {
        const TASK_ROWS: usize = 48;
        let mut packed = Self::new(cpu, x.rows(), right);
        let Self { format, stride, .. } = packed;
        let tasks =
            packed.words.par_chunks_mut(TASK_ROWS * stride).zip(packed.affine.par_chunks_mut(TASK_ROWS));
        tasks.enumerate().for_each(|(task, (words, affine))| {
            let mut rows = Buffer::zeroed(3 * padded(x.columns()));
            let [fetched, normed, scratch] = split_rows(&mut rows, x.columns());
            dispatch!(cpu, |isa| for (index, (words, affine)) in
                words.chunks_mut(stride).zip(affine).enumerate()
            {
                let mut row = x.fetch(task * TASK_ROWS + index, fetched);
                if let Some(norm) = norm {
                    norm.row(isa, row, normed);
                    row = normed;
                }
                *affine = format.encode(isa, row, scratch, words);
            });
        });
        packed
    }

    /// Packs one row.
    #[inline(always)]
    pub fn set<I: Isa>(&mut self, isa: I, row: usize, values: &[f32]) {
        self.affine[row] = self.format.encode(
            isa,
            values,
            &mut self.scratch,
            &mut self.words[row * self.stride..][..self.stride],
        );
    }

    pub(super) fn fits(&self, right: &PackedMatrix) -> bool {
        (self.format.precision, self.format.depth) == (right.precision(), right.inputs())
    }
}

/// An odd number of cache lines, so that a tile's words fall into different cache sets.
pub(super) fn padded(words: usize) -> usize {
    (words.div_ceil(LANES) | 1) * LANES
}

/// `N` rows of scratch from one allocation.
pub(super) fn split_rows<const N: usize>(rows: &mut [f32], columns: usize) -> [&mut [f32]; N] {
    let mut rows = rows.chunks_exact_mut(rows.len() / N);
    std::array::from_fn(|_| &mut rows.next().expect("as many as were asked for")[..columns])
}

impl RowFormat {
    #[inline(always)]
    fn encode<I: Isa>(self, isa: I, values: &[f32], scratch: &mut [f32], words: &mut [u32]) -> Affine {
        assert_eq!(values.len(), self.depth);
        if self.precision != Precision::Int8 {
            encode_floats(isa, self.precision, values, words);
            return Affine::default();
        }
        let (values, _) = rotate(isa, values, scratch);
        let (low, high) = range(isa, values);
        let (centre, scale) = ((low + high) / 2.0, (high - low) / (2.0 * INT8_LIMIT));
        let zero = tile::int8_zero(self.cpu);
        quantise(values, centre, scale, zero, words);
        Affine { scale, base: centre - zero * scale }
    }
}

/// Writes `round((value - centre) / scale) + zero` as bytes.
#[inline(always)]
pub(super) fn quantise(values: &[f32], centre: f32, scale: f32, zero: f32, words: &mut [u32]) {
    let (inverse, rounder) = (if scale > f32::MIN_POSITIVE { scale.recip() } else { 0.0 }, ROUNDER + zero);
    for (code, value) in bytemuck::cast_slice_mut::<_, u8>(words).iter_mut().zip(values) {
        *code = ((value - centre) * inverse + rounder).to_bits() as u8;
    }
}

/// Writes a row as bf16 or f32. `words` is padded to whole cache lines, and the padding gets zeros.
#[inline(always)]
pub(super) fn encode_floats<I: Isa>(isa: I, precision: Precision, values: &[f32], words: &mut [u32]) {
    let (ops, words) = (isa.i32(), bytemuck::cast_slice_mut::<_, i32>(words));
    let lanes = ops.len();
    assert!(precision.words(values.len()).next_multiple_of(lanes) <= words.len());
    if precision == Precision::F32 {
        for (at, out) in (0..values.len()).step_by(lanes).zip(words.chunks_exact_mut(lanes)) {
            ops.store(bits(isa, values, at), out);
        }
        return;
    }
    for (at, out) in (0..values.len()).step_by(2 * lanes).zip(words.chunks_exact_mut(lanes)) {
        let first = ops.shift_right::<16>(round_to_bf16(isa, bits(isa, values, at)));
        let second = ops.shift_right::<16>(round_to_bf16(isa, bits(isa, values, at + lanes)));
        ops.store(ops.narrow_saturate(first, second).reinterpret_cast(), out);
    }
}

/// Writes a word for each column of the two rows that [`Precision::rows_of`] named. Each run of
/// [`LANES`] words starts `spacing` after the last.
#[inline(always)]
pub(super) fn encode_columns<I: Isa>(
    isa: I,
    precision: Precision,
    [low, high]: [&[f32]; 2],
    words: &mut [u32],
    spacing: usize,
) {
    let (ops, words) = (isa.i32(), bytemuck::cast_slice_mut::<_, i32>(words));
    for at in (0..low.len()).step_by(ops.len()) {
        let mut word = bits(isa, low, at);
        if precision == Precision::Bf16 {
            let low = ops.and(ops.shift_right::<16>(round_to_bf16(isa, word)), ops.splat(0xffff));
            word = ops.or(low, ops.and(round_to_bf16(isa, bits(isa, high, at)), ops.splat(-1 << 16)));
        }
        ops.store(word, &mut words[at / LANES * spacing + at % LANES..]);
    }
}

/// A vector of values from `at`, with zeros past their end.
#[inline(always)]
fn bits<I: Isa>(isa: I, values: &[f32], at: usize) -> I::I32 {
    let ops = isa.f32();
    match values.get(at..at + ops.len()) {
        Some(whole) => ops.load(whole),
        None => load_short(isa, values.get(at..).unwrap_or_default()).0,
    }
    .reinterpret_cast()
}

/// Leaves the nearest bf16 in the top half, with ties away from zero.
#[inline(always)]
fn round_to_bf16<I: Isa>(isa: I, bits: I::I32) -> I::I32 {
    isa.i32().add(bits, isa.i32().splat(0x8000))
}
