//! Which pass comes next, and how large the model is to be after it.

use serde::{Deserialize, Serialize};

use crate::recipe::GmmRecipe;

/// A run that is cut short leaves out its last stages, unless those to come get so many passes each on average.
const FEWEST_PASSES: usize = 5;
/// The share of a stage in which Gaussians are split.
const GROWING: f64 = 0.75;
/// The passes at the start of the last stage that also turn the features.
const TURNING: usize = 4;
/// The default sizes, as multiples of the square root of the number of frames.
const STATES: f64 = 0.6;
const GAUSSIANS: f64 = 7.0;
const MONOPHONE_GAUSSIANS: f64 = 3.0;
/// Monophones serve mostly to align, for which more than this are no help.
const MOST_MONOPHONE_GAUSSIANS: usize = 3000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Stage {
    #[default]
    Monophones,
    Triphones,
    Lda,
}

impl Stage {
    const ALL: [Self; 3] = [Self::Monophones, Self::Triphones, Self::Lda];

    pub fn name(self) -> &'static str {
        ["monophones", "triphones", "triphones with LDA and MLLT"][self as usize]
    }
}

/// One pass over the data. The first of a stage makes its states.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Pass {
    pub stage: Stage,
    pub index: usize,
}

impl Pass {
    pub fn turns(self) -> bool {
        self.stage == Stage::Lda && self.index <= TURNING
    }
}

pub(super) struct Schedule {
    /// For each stage.
    passes: [usize; 3],
    gaussians: [usize; 3],
    /// Of triphones.
    pub states: usize,
}

impl Schedule {
    /// For passes of so many frames.
    pub fn new(GmmRecipe { monophones, triphones, lda, .. }: &GmmRecipe, frames: f64) -> Self {
        let size = |given: Option<usize>, factor: f64| given.unwrap_or((factor * frames.sqrt()) as usize);
        let first =
            monophones.gaussians.unwrap_or(size(None, MONOPHONE_GAUSSIANS).min(MOST_MONOPHONE_GAUSSIANS));
        let later = size(triphones.gaussians, GAUSSIANS);
        Self {
            passes: [monophones.passes, triphones.passes, lda.passes],
            gaussians: [first, later, later],
            states: size(triphones.states, STATES),
        }
    }

    pub fn total(&self) -> usize {
        self.passes.iter().sum()
    }

    /// With so many passes in all, given the stage of each that has been made. The stage under way and those to come
    /// share the rest in proportion.
    pub fn fitted(&self, total: usize, made: &[Stage]) -> Self {
        let current = made.last().copied().unwrap_or_default() as usize;
        let mut passes = Stage::ALL.map(|stage| made.iter().filter(|own| **own == stage).count());
        let (left, shared) =
            (total.saturating_sub(made.len()), total.saturating_sub(passes[..current].iter().sum()));
        for end in (current + 1..=passes.len()).rev() {
            let (shares, later) = (&self.passes[current..end], &self.passes[current + 1..end]);
            let (all, wanted) = (shares.iter().sum::<usize>().max(1), later.iter().sum::<usize>());
            let granted = (shared.saturating_mul(wanted) / all).min(left);
            if granted >= wanted.min(FEWEST_PASSES * later.iter().filter(|own| **own > 0).count()) {
                for (own, share) in passes[current + 1..].iter_mut().zip(later) {
                    *own = share.saturating_mul(granted) / wanted.max(1);
                }
                break;
            }
        }
        passes[current] += left - passes[current + 1..].iter().sum::<usize>();
        Self { passes, ..*self }
    }

    pub fn after(&self, Pass { stage, index }: Pass) -> Option<Pass> {
        let later = Stage::ALL.into_iter().skip(stage as usize + 1).map(|stage| Pass { stage, index: 0 });
        [Pass { stage, index: index + 1 }]
            .into_iter()
            .chain(later)
            .find(|own| own.index < self.passes[own.stage as usize])
    }

    /// How many Gaussians a pass leaves. Their number rises in even steps from one for each state. Halves must be
    /// trained, so the last pass splits none.
    pub fn gaussians(&self, Pass { stage, index }: Pass, states: usize) -> usize {
        let (passes, most) = (self.passes[stage as usize], self.gaussians[stage as usize]);
        let done = index as f64 / (GROWING * passes as f64).floor().max(1.0);
        if done > 1.0 || index + 1 >= passes {
            0
        } else {
            states + (done * most.saturating_sub(states) as f64) as usize
        }
    }
}
