//! Multi-head attention that never holds more than a few rows of scores.

use std::ops::Range;

use rayon::prelude::*;
use rten_simd::Isa;
use rten_simd::ops::NumOps;

use crate::matrix::{Output, pieces, sequences};
use crate::product::{Finish, PANEL, PackedRows, Product, TILE_ROWS};
use crate::vector::{exponentials, map};
use crate::{Buffer, Cpu, Matrix, PackedMatrix, Precision};

/// Queries handled together; their scores stay in the first-level cache.
const QUERY_BLOCK: usize = 2 * TILE_ROWS;

/// From this many frames, attention is much of an int8 layer's work, and its keys are int8 too.
const LONG_SEQUENCE: usize = 1024;

/// Attention of each frame over all the frames of its sequence.
#[derive(Clone, Copy, Debug)]
pub struct SelfAttention<'a> {
    /// The number of heads.
    pub heads: usize,
    /// The precision of the layer. See [`SelfAttention::product_precision`].
    pub precision: Precision,
    /// Scores for the distance between two frames.
    pub positions: Option<RelativePositions<'a>>,
}

/// Transformer-XL's position term (Dai et al. 2019).
#[derive(Clone, Copy, Debug)]
pub struct RelativePositions<'a> {
    /// For each head, `[2 * reach - 1, head width]`: the keys of distances `reach - 1` down to
    /// `1 - reach`, query minus key. No sequence may be longer than `reach`.
    pub keys: &'a [PackedMatrix],
    /// `[width]`, added to a query to meet the keys of frames.
    pub content_bias: &'a [f32],
    /// `[width]`, added to a query to meet the keys of distances.
    pub position_bias: &'a [f32],
}

impl SelfAttention<'_> {
    /// The precision of the products inside attention, for a layer of the given precision.
    pub fn product_precision(cpu: Cpu, layer: Precision) -> Precision {
        if layer != Precision::F32 && cpu.has_bf16() { Precision::Bf16 } else { Precision::F32 }
    }

    /// `[frames, 3 * width]` of queries, keys and values, side by side, to `[frames, width]`.
    pub fn apply(self, cpu: Cpu, qkv: Matrix, lengths: &[usize]) -> Buffer {
        assert!(qkv.columns().is_multiple_of(3 * self.heads));
        let width = qkv.columns() / 3;
        let size = width / self.heads;
        let mut jobs = Vec::new();
        for rows in sequences(lengths, qkv.rows()).into_iter().filter(|rows| !rows.is_empty()) {
            jobs.extend((0..self.heads).map(|head| (rows.clone(), head)));
        }
        let fill = |out: Output| {
            jobs.into_par_iter().for_each(|(rows, head)| {
                let [queries, keys, values] = [0, 1, 2].map(|part| {
                    let start = part * width + head * size;
                    qkv.slice(rows.clone(), start..start + size)
                });
                let [keys, values] = &pack_head(cpu, self.precision, keys, values);
                let head_out = out.at(rows.start, head * size);
                let head = Head { cpu, index: head, keys, values, positions: self.positions };
                // SAFETY: each job has its own rows and columns of the output.
                dispatch!(cpu, |isa| unsafe { head.attend(isa, queries, head_out, |_, _, _| ()) });
            });
        };
        // SAFETY: the sequences cover the rows, and the heads cover the columns.
        unsafe { Buffer::filled(qkv.rows(), width, fill) }
    }
}

/// One head's `[frames, head width]` keys and values, packed for a layer of this precision.
pub(crate) fn pack_head(cpu: Cpu, layer: Precision, keys: Matrix, values: Matrix) -> [PackedMatrix; 2] {
    let precision = SelfAttention::product_precision(cpu, layer);
    let keys = if layer == Precision::Int8 && keys.rows() >= LONG_SEQUENCE {
        PackedMatrix::new(cpu, layer, Matrix::new(&dispatch!(cpu, |_| centred(keys)), keys.columns()), None)
    } else {
        PackedMatrix::new(cpu, precision, keys, None)
    };
    [keys, PackedMatrix::from_transposed(cpu, precision, values)]
}

/// Keys less their mean, which would take up int8's range and which a softmax ignores.
#[inline(always)]
fn centred(keys: Matrix) -> Buffer {
    let (mut sums, mut out) = (vec![0.0; keys.columns()], Buffer::zeroed(keys.rows() * keys.columns()));
    for row in 0..keys.rows() {
        sums.iter_mut().zip(keys.row(row)).for_each(|(sum, key)| *sum += key);
    }
    let share = (keys.rows() as f32).recip();
    for (row, out) in out.chunks_exact_mut(keys.columns()).enumerate() {
        for ((out, key), sum) in out.iter_mut().zip(keys.row(row)).zip(&sums) {
            *out = key - sum * share;
        }
    }
    out
}

