//! The gated convolution, and the subsampling stack.

use otolith_kernels::{Activation, Cpu, GatedConvolution, Matrix, PackedMatrix, StridedStage, subsample};

use crate::reference::{activate, affine, sigmoid, widen};
use crate::support::{EXACT, Random, check_batch, each_sequence, targets, tolerance};

fn gated_reference(layer: GatedConvolution, x: Matrix) -> Vec<f64> {
    let (taps, channels) = (layer.weights.rows(), layer.bias.len());
    let output = |frame: usize, c: usize| {
        let terms = (0..taps).filter_map(|tap| {
            let row = x.row((frame + tap).checked_sub(taps / 2).filter(|time| *time < x.rows())?);
            Some(f64::from(layer.weights.row(tap)[c] * row[c]) * sigmoid(row[channels + c].into()))
        });
        activate(layer.activation, terms.sum::<f64>() + f64::from(layer.bias[c]))
    };
    (0..x.rows() * channels).map(|i| output(i / channels, i % channels)).collect()
}

#[test]
fn gated_convolution_matches_the_reference() {
    let mut random = Random::new();
    let cases: [(usize, usize, &[usize]); 5] =
        [(3, 4, &[]), (1, 1, &[1]), (9, 37, &[0, 1, 3, 0, 23]), (31, 128, &[5, 40]), (3, 397, &[7, 2])];
    for (taps, channels, lengths) in cases {
        let [x, weights, bias] =
            [lengths.iter().sum::<usize>() * 2, taps, 1].map(|n| random.values(n * channels, 2.0));
        let x = Matrix::new(&x, 2 * channels);
        for activation in [Activation::Identity, Activation::Relu, Activation::Silu] {
            let layer =
                GatedConvolution { weights: Matrix::new(&weights, channels), bias: &bias, activation };
            let expected = each_sequence(x, lengths, |x| gated_reference(layer, x));
            for cpu in Cpu::available() {
                let kernel = |x: Matrix, lengths: &[usize]| layer.apply(cpu, x, lengths).to_vec();
                check_batch((x, lengths), kernel, &expected, EXACT, (cpu, lengths, activation));
            }
        }
    }
}

#[test]
#[should_panic(expected = "the lengths must cover the batch")]
fn lengths_that_wrap_round_are_refused() {
    let layer = GatedConvolution {
        weights: Matrix::new(&[1.0; 3], 1),
        bias: &[0.0],
        activation: Activation::Identity,
    };
    layer.apply(Cpu::current(), Matrix::new(&[0.0; 2], 2), &[usize::MAX, 2]);
}

/// The strided weights and bias, then the pointwise ones, which the first stage does not use.
type Stage = [Vec<f32>; 4];

fn subsample_reference(stages: &[Stage], x: Matrix) -> Vec<f64> {
    let (channels, mut frames, mut bins) = (stages[0][1].len(), x.rows(), x.columns());
    // `[frames * bins][channels]`
    let mut maps: Vec<_> = (0..frames).flat_map(|t| widen(x.row(t))).map(|x| vec![x; channels]).collect();
    for (depth, [weights, bias, pointwise, pointwise_bias]) in stages.iter().enumerate() {
        let output = |frame: usize, bin: usize| {
            let mut sums = widen(bias);
            for (tap, weights) in weights.chunks(channels).enumerate() {
                let (t, f) = (2 * frame + tap / 3, 2 * bin + tap % 3);
                if (1..=frames).contains(&t) && (1..=bins).contains(&f) {
                    (0..channels)
                        .for_each(|c| sums[c] += maps[(t - 1) * bins + f - 1][c] * f64::from(weights[c]));
                }
            }
            if depth > 0 {
                sums = affine(&sums, Matrix::new(pointwise, channels), pointwise_bias);
            }
            sums.into_iter().map(|sum| sum.max(0.0)).collect()
        };
        let (rows, columns) = (frames.div_ceil(2), bins.div_ceil(2));
        maps = (0..rows * columns).map(|i| output(i / columns, i % columns)).collect();
        (frames, bins) = (rows, columns);
    }
    let by_channel =
        maps.chunks(bins).flat_map(|frame| (0..channels * bins).map(move |i| frame[i % bins][i / bins]));
    by_channel.collect()
}

#[test]
fn subsampling_matches_the_reference() {
    let mut random = Random::new();
    let cases: [(usize, usize, usize, &[usize]); 5] = [
        (2, 3, 4, &[]),
        (1, 1, 1, &[1]),
        (3, 5, 13, &[0, 1, 8, 0, 9, 531]),
        (2, 131, 6, &[7, 2]),
        (4, 32, 17, &[33]),
    ];
    for (depth, channels, bins, lengths) in cases {
        let sizes = [(9, 0.6), (1, 0.3), (channels, 2.0 / (channels as f32).sqrt()), (1, 0.3)];
        let stages: Vec<Stage> =
            (0..depth).map(|_| sizes.map(|(n, limit)| random.values(n * channels, limit))).collect();
        let x = random.values(lengths.iter().sum::<usize>() * bins, 2.0);
        let x = Matrix::new(&x, bins);
        let expected = each_sequence(x, lengths, |x| subsample_reference(&stages, x));
        for (cpu, precision) in targets() {
            let pack = |[.., weights, bias]: &Stage| {
                PackedMatrix::new(cpu, precision, Matrix::new(weights, channels), Some(bias))
            };
            let packed: Vec<_> = stages.iter().map(pack).collect();
            let stage = |i: usize| StridedStage {
                weights: Matrix::new(&stages[i][0], channels),
                bias: &stages[i][1],
                pointwise: (i > 0).then_some(&packed[i]),
            };
            let stages: Vec<_> = (0..depth).map(stage).collect();
            let kernel = |x: Matrix, lengths: &[usize]| subsample(cpu, &stages, x, lengths).to_vec();
            check_batch((x, lengths), kernel, &expected, tolerance(precision), (cpu, precision, lengths));
        }
    }
}
