//! Views of, and storage for, row-major matrices.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Range};

use bytemuck::Pod;

/// A borrowed row-major matrix, whose rows may lie further apart than they are long.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a> {
    data: &'a [f32],
    rows: usize,
    columns: usize,
    stride: usize,
}

impl<'a> Matrix<'a> {
    /// Views `data` as rows of `columns` values.
    pub fn new(data: &'a [f32], columns: usize) -> Self {
        assert!(
            columns > 0 && data.len().is_multiple_of(columns),
            "{} values in rows of {columns}",
            data.len()
        );
        Self { data, rows: data.len() / columns, columns, stride: columns }
    }

    /// Views `data` as rows of `columns` values that start `stride` apart, and so may overlap.
    pub fn windows(data: &'a [f32], columns: usize, stride: usize) -> Self {
        assert!(columns > 0 && stride > 0);
        Self {
            data,
            rows: data.len().checked_sub(columns).map_or(0, |spare| spare / stride + 1),
            columns,
            stride,
        }
    }

    /// The number of rows.
    pub fn rows(self) -> usize {
        self.rows
    }

    /// The length of a row.
    pub fn columns(self) -> usize {
        self.columns
    }

    /// One row.
    #[inline(always)]
    pub fn row(self, index: usize) -> &'a [f32] {
        &self.data[index * self.stride..][..self.columns]
    }

    /// Some of its rows.
    pub fn row_range(self, rows: Range<usize>) -> Self {
        self.slice(rows, 0..self.columns)
    }

    /// A rectangle of this matrix.
    pub fn slice(self, rows: Range<usize>, columns: Range<usize>) -> Self {
        assert!(rows.end <= self.rows && columns.end <= self.columns);
        let data = self.data.get(rows.start * self.stride + columns.start..).unwrap_or_default();
        Self { data, rows: rows.len(), columns: columns.len(), stride: self.stride }
    }
}

/// A matrix whose rows may have to be put together when they are asked for.
pub(crate) trait Rows: Sync {
    fn rows(&self) -> usize;

    fn columns(&self) -> usize;

    /// One row. `scratch` is as long as a row.
    fn fetch<'a>(&'a self, row: usize, scratch: &'a mut [f32]) -> &'a [f32];
}

impl Rows for Matrix<'_> {
    fn rows(&self) -> usize {
        self.rows
    }

    fn columns(&self) -> usize {
        self.columns
    }

    fn fetch<'a>(&'a self, row: usize, _: &'a mut [f32]) -> &'a [f32] {
        self.row(row)
    }
}

/// A matrix that several threads fill at once, each its own rectangle.
#[derive(Clone, Copy)]
pub(crate) struct Output<'a> {
    start: *mut f32,
    stride: usize,
    data: PhantomData<&'a mut [f32]>,
}

// SAFETY: it is only an address; whoever writes through it promises to be the only one who does.
unsafe impl Send for Output<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for Output<'_> {}

impl<'a> Output<'a> {
    pub fn new(data: &'a mut [f32], stride: usize) -> Self {
        Self { start: data.as_mut_ptr(), stride, data: PhantomData }
    }

    /// The matrix whose top left corner is at this position.
    #[inline(always)]
    pub fn at(self, row: usize, column: usize) -> Self {
        Self { start: self.start.wrapping_add(row * self.stride + column), ..self }
    }

    /// The matrix of every `step`th row.
    pub fn every(self, step: usize) -> Self {
        Self { stride: self.stride * step, ..self }
    }

    #[inline(always)]
    pub fn as_ptr(self) -> *mut f32 {
        self.start
    }
}

const CACHE_LINE: usize = 64;

/// Values that start on a cache line, so that no vector load straddles two.
#[derive(Debug, Default)]
pub struct Buffer<T = f32> {
    storage: Vec<T>,
    start: usize,
}

impl<T: Pod> Buffer<T> {
    pub(crate) fn zeroed(len: usize) -> Self {
        let mut storage = vec![T::zeroed(); len + CACHE_LINE / size_of::<T>()];
        let start = storage.as_ptr().align_offset(CACHE_LINE);
        storage.truncate(start + len);
        Self { storage, start }
    }

    /// The allocation, and the index in it of the first value. The values run to its end.
    pub fn into_parts(self) -> (Vec<T>, usize) {
        (self.storage, self.start)
    }
}

impl Buffer {
    /// Values that `fill(start, block)` writes. Each block is cleared just before, so it is in cache.
    #[inline(always)]
    pub(crate) fn in_blocks(len: usize, block: usize, mut fill: impl FnMut(usize, &mut [f32])) -> Self {
        let mut storage = Vec::<f32>::with_capacity(len + CACHE_LINE / size_of::<f32>());
        let start = storage.as_ptr().align_offset(CACHE_LINE);
        storage.resize(start, 0.0);
        for piece in pieces(0..len, block) {
            storage.resize(start + piece.end, 0.0);
            fill(piece.start, &mut storage[start + piece.start..]);
        }
        Self { storage, start }
    }

    /// A matrix of zeros, over which `fill(index, row)` writes each row.
    #[inline(always)]
    pub(crate) fn by_row(rows: usize, columns: usize, mut fill: impl FnMut(usize, &mut [f32])) -> Self {
        let mut index = 0;
        Self::in_blocks(rows * columns, 16 * columns, |_, block| {
            for row in block.chunks_exact_mut(columns) {
                fill(index, row);
                index += 1;
            }
        })
    }

    /// A matrix that `fill` writes, with no pass to clear it first.
    ///
    /// # Safety
    /// `fill` must write every value, and read none before writing it.
    pub(crate) unsafe fn filled(rows: usize, columns: usize, fill: impl FnOnce(Output)) -> Self {
        let capacity = rows.strict_mul(columns).strict_add(CACHE_LINE / size_of::<f32>());
        let mut storage = Vec::<f32>::with_capacity(capacity);
        let start = storage.as_ptr().align_offset(CACHE_LINE);
        storage.resize(start, 0.0);
        fill(Output {
            start: storage.spare_capacity_mut().as_mut_ptr().cast(),
            stride: columns,
            data: PhantomData,
        });
        // SAFETY: the capacity suffices, and the caller has written the values.
        unsafe { storage.set_len(start + rows * columns) };
        Self { storage, start }
    }
}

impl<T> Deref for Buffer<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.storage[self.start..]
    }
}

impl<T> DerefMut for Buffer<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.storage[self.start..]
    }
}

impl<T: Pod> AsRef<[u8]> for Buffer<T> {
    fn as_ref(&self) -> &[u8] {
        bytemuck::cast_slice(self)
    }
}

/// The rows of each sequence of a batch.
pub(crate) fn sequences(lengths: &[usize], rows: usize) -> Vec<Range<usize>> {
    // A sum that wrapped round would leave rows of an output unwritten.
    let total = lengths.iter().try_fold(0usize, |total, length| total.checked_add(*length));
    assert_eq!(total, Some(rows), "the lengths must cover the batch");
    let mut end = 0;
    lengths
        .iter()
        .map(|length| {
            end += length;
            end - length..end
        })
        .collect()
}

/// `range` in pieces of `size`; the last may be shorter.
pub(crate) fn pieces(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    range.clone().step_by(size).map(move |start| start..range.end.min(start + size))
}
