//! Where layers get their weights: a checkpoint, or the cache of their packed form.
//!
//! A model is built by one function that asks [`Weights`] for each tensor. For a fused model, the
//! first run computes each answer from the checkpoint and records it; later runs answer from the
//! memory-mapped record, and never open the checkpoint.

mod cache;
mod checkpoint;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use burn::module::Param;
use burn::prelude::*;
use bytes::Bytes;
use otolith_kernels::{Cpu, Matrix, PackedMatrix, Precision, SelfAttention};

use self::cache::Cache;
use self::checkpoint::Checkpoint;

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

/// Which form of its layers a model gets.
#[derive(Clone, Debug)]
pub enum Form {
    /// Burn's operations on f32 parameters, on this device.
    Composed(Device),
    /// Fused CPU kernels on weights packed at this precision. For inference only.
    Fused(Precision),
}

impl Form {
    /// The device that the model's inputs must be on.
    pub fn device(&self) -> Device {
        match self {
            Self::Composed(device) => device.clone(),
            Self::Fused(_) => Device::flex(),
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
        let run = |source: &Source| build(Weights { origin, form: self.form, source, name: String::new() });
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

enum Source {
    Cache(Entries),
    /// With the record of what was computed from it.
    Checkpoint(Checkpoint, Mutex<Entries>),
}

/// The tensors under one name of a model, such as `encoder.layers.3`.
#[derive(Clone)]
pub struct Weights<'a> {
    /// What an error names: the checkpoint's file, or the folder of its shards.
    origin: &'a Path,
    form: &'a Form,
    source: &'a Source,
    name: String,
}

/// Values of a fused layer, which may lie in the mapped cache.
#[derive(Clone)]
pub(crate) struct Floats(Bytes);

impl std::ops::Deref for Floats {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        bytemuck::cast_slice(&self.0)
    }
}

impl std::fmt::Debug for Floats {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Floats({})", self.len())
    }
}

struct OwnedFloats(Vec<f32>);

impl AsRef<[u8]> for OwnedFloats {
    fn as_ref(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }
}

/// `[outputs, inputs]` weights, and their bias if they have one.
pub(crate) type Affine = (Vec<f32>, Option<Vec<f32>>);

impl Weights<'_> {
    /// The tensors one level down.
    pub fn at(&self, name: impl std::fmt::Display) -> Self {
        let name = if self.name.is_empty() { name.to_string() } else { format!("{}.{name}", self.name) };
        Self { name, ..*self }
    }

    /// The same tensors, for a small and sensitive layer that stays in f32 when the rest is rounded.
    pub fn unquantised(self) -> Self {
        static EXACT: Form = Form::Fused(Precision::F32);
        if matches!(self.form, Form::Fused(_)) { Self { form: &EXACT, ..self } } else { self }
    }

    /// The form that layers are to take.
    pub fn form(&self) -> &Form {
        self.form
    }

    /// This tensor from the checkpoint, if it is there. Dimensions of size one are not compared.
    pub(crate) fn read_optional(&self, shape: &[usize]) -> Result<Option<Vec<f32>>, Error> {
        match self.source {
            Source::Checkpoint(checkpoint, _) => checkpoint.read(&self.name, shape),
            Source::Cache(_) => Err(self.missing()),
        }
    }

    pub(crate) fn read(&self, shape: &[usize]) -> Result<Vec<f32>, Error> {
        self.read_optional(shape)?.ok_or_else(|| self.missing())
    }

    /// The `weight` under this name, and the `bias` if there is one.
    pub(crate) fn read_affine(&self, shape: &[usize]) -> Result<Affine, Error> {
        Ok((self.at("weight").read(shape)?, self.at("bias").read_optional(&shape[..1])?))
    }

    pub(crate) fn tensor<const D: usize>(&self, values: Vec<f32>, shape: [usize; D]) -> Tensor<D> {
        Tensor::from_data(TensorData::new(values, shape), &self.form().device())
    }

    /// This tensor as a parameter of Burn's operations.
    pub(crate) fn parameter<const D: usize>(&self, shape: [usize; D]) -> Result<Param<Tensor<D>>, Error> {
        let values = match self.form {
            Form::Composed(_) => self.read(&shape)?,
            Form::Fused(_) => self.floats(&shape)?.to_vec(),
        };
        Ok(Param::from_tensor(self.tensor(values, shape)))
    }

    /// This tensor, for a fused layer.
    pub(crate) fn floats(&self, shape: &[usize]) -> Result<Floats, Error> {
        self.derived(shape.iter().product(), || self.read(shape))
    }

    /// Values that `compute` derives from the checkpoint, cached under this name.
    pub(crate) fn derived(
        &self,
        length: usize,
        compute: impl FnOnce() -> Result<Vec<f32>, Error>,
    ) -> Result<Floats, Error> {
        let bytes = self.cached(|| Ok(Bytes::from_owner(OwnedFloats(compute()?))))?;
        let fits = bytemuck::try_cast_slice::<u8, f32>(&bytes).is_ok_and(|values| values.len() == length);
        fits.then_some(Floats(bytes)).ok_or_else(|| self.missing())
    }

    /// The packed form of what `compute` derives from the checkpoint, cached under this name.
    pub(crate) fn packed(
        &self,
        precision: Precision,
        [outputs, inputs]: [usize; 2],
        compute: impl FnOnce() -> Result<Affine, Error>,
    ) -> Result<PackedMatrix, Error> {
        let bytes = self.cached(|| {
            let (weights, bias) = compute()?;
            let packed =
                PackedMatrix::new(Cpu::current(), precision, Matrix::new(&weights, inputs), bias.as_deref());
            Ok(packed.bytes().clone())
        })?;
        PackedMatrix::from_bytes(precision, [outputs, inputs], bytes).ok_or_else(|| self.missing())
    }

    fn cached(&self, compute: impl FnOnce() -> Result<Bytes, Error>) -> Result<Bytes, Error> {
        match self.source {
            Source::Cache(entries) => entries.get(&self.name).cloned().ok_or_else(|| self.missing()),
            Source::Checkpoint(_, record) => {
                let bytes = compute()?;
                record.lock().expect("no panic while recording").insert(self.name.clone(), bytes.clone());
                Ok(bytes)
            }
        }
    }

    fn missing(&self) -> Error {
        Error::Invalid {
            path: self.origin.into(),
            problem: format!("the weights lack the tensor {}", self.name),
        }
    }
}

fn io_error(path: &Path) -> impl Fn(std::io::Error) -> Error {
    move |cause| Error::Io { path: path.into(), cause }
}
