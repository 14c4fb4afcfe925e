//! A product as rectangles for the threads, and those as tiles, each finished while it is in cache.

use std::ops::Range;

use rayon::prelude::*;
use rten_simd::ops::{BitOps, NumOps, ToFloat};
use rten_simd::{Isa, Simd};

use super::packed::PANEL;
use super::tile::{self, Kernel, Sums, TILE_COLUMNS, TILE_ROWS, Tile};
use super::{PackedMatrix, PackedRows, Precision};
use crate::matrix::{Output, pieces};
use crate::vector::first_lanes;
use crate::{Activation, Cpu};

/// Rows that share one pass over the weights. More would not stay in the second-level cache.
const BLOCK_ROWS: usize = 86 * TILE_ROWS;
/// Words of weights, times rows, that are worth handing to another thread.
const TASK_WORK: usize = 1 << 17;

/// Columns in tiles of even width: a last tile of one panel would wait on its own few sums.
fn tile_columns(columns: Range<usize>) -> impl Iterator<Item = Range<usize>> + Clone {
    let tiles = columns.len().div_ceil(TILE_COLUMNS).max(1);
    pieces(columns.clone(), columns.len().div_ceil(tiles).max(1).next_multiple_of(PANEL))
}

/// What becomes of each sum, after its bias.
#[derive(Clone, Copy, Default)]
pub(crate) struct Finish {
    pub activation: Activation,
    /// Add this multiple of the result to the output, instead of replacing it.
    pub add: Option<f32>,
}

/// `left · rightᵀ`, of which any rectangle can be asked for.
#[derive(Clone, Copy)]
pub(crate) struct Product<'a> {
    cpu: Cpu,
    kernel: Kernel,
    left: &'a PackedRows,
    right: &'a PackedMatrix,
    finish: Finish,
}

impl<'a> Product<'a> {
    pub fn new(cpu: Cpu, left: &'a PackedRows, right: &'a PackedMatrix, finish: Finish) -> Self {
        assert!(left.fits(right));
        Self { cpu, kernel: tile::kernel(cpu, right.precision()), left, right, finish }
    }

    /// Writes the whole product, on as many threads as it is worth.
    ///
    /// # Safety
    /// `out` must have its shape and not be otherwise in use; and be initialised, to be added to.
    pub unsafe fn write_all(self, out: Output) {
        // SAFETY: the caller vouches for the output.
        unsafe { self.write_all_then(None, out) }
    }

    /// [`Self::write_all`], where a `second` product of the same shape follows while each block is in cache.
    ///
    /// # Safety
    /// As for [`Self::write_all`].
    pub unsafe fn write_all_then(self, second: Option<Self>, out: Output) {
        let (rows, outputs, words) = (self.left.affine.len(), self.right.outputs(), self.right.words());
        let write = |rows: Range<usize>, columns: Range<usize>| {
            for product in [self].into_iter().chain(second) {
                // SAFETY: the blocks lie inside the output and do not overlap.
                unsafe { product.write(rows.clone(), columns.clone(), out.at(rows.start, columns.start)) }
            }
        };
        if rows * outputs * words < 2 * TASK_WORK {
            return write(0..rows, 0..outputs);
        }
        let columns = tile_columns(0..outputs);
        let row_blocks = rows
            .div_ceil(BLOCK_ROWS)
            .max((2 * rayon::current_num_threads()).div_ceil(columns.clone().count()));
        let block_rows = rows.div_ceil(row_blocks).max(1).next_multiple_of(TILE_ROWS);
        let blocks: Vec<_> = pieces(0..rows, block_rows)
            .flat_map(|rows| columns.clone().map(move |columns| (rows.clone(), columns)))
            .collect();
        let work = block_rows * TILE_COLUMNS * words;
        let blocks = blocks.into_par_iter().with_min_len(TASK_WORK.div_ceil(work));
        blocks.for_each(|(rows, columns)| write(rows, columns));
    }

    /// Writes a rectangle to `out`, as rows that start `stride` apart.
    pub fn write_to(self, rows: Range<usize>, columns: Range<usize>, out: &mut [f32], stride: usize) {
        assert!(columns.len() <= stride && rows.len() * stride <= out.len());
        // SAFETY: `out` was just found large enough, and is borrowed mutably.
        unsafe { self.write(rows, columns, Output::new(out, stride)) }
    }

    /// Writes a rectangle, whose columns start at a panel, to the corner of `out`.
    ///
    /// # Safety
    /// That part of `out` must exist and be this thread's alone; and be initialised, to be added to.
    pub unsafe fn write(self, rows: Range<usize>, columns: Range<usize>, out: Output) {
        assert!(rows.end <= self.left.affine.len() && columns.end <= self.right.outputs());
        assert!(columns.start.is_multiple_of(PANEL));
        // SAFETY: the operands were just checked, and the caller vouches for the output.
        dispatch!(self.cpu, |isa| unsafe { self.tiles(isa, rows, columns, out) })
    }

