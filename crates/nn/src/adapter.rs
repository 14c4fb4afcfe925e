//! A low-rank update of a dense layer whose own weights stay as they are: LoRA (Hu et al. 2021).
//!
//! Layers that are run as one, such as the queries, keys and values of attention, share their way down.

use std::ops::Range;

use burn::prelude::*;

use crate::weights::Init;
use crate::{Error, HostMatrix, Parameter, Parameters, Weights};

const DOWN: &str = "lora_down";
const UP: &str = "lora_up";

/// Whether a tensor of this name is part of an adapter.
pub fn is_adapter(name: &str) -> bool {
    name.ends_with(DOWN) || name.ends_with(UP)
}

/// Adds `(x · downᵀ) · up` to a layer's output.
#[derive(Clone, Debug)]
pub(crate) struct Adapter {
    /// `[rank, inputs]`
    pub down: Tensor<2>,
    /// `[rank, outputs]`, which starts at zero.
    pub up: Tensor<2>,
}

/// Where a stored weight finds its update.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    /// The layer that the adapter is named after.
    layer: String,
    /// The weight's own among the adapter's outputs.
    outputs: Range<usize>,
}

impl Adapter {
    /// The adapter of layers whose outputs lie side by side, if the plan gives them one.
    pub fn load(parts: &[Weights], inputs: usize, outputs_each: usize) -> Result<Option<Self>, Error> {
        let Some((rank, own)) = parts[0].adaptation() else { return Ok(None) };
        for (index, part) in parts.iter().enumerate() {
            let outputs = index * outputs_each..(index + 1) * outputs_each;
            part.at("weight").place_update(Place { layer: own.name().into(), outputs });
        }
        Ok(Some(Self {
            down: own.at(DOWN).ingredient(&[rank, inputs], Init::for_inputs(inputs))?,
            up: own.at(UP).ingredient(&[rank, parts.len() * outputs_each], Init::Constant(0.0))?,
        }))
    }

    /// `[outputs, inputs]` weights that do by themselves what they did with the adapter.
    pub fn fold_into(&self, weight: Tensor<2>) -> Tensor<2> {
        self.up.clone().transpose().matmul(self.down.clone()) + weight
    }

    /// The same for a stored tensor.
    pub fn added_to(&self, weight: Parameter) -> Parameter {
        let sum = HostMatrix::new(self.fold_into(weight.tensor()));
        Parameter::new(weight.shape(), sum.values().to_vec())
    }
}

impl Place {
    /// The weight's part of its adapter, if that has been learnt.
    pub fn update(&self, learnt: &Parameters) -> Option<Adapter> {
        let part = |name| Some(learnt.tensors.get(&format!("{}.{name}", self.layer))?.tensor());
        Some(Adapter { down: part(DOWN)?, up: part(UP)?.narrow(1, self.outputs.start, self.outputs.len()) })
    }
}
