//! The linear layer, with the steps that are fused around it.

use burn::module::Param;
use burn::prelude::*;
use burn::tensor::activation;
use otolith_kernels::{self as kernels, Activation, Cpu, PackedMatrix, Precision};

use crate::fused::{Fused, HostMatrix, from_buffer};
use crate::weights::Affine;
use crate::{Error, Form, LayerNorm, Weights};

/// `x · weightsᵀ + bias`, which is also a pointwise convolution.
#[derive(Module, Debug)]
pub enum Linear {
    /// See [`Form::Composed`].
    Composed(nn::Linear),
    /// See [`Form::Fused`].
    Fused(Fused<PackedMatrix>),
}

/// Steps around a linear layer: `residual + scale * activation(linear(norm(x)))`.
#[derive(Default)]
pub struct Fusion<'a> {
    /// Applied to the input.
    pub norm: Option<&'a LayerNorm>,
    /// Applied to the output.
    pub activation: Activation,
    /// `residual` and `scale`. A residual that no other tensor shares is updated in place.
    pub residual: Option<(Tensor<2>, f32)>,
}

impl<'a> Fusion<'a> {
    /// Normalise the input.
    pub fn after(norm: &'a LayerNorm) -> Self {
        Self { norm: Some(norm), ..Self::default() }
    }

    /// Add `scale` times the output to `residual`.
    pub fn onto(residual: Tensor<2>, scale: f32) -> Self {
        Self { residual: Some((residual, scale)), ..Self::default() }
    }
}

impl Linear {
    /// Reads `weight`, `[outputs, inputs]`, and `bias` if there is one.
    pub fn load(weights: Weights, inputs: usize, outputs: usize) -> Result<Self, Error> {
        Self::derive(&weights, [outputs, inputs], || weights.read_affine(&[outputs, inputs]))
    }

    /// One layer that gives the outputs of several, side by side.
    pub fn load_stacked(parts: &[Weights], inputs: usize, outputs_each: usize) -> Result<Self, Error> {
        Self::derive(&parts[0].at("stacked"), [parts.len() * outputs_each, inputs], || {
            let (mut weights, mut biases, mut biased) = (Vec::new(), Vec::new(), false);
            for part in parts {
                let (weight, bias) = part.read_affine(&[outputs_each, inputs])?;
                biased |= bias.is_some();
                weights.extend(weight);
                biases.extend(bias.unwrap_or_else(|| vec![0.0; outputs_each]));
            }
            Ok((weights, biased.then_some(biases)))
        })
    }

    pub(crate) fn derive(
        weights: &Weights,
        shape: [usize; 2],
        compute: impl FnOnce() -> Result<Affine, Error>,
    ) -> Result<Self, Error> {
        Ok(match weights.form() {
            Form::Composed(_) => {
                let (weight, bias) = compute()?;
                Self::Composed(nn::Linear {
                    weight: Param::from_tensor(weights.tensor(weight, shape).transpose()),
                    bias: bias.map(|bias| Param::from_tensor(weights.tensor(bias, [shape[0]]))),
                })
            }
            Form::Fused(precision) => {
                Self::Fused(Fused { inner: weights.packed(*precision, shape, compute)? })
            }
        })
    }

    /// The precision of the fused form.
    pub(crate) fn precision(&self) -> Option<Precision> {
        if let Self::Fused(weights) = self { Some(weights.inner.precision()) } else { None }
    }

    /// `[frames, inputs]` to `[frames, outputs]`.
    pub fn forward(&self, x: Tensor<2>) -> Tensor<2> {
        self.fused(x, Fusion::default())
    }

    /// [`Self::forward`], with further steps at no further passes over memory.
    pub fn fused(&self, x: Tensor<2>, Fusion { norm, activation, residual }: Fusion) -> Tensor<2> {
        let (x, norm) = match (self, norm) {
            (Self::Fused(_), Some(LayerNorm::Fused(norm))) => (x, Some(norm.inner.kernel())),
            (_, Some(norm)) => (norm.forward(x), None),
            (_, None) => (x, None),
        };
        match self {
            Self::Composed(linear) => {
                let y = activate(activation, linear.forward(x));
                match residual {
                    Some((residual, scale)) => residual + y * scale,
                    None => y,
                }
            }
            Self::Fused(Fused { inner: weights }) => {
                let (kernel, x) = (kernels::Linear { norm, weights, activation }, HostMatrix::new(x));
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

/// The composed form of an activation.
pub(crate) fn activate<const D: usize>(activation: Activation, x: Tensor<D>) -> Tensor<D> {
    match activation {
        Activation::Identity => x,
        Activation::Relu => activation::relu(x),
        Activation::Silu => activation::silu(x),
        Activation::Gelu => activation::gelu(x),
    }
}
