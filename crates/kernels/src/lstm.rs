//! Long short-term memory: one step, or whole sequences, each with its backward pass.
//!
//! Gates are `[rows, 4 * width]`, in PyTorch's order: input, forget, candidate, output.

use std::cmp::Reverse;
use std::ops::Range;

use rten_simd::Isa;
use rten_simd::ops::NumOps;

use crate::activation::{gate, tanh};
use crate::matrix::sequences;
use crate::pointwise::add_to;
use crate::product::{Finish, PackedRows, Product};
use crate::vector::update;
use crate::{Buffer, Cpu, Matrix, PackedMatrix};

/// The states that an LSTM went through, a row for each step of each sequence.
pub struct LstmTrace {
    /// `[rows, width]`
    pub hidden: Buffer,
    /// `[rows, width]`
    pub cell: Buffer,
    /// After their nonlinearities.
    gates: Buffer,
    width: usize,
}

impl LstmTrace {
    pub(crate) fn new(rows: usize, width: usize) -> Self {
        let [hidden, cell, gates] = [1, 1, 4].map(|parts| Buffer::zeroed(rows * parts * width));
        Self { hidden, cell, gates, width }
    }

    /// One step of a batch, from its gates and its last `[rows, width]` cell state.
    pub fn step(cpu: Cpu, gates: Matrix, cell: Matrix) -> Self {
        assert_eq!((gates.rows(), gates.columns()), (cell.rows(), 4 * cell.columns()));
        let mut trace = Self::new(cell.rows(), cell.columns());
        dispatch!(cpu, |isa| for row in 0..cell.rows() {
            trace.advance(isa, row, gates.row(row), &mut cell.row(row).to_vec());
        });
        trace
    }

    /// The gradients of a [step](Self::step)'s gates and last cell state, given those of the new
    /// hidden and cell states, side by side.
    pub fn step_backward(&self, cpu: Cpu, cell: Matrix, gradient: Matrix) -> [Buffer; 2] {
        let (width, mut of_cell) = (self.width, Buffer::zeroed(self.cell.len()));
        let of_gates = Buffer::by_row(cell.rows(), 4 * width, |row, of_gates| {
            let ((of_hidden, of_new), of_cell) =
                (gradient.row(row).split_at(width), &mut of_cell[self.span(row)]);
            of_cell.copy_from_slice(of_new);
            dispatch!(cpu, |isa| self.retreat(isa, row, cell.row(row), of_hidden, of_cell, of_gates));
        });
        [of_gates, of_cell]
    }

    #[inline(always)]
    fn span(&self, row: usize) -> Range<usize> {
        row * self.width..(row + 1) * self.width
    }

    /// Fills a row, and updates `cell`.
    #[inline(always)]
    #[rustfmt::skip]
    pub(crate) fn advance<I: Isa>(&mut self, isa: I, row: usize, gates: &[f32], cell: &mut [f32]) {
        let (ops, width, span) = (isa.f32(), self.width, self.span(row));
        let [i, f, g, o] = quarters(&mut self.gates[4 * span.start..4 * span.end]);
        let outputs = [cell, &mut self.cell[span.clone()], &mut self.hidden[span], i, f, g, o];
        update(isa, [0, 1, 2, 3].map(|part| &gates[part * width..]), outputs, #[inline(always)] |[i, f, g, o], [cell, ..]| {
            let (i, f, g, o) = (gate(isa, ops.one(), i), gate(isa, ops.one(), f), tanh(isa, g), gate(isa, ops.one(), o));
            let cell = ops.mul_add(f, cell, ops.mul(i, g));
            [cell, cell, ops.mul(o, tanh(isa, cell)), i, f, g, o]
        });
    }

    /// Writes the gradient of a row's gates, and takes `of_cell` back a step.
    #[inline(always)]
    #[rustfmt::skip]
    pub(crate) fn retreat<I: Isa>(&self, isa: I, row: usize, last_cell: &[f32], of_hidden: &[f32], of_cell: &mut [f32], of_gates: &mut [f32]) {
        let ops = isa.f32();
        let [i, f, g, o] = [0, 1, 2, 3].map(|part| &self.gates[(4 * row + part) * self.width..]);
        let [of_i, of_f, of_g, of_o] = quarters(of_gates);
        let inputs = [i, f, g, o, &self.cell[self.span(row)], last_cell, of_hidden];
        update(isa, inputs, [of_cell, of_i, of_f, of_g, of_o], #[inline(always)] |[i, f, g, o, cell, last, of_hidden], [of_cell, ..]| {
            let squashed = tanh(isa, cell);
            let of_cell = ops.mul_add(ops.mul(of_hidden, o), ops.sub(ops.one(), ops.mul(squashed, squashed)), of_cell);
            [
                ops.mul(of_cell, f),
                ops.mul(ops.mul(of_cell, g), ops.sub(i, ops.mul(i, i))),
                ops.mul(ops.mul(of_cell, last), ops.sub(f, ops.mul(f, f))),
                ops.mul(ops.mul(of_cell, i), ops.sub(ops.one(), ops.mul(g, g))),
                ops.mul(ops.mul(of_hidden, squashed), ops.sub(o, ops.mul(o, o))),
            ]
        });
    }
}

