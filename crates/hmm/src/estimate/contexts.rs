//! How each state of each triphone sounded, from which states are tied and get their first Gaussians.

use std::collections::BTreeMap;

use super::questions::questions;
use super::sums::Sums;
use super::trees::{Item, grow};
use crate::phone::is_ordered;
use crate::{Alignment, Mixtures, STATES, Triphone, Tying};

/// The frames of all speech that each first Gaussian is given, so that one with none of its own fits anything.
const PRIOR_FRAMES: f64 = 1.0;

/// Statistics for each position in each triphone that was heard.
pub struct Contexts {
    width: usize,
    heard: BTreeMap<Triphone, [Sums; STATES]>,
}

impl Contexts {
    /// For frames of so many values.
    pub fn new(width: usize) -> Self {
        Self { width, heard: BTreeMap::new() }
    }

    /// Adds the `[frames, width]` of an utterance.
    pub fn add(&mut self, features: &[f32], alignment: &Alignment) {
        let mut frames = features.chunks_exact(self.width);
        for visit in &alignment.visits {
            let phone = visit.triphone.phone;
            let triphone = if is_ordered(phone) { visit.triphone } else { Triphone::alone(phone) };
            let sums =
                self.heard.entry(triphone).or_insert_with(|| std::array::from_fn(|_| Sums::new(self.width)));
            for (position, frame) in visit.positions.iter().zip(&mut frames) {
                sums[usize::from(*position)].add_frame(frame, 1.0);
            }
        }
    }

    /// Up to so many states, or else those of the monophones. No variance is taken to be below `floor` times that
    /// of all frames.
    pub fn tie(&self, families: Vec<u32>, states: usize, floor: f32) -> Tying {
        let (items, floor) = (self.items().collect::<Vec<_>>(), self.total().floor(floor));
        let questions = questions(&items, &families, &floor);
        grow(Tying::monophones(families), items, &questions, &floor, states)
    }

    /// One Gaussian for each state.
    pub fn mixtures(&self, tying: &Tying, floor: f32) -> Mixtures {
        let (total, mut states) = (self.total(), vec![Sums::new(self.width); tying.states()]);
        for Item { triphone, position, sums } in self.items() {
            states[tying.state(triphone, position) as usize].add(sums, 1.0);
        }
        let floor = total.floor(floor);
        let mixtures = states.into_iter().map(|mut sums| {
            sums.add(&total, PRIOR_FRAMES / total.count);
            vec![sums.gaussian(1.0, (&total, PRIOR_FRAMES), &floor)]
        });
        Mixtures::new(mixtures.collect())
    }

    fn items(&self) -> impl Iterator<Item = Item<'_>> {
        self.heard.iter().flat_map(|(triphone, all)| {
            all.iter().enumerate().map(|(position, sums)| Item { triphone: *triphone, position, sums })
        })
    }

    fn total(&self) -> Sums {
        Sums::of(self.width, self.heard.values().flatten())
    }
}
