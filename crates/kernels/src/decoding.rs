//! The two attentions of a decoder, which has few queries at a time.

use rayon::prelude::*;
use rten_simd::Isa;
use rten_simd::ops::NumOps;

use crate::attention::{Head, pack_head};
use crate::matrix::{Output, sequences};
use crate::vector::{exponentials, map, sum};
use crate::{Buffer, Cpu, Matrix, PackedMatrix, Precision};

/// The keys and values of a sequence, packed once for many steps.
#[derive(Debug)]
pub struct KeyValues(Vec<[PackedMatrix; 2]>);

impl KeyValues {
    /// Packs `[frames, 2 * width]` of keys and values, side by side, for a layer of this precision.
    pub fn new(cpu: Cpu, precision: Precision, joined: Matrix, heads: usize) -> Self {
        assert!(joined.rows() > 0 && joined.columns().is_multiple_of(2 * heads));
        let size = joined.columns() / (2 * heads);
        let part = |index: usize| joined.slice(0..joined.rows(), index * size..(index + 1) * size);
        Self(
            (0..heads)
                .into_par_iter()
                .map(|head| pack_head(cpu, precision, part(head), part(heads + head)))
                .collect(),
        )
    }
}

/// Attention of `[rows, width]` queries, in runs of so many rows that share their keys and values.
/// Also returns the weights of the `watched` heads, as `[head][row][frame]`.
pub fn cross_attention(
    cpu: Cpu,
    queries: Matrix,
    runs: &[(usize, &KeyValues)],
    watched: &[usize],
) -> (Buffer, Vec<Vec<Vec<f32>>>) {
    let mut jobs = Vec::new();
    for (rows, (_, memory)) in
        sequences(&runs.iter().map(|run| run.0).collect::<Vec<_>>(), queries.rows()).into_iter().zip(runs)
    {
        assert_eq!(memory.0.len() * memory.0[0][0].inputs(), queries.columns());
        jobs.extend(
            memory.0.iter().enumerate().map(|(index, packed)| (rows.clone(), index, packed, Vec::new())),
        );
    }
    let fill = |out: Output| {
        jobs.par_iter_mut().for_each(|(rows, index, [keys, values], record)| {
            let (head, size) = (Head { cpu, index: *index, keys, values, positions: None }, keys.inputs());
            let own = queries.slice(rows.clone(), *index * size..(*index + 1) * size);
            let (out, is_watched) = (out.at(rows.start, *index * size), watched.contains(index));
            let observe = |_: &[f32], weights: &[f32], total: f32| {
                record.extend(is_watched.then(|| weights.iter().map(|weight| weight / total).collect()));
            };
            // SAFETY: each job has its own rows and columns of the output.
            dispatch!(cpu, |isa| unsafe { head.attend(isa, own, out, observe) });
        });
    };
    // SAFETY: the runs cover the rows, and the heads cover the columns.
    let mixed = unsafe { Buffer::filled(queries.rows(), queries.columns(), fill) };
    let weights = watched
        .iter()
        .map(|head| jobs.iter().filter(|job| job.1 == *head).flat_map(|job| job.3.clone()).collect());
    (mixed, weights.collect())
}

/// Attention of each of `[rows, width]` queries over its own path: rows of `history`, which is
/// `[nodes, 2 * width]` of keys and values.
pub fn tree_attention(
    cpu: Cpu,
    queries: Matrix,
    history: Matrix,
    paths: &[Vec<usize>],
    heads: usize,
) -> Buffer {
    let width = queries.columns();
    assert!(paths.len() == queries.rows() && history.columns() == 2 * width && width.is_multiple_of(heads));
    let mut out = Buffer::zeroed(queries.rows() * width);
    out.par_chunks_mut(width).zip(paths).enumerate().for_each(|(row, (out, path))| {
        dispatch!(cpu, |isa| attend_to_path(isa, queries.row(row), history, path, width / heads, out));
    });
    out
}

#[inline(always)]
#[rustfmt::skip]
fn attend_to_path<I: Isa>(isa: I, query: &[f32], history: Matrix, path: &[usize], size: usize, out: &mut [f32]) {
    let (ops, width, length) = (isa.f32(), query.len(), path.len());
    // `[heads, length]`. Each node is read once for all heads.
    let (mut scores, mut weights) = (vec![0.0; width / size * length], vec![0.0; width / size * length]);
    let mut products = Buffer::zeroed(width);
    for (step, node) in path.iter().enumerate() {
        map(isa, [query, history.row(*node)], &mut products, #[inline(always)] |[q, k]| ops.mul(q, k));
        for (head, products) in products.chunks_exact(size).enumerate() {
            scores[head * length + step] = sum(isa, products, 0.0, #[inline(always)] |x| x);
        }
    }
    for (scores, weights) in scores.chunks_exact(length).zip(weights.chunks_exact_mut(length)) {
        let scale = exponentials(isa, scores, (size as f32).sqrt().recip(), weights).recip();
        weights.iter_mut().for_each(|weight| *weight *= scale);
    }
    for (step, node) in path.iter().enumerate() {
        let values = history.row(*node)[width..].chunks_exact(size);
        for (head, (out, values)) in out.chunks_exact_mut(size).zip(values).enumerate() {
            let weight = weights[head * length + step];
            out.iter_mut().zip(values).for_each(|(out, value)| *out += weight * value);
        }
    }
}
