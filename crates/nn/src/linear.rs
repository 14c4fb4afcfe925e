//! The linear layer, with the steps that are fused around it.

use std::sync::{Arc, LazyLock};

use burn::prelude::*;
use otolith_kernels::{
    self as kernels, Activation, Cpu, Mask, PackedMatrix, Precision, SelfAttention, Summand,
};

use crate::adapter::Adapter;
use crate::arrange::transpose_rows;
use crate::dropout::{Slopes, pointwise};
use crate::host::{HostMatrix, from_buffer};
use crate::tape::record;
use crate::weights::{Affine, Engine};
use crate::{Error, Form, LayerNorm, Weights};

/// `x · weightsᵀ + bias`, which is also a pointwise convolution.
#[derive(Clone, Debug)]
pub struct Linear(pub(crate) Storage);

/// The weights, in each [`Form`].
#[derive(Clone, Debug)]
pub(crate) enum Storage {
    Composed(Affine),
    Trainable(Learners, Arc<BothWays>),
    Fused(PackedMatrix),
}

/// The tensors of a layer that training changes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Learners {
    pub weight: Option<Tensor<2>>,
    pub bias: Option<Tensor<2>>,
    /// In place of the other two.
    adapter: Option<Adapter>,
}

/// Weights packed for the forward pass, and on demand for the backward one.
#[derive(Debug)]
pub(crate) struct BothWays {
    pub forward: PackedMatrix,
    backward: LazyLock<PackedMatrix, Box<dyn FnOnce() -> PackedMatrix + Send>>,
}

impl BothWays {
    fn new(forward: PackedMatrix, backward: impl FnOnce() -> PackedMatrix + Send + 'static) -> Arc<Self> {
        Arc::new(Self { forward, backward: LazyLock::new(Box::new(backward)) })
    }

    /// For weights that stay as they are, which are packed only once for all passes.
    fn frozen(
        weights: &Weights,
        [forward, backward]: [Precision; 2],
        [outputs, inputs]: [usize; 2],
        compute: impl FnOnce() -> Result<Affine, Error>,
    ) -> Result<Arc<Self>, Error> {
        let (mut compute, mut known) = (Some(compute), None);
        let mut affine = || -> Result<Affine, Error> {
            known = compute.take().map(|compute| compute()).transpose()?.or(known.take());
            Ok(known.clone().expect("computed by now"))
        };
        let forward = weights.packed(forward, [outputs, inputs], || Ok(pack(forward, affine()?)))?;
        let turned = || {
            Ok(PackedMatrix::from_transposed(Cpu::current(), backward, HostMatrix::new(affine()?.0).view()))
        };
        let backward = weights.at("transposed").packed(backward, [inputs, outputs], turned)?;
        Ok(Self::new(forward, || backward))
    }

    pub fn backward(&self) -> &PackedMatrix {
        &self.backward
    }
}

/// Steps around a linear layer: `residual + scale * dropout(activation(linear(norm(x))))`.
#[derive(Default)]
pub struct Fusion<'a> {
    /// Applied to the input.
    pub norm: Option<&'a LayerNorm>,
    /// Applied to the output.
    pub activation: Activation,
    /// Applied after the activation.
    pub dropout: Option<Mask>,
    /// `residual` and `scale`. A residual that no other tensor shares may be updated in place.
    pub residual: Option<(Tensor<2>, f32)>,
}

impl<'a> Fusion<'a> {
    /// Normalise the input.
    pub fn after(norm: &'a LayerNorm) -> Self {
        Self { norm: Some(norm), ..Self::default() }
    }

    /// Apply an activation to the output.
    pub fn then(activation: Activation) -> Self {
        Self { activation, ..Self::default() }
    }

    /// Add `scale` times the output to `residual`, after dropout.
    pub fn onto(residual: Tensor<2>, scale: f32, dropout: &crate::Dropout) -> Self {
        Self { dropout: dropout.mask(), residual: Some((residual, scale)), ..Self::default() }
    }
}

impl Linear {
    /// Reads `weight`, `[outputs, inputs]`, and `bias` if there is one.
    pub fn load(weights: Weights, inputs: usize, outputs: usize) -> Result<Self, Error> {
        let adapter = Adapter::load(std::slice::from_ref(&weights), inputs, outputs)?;
        Self::adapted(&weights, [outputs, inputs], adapter, || weights.affine(&[outputs, inputs]))
    }

