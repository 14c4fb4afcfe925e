//! Word times for a given transcript.
//!
//! ```
//! # std::env::set_current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))?;
//! use otolith::align::{Aligner, Options};
//!
//! let aligner = Aligner::new(Options::default())?;
//! let alignment = aligner.align_file("samples/cards-5.wav", "8 of Spades, 4 of Clubs, 7 of Hearts.")?;
//! let spades = &alignment.segments[0].words[2];
//! assert!(spades.word.word == "Spades," && spades.word.end < 2.0 && !spades.unspoken);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The model first transcribes the recording. Runs of words that agree with the transcript are anchors,
//! and keep those times. The audio of each gap between anchors is then read again, and searched for
//! the transcript's words. So only words, never audio or scores, are held for a whole recording.
//!
//! A hidden Markov model reads all the audio again instead, and also gives each word's phones.

mod aligner;
mod alignment;
mod batch;
mod candidates;
mod corpus;
mod cuts;
mod draft;
mod edges;
mod excerpts;
mod forcing;
mod gap;
mod leftovers;
mod misfit;
mod splice;
#[cfg(test)]
mod tests;
mod timeline;
mod words;

pub use aligner::{Aligner, Event, Options};
pub use alignment::{AlignedSegment, AlignedWord, Alignment, DOUBTFUL, Untranscribed};
pub use corpus::Corpus;
pub use cuts::{Cut, LeftOut};
pub use misfit::Misfit;
pub use otolith_models::hmm::TimedPhone;
