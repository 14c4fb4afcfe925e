//! Learns a model's parts from aligned speech.
//!
//! Each kind of statistics is found for one utterance at a time, on any thread, and then added to a total.
//! Totals that are added in the same order give the same model.

mod contexts;
mod flat;
mod lda;
mod mllt;
mod occupancy;
mod questions;
mod square;
mod sums;
mod trees;

pub use contexts::Contexts;
pub use flat::flat_alignment;
pub use lda::Scatter;
pub use mllt::{Residuals, Rotation};
pub use occupancy::{Occupancy, Shares};
