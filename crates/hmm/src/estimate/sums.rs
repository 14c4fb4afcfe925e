//! All that a diagonal Gaussian needs to know of its frames.

use crate::Gaussian;

/// The floor for a feature that never varies.
const LEAST_VARIANCE: f64 = 1e-6;

#[derive(Clone, Debug)]
pub(super) struct Sums {
    pub count: f64,
    /// `[width]`: of the values, and of their squares.
    powers: Vec<[f64; 2]>,
}

impl Sums {
    pub fn new(width: usize) -> Self {
        Self { count: 0.0, powers: vec![[0.0; 2]; width] }
    }

    pub fn of<'a>(width: usize, parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut total = Self::new(width);
        parts.into_iter().for_each(|part| total.add(part, 1.0));
        total
    }

    pub fn add_frame(&mut self, frame: &[f32], weight: f64) {
        self.count += weight;
        for ([first, second], x) in self.powers.iter_mut().zip(frame.iter().map(|x| f64::from(*x))) {
            (*first, *second) = (*first + weight * x, *second + weight * x * x);
        }
    }

    pub fn add(&mut self, other: &Self, weight: f64) {
        self.count += weight * other.count;
        let pairs = self.powers.as_flattened_mut().iter_mut().zip(other.powers.as_flattened());
        pairs.for_each(|(sum, other)| *sum += weight * other);
    }

    pub fn variance(&self) -> impl Iterator<Item = f64> {
        let count = self.count.max(f64::MIN_POSITIVE);
        self.powers.iter().map(move |[first, second]| second / count - (first / count).powi(2))
    }

    /// A share of each variance.
    pub fn floor(&self, share: f32) -> Vec<f64> {
        self.variance().map(|variance| (f64::from(share) * variance).max(LEAST_VARIANCE)).collect()
    }

    /// The frames' log-likelihood under their own Gaussian, less a constant for each.
    pub fn likelihood(&self, floor: &[f64]) -> f64 {
        let terms =
            self.variance().zip(floor).map(|(own, floor)| own.max(*floor).ln() + own / own.max(*floor));
        -0.5 * self.count * terms.sum::<f64>()
    }

    /// Its variances are drawn towards those of `pooled`, as if so many frames more had had them.
    pub fn gaussian(&self, weight: f64, (pooled, frames): (&Self, f64), floor: &[f64]) -> Gaussian {
        let share = frames / (frames + self.count);
        let variance =
            self.variance().zip(pooled.variance()).map(|(own, pooled)| own + share * (pooled - own));
        Gaussian {
            weight: weight as f32,
            mean: self.powers.iter().map(|[first, _]| (first / self.count) as f32).collect(),
            variance: variance.zip(floor).map(|(variance, floor)| variance.max(*floor) as f32).collect(),
        }
    }
}
