//! Runs a front end over a part of a recording.

use std::ops::Range;
use std::sync::Arc;

use otolith_array::{Enhanced, Enhancer, Stream};

use super::POOL;
use super::array::Array;
use super::trim::Trim;

/// An [`Enhancer`] that works on the pipeline's threads, and gives nothing of a part's context.
pub(crate) struct PartEnhancer {
    enhancer: Enhancer,
    own: Trim,
}

impl PartEnhancer {
    pub fn new(array: &Array, own: Range<u64>) -> Self {
        Self { enhancer: Enhancer::new(Arc::clone(&array.front_end)), own: Trim::new(own) }
    }

    /// Takes `[microphone][sample]`.
    pub fn push(&mut self, block: &[Vec<f32>]) -> Vec<Enhanced> {
        let channels: Vec<_> = block.iter().map(Vec::as_slice).collect();
        let stretches = POOL.install(|| self.enhancer.push(&channels));
        trim(&mut self.own, stretches)
    }

    pub fn finish(self) -> Vec<Enhanced> {
        let Self { enhancer, mut own } = self;
        trim(&mut own, POOL.install(|| enhancer.finish()))
    }
}

fn trim(own: &mut Trim, mut stretches: Vec<Enhanced>) -> Vec<Enhanced> {
    for Enhanced { streams } in &mut stretches {
        let Range { start, end } = own.next(streams[0].samples.len());
        for Stream { samples, mask } in streams {
            keep(samples, start..end);
            if let Some(mask) = mask {
                let [start, end] = [start, end].map(|sample| sample.div_ceil(mask.hop) * mask.bins);
                keep(&mut mask.shares, start..end);
            }
        }
    }
    stretches
}

fn keep(values: &mut Vec<f32>, kept: Range<usize>) {
    values.truncate(kept.end);
    values.drain(..kept.start.min(values.len()));
}
