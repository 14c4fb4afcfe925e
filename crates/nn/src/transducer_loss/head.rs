//! The joint network's last layer, run in both directions on a block of nodes, off the tape.

use burn::prelude::*;
use otolith_kernels::{self as kernels, Activation, Cpu, Matrix, PackedMatrix, Precision};

use super::TdtJoint;
use crate::linear::{Learners, Storage, pack};
use crate::{HostMatrix, Linear};

/// Its outputs are the added tokens, the other tokens, then the durations.
pub(super) struct Head {
    parts: Vec<Part>,
    added: usize,
    tokens: usize,
}

impl Head {
    pub fn new(joint: TdtJoint) -> Self {
        let parts: Vec<_> = joint.added_tokens.into_iter().chain([joint.head]).map(Part::of).collect();
        let added = joint.added_tokens.map_or(0, |_| parts[0].forward.outputs());
        let outputs: usize = parts.iter().map(|part| part.forward.outputs()).sum();
        Self { parts, added, tokens: outputs - joint.durations.len() }
    }

    pub fn outputs(&self) -> usize {
        self.parts.iter().map(|part| part.forward.outputs()).sum()
    }

    /// Where a token is among the outputs.
    pub fn column(&self, token: u32) -> usize {
        assert!((token as usize) < self.tokens, "token {token} of {}", self.tokens);
        (token as usize + self.added) % self.tokens
    }

    pub fn is_trained(&self) -> bool {
        self.parts.iter().any(|part| part.weight.is_some() || part.bias.is_some())
    }

    /// Calls `read` with the index of each row, the logits of its tokens, and those of its durations.
    pub fn each_row(&self, hidden: Matrix, mut read: impl FnMut(usize, &[f32], &[f32])) {
        let found: Vec<_> =
            self.parts.iter().map(|part| part.forward.apply(Cpu::current(), hidden)).collect();
        let mut logits = Vec::new();
        for row in 0..hidden.rows() {
            logits.clear();
            for (part, found) in self.parts.iter().zip(&found) {
                logits.extend_from_slice(Matrix::new(found, part.forward.outputs()).row(row));
            }
            read(row, &logits[..self.tokens], &logits[self.tokens..]);
        }
    }

    /// The gradient of `hidden`, given that of its logits. Adds to the gradients of what is trained.
    pub fn backward(&mut self, hidden: Matrix, slopes: Matrix) -> Vec<f32> {
        let (cpu, mut start) = (Cpu::current(), 0);
        let mut gradient = vec![0.0; hidden.rows() * hidden.columns()];
        for part in &mut self.parts {
            let slopes = slopes.slice(0..slopes.rows(), start..start + part.forward.outputs());
            start += slopes.columns();
            let weights = part.backward.as_ref().expect("the fused form has no gradients");
            let product = kernels::Linear { norm: None, weights, activation: Activation::Identity };
            product.add_to(cpu, slopes, 1.0, &mut gradient);
            if let Some(weight) = &mut part.weight {
                weight.add(&kernels::transposed_product(cpu, weights.precision(), slopes, hidden));
            }
            if let Some(bias) = &mut part.bias {
                bias.add(&kernels::column_sums(cpu, slopes));
            }
        }
        gradient
    }

    /// The tensors that are trained, with their gradients.
    pub fn into_gradients(self) -> impl Iterator<Item = (Tensor<2>, HostMatrix)> {
        let trained = self.parts.into_iter().flat_map(|part| part.weight.into_iter().chain(part.bias));
        trained.map(|Trained { tensor, gradient }| {
            let gradient = HostMatrix::from_values(gradient, tensor.dims()[1]);
            (tensor, gradient)
        })
    }
}

/// A layer that gives some of the outputs.
struct Part {
    forward: PackedMatrix,
    backward: Option<PackedMatrix>,
    weight: Option<Trained>,
    bias: Option<Trained>,
}

impl Part {
    fn of(layer: &Linear) -> Self {
        let (forward, backward, tensors) = match &layer.0 {
            Storage::Composed(affine @ (weight, bias)) => {
                let backward = pack(Precision::F32, (weight.clone().transpose(), None));
                (pack(Precision::F32, affine.clone()), Some(backward), [Some(weight), bias.as_ref()])
            }
            Storage::Trainable(Learners { weight, bias, .. }, packed) => {
                (packed.forward.clone(), Some(packed.backward().clone()), [weight.as_ref(), bias.as_ref()])
            }
            Storage::Fused(packed) => (packed.clone(), None, [None; 2]),
        };
        let [weight, bias] = tensors.map(|tensor| Trained::new(tensor?));
        Self { forward, backward, weight, bias }
    }
}

/// A tensor, and its gradient so far.
struct Trained {
    tensor: Tensor<2>,
    gradient: Vec<f32>,
}

impl Trained {
    fn new(tensor: &Tensor<2>) -> Option<Self> {
        let zeros = || vec![0.0; tensor.dims().iter().product()];
        tensor.is_tracked().then(|| Self { tensor: tensor.clone(), gradient: zeros() })
    }

    fn add(&mut self, gradient: &[f32]) {
        self.gradient.iter_mut().zip(gradient).for_each(|(sum, value)| *sum += value);
    }
}
