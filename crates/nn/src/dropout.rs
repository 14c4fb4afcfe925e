//! Dropout, and the element-wise steps that are fused with it.

use std::sync::{Arc, Mutex};

use burn::prelude::*;
use burn::tensor::activation;
use otolith_kernels::{Activation, Buffer, Cpu, Mask, Pointwise, multiply, scale_onto, scaled};

use crate::HostMatrix;
use crate::tape::record;
use crate::weights::Engine;

/// Sets a random share of the values to zero in a training pass, and does nothing outside one.
#[derive(Clone, Debug)]
pub struct Dropout {
    pub(crate) engine: Engine,
    pub(crate) rate: f32,
    pub(crate) seeds: Option<Arc<Mutex<fastrand::Rng>>>,
}

impl Dropout {
    /// The same, for a layer that drops values outside training too.
    pub fn seeded(&self, seed: u64) -> Self {
        Self { seeds: Some(Arc::new(Mutex::new(fastrand::Rng::with_seed(seed)))), ..*self }
    }

    /// A new draw, if anything is to be dropped.
    pub fn mask(&self) -> Option<Mask> {
        let seeds = self.seeds.as_ref().filter(|_| self.rate > 0.0)?;
        Some(Mask { rate: self.rate, seed: seeds.lock().expect("no panic while drawing").u32(..) })
    }

    /// `dropout(x)`
    pub fn forward(&self, x: Tensor<2>) -> Tensor<2> {
        pointwise(self.engine, x, Activation::Identity, self.mask(), None)
    }
}

/// `residual + scale * dropout(activation(x))`
pub(crate) fn pointwise(
    engine: Engine,
    x: Tensor<2>,
    activation: Activation,
    dropout: Option<Mask>,
    residual: Option<(Tensor<2>, f32)>,
) -> Tensor<2> {
    if engine == Engine::Burn {
        let mut y = activate(activation, x);
        if let Some(mask) = dropout {
            let ([rows, columns], device) = (y.dims(), y.device());
            let mut factors = vec![0.0; rows * columns];
            mask.factors(0, &mut factors);
            y = y * HostMatrix::from_values(factors, columns).to_device(&device);
        }
        return residual.into_iter().fold(y, |y, (residual, scale)| residual + y * scale);
    }
    let mut y = HostMatrix::of(&x);
    let Some(slopes) = Slopes::apply(&mut y, activation, dropout, residual.as_ref()) else { return x };
    record([Some(&x), residual.as_ref().map(|(residual, _)| residual)], y, move |gradient| {
        [Some(slopes.times(&gradient)), Some(gradient)]
    })
}

/// The derivatives of [`pointwise`].
pub(crate) enum Slopes {
    Each(Buffer),
    /// Those of a plain residual branch.
    All(f32),
}

impl Slopes {
    /// Does it in place. `None` if there is nothing to do.
    pub fn apply(
        x: &mut HostMatrix,
        activation: Activation,
        dropout: Option<Mask>,
        residual: Option<&(Tensor<2>, f32)>,
    ) -> Option<Self> {
        let (residual, scale) = residual.map(|(residual, scale)| (HostMatrix::of(residual), *scale)).unzip();
        let (residual, scale) = (residual.as_ref().map(HostMatrix::values), scale.unwrap_or(1.0));
        if activation == Activation::Identity && dropout.is_none() {
            let residual = residual?;
            scale_onto(Cpu::current(), x.values_mut(), scale, residual);
            return Some(Self::All(scale));
        }
        let kernel = Pointwise { activation, dropout, scale };
        Some(Self::Each(kernel.apply(Cpu::current(), x.values_mut(), residual)))
    }

    pub fn times(&self, gradient: &HostMatrix) -> HostMatrix {
        let product = match self {
            Self::All(1.0) => return gradient.clone(),
            Self::All(scale) => scaled(Cpu::current(), gradient.values(), *scale),
            Self::Each(slopes) => multiply(Cpu::current(), gradient.values(), slopes),
        };
        HostMatrix::from_buffer(product, gradient.columns())
    }
}

/// The composed form of an activation.
pub(crate) fn activate<const D: usize>(activation: Activation, x: Tensor<D>) -> Tensor<D> {
    match activation {
        Activation::Identity => x,
        Activation::Relu => activation::relu(x),
        Activation::Silu => activation::silu(x),
        Activation::Gelu => activation::gelu(x),
        Activation::Tanh => x.tanh(),
    }
}
