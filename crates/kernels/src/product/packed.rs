//! The right-hand side of a product, laid out for the tile loop.

use bytes::Bytes;
use rten_simd::Isa;

use super::Precision;
use super::encode::{INT8_LIMIT, encode_columns, encode_floats, padded, quantise, split_rows};
use super::rotation::rotate;
use crate::matrix::Rows;
use crate::vector::range;
use crate::{Buffer, Cpu, Matrix};

/// Outputs that are stored together: one word of each fills a cache line.
pub(crate) const PANEL: usize = 16;

/// The weights and bias of a linear map. The bytes are the same for every instruction set.
///
/// They are `[panels][words][PANEL]` words, then three f32 for each output: all the scales, all the
/// sums of the weights (which undo an int8 row's offset), and all the biases.
#[derive(Clone)]
pub struct PackedMatrix {
    precision: Precision,
    outputs: usize,
    inputs: usize,
    bytes: Bytes,
}

impl PackedMatrix {
    /// Packs `weights`, which is `[outputs, inputs]`, and a bias of `[outputs]`.
    pub fn new(cpu: Cpu, precision: Precision, weights: Matrix, bias: Option<&[f32]>) -> Self {
        Self::build(precision, weights.rows(), weights.columns(), |panels, [scales, sums, biases]| {
            if let Some(bias) = bias {
                biases[..weights.rows()].copy_from_slice(bias);
            }
            let words = precision.words(weights.columns());
            let stride = padded(words);
            let (mut scratch, mut rows) = (Buffer::zeroed(weights.columns()), Buffer::zeroed(PANEL * stride));
            dispatch!(cpu, |isa| {
                for (index, panel) in panels.chunks_exact_mut(words).enumerate() {
                    let outputs = index * PANEL..weights.rows();
                    for (output, row) in outputs.zip(rows.chunks_exact_mut(stride)) {
                        if precision == Precision::Int8 {
                            (scales[output], sums[output]) =
                                quantise_weights(isa, weights.row(output), &mut scratch, row);
                        } else {
                            encode_floats(isa, precision, weights.row(output), row);
                        }
                    }
                    let lines = rows.as_chunks::<PANEL>().0;
                    for (block, out) in panel.chunks_mut(PANEL).enumerate() {
                        let square = transpose(isa, &lines[block..], stride / PANEL);
                        match out.first_chunk_mut() {
                            Some(whole) => *whole = square,
                            None => out.copy_from_slice(&square[..out.len()]),
                        }
                    }
                }
            });
        })
    }

    /// Packs `weights`, which is `[inputs, outputs]`.
    pub fn from_transposed(cpu: Cpu, precision: Precision, weights: Matrix) -> Self {
        // Only int8 needs each output's weights side by side, to find their scale.
        if precision == Precision::Int8 {
            let turned = dispatch!(cpu, |isa| transposed(isa, weights));
            return Self::new(cpu, precision, Matrix::new(&turned, weights.rows()), None);
        }
        Self::pack_transposed(cpu, precision, &weights)
    }

    pub(super) fn pack_transposed(cpu: Cpu, precision: Precision, weights: &dyn Rows) -> Self {
        let (inputs, outputs) = (weights.rows(), weights.columns());
        Self::build(precision, outputs, inputs, |panels, _| {
            let words = precision.words(inputs);
            let mut rows = Buffer::zeroed(3 * padded(outputs));
            let [first, second, zeros] = split_rows(&mut rows, outputs);
            dispatch!(cpu, |isa| for word in 0..words {
                let [low, high] = precision.rows_of(word);
                let high = if low < high && high < inputs { weights.fetch(high, second) } else { &*zeros };
                encode_columns(
                    isa,
                    precision,
                    [weights.fetch(low, first), high],
                    panels[word..].as_flattened_mut(),
                    words * PANEL,
                );
            });
        })
    }

    fn build(
        precision: Precision,
        outputs: usize,
        inputs: usize,
        fill: impl FnOnce(&mut [[u32; PANEL]], [&mut [f32]; 3]),
    ) -> Self {
        let padded = outputs.next_multiple_of(PANEL);
        let mut storage = Buffer::<u32>::zeroed(padded * (precision.words(inputs) + 3));
        let (panels, rest) = storage.split_at_mut(padded * precision.words(inputs));
        let (scales, rest) = bytemuck::cast_slice_mut(rest).split_at_mut(padded);
        let (sums, biases) = rest.split_at_mut(padded);
        fill(panels.as_chunks_mut().0, [scales, sums, biases]);
        Self { precision, outputs, inputs, bytes: Bytes::from_owner(storage) }
    }

