//! A recording as blocks of samples: decode, choose channels, resample.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use crate::Block;
use crate::downmix::Downmix;
use crate::error::{Error, Fault, Label};
use crate::input::{self, Input};
use crate::limits::check_rate;
use crate::memory;
use crate::resample::Resampler;
use crate::timeline::Timeline;

/// Decades of audio, yet small enough to convert between rates without overflow.
const MAX_POSITION: u64 = 1 << 50;

/// Which channels of a recording to deliver.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Channels {
    /// One channel: their mean, with any that would cancel the others turned over.
    #[default]
    Mix,
    /// Every channel.
    Split,
    /// The channel with this zero-based index.
    One(usize),
}

/// Reads a whole recording, mixed to mono at `rate`.
///
/// # Errors
///
/// Any [`Error`]. To keep the readable part of a cut-off or damaged file, use [`AudioStream`].
pub fn read_mono(path: &Path, rate: u32) -> Result<Vec<f32>, Error> {
    let mut stream = AudioStream::open(path, rate, Channels::Mix)?;
    let mut samples = Vec::new();
    while let Some(mut block) = stream.next_block()? {
        samples.append(&mut block[0]);
    }
    Ok(samples)
}

/// A recording of any length, decoded and resampled block by block in constant memory.
///
/// ```
/// use otolith_audio::{AudioStream, Channels};
///
/// # let path = std::path::Path::new("../../samples/cards-1.wav");
/// let mut stream = AudioStream::open(path, 8_000, Channels::Mix)?;
/// let mut samples = 0;
/// while let Some(block) = stream.next_block()? {
///     samples += block[0].len();
/// }
/// assert_eq!(stream.duration(), Some(samples as f64 / 8_000.0));
/// # Ok::<(), otolith_audio::Error>(())
/// ```
pub struct AudioStream {
    label: Label,
    timeline: Timeline,
    route: Route,
    resampler: Option<Resampler>,
    /// The output sample that the chain will produce next.
    produced: u64,
    /// Output before this sample is dropped.
    skip_until: u64,
    /// Set once the timeline has ended. The error waits here behind the resampler's last output.
    outcome: Option<Result<(), Fault>>,
}

enum Route {
    All,
    One(usize),
    Mix(Downmix),
}

impl AudioStream {
    /// Opens a file, FIFO or device, to be delivered at `rate` hertz. The content decides the format.
    ///
    /// # Errors
    ///
    /// If the input cannot be opened, or its header does not describe audio that can be decoded.
    pub fn open(path: &Path, rate: u32, channels: Channels) -> Result<Self, Error> {
        let label = Label::of_path(path);
        let input = input::open(path).map_err(|error| label.error(error.into()))?;
        Self::new(label, input, rate, channels)
    }

    /// Reads from a source that cannot seek. Messages call it `name`.
    ///
    /// MP4 and compressed CAF may keep their index last, so they are first copied to a temporary file.
    ///
    /// # Errors
    ///
    /// As for [`open`](Self::open).
    pub fn from_reader(
        name: &str,
        reader: Box<dyn Read + Send + Sync>,
        rate: u32,
        channels: Channels,
    ) -> Result<Self, Error> {
        Self::new(Label::of_reader(name), input::from_reader(reader), rate, channels)
    }

    /// Reads mono samples, from -1 to 1 at `own_rate` hertz, that are already in memory.
    ///
    /// # Errors
    ///
    /// If either rate is outside [`SAMPLE_RATES`](crate::SAMPLE_RATES).
    pub fn from_samples(samples: Arc<[f32]>, own_rate: u32, rate: u32) -> Result<Self, Error> {
        Self::from_reader("the samples", Box::new(memory::as_wav(samples, own_rate)), rate, Channels::Mix)
    }

