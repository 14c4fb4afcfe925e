//! A partition of points, with the means of its clusters.

use rayon::prelude::*;

use super::space::{Point, add_scaled, distance};

/// Renumbers labels from 0 in the order that they first appear, and returns how many there are.
pub(super) fn renumber(labels: &mut [usize]) -> usize {
    let mut seen = Vec::new();
    for label in labels {
        *label = seen.iter().position(|known| known == label).unwrap_or_else(|| {
            seen.push(*label);
            seen.len() - 1
        });
    }
    seen.len()
}

/// How many clusters there are, if the labels have no gaps.
pub(super) fn count(labels: &[usize]) -> usize {
    labels.iter().max().map_or(0, |last| last + 1)
}

/// The weighted mean of each cluster, with its total weight. The labels have no gaps.
pub(super) fn means<'a>(points: impl IntoIterator<Item = &'a Point>, labels: &[usize]) -> Vec<Point> {
    let mut means = Vec::new();
    for (point, label) in points.into_iter().zip(labels) {
        if *label >= means.len() {
            means.resize(label + 1, Point { position: vec![0.0; point.position.len()], weight: 0.0 });
        }
        absorb(&mut means[*label], point);
    }
    means
}

fn absorb(mean: &mut Point, point: &Point) {
    mean.weight += point.weight;
    let share = point.weight / mean.weight;
    mean.position.iter_mut().for_each(|value| *value *= 1.0 - share);
    add_scaled(&mut mean.position, share, &point.position);
}

/// Clusters that are being merged, with the squared distances between their means.
pub(super) struct Means {
    means: Vec<Point>,
    distances: Vec<Vec<f32>>,
}

impl Means {
    pub fn new(points: &[Point], labels: &[usize]) -> Self {
        let means = means(points, labels);
        let distances = means.iter().map(|mean| distances_to(&means, mean)).collect();
        Self { means, distances }
    }

    pub fn weight(&self, cluster: usize) -> f32 {
        self.means[cluster].weight
    }

    pub fn distance(&self, a: usize, b: usize) -> f32 {
        self.distances[a][b]
    }

    /// The squared distance to expect if they are one, and a point of weight 1 has a variance of 1.
    pub fn chance(&self, a: usize, b: usize) -> f32 {
        self.weight(a).recip() + self.weight(b).recip()
    }

    /// Adds cluster `b` to cluster `a`. Numbers stay as they are.
    pub fn merge(&mut self, a: usize, b: usize) {
        let absorbed = self.means[b].clone();
        absorb(&mut self.means[a], &absorbed);
        let distances = distances_to(&self.means, &self.means[a]);
        self.distances.iter_mut().zip(&distances).for_each(|(row, distance)| row[a] = *distance);
        self.distances[a] = distances;
    }
}

fn distances_to(means: &[Point], other: &Point) -> Vec<f32> {
    means.iter().map(|mean| distance(&mean.position, &other.position)).collect()
}

/// What decides which clusters are one.
pub(super) trait Linkage {
    /// The less, the more likely it is that they are. `a` is less than `b`.
    fn cost(&self, a: usize, b: usize) -> f32;

    /// Adds cluster `b` to cluster `a`.
    fn merge(&mut self, a: usize, b: usize);
}

/// The cost of two clusters is the weighted mean of those of their first parts.
pub(super) struct Average {
    weights: Vec<f32>,
    /// Row `b` holds columns `0..b`.
    costs: Vec<Vec<f32>>,
}

impl Average {
    pub fn new(weights: Vec<f32>, cost: impl Fn(usize, usize) -> f32 + Sync) -> Self {
        let row = |b| (0..b).into_par_iter().map(|a| cost(a, b)).collect();
        Self { costs: (0..weights.len()).into_par_iter().map(row).collect(), weights }
    }
}

impl Linkage for Average {
    fn cost(&self, a: usize, b: usize) -> f32 {
        self.costs[b][a]
    }

    fn merge(&mut self, a: usize, b: usize) {
        self.weights[a] += self.weights[b];
        let share = self.weights[b] / self.weights[a];
        for other in (0..self.weights.len()).filter(|other| ![a, b].contains(other)) {
            let added = self.cost(b.min(other), b.max(other));
            let cost = &mut self.costs[a.max(other)][a.min(other)];
            *cost += share * (added - *cost);
        }
    }
}

/// Merges the cheapest pair of clusters while it costs less than `limit`, and more than `fewest` are left.
pub(super) fn agglomerate(labels: &mut [usize], mut linkage: impl Linkage, limit: f32, fewest: usize) {
    let mut left: Vec<_> = (0..count(labels)).collect();
    while left.len() > fewest {
        let pairs = left.iter().enumerate().flat_map(|(index, b)| left[..index].iter().map(|a| (*a, *b)));
        let cheapest = pairs.map(|(a, b)| (linkage.cost(a, b), a, b)).min_by(|x, y| x.0.total_cmp(&y.0));
        let Some((_, a, b)) = cheapest.filter(|(cost, ..)| *cost <= limit) else { break };
        linkage.merge(a, b);
        labels.iter_mut().filter(|label| **label == b).for_each(|label| *label = a);
        left.retain(|cluster| *cluster != b);
    }
    renumber(labels);
}