pub(crate) struct Head<'a> {
    pub cpu: Cpu,
    pub index: usize,
    pub keys: &'a PackedMatrix,
    pub values: &'a PackedMatrix,
    pub positions: Option<RelativePositions<'a>>,
}

impl Head<'_> {
    /// Shows `observe` each query's scores, their exponentials and the sum of those.
    ///
    /// # Safety
    /// `out` must have the shape of `queries`, and be this thread's alone.
    #[inline(always)]
    #[rustfmt::skip]
    pub unsafe fn attend<I: Isa>(&self, isa: I, queries: Matrix, out: Output, mut observe: impl FnMut(&[f32], &[f32], f32)) {
        let (cpu, ops, size, length) = (self.cpu, isa.f32(), queries.columns(), self.keys.outputs());
        let stride = (length + QUERY_BLOCK + PANEL).next_multiple_of(PANEL);
        let block_rows = QUERY_BLOCK.min(queries.rows());
        let mut scratch = Buffer::zeroed((2 * block_rows + 2) * stride + block_rows * size);
        let (scores, rest) = scratch.split_at_mut(block_rows * stride);
        let (distance_scores, rest) = rest.split_at_mut(block_rows * stride);
        let (total_scores, rest) = rest.split_at_mut(stride);
        let (weights, mixed) = rest.split_at_mut(stride);
        let (total_scores, weights) = (&mut total_scores[..length], &mut weights[..length]);
        let mut scorer = Scorer::new(cpu, self.keys);
        let mut distance_scorer = self.positions.map(|positions| Scorer::new(cpu, &positions.keys[self.index]));
        let mut packed_weights = PackedRows::new(cpu, block_rows, self.values);
        let mut totals = [0.0; QUERY_BLOCK];

        for rows in pieces(0..queries.rows(), QUERY_BLOCK) {
            let (block, own) = (queries.slice(rows.clone(), 0..size), self.index * size);
            scorer.score(isa, block, self.positions.map(|p| &p.content_bias[own..]), 0..length, scores, stride);
            // Query i meets key j at column `reach - 1 - i + j`, so a block needs only a band.
            let mut shift = None;
            if let (Some(positions), Some(scorer)) = (self.positions, &mut distance_scorer) {
                let reach = scorer.keys.outputs().div_ceil(2);
                assert!(length <= reach, "{length} frames, but positions for only {reach}");
                let band = (reach - rows.end) / PANEL * PANEL..reach - 1 - rows.start + length;
                shift = Some(reach - 1 - rows.start - band.start);
                scorer.score(isa, block, Some(&positions.position_bias[own..]), band, distance_scores, stride);
            }
            for row in 0..rows.len() {
                let mut scores = &scores[row * stride..][..length];
                if let Some(shift) = shift {
                    let distances = &distance_scores[row * stride + shift - row..];
                    map(isa, [scores, distances], total_scores, #[inline(always)] |[a, b]| ops.add(a, b));
                    scores = total_scores;
                }
                totals[row] = exponentials(isa, scores, (size as f32).sqrt().recip(), weights);
                packed_weights.set(isa, row, weights);
                observe(scores, weights, totals[row]);
            }
            Product::new(cpu, &packed_weights, self.values, Finish::default()).write_to(0..rows.len(), 0..size, mixed, size);
            for ((row, mixed), total) in rows.zip(mixed.chunks_exact(size)).zip(totals) {
                let (out, scale) = (out.at(row, 0).as_ptr(), total.recip());
                for (column, value) in mixed.iter().enumerate() {
                    // SAFETY: the position is within the shape of `queries`.
                    unsafe { out.add(column).write(value * scale) };
                }
            }
        }
    }
}

/// Multiplies blocks of queries by one set of keys.
struct Scorer<'a> {
    cpu: Cpu,
    keys: &'a PackedMatrix,
    query: Buffer,
    packed: PackedRows,
}

impl<'a> Scorer<'a> {
    fn new(cpu: Cpu, keys: &'a PackedMatrix) -> Self {
        Self {
            cpu,
            keys,
            query: Buffer::zeroed(keys.inputs()),
            packed: PackedRows::new(cpu, QUERY_BLOCK, keys),
        }
    }

    #[inline(always)]
    #[rustfmt::skip]
    fn score<I: Isa>(&mut self, isa: I, queries: Matrix, bias: Option<&[f32]>, keys: Range<usize>, out: &mut [f32], stride: usize) {
        for row in 0..queries.rows() {
            match bias {
                Some(bias) => map(isa, [queries.row(row), bias], &mut self.query, #[inline(always)] |[q, b]| isa.f32().add(q, b)),
                None => self.query.copy_from_slice(queries.row(row)),
            }
            self.packed.set(isa, row, &self.query);
        }
        Product::new(self.cpu, &self.packed, self.keys, Finish::default()).write_to(0..queries.rows(), keys, out, stride);
    }
}
