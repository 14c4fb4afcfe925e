//! Long short-term memory.

use burn::prelude::*;
use burn::tensor::activation::sigmoid;
use otolith_kernels::{Cpu, lstm_cell};

use crate::fused::{HostMatrix, from_buffer};
use crate::{Error, Linear, Weights};

/// One layer of an LSTM, run a step at a time.
#[derive(Module, Debug)]
pub struct Lstm {
    /// From the input and the hidden state, side by side, to the four gates.
    gates: Linear,
}

/// What an [`Lstm`] carries between steps.
#[derive(Clone, Debug)]
pub struct LstmState {
    /// `[batch, width]`, which is also the step's output.
    pub hidden: Tensor<2>,
    /// `[batch, width]`
    pub cell: Tensor<2>,
}

impl Lstm {
    /// Reads one layer of PyTorch's `LSTM`.
    pub fn load(weights: Weights, layer: usize, inputs: usize, width: usize) -> Result<Self, Error> {
        let read = |name: &str, shape: &[usize]| weights.at(format!("{name}_l{layer}")).read(shape);
        let gates = Linear::derive(&weights.at(layer), [4 * width, inputs + width], || {
            let (input, hidden) =
                (read("weight_ih", &[4 * width, inputs])?, read("weight_hh", &[4 * width, width])?);
            let joined = input.chunks(inputs).zip(hidden.chunks(width)).flat_map(|(a, b)| [a, b].concat());
            let bias = read("bias_ih", &[4 * width])?.into_iter().zip(read("bias_hh", &[4 * width])?);
            Ok((joined.collect(), Some(bias.map(|(a, b)| a + b).collect())))
        })?;
        Ok(Self { gates })
    }

    /// Reads `x`, which is `[batch, inputs]`.
    pub fn step(&self, x: Tensor<2>, LstmState { hidden, cell }: LstmState) -> LstmState {
        let (gates, [_, width]) = (self.gates.forward(Tensor::cat(vec![x, hidden], 1)), cell.dims());
        if let Linear::Fused(_) = self.gates {
            let (hidden, cell) =
                lstm_cell(Cpu::current(), HostMatrix::new(gates).view(), HostMatrix::new(cell).view());
            return LstmState { hidden: from_buffer(hidden, width), cell: from_buffer(cell, width) };
        }
        let [input, forget, candidate, output] =
            [0, 1, 2, 3].map(|i| gates.clone().narrow(1, i * width, width));
        let cell = sigmoid(forget) * cell + sigmoid(input) * candidate.tanh();
        LstmState { hidden: sigmoid(output) * cell.clone().tanh(), cell }
    }
}
