//! Places embeddings where distance means a change of voice, not of words.
//!
//! This is within-class covariance normalisation (Hatch et al. 2006) with no training: a phrase has
//! one speaker, so the covariance of the changes within phrases is that of the words.

use otolith_models::speaker::Embedding;
use rayon::prelude::*;

/// The share of the mean variance that is added to every direction's.
const SHRINKAGE: f32 = 0.5;
/// With this many variations, the estimate is so poor that twice as much is added.
const FEW_VARIATIONS: f32 = 100.0;
/// However long a phrase is, its embedding varies as much as that of this many seconds.
const MOST_SECONDS: f32 = 5.0;

/// A phrase in the space.
#[derive(Clone)]
pub(super) struct Point {
    pub position: Vec<f32>,
    /// The inverse of its variance; about 1 for a second of speech.
    pub weight: f32,
}

/// The embeddings of a recording.
#[derive(Default)]
pub(super) struct Space {
    points: Vec<Point>,
    /// The sum of the variations' outer products: row `i` holds columns `0..=i`.
    scatter: Vec<Vec<f32>>,
    variations: usize,
}

impl Space {
    pub fn push(&mut self, Embedding { vector, variations, seconds }: Embedding) {
        if self.scatter.is_empty() && !variations.is_empty() {
            self.scatter = (1..=vector.len()).map(|columns| vec![0.0; columns]).collect();
        }
        for (index, row) in self.scatter.iter_mut().enumerate() {
            variations
                .chunks_exact(vector.len())
                .for_each(|variation| add_scaled(row, variation[index], variation));
        }
        self.variations += variations.len() / vector.len();
        self.points
            .push(Point { position: vector, weight: (seconds.recip() + MOST_SECONDS.recip()).recip() });
    }

    /// The points, centred and whitened.
    pub fn into_points(self) -> Vec<Point> {
        let Self { mut points, mut scatter, variations } = self;
        let Some(first) = points.first() else { return points };
        let mut centre = vec![0.0; first.position.len()];
        points
            .iter()
            .for_each(|point| add_scaled(&mut centre, (points.len() as f32).recip(), &point.position));

        let variance = scatter.iter().filter_map(|row| row.last()).sum::<f32>() / centre.len() as f32;
        let ridge = (variance * SHRINKAGE * (1.0 + FEW_VARIATIONS / variations as f32)).max(1e-12);
        factorize(&mut scatter, ridge);
        points.par_iter_mut().for_each(|Point { position, .. }| {
            add_scaled(position, -1.0, &centre);
            solve(&scatter, position);
        });
        points
    }
}

/// Replaces a lower triangle with the Cholesky factor of its symmetric matrix plus `ridge` times the identity.
fn factorize(rows: &mut [Vec<f32>], ridge: f32) {
    for index in 0..rows.len() {
        let (done, rest) = rows.split_at_mut(index);
        let (row, diagonal) = rest[0].split_at_mut(index);
        solve(done, row);
        diagonal[0] = ((diagonal[0] - dot(row, row)).max(-ridge / 2.0) + ridge).sqrt();
    }
}

/// Multiplies a vector by the inverse of a lower triangle.
fn solve(rows: &[Vec<f32>], vector: &mut [f32]) {
    for (index, row) in rows.iter().enumerate() {
        vector[index] = (vector[index] - dot(&row[..index], &vector[..index])) / row[index];
    }
}

/// The mean squared distance of centred points from their centre.
pub(super) fn spread(points: &[Point]) -> f32 {
    points.iter().map(|point| dot(&point.position, &point.position)).sum::<f32>() / points.len() as f32
}

pub(super) fn add_scaled(sums: &mut [f32], scale: f32, values: &[f32]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += scale * value);
}

pub(super) fn dot(a: &[f32], b: &[f32]) -> f32 {
    sum_pairs(a, b, |a, b| a * b)
}

/// The square of the Euclidean distance.
pub(super) fn distance(a: &[f32], b: &[f32]) -> f32 {
    sum_pairs(a, b, |a, b| (a - b) * (a - b))
}

/// In lanes, which the compiler can vectorise.
fn sum_pairs(a: &[f32], b: &[f32], term: impl Fn(f32, f32) -> f32) -> f32 {
    let (mut lanes, (a, a_rest), (b, b_rest)) = ([0.0; 16], a.as_chunks::<16>(), b.as_chunks::<16>());
    for (a, b) in a.iter().zip(b) {
        lanes.iter_mut().zip(a).zip(b).for_each(|((lane, a), b)| *lane += term(*a, *b));
    }
    lanes.into_iter().chain(a_rest.iter().zip(b_rest).map(|(a, b)| term(*a, *b))).sum()
}
