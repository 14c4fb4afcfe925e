//! Trained recognisers, opened to be trained further.
//!
//! A `Family` says which part of a model each tensor is in, how text becomes tokens, and what the loss is.
//! Its layers are those of inference. What learns, and how a model grows and is written, is decided here.

mod growth;
pub(crate) mod hub;

use std::path::{Path, PathBuf};

use burn::prelude::Tensor;
use otolith_nn::{Form, Loader, Loss, Parameters, Plan, Precision, Pretrained, Role, Weights};
use otolith_text::vocabulary::Vocabulary;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

pub(crate) use self::growth::Tables;
pub use self::growth::mean_rows;
use crate::{Error, FRONT_END_FILES, Recognizer, espnet, folder, hybrid, parakeet, wav2vec2, whisper};

/// Which weights learn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    /// A low-rank update of each projection in the attention and feed-forward layers.
    Lora,
    /// All but those of a pretrained model's convolutional stem.
    Full,
}

/// An utterance, and what the model should write for it.
#[derive(Clone, Copy)]
pub struct Lesson<'a, Samples = &'a [f32]> {
    /// At the model's rate.
    pub samples: Samples,
    /// From [`Tunable::tokens`].
    pub tokens: &'a [u32],
    /// One of those that the model [is told](Original::told_languages), if there are any.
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

    /// The same with no masks, and with a gradient for the samples if the model is [frozen](Original::frozen).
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
    /// Those of the languages that it [is told](Original::told_languages) whose tokens get another name.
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

/// A recogniser as it was given.
pub struct Original {
    path: PathBuf,
    family: Box<dyn Family>,
}

/// How a model is to be trained further.
#[derive(Clone, Copy, Debug)]
pub struct Setup<'a> {
    /// Which weights learn.
    pub method: Method,
    /// Of the low-rank updates.
    pub rank: usize,
    /// The encoder's lowest blocks, which are left as they are.
    pub frozen_layers: usize,
    /// Of the products with the weights of a pretrained model's blocks, and with all that do not learn.
    pub precision: Precision,
    /// What else changes.
    pub revision: Revision<'a>,
}

impl Original {
    /// Reads the small files of a model of any kind that [`load`](crate::load) takes.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let kind =
            if espnet::is_espnet(path) { hybrid::MODEL_TYPE.into() } else { folder::model_type(path)? };
        let family = match &kind[..] {
            hybrid::MODEL_TYPE => hybrid::tuning::open(path)?,
            "parakeet_tdt" | "parakeet_ctc" => parakeet::tuning::open(path)?,
            "wav2vec2" => wav2vec2::tuning::open(path)?,
            "whisper" => whisper::tuning::open(path)?,
            _ => return Err(crate::unknown_type(path, &kind)),
        };
        Ok(Self { path: path.into(), family })
    }

    /// The model, as `transcribe` loads it.
    pub fn recognizer(&self, precision: Precision) -> Result<Box<dyn Recognizer>, Error> {
        crate::load(Loader {
            folder: &self.path,
            form: &Form::Fused(precision),
            cache: None,
            on_packing: &|| (),
        })
    }

    /// The text of its tokens.
    pub fn vocabulary(&self) -> &Vocabulary {
        self.family.vocabulary()
    }

    /// The languages that it is known to write.
    pub fn languages(&self) -> Option<Vec<String>> {
        self.family.languages()
    }

    /// Those of which each [`Lesson`] names one.
    pub fn told_languages(&self) -> Vec<String> {
        self.family.told_languages()
    }

    /// The encoder's blocks that can be adapted or frozen. A recurrent encoder has none.
    pub fn depth(&self) -> usize {
        self.family.depth()
    }

    /// The longest clip that it can hear at once.
    pub fn longest_seconds(&self) -> f64 {
        self.family.longest_seconds()
    }

    /// Whether a short clip costs it as much as a long one, so that lessons [may be joined](Lesson::may_join).
    pub fn pads_clips(&self) -> bool {
        self.family.pads_clips()
    }

    /// Whether its vocabulary can gain characters. One of bytes need not, and one of whole words cannot.
    pub fn can_grow(&self) -> bool {
        self.family.can_grow()
    }

    /// The number of weights of a model that Otolith or ESPnet trained.
    pub fn hybrid_size(&self) -> Option<usize> {
        self.family.parameters().map(Parameters::count)
    }

    /// Opens it for training.
    pub fn tunable(&self, setup: Setup) -> Result<Tunable, Error> {
        let Setup { method, rank, frozen_layers, precision, revision } = setup;
        let (part, has_grown) = (self.family.parts(), !revision.characters.is_empty());
        // Rounding the narrow layers of a hybrid model would take longer than it saves.
        let is_large = self.hybrid_size().is_none();
        let role = move |name: &str| match (part(name), method) {
            (Part::Stem, _) => Role::Fixed,
            (Part::Block(depth), _) if depth < frozen_layers => Role::Fixed,
            (Part::Block(_) | Part::Upper, Method::Full) if is_large => Role::Rounded,
            (_, Method::Full) => Role::Trained,
            (Part::Tokens, _) if has_grown => Role::Trained,
            (Part::Tokens | Part::Plain, _) => Role::Frozen,
            (Part::Block(_) | Part::Upper, _) => Role::Adapted,
        };
        let mut model = self.with(Some(&revision), Plan { role: Box::new(role), rank, precision })?;
        model.new_rows = growth::grow(&mut model.pretrained, [&*self.family, &*model.family])?;
        Ok(model)
    }

    /// The same with nothing to learn, whose files are those that it has now.
    pub fn unchanged(&self) -> Result<Tunable, Error> {
        self.with(None, Plan { role: Box::new(|_| Role::Fixed), rank: 0, precision: Precision::Int8 })
    }

    /// The same as a back end, through which gradients pass to its samples, with products in this precision.
    /// It lacks any front end that the original has.
    /// A hybrid model's features must be [differentiable](otolith_audio::features::Features::is_differentiable).
    pub fn frozen(&self, precision: Precision) -> Result<Tunable, Error> {
        let part = self.family.parts();
        let role = move |name: &str| match part(name) {
            Part::Tokens | Part::Plain => Role::Frozen,
            Part::Stem | Part::Block(_) | Part::Upper => Role::Adapted,
        };
        let model = self.with(None, Plan { role: Box::new(role), rank: 0, precision })?;
        hub::remove(model.files.path(), &FRONT_END_FILES).map(|()| model)
    }

    fn with(&self, revision: Option<&Revision>, plan: Plan) -> Result<Tunable, Error> {
        let files = TempDir::new().map_err(hub::unwritable(&std::env::temp_dir()))?;
        let pretrained = match self.family.parameters() {
            Some(parameters) => Pretrained::new(parameters.clone(), plan),
            None => Pretrained::open(&self.path, plan)?,
        };
        Ok(Tunable { family: self.family.revise(revision, files.path())?, files, pretrained, new_rows: 0..0 })
    }
}