#[inline(always)]
fn quarters(values: &mut [f32]) -> [&mut [f32]; 4] {
    let mut parts = values.chunks_exact_mut(values.len() / 4);
    std::array::from_fn(|_| parts.next().expect("four gates"))
}

/// The order in which an LSTM reads a batch: all its sequences at once, a frame of each at a step.
pub struct Recurrence {
    /// Longest first, so that those still running are always the first few.
    sequences: Vec<Range<usize>>,
    reversed: bool,
}

impl Recurrence {
    /// With `reversed`, each sequence is read from its end.
    pub fn new(lengths: &[usize], reversed: bool) -> Self {
        let mut sequences = sequences(lengths, lengths.iter().sum());
        sequences.sort_by_key(|rows| Reverse(rows.len()));
        Self { sequences, reversed }
    }

    /// The length of the longest sequence.
    pub fn steps(&self) -> usize {
        self.sequences.first().map_or(0, Range::len)
    }

    /// The row that each running sequence reads at a step.
    pub fn rows(&self, step: usize) -> impl Iterator<Item = usize> {
        let running = self.sequences.iter().take_while(move |rows| step < rows.len());
        running.map(move |rows| if self.reversed { rows.end - 1 - step } else { rows.start + step })
    }

    fn row_before(&self, row: usize) -> usize {
        if self.reversed { row + 1 } else { row - 1 }
    }

    /// Runs from a state of zeros. `inputs` is the input's share of the gates, and `weights` gives the
    /// hidden state's.
    pub fn forward(&self, cpu: Cpu, inputs: Matrix, weights: &PackedMatrix) -> LstmTrace {
        let (width, batch) = (weights.inputs(), self.sequences.len());
        let (mut trace, mut hidden) =
            (LstmTrace::new(inputs.rows(), width), PackedRows::new(cpu, batch, weights));
        let (mut gates, mut cells) = (Buffer::zeroed(batch * 4 * width), Buffer::zeroed(batch * width));
        for step in 0..self.steps() {
            if step > 0 {
                let product = Product::new(cpu, &hidden, weights, Finish::default());
                product.write_to(0..self.rows(step).count(), 0..4 * width, &mut gates, 4 * width);
            }
            let states = gates.chunks_exact_mut(4 * width).zip(cells.chunks_exact_mut(width));
            dispatch!(
                cpu,
                |isa| for (index, (row, (gates, cell))) in self.rows(step).zip(states).enumerate() {
                    add_to(isa, inputs.row(row), gates);
                    trace.advance(isa, row, gates, cell);
                    hidden.set(isa, index, &trace.hidden[trace.span(row)]);
                }
            );
        }
        trace
    }

    /// The gradient of the gates, given that of the hidden states and the `transposed` weights; and
    /// the hidden state before each row, which the weights' gradient needs.
    pub fn backward(
        &self,
        cpu: Cpu,
        trace: &LstmTrace,
        transposed: &PackedMatrix,
        gradient: Matrix,
    ) -> [Buffer; 2] {
        let (width, batch) = (trace.width, self.sequences.len());
        let (mut of_gates, mut before) =
            (Buffer::zeroed(trace.gates.len()), Buffer::zeroed(trace.hidden.len()));
        let [mut of_hidden, mut of_cells, zeros] = [batch, batch, 1].map(|rows| Buffer::zeroed(rows * width));
        let mut packed = PackedRows::new(cpu, batch, transposed);
        for step in (0..self.steps()).rev() {
            let states = of_hidden.chunks_exact_mut(width).zip(of_cells.chunks_exact_mut(width));
            dispatch!(cpu, |isa| for (index, (row, (of_hidden, of_cell))) in
                self.rows(step).zip(states).enumerate()
            {
                let last = (step > 0).then(|| trace.span(self.row_before(row)));
                let last_cell = last.clone().map_or(&zeros[..], |last| &trace.cell[last]);
                let of_gates = &mut of_gates[4 * row * width..][..4 * width];
                add_to(isa, gradient.row(row), of_hidden);
                trace.retreat(isa, row, last_cell, of_hidden, of_cell, of_gates);
                packed.set(isa, index, of_gates);
                if let Some(last) = last {
                    before[trace.span(row)].copy_from_slice(&trace.hidden[last]);
                }
            });
            let product = Product::new(cpu, &packed, transposed, Finish::default());
            product.write_to(0..self.rows(step).count(), 0..width, &mut of_hidden, width);
        }
        [of_gates, before]
    }
}
