//! The layers of an encoder, which fork into a branch for each talker (Seki et al. 2018).

use burn::prelude::*;
use otolith_nn::{Error, Weights, pick_rows, starts};

use super::config::Talkers;

/// A talker's own layers have the usual names, under this one and the talker's number.
const BRANCHES: &str = "talkers";

/// `[frames, width]`, and the lengths of its sequences.
pub(super) type Sequences = (Tensor<2>, Vec<usize>);

/// With one talker, the lower half of the layers is the only branch.
pub(super) struct Layers<L> {
    mixture: Vec<L>,
    branches: Vec<Vec<L>>,
    recognition: Vec<L>,
}

impl<L> Layers<L> {
    /// `load` builds the layer at a depth, from what it takes for the encoder's weights.
    pub fn load(
        encoder: &Weights,
        depth: usize,
        talkers: Option<Talkers>,
        load: impl Fn(&Weights, usize) -> Result<L, Error>,
    ) -> Result<Self, Error> {
        let (own, branches) = match talkers {
            None => (0..depth.div_ceil(2), vec![encoder.clone()]),
            Some(Talkers { count, mixture_layers, own_layers }) => (
                mixture_layers..mixture_layers + own_layers,
                (0..count).map(|talker| encoder.at(BRANCHES).at(talker)).collect(),
            ),
        };
        let section = |weights, depths: std::ops::Range<usize>| {
            depths.map(|depth| load(weights, depth)).collect::<Result<Vec<_>, _>>()
        };
        Ok(Self {
            mixture: section(encoder, 0..own.start)?,
            branches: branches.iter().map(|branch| section(branch, own.clone())).collect::<Result<_, _>>()?,
            recognition: section(encoder, own.end..depth)?,
        })
    }

    /// The output of the branches and of the last layer. In both, each clip has a sequence for each talker.
    pub fn forward(&self, x: Sequences, apply: impl Fn(Sequences, &L) -> Sequences) -> [Sequences; 2] {
        let mixture = self.mixture.iter().fold(x, &apply);
        let branched = interleave(
            self.branches.iter().map(|branch| branch.iter().fold(mixture.clone(), &apply)).collect(),
        );
        [branched.clone(), self.recognition.iter().fold(branched, &apply)]
    }
}

/// The first sequence of each batch, then the second of each, and so on. The batches have the same lengths.
fn interleave(mut batches: Vec<Sequences>) -> Sequences {
    let count = batches.len();
    if count == 1 {
        return batches.remove(0);
    }
    let (lengths, total) = (batches[0].1.clone(), batches[0].0.dims()[0]);
    let rows = starts(&lengths).zip(&lengths).flat_map(|(start, length)| {
        (0..count).flat_map(move |batch| (start..start + length).map(move |row| batch * total + row))
    });
    let frames = pick_rows(Tensor::cat(batches.into_iter().map(|(frames, _)| frames).collect(), 0), rows);
    (frames, lengths.iter().flat_map(|length| std::iter::repeat_n(*length, count)).collect())
}

/// The name that a tensor of a talker's own layers has in a model of one talker.
pub fn single_talker_name(name: &str) -> Option<String> {
    let (encoder, branch) = name.split_once(&format!(".{BRANCHES}."))?;
    Some(format!("{encoder}.{}", branch.split_once('.')?.1))
}
