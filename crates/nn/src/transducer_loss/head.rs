//! The joint network's last layer, run in both directions on a block of nodes, off the tape.

use burn::prelude::*;
use otolith_kernels::{self as kernels, Buffer, Cpu, Matrix, PackedMatrix, Precision};

use crate::linear::{Learners, Storage, pack};
use crate::{HostMatrix, Linear};

/// Its outputs are the tokens, then the durations.
pub(super) struct Head {
    forward: PackedMatrix,
    backward: Option<PackedMatrix>,
    weight: Option<Trained>,
    bias: Option<Trained>,
    durations: usize,
}

impl Head {
    pub fn new(layer: &Linear, durations: usize) -> Self {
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
        Self { forward, backward, weight, bias, durations }
    }

    pub fn outputs(&self) -> usize {
        self.forward.outputs()
    }

    pub fn is_trained(&self) -> bool {
        self.weight.is_some() || self.bias.is_some()
    }

    /// Calls `read` with the index of each row, the logits of its tokens, and those of its durations.
    pub fn each_row(&self, hidden: Matrix, mut read: impl FnMut(usize, &[f32], &[f32])) {
        for (row, logits) in self.forward.apply(Cpu::current(), hidden).chunks(self.outputs()).enumerate() {
            let (tokens, durations) = logits.split_at(logits.len() - self.durations);
            read(row, tokens, durations);
        }
    }

    /// The gradient of `hidden`, given that of its logits. Adds to the gradients of what is trained.
    pub fn backward(&mut self, hidden: Matrix, slopes: Matrix) -> Buffer {
        let (cpu, weights) =
            (Cpu::current(), self.backward.as_ref().expect("the fused form has no gradients"));
        if let Some(weight) = &mut self.weight {
            weight.add(&kernels::transposed_product(cpu, weights.precision(), slopes, hidden));
        }
        if let Some(bias) = &mut self.bias {
            bias.add(&kernels::column_sums(cpu, slopes));
        }
        weights.apply(cpu, slopes)
    }

    /// The tensors that are trained, with their gradients.
    pub fn into_gradients(self) -> impl Iterator<Item = (Tensor<2>, HostMatrix)> {
        self.weight.into_iter().chain(self.bias).map(|Trained { tensor, gradient }| {
            let gradient = HostMatrix::from_values(gradient, tensor.dims()[1]);
            (tensor, gradient)
        })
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
