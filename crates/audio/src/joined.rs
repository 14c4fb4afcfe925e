//! Several files as the channels of one recording, as when each microphone has its own.

use std::path::PathBuf;

use crate::downmix::Downmix;
use crate::error::{Error, Fault, Label};
use crate::limits::check_channels;
use crate::{AudioStream, Block, Channels};

/// One or more [`AudioStream`]s side by side, with the same methods as one.
pub struct JoinedStream(Inner);

enum Inner {
    One(Box<AudioStream>),
    Several(Several),
}

struct Several {
    members: Vec<Member>,
    rate: u32,
    downmix: Option<Downmix>,
    /// The sample that the next block starts at.
    position: u64,
    /// The first thing that went wrong with a file. It waits here until the others have been delivered.
    error: Option<Error>,
}

struct Member {
    label: Label,
    stream: AudioStream,
    /// What is decoded but not yet delivered.
    waiting: Block,
    /// The position at which it ran out.
    end: Option<u64>,
}

impl JoinedStream {
    /// How many seconds before the others a file may end, and not count as cut off.
    pub const MAX_SHORTFALL: f64 = 0.5;

    /// Opens files whose channels, in order, are those of one recording, to be delivered at `rate` hertz.
    ///
    /// # Errors
    ///
    /// As for [`AudioStream::open`], or if there are no files.
    pub fn open(paths: &[PathBuf], rate: u32, channels: Channels) -> Result<Self, Error> {
        let open = |path: &PathBuf| AudioStream::open(path, rate, Channels::Split);
        let streams = paths.iter().map(open).collect::<Result<Vec<_>, _>>()?;
        let names: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
        let label = Label::of_reader(&names.join(" + "));
        let total = check_channels(streams.iter().map(|stream| stream.channels() as u64).sum())
            .map_err(|fault| label.error(fault))?;

        if let Channels::One(index) = channels {
            let mut rest = index;
            for (path, stream) in paths.iter().zip(streams) {
                match rest.checked_sub(stream.channels()) {
                    Some(later) => rest = later,
                    None if stream.channels() == 1 => return Ok(stream.into()),
                    None => return Ok(AudioStream::open(path, rate, Channels::One(rest))?.into()),
                }
            }
            return Err(label.error(Fault::NoSuchChannel { index, channels: total }));
        }
        let member = |(path, stream): (&PathBuf, AudioStream)| Member {
            label: Label::of_path(path),
            waiting: vec![Vec::new(); stream.channels()],
            stream,
            end: None,
        };
        Ok(Self(Inner::Several(Several {
            members: paths.iter().zip(streams).map(member).collect(),
            rate,
            downmix: (channels == Channels::Mix).then(|| Downmix::new(rate, total)),
            position: 0,
            error: None,
        })))
    }

    /// The number of channels in each block.
    pub fn channels(&self) -> usize {
        match &self.0 {
            Inner::Several(Several { downmix: Some(_), .. }) => 1,
            _ => self.streams().map(AudioStream::channels).sum(),
        }
    }

    /// The number of channels in the inputs that are read, before they are mixed.
    pub fn own_channels(&self) -> usize {
        self.streams().map(AudioStream::own_channels).sum()
    }

    /// See [`AudioStream::set_rate`].
    ///
    /// # Errors
    ///
    /// As there.
    pub fn set_rate(&mut self, rate: u32) -> Result<(), Error> {
        let channels = self.own_channels();
        match &mut self.0 {
            Inner::One(stream) => stream.set_rate(rate),
            Inner::Several(several) => {
                several.members.iter_mut().try_for_each(|member| member.stream.set_rate(rate))?;
                several.rate = rate;
                several.downmix.iter_mut().for_each(|downmix| *downmix = Downmix::new(rate, channels));
                Ok(())
            }
        }
    }

    /// The lowest sample rate of the inputs in hertz, before they are resampled.
    pub fn own_rate(&self) -> u32 {
        self.streams().map(AudioStream::own_rate).min().expect("there is a stream")
    }