    fn new(label: Label, input: Input, rate: u32, channels: Channels) -> Result<Self, Error> {
        let timeline = Timeline::open(input).map_err(|fault| label.error(fault))?;
        let route = match (channels, timeline.channels()) {
            (Channels::Split, _) | (Channels::Mix, 1) => Route::All,
            (Channels::Mix, channels) => Route::Mix(Downmix::new(timeline.rate(), channels)),
            (Channels::One(index), channels) if index < channels => Route::One(index),
            (Channels::One(index), channels) => {
                return Err(label.error(Fault::NoSuchChannel { index, channels }));
            }
        };
        let mut stream =
            Self { label, timeline, route, resampler: None, produced: 0, skip_until: 0, outcome: None };
        stream.set_rate(rate)?;
        Ok(stream)
    }

    /// Chooses another rate to deliver, such as the input's [own](Self::own_rate). Call it before reading.
    ///
    /// # Errors
    ///
    /// If `rate` is outside [`SAMPLE_RATES`](crate::SAMPLE_RATES).
    pub fn set_rate(&mut self, rate: u32) -> Result<(), Error> {
        check_rate(rate.into()).map_err(|fault| self.label.error(fault))?;
        self.resampler = Resampler::between(self.own_rate(), rate, self.channels());
        Ok(())
    }

    /// The number of channels in each block.
    pub fn channels(&self) -> usize {
        match self.route {
            Route::All => self.timeline.channels(),
            Route::One(_) | Route::Mix(_) => 1,
        }
    }

    /// The input's number of channels, before any are mixed or chosen.
    pub fn own_channels(&self) -> usize {
        self.timeline.channels()
    }

    /// The input's sample rate in hertz, before it is resampled.
    pub fn own_rate(&self) -> u32 {
        self.timeline.rate()
    }

    /// The length in seconds as the header claims it, which may be an estimate or plain wrong.
    pub fn duration(&self) -> Option<f64> {
        self.timeline.duration()
    }

    /// Moves forward so that the next block starts at output sample `position`.
    ///
    /// It seeks where that is possible and pays, and otherwise decodes and discards. A position
    /// that has already been delivered changes nothing; one past the end ends the stream.
    ///
    /// # Errors
    ///
    /// Damage met on the way is not returned here, but in its turn by [`next_block`](Self::next_block).
    pub fn skip_to(&mut self, position: u64) -> Result<(), Error> {
        self.skip_until = self.skip_until.max(position.min(MAX_POSITION));
        let (frame, produced) = match &self.resampler {
            Some(resampler) => resampler.restart_point(self.skip_until),
            None => (self.skip_until, self.skip_until),
        };
        if frame > self.timeline.position() {
            self.timeline.skip_to(frame);
            self.resampler.iter_mut().for_each(Resampler::restart);
            self.produced = produced;
        }
        Ok(())
    }

    /// The next block as `[channel][sample]`, never empty, or `None` at the end.
    ///
    /// # Errors
    ///
    /// If the recording is cut off or damaged. The error comes after everything that could be
    /// read, and the stream is then over.
    pub fn next_block(&mut self) -> Result<Option<Vec<Vec<f32>>>, Error> {
        while self.outcome.is_none() {
            let Some(mut block) = self.produce() else { break };
            let frames = block[0].len() as u64;
            let unwanted = self.skip_until.saturating_sub(self.produced);
            self.produced += frames;
            if unwanted < frames {
                for samples in &mut block {
                    samples.drain(..unwanted as usize);
                }
                return Ok(Some(block));
            }
        }
        self.outcome.replace(Ok(())).transpose().map(|_| None).map_err(|fault| self.label.error(fault))
    }

    fn produce(&mut self) -> Option<Block> {
        let mut block = match self.timeline.read() {
            Ok(Some(block)) => block,
            end => {
                self.outcome = Some(end.map(drop));
                return self.resampler.as_mut().map(Resampler::finish);
            }
        };
        let block = match &mut self.route {
            Route::All => block,
            Route::One(index) => vec![block.swap_remove(*index)],
            Route::Mix(downmix) => vec![downmix.mix(&block)],
        };
        Some(match &mut self.resampler {
            Some(resampler) => resampler.push(block),
            None => block,
        })
    }
}