    /// One layer that gives the outputs of several, side by side.
    pub fn load_stacked(parts: &[Weights], inputs: usize, outputs_each: usize) -> Result<Self, Error> {
        let adapter = Adapter::load(parts, inputs, outputs_each)?;
        Self::adapted(&parts[0].at("stacked"), [parts.len() * outputs_each, inputs], adapter, || {
            let parts = parts.iter().map(|part| part.affine(&[outputs_each, inputs]));
            let (weights, biases): (Vec<_>, Vec<_>) = parts.collect::<Result<_, _>>()?;
            let zeros = Tensor::zeros([1, outputs_each], &weights[0].device());
            let bias = biases.iter().any(Option::is_some).then(|| {
                Tensor::cat(biases.into_iter().map(|bias| bias.unwrap_or_else(|| zeros.clone())).collect(), 1)
            });
            Ok((Tensor::cat(weights, 0), bias))
        })
    }

    /// Reads weights of shape `[outputs, channels, places...]`, for inputs that are `[places..., channels]`.
    pub fn load_channels_last(weights: &Weights, shape: &[usize], channels: usize) -> Result<Self, Error> {
        Self::derive(weights, [shape[0], shape[1..].iter().product()], || {
            let (weight, bias) = weights.affine(shape)?;
            Ok((transpose_rows(weights.engine(), weight, channels), bias))
        })
    }

    /// The layer whose weights `compute` makes from stored ones.
    pub(crate) fn derive(
        weights: &Weights,
        shape: [usize; 2],
        compute: impl FnOnce() -> Result<Affine, Error>,
    ) -> Result<Self, Error> {
        Self::adapted(weights, shape, None, compute)
    }

    fn adapted(
        weights: &Weights,
        shape: [usize; 2],
        adapter: Option<Adapter>,
        compute: impl FnOnce() -> Result<Affine, Error>,
    ) -> Result<Self, Error> {
        let fold =
            |(weight, bias): Affine| (adapter.iter().fold(weight, |sum, own| own.fold_into(sum)), bias);
        Ok(Self(match *weights.form() {
            Form::Composed(_) => Storage::Composed(fold(compute()?)),
            Form::Trainable(floats) if weights.role().learns() => {
                let [precision, _] = weights.precisions(floats);
                let (weight, bias) = compute()?;
                let values = HostMatrix::of(&weight);
                let forward = pack(precision, (values.clone().into_tensor(), bias.clone()));
                let backward =
                    move || PackedMatrix::from_transposed(Cpu::current(), precision, values.view());
                Storage::Trainable(
                    Learners { weight: Some(weight), bias, adapter },
                    BothWays::new(forward, backward),
                )
            }
            Form::Trainable(floats) => Storage::Trainable(
                Learners { adapter, ..Learners::default() },
                BothWays::frozen(weights, weights.precisions(floats), shape, compute)?,
            ),
            Form::Fused(precision) => {
                Storage::Fused(weights.packed(precision, shape, || Ok(pack(precision, fold(compute()?))))?)
            }
        }))
    }

    /// The weights as the kernels take them, in every form but the composed one.
    pub(crate) fn packed(&self) -> Option<&PackedMatrix> {
        match &self.0 {
            Storage::Composed(_) => None,
            Storage::Trainable(_, packed) => Some(&packed.forward),
            Storage::Fused(packed) => Some(packed),
        }
    }

    /// The precision of the fused form.
    pub(crate) fn precision(&self) -> Option<Precision> {
        if let Storage::Fused(weights) = &self.0 { Some(weights.precision()) } else { None }
    }

    /// `[frames, inputs]` to `[frames, outputs]`.
    pub fn forward(&self, x: Tensor<2>) -> Tensor<2> {
        self.fused(x, Fusion::default())
    }

