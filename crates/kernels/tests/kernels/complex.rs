//! The complex kernels of every instruction set against sums written out, and the mixture against its sources.

use otolith_kernels::{Cpu, Directions, Planes, Stack, solve};

const BINS: usize = 11;

fn noise(count: usize, seed: u64) -> Vec<f32> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| (0..6).map(|_| rng.f32() - 0.5).sum()).collect()
}

fn at<T: Copy + Into<f64>>(planes: Planes<T>, [row, column, bin]: [usize; 3]) -> [f64; 2] {
    let index = (row * planes.shape[1] + column) * planes.shape[2] + bin;
    [index, index + planes.values.len() / 2].map(|index| planes.values[index].into())
}

/// Checks that each value is `sum_k a_k conj(b_k)`, for the pairs that `terms` gives.
fn assert_sums<T: Copy + Into<f64>>(found: Planes<T>, terms: impl Fn([usize; 3]) -> Vec<[[f64; 2]; 2]>) {
    let [rows, columns, bins] = found.shape;
    for index in 0..rows * columns * bins {
        let place = [index / bins / columns, index / bins % columns, index % bins];
        let add =
            |[re, im]: [f64; 2], [[a, b], [c, d]]: [[f64; 2]; 2]| [re + a * c + b * d, im + b * c - a * d];
        for (found, expected) in
            at(found, place).into_iter().zip(terms(place).into_iter().fold([0.0; 2], add))
        {
            assert!((found - expected).abs() < 1e-5, "{found}, not {expected}, at {place:?}");
        }
    }
}

#[test]
fn covariance_solve_and_filter_agree_with_their_definitions() {
    let cases: [(usize, usize, &[usize]); 3] = [(1, 5, &[0]), (2, 67, &[0, 3]), (5, 131, &[1, 2])];
    for (cpu, (channels, frames, lags)) in
        Cpu::available().into_iter().flat_map(|cpu| cases.map(|case| (cpu, case)))
    {
        let (values, size) = (noise(2 * channels * frames * BINS, 1), channels * lags.len());
        let stack = Stack { spectra: Planes { values: &values, shape: [channels, frames, BINS] }, lags };
        let x = |row: usize, frame: usize, bin| {
            frame
                .checked_sub(lags[row / channels])
                .map_or([0.0; 2], |own| at(stack.spectra, [row % channels, own, bin]))
        };
        let weights: Vec<_> = noise(frames * BINS, 2).into_iter().map(f32::abs).collect();
        let covariance = stack.covariance(cpu, &weights);
        let covariance = Planes { values: &covariance, shape: [size, size, BINS] };
        assert_sums(covariance, |[i, j, bin]| {
            let weighted = |t| x(i, t, bin).map(|part| part * f64::from(weights[t * BINS + bin]));
            (0..frames).map(|t| [weighted(t), x(j, t, bin)]).collect()
        });

        let wanted: Vec<_> = noise(2 * size * 3 * BINS, 3).into_iter().map(f64::from).collect();
        let wanted = Planes { values: &wanted, shape: [size, 3, BINS] };
        let filters = solve(cpu, covariance, wanted, 0.0);
        let filters = Planes { values: &filters, ..wanted };
        assert_sums(wanted, |[i, j, bin]| {
            (0..size).map(|k| [at(filters, [k, j, bin]), at(covariance, [k, i, bin])]).collect()
        });

        let filtered = stack.filter(cpu, filters);
        assert_sums(Planes { values: &filtered, shape: [3, frames, BINS] }, |[j, t, bin]| {
            (0..size).map(|k| [x(k, t, bin), at(filters, [k, j, bin])]).collect()
        });
    }
}

#[test]
fn the_mixture_finds_which_source_each_point_is_from() {
    const CHANNELS: usize = 3;
    const FRAMES: usize = 203;
    let points = FRAMES * BINS;
    // The first source has three points in four of the first half, and one in four of the second.
    let source = |point: usize| usize::from(point.is_multiple_of(4) == (point < points / 2));
    let (sound, gains) = (noise(2 * points, 1), noise(4 * CHANNELS * BINS, 2));
    let mut values: Vec<_> = noise(2 * CHANNELS * points, 3).into_iter().map(|hiss| 0.01 * hiss).collect();
    for index in 0..CHANNELS * points {
        let (channel, point) = (index / points, index % points);
        let gain = &gains[2 * ((source(point) * CHANNELS + channel) * BINS + point % BINS)..];
        values[index] += gain[0] * sound[2 * point] - gain[1] * sound[2 * point + 1];
        values[CHANNELS * points + index] += gain[0] * sound[2 * point + 1] + gain[1] * sound[2 * point];
    }
    let priors: Vec<_> =
        (0..2 * FRAMES).map(|i| if (i < FRAMES) == (i % FRAMES < FRAMES / 2) { 0.7 } else { 0.3 }).collect();
    for cpu in Cpu::available() {
        let directions = Directions::new(cpu, Planes { values: &values, shape: [CHANNELS, FRAMES, BINS] });
        let mut shares: Vec<_> = priors.iter().map(|prior| [*prior; Directions::BINS]).collect();
        let mut distances = vec![[1.0; Directions::BINS]; 2 * FRAMES];
        (0..10).for_each(|_| directions.refine(cpu, &priors, &mut shares, &mut distances));
        let right =
            (0..points).filter(|point| shares[source(*point) * FRAMES + point / BINS][point % BINS] > 0.5);
        assert!(right.count() > points * 98 / 100, "{cpu:?}");
    }
}
