//! The gates of an LSTM.

use rten_simd::Isa;
use rten_simd::ops::NumOps;

use crate::activation::{gate, tanh};
use crate::vector::map;
use crate::{Buffer, Cpu, Matrix};

/// One step: the new hidden and cell states, each `[batch, width]`.
///
/// `gates` is `[batch, 4 * width]`, in PyTorch's order: input, forget, candidate, output.
#[rustfmt::skip]
pub fn lstm_cell(cpu: Cpu, gates: Matrix, cell: Matrix) -> (Buffer, Buffer) {
    let width = cell.columns();
    assert_eq!((gates.rows(), gates.columns()), (cell.rows(), 4 * width));
    let (mut hiddens, mut cells) = (Buffer::zeroed(cell.rows() * width), Buffer::zeroed(cell.rows() * width));
    for (row, (hidden, new_cell)) in hiddens.chunks_mut(width).zip(cells.chunks_mut(width)).enumerate() {
        let [input, forget, candidate, output] = [0, 1, 2, 3].map(|i| &gates.row(row)[i * width..][..width]);
        dispatch!(cpu, |isa| {
            map(isa, [input, forget, candidate, cell.row(row)], new_cell,
                #[inline(always)] |[i, f, g, c]| isa.f32().add(gate(isa, c, f), gate(isa, tanh(isa, g), i)));
            map(isa, [new_cell, output], hidden, #[inline(always)] |[c, o]| gate(isa, tanh(isa, c), o));
        });
    }
    (hiddens, cells)
}
