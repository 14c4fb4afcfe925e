//! Layer normalisation.

use burn::prelude::*;
use otolith_kernels::{self as kernels, Activation, Cpu};

use crate::fused::{Fused, HostMatrix};
use crate::linear::activate;
use crate::weights::Floats;
use crate::{Error, Form, Weights};

/// PyTorch's default.
pub(crate) const EPSILON: f32 = 1e-5;

/// Normalises each frame to zero mean and unit variance, then applies a learnt gain and bias.
#[derive(Module, Debug)]
pub enum LayerNorm {
    /// See [`Form::Composed`].
    Composed(nn::LayerNorm),
    /// See [`Form::Fused`].
    Fused(Fused<Parameters>),
}

#[derive(Clone, Debug)]
pub struct Parameters {
    gain: Floats,
    bias: Floats,
}

impl LayerNorm {
    /// Reads `weight` and `bias`.
    pub fn load(weights: Weights, width: usize) -> Result<Self, Error> {
        let (gain, bias) = (weights.at("weight"), weights.at("bias"));
        Ok(match weights.form() {
            Form::Composed(device) => {
                let mut norm = nn::LayerNormConfig::new(width).with_epsilon(EPSILON.into()).init(device);
                (norm.gamma, norm.beta) = (gain.parameter([width])?, Some(bias.parameter([width])?));
                Self::Composed(norm)
            }
            Form::Fused(_) => Self::Fused(Fused {
                inner: Parameters { gain: gain.floats(&[width])?, bias: bias.floats(&[width])? },
            }),
        })
    }

    /// `[frames, width]` to the same.
    pub fn forward(&self, x: Tensor<2>) -> Tensor<2> {
        self.activated(x, Activation::Identity)
    }

    /// [`Self::forward`], then an activation.
    pub fn activated(&self, x: Tensor<2>, activation: Activation) -> Tensor<2> {
        match self {
            Self::Composed(norm) => activate(activation, norm.forward(x)),
            Self::Fused(Fused { inner }) => {
                let mut x = HostMatrix::new(x);
                inner.kernel().apply(Cpu::current(), x.values_mut());
                if activation != Activation::Identity {
                    activation.apply_to(Cpu::current(), x.values_mut());
                }
                x.into_tensor()
            }
        }
    }
}

impl Parameters {
    pub(crate) fn kernel(&self) -> kernels::LayerNorm<'_> {
        kernels::LayerNorm { gain: &self.gain, bias: &self.bias, epsilon: EPSILON }
    }
}
