//! What a layer asks for its tensors.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use burn::prelude::*;
use bytes::Bytes;
use otolith_kernels::{Cpu, PackedMatrix, Precision, SelfAttention};
use rayon::prelude::*;

use super::parameters::{Pass, columns};
use super::{Engine, Error, Form, Parameter, Pretrained, Role, Source, check_shape, invalid};
use crate::adapter::Place;
use crate::norm::EPSILON;
use crate::{Dropout, HostMatrix};

/// With their gradients and moments, these take 20 GB.
const MAX_PARAMETERS: usize = 1_000_000_000;

/// The tensors under one name of a model, such as `encoder.layers.3`, with the settings that the
/// layers there share.
#[derive(Clone)]
pub struct Weights<'a> {
    /// What an error names: the checkpoint's file, or the folder of its shards.
    origin: &'a Path,
    form: &'a Form,
    source: &'a Source<'a>,
    /// Where the tensors that do not learn come from, if a trained model is trained further.
    pretrained: Option<&'a Pretrained>,
    name: String,
    is_exact: bool,
    dropout: f32,
    norm_epsilon: f32,
    has_biases: bool,
}

/// How a new tensor starts.
#[derive(Clone, Copy, Debug)]
pub enum Init {
    /// At this value.
    Constant(f32),
    /// Evenly within this distance of zero.
    Uniform(f32),
    /// At zero, but for one in the forget gate of an LSTM, which then starts by remembering.
    OpenForgetGate,
}

impl Init {
    /// PyTorch's choice for a layer that sums so many inputs.
    pub fn for_inputs(inputs: usize) -> Self {
        Self::Uniform((inputs as f32).sqrt().recip())
    }

    /// The values depend on the tensor's name, and not on which others there are.
    fn draw(self, seed: u64, name: &str, shape: &[usize]) -> Parameter {
        let seed =
            name.bytes().fold(seed, |seed, byte| fastrand::Rng::with_seed(seed ^ u64::from(byte)).u64(..));
        let mut rng = fastrand::Rng::with_seed(seed);
        let count = shape.iter().product();
        let values = (0..count).map(|index: usize| match self {
            Self::OpenForgetGate => f32::from(4 * index / count == 1),
            Self::Constant(value) => value,
            Self::Uniform(bound) => bound * (2.0 * rng.f32() - 1.0),
        });
        Parameter::new(shape, values.collect())
    }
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

/// `[outputs, inputs]` weights, and their `[1, outputs]` bias if they have one.
pub(crate) type Affine = (Tensor<2>, Option<Tensor<2>>);

/// Where a training pass reports what it saw of a running statistic.
#[derive(Clone, Debug)]
pub(crate) struct Observer {
    name: String,
    statistics: Arc<Mutex<BTreeMap<String, Vec<f32>>>>,
}

impl Observer {
    pub fn report(&self, values: Vec<f32>) {
        self.statistics.lock().expect("no panic in the pass").insert(self.name.clone(), values);
    }
}

impl<'a> Weights<'a> {
    pub(super) fn new(origin: &'a Path, form: &'a Form, source: &'a Source<'a>) -> Self {
        Self {
            origin,
            form,
            source,
            pretrained: None,
            name: String::new(),
            is_exact: false,
            dropout: 0.0,
            norm_epsilon: EPSILON,
            has_biases: true,
        }
    }

    /// The tensors one level down.
    pub fn at(&self, name: impl std::fmt::Display) -> Self {
        let name = if self.name.is_empty() { name.to_string() } else { format!("{}.{name}", self.name) };
        Self { name, ..*self }
    }

    /// What `load` makes of each of so many numbered layers here.
    pub fn layers<L: Send>(
        &self,
        count: usize,
        load: impl Fn(Self) -> Result<L, Error> + Sync + Send,
    ) -> Result<Vec<L>, Error> {
        // Threads share the packing, but a training pass keeps its tape to itself.
        let least = if self.pass().is_some() { count } else { 1 };
        (0..count).into_par_iter().with_min_len(least).map(|index| load(self.at(index))).collect()
    }

    /// The same names in a trained model, of which only those that its plan says are found here.
    pub fn over(self, pretrained: &'a Pretrained) -> Self {
        Self { pretrained: Some(pretrained), ..self }
    }

    /// The same tensors, for a small and sensitive layer that stays in f32 when the rest is rounded.
    pub fn unquantised(self) -> Self {
        Self { is_exact: true, ..self }
    }

    /// The same, for layers that drop this share of their values in a training pass.
    pub fn with_dropout(self, dropout: f32) -> Self {
        Self { dropout, ..self }
    }

    /// The same, for layer norms that add this to the variance.
    pub fn with_norm_epsilon(self, norm_epsilon: f32) -> Self {
        Self { norm_epsilon, ..self }
    }

    /// The same, for layers that have no bias.
    pub fn without_biases(self) -> Self {
        Self { has_biases: false, ..self }
    }

