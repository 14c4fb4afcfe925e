//! A model's tensors in memory, by name: what training changes, and what importers fill.
//!
//! A model is a function of its parameters. Training builds its layers anew for every pass, from the
//! same code that loads it for inference, so no layer needs to know how it is saved or optimised.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use burn::prelude::*;
use safetensors::Dtype;
use safetensors::tensor::TensorView;

use super::checkpoint::Checkpoint;
use super::{Error, Form, Source, Weights};
use crate::HostMatrix;

/// One tensor.
#[derive(Clone, Debug)]
pub struct Parameter {
    shape: Vec<usize>,
    /// As `[first dimension, all others]`, or one row.
    pub(super) matrix: HostMatrix,
}

impl Parameter {
    /// There must be values, as many as the shape has.
    pub fn new(shape: &[usize], values: Vec<f32>) -> Self {
        assert!(!values.is_empty() && values.len() == shape.iter().product::<usize>());
        Self { shape: shape.to_vec(), matrix: HostMatrix::from_values(values, columns(shape)) }
    }

    /// Its dimensions, as PyTorch has them.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Its values, with the last dimension running fastest.
    pub fn values(&self) -> &[f32] {
        self.matrix.values()
    }

    /// The same, to be changed.
    pub fn values_mut(&mut self) -> &mut [f32] {
        self.matrix.values_mut()
    }

    /// As `[first dimension, all others]`, or one row.
    pub(crate) fn tensor(&self) -> Tensor<2> {
        self.matrix.clone().into_tensor()
    }
}

/// The width of the matrix that holds a tensor of this shape.
pub(super) fn columns(shape: &[usize]) -> usize {
    shape.iter().skip(usize::from(shape.len() > 1)).product()
}

/// Tensors by name. A clone shares their values until one side changes them.
#[derive(Clone, Debug, Default)]
pub struct Parameters {
    /// In the order of their names.
    pub tensors: BTreeMap<String, Parameter>,
    /// The file that errors name.
    pub origin: PathBuf,
}

/// What a training pass found.
#[derive(Debug, Default)]
pub struct Gradients {
    /// For each parameter that the loss depends on.
    pub of: BTreeMap<String, HostMatrix>,
    /// What the batch suggests for each running statistic.
    pub statistics: BTreeMap<String, Vec<f32>>,
}

/// The state of one forward and backward pass.
pub(super) struct Pass {
    pub leaves: Mutex<BTreeMap<String, Tensor<2>>>,
    pub statistics: Arc<Mutex<BTreeMap<String, Vec<f32>>>>,
    pub seeds: Arc<Mutex<fastrand::Rng>>,
}

impl Parameters {
    /// The tensors that `build` asks for: those that are here, and new ones drawn from `seed`.
    pub fn completed<M>(
        &self,
        seed: u64,
        build: impl FnOnce(Weights) -> Result<M, Error>,
    ) -> Result<Self, Error> {
        self.completed_in(&Form::Composed(Device::flex()), seed, build)
    }

    pub(super) fn completed_in<M>(
        &self,
        form: &Form,
        seed: u64,
        build: impl FnOnce(Weights) -> Result<M, Error>,
    ) -> Result<Self, Error> {
        let used = Mutex::default();
        build(Weights::new(&self.origin, form, &Source::Growing { known: self, seed, used: &used }))?;
        Ok(Self { origin: self.origin.clone(), ..used.into_inner().expect("no panic while building") })
    }

    /// Builds a model for inference.
    pub fn build<M>(&self, form: &Form, build: impl FnOnce(Weights) -> Result<M, Error>) -> Result<M, Error> {
        build(Weights::new(&self.origin, form, &Source::Memory(self, None)))
    }

    /// A training pass: `loss` builds a model and returns a scalar, with whatever else it found.
    /// `seed` decides the dropout.
    pub fn differentiate<T>(
        &self,
        form: &Form,
        seed: u64,
        loss: impl FnOnce(Weights) -> Result<(Tensor<1>, T), Error>,
    ) -> Result<(Gradients, T), Error> {
        assert!(!matches!(form, Form::Fused(_)), "the fused form has no gradients");
        let seeds = Arc::new(Mutex::new(fastrand::Rng::with_seed(seed)));
        let pass = Pass { leaves: Mutex::default(), statistics: Arc::default(), seeds };
        let (loss, found) = loss(Weights::new(&self.origin, form, &Source::Memory(self, Some(&pass))))?;
        let mut gradients = loss.backward();
        let leaves = pass.leaves.into_inner().expect("no panic in the pass").into_iter();
        let of = leaves
            .filter_map(|(name, leaf)| Some((name, HostMatrix::new(leaf.grad_remove(&mut gradients)?))));
        let statistics = std::mem::take(&mut *pass.statistics.lock().expect("no panic in the pass"));
        Ok((Gradients { of: of.collect(), statistics }, found))
    }

    /// The number of values.
    pub fn count(&self) -> usize {
        self.tensors.values().map(|tensor| tensor.values().len()).sum()
    }

    /// Reads a safetensors file, with the notes in its header.
    pub fn read(path: &Path) -> Result<(Self, HashMap<String, String>), Error> {
        let checkpoint = Checkpoint::open(&[path.into()])?;
        let mut tensors = BTreeMap::new();
        for (name, ..) in checkpoint.listing() {
            tensors.extend(checkpoint.parameter(&name)?.map(|tensor| (name, tensor)));
        }
        Ok((Self { tensors, origin: path.into() }, checkpoint.notes()))
    }

    /// The bytes of a safetensors file, with notes in its header.
    pub fn to_bytes(&self, notes: Option<HashMap<String, String>>) -> Vec<u8> {
        let views = self.tensors.iter().map(|(name, tensor)| {
            let view =
                TensorView::new(Dtype::F32, tensor.shape.clone(), bytemuck::cast_slice(tensor.values()));
            (name, view.expect("as many values as the shape has"))
        });
        safetensors::serialize(views, notes).expect("a header of ordinary size")
    }
}