/// A recogniser as a function of the [`Parameters`] that learn.
pub struct Tunable {
    family: Box<dyn Family>,
    /// Its small files, as they will be.
    files: TempDir,
    pretrained: Pretrained,
    new_rows: std::ops::Range<usize>,
}

impl Tunable {
    /// The tokens of a transcript, or why it has none.
    pub fn tokens(&self, text: &str) -> Result<Vec<u32>, String> {
        let tokens = self.family.tokens(text)?;
        let pieces = self.family.vocabulary().pieces();
        let spelt =
            tokens.iter().map(|token| pieces.get(*token as usize).filter(|piece| !piece.is_empty()).cloned());
        // A tokenizer writes an unknown token for what it lacks, or else leaves it out. A model of a script
        // without spaces may have none.
        let space = if pieces.iter().any(|piece| piece.contains(&b' ')) { " " } else { "" };
        let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(space);
        let spelt = spelt.collect::<Option<Vec<_>>>();
        let is_whole =
            spelt.is_some_and(|spelt| words(&String::from_utf8_lossy(&spelt.concat())) == words(text));
        if is_whole { Ok(tokens) } else { Err("the model's tokens cannot spell it".into()) }
    }

    /// Why it could not write these tokens for so many samples.
    pub fn misfit(&self, samples: usize, tokens: &[u32]) -> Option<String> {
        self.family.misfit(samples, tokens)
    }

    /// The tensors that learn, as they start. Call it before all that takes such tensors.
    pub fn learners(&self, form: &Form, seed: u64) -> Result<Parameters, otolith_nn::Error> {
        self.pretrained.learners(form, seed, |weights| self.family.student(weights))
    }

    /// The rows of a tensor that the original lacked: all of an adapter's, and those of new tokens.
    pub fn new_rows(&self, name: &str) -> std::ops::Range<usize> {
        if otolith_nn::is_adapter(name) {
            0..usize::MAX
        } else if self.family.parts()(name) == Part::Tokens {
            self.new_rows.clone()
        } else {
            0..0
        }
    }

    /// Its layers for training, from the weights of what learns.
    pub fn student<'a>(&'a self, weights: Weights<'a>) -> Result<Box<dyn Student + 'a>, otolith_nn::Error> {
        self.family.student(weights.over(&self.pretrained))
    }

    /// The model that loading its files would give.
    pub fn recognizer(
        &self,
        learnt: &Parameters,
        precision: Precision,
    ) -> Result<Box<dyn Recognizer>, Error> {
        learnt.build(&Form::Fused(precision), |weights| {
            Ok(self.family.recognizer(weights.over(&self.pretrained)))
        })?
    }

    /// Some bytes of each of its tensors before training, which tell it from other models.
    pub fn digest(&self) -> Result<Vec<u8>, Error> {
        Ok(self.pretrained.excerpts()?)
    }

    /// Writes its `model.safetensors`. The inner error is that of writing.
    pub fn export(&self, learnt: &Parameters, path: &Path) -> Result<std::io::Result<()>, Error> {
        Ok(self.pretrained.export(learnt, path)?)
    }

    /// The names and contents of its other files. The last makes a folder a model.
    pub fn small_files(&self) -> Result<Vec<(&'static str, Vec<u8>)>, Error> {
        hub::read_all(self.files.path())
    }
}
