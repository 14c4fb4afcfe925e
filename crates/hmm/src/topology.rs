//! The states of each phone, and the ways from one to the next.

use serde::{Deserialize, Serialize};

use crate::phone::is_ordered;
use crate::{Alignment, NEVER, Phone, STATES, Triphone, Tying};

/// The ways out of a state: to itself, to the next, and between the first and the last.
pub(crate) const STAY: usize = 0;
pub(crate) const NEXT: usize = 1;
pub(crate) const JUMP: usize = 2;

/// The position that stands for whatever comes before a phone.
pub(crate) const OUTSIDE: usize = STATES;
/// `[position][way]`: where each of [`Chain::arrivals`] comes from.
pub(crate) const SOURCES: [[usize; 3]; STATES] = [[0, OUTSIDE, 2], [1, 0, 1], [2, 1, 0]];

/// Every triphone's hidden Markov model, apart from what its states sound like.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Topology {
    /// Which states each triphone has.
    pub tying: Tying,
    /// For each state, the probabilities that it stays, goes on to the next, or jumps. Only the first and the last
    /// state of silence, and of an unknown word, jump to one another.
    pub transitions: Vec<[f32; 3]>,
}

impl Topology {
    /// With transitions that have yet to be learnt.
    pub fn new(tying: Tying) -> Self {
        let mut topology = Self { transitions: vec![[0.65, 0.35, 0.0]; tying.states()], tying };
        for phone in (0..).take_while(|phone: &Phone| !is_ordered(*phone)) {
            let [first, middle, last] =
                topology.states_of(Triphone::alone(phone)).map(|state| state as usize);
            topology.transitions[middle] = [0.8, 0.2, 0.0];
            [topology.transitions[first], topology.transitions[last]] = [[0.8, 0.1, 0.1]; 2];
        }
        topology
    }

    /// Checks one that was read from a file, for a dictionary of so many phones.
    pub fn check(&self, phones: usize) -> Result<(), String> {
        let is_possible =
            |own: &[f32; 3]| own.iter().all(|p| (0.0..1.0).contains(p)) && own[STAY] * own[NEXT] > 0.0;
        if !self.tying.is_sound(phones) {
            Err(format!("its trees do not lead each of {phones} phones to a state"))
        } else if self.transitions.len() != self.tying.states() || !self.transitions.iter().all(is_possible) {
            Err("its transitions are not three probabilities for each state".into())
        } else {
            Ok(())
        }
    }

    /// How many tied states there are.
    pub fn states(&self) -> usize {
        self.transitions.len()
    }

    /// The tied states of a triphone.
    pub fn states_of(&self, triphone: Triphone) -> [u32; STATES] {
        std::array::from_fn(|position| self.tying.state(triphone, position))
    }

    /// The tied state at each frame.
    pub fn states_along(&self, alignment: &Alignment) -> Vec<u32> {
        let states = alignment.visits.iter().flat_map(|visit| {
            let states = self.states_of(visit.triphone);
            visit.positions.iter().map(move |position| states[usize::from(*position)])
        });
        states.collect()
    }

    pub(crate) fn chain(&self, states: [u32; STATES]) -> Chain {
        Chain { states, ways: states.map(|state| self.transitions[state as usize].map(f32::ln)) }
    }
}

/// One phone's states, as a search takes them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Chain {
    pub states: [u32; STATES],
    /// `[position][way]`
    pub ways: [[f32; 3]; STATES],
}

impl Chain {
    /// `[position][way]`: the score of each way into each state, from the last frame's scores and that of entering.
    #[inline(always)]
    pub fn arrivals(&self, [first, middle, last]: [f32; STATES], entry: f32) -> [[f32; 3]; STATES] {
        let ways = &self.ways;
        [
            [first + ways[0][STAY], entry, last + ways[2][JUMP]],
            [middle + ways[1][STAY], first + ways[0][NEXT], NEVER],
            [last + ways[2][STAY], middle + ways[1][NEXT], first + ways[0][JUMP]],
        ]
    }

    #[inline(always)]
    pub fn exit(&self, scores: [f32; STATES]) -> f32 {
        scores[2] + self.ways[2][NEXT]
    }
}

/// The first of the highest scores, with its index.
#[inline(always)]
pub(crate) fn best_of(scores: impl IntoIterator<Item = f32>) -> (usize, f32) {
    scores.into_iter().enumerate().fold((0, NEVER), |best, own| if own.1 > best.1 { own } else { best })
}
