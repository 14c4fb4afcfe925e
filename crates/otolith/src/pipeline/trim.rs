//! Keeps one range of a signal that comes in blocks.

use std::ops::Range;

pub(crate) struct Trim {
    kept: Range<u64>,
    position: u64,
}

impl Trim {
    pub fn new(kept: Range<u64>) -> Self {
        Self { kept, position: 0 }
    }

    /// What to keep of the next block.
    pub fn next(&mut self, length: usize) -> Range<usize> {
        let start = self.position;
        self.position += length as u64;
        within(&self.kept, &(start..self.position))
    }
}

/// The indices that `wanted` has in a block that covers `block`.
pub(super) fn within(wanted: &Range<u64>, block: &Range<u64>) -> Range<usize> {
    let [start, end] =
        [wanted.start, wanted.end].map(|at| (at.clamp(block.start, block.end) - block.start) as usize);
    start..end.max(start)
}