    /// The longest length in seconds that a header claims, if each claims one.
    pub fn duration(&self) -> Option<f64> {
        self.streams().try_fold(0.0, |longest: f64, stream| Some(longest.max(stream.duration()?)))
    }

    /// See [`AudioStream::skip_to`].
    ///
    /// # Errors
    ///
    /// As there.
    pub fn skip_to(&mut self, position: u64) -> Result<(), Error> {
        match &mut self.0 {
            Inner::One(stream) => stream.skip_to(position),
            Inner::Several(several) => several.skip_to(position),
        }
    }

    /// See [`AudioStream::next_block`].
    ///
    /// # Errors
    ///
    /// As there. Silence stands in for a file that fails or [ends early](Self::MAX_SHORTFALL), and its error
    /// comes after the end of the others.
    pub fn next_block(&mut self) -> Result<Option<Vec<Vec<f32>>>, Error> {
        match &mut self.0 {
            Inner::One(stream) => stream.next_block(),
            Inner::Several(several) => {
                several.next_block().map_or_else(|| self.stop().map(|()| None), |block| Ok(Some(block)))
            }
        }
    }

    /// Call when the rest is not wanted.
    ///
    /// # Errors
    ///
    /// If silence has stood in for a file.
    pub fn stop(&mut self) -> Result<(), Error> {
        match &mut self.0 {
            Inner::One(_) => Ok(()),
            Inner::Several(several) => several.error.take().map_or(Ok(()), Err),
        }
    }

    fn streams(&self) -> impl Iterator<Item = &AudioStream> {
        let (one, members) = match &self.0 {
            Inner::One(stream) => (Some(&**stream), &[][..]),
            Inner::Several(several) => (None, &several.members[..]),
        };
        one.into_iter().chain(members.iter().map(|member| &member.stream))
    }
}

impl From<AudioStream> for JoinedStream {
    fn from(stream: AudioStream) -> Self {
        Self(Inner::One(Box::new(stream)))
    }
}

impl Several {
    fn skip_to(&mut self, position: u64) -> Result<(), Error> {
        let skipped = position.saturating_sub(self.position);
        self.position += skipped;
        for Member { stream, waiting, .. } in &mut self.members {
            for samples in waiting {
                samples.drain(..skipped.min(samples.len() as u64) as usize);
            }
            stream.skip_to(position)?;
        }
        Ok(())
    }

    fn next_block(&mut self) -> Option<Block> {
        for member in self.members.iter_mut().filter(|member| member.waiting[0].is_empty()) {
            let block = member.stream.next_block().unwrap_or_else(|error| {
                self.error.get_or_insert(error);
                None
            });
            match block {
                Some(block) => member.waiting = block,
                None => member.end = member.end.or(Some(self.position)),
            }
        }
        let lengths = self.members.iter().map(|member| member.waiting[0].len());
        let length = lengths.filter(|&length| length > 0).min()?;
        self.position += length as u64;
        self.error = self.error.take().or_else(|| self.check_ends().err());

        let take = |samples: &mut Vec<f32>| match samples.is_empty() {
            true => vec![0.0; length],
            false => samples.drain(..length).collect(),
        };
        let block: Block = self.members.iter_mut().flat_map(|member| &mut member.waiting).map(take).collect();
        Some(match &mut self.downmix {
            Some(downmix) => vec![downmix.mix(&block)],
            None => block,
        })
    }

    fn check_ends(&self) -> Result<(), Error> {
        let seconds = |position: u64| position as f64 / f64::from(self.rate);
        for member in &self.members {
            let Some(end) = member.end.map(seconds) else { continue };
            // After a skip, only the header says where it ended.
            let readable = member.stream.duration().map_or(end, |claimed| claimed.min(end));
            if seconds(self.position) - readable > JoinedStream::MAX_SHORTFALL {
                let expected = self.members.iter().filter_map(|other| other.stream.duration());
                let expected = expected.reduce(f64::max).filter(|&longest| longest > readable);
                return Err(member.label.error(Fault::CutOff { readable, expected }));
            }
        }
        Ok(())
    }
}
