//! Hidden Markov models of phones: Gaussian mixtures, state tying, alignment and decoding.
//!
//! A [`Dictionary`] turns words into phones, and a [`Topology`] turns each phone, between its neighbours, into
//! three tied states. Anything that gives [`AcousticScores`] for those states can be aligned with a
//! transcript's [`Graph`], or searched by a [`Decoder`]. Scores are natural logarithms.

mod decoder;
mod dictionary;
pub mod estimate;
mod graph;
mod mixtures;
mod phone;
mod projection;
mod scores;
mod topology;
mod trellis;
mod tying;

pub use decoder::{Decoder, Hypothesis, Lattice, Settings, Spoken};
pub use dictionary::{Dictionary, Variant};
pub use graph::{Graph, Leeway};
pub use mixtures::{Gaussian, MixtureScores, Mixtures};
pub use phone::{Phone, Place, SILENCE, STATES, Triphone, UNKNOWN};
pub use projection::Projection;
pub use scores::{AcousticScores, ScoreTable};
pub use topology::Topology;
pub use trellis::{Alignment, Ending, Visit};
pub use tying::Tying;

/// The score of what cannot happen.
const NEVER: f32 = f32::NEG_INFINITY;

/// `ln(exp(a) + exp(b))`
fn log_add(a: f32, b: f32) -> f32 {
    let (high, low) = (a.max(b), a.min(b));
    if low == NEVER { high } else { high + (low - high).exp().ln_1p() }
}