    /// Reopens what [`Self::bytes`] returned, without a copy. `None` if the size or alignment is wrong.
    pub fn from_bytes(precision: Precision, [outputs, inputs]: [usize; 2], bytes: Bytes) -> Option<Self> {
        let words = precision.words(inputs).checked_add(3)?;
        let expected = outputs.checked_next_multiple_of(PANEL)?.checked_mul(words)?;
        let valid = inputs > 0 && bytemuck::try_cast_slice::<u8, u32>(&bytes).ok()?.len() == expected;
        valid.then_some(Self { precision, outputs, inputs, bytes })
    }

    /// The stored form.
    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    /// The format of the weights.
    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// The width of the result.
    pub fn outputs(&self) -> usize {
        self.outputs
    }

    /// The width of the rows that it multiplies.
    pub fn inputs(&self) -> usize {
        self.inputs
    }

    pub(super) fn words(&self) -> usize {
        self.precision.words(self.inputs)
    }

    /// The panels, and the scales, sums and biases, all padded to whole panels.
    pub(super) fn parts(&self) -> (&[u32], [&[f32]; 3]) {
        let padded = self.outputs.next_multiple_of(PANEL);
        let (panels, rest) = bytemuck::cast_slice::<u8, u32>(&self.bytes).split_at(padded * self.words());
        (panels, [0, 1, 2].map(|i| bytemuck::cast_slice(&rest[i * padded..][..padded])))
    }
}

impl std::fmt::Debug for PackedMatrix {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "PackedMatrix({} x {}, {})", self.outputs, self.inputs, self.precision)
    }
}

/// `[rows, columns]` to `[columns, rows]`.
#[inline(always)]
fn transposed<I: Isa>(isa: I, x: Matrix) -> Buffer {
    let (rows, columns) = (x.rows(), x.columns());
    let mut out = Buffer::zeroed(rows * columns);
    for first in (0..rows).step_by(PANEL) {
        let whole = if first + PANEL <= rows { columns / PANEL * PANEL } else { 0 };
        for column in (0..whole).step_by(PANEL) {
            let line = |row: usize| {
                *bytemuck::cast_slice(&x.row(first + row)[column..]).first_chunk().expect("a whole line")
            };
            for (index, line) in
                transpose(isa, &std::array::from_fn::<_, PANEL, _>(line), 1).iter().enumerate()
            {
                out[(column + index) * rows + first..][..PANEL].copy_from_slice(bytemuck::cast_slice(line));
            }
        }
        for row in first..rows.min(first + PANEL) {
            (whole..columns).for_each(|column| out[column * rows + row] = x.row(row)[column]);
        }
    }
    out
}

/// The square of every `step`th line, turned over.
#[inline(always)]
fn transpose<I: Isa>(_: I, lines: &[[u32; PANEL]], step: usize) -> [[u32; PANEL]; PANEL] {
    let lines = &lines[..=(PANEL - 1) * step];
    #[cfg(target_arch = "x86_64")]
    if size_of::<I::I32>() == size_of::<[u32; PANEL]>() {
        // SAFETY: only AVX-512 has vectors this wide, and the instruction set proves that it is here.
        return unsafe { super::x86::transpose_512(lines, step) };
    }
    std::array::from_fn(|word| std::array::from_fn(|lane| lines[lane * step][word]))
}

/// Quantises one output's weights, and returns their scale and their sum.
#[inline(always)]
fn quantise_weights<I: Isa>(isa: I, values: &[f32], scratch: &mut [f32], words: &mut [u32]) -> (f32, f32) {
    let (values, growth) = rotate(isa, values, scratch);
    let (low, high) = range(isa, values);
    let scale = high.abs().max(low.abs()) / INT8_LIMIT;
    quantise(values, 0.0, scale, 0.0, words);
    let sum: i32 = bytemuck::cast_slice::<_, i8>(words).iter().map(|code| i32::from(*code)).sum();
    (scale / growth, sum as f32 * scale / growth)
}
