//! One head's attention over a long sequence, with a backward pass that finds the weights again a tile at a
//! time (Dao et al. 2022). Those of one of Whisper's heads would take 9 MB, and those of a model gigabytes.

use rten_simd::Isa;
use rten_simd::ops::{BitOps, NumOps};

use crate::activation::exp;
use crate::attention::{Head, pack_head};
use crate::matrix::pieces;
use crate::product::{Finish, PANEL, PackedRows, Product};
use crate::vector::{range, update};
use crate::{Buffer, Cpu, Matrix, PackedMatrix, Precision};

/// A tile's keys and queries. All that it needs stays in the second-level cache.
const KEYS: usize = 144;
const QUERIES: usize = 256;

/// `[queries, size]`, `[keys, size]` and `[keys, size]`, of which every query sees every key.
#[derive(Clone, Copy)]
pub(crate) struct LongAttention<'a> {
    pub cpu: Cpu,
    /// bf16 or f32.
    pub precision: Precision,
    pub inputs: [Matrix<'a>; 3],
}

impl LongAttention<'_> {
    fn scale(self) -> f32 {
        (self.inputs[0].columns() as f32).sqrt().recip()
    }

    /// The `[queries, size]` result, and what each query's log-softmax subtracts.
    #[rustfmt::skip]
    pub fn forward(self) -> (Buffer, Vec<f32>) {
        let (Self { cpu, inputs: [queries, keys, values], .. }, mut totals) = (self, Vec::new());
        let [keys, values] = &pack_head(cpu, self.precision, keys, values);
        let head = Head { cpu, index: 0, keys, values, positions: None };
        // SAFETY: the output has the queries' shape, and `attend` writes all of it.
        let mixed = unsafe {
            Buffer::filled(queries.rows(), queries.columns(), |out| dispatch!(cpu, |isa| {
                head.attend(isa, queries, out, #[inline(always)] |scores, _, total| {
                    totals.push(self.scale() * range(isa, scores).1 + total.ln());
                });
            }))
        };
        (mixed, totals)
    }

    /// The gradients of the inputs, given what [`Self::forward`] gave and the gradient of its result.
    ///
    /// A tile is `[keys, queries]`, so that two of the three sums run along its rows.
    #[rustfmt::skip]
    pub fn backward(self, mixed: &[f32], totals: &[f32], gradient: Matrix) -> [Buffer; 3] {
        let (Self { cpu, precision, inputs: [queries, keys, values] }, size) = (self, gradient.columns());
        // The weighted mean of each query's slopes, which the softmax takes off them.
        let means = mixed.chunks(size).enumerate().map(|(row, mixed)| mixed.iter().zip(gradient.row(row)).map(|(a, b)| a * b).sum());
        let means: Vec<f32> = means.collect();
        let any = PackedMatrix::new(cpu, precision, queries.row_range(0..1), None);
        let [key_rows, value_rows] = [keys, values].map(|own| PackedRows::pack_all(cpu, &own, &any, None));
        let key_tiles = pieces(0..keys.rows(), KEYS).map(|rows| (rows.clone(), PackedMatrix::from_transposed(cpu, precision, keys.row_range(rows))));
        let key_tiles: Vec<_> = key_tiles.collect();
        let [mut of_queries, mut of_keys, mut of_values] = self.inputs.map(|own| Buffer::zeroed(own.rows() * size));
        let [mut weights, mut slopes] = [KEYS * QUERIES; 2].map(Buffer::zeroed);
        let add = |left: &PackedRows, right: &PackedMatrix, rows: usize, sums: &mut [f32]| {
            Product::new(cpu, left, right, Finish { add: Some(1.0), ..Finish::default() }).write_to(0..rows, 0..size, sums, size);
        };
        let width = queries.rows().div_ceil(queries.rows().div_ceil(QUERIES)).next_multiple_of(PANEL);
        for own in pieces(0..queries.rows(), width) {
            let (sides, count) = ([queries, gradient].map(|all| all.row_range(own.clone())), own.len());
            let [met_queries, met_gradient] = sides.map(|side| PackedMatrix::new(cpu, precision, side, None));
            let [queries, gradient] = sides.map(|side| PackedMatrix::from_transposed(cpu, precision, side));
            let [mut weight_rows, mut slope_rows] = [(); 2].map(|()| PackedRows::new(cpu, KEYS, &queries));
            for (rows, keys) in &key_tiles {
                Product::new(cpu, &key_rows, &met_queries, Finish::default()).write_to(rows.clone(), 0..count, &mut weights, count);
                Product::new(cpu, &value_rows, &met_gradient, Finish::default()).write_to(rows.clone(), 0..count, &mut slopes, count);
                dispatch!(cpu, |isa| for (row, (weights, slopes)) in weights.chunks_mut(count).zip(slopes.chunks_mut(count)).take(rows.len()).enumerate() {
                    let (ops, scale) = (isa.f32(), isa.f32().splat(self.scale()));
                    update(isa, [&totals[own.start..], &means[own.start..]], [&mut *weights, slopes], #[inline(always)] |[total, mean], [score, slope]| {
                        let weight = exp(isa, ops.min(ops.sub(ops.mul(score, scale), total), ops.zero()));
                        [weight, ops.mul(ops.mul(weight, scale), ops.sub(slope, mean))]
                    });
                    weight_rows.set(isa, row, weights);
                    slope_rows.set(isa, row, slopes);
                });
                add(&weight_rows, &gradient, rows.len(), &mut of_values[rows.start * size..]);
                add(&slope_rows, &queries, rows.len(), &mut of_keys[rows.start * size..]);
                let turned = PackedRows::pack_transposed(cpu, Matrix::new(&slopes[..rows.len() * count], count), keys);
                add(&turned, keys, count, &mut of_queries[own.start * size..]);
            }
        }
        [of_queries, of_keys, of_values]
    }
}
