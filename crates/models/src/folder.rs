//! Reads the small files of a model's folder.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

pub(crate) const CONFIG: &str = "config.json";
pub(crate) const TOKENIZER: &str = "tokenizer.json";
/// Far above the depth of any real model.
pub(crate) const MAX_LAYERS: usize = 256;
/// Far above the width of any layer of a real model.
pub(crate) const MAX_WIDTH: usize = 1 << 16;

/// Why a model could not be loaded, or a voice could not speak.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// One of its files is missing or unreadable.
    #[error("cannot read {}: {cause}; a model folder needs all of the model's files", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: std::io::Error,
    },
    /// A setting is malformed, or not supported.
    #[error("{}: {problem}", path.display())]
    Config {
        /// The file.
        path: PathBuf,
        /// The setting, and what is wrong with it.
        problem: String,
    },
    /// The weights are missing, damaged or of another model.
    #[error(transparent)]
    Weights(#[from] otolith_nn::Error),
    /// Its own language model is missing or damaged.
    #[error(transparent)]
    LanguageModel(#[from] otolith_text::lm::ArpaError),
    /// A voice could not speak a sentence. The message gives the reason and the remedy.
    #[error("{0}")]
    Speech(String),
}

pub(crate) fn read<T, E: ToString>(
    folder: &Path,
    name: &str,
    parse: impl FnOnce(&[u8]) -> Result<T, E>,
) -> Result<T, Error> {
    let path = folder.join(name);
    match std::fs::read(&path) {
        Ok(bytes) => parse(&bytes).map_err(|error| Error::Config { path, problem: error.to_string() }),
        Err(cause) => Err(Error::Io { path, cause }),
    }
}

pub(crate) fn read_json<T: DeserializeOwned>(folder: &Path, name: &str) -> Result<T, Error> {
    read(folder, name, |bytes| serde_json::from_slice(bytes))
}

pub(crate) fn model_type(folder: &Path) -> Result<String, Error> {
    #[derive(serde::Deserialize)]
    struct Kind {
        model_type: String,
    }
    read_json(folder, CONFIG).map(|Kind { model_type }| model_type)
}

/// Settings that are checked before any memory is set aside for them.
pub(crate) trait Checked: DeserializeOwned {
    fn check(&self) -> Result<(), String>;

    fn read(folder: &Path, name: &str) -> Result<Self, Error> {
        read(folder, name, |bytes| {
            let settings: Self = serde_json::from_slice(bytes).map_err(|error| error.to_string())?;
            settings.check().map(|()| settings)
        })
    }
}

/// transformers 4 saves the features' settings in a file of their own; 5 saves them with the processor's.
pub(crate) fn read_extractor<T: Checked>(folder: &Path) -> Result<T, Error> {
    const OWN_FILE: &str = "preprocessor_config.json";
    const SHARED_FILE: &str = "processor_config.json";
    if folder.join(OWN_FILE).exists() || !folder.join(SHARED_FILE).exists() {
        return T::read(folder, OWN_FILE);
    }
    Ok(Processor::read(folder, SHARED_FILE)?.feature_extractor)
}

#[derive(serde::Deserialize)]
struct Processor<T> {
    feature_extractor: T,
}

impl<T: Checked> Checked for Processor<T> {
    fn check(&self) -> Result<(), String> {
        self.feature_extractor.check()
    }
}

/// Checks that a setting is what the implementation assumes.
pub(crate) fn require(
    holds: bool,
    name: &str,
    value: impl std::fmt::Debug,
    wanted: &str,
) -> Result<(), String> {
    if holds { Ok(()) } else { Err(format!("{name} is {value:?}, but must be {wanted}")) }
}

/// Checks that each `(name, value, limit)` is a size from 1 to its limit.
pub(crate) fn require_sizes(sizes: &[(&str, usize, usize)]) -> Result<(), String> {
    sizes.iter().try_for_each(|(name, value, limit)| {
        require((1..=*limit).contains(value), name, value, &format!("from 1 to {limit}"))
    })
}

pub(crate) fn require_heads(heads: usize, width: usize) -> Result<(), String> {
    require(
        heads > 0 && width.is_multiple_of(heads),
        "heads",
        heads,
        &format!("a divisor of the width, {width}"),
    )
}

pub(crate) fn require_dropout(dropout: f32) -> Result<(), String> {
    require((0.0..1.0).contains(&dropout), "dropout", dropout, "at least 0 and below 1")
}
