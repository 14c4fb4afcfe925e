//! Finds how many distinct sounds of voice there are, and which each phrase has.
//!
//! Ward's method makes too many clusters. Then two steps take turns: clusters that differ by no more
//! than chance are merged, and a Viterbi search moves phrases between those that are left.

use otolith_models::speaker::to_unit_length;
use rayon::prelude::*;

use super::MAX_SPEAKERS;
use super::labels::{self, Linkage, Means, agglomerate, means, renumber};
use super::space::{Point, distance, spread};

/// Only this many phrases, evenly spread, are compared with all others. That keeps the time linear.
const MAX_SAMPLE: usize = 1500;
/// A phrase's noise is judged by the nearest one in this many of the others, which are of its own speaker.
const NEIGHBOURHOOD: usize = 20;
const PHRASES_PER_SEED: usize = 3;
const ROUNDS: usize = 3;
/// Two voices are further apart, in squared distance, than this many times what chance would give.
const DISTINCT: f32 = 2.7;
/// The first merges have no Viterbi search behind them, and so stop at this share of the usual limit.
const CAUTION: f32 = 0.6;
/// What chance gives however much speech there is, since a voice drifts.
const DRIFT: f32 = 0.17;
/// How much it counts against two clusters that they keep taking turns, as sounds do and people do not.
const ALTERNATION: f32 = 2.0;
/// What a change of speaker costs after a pause or a sentence, and elsewhere.
const CHANGE_AT_BREAK: f32 = 0.2;
const CHANGE_WITHIN: f32 = 0.8;

/// A label for each point, from 0. There are at least `fewest`, if there are as many points.
/// If there are more, what is left between the clusters comes too: a cost of 1 is the most that chance explains.
pub(super) fn find(points: &[Point], follows_break: &[bool], fewest: usize) -> (Vec<usize>, Option<Chance>) {
    if points.len() < PHRASES_PER_SEED.max(fewest) {
        return ((0..points.len()).map(|index| index.min(fewest - 1)).collect(), None);
    }
    let points = calibrated(points);
    let changes: Vec<_> =
        follows_break.iter().map(|is| if *is { CHANGE_AT_BREAK } else { CHANGE_WITHIN }).collect();
    let merge = |labels: &mut [usize], limit| {
        let linkage = Chance::new(&points, labels, &changes);
        agglomerate(labels, linkage, limit, fewest);
    };
    let mut labels = seeds(&points, (points.len() / PHRASES_PER_SEED).clamp(fewest.max(2), MAX_SPEAKERS));
    merge(&mut labels, CAUTION);
    for _ in 0..ROUNDS {
        let mut moved = best_path(&misfits(&points, &labels), &changes);
        if renumber(&mut moved) >= fewest {
            labels = moved;
        }
        merge(&mut labels, 1.0);
    }
    let gaps = (labels::count(&labels) > fewest).then(|| Chance::new(&points, &labels, &changes));
    (labels, gaps)
}

fn sample(points: &[Point]) -> Vec<&Point> {
    let count = points.len().min(MAX_SAMPLE);
    (0..count).map(|index| &points[index * points.len() / count]).collect()
}

/// Scales the space so that a point's variance is the inverse of its weight, and weighs down those that are
/// far from all others, such as a cough or two people at once.
fn calibrated(points: &[Point]) -> Vec<Point> {
    let others = sample(points);
    let noise = |point: &Point| {
        let variance = |other: &&Point| {
            distance(&point.position, &other.position) / (point.weight.recip() + other.weight.recip())
        };
        let mut variances: Vec<_> = others.iter().map(variance).collect();
        // The nearest of all is the point itself.
        *variances.select_nth_unstable_by(1 + others.len() / NEIGHBOURHOOD, f32::total_cmp).1
    };
    let noises: Vec<_> = points.par_iter().map(noise).collect();
    // A recording that repeats itself exactly has no noise to measure.
    let least = 1e-3 * spread(points) + 1e-12;
    let typical = noises.clone().select_nth_unstable_by(points.len() / 2, f32::total_cmp).1.max(least);
    let calibrate = |(point, noise): (&Point, f32)| Point {
        position: point.position.iter().map(|value| value / typical.sqrt()).collect(),
        weight: point.weight / (noise / typical).max(1.0),
    };
    points.iter().zip(noises).map(calibrate).collect()
}

