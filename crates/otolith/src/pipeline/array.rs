//! Runs a front end over a part of a recording, and says which recordings suit one.

use std::ops::Range;
use std::sync::Arc;

use otolith_array::{Enhanced, Enhancer, FrontEnd, MICROPHONES, Stream};

use super::POOL;
use super::parts::{Reading, within};
use super::source::{self, Audio};
use crate::input::{Part, Source, microphones_in};

/// Seconds on each side of a segment that the front end hears too, as its statistics need audio.
const CONTEXT: f64 = 2.0;
/// Seconds that are gathered for each visit to the thread pool, where they may have to wait their turn.
const BLOCK: f64 = 10.0;

/// A front end, and what it asks of a recording.
#[derive(Clone)]
pub(crate) struct Array {
    pub front_end: Arc<dyn FrontEnd>,
    /// Beamforming from the signal alone needs several; dereverberation and a trained front end do not.
    pub takes_one_channel: bool,
}

impl Array {
    pub fn reading(&self) -> Reading {
        Reading { rate: self.front_end.rate(), context: CONTEXT, block: BLOCK }
    }

    /// Fails unless each of `parts` has a number of channels that the front end takes.
    pub fn check(&self, source: &Source, channels: usize, parts: &[&Part]) -> Result<(), source::Error> {
        let (fewest, most) = MICROPHONES.into_inner();
        let alone = parts.iter().find(|part| part.channel.is_some());
        let problem = match alone {
            _ if channels > most && parts.iter().any(|part| part.channel.is_none()) => format!(
                "{source} has {channels} channels, and an array has at most {most}; \
                 keep some of them, as `sox in.wav out.wav remix 1 3 5 7` does"
            ),
            _ if self.takes_one_channel => return Ok(()),
            _ if channels < fewest => format!(
                "{source} has 1 channel, and an array has {fewest} to {most}; give a multichannel file, or files \
                 of one length named like x.CH1.wav and x.CH2.wav. For one microphone, transcribe without \
                 --channels array, or enhance with --method wpe"
            ),
            Some(Part { id, .. }) => format!(
                "'{id}' is on 1 of the {channels} channels of {source}, and an array needs all of them; \
                 remove the channel from its line in the data set"
            ),
            None => return Ok(()),
        };
        Err(problem.into())
    }
}

/// Advice for a recording that is about to be mixed, if it is an array's. Pipes are not looked into.
pub(super) fn hint(source: &Source, audio: &Audio) -> Option<String> {
    let channels = audio.stream.own_channels();
    if !(3..=*MICROPHONES.end()).contains(&channels) || !source.files().first()?.is_file() {
        return None;
    }
    let microphones = microphones_in(source);
    (microphones >= 3 && 2 * microphones > channels).then(|| {
        format!(
            "its {channels} channels look like a microphone array; --channels array removes echo and noise, \
             and with --speakers N separates talkers"
        )
    })
}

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
        self.own.stretches(stretches)
    }

    pub fn finish(self) -> Vec<Enhanced> {
        let Self { enhancer, mut own } = self;
        own.stretches(POOL.install(|| enhancer.finish()))
    }
}

/// Keeps one range of a signal that comes in blocks.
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

    fn stretches(&mut self, mut stretches: Vec<Enhanced>) -> Vec<Enhanced> {
        for Enhanced { streams } in &mut stretches {
            let Range { start, end } = self.next(streams[0].samples.len());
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
}

fn keep(values: &mut Vec<f32>, kept: Range<usize>) {
    values.truncate(kept.end);
    values.drain(..kept.start.min(values.len()));
}
