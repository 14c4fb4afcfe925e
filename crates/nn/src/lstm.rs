//! Long short-term memory: a step at a time, or over whole sequences.

use burn::prelude::*;
use burn::tensor::activation::sigmoid;
use otolith_kernels::{Cpu, LstmTrace, Recurrence, transposed_product};

use crate::arrange::{pick_rows, transpose_rows};
use crate::host::{HostMatrix, from_buffer};
use crate::linear::{Learners, Storage};
use crate::tape::record;
use crate::weights::{Affine, Init};
use crate::{Error, Linear, Weights};

/// What an [`Lstm`] carries between steps.
#[derive(Clone, Debug)]
pub struct LstmState {
    /// `[batch, width]`, which is also the step's output.
    pub hidden: Tensor<2>,
    /// `[batch, width]`
    pub cell: Tensor<2>,
}

impl LstmState {
    /// The state before the first step.
    pub fn zeros(batch: usize, width: usize, device: &Device) -> Self {
        let zeros = Tensor::zeros([batch, width], device);
        Self { hidden: zeros.clone(), cell: zeros }
    }

    /// The states of these members of the batch.
    pub fn pick(&self, rows: &[usize]) -> Self {
        let [hidden, cell] = [&self.hidden, &self.cell].map(|x| pick_rows(x.clone(), rows.iter().copied()));
        Self { hidden, cell }
    }

    /// The state that follows `cell`, given the `[batch, 4 * width]` gates that `layer` has made.
    pub(crate) fn after(layer: &Linear, gates: Tensor<2>, cell: Tensor<2>) -> Self {
        let width = cell.dims()[1];
        if layer.packed().is_none() {
            let [input, forget, candidate, output] =
                [0, 1, 2, 3].map(|i| gates.clone().narrow(1, i * width, width));
            let cell = sigmoid(forget) * cell + sigmoid(input) * candidate.tanh();
            return Self { hidden: sigmoid(output) * cell.clone().tanh(), cell };
        }
        let (cpu, last) = (Cpu::current(), HostMatrix::of(&cell));
        let trace = LstmTrace::step(cpu, HostMatrix::of(&gates).view(), last.view());
        if !gates.is_tracked() {
            return Self { hidden: from_buffer(trace.hidden, width), cell: from_buffer(trace.cell, width) };
        }
        let both = trace.hidden.chunks(width).zip(trace.cell.chunks(width)).flat_map(<[_; 2]>::from);
        let both = HostMatrix::from_values(both.collect::<Vec<_>>().concat(), 2 * width);
        let both = record([Some(&gates), Some(&cell)], both, move |gradient| {
            let [of_gates, of_cell] = trace.step_backward(cpu, last.view(), gradient.view());
            [Some(HostMatrix::from_buffer(of_gates, 4 * width)), last.alike(of_cell)]
        });
        Self { hidden: both.clone().narrow(1, 0, width), cell: both.narrow(1, width, width) }
    }
}

/// The weights of PyTorch's `LSTM` or `LSTMCell` whose names end in a suffix.
pub(crate) struct Stored<'a> {
    pub weights: &'a Weights<'a>,
    pub suffix: &'a str,
    pub width: usize,
}

impl Stored<'_> {
    fn part(&self, name: &str, shape: &[usize]) -> Result<Tensor<2>, Error> {
        let init = if name == "bias_hh" { Init::OpenForgetGate } else { Init::for_inputs(self.width) };
        self.weights.at(format!("{name}{}", self.suffix)).ingredient(shape, init)
    }

    pub fn input(&self, inputs: usize) -> Result<Affine, Error> {
        let bias = || Ok(self.part("bias_ih", &[4 * self.width])? + self.part("bias_hh", &[4 * self.width])?);
        Ok((
            self.part("weight_ih", &[4 * self.width, inputs])?,
            self.weights.has_biases().then(bias).transpose()?,
        ))
    }

    pub fn hidden(&self) -> Result<Tensor<2>, Error> {
        self.part("weight_hh", &[4 * self.width, self.width])
    }
}

/// One layer of an LSTM, run a step at a time.
#[derive(Clone, Debug)]
pub struct Lstm {
    /// From the input and the hidden state, side by side, to the four gates.
    gates: Linear,
}

impl Lstm {
    /// Reads PyTorch's `LSTMCell`, or the layer of its `LSTM` whose names end in a `suffix` such as `_l0`.
    pub fn load(weights: Weights, suffix: &str, inputs: usize, width: usize) -> Result<Self, Error> {
        let stored = Stored { weights: &weights, suffix, width };
        let gates =
            Linear::derive(&weights.at(format!("gates{suffix}")), [4 * width, inputs + width], || {
                let (input, bias) = stored.input(inputs)?;
                Ok((Tensor::cat(vec![input, stored.hidden()?], 1), bias))
            })?;
        Ok(Self { gates })
    }