    /// [`Self::forward`], with further steps at few further passes over memory.
    pub fn fused(&self, x: Tensor<2>, fusion: Fusion) -> Tensor<2> {
        let Fusion { norm, activation, dropout, residual } = fusion;
        let normalize = |x| norm.into_iter().fold(x, |x, norm| norm.forward(x));
        match &self.0 {
            Storage::Composed((weight, bias)) => {
                let y = normalize(x).matmul(weight.clone().transpose());
                pointwise(
                    Engine::Burn,
                    bias.iter().fold(y, |y, bias| y + bias.clone()),
                    activation,
                    dropout,
                    residual,
                )
            }
            Storage::Trainable(learners, packed) => {
                trainable(learners, packed, normalize(x), activation, dropout, residual)
            }
            Storage::Fused(weights) => {
                let (x, norm) = match norm.and_then(LayerNorm::kernel) {
                    Some(norm) => (HostMatrix::new(x), Some(norm)),
                    None => (HostMatrix::new(normalize(x)), None),
                };
                let kernel = kernels::Linear { norm, weights, activation };
                let Some((residual, scale)) = residual else {
                    return from_buffer(kernel.apply(Cpu::current(), x.view()), weights.outputs());
                };
                let mut residual = HostMatrix::new(residual);
                kernel.add_to(Cpu::current(), x.view(), scale, residual.values_mut());
                residual.into_tensor()
            }
        }
    }
}

pub(crate) fn pack(precision: Precision, (weight, bias): Affine) -> PackedMatrix {
    let (weight, bias) = (HostMatrix::new(weight), bias.map(HostMatrix::new));
    PackedMatrix::new(Cpu::current(), precision, weight.view(), bias.as_ref().map(HostMatrix::values))
}

fn trainable(
    Learners { weight, bias, adapter }: &Learners,
    packed: &Arc<BothWays>,
    x: Tensor<2>,
    activation: Activation,
    dropout: Option<Mask>,
    residual: Option<(Tensor<2>, f32)>,
) -> Tensor<2> {
    let (cpu, input, packed) = (Cpu::current(), HostMatrix::of(&x), Arc::clone(packed));
    let (down, up) = adapter.as_ref().map(|Adapter { down, up }| (down, up)).unzip();
    let factors = down.zip(up).map(|(down, up)| [down, up].map(HostMatrix::of));
    let (mut y, narrow) = product(&packed.forward, &input, factors.as_ref().map(<[_; 2]>::each_ref));
    let slopes = Slopes::apply(&mut y, activation, dropout, residual.as_ref());
    let residual = residual.as_ref().map(|(residual, _)| residual);
    let inputs = [Some(&x), weight.as_ref(), bias.as_ref(), down, up, residual];
    let [of_x, of_weight, of_bias, of_factors, ..] =
        inputs.map(|input| input.is_some_and(Tensor::is_tracked));
    let precision = match packed.forward.precision() {
        Precision::Int8 => SelfAttention::product_precision(cpu, Precision::Int8),
        floats => floats,
    };
    let (columns, input) =
        (input.columns(), (of_weight || of_factors).then(|| Summand::new(cpu, precision, input.view())));
    record(inputs, y, move |gradient| {
        let inner = slopes.as_ref().map_or_else(|| gradient.clone(), |slopes| slopes.times(&gradient));
        let swapped = factors.as_ref().map(|[down, up]| [up, down]);
        let (of_input, of_narrow) =
            (of_x || of_factors).then(|| product(packed.backward(), &inner, swapped)).unzip();
        let with_input = |left: &HostMatrix| {
            Some(HostMatrix::from_buffer(input.as_ref()?.product(cpu, left.view()), columns))
        };
        let with_inner = |left: &HostMatrix| {
            inner.alike(kernels::transposed_product(cpu, precision, left.view(), inner.view()))
        };
        [
            of_input,
            of_weight.then_some(&inner).and_then(with_input),
            of_bias.then(|| kernels::column_sums(cpu, inner.view())).and_then(|found| inner.alike(found)),
            of_narrow.flatten().as_ref().and_then(with_input),
            narrow.as_ref().and_then(with_inner),
            Some(gradient),
        ]
    })
}

/// `x · weightsᵀ` with any adapter's share, and what the adapter's first factor makes of `x`.
fn product(
    weights: &PackedMatrix,
    x: &HostMatrix,
    factors: Option<[&HostMatrix; 2]>,
) -> (HostMatrix, Option<HostMatrix>) {
    let Some(factors) = factors.map(|factors| factors.map(HostMatrix::view)) else {
        return (HostMatrix::from_buffer(weights.apply(Cpu::current(), x.view()), weights.outputs()), None);
    };
    let [y, narrow] = weights.apply_adapted(Cpu::current(), x.view(), factors);
    (HostMatrix::from_buffer(y, weights.outputs()), Some(HostMatrix::from_buffer(narrow, factors[0].rows())))
}
