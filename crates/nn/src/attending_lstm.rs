//! An LSTM that reads a source through location attention: the first layer of Tacotron 2's decoder.

use std::sync::Arc;

use burn::prelude::*;
use otolith_kernels::{Attending, AttendingWeights, Cpu, Sources, transposed_product};

use crate::arrange::pick_rows;
use crate::linear::{Learners, Storage};
use crate::lstm::Stored;
use crate::recurrent_attention::Scorer;
use crate::tape::record;
use crate::weights::Init;
use crate::{
    AttentionKind, AttentionShape, AttentionState, Error, Frames, HostMatrix, Linear, LstmState,
    RecurrentAttention, Weights,
};

/// At each step, the last hidden state asks for a context, which is read beside the step's input.
#[derive(Clone, Debug)]
pub struct AttendingLstm {
    attention: RecurrentAttention,
    /// The attention's filters and their projection as one product.
    location: Linear,
    /// The input's share of the gates.
    input: Linear,
    /// The share of the context and the hidden state, side by side.
    gates: Linear,
    width: usize,
    is_cumulative: bool,
}

/// What an [`AttendingLstm`] carries between steps, for each member of a batch.
#[derive(Clone)]
pub struct AttendingState(AttentionState, LstmState);

impl AttendingState {
    /// The states of these members of the batch.
    pub fn pick(&self, rows: &[usize]) -> Self {
        Self(self.0.pick(rows), self.1.pick(rows))
    }
}

/// What an [`AttendingLstm`] gives, with a row for each step.
pub struct Attended {
    /// `[steps, width]`
    pub hidden: Tensor<2>,
    /// `[steps, source width]`
    pub context: Tensor<2>,
    /// `[steps, most places]`, with zeros past the end of a shorter source.
    pub weights: Tensor<2>,
}

impl AttendingLstm {
    /// Reads ESPnet's attention as `attention`, and PyTorch's `LSTMCell` of the context and the input as `lstm`.
    ///
    /// # Panics
    ///
    /// Unless the attention is [`AttentionKind::Location`] or [`AttentionKind::CoverageLocation`].
    pub fn load(
        weights: Weights,
        shape: AttentionShape,
        [source, inputs, width]: [usize; 3],
    ) -> Result<Self, Error> {
        let is_cumulative = shape.kind == AttentionKind::CoverageLocation;
        assert!(is_cumulative || shape.kind == AttentionKind::Location);
        let (attention, lstm, taps) = (weights.at("attention"), weights.at("lstm"), 2 * shape.reach + 1);
        let folded = || {
            let part = |name, shape: &[usize]| {
                attention
                    .at(name)
                    .at("weight")
                    .ingredient(shape, Init::for_inputs(shape[1..].iter().product()))
            };
            let filters = part("loc_conv", &[shape.filters, 1, 1, taps])?;
            Ok((part("mlp_att", &[shape.width, shape.filters])?.matmul(filters), None))
        };
        let stored = Stored { weights: &lstm, suffix: "", width };
        let input =
            || stored.input(source + inputs).map(|(both, bias)| (both.narrow(1, source, inputs), bias));
        let gates = || {
            let context = stored.input(source + inputs)?.0.narrow(1, 0, source);
            Ok((Tensor::cat(vec![context, stored.hidden()?], 1), None))
        };
        Ok(Self {
            attention: RecurrentAttention::load(attention.clone(), shape, [source, width])?,
            location: Linear::derive(&attention.at("location"), [shape.width, taps], folded)?,
            input: Linear::derive(&lstm.at("input"), [4 * width, inputs], input)?,
            gates: Linear::derive(&lstm.at("gates"), [4 * width, source + width], gates)?,
            width,
            is_cumulative,
        })
    }

    /// Prepares `[places, source width]` of sources that are not empty, and gives the state before the first step.
    pub fn start(&self, sources: Tensor<2>, places: &[usize]) -> (Frames, AttendingState) {
        let zeros = LstmState::zeros(places.len(), self.width, &sources.device());
        let (frames, attention) = self.attention.start(sources, places);
        (frames, AttendingState(attention, zeros))
    }

    /// Reads `[batch, inputs]`.
    pub fn step(
        &self,
        frames: &Frames,
        AttendingState(past, lstm): &mut AttendingState,
        x: Tensor<2>,
    ) -> Attended {
        let (context, mut weights) = self.attention.step(frames, past, lstm.hidden.clone());
        let gates = self.gates.forward(Tensor::cat(vec![context.clone(), lstm.hidden.clone()], 1));
        *lstm = LstmState::after(&self.gates, gates + self.input.forward(x), lstm.cell.clone());
        Attended { hidden: lstm.hidden.clone(), context, weights: weights.remove(0) }
    }