    /// Reads `x`, which is `[batch, inputs]`.
    pub fn step(&self, x: Tensor<2>, LstmState { hidden, cell }: LstmState) -> LstmState {
        LstmState::after(&self.gates, self.gates.forward(Tensor::cat(vec![x, hidden], 1)), cell)
    }
}

/// One layer of an LSTM over whole sequences, in one direction or both.
#[derive(Clone, Debug)]
pub struct SequenceLstm {
    /// For each direction, the input's share of the gates and the hidden state's.
    directions: Vec<[Linear; 2]>,
}

/// The shape of a [`SequenceLstm`].
#[derive(Clone, Copy, Debug)]
pub struct LstmShape {
    /// The width of a frame.
    pub inputs: usize,
    /// The channels of a frame that comes from [`Images`](crate::Images), and otherwise 1.
    pub channels: usize,
    /// Of each direction.
    pub width: usize,
    /// One or two.
    pub directions: usize,
}

impl SequenceLstm {
    /// Reads one layer of PyTorch's `LSTM`.
    pub fn load(weights: Weights, layer: usize, shape: LstmShape) -> Result<Self, Error> {
        let LstmShape { inputs, channels, width, directions } = shape;
        let directions = ["", "_reverse"][..directions].iter().map(|direction| {
            let stored = Stored { weights: &weights, suffix: &format!("_l{layer}{direction}"), width };
            let named = |part| weights.at(format!("{part}{}", stored.suffix));
            let input = || {
                stored
                    .input(inputs)
                    .map(|(weight, bias)| (transpose_rows(weights.engine(), weight, channels), bias))
            };
            Ok([
                Linear::derive(&named("input"), [4 * width, inputs], input)?,
                Linear::derive(&named("hidden"), [4 * width, width], || Ok((stored.hidden()?, None)))?,
            ])
        });
        Ok(Self { directions: directions.collect::<Result<_, _>>()? })
    }

    /// `[frames, inputs]` to `[frames, directions * width]`.
    pub fn forward(&self, x: Tensor<2>, lengths: &[usize]) -> Tensor<2> {
        let outputs = self.directions.iter().zip([false, true]).map(|([input, hidden], reversed)| {
            recur(input.forward(x.clone()), hidden, Recurrence::new(lengths, reversed))
        });
        Tensor::cat(outputs.collect(), 1)
    }
}

/// The hidden states, given the input's `[frames, 4 * width]` share of the gates.
fn recur(gates: Tensor<2>, hidden: &Linear, order: Recurrence) -> Tensor<2> {
    let (cpu, [frames, width]) = (Cpu::current(), [gates.dims()[0], gates.dims()[1] / 4]);
    match &hidden.0 {
        Storage::Composed(_) => {
            let mut state = LstmState::zeros(order.rows(0).count(), width, &gates.device());
            let (mut outputs, mut places, mut done) = (Vec::new(), vec![0; frames], 0..);
            for step in 0..order.steps() {
                let running = order.rows(step).zip(&mut done).map(|(row, place)| places[row] = place).count();
                let recurrent = hidden.forward(state.hidden.narrow(0, 0, running));
                state = LstmState::after(
                    hidden,
                    pick_rows(gates.clone(), order.rows(step)) + recurrent,
                    state.cell.narrow(0, 0, running),
                );
                outputs.push(state.hidden.clone());
            }
            pick_rows(Tensor::cat(outputs, 0), places)
        }
        Storage::Trainable(Learners { weight, .. }, packed) => {
            let learns = weight.is_some();
            let (trace, packed) =
                (order.forward(cpu, HostMatrix::of(&gates).view(), &packed.forward), packed.clone());
            record(
                [Some(&gates), weight.as_ref()],
                HostMatrix::from_values(trace.hidden.to_vec(), width),
                move |gradient| {
                    let [of_gates, before] = order.backward(cpu, &trace, packed.backward(), gradient.view());
                    let (of_gates, before) = (
                        HostMatrix::from_buffer(of_gates, 4 * width),
                        HostMatrix::from_buffer(before, width),
                    );
                    let of_weight = learns.then(|| {
                        transposed_product(cpu, packed.forward.precision(), of_gates.view(), before.view())
                    });
                    [Some(of_gates), of_weight.and_then(|found| before.alike(found))]
                },
            )
        }
        Storage::Fused(packed) => {
            from_buffer(order.forward(cpu, HostMatrix::new(gates).view(), packed).hidden, width)
        }
    }
}
