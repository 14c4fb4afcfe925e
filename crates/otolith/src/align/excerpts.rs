//! Reads stretches of a recording again, in one pass if they are asked for roughly in order.

use std::ops::Range;

use otolith_audio::Channels;

use super::batch::Hearing;
use crate::input::Source;
use crate::pipeline::source::{Audio, Error};

/// The seconds that are kept before the last stretch, as the next may overlap it.
const HISTORY: u64 = 10;

/// Reads from one part after another.
pub(super) struct Rereader<'a> {
    rate: u32,
    /// The id and the channel of the recording that was last read, where the next stretch most likely is.
    excerpts: Option<((&'a str, Option<usize>), Excerpts)>,
}

impl<'a> Rereader<'a> {
    pub fn new(rate: u32) -> Self {
        Self { rate, excerpts: None }
    }

    /// Stretches of a part's recording, end to end.
    pub fn read(&mut self, hearing: &Hearing<'a>, spans: &[Range<f64>]) -> Result<Vec<f32>, Error> {
        let (recording, channel) = (hearing.recording, hearing.part.channel);
        let wanted = (&recording.id[..], channel);
        let mut excerpts = match self.excerpts.take() {
            Some((open, excerpts)) if open == wanted => excerpts,
            _ => Excerpts::open(&recording.source, channel, self.rate)?,
        };
        let pieces = spans.iter().map(|span| excerpts.read(span)).collect::<Result<Vec<_>, _>>()?;
        self.excerpts = Some((wanted, excerpts));
        Ok(pieces.concat())
    }
}

pub(super) struct Excerpts {
    source: Source,
    /// Counted from zero; `None` mixes them.
    channel: Option<usize>,
    rate: u32,
    audio: Audio,
    /// The latest samples, and the position of the first of them.
    held: Vec<f32>,
    position: u64,
}

impl Excerpts {
    pub fn open(source: &Source, channel: Option<usize>, rate: u32) -> Result<Self, Error> {
        let audio = Audio::open(source, rate, channel.map_or(Channels::Mix, |_| Channels::Split))?;
        Ok(Self { source: source.clone(), channel, rate, audio, held: Vec::new(), position: 0 })
    }

    /// The samples of so many seconds of the recording, with silence for any that it lacks.
    pub fn read(&mut self, span: &Range<f64>) -> Result<Vec<f32>, Error> {
        let [start, end] = [span.start, span.end].map(|at| (at * f64::from(self.rate)).round() as u64);
        if start < self.position {
            *self = Self::open(&self.source, self.channel, self.rate)?;
        }
        let kept = self.position.max(start.saturating_sub(HISTORY * u64::from(self.rate)));
        if kept > self.held_end() {
            self.held.clear();
            self.audio.stream.skip_to(kept)?;
        } else {
            self.held.drain(..(kept - self.position) as usize);
        }
        self.position = kept;
        // Any damage was reported when the recording was first heard.
        while self.held_end() < end
            && let Ok(Some(block)) = self.audio.stream.next_block()
        {
            self.held.extend(block.get(self.channel.unwrap_or(0)).unwrap_or(&block[0]));
        }
        let samples =
            self.held.iter().copied().skip((start - self.position) as usize).chain(std::iter::repeat(0.0));
        Ok(samples.take(end.saturating_sub(start) as usize).collect())
    }

    fn held_end(&self) -> u64 {
        self.position + self.held.len() as u64
    }
}
