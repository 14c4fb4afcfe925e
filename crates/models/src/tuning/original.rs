//! The model that training starts from, and the choice of what in it learns.

use std::path::{Path, PathBuf};

use otolith_nn::{Form, Loader, Parameters, Plan, Precision, Pretrained, Role};
use otolith_text::vocabulary::Vocabulary;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::{Family, Part, Revision, Tunable, growth, hub};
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

    /// Those of which each [`Lesson`](super::Lesson) names one.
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

    /// Whether a short clip costs it as much as a long one, so that lessons [may be joined](super::Lesson::may_join).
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
