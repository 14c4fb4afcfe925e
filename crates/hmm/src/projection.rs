//! A linear map from a window of frames to the features that Gaussians model. Deltas are one, and so is LDA.

use otolith_kernels::{Cpu, Matrix, PackedMatrix, Precision};

/// Kaldi's delta: the slope of the best line through five frames.
const SLOPE: [f32; 5] = [-0.2, -0.1, 0.0, 0.1, 0.2];

/// Maps each frame, with as many on each side, to a new one.
#[derive(Clone, Debug)]
pub struct Projection {
    /// `[outputs, taps, inputs]`
    shape: [usize; 3],
    values: Vec<f32>,
    packed: PackedMatrix,
}

impl Projection {
    /// Takes values of the shape `[outputs, taps, inputs]`. The number of taps is odd.
    pub fn new(shape: [usize; 3], values: Vec<f32>) -> Self {
        let matrix = Matrix::new(&values, shape[1] * shape[2]);
        assert!(matrix.rows() == shape[0] && shape[1] % 2 == 1);
        Self { packed: PackedMatrix::new(Cpu::current(), Precision::F32, matrix, None), shape, values }
    }

    /// Each frame, followed by so many orders of its time derivative.
    pub fn deltas(inputs: usize, orders: usize) -> Self {
        let taps = 1 + orders * (SLOPE.len() - 1);
        let mut values = vec![0.0; (orders + 1) * inputs * taps * inputs];
        let mut filter = vec![1.0];
        for rows in values.chunks_exact_mut(inputs * taps * inputs) {
            for (input, row) in rows.chunks_exact_mut(taps * inputs).enumerate() {
                for (tap, weight) in ((taps - filter.len()) / 2..).zip(&filter) {
                    row[tap * inputs + input] = *weight;
                }
            }
            let mut next = vec![0.0; filter.len() + SLOPE.len() - 1];
            for (first, weight) in filter.iter().enumerate() {
                next[first..].iter_mut().zip(SLOPE).for_each(|(sum, slope)| *sum += weight * slope);
            }
            filter = next;
        }
        Self::new([(orders + 1) * inputs, taps, inputs], values)
    }

    /// `[outputs, taps, inputs]`
    pub fn shape(&self) -> [usize; 3] {
        self.shape
    }

    /// In the order of its shape.
    pub fn values(&self) -> &[f32] {
        &self.values
    }

    /// `[frames, inputs]` to `[frames, outputs]`.
    pub fn apply(&self, frames: &[f32]) -> Vec<f32> {
        let [_, taps, inputs] = self.shape;
        if frames.is_empty() {
            return Vec::new();
        }
        let padded = pad(frames, inputs, taps / 2);
        self.packed.apply(Cpu::current(), Matrix::windows(&padded, taps * inputs, inputs)).to_vec()
    }
}

/// Repeats the first and the last of some frames so many times.
pub(crate) fn pad(frames: &[f32], width: usize, reach: usize) -> Vec<f32> {
    [&frames[..width].repeat(reach), frames, &frames[frames.len() - width..].repeat(reach)].concat()
}
