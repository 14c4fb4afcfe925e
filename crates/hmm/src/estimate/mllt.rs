//! The maximum-likelihood linear transform (Gales 1999), which turns the features until diagonal Gaussians suit them.

use otolith_kernels::{Buffer, Cpu, Matrix, Precision, transposed_product};

use super::Shares;
use super::square::{Square, combine, dot, identity, inverse, load_diagonal};
use crate::{Gaussian, Mixtures, Projection};

const SWEEPS: usize = 10;
const LOADING: f64 = 1e-4;

/// How far the frames of one utterance lie from their Gaussians.
pub struct Residuals {
    frames: usize,
    /// `[width, pairs]`: for each pair of features, their residuals' product over each feature's variance.
    products: Buffer,
}

impl Residuals {
    /// Each of `[frames, width]` counts for its likeliest Gaussian.
    pub fn new(mixtures: &Mixtures, features: &[f32], shares: &Shares) -> Self {
        let (width, mut precisions, mut pairs) = (mixtures.width(), Vec::new(), Vec::new());
        let frames = shares.all.chunk_by(|a, b| a.0 == b.0);
        for &(frame, gaussian, _) in frames.filter_map(|own| own.iter().max_by(|a, b| a.2.total_cmp(&b.2))) {
            let Gaussian { mean, variance, .. } = &mixtures.gaussians()[gaussian];
            let residual: Vec<_> =
                features[frame * width..].iter().zip(mean).map(|(x, mean)| x - mean).collect();
            for (index, first) in residual.iter().enumerate() {
                pairs.extend(residual[..=index].iter().map(|second| first * second));
            }
            precisions.extend(variance.iter().map(|variance| variance.recip()));
        }
        let [left, right] = [Matrix::new(&precisions, width), Matrix::new(&pairs, triangle(width))];
        Self {
            frames: left.rows(),
            products: transposed_product(Cpu::current(), Precision::F32, left, right),
        }
    }
}

/// The values up to the diagonal, in so many rows.
fn triangle(rows: usize) -> usize {
    rows * (rows + 1) / 2
}

/// The residuals of a pass over the data.
pub struct Rotation {
    width: usize,
    frames: f64,
    products: Vec<f64>,
}

impl Rotation {
    /// For frames of so many values.
    pub fn new(width: usize) -> Self {
        Self { width, frames: 0.0, products: vec![0.0; width * triangle(width)] }
    }

    /// Adds those of an utterance.
    pub fn add(&mut self, residuals: &Residuals) {
        self.frames += residuals.frames as f64;
        self.products
            .iter_mut()
            .zip(residuals.products.iter())
            .for_each(|(sum, own)| *sum += f64::from(*own));
    }

    /// Turns the features and the means alike.
    pub fn apply(&self, projection: &Projection, mixtures: &Mixtures) -> (Projection, Mixtures) {
        let transform = self.transform();
        let turn = |values: &[f32]| -> Vec<f32> {
            let rows = values.chunks_exact(values.len() / self.width);
            let rows: Square = rows.map(|row| row.iter().map(|value| f64::from(*value)).collect()).collect();
            transform.iter().flat_map(|weights| combine(weights, &rows)).map(|value| value as f32).collect()
        };
        let states = mixtures.owned().iter().map(|owned| {
            let own = mixtures.gaussians()[owned.clone()].iter();
            own.map(|gaussian| Gaussian { mean: turn(&gaussian.mean), ..gaussian.clone() }).collect()
        });
        (Projection::new(projection.shape(), turn(projection.values())), Mixtures::new(states.collect()))
    }

    /// Each row in turn is given its best value, for the others as they are.
    fn transform(&self) -> Square {
        let inverses = self.products.chunks_exact(triangle(self.width)).map(|pairs| {
            let row = |row: usize| {
                (0..self.width).map(move |at| pairs[triangle(row.max(at)) + row.min(at)]).collect()
            };
            let mut spread = (0..self.width).map(row).collect();
            load_diagonal(&mut spread, LOADING);
            inverse(&spread)
        });
        let (inverses, mut transform): (Vec<_>, _) = (inverses.collect(), identity(self.width));
        for (row, inverted) in inverses.iter().enumerate().cycle().take(SWEEPS * self.width) {
            let cofactors: Vec<_> = inverse(&transform).iter().map(|own| own[row]).collect();
            let direction = combine(&cofactors, inverted);
            let length = (self.frames / dot(&direction, &cofactors)).sqrt();
            transform[row] = direction.into_iter().map(|value| length * value).collect();
        }
        // Frames that never vary have no best transform.
        if transform.iter().flatten().all(|value| value.abs() < 1e3) {
            transform
        } else {
            identity(self.width)
        }
    }
}
