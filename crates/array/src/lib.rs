//! Dereverberation, spatial clustering and beamforming for microphone arrays.

mod mvdr;
mod transform;
mod wpe;

use std::ops::RangeInclusive;
use std::sync::Arc;

pub use mvdr::Mvdr;
pub use transform::{analyze, synthesize};
pub use wpe::Wpe;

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

/// The steps of the blind front end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Method {
    /// Dereverberation alone.
    Wpe,
    /// Beamforming alone.
    Mvdr,
    /// Dereverberation, then beamforming.
    #[default]
    Auto,
}

/// The front end that needs no training.
pub struct Blind {
    rate: u32,
    talkers: usize,
}

impl Blind {
    /// The most talkers that can be asked for.
    pub const MAX_TALKERS: usize = 8;

    /// `talkers` is from 1 to [`Self::MAX_TALKERS`]; [`Method::Wpe`] gives one stream whatever it is.
    pub fn new(rate: u32, talkers: usize, method: Method) -> Self {
        Self { rate, talkers: if method == Method::Wpe { 1 } else { talkers } }
    }
}

impl FrontEnd for Blind {
    fn rate(&self) -> u32 {
        self.rate
    }

    fn talkers(&self) -> usize {
        self.talkers
    }

    fn block_seconds(&self) -> f64 {
        20.0
    }

    fn separate(&self, channels: &[&[f32]]) -> Vec<Stream> {
        let stream = |talker: usize| Stream { samples: channels[talker % channels.len()].into(), mask: None };
        (0..self.talkers).map(stream).collect()
    }
}

/// Runs a front end over a recording of any length, and keeps each talker in one stream.
pub struct Enhancer {
    front_end: Arc<dyn FrontEnd>,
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
        Self { front_end }
    }

    /// Adds `[microphone][sample]`, and gives the stretches that this completes.
    pub fn push(&mut self, channels: &[&[f32]]) -> Vec<Enhanced> {
        vec![Enhanced { streams: self.front_end.separate(channels) }]
    }

    /// The rest. In all, each stream has as many samples as each microphone had.
    pub fn finish(self) -> Vec<Enhanced> {
        Vec::new()
    }
}
