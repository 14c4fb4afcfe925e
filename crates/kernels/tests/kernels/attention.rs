//! Attention, with and without relative positions.

use otolith_kernels::{
    Cpu, Distances, Matrix, PackedMatrix, Precision, RelativePositions, SelfAttention, Shift, Sight,
    WholeAttention,
};

use crate::reference::{dot, softmax};
use crate::support::{Random, check_batch, each_sequence, targets, tolerance};

/// `positions` holds the keys of distances, `[2 * reach - 1, width]`, and the two biases.
fn reference(qkv: Matrix, heads: usize, positions: Option<(Matrix, &[f32], &[f32])>) -> Vec<f64> {
    restricted_reference(qkv, heads, positions, usize::MAX)
}

/// A frame sees `sight` others on each side.
fn restricted_reference(
    qkv: Matrix,
    heads: usize,
    positions: Option<(Matrix, &[f32], &[f32])>,
    sight: usize,
) -> Vec<f64> {
    let (frames, width) = (qkv.rows(), qkv.columns() / 3);
    let (size, mut out) = (width / heads, Vec::new());
    for (i, own) in (0..frames).flat_map(|i| (0..width).step_by(size).map(move |own| (i, own))) {
        let query = |bias: &[f32]| -> Vec<_> {
            (own..own + size).map(|c| f64::from(qkv.row(i)[c] + bias[c])).collect()
        };
        let score = |j| {
            let key = &qkv.row(j)[width + own..];
            match positions {
                _ if i.abs_diff(j) > sight => f64::NEG_INFINITY,
                None => dot(&query(&vec![0.0; width]), key),
                Some((keys, u, v)) => {
                    dot(&query(u), key) + dot(&query(v), &keys.row(keys.rows() / 2 + j - i)[own..])
                }
            }
        };
        let weights = softmax(&(0..frames).map(|j| score(j) / (size as f64).sqrt()).collect::<Vec<_>>());
        let mix = |c| (0..frames).map(|j| weights[j] * f64::from(qkv.row(j)[2 * width + c])).sum::<f64>();
        out.extend((own..own + size).map(mix));
    }
    out
}

#[test]
fn time_restricted_attention_matches_the_reference() {
    let (mut random, heads, width, lengths) = (Random::new(), 2, 10, [131, 0, 3, 49]);
    for reach in [1, 7, 60] {
        let sight = Sight::Within(reach);
        let [qkv, keys, u, v] =
            [183 * 3, 2 * sight.span(131) - 1, 1, 1].map(|rows| random.values(rows * width, 1.5));
        let (qkv, keys) = (Matrix::new(&qkv, 3 * width), Matrix::new(&keys, width));
        let expected =
            each_sequence(qkv, &lengths, |x| restricted_reference(x, heads, Some((keys, &u, &v)), reach));
        for (cpu, precision) in targets().filter(|(_, precision)| *precision != Precision::Int8) {
            let kernel = |x: Matrix, lengths: &[usize]| {
                let inputs = [0, 1, 2].map(|part| x.slice(0..x.rows(), part * width..(part + 1) * width));
                let distances = Some(Distances { keys, biases: [&u, &v], shift: Shift::Exact });
                WholeAttention { heads, precision, sight, inputs, lengths: [lengths; 2], distances }
                    .forward(cpu)
                    .0
                    .to_vec()
            };
            check_batch((qkv, &lengths), kernel, &expected, tolerance(precision), (cpu, precision, reach));
        }
    }
}

#[test]
fn attention_matches_the_reference() {
    let mut random = Random::new();
    let cases: [(usize, usize, usize, &[usize]); 5] = [
        (1, 4, 1, &[]),
        (1, 1, 1, &[1]),
        (3, 7, 29, &[0, 13, 1, 0, 29]),
        (2, 32, 100, &[12, 24]),
        (1, 67, 71, &[70, 2]),
    ];
    for (heads, size, reach, lengths) in cases {
        let (width, distances) = (heads * size, 2 * reach - 1);
        let [qkv, keys, u, v] = [lengths.iter().sum::<usize>() * 3 * width, distances * width, width, width]
            .map(|n| random.values(n, 1.5));
        let (qkv, keys) = (Matrix::new(&qkv, 3 * width), Matrix::new(&keys, width));
        for relative in [false, true] {
            let expected =
                each_sequence(qkv, lengths, |x| reference(x, heads, relative.then_some((keys, &u, &v))));
            for (cpu, precision) in targets() {
                let inner = SelfAttention::product_precision(cpu, precision);
                let pack =
                    |own| PackedMatrix::new(cpu, inner, keys.slice(0..distances, own..own + size), None);
                let keys: Vec<_> = (0..width).step_by(size).map(pack).collect();
                let positions = relative.then_some(RelativePositions {
                    keys: &keys,
                    content_bias: &u,
                    position_bias: &v,
                });
                let kernel = |x: Matrix, lengths: &[usize]| {
                    SelfAttention { heads, precision, positions }.apply(cpu, x, lengths).to_vec()
                };
                check_batch(
                    (qkv, lengths),
                    kernel,
                    &expected,
                    tolerance(inner),
                    (cpu, precision, lengths, relative),
                );
            }
        }
    }
}

#[test]
#[should_panic(expected = "3 frames, but positions for only 2")]
fn a_sequence_beyond_the_positions_is_refused() {
    let (cpu, precision) = (Cpu::current(), Precision::F32);
    let keys = &[PackedMatrix::new(cpu, precision, Matrix::new(&[0.0; 3], 1), None)];
    let positions = Some(RelativePositions { keys, content_bias: &[0.0], position_bias: &[0.0] });
    SelfAttention { heads: 1, precision, positions }.apply(cpu, Matrix::new(&[0.0; 9], 3), &[3]);
}
