//! Linear discriminant analysis: the directions, in a window of frames, that best tell the states apart.

use std::collections::BTreeMap;

use otolith_kernels::{Cpu, Matrix, Precision, transposed_product};

use super::square::{Square, combine, dot, eigen, load_diagonal};
use crate::projection::pad;
use crate::{Alignment, Projection, SILENCE, Topology};

const LOADING: f64 = 1e-4;

/// The spread of windows of frames, and their mean in each state. Pauses are left out.
pub struct Scatter {
    taps: usize,
    width: usize,
    /// `[size, size]`, where the size is `taps * width`: the sum of each window's product with itself.
    products: Vec<f64>,
    /// Each state's count, and the sum of its windows.
    states: BTreeMap<u32, (f64, Vec<f64>)>,
}

impl Scatter {
    /// For windows of frames of this width, with so many on each side.
    pub fn new(width: usize, reach: usize) -> Self {
        let taps = 2 * reach + 1;
        Self { taps, width, products: vec![0.0; (taps * width).pow(2)], states: BTreeMap::new() }
    }

    /// Adds the `[frames, width]` of an utterance.
    pub fn add(&mut self, frames: &[f32], topology: &Topology, alignment: &Alignment) {
        let (size, padded) = (self.taps * self.width, pad(frames, self.width, self.taps / 2));
        let (states, mut windows) = (topology.states_along(alignment), Vec::new());
        for frame in
            alignment.visits.iter().filter(|own| own.triphone.phone != SILENCE).flat_map(|own| own.frames())
        {
            let window = &padded[frame * self.width..][..size];
            let (count, sums) = self.states.entry(states[frame]).or_insert_with(|| (0.0, vec![0.0; size]));
            *count += 1.0;
            sums.iter_mut().zip(window).for_each(|(sum, value)| *sum += f64::from(*value));
            windows.extend_from_slice(window);
        }
        let windows = Matrix::new(&windows, size);
        let products = transposed_product(Cpu::current(), Precision::F32, windows, windows);
        self.products.iter_mut().zip(products.iter()).for_each(|(sum, own)| *sum += f64::from(*own));
    }

    /// Onto so many of the best directions, along which each state's variance is about 1.
    pub fn projection(&self, outputs: usize) -> Projection {
        let size = self.taps * self.width;
        let count = self.states.values().map(|(count, _)| count).sum::<f64>().max(1.0);
        let mean: Vec<f64> =
            (0..size).map(|at| self.states.values().map(|(_, own)| own[at] / count).sum()).collect();
        let mut means: Square = vec![vec![0.0; size]; size];
        for (own, sums) in self.states.values() {
            for (row, first) in means.iter_mut().zip(sums) {
                row.iter_mut().zip(sums).for_each(|(sum, second)| *sum += first * second / (own * count));
            }
        }
        let table = |value: &dyn Fn(usize, usize) -> f64| -> Square {
            (0..size).map(|row| (0..size).map(|column| value(row, column)).collect()).collect()
        };
        let mut within =
            table(&|row, column| self.products[row * size + column] / count - means[row][column]);
        let between = table(&|row, column| means[row][column] - mean[row] * mean[column]);
        load_diagonal(&mut within, LOADING);
        let whiten =
            |(variance, vector): (f64, Vec<f64>)| vector.iter().map(|x| x / variance.abs().sqrt()).collect();
        let whitening: Square = eigen(within).into_iter().map(whiten).collect();
        let half: Square = whitening.iter().map(|row| combine(row, &between)).collect();
        let directions = eigen(table(&|row, column| dot(&half[row], &whitening[column])));
        let rows = directions.iter().take(outputs).flat_map(|(_, direction)| combine(direction, &whitening));
        Projection::new([outputs.min(size), self.taps, self.width], rows.map(|value| value as f32).collect())
    }
}