    /// The form that layers are to take.
    pub fn form(&self) -> &Form {
        static EXACT: Form = Form::Fused(Precision::F32);
        let form = match (self.form, self.pretrained) {
            (Form::Trainable(_), Some(pretrained)) if self.role() == Role::Fixed => &pretrained.fixed_form,
            (form, _) => form,
        };
        if self.is_exact && matches!(form, Form::Fused(_)) { &EXACT } else { form }
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn role(&self) -> Role {
        self.pretrained.map_or(Role::Trained, |pretrained| (pretrained.plan.role)(&self.name))
    }

    /// The precisions of a layer's forward and backward products, in a form that has these floats.
    pub(crate) fn precisions(&self, floats: Precision) -> [Precision; 2] {
        let planned = self.pretrained.map_or(floats, |pretrained| pretrained.plan.precision);
        let precision = if self.is_exact { Precision::F32 } else { planned };
        match self.role() {
            Role::Trained => [floats; 2],
            Role::Adapted | Role::Rounded => [precision; 2],
            Role::Fixed | Role::Frozen => {
                [precision, SelfAttention::product_precision(Cpu::current(), precision)]
            }
        }
    }

    /// The rank of this layer's adapter and the place of its tensors, if it has one.
    pub(crate) fn adaptation(&self) -> Option<(usize, Self)> {
        let rank = self.pretrained?.plan.rank;
        (rank > 0 && self.role() == Role::Adapted).then(|| (rank, Self { pretrained: None, ..self.clone() }))
    }

    /// Notes where this weight's update is, for the export.
    pub(crate) fn place_update(&self, place: Place) {
        if let (Some(pretrained), Source::Growing { .. }) = (self.pretrained, self.source) {
            pretrained.place(self.name.clone(), place);
        }
    }

    /// The dropout of the layers here.
    pub fn dropout(&self) -> Dropout {
        Dropout {
            engine: self.engine(),
            rate: self.dropout,
            seeds: self.pass().map(|pass| pass.seeds.clone()),
        }
    }

    pub(crate) fn norm_epsilon(&self) -> f32 {
        self.norm_epsilon
    }

    pub(crate) fn has_biases(&self) -> bool {
        self.has_biases
    }

    pub(crate) fn engine(&self) -> Engine {
        match *self.form() {
            Form::Composed(_) => Engine::Burn,
            Form::Trainable(precision) => Engine::Kernels(precision),
            Form::Fused(precision) => {
                Engine::Kernels(SelfAttention::product_precision(Cpu::current(), precision))
            }
        }
    }

    /// Where a training pass reports on this statistic. A trained model keeps its own, which came from far
    /// larger batches.
    pub(crate) fn observer(&self) -> Option<Observer> {
        self.pass()
            .filter(|_| self.pretrained.is_none())
            .map(|pass| Observer { name: self.name.clone(), statistics: pass.statistics.clone() })
    }

    fn pass(&self) -> Option<&Pass> {
        if let Source::Memory(_, pass) = self.source { *pass } else { None }
    }

    /// This tensor as `[first dimension, all others]`, or as one row, if it is there or can be drawn.
    fn find(&self, shape: &[usize], init: Option<Init>) -> Result<Option<HostMatrix>, Error> {
        let stored = || self.pretrained.map_or(Ok(None), |pretrained| pretrained.tensor(&self.name));
        let found = match self.source {
            _ if !self.role().learns() => stored()?,
            Source::Cache(_) => return Err(self.missing()),
            Source::Checkpoint(checkpoint, _) => {
                return Ok(checkpoint
                    .read(&self.name, shape)?
                    .map(|values| HostMatrix::from_values(values, columns(shape))));
            }
            Source::Memory(known, _) => known.tensors.get(&self.name).cloned(),
            Source::Growing { known, seed, used } => {
                let (stored, init) = (stored()?, init.filter(|_| self.pretrained.is_none()));
                let mut used = used.lock().expect("no panic while building");
                if used.count() + shape.iter().product::<usize>() > MAX_PARAMETERS {
                    return Err(invalid(self.origin, "the model has more than a billion parameters"));
                }
                let found = known
                    .tensors
                    .get(&self.name)
                    .cloned()
                    .or(stored)
                    .or_else(|| Some(init?.draw(*seed, &self.name, shape)));
                used.tensors.extend(found.clone().map(|found| (self.name.clone(), found)));
                found
            }
        };
        let Some(found) = found else { return Ok(None) };
        check_shape(self.origin, &self.name, found.shape(), shape)?;
        Ok(Some(if found.matrix.columns() == columns(shape) {
            found.matrix
        } else {
            Parameter::new(shape, found.values().to_vec()).matrix
        }))
    }

    /// This tensor's values, if it is there.
    pub(crate) fn read_optional(&self, shape: &[usize]) -> Result<Option<HostMatrix>, Error> {
        self.find(shape, None)
    }

    pub(crate) fn read(&self, shape: &[usize]) -> Result<HostMatrix, Error> {
        self.read_optional(shape)?.ok_or_else(|| self.missing())
    }

    /// A tensor that training leaves alone, as `[first dimension, all others]` or as one row.
    pub fn constant(&self, shape: &[usize], init: Init) -> Result<Tensor<2>, Error> {
        let matrix = match self.form() {
            Form::Fused(_) => HostMatrix::from_values(self.floats(shape)?.to_vec(), columns(shape)),
            _ => self.find(shape, Some(init))?.ok_or_else(|| self.missing())?,
        };
        Ok(matrix.to_device(&self.form.device()))
    }

    /// A tensor that is learnt, shaped as a [constant](Self::constant) is.
    pub(crate) fn parameter(&self, shape: &[usize], init: Init) -> Result<Tensor<2>, Error> {
        self.constant(shape, init).map(|value| self.leaf(value))
    }

    /// A parameter that a layer's weights are derived from, and that is not cached itself.
    pub(crate) fn ingredient(&self, shape: &[usize], init: Init) -> Result<Tensor<2>, Error> {
        self.optional_ingredient(shape, Some(init))?.ok_or_else(|| self.missing())
    }

    pub(crate) fn optional_ingredient(
        &self,
        shape: &[usize],
        init: Option<Init>,
    ) -> Result<Option<Tensor<2>>, Error> {
        Ok(self.find(shape, init)?.map(|matrix| self.leaf(matrix.to_device(&self.form.device()))))
    }

    /// In a training pass, the one tensor of this name whose gradient is kept.
    fn leaf(&self, value: Tensor<2>) -> Tensor<2> {
        let Some(pass) = self.pass().filter(|_| self.role().learns()) else { return value };
        let mut leaves = pass.leaves.lock().expect("no panic in the pass");
        leaves.entry(self.name.clone()).or_insert_with(|| value.autodiff().require_grad()).clone()
    }

    /// The `weight` under this name, and the `bias` if there is one, as ingredients.
    pub(crate) fn affine(&self, shape: &[usize]) -> Result<Affine, Error> {
        let (weight, init) = (self.at("weight"), Init::for_inputs(columns(shape)));
        // A layer that exists without a bias is not given one.
        let is_new =
            matches!(self.source, Source::Growing { known, .. } if !known.tensors.contains_key(&weight.name));
        let bias = || self.at("bias").optional_ingredient(&shape[..1], is_new.then_some(init));
        Ok((weight.ingredient(shape, init)?, if self.has_biases { bias()? } else { None }))
    }

    /// This tensor, for a fused layer.
    pub(crate) fn floats(&self, shape: &[usize]) -> Result<Floats, Error> {
        self.derived(shape.iter().product(), || Ok(self.read(shape)?.values().to_vec()))
    }

    /// Values that `compute` derives from the checkpoint, cached under this name.
    pub(crate) fn derived(
        &self,
        length: usize,
        compute: impl FnOnce() -> Result<Vec<f32>, Error>,
    ) -> Result<Floats, Error> {
        let bytes = self.cached(Precision::F32, || Ok(Bytes::from_owner(OwnedFloats(compute()?))))?;
        let fits = bytemuck::try_cast_slice::<u8, f32>(&bytes).is_ok_and(|values| values.len() == length);
        fits.then_some(Floats(bytes)).ok_or_else(|| self.missing())
    }

    /// Weights that `pack` derives from the checkpoint, cached under this name.
    pub(crate) fn packed(
        &self,
        precision: Precision,
        shape: [usize; 2],
        pack: impl FnOnce() -> Result<PackedMatrix, Error>,
    ) -> Result<PackedMatrix, Error> {
        let bytes = self.cached(precision, || Ok(pack()?.bytes().clone()))?;
        PackedMatrix::from_bytes(precision, shape, bytes).ok_or_else(|| self.missing())
    }

    fn cached(
        &self,
        precision: Precision,
        compute: impl FnOnce() -> Result<Bytes, Error>,
    ) -> Result<Bytes, Error> {
        match self.source {
            Source::Cache(entries) => entries.get(&self.name).cloned().ok_or_else(|| self.missing()),
            Source::Checkpoint(_, record) => {
                let bytes = compute()?;
                record.lock().expect("no panic while recording").insert(self.name.clone(), bytes.clone());
                Ok(bytes)
            }
            Source::Memory(..) | Source::Growing { .. } => {
                // Outside training, an adapter is folded into its layer.
                let is_folded = self.adaptation().is_some() && !matches!(self.form, Form::Trainable(_));
                match self.pretrained.filter(|_| !self.role().learns() && !is_folded) {
                    Some(pretrained) => pretrained.once(format!("{precision} {}", self.name), compute),
                    None => compute(),
                }
            }
        }
    }

    fn missing(&self) -> Error {
        invalid(self.origin, format!("the weights lack the tensor {}", self.name))
    }
}
