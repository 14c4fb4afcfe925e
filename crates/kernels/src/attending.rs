//! An LSTM that reads a source through location attention, over whole sequences, with its backward pass.
//!
//! At each step the last hidden state asks for a context, and the context then enters the gates.

use std::cmp::Reverse;
use std::ops::Range;

use rten_simd::Isa;
use rten_simd::ops::{BitOps, NumOps};

use crate::matrix::sequences;
use crate::pointwise::add_to;
use crate::product::{Finish, PackedRows, Product, add_transposed_product};
use crate::vector::{sum, update};
use crate::{AdditiveScores, Buffer, Cpu, LstmTrace, Matrix, PackedMatrix, softmax};

/// The three products of a step. A backward pass takes them transposed.
#[derive(Clone, Copy)]
pub struct AttendingWeights<'a> {
    /// From the hidden state to the query.
    pub query: &'a PackedMatrix,
    /// From the past weights around a place, of which there are an odd number, to what joins its key.
    pub location: &'a PackedMatrix,
    /// From the context and the hidden state, side by side, to their share of the gates.
    pub gates: &'a PackedMatrix,
}

/// What is attended to.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    /// `[places, key width]`
    pub keys: Matrix<'a>,
    /// `[places, context width]`
    pub values: Matrix<'a>,
    /// `[key width]`, as in [`AdditiveScores`].
    pub gain: &'a [f32],
}

/// The rows of one member of a batch.
struct Member {
    steps: Range<usize>,
    places: Range<usize>,
}

/// The order in which a batch is read: all its members at once, a step of each at a time.
pub struct Attending {
    /// Longest first, so that those still running are always the first few.
    members: Vec<Member>,
    is_cumulative: bool,
}

/// One step's attention.
struct Look {
    /// What the filters saw, with zeros on each side.
    past: Vec<f32>,
    scores: AdditiveScores,
}

/// What a forward pass went through.
pub struct AttendingTrace {
    /// `[steps, width + context width + most places]`: the hidden state, the context and the weights.
    pub outputs: Vec<f32>,
    /// `[steps, context width + width]`: what each step multiplied by [`AttendingWeights::gates`].
    pub read: Buffer,
    lstm: LstmTrace,
    /// `[step][running member]`
    looks: Vec<Vec<Look>>,
}

/// Each has the shape of what it is the gradient of.
pub struct AttendingGradients {
    /// `[steps, 4 * width]`
    pub gates: Buffer,
    /// `[steps, key width]`
    pub queries: Buffer,
    /// Of [`Sources::keys`].
    pub keys: Buffer,
    /// Of [`Sources::values`].
    pub values: Buffer,
    /// Of [`Sources::gain`].
    pub gain: Buffer,
    /// Of [`AttendingWeights::location`], as `[key width, taps]`.
    pub location: Buffer,
}

impl Attending {
    /// For members of so many steps, whose sources have so many places, and at least one. The filters see the
    /// sum of all earlier weights if `is_cumulative`, and else the last. Both start even.
    pub fn new(steps: &[usize], places: &[usize], is_cumulative: bool) -> Self {
        let [steps, places] = [steps, places].map(|lengths| sequences(lengths, lengths.iter().sum()));
        let mut members: Vec<_> =
            steps.into_iter().zip(places).map(|(steps, places)| Member { steps, places }).collect();
        members.sort_by_key(|member| Reverse(member.steps.len()));
        Self { members, is_cumulative }
    }

    fn steps(&self) -> usize {
        self.members.first().map_or(0, |member| member.steps.len())
    }

    fn running(&self, step: usize) -> &[Member] {
        &self.members[..self.members.partition_point(|member| step < member.steps.len())]
    }

    fn most_places(&self) -> usize {
        self.members.iter().map(|member| member.places.len()).max().unwrap_or(0)
    }

    /// For each member, this value at each place, and zeros as far as the filters reach.
    fn pasts(&self, taps: usize, value: impl Fn(usize) -> f32) -> Vec<Vec<f32>> {
        let (margin, counts) = (vec![0.0; taps / 2], self.members.iter().map(|member| member.places.len()));
        counts.map(|count| [&margin[..], &vec![value(count); count], &margin].concat()).collect()
    }

