//! Viterbi training: new Gaussians and transitions from the frames that each state was given.

use fastrand::Rng;

use super::sums::Sums;
use crate::topology::{JUMP, NEXT, STAY};
use crate::{Alignment, Gaussian, Mixtures, Topology};

/// A Gaussian's share of a frame is ignored below this.
const LEAST_SHARE: f32 = 0.01;
/// A Gaussian with fewer frames is dropped, and a state with fewer keeps what it has.
const FEWEST_FRAMES: f64 = 8.0;
/// A state gets no more Gaussians than one for so many frames.
const FRAMES_EACH: f64 = 25.0;
/// States get Gaussians in proportion to this power of their frames.
const POWER: f64 = 0.3;
/// The frames' worth of its state's variance that each Gaussian's is mixed with.
const PRIOR_FRAMES: f64 = 10.0;
/// The halves of a split Gaussian move this many deviations each way.
const SPLIT: f32 = 0.2;
/// The frames' worth of a state's old transitions that its new ones are mixed with.
const PRIOR_TRANSITIONS: f64 = 10.0;
/// A transition that is possible stays about this likely.
const LEAST_TRANSITION: f64 = 0.01;

/// Which Gaussians the frames of one utterance belong to.
pub struct Shares {
    /// Each has a frame, a Gaussian and its share.
    pub(super) all: Vec<(usize, usize, f32)>,
    /// The state at each frame, and the way out of it.
    ways: Vec<(u32, usize)>,
}

impl Shares {
    /// For `[frames, width]`.
    pub fn new(topology: &Topology, mixtures: &Mixtures, features: &[f32], alignment: &Alignment) -> Self {
        let (states, mut all, mut posteriors) = (topology.states_along(alignment), Vec::new(), Vec::new());
        for (index, (frame, state)) in features.chunks_exact(mixtures.width()).zip(&states).enumerate() {
            mixtures.posteriors(frame, *state, &mut posteriors);
            let own = mixtures.owned()[*state as usize].clone().zip(&posteriors);
            all.extend(
                own.filter(|(_, share)| **share >= LEAST_SHARE).map(|(own, share)| (index, own, *share)),
            );
        }
        let ways = alignment.visits.iter().flat_map(|visit| {
            let way = |[from, to]: &[u8; 2]| [STAY, NEXT, JUMP][usize::from(from.abs_diff(*to))];
            visit.positions.array_windows().map(way).chain([NEXT])
        });
        Self { all, ways: states.into_iter().zip(ways).collect() }
    }
}

/// The frames of each Gaussian, and the transitions of each state, in a pass over the data.
pub struct Occupancy {
    gaussians: Vec<Sums>,
    transitions: Vec<[f64; 3]>,
}

impl Occupancy {
    /// With no frames.
    pub fn new(mixtures: &Mixtures) -> Self {
        Self {
            gaussians: vec![Sums::new(mixtures.width()); mixtures.gaussians().len()],
            transitions: vec![[0.0; 3]; mixtures.owned().len()],
        }
    }

    /// Adds the `[frames, width]` of an utterance.
    pub fn add(&mut self, features: &[f32], shares: &Shares) {
        let width = features.len() / shares.ways.len();
        for &(frame, gaussian, share) in &shares.all {
            self.gaussians[gaussian].add_frame(&features[frame * width..][..width], share.into());
        }
        shares.ways.iter().for_each(|(state, way)| self.transitions[*state as usize][*way] += 1.0);
    }

    /// Replaces the transitions with those that were taken.
    pub fn update_transitions(&self, topology: &mut Topology) {
        for (old, counts) in topology.transitions.iter_mut().zip(&self.transitions) {
            let total = counts.iter().sum::<f64>() + PRIOR_TRANSITIONS;
            let new = [STAY, NEXT, JUMP].map(|way| match f64::from(old[way]) {
                0.0 => 0.0,
                old => ((counts[way] + PRIOR_TRANSITIONS * old) / total).max(LEAST_TRANSITION),
            });
            *old = new.map(|own| (own / new.iter().sum::<f64>()) as f32);
        }
    }

    /// The Gaussians that fit the frames, split until there are up to so many. No variance is below `floor` times
    /// that of all frames.
    pub fn mixtures(&self, old: &Mixtures, gaussians: usize, floor: f32, rng: &mut Rng) -> Mixtures {
        let floor = Sums::of(old.width(), &self.gaussians).floor(floor);
        let claim = |frames: f64| frames.powf(POWER);
        let claims: f64 = self.transitions.iter().map(|counts| claim(counts.iter().sum())).sum();
        let states = old.owned().iter().map(|owned| {
            let own = &self.gaussians[owned.clone()];
            let pooled = Sums::of(old.width(), own);
            let kept = || own.iter().filter(|sums| sums.count >= FEWEST_FRAMES);
            let frames: f64 = kept().map(|sums| sums.count).sum();
            let fit = |sums: &Sums| sums.gaussian(sums.count / frames, (&pooled, PRIOR_FRAMES), &floor);
            let mut mixture: Vec<_> = kept().map(fit).collect();
            if mixture.is_empty() {
                return old.gaussians()[owned.clone()].to_vec();
            }
            let due = (gaussians as f64 * claim(frames) / claims).round().min(frames / FRAMES_EACH) as usize;
            // A half has learnt nothing yet, so it is not split again.
            mixture.sort_by(|a, b| b.weight.total_cmp(&a.weight));
            let splits = due.saturating_sub(mixture.len());
            let halves: Vec<_> =
                mixture.iter_mut().take(splits).map(|gaussian| split(gaussian, rng)).collect();
            [mixture, halves].concat()
        });
        Mixtures::new(states.collect())
    }
}

/// Halves a Gaussian, and gives the other half.
fn split(gaussian: &mut Gaussian, rng: &mut Rng) -> Gaussian {
    gaussian.weight /= 2.0;
    let mut other = gaussian.clone();
    for ((own, other), variance) in gaussian.mean.iter_mut().zip(&mut other.mean).zip(&gaussian.variance) {
        let step = if rng.bool() { SPLIT } else { -SPLIT } * variance.sqrt();
        (*own, *other) = (*own + step, *other - step);
    }
    other
}
