//! What every array front end offers.

use std::ops::RangeInclusive;

/// How many microphones an array may have.
pub const MICROPHONES: RangeInclusive<usize> = 2..=16;

/// Turns a block of an array's channels into a stream for each talker.
pub trait FrontEnd: Send + Sync {
    /// The sample rate of what it takes and gives.
    fn rate(&self) -> u32;

    /// How many streams it gives.
    fn talkers(&self) -> usize;

    /// The seconds of the longest block that it should be given.
    fn block_seconds(&self) -> f64;

    /// Takes `[microphone][sample]`, and gives streams of the same length, in any order.
    fn separate(&self, channels: &[&[f32]]) -> Vec<Stream>;
}

/// One talker's part of a block.
#[derive(Clone, Debug)]
pub struct Stream {
    /// The talker's voice.
    pub samples: Vec<f32>,
    /// Where in the block the talker was found, if the front end has masks.
    pub mask: Option<Mask>,
}

/// A talker's share of each point of a spectrogram.
#[derive(Clone, Debug)]
pub struct Mask {
    /// `[frames, bins]`, from 0 to 1. Frame `t` is centred on sample `t * hop`.
    pub shares: Vec<f32>,
    /// From 0 Hz to half of the rate.
    pub bins: usize,
    /// Samples between frames.
    pub hop: usize,
}