    /// Runs from a state of zeros. `inputs` is the input's `[steps, 4 * width]` share of the gates.
    pub fn forward(
        &self,
        cpu: Cpu,
        inputs: Matrix,
        sources: Sources,
        weights: AttendingWeights,
    ) -> AttendingTrace {
        let (width, taps, batch) = (weights.query.inputs(), weights.location.inputs(), self.members.len());
        let (key_width, context_width) = (sources.gain.len(), sources.values.columns());
        let (read_width, columns) = (context_width + width, width + context_width + self.most_places());
        let (mut outputs, mut read) =
            (vec![0.0; inputs.rows() * columns], Buffer::zeroed(inputs.rows() * read_width));
        let (mut lstm, mut cells) = (LstmTrace::new(inputs.rows(), width), Buffer::zeroed(batch * width));
        let mut pasts = self.pasts(taps, |places| (places as f32).recip());
        let [mut to_queries, mut to_gates] =
            [weights.query, weights.gates].map(|own| Rows::new(cpu, batch, own));
        let mut to_locations = Rows::new(cpu, self.most_places(), weights.location);
        let looks = (0..self.steps()).map(|step| {
            let rows = || self.running(step).iter().map(|member| member.steps.start + step);
            let queries =
                to_queries.times(rows().map(|row| &read[row * read_width..][context_width..read_width]));
            let each = self.running(step).iter().zip(rows()).zip(&mut pasts).zip(queries.chunks(key_width));
            let looks = each.map(|(((Member { places, .. }, row), past), query)| {
                let locations = Matrix::new(to_locations.times(past.windows(taps)), key_width);
                let (keys, query) = (sources.keys.row_range(places.clone()), Matrix::new(query, key_width));
                let scores = AdditiveScores::new(cpu, keys, Some(locations), query, sources.gain);
                let look = Look { past: past.clone(), scores };
                let (context, found) = outputs[row * columns + width..].split_at_mut(context_width);
                let found = &mut found[..places.len()];
                softmax(cpu, &look.scores.scores, found);
                dispatch!(cpu, |isa| for (place, weight) in places.clone().zip(&*found) {
                    add_scaled(isa, sources.values.row(place), *weight, context);
                });
                read[row * read_width..][..context_width].copy_from_slice(context);
                let kept = f32::from(self.is_cumulative);
                past[taps / 2..]
                    .iter_mut()
                    .zip(found)
                    .for_each(|(past, weight)| *past = kept * *past + *weight);
                look
            });
            let looks = looks.collect();
            let gates = to_gates.times(rows().map(|row| &read[row * read_width..][..read_width]));
            let states = gates.chunks_exact_mut(4 * width).zip(cells.chunks_exact_mut(width));
            dispatch!(cpu, |isa| for ((member, row), (gates, cell)) in
                self.members.iter().zip(rows()).zip(states)
            {
                add_to(isa, inputs.row(row), gates);
                lstm.advance(isa, row, gates, cell);
                let hidden = &lstm.hidden[row * width..][..width];
                outputs[row * columns..][..width].copy_from_slice(hidden);
                if row + 1 < member.steps.end {
                    read[(row + 1) * read_width..][context_width..read_width].copy_from_slice(hidden);
                }
            });
            looks
        });
        AttendingTrace { looks: looks.collect(), outputs, read, lstm }
    }

