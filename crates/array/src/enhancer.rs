//! Runs a front end over a recording of any length, a block at a time.

use std::ops::Range;
use std::sync::Arc;

use crate::tracker::Tracker;
use crate::{FrontEnd, Mask, Stream};

/// Cuts fall on multiples of this many seconds, which the usual hops divide.
const STEP: f64 = 0.16;
/// The steps that a block reaches past each cut, so that filters have settled there.
const MARGIN: usize = 3;

/// Runs a front end over a recording of any length in flat memory, and keeps each talker in one stream.
///
/// The result depends on the samples alone, not on the pieces that they come in.
pub struct Enhancer {
    front_end: Arc<dyn FrontEnd>,
    /// Made when a second block proves to be needed.
    tracker: Option<Tracker>,
    /// `[microphone][sample]`
    pending: Vec<Vec<f32>>,
    /// How many of those samples were given out with the last block.
    given: usize,
    /// What that block made of the first step after its cut, for each talker.
    fading: Vec<Vec<f32>>,
    step: usize,
}

/// The next stretch of the output. Stretches follow each other with no gap or overlap.
#[derive(Clone, Debug)]
pub struct Enhanced {
    /// One for each talker, all of one length. Masks start where the samples do.
    pub streams: Vec<Stream>,
}

impl Enhancer {
    /// Starts a recording.
    pub fn new(front_end: Arc<dyn FrontEnd>) -> Self {
        let step = (STEP * f64::from(front_end.rate())).round() as usize;
        Self { front_end, tracker: None, pending: Vec::new(), given: 0, fading: Vec::new(), step }
    }

    /// Adds `[microphone][sample]`, and gives the stretches that this completes.
    pub fn push(&mut self, channels: &[&[f32]]) -> Vec<Enhanced> {
        self.pending.resize(channels.len(), Vec::new());
        self.pending
            .iter_mut()
            .zip(channels)
            .for_each(|(pending, samples)| pending.extend_from_slice(samples));
        let longest = ((self.front_end.block_seconds() / STEP) as usize).max(6 * MARGIN);
        // A third is left for the last block, which is then never too short to learn from.
        let (cut, margin) = (2 * longest / 3 * self.step, MARGIN * self.step);
        let (mut stretches, mut start) = (Vec::new(), 0);
        while self.pending[0].len() - start > longest * self.step {
            let talkers = self.front_end.talkers();
            if talkers > 1 && channels.len() > 1 {
                self.tracker.get_or_insert_with(|| Tracker::new(self.front_end.rate(), talkers));
            }
            stretches.push(self.enhance(start..start + cut + margin, cut));
            (start, self.given) = (start + cut - margin, margin);
        }
        self.pending.iter_mut().for_each(|pending| drop(pending.drain(..start)));
        stretches
    }

    /// The rest. In all, each stream has as many samples as each microphone had.
    pub fn finish(mut self) -> Vec<Enhanced> {
        let length = self.pending.first().map_or(0, Vec::len);
        (length > 0).then(|| self.enhance(0..length, length)).into_iter().collect()
    }

    /// Gives out a block up to its `cut`.
    fn enhance(&mut self, block: Range<usize>, cut: usize) -> Enhanced {
        let channels: Vec<_> = self.pending.iter().map(|pending| &pending[block.clone()]).collect();
        let mut streams = self.front_end.separate(&channels);
        if let Some(tracker) = &mut self.tracker {
            streams = tracker.label(&channels, streams);
        }
        self.fading.resize(streams.len(), Vec::new());
        for (Stream { samples, mask }, fading) in streams.iter_mut().zip(&mut self.fading) {
            for (index, (new, old)) in samples[self.given..].iter_mut().zip(&*fading).enumerate() {
                *new = old + (*new - old) * index as f32 / self.step as f32;
            }
            *fading = samples.drain(cut..).take(self.step).collect();
            samples.drain(..self.given);
            if let Some(Mask { shares, bins, hop }) = mask {
                shares.truncate(cut.div_ceil(*hop) * *bins);
                shares.drain(..self.given.div_ceil(*hop) * *bins);
            }
        }
        Enhanced { streams }
    }
}
