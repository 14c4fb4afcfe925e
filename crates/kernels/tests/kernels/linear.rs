//! Matrix products, and the packing of their weights.

use otolith_kernels::{Activation, Cpu, LayerNorm, Linear, Matrix, PackedMatrix, Precision};

use crate::reference::{activate, affine, dot, normalise, widen};
use crate::support::{EXACT, Random, assert_close, check_batch, targets, tolerance};

/// Rows, inputs and outputs. The multiples of 32 inputs take each size of int8's rotation.
const SHAPES: [[usize; 3]; 13] = [
    [0, 5, 3],
    [1, 1, 1],
    [1, 37, 131],
    [2, 3, 17],
    [3, 32, 33],
    [4, 64, 48],
    [5, 128, 64],
    [7, 256, 65],
    [13, 512, 15],
    [6, 1024, 9],
    [2, 2048, 5],
    [50, 96, 113],
    [1039, 7, 67],
];

fn plain(weights: &PackedMatrix) -> Linear<'_> {
    Linear { norm: None, weights, activation: Activation::Identity }
}

fn product(x: &[f32], weights: &[f32], inputs: usize) -> Vec<f64> {
    x.chunks(inputs).flat_map(|row| weights.chunks(inputs).map(|own| dot(&widen(row), own))).collect()
}

#[test]
fn every_fusion_matches_the_reference() {
    let mut random = Random::new();
    for shape @ [rows, inputs, outputs] in SHAPES {
        let weights = random.values(outputs * inputs, (inputs as f32).sqrt().recip());
        let [x, bias, residual, gain, shift] =
            [rows * (inputs + 3), outputs, rows * outputs, inputs, inputs].map(|n| random.values(n, 1.0));
        // Rows that are neither adjacent nor aligned.
        let x = Matrix::new(&x, inputs + 3).slice(0..rows, 1..inputs + 1);
        let weights = Matrix::new(&weights, inputs);
        let norm = Some(LayerNorm { gain: &gain, bias: &shift, epsilon: 1e-5 });
        for (norm, activation) in [
            (None, Activation::Identity),
            (None, Activation::Relu),
            (norm, Activation::Silu),
            (None, Activation::Gelu),
        ] {
            let input = |row| norm.map_or_else(|| widen(x.row(row)), |norm| normalise(norm, x.row(row)));
            let sums = (0..rows).flat_map(|row| affine(&input(row), weights, &bias));
            let expected: Vec<_> = sums.map(|sum| activate(activation, sum)).collect();
            let added: Vec<_> =
                widen(&residual).iter().zip(&expected).map(|(old, y)| old + 0.5 * y).collect();
            for (cpu, precision) in targets() {
                let case = (cpu, precision, shape, activation);
                let linear = Linear {
                    norm,
                    weights: &PackedMatrix::new(cpu, precision, weights, Some(&bias)),
                    activation,
                };
                let kernel = |x: Matrix, _: &[usize]| linear.apply(cpu, x).to_vec();
                check_batch((x, &[rows / 3, rows - rows / 3]), kernel, &expected, tolerance(precision), case);
                let mut sum = residual.clone();
                linear.add_to(cpu, x, 0.5, &mut sum);
                assert_close(&sum, &added, tolerance(precision), case);
            }
        }
    }
}

#[test]
fn int8_does_not_saturate_at_full_range() {
    // An odd width is not rotated, so each of these values gets the largest code.
    const INPUTS: usize = 1023;
    let signs = [1, 2, 4, 1000].map(|run| (0..INPUTS).map(move |i| [1.0, -1.0][i / run % 2]));
    let x: Vec<f32> = signs.into_iter().flat_map(|row| row.clone().chain(row.map(|x: f32| -x))).collect();
    for cpu in Cpu::available() {
        let weights = PackedMatrix::new(cpu, Precision::Int8, Matrix::new(&x, INPUTS), None);
        assert_close(
            &plain(&weights).apply(cpu, Matrix::new(&x, INPUTS)),
            &product(&x, &x, INPUTS),
            EXACT,
            cpu,
        );
    }
}

#[test]
fn outlier_channels_leave_int8_accurate() {
    const INPUTS: usize = 1024;
    let mut random = Random::new();
    let (mut x, mut weights) = (random.values(8 * INPUTS, 1.0), random.values(32 * INPUTS, 1.0));
    // The result rests on the small channels alone. Unrotated, they would get about three levels.
    for (channel, value) in [(5, 100.0), (700, -80.0)] {
        x.chunks_mut(INPUTS).for_each(|row| row[channel] = value);
        weights.chunks_mut(INPUTS).for_each(|row| row[channel] = 0.0);
    }
    for cpu in Cpu::available() {
        let packed = PackedMatrix::new(cpu, Precision::Int8, Matrix::new(&weights, INPUTS), None);
        let got = plain(&packed).apply(cpu, Matrix::new(&x, INPUTS));
        assert_close(&got, &product(&x, &weights, INPUTS), 0.08, cpu);
    }
}

