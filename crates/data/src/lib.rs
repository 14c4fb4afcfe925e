//! Kaldi data directories and JSONL manifests.
//!
//! [`load`] describes a data set without opening any audio or running any command.
//! [`load_references`] and [`load_hypotheses`] read only its words, for scoring. [`check()`] finds
//! what is wrong with it, and [`read_samples`] reads an utterance's audio. [`import()`], [`export()`]
//! and [`split()`] write new data sets, [`scene`] makes overlapped and far-field speech, and
//! [`concat`](mod@concat) makes speech that switches language.
//!
//! ```
//! let utterances = otolith_data::load("../../samples".as_ref())?;
//! assert_eq!(utterances[0].id, "austen-0870");
//! # Ok::<(), otolith_data::Error>(())
//! ```

mod audio;
mod cell;
mod check;
pub mod concat;
mod data_set;
mod error;
mod export;
mod import;
mod kaldi;
mod lhotse;
mod listing;
mod manifest;
mod measure;
mod naming;
mod output;
mod problem;
mod relocate;
mod rendering;
mod rttm;
pub mod scene;
mod segments;
mod sentences;
mod sounds;
mod split;
mod talker_tables;
mod text_file;
mod transcripts;
mod utterance;
mod voices;

use std::path::Path;

pub use audio::{OpenAudio, read_channels, read_samples};
pub use check::{Checked, Measured, check, check_audio};
pub use error::Error;
pub use export::{Format, export, kaldi::write_kaldi};
pub use import::{Layout, import};
pub use output::{Draft, Report, Written};
pub use problem::{Problem, ProblemKind, summarize};
pub use rttm::{Turn, is_rttm, load_regions, load_turns};
pub use sentences::read_sentences;
pub use sounds::read_noises;
pub use split::{SplitOptions, split};
pub use talker_tables::talker_table;
pub use text_file::read_text;
pub use transcripts::parallel::load_parallel;
pub use transcripts::translations::{codes as translated_languages, load_translations};
pub use transcripts::{
    Transcript, has_talkers, load_hypotheses, load_hypothesis_talkers, load_reference_talkers,
    load_references,
};
pub use utterance::{AudioSource, Span, Utterance};

/// Whether `path` is a Kaldi directory, an `.scp` list or a manifest, as opposed to audio or a plain folder.
pub fn is_data(path: &Path) -> bool {
    kaldi::recording_list(path).is_some() || manifest::is_manifest(path)
}

/// Reads a Kaldi data directory (or its `wav.scp`) or a JSONL manifest, in file order.
///
/// # Errors
///
/// If a table cannot be read, a line is malformed or an id repeats. Missing audio is not an error here.
pub fn load(path: &Path) -> Result<Vec<Utterance>, Error> {
    listing::Listing::read(path)?.into_consistent()
}
