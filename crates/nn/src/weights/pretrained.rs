//! A trained model, of which only some tensors are trained further.
//!
//! What learns is in [`Parameters`], as in any training. All else comes from the checkpoint, and is packed
//! once for all passes and threads, so the f32 model is never in memory.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use bytes::Bytes;
use otolith_kernels::Precision;

use super::checkpoint::{self, Checkpoint};
use super::{Error, Form, Parameter, Parameters, Weights, invalid};
use crate::adapter::Place;

/// Tensors up to this size are read in every pass, and so are kept. Larger ones are only read to be packed.
const KEPT_VALUES: usize = 1 << 17;

/// What training does with the tensors of a layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Nothing, and nothing before it learns either. It runs as it does in inference.
    Fixed,
    /// Gradients pass through it in floats. An output layer's are mostly too small for int8.
    Frozen,
    /// Gradients pass through it, and a dense layer gets a low-rank update that learns (Hu et al. 2021).
    Adapted,
    /// They learn.
    Trained,
    /// They learn, but only their own gradient is found in floats (Wortsman et al. 2023). For dense layers.
    Rounded,
}

impl Role {
    pub(crate) fn learns(self) -> bool {
        matches!(self, Self::Trained | Self::Rounded)
    }
}

/// How a model is trained further.
pub struct Plan {
    /// The role of each tensor and layer, by its name.
    pub role: Box<dyn Fn(&str) -> Role + Send + Sync>,
    /// Of the low-rank updates. At zero there are none.
    pub rank: usize,
    /// Of the products with weights that do not learn, or are [rounded](Role::Rounded).
    pub precision: Precision,
}

/// A model's tensors, with the plan for them. [`Weights::over`] builds layers from it.
pub struct Pretrained {
    pub(super) checkpoint: Checkpoint,
    /// These come before the checkpoint's.
    pub(super) replaced: Parameters,
    pub(super) plan: Plan,
    pub(super) fixed_form: Form,
    kept: Mutex<HashMap<String, Parameter>>,
    packed: Mutex<HashMap<String, Bytes>>,
    /// Where the update of each adapted weight is, by that weight's name.
    places: Mutex<HashMap<String, Place>>,
}

impl Pretrained {
    /// Opens the safetensors files in a folder.
    pub fn open(folder: &Path, plan: Plan) -> Result<Self, Error> {
        let checkpoint = Checkpoint::open(&checkpoint::files(folder)?)?;
        let replaced = Parameters { origin: PathBuf::from(folder), ..Parameters::default() };
        Ok(Self { checkpoint, ..Self::new(replaced, plan) })
    }

    /// Takes tensors that are in memory.
    pub fn new(parameters: Parameters, plan: Plan) -> Self {
        Self {
            checkpoint: Checkpoint::default(),
            replaced: parameters,
            fixed_form: Form::Fused(plan.precision),
            plan,
            kept: Mutex::default(),
            packed: Mutex::default(),
            places: Mutex::default(),
        }
    }

    /// The tensor of this name before any training, if there is one.
    pub fn tensor(&self, name: &str) -> Result<Option<Parameter>, Error> {
        let kept = || self.kept.lock().expect("no panic while keeping");
        if let Some(tensor) = self.replaced.tensors.get(name).cloned().or_else(|| kept().get(name).cloned()) {
            return Ok(Some(tensor));
        }
        let tensor = self.checkpoint.parameter(name)?;
        if let Some(small) = tensor.as_ref().filter(|tensor| tensor.values().len() <= KEPT_VALUES) {
            kept().insert(name.into(), small.clone());
        }
        Ok(tensor)
    }

    /// The first bytes of each tensor, in the order of their names.
    pub fn excerpts(&self) -> Result<Vec<u8>, Error> {
        const BYTES: usize = 64;
        let stored: BTreeSet<_> = self.checkpoint.listing().map(|(name, ..)| name).collect();
        let stored: Vec<_> =
            stored.iter().map(|name| self.checkpoint.bytes(name, BYTES)).collect::<Result<_, _>>()?;
        let replaced = self
            .replaced
            .tensors
            .values()
            .flat_map(|own| bytemuck::cast_slice(own.values()).iter().take(BYTES));
        Ok(stored.iter().flatten().chain(replaced).copied().collect())
    }

    /// Puts another tensor in the place of one, such as a table with more rows. Do so before building layers.
    pub fn replace(&mut self, name: &str, tensor: Parameter) {
        self.replaced.tensors.insert(name.into(), tensor);
    }

    /// The tensors that learn, as they start, for the model that `build` makes. It packs the others.
    pub fn learners<M>(
        &self,
        form: &Form,
        seed: u64,
        build: impl FnOnce(Weights) -> Result<M, Error>,
    ) -> Result<Parameters, Error> {
        let none = Parameters { origin: self.replaced.origin.clone(), ..Parameters::default() };
        none.completed_in(form, seed, |weights| build(weights.over(self)))
    }

    /// A tensor as training has left it, with its update folded in; or `None` if it is the checkpoint's.
    pub(super) fn changed(&self, name: &str, learnt: &Parameters) -> Result<Option<Parameter>, Error> {
        let place = self.places.lock().expect("no panic while placing").get(name).cloned();
        match place.and_then(|place| place.update(learnt)) {
            Some(update) => {
                let lost = || invalid(&self.replaced.origin, format!("the tensor {name} is gone"));
                Ok(Some(update.added_to(self.tensor(name)?.ok_or_else(lost)?)))
            }
            None => Ok(learnt.tensors.get(name).or(self.replaced.tensors.get(name)).cloned()),
        }
    }

    /// Whether [`Self::changed`] may give a tensor.
    pub(super) fn may_change(&self, name: &str) -> bool {
        self.replaced.tensors.contains_key(name)
            || (self.plan.role)(name).learns()
            || self.places.lock().expect("no panic while placing").contains_key(name)
    }

    pub(super) fn place(&self, weight: String, place: Place) {
        self.places.lock().expect("no panic while placing").insert(weight, place);
    }

    /// What `compute` gave the first time that this key was asked for.
    pub(super) fn once(
        &self,
        key: String,
        compute: impl FnOnce() -> Result<Bytes, Error>,
    ) -> Result<Bytes, Error> {
        // The lock is not held while computing, since that thread may take up another that wants it.
        let packed = || self.packed.lock().expect("no panic while keeping");
        if let Some(bytes) = packed().get(&key) {
            return Ok(bytes.clone());
        }
        let bytes = compute()?;
        Ok(packed().entry(key).or_insert(bytes).clone())
    }
}