#[test]
fn constant_rows_need_no_range() {
    let (x, weights) = ([[0.0; 7], [3.0; 7]].concat(), [[0.0; 7], [-0.5; 7]].concat());
    for (cpu, precision) in targets() {
        let packed = PackedMatrix::new(cpu, precision, Matrix::new(&weights, 7), None);
        let got = plain(&packed).apply(cpu, Matrix::new(&x, 7));
        assert_close(&got, &[0.0, 0.0, 0.0, -10.5], EXACT, (cpu, precision));
    }
}

#[test]
fn packed_bytes_are_the_same_on_every_instruction_set() {
    let mut random = Random::new();
    for [_, inputs, outputs] in SHAPES {
        let (mut weights, bias) = (random.values(outputs * inputs, 1.0), random.values(outputs, 1.0));
        // Instruction sets disagree on the larger of 0 and -0.
        weights[..inputs].iter_mut().for_each(|weight| *weight *= 0.0);
        let pack =
            |cpu, precision| PackedMatrix::new(cpu, precision, Matrix::new(&weights, inputs), Some(&bias));
        for (cpu, precision) in targets() {
            let portable = pack(Cpu::available()[0], precision);
            assert!(pack(cpu, precision).bytes() == portable.bytes(), "{cpu:?} {portable:?}");
        }
    }
}

#[test]
fn only_bytes_that_fit_are_reopened() {
    let packed = PackedMatrix::new(Cpu::current(), Precision::F32, Matrix::new(&[1.0; 8], 4), None);
    let opens =
        |shape, range| PackedMatrix::from_bytes(Precision::F32, shape, packed.bytes().slice(range)).is_some();
    let size = packed.bytes().len();
    assert!(opens([2, 4], 0..size));
    assert!(!opens([2, 4], 0..size - 4) && !opens([17, 4], 0..size));
    assert!(!opens([2, 3], 1..size - 63), "misaligned");
    assert!(!opens([2, usize::MAX], 0..128), "a size that wraps round");
}

#[test]
fn overlapping_windows_are_rows_like_any_others() {
    let mut random = Random::new();
    for (length, inputs, stride) in
        [(0, 3, 1), (9, 10, 5), (10, 10, 5), (1003, 10, 5), (700, 96, 32), (50, 3, 7)]
    {
        let [x, weights] = [(length, 1.0), (17 * inputs, (inputs as f32).sqrt().recip())]
            .map(|(n, limit)| random.values(n, limit));
        let rows: Vec<_> = x.windows(inputs).step_by(stride).collect();
        let (windows, expected) =
            (Matrix::windows(&x, inputs, stride), product(&rows.concat(), &weights, inputs));
        assert_eq!((0..windows.rows()).map(|row| windows.row(row)).collect::<Vec<_>>(), rows);
        for (cpu, precision) in targets() {
            let packed = PackedMatrix::new(cpu, precision, Matrix::new(&weights, inputs), None);
            let got = plain(&packed).apply(cpu, windows);
            assert_close(&got, &expected, tolerance(precision), (cpu, precision, length));
        }
    }
}

fn turned(values: &[f32], columns: usize) -> Vec<f32> {
    (0..columns).flat_map(|column| values.iter().skip(column).step_by(columns).copied()).collect()
}

#[test]
fn transposed_weights_give_the_same_products() {
    let mut random = Random::new();
    for ((cpu, precision), [_, inputs, outputs]) in
        targets().flat_map(|target| SHAPES.map(|shape| (target, shape)))
    {
        let weights = random.values(outputs * inputs, 1.0);
        let packed =
            PackedMatrix::from_transposed(cpu, precision, Matrix::new(&turned(&weights, inputs), outputs));
        let expected = PackedMatrix::new(cpu, precision, Matrix::new(&weights, inputs), None);
        let x = random.values(3 * inputs, 1.0);
        let [found, expected] =
            [packed, expected].map(|own| own.apply(cpu, Matrix::new(&x, inputs)).to_vec());
        assert!(found == expected, "{cpu:?} {precision} {inputs} {outputs}");
    }
}

#[test]
fn an_adapted_product_is_that_of_the_updated_weights() {
    const RANK: usize = 5;
    let mut random = Random::new();
    for ((cpu, precision), [rows, inputs, outputs]) in
        targets().flat_map(|target| SHAPES.map(|shape| (target, shape)))
    {
        let [x, weights, down, up] = [rows * inputs, outputs * inputs, RANK * inputs, RANK * outputs]
            .map(|count| random.values(count, 1.0));
        let update = product(&turned(&up, outputs), &turned(&down, inputs), RANK);
        let updated: Vec<_> =
            weights.iter().zip(update).map(|(weight, update)| weight + update as f32).collect();
        let packed = PackedMatrix::new(cpu, precision, Matrix::new(&weights, inputs), None);
        let [found, _] = packed.apply_adapted(
            cpu,
            Matrix::new(&x, inputs),
            [Matrix::new(&down, inputs), Matrix::new(&up, outputs)],
        );
        assert_close(
            &found,
            &product(&x, &updated, inputs),
            2.0 * tolerance(precision),
            (cpu, precision, rows, inputs),
        );
    }
}
