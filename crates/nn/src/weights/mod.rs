//! Where layers get their weights: a checkpoint, the cache of their packed form, or [`Parameters`].
//!
//! A model is built by one function that asks [`Weights`] for each tensor. For a fused model, the
//! first run computes each answer from the checkpoint and records it; later runs answer from the
//! memory-mapped record, and never open the checkpoint.

mod cache;
mod checkpoint;
mod export;
mod named;
mod parameters;
mod pretrained;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use burn::prelude::*;
use bytes::Bytes;
use otolith_kernels::{Cpu, Precision, SelfAttention};

use self::cache::Cache;
use self::checkpoint::Checkpoint;
pub(crate) use self::named::{Affine, Floats, Observer};
pub use self::named::{Init, Weights};
use self::parameters::Pass;
pub use self::parameters::{Gradients, Parameter, Parameters};
pub use self::pretrained::{Plan, Pretrained, Role};

/// Why a model's weights could not be loaded.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file could not be read.
    #[error("cannot read {}: {cause}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: std::io::Error,
    },
    /// A file is damaged, or does not fit the model's configuration.
    #[error("{}: {problem}; download or export the model again", path.display())]
    Invalid {
        /// The file, or the model's folder.
        path: PathBuf,
        /// What is wrong with it.
        problem: String,
    },
}

impl Error {
    /// What is wrong, without the file or the remedy.
    pub fn problem(&self) -> String {
        match self {
            Self::Io { cause, .. } => cause.to_string(),
            Self::Invalid { problem, .. } => problem.clone(),
        }
    }
}

/// Which form of its layers a model gets.
#[derive(Clone, Debug)]
pub enum Form {
    /// Burn's operations on f32 parameters, on this device.
    Composed(Device),
    /// CPU kernels with backward passes of their own, on f32 parameters. Products are bf16 or f32.
    Trainable(Precision),
    /// Fused CPU kernels on weights packed at this precision. For inference only.
    Fused(Precision),
}

impl Form {
    /// The device that the model's inputs must be on.
    pub fn device(&self) -> Device {
        match self {
            Self::Composed(device) => device.clone(),
            Self::Trainable(_) | Self::Fused(_) => Device::flex(),
        }
    }
}

/// Builds models from the safetensors files in a folder.
#[derive(Clone, Copy)]
pub struct Loader<'a> {
    /// The model's folder.
    pub folder: &'a Path,
    /// The form of its layers.
    pub form: &'a Form,
    /// A folder of this model's own for its packed weights. If it cannot be written, they are
    /// packed again at each start.
    pub cache: Option<&'a Path>,
    /// Called before weights are packed, which takes a few seconds.
    pub on_packing: &'a dyn Fn(),
}

impl Loader<'_> {
    /// Calls `build` with the weights. `settings` must cover all else that its requests depend on.
    pub fn load<M>(self, settings: &str, build: impl Fn(Weights) -> Result<M, Error>) -> Result<M, Error> {
        let files = checkpoint::files(self.folder)?;
        let origin = if let [file] = &files[..] { file.as_path() } else { self.folder };
        let run = |source: &Source| build(Weights::new(origin, self.form, source));
        let cache = match (self.form, self.cache) {
            (Form::Fused(precision), Some(folder)) => {
                let attention = SelfAttention::product_precision(Cpu::current(), *precision);
                Some(Cache::new(folder, &format!("{precision}-{attention}"), settings, &files)?)
            }
            _ => None,
        };
        let cached = || run(&Source::Cache(cache.as_ref()?.read()?)).ok();
        if let Some(model) = cached() {
            return Ok(model);
        }
        // Another process may be packing the same weights; if so, wait and use its result.
        let lock = cache.as_ref().and_then(Cache::lock);
        if let Some(model) = cached() {
            return Ok(model);
        }
        let source = Source::Checkpoint(Checkpoint::open(&files)?, Mutex::default());
        if matches!(self.form, Form::Fused(_)) {
            (self.on_packing)();
        }
        let model = run(&source)?;
        if let (Some(cache), Some(_), Source::Checkpoint(_, record)) = (&cache, &lock, source) {
            // The model works without its cache, so a full disk is no reason to fail.
            let _ = cache.write(&record.into_inner().expect("no panic while recording"));
        }
        Ok(model)
    }
}

type Entries = BTreeMap<String, Bytes>;

enum Source<'a> {
    Cache(Entries),
    /// With the record of what was computed from it.
    Checkpoint(Checkpoint, Mutex<Entries>),
    /// In a training pass, or not.
    Memory(&'a Parameters, Option<&'a Pass>),
    /// What is not `known` is drawn at random. All that is asked for is noted as `used`.
    Growing {
        known: &'a Parameters,
        seed: u64,
        used: &'a Mutex<Parameters>,
    },
}

/// What computes a layer's steps that have no weights to pack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Engine {
    Burn,
    /// With products in this precision, which is never int8.
    Kernels(Precision),
}

fn io_error(path: &Path) -> impl Fn(std::io::Error) -> Error {
    move |cause| Error::Io { path: path.into(), cause }
}

fn invalid(path: &Path, problem: impl ToString) -> Error {
    Error::Invalid { path: path.into(), problem: problem.to_string() }
}

/// Checks a stored tensor's shape. Dimensions of size one are not compared.
fn check_shape(path: &Path, name: &str, stored: &[usize], wanted: &[usize]) -> Result<(), Error> {
    let same = stored.iter().filter(|size| **size != 1).eq(wanted.iter().filter(|size| **size != 1));
    let problem = || format!("{name} has shape {stored:?}, but the model's settings need {wanted:?}");
    if same { Ok(()) } else { Err(invalid(path, problem())) }
}