/// `count` clusters by Ward's method on the points' directions, which noise changes less than their lengths.
fn seeds(points: &[Point], count: usize) -> Vec<usize> {
    let direction = |point: &Point| {
        let mut position = point.position.clone();
        to_unit_length(&mut position);
        Point { position, weight: 1.0 }
    };
    let chosen: Vec<_> = sample(points).into_iter().map(direction).collect();
    let distances = chosen.par_iter().enumerate().flat_map_iter(|(index, a)| {
        chosen[index + 1..].iter().map(|b| distance(&a.position, &b.position).sqrt())
    });
    let tree = kodama::linkage(&mut distances.collect::<Vec<_>>(), chosen.len(), kodama::Method::Ward);
    let mut labels: Vec<_> = (0..chosen.len()).collect();
    for (step, merged) in tree.steps()[..chosen.len() - count].iter().zip(chosen.len()..) {
        let members = labels.iter_mut().filter(|label| [step.cluster1, step.cluster2].contains(label));
        members.for_each(|label| *label = merged);
    }
    renumber(&mut labels);
    if chosen.len() < points.len() {
        let means = means(&chosen, &labels);
        let nearest =
            |point: Point| cheapest(means.iter().map(|mean| distance(&point.position, &mean.position))).0;
        labels = points.par_iter().map(direction).map(nearest).collect();
        renumber(&mut labels);
    }
    labels
}

/// `[point][cluster]`: how badly each point fits each cluster, if that is made without it.
fn misfits(points: &[Point], labels: &[usize]) -> Vec<Vec<f32>> {
    let means = means(points, labels);
    let rows = points.par_iter().zip(labels).map(|(point, label)| {
        let misfit = |(cluster, mean): (usize, &Point)| {
            let others = mean.weight - if cluster == *label { point.weight } else { 0.0 };
            if others < 1e-3 * mean.weight {
                return DISTINCT;
            }
            // The mean's own noise adds to the distance, and is taken off.
            let apart = distance(&point.position, &mean.position) * (mean.weight / others).powi(2);
            point.weight * (apart - others.recip())
        };
        means.iter().enumerate().map(misfit).collect()
    });
    rows.collect()
}

/// The labels with the least sum of `[point][label]` costs and of the costs of changing label at each point.
pub(super) fn best_path(costs: &[Vec<f32>], changes: &[f32]) -> Vec<usize> {
    let (mut totals, mut origins) = (vec![0.0; costs[0].len()], Vec::new());
    for (costs, change) in costs.iter().zip(changes) {
        let (best, least) = cheapest(totals.iter().copied());
        let step = totals.iter_mut().zip(costs).enumerate().map(|(label, (total, cost))| {
            let (origin, behind) =
                if *total - least <= *change { (label, *total - least) } else { (best, *change) };
            *total = behind + cost;
            origin
        });
        origins.push(step.collect::<Vec<_>>());
    }
    let (mut label, mut path) = (cheapest(totals).0, vec![0; costs.len()]);
    for (place, origins) in path.iter_mut().zip(origins).rev() {
        (*place, label) = (label, origins[label]);
    }
    path
}

fn cheapest(costs: impl IntoIterator<Item = f32>) -> (usize, f32) {
    costs.into_iter().enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).expect("at least one cluster")
}

/// Joins clusters whose means differ by no more than chance.
pub(super) struct Chance {
    means: Means,
    /// The weight of the places where each two clusters follow each other.
    meetings: Vec<Vec<f32>>,
}

impl Chance {
    fn new(points: &[Point], labels: &[usize], changes: &[f32]) -> Self {
        let count = labels::count(labels);
        let mut meetings = vec![vec![0.0; count]; count];
        for next in 1..points.len() {
            let weight = points[next - 1].weight.min(points[next].weight) * changes[next] / CHANGE_WITHIN;
            meetings[labels[next - 1]][labels[next]] += weight;
            meetings[labels[next]][labels[next - 1]] += weight;
        }
        Self { means: Means::new(points, labels), meetings }
    }
}

impl Linkage for Chance {
    fn cost(&self, a: usize, b: usize) -> f32 {
        let chance = self.means.chance(a, b) + DRIFT;
        let alternation = self.meetings[a][b] / self.means.weight(a).min(self.means.weight(b));
        self.means.distance(a, b) / (DISTINCT * chance * (1.0 + ALTERNATION * alternation))
    }

    fn merge(&mut self, a: usize, b: usize) {
        self.means.merge(a, b);
        for other in 0..self.meetings.len() {
            self.meetings[a][other] += self.meetings[b][other];
            self.meetings[other][a] = self.meetings[a][other];
        }
    }
}