    #[inline(always)]
    unsafe fn tiles<I: Isa>(self, isa: I, all_rows: Range<usize>, all_columns: Range<usize>, out: Output) {
        let (words, (panels, per_column)) = (self.right.words(), self.right.parts());
        let mut sums = Sums([[0; TILE_COLUMNS]; TILE_ROWS]);
        // Weights come from main memory. Fetch the next columns' evenly while these are in use.
        let ahead_step = (4 * TILE_COLUMNS).div_ceil(all_rows.len().div_ceil(TILE_ROWS).max(1)).min(64);
        for columns in tile_columns(all_columns.clone()) {
            let right = panels[columns.start * words..].as_ptr();
            let mut ahead = right.wrapping_add(columns.len() * words).cast::<u8>();
            let per_column = per_column.map(|values| values[columns.start..].as_ptr());
            for rows in pieces(all_rows.clone(), TILE_ROWS) {
                let out = out.at(rows.start - all_rows.start, columns.start - all_columns.start);
                for row in 0..rows.len() {
                    for panel in 0..TILE_COLUMNS / PANEL {
                        tile::prefetch(out.at(row, panel * PANEL).as_ptr().cast());
                    }
                }
                let tile = Tile {
                    left: self.left.words[rows.start * self.left.stride..].as_ptr().cast(),
                    left_stride: self.left.stride,
                    left_step: self.left.step,
                    rows: rows.len(),
                    right: right.cast(),
                    panels: columns.len().div_ceil(PANEL),
                    words,
                    ahead,
                    ahead_step,
                };
                ahead = ahead.wrapping_add(ahead_step * words);
                let store = Store { sums: &mut sums, per_column, rows, columns: columns.len(), out };
                // SAFETY: `write` checked the ranges, and both operands are padded to whole words and panels.
                unsafe {
                    (self.kernel)(&tile, store.sums);
                    // A copy of the loop for each, with no branch inside.
                    match self.finish.activation {
                        Activation::Identity => self.store(isa, store, Activation::Identity),
                        Activation::Relu => self.store(isa, store, Activation::Relu),
                        Activation::Silu => self.store(isa, store, Activation::Silu),
                        Activation::Gelu => self.store(isa, store, Activation::Gelu),
                        Activation::Tanh => self.store(isa, store, Activation::Tanh),
                    }
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn store<I: Isa>(self, isa: I, store: Store, activation: Activation) {
        let lanes = isa.f32().len();
        let mut column = 0;
        // SAFETY: each call keeps within the tile's columns.
        unsafe {
            while column + 4 * lanes <= store.columns {
                self.store_vectors::<I, 4, false>(isa, &store, column, activation);
                column += 4 * lanes;
            }
            for column in (column..store.columns).step_by(lanes) {
                self.store_vectors::<I, 1, true>(isa, &store, column, activation);
            }
        }
    }

    /// Finishes `N` vectors of each row. Per-column values are padded, so only the output needs a mask.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "constant indices keep the values in registers")]
    unsafe fn store_vectors<I: Isa, const N: usize, const MASKED: bool>(
        self,
        isa: I,
        store: &Store,
        column: usize,
        activation: Activation,
    ) {
        let (ops, lanes) = (isa.f32(), isa.f32().len());
        let integers = self.right.precision() == Precision::Int8;
        let mask = first_lanes(isa, if MASKED { lanes.min(store.columns - column) } else { lanes });
        let [mut scales, mut sums, mut biases, mut values] = [[ops.zero(); N]; 4];
        // SAFETY: as for `store`.
        unsafe {
            for v in 0..N {
                scales[v] = ops.load_ptr(store.per_column[0].add(column + v * lanes));
                sums[v] = ops.load_ptr(store.per_column[1].add(column + v * lanes));
                biases[v] = ops.load_ptr(store.per_column[2].add(column + v * lanes));
            }
            for (row, (affine, raw)) in
                self.left.affine[store.rows.clone()].iter().zip(&store.sums.0).enumerate()
            {
                let out = store.out.at(row, column).as_ptr();
                for v in 0..N {
                    let raw = isa.i32().load_ptr(raw.as_ptr().add(column + v * lanes));
                    let value = if integers {
                        let offset = ops.mul_add(ops.splat(affine.base), sums[v], biases[v]);
                        ops.mul_add(
                            isa.i32().to_float(raw),
                            ops.mul(ops.splat(affine.scale), scales[v]),
                            offset,
                        )
                    } else {
                        ops.add(raw.reinterpret_cast(), biases[v])
                    };
                    values[v] = activation.apply(isa, value);
                }
                if let Some(factor) = self.finish.add {
                    for v in 0..N {
                        let old = if MASKED {
                            ops.load_ptr_mask(out, mask)
                        } else {
                            ops.load_ptr(out.add(v * lanes))
                        };
                        values[v] = ops.mul_add(values[v], ops.splat(factor), old);
                    }
                }
                for v in 0..N {
                    if MASKED {
                        ops.store_ptr_mask(values[v], out, mask)
                    } else {
                        ops.store_ptr(values[v], out.add(v * lanes))
                    }
                }
            }
        }
    }
}

/// A computed tile, and where it goes.
struct Store<'a> {
    sums: &'a mut Sums,
    /// The scales, sums and biases of its columns.
    per_column: [*const f32; 3],
    rows: Range<usize>,
    columns: usize,
    out: Output<'a>,
}
