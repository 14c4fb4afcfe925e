//! Opens a recording's audio, wherever it comes from.

use std::io;
use std::ops::{Deref, DerefMut};

use otolith_audio::{AudioStream, Channels};
use otolith_data::{AudioSource, OpenAudio};

use crate::input::Source;

pub(crate) type Error = Box<dyn std::error::Error + Send + Sync>;

/// Audio being read, at the model's rate.
pub(crate) struct Audio(OpenAudio);

impl Audio {
    pub fn open(source: &Source, rate: u32, channels: Channels) -> Result<Self, Error> {
        Ok(Self(match source.clone() {
            Source::File(path) => AudioStream::open(&path, rate, channels)?.into(),
            Source::Files(paths) => OpenAudio::open(&AudioSource::Files(paths), rate, channels)?,
            Source::Stdin => {
                AudioStream::from_reader("standard input", Box::new(io::stdin()), rate, channels)?.into()
            }
            Source::Samples { samples, rate: own } => AudioStream::from_samples(samples, own, rate)?.into(),
            Source::Command { command, directory } => {
                OpenAudio::open(&AudioSource::Command { command, directory }, rate, channels)?
            }
        }))
    }

    /// Call at the end of the stream: a command that failed part-way has not given all of the audio.
    pub fn finish(self) -> Result<(), Error> {
        Ok(self.0.finish()?)
    }
}

impl Deref for Audio {
    type Target = OpenAudio;

    fn deref(&self) -> &OpenAudio {
        &self.0
    }
}

impl DerefMut for Audio {
    fn deref_mut(&mut self) -> &mut OpenAudio {
        &mut self.0
    }
}
