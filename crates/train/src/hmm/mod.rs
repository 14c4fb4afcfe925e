//! Trains hidden Markov models: Gaussian mixtures from nothing, and networks on another model's alignments.

pub(crate) mod gmm;
mod judge;
mod material;
mod neural;

pub(crate) use neural::NeuralHmmTask;

/// How far behind the best a path through a transcript may fall, on the language model's scale.
const ALIGNMENT_BEAM: f32 = 15.0;
