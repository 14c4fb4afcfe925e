//! What each architecture supplies in order to be trained further.

use std::path::Path;

use burn::prelude::Tensor;
use otolith_nn::{Loss, Parameters, Weights};
use otolith_text::vocabulary::Vocabulary;

use super::Tables;
use crate::{Error, Recognizer};

/// An utterance, and what the model should write for it.
#[derive(Clone, Copy)]
pub struct Lesson<'a, Samples = &'a [f32]> {
    /// At the model's rate.
    pub samples: Samples,
    /// From [`Tunable::tokens`](super::Tunable::tokens).
    pub tokens: &'a [u32],
    /// One of those that the model [is told](super::Original::told_languages), if there are any.
    pub language: Option<&'a str>,
    /// Whether it may share a window with others, in a model that pads each clip.
    pub may_join: bool,
}

/// One whose `[samples, 1]` are on the tape, as a front end gives them.
pub type TapedLesson<'a> = Lesson<'a, &'a Tensor<2>>;

/// Changes an utterance's normalised `[frames, bins]`, given the bins.
pub type Masking<'a> = &'a mut dyn FnMut(&mut [f32], usize);

/// A model's layers, as training runs them.
pub trait Student: Sync {
    /// Summed over the lessons.
    fn loss(&self, lessons: &[Lesson], mask: Masking) -> Loss;

    /// The same with no masks, and with a gradient for the samples if the model is [frozen](super::Original::frozen).
    fn taped_loss(&self, lessons: &[TapedLesson]) -> Loss;
}

/// Where in a model a tensor is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    /// Before the encoder's blocks.
    Stem,
    /// In the encoder's block at this depth.
    Block(usize),
    /// In a later block or projection.
    Upper,
    /// In a later layer that takes no adapter.
    Plain,
    /// In a table with a row for each token.
    Tokens,
}

impl Part {
    /// The part of a name within the encoder's numbered `blocks`, such as `encoder.layers.`.
    pub fn block(name: &str, blocks: &str) -> Option<Self> {
        name.strip_prefix(blocks)?.split('.').next()?.parse().ok().map(Self::Block)
    }
}

/// What training changes besides the weights.
#[derive(Clone, Copy, Debug)]
pub struct Revision<'a> {
    /// Those that its vocabulary gains.
    pub characters: &'a [char],
    /// Those that it knows afterwards. Empty if that cannot be said.
    pub languages: &'a [String],
    /// Those of the languages that it [is told](super::Original::told_languages) whose tokens get another name.
    pub renamed: &'a [(String, String)],
    /// What it is taught, none of which its search may forbid.
    pub texts: &'a [String],
}

impl Revision<'_> {
    /// With nothing in it.
    pub const EMPTY: Self = Self { characters: &[], languages: &[], renamed: &[], texts: &[] };
}

/// One architecture, with one model's settings and tokens.
pub(crate) trait Family: Send + Sync {
    fn vocabulary(&self) -> &Vocabulary;

    /// The languages that it is known to write.
    fn languages(&self) -> Option<Vec<String>>;

    /// Those of which its decoder is told one.
    fn told_languages(&self) -> Vec<String> {
        Vec::new()
    }

    /// The encoder's blocks. There are none in a recurrent one.
    fn depth(&self) -> usize;

    fn parts(&self) -> fn(&str) -> Part;

    fn tables(&self) -> Tables;

    /// The longest clip that it can hear at once.
    fn longest_seconds(&self) -> f64;

    /// Whether a short clip costs it as much as a long one.
    fn pads_clips(&self) -> bool {
        false
    }

    /// Whether its vocabulary can gain characters.
    fn can_grow(&self) -> bool {
        true
    }

    fn tokens(&self, text: &str) -> Result<Vec<u32>, String>;

    /// Why it could not write these tokens for so many samples.
    fn misfit(&self, samples: usize, tokens: &[u32]) -> Option<String>;

    fn student(&self, weights: Weights) -> Result<Box<dyn Student + '_>, otolith_nn::Error>;

    fn recognizer(&self, weights: Weights) -> Result<Box<dyn Recognizer>, Error>;

    /// Writes its small files to an empty folder, revised if that is asked, and opens them there.
    fn revise(&self, revision: Option<&Revision>, folder: &Path) -> Result<Box<dyn Family>, Error>;

    /// Its weights, if they are not in the safetensors files of its folder.
    fn parameters(&self) -> Option<&Parameters> {
        None
    }
}