    /// Takes the gradient of a trace's outputs, and the weights `transposed`.
    pub fn backward(
        &self,
        cpu: Cpu,
        trace: &AttendingTrace,
        sources: Sources,
        transposed: AttendingWeights,
        gradient: Matrix,
    ) -> AttendingGradients {
        let (width, taps, batch) =
            (transposed.query.outputs(), transposed.location.outputs(), self.members.len());
        let (key_width, context_width) = (sources.gain.len(), sources.values.columns());
        let mut of = AttendingGradients {
            gates: Buffer::zeroed(gradient.rows() * 4 * width),
            queries: Buffer::zeroed(gradient.rows() * key_width),
            keys: Buffer::zeroed(sources.keys.rows() * key_width),
            values: Buffer::zeroed(sources.keys.rows() * context_width),
            gain: Buffer::zeroed(key_width),
            location: Buffer::zeroed(key_width * taps),
        };
        let [mut of_hidden, mut of_cells, zeros] = [batch, batch, 1].map(|rows| Buffer::zeroed(rows * width));
        let (mut of_pasts, outputs) =
            (self.pasts(taps, |_| 0.0), Matrix::new(&trace.outputs, gradient.columns()));
        let [mut from_queries, mut from_gates] =
            [transposed.query, transposed.gates].map(|own| Rows::new(cpu, batch, own));
        let mut from_locations = Rows::new(cpu, self.most_places(), transposed.location);
        for (step, looks) in trace.looks.iter().enumerate().rev() {
            let rows = || self.running(step).iter().map(|member| member.steps.start + step);
            let states = of_hidden.chunks_exact_mut(width).zip(of_cells.chunks_exact_mut(width));
            dispatch!(cpu, |isa| for (row, (of_hidden, of_cell)) in rows().zip(states) {
                let last_cell = if step > 0 { &trace.lstm.cell[(row - 1) * width..] } else { &zeros[..] };
                add_to(isa, gradient.row(row), of_hidden);
                let of_gates = &mut of.gates[4 * row * width..][..4 * width];
                trace.lstm.retreat(isa, row, last_cell, of_hidden, of_cell, of_gates);
            });
            let of_read = from_gates.times(rows().map(|row| &of.gates[4 * row * width..][..4 * width]));
            let each = self.members.iter().zip(rows()).zip(looks).zip(&mut of_pasts);
            for ((((Member { places, .. }, row), look), of_past), of_read) in
                each.zip(of_read.chunks_exact_mut(context_width + width))
            {
                let own = width + context_width..width + context_width + places.len();
                let mut of_weights = gradient.row(row)[own.clone()].to_vec();
                let (weights, of_context) = (&outputs.row(row)[own], &mut of_read[..context_width]);
                dispatch!(cpu, |isa| {
                    add_to(isa, &gradient.row(row)[width..], of_context);
                    add_to(isa, &of_past[taps / 2..], &mut of_weights);
                    let of_values = &mut of.values[places.start * context_width..];
                    let values = sources.values.row_range(places.clone());
                    weigh_backward(isa, values, weights, of_context, &mut of_weights, of_values);
                });
                let mean: f32 = weights.iter().zip(&of_weights).map(|(weight, slope)| weight * slope).sum();
                of_weights
                    .iter_mut()
                    .zip(weights)
                    .for_each(|(slope, weight)| *slope = weight * (*slope - mean));
                let [of_keys, of_query, of_gain] =
                    look.scores.backward(cpu, sources.gain, Matrix::new(&of_weights, places.len()));
                of.queries[row * key_width..][..key_width].copy_from_slice(&of_query);
                if !self.is_cumulative {
                    of_past.fill(0.0);
                }
                let of_windows = from_locations.times(of_keys.chunks(key_width));
                dispatch!(cpu, |isa| {
                    add_to(isa, &of_gain, &mut of.gain);
                    add_to(isa, &of_keys, &mut of.keys[places.start * key_width..places.end * key_width]);
                });
                // Tap by tap, since neighbouring windows overlap and would wait for each other's sums.
                for tap in 0..taps {
                    let slopes = of_windows[tap..].iter().step_by(taps);
                    of_past[tap..].iter_mut().zip(slopes).for_each(|(sum, slope)| *sum += slope);
                }
                let (of_keys, windows) =
                    (Matrix::new(&of_keys, key_width), Matrix::windows(&look.past, taps, 1));
                add_transposed_product(
                    cpu,
                    transposed.location.precision(),
                    of_keys,
                    &windows,
                    &mut of.location,
                );
            }
            let by_queries =
                from_queries.times(rows().map(|row| &of.queries[row * key_width..][..key_width]));
            let ways = by_queries.chunks(width).zip(of_read.chunks(context_width + width));
            dispatch!(
                cpu,
                |isa| for (of_hidden, (by_query, of_read)) in of_hidden.chunks_mut(width).zip(ways) {
                    of_hidden.copy_from_slice(by_query);
                    add_to(isa, &of_read[context_width..], of_hidden);
                }
            );
        }
        of
    }
}

/// A product of a few rows, which keeps its memory from one step to the next.
struct Rows<'a> {
    cpu: Cpu,
    weights: &'a PackedMatrix,
    packed: PackedRows,
    result: Buffer,
}

impl<'a> Rows<'a> {
    fn new(cpu: Cpu, most: usize, weights: &'a PackedMatrix) -> Self {
        let (packed, result) =
            (PackedRows::new(cpu, most, weights), Buffer::zeroed(most * weights.outputs()));
        Self { cpu, weights, packed, result }
    }

    /// `[rows, outputs]`
    fn times<'r>(&mut self, rows: impl Iterator<Item = &'r [f32]>) -> &mut [f32] {
        let (mut count, outputs) = (0, self.weights.outputs());
        dispatch!(self.cpu, |isa| for row in rows {
            self.packed.set(isa, count, row);
            count += 1;
        });
        let product = Product::new(self.cpu, &self.packed, self.weights, Finish::default());
        product.write_to(0..count, 0..outputs, &mut self.result, outputs);
        &mut self.result[..count * outputs]
    }
}

/// `sums += factor * values`
#[inline(always)]
#[rustfmt::skip]
fn add_scaled<I: Isa>(isa: I, values: &[f32], factor: f32, sums: &mut [f32]) {
    let (ops, factor) = (isa.f32(), isa.f32().splat(factor));
    update(isa, [values], [sums], #[inline(always)] |[value], [sum]| [ops.mul_add(value, factor, sum)]);
}

/// Adds to the gradients of the weights and of the values, given that of their weighted sum.
#[inline(always)]
#[rustfmt::skip]
fn weigh_backward<I: Isa>(isa: I, values: Matrix, weights: &[f32], of_sum: &[f32], of_weights: &mut [f32], of_values: &mut [f32]) {
    let (ops, mut terms) = (isa.f32(), Buffer::<f32>::zeroed(of_sum.len()));
    for (place, (of_weight, of_value)) in of_weights.iter_mut().zip(of_values.chunks_exact_mut(of_sum.len())).enumerate() {
        let weight = ops.splat(weights[place]);
        update(isa, [values.row(place), of_sum], [of_value, &mut terms], #[inline(always)] |[value, of_sum], [of_value, _]| {
            [ops.mul_add(weight, of_sum, of_value), ops.mul(value, of_sum)]
        });
        *of_weight += sum(isa, &terms, 0.0, #[inline(always)] |x| x);
    }
}