    /// Reads `[steps, inputs]` of whole sequences that are not empty, each with its source.
    pub fn forward(&self, x: Tensor<2>, steps: &[usize], sources: Tensor<2>, places: &[usize]) -> Attended {
        let Scorer { keys, query, gain, sharpness, .. } = self.attention.first_scorer();
        let layers = [query, &self.location, &self.gates].map(|layer| match &layer.0 {
            Storage::Trainable(Learners { weight, .. }, packed) => {
                Some((weight.as_ref(), Arc::clone(packed)))
            }
            _ => None,
        });
        let [Some((to_query, query)), Some((to_location, location)), Some((to_gates, gates))] = layers else {
            return self.step_through(x, steps, sources, places);
        };
        let gain = gain.clone().expect("additive scores") * *sharpness;
        let tensors = [self.input.forward(x), keys.forward(sources.clone()), sources, gain];
        let [inputs, keys, values, gain] = tensors.each_ref().map(HostMatrix::of);
        let (cpu, order) = (Cpu::current(), Attending::new(steps, places, self.is_cumulative));
        let sources = Sources { keys: keys.view(), values: values.view(), gain: gain.values() };
        let weights =
            AttendingWeights { query: &query.forward, location: &location.forward, gates: &gates.forward };
        let trace = order.forward(cpu, inputs.view(), sources, weights);
        let (width, source, most) = (self.width, values.columns(), places.iter().copied().max().unwrap_or(0));
        let outputs = HostMatrix::from_values(trace.outputs.clone(), width + source + most);
        let [a, b, c, d] = tensors.each_ref().map(Some);
        let outputs = record([a, b, c, d, to_query, to_location, to_gates], outputs, move |gradient| {
            let sources = Sources { keys: keys.view(), values: values.view(), gain: gain.values() };
            let transposed = AttendingWeights {
                query: query.backward(),
                location: location.backward(),
                gates: gates.backward(),
            };
            let of = order.backward(cpu, &trace, sources, transposed, gradient.view());
            let (of_gates, of_queries) = (
                HostMatrix::from_buffer(of.gates, 4 * width),
                HostMatrix::from_buffer(of.queries, keys.columns()),
            );
            let read = otolith_kernels::Matrix::new(&trace.read, source + width);
            let of_weight = |of_outputs: &HostMatrix, columns: std::ops::Range<usize>| {
                let read = read.slice(0..read.rows(), columns);
                let found = transposed_product(cpu, gates.forward.precision(), of_outputs.view(), read);
                Some(HostMatrix::from_buffer(found, read.columns()))
            };
            [
                Some(of_gates.clone()),
                keys.alike(of.keys),
                values.alike(of.values),
                gain.alike(of.gain),
                of_weight(&of_queries, source..source + width),
                Some(HostMatrix::from_buffer(of.location, location.forward.inputs())),
                of_weight(&of_gates, 0..source + width),
            ]
        });
        let part = |start, count| outputs.clone().narrow(1, start, count);
        Attended { hidden: part(0, width), context: part(width, source), weights: part(width + source, most) }
    }

    /// A shorter sequence reads its last input again until the longest ends.
    fn step_through(&self, x: Tensor<2>, steps: &[usize], sources: Tensor<2>, places: &[usize]) -> Attended {
        let (frames, mut state) = self.start(sources, places);
        let all = (0..steps.iter().copied().max().unwrap_or(0)).map(|step| {
            let rows = crate::starts(steps).zip(steps).map(|(start, count)| start + step.min(count - 1));
            self.step(&frames, &mut state, pick_rows(x.clone(), rows))
        });
        let all: Vec<_> = all.collect();
        let real = |part: fn(&Attended) -> &Tensor<2>| {
            let rows = steps
                .iter()
                .enumerate()
                .flat_map(|(member, count)| (0..*count).map(move |step| step * steps.len() + member));
            pick_rows(Tensor::cat(all.iter().map(part).cloned().collect(), 0), rows)
        };
        Attended {
            hidden: real(|step| &step.hidden),
            context: real(|step| &step.context),
            weights: real(|step| &step.weights),
        }
    }
}
