//! Products of complex matrices whose rows are frames long.

#![allow(clippy::needless_range_loop, reason = "constant indices keep the values in registers")]

use rten_simd::Isa;
use rten_simd::ops::BitOps;

use super::lanes::{Complex, Real, Rows};

/// Frames whose values stay in the cache while every pair of rows is summed over them.
const CHUNK: usize = 64;

/// `out[i][j] = sum_t weight_t left_i(t) conj(right_j(t))`. With no `right` it is `left` again, and
/// only half of the sums are needed.
#[inline(always)]
pub(super) fn correlate<I: Isa>(
    isa: I,
    left: &[&[Complex]],
    right: Option<&[&[Complex]]>,
    weights: Option<&[Real]>,
    out: &mut Rows,
) {
    // A tile's sums must fit in the registers.
    match isa.f32().len() {
        16 if left.len() > 4 => correlate_tiles::<I, 3, 3>(isa, left, right, weights, out),
        16 => correlate_tiles::<I, 2, 2>(isa, left, right, weights, out),
        _ => correlate_tiles::<I, 1, 2>(isa, left, right, weights, out),
    }
    if right.is_none() {
        for row in 0..out.rows {
            out[[row, row]].im = Real::splat(0.0);
            for column in 0..row {
                out[[column, row]] = out[[row, column]].conj();
            }
        }
    }
}

#[inline(always)]
fn correlate_tiles<I: Isa, const HIGH: usize, const WIDE: usize>(
    isa: I,
    left: &[&[Complex]],
    right: Option<&[&[Complex]]>,
    weights: Option<&[Real]>,
    out: &mut Rows,
) {
    let (frames, others) = (left[0].len(), right.unwrap_or(left));
    let mut weighted = [[Complex::ZERO; HIGH]; CHUNK];
    out.values.fill(Complex::ZERO);
    for start in (0..frames).step_by(CHUNK) {
        let weighted = &mut weighted[..CHUNK.min(frames - start)];
        for top in (0..left.len()).step_by(HIGH) {
            // A tile that overhangs repeats the last row or column, and so finds the same sums twice.
            let rows: [_; HIGH] = std::array::from_fn(|i| (top + i).min(left.len() - 1));
            for (frame, own) in (start..).zip(weighted.iter_mut()) {
                let weight = weights.map_or(Real::splat(1.0), |weights| weights[frame]);
                for i in 0..HIGH {
                    own[i] = left[rows[i]][frame].scaled(weight);
                }
            }
            for side in (0..if right.is_some() { others.len() } else { rows[HIGH - 1] + 1 }).step_by(WIDE) {
                let columns: [_; WIDE] = std::array::from_fn(|j| (side + j).min(others.len() - 1));
                let spans = columns.map(|column| &others[column][start..][..weighted.len()]);
                let mut sums = [[Complex::ZERO; WIDE]; HIGH];
                for i in 0..HIGH {
                    for j in 0..WIDE {
                        sums[i][j] = out[[rows[i], columns[j]]];
                    }
                }
                for (frame, own) in weighted.iter().enumerate() {
                    for j in 0..WIDE {
                        let other = spans[j][frame];
                        for i in 0..HIGH {
                            sums[i][j] = sums[i][j].plus_product(isa, own[i], other);
                        }
                    }
                }
                for i in 0..HIGH {
                    for j in 0..WIDE {
                        out[[rows[i], columns[j]]] = sums[i][j];
                    }
                }
            }
        }
    }
}

/// `out_j(t) = sum_i conj(filters[i][j]) rows_i(t)`
#[inline(always)]
pub(super) fn combine<I: Isa>(isa: I, filters: &Rows, rows: &[&[Complex]], out: &mut Rows) {
    match (isa.f32().len(), out.rows) {
        (16, 1) => combine_tiles::<I, 1, 4>(isa, filters, rows, out),
        (16, _) => combine_tiles::<I, 2, 4>(isa, filters, rows, out),
        _ => combine_tiles::<I, 1, 2>(isa, filters, rows, out),
    }
}

#[inline(always)]
fn combine_tiles<I: Isa, const HIGH: usize, const WIDE: usize>(
    isa: I,
    filters: &Rows,
    rows: &[&[Complex]],
    out: &mut Rows,
) {
    for start in (0..out.columns).step_by(WIDE) {
        let frames: [_; WIDE] = std::array::from_fn(|t| (start + t).min(out.columns - 1));
        for top in (0..out.rows).step_by(HIGH) {
            let outputs: [_; HIGH] = std::array::from_fn(|j| (top + j).min(out.rows - 1));
            let mut sums = [[Complex::ZERO; WIDE]; HIGH];
            for (row, filter) in rows.iter().zip(filters.values.chunks_exact(filters.columns)) {
                for t in 0..WIDE {
                    let value = row[frames[t]];
                    for j in 0..HIGH {
                        sums[j][t] = sums[j][t].plus_product(isa, value, filter[outputs[j]]);
                    }
                }
            }
            for j in 0..HIGH {
                for t in 0..WIDE {
                    out[[outputs[j], frames[t]]] = sums[j][t];
                }
            }
        }
    }
}
