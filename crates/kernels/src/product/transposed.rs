//! Products that sum over the rows of both sides, as the gradient of a layer's weights does.

use super::{Finish, PackedMatrix, PackedRows, Precision, Product};
use crate::matrix::{Output, Rows, pieces};
use crate::{Buffer, Cpu, Matrix};

/// Rows that are summed in one pass. A tile's share of them stays in the first-level cache.
pub(crate) const DEPTH: usize = 288;

/// `leftᵀ · right`: `[rows, m]` and `[rows, n]` to `[m, n]`, in bf16 or f32.
pub fn transposed_product(cpu: Cpu, precision: Precision, left: Matrix, right: Matrix) -> Buffer {
    assert_eq!(left.rows(), right.rows());
    sum_blocks(cpu, left, right.columns(), pack_blocks(cpu, precision, right))
}

/// The right side of a [`transposed_product`], packed while it is in cache. In bf16 it is half the size.
pub struct Summand {
    blocks: Vec<PackedMatrix>,
    shape: [usize; 2],
}

impl Summand {
    /// Packs `[rows, n]`.
    pub fn new(cpu: Cpu, precision: Precision, right: Matrix) -> Self {
        Self { blocks: pack_blocks(cpu, precision, right).collect(), shape: [right.rows(), right.columns()] }
    }

    /// `leftᵀ · self`
    pub fn product(&self, cpu: Cpu, left: Matrix) -> Buffer {
        assert_eq!(left.rows(), self.shape[0]);
        sum_blocks(cpu, left, self.shape[1], self.blocks.iter().cloned())
    }
}

fn pack_blocks(cpu: Cpu, precision: Precision, right: Matrix) -> impl Iterator<Item = PackedMatrix> {
    let rows = right.rows().max(1);
    let blocks = pieces(0..right.rows(), rows.div_ceil(rows.div_ceil(DEPTH)).next_multiple_of(2));
    blocks.map(move |block| PackedMatrix::from_transposed(cpu, precision, right.row_range(block)))
}

/// The `blocks` have so many columns, and together as many rows as `left`.
fn sum_blocks(cpu: Cpu, left: Matrix, columns: usize, blocks: impl Iterator<Item = PackedMatrix>) -> Buffer {
    if left.rows() == 0 {
        return Buffer::zeroed(left.columns() * columns);
    }
    let fill = |out: Output| {
        blocks.fold(0, |start, right| {
            let (end, add) = (start + right.inputs(), (start > 0).then_some(1.0));
            // SAFETY: the output has this shape, and the first block has written it before any adds to it.
            unsafe { write(cpu, left.row_range(start..end), &right, add, out) };
            end
        });
    };
    // SAFETY: there is a first block, which writes every value.
    unsafe { Buffer::filled(left.columns(), columns, fill) }
}

/// Adds `leftᵀ · right`, of at most [`DEPTH`] rows, to `sums`.
pub(crate) fn add_transposed_product(
    cpu: Cpu,
    precision: Precision,
    left: Matrix,
    right: &dyn Rows,
    sums: &mut [f32],
) {
    assert_eq!(sums.len(), left.columns() * right.columns());
    let packed = PackedMatrix::pack_transposed(cpu, precision, right);
    // SAFETY: the shape was just checked.
    unsafe { write(cpu, left, &packed, Some(1.0), Output::new(sums, right.columns())) }
}

/// # Safety
/// As for [`Product::write_all`].
unsafe fn write(cpu: Cpu, left: Matrix, right: &PackedMatrix, add: Option<f32>, out: Output) {
    let left = PackedRows::pack_transposed(cpu, left, right);
    // SAFETY: the caller vouches for the output.
    unsafe { Product::new(cpu, &left, right, Finish { add, ..Finish::default() }).write_all(out) }
}
