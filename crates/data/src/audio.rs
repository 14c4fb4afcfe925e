//! The audio behind an utterance: files, or the output of a command.

use std::process::{Child, Command, ExitStatus, Stdio};

use otolith_audio::{AudioStream, Channels, JoinedStream};

use crate::{AudioSource, Error, Span, Utterance};

/// How far past the end of its recording a span may claim to go, in seconds. This is Kaldi's allowance.
pub(crate) const MAX_OVERSHOOT: f64 = 0.5;

/// Reads an utterance as mono samples at `rate` hertz. In a file, it seeks to the span.
///
/// If the audio is a command, **this runs it**. [`check()`](crate::check()) lets such an utterance through
/// only if commands are allowed; one that comes straight from [`load`](crate::load) is unvetted.
///
/// # Errors
///
/// If the audio cannot be read, lacks the channel, or ends more than half a second before the span does.
pub fn read_samples(utterance: &Utterance, rate: u32) -> Result<Vec<f32>, Error> {
    Ok(read(utterance, rate, Channels::Mix)?.swap_remove(0))
}

/// Like [`read_samples`], but as `[channel][sample]`: every channel, or the one that the utterance names.
///
/// # Errors
///
/// As for [`read_samples`].
pub fn read_channels(utterance: &Utterance, rate: u32) -> Result<Vec<Vec<f32>>, Error> {
    read(utterance, rate, Channels::Split)
}

fn read(utterance: &Utterance, rate: u32, unless_named: Channels) -> Result<Vec<Vec<f32>>, Error> {
    let span = utterance.span.unwrap_or(Span::WHOLE);
    let position = |seconds: f64| (seconds * f64::from(rate)).round() as usize;
    let wanted = span.end.map_or(usize::MAX, |end| position(end).saturating_sub(position(span.start)));

    let audio =
        OpenAudio::open(&utterance.audio, rate, utterance.channel.map_or(unless_named, Channels::One))?;
    let mut channels = vec![Vec::new(); audio.stream.channels()];
    audio.read_from(position(span.start) as u64, |block| {
        for (samples, more) in channels.iter_mut().zip(block) {
            samples.extend(more.iter().take(wanted - samples.len()));
        }
        channels[0].len() < wanted
    })?;

    let length = channels[0].len();
    let starts_late = length == 0 && span.start > 0.0 && wanted > 0;
    let ends_late = span.end.is_some() && wanted - length > position(MAX_OVERSHOOT);
    if starts_late || ends_late {
        return Err(Error::PastTheEnd { id: utterance.id.clone(), span, audio: utterance.audio.clone() });
    }
    Ok(channels)
}

/// A recording that is being read. Dropping it stops its command, if it has one.
pub struct OpenAudio {
    /// The samples.
    pub stream: JoinedStream,
    command: Option<Running>,
}

impl OpenAudio {
    /// Opens files, or **runs a command**, to deliver `channels` at `rate` hertz.
    ///
    /// # Errors
    ///
    /// If the command cannot start or fails at once, or the header does not describe audio.
    pub fn open(source: &AudioSource, rate: u32, channels: Channels) -> Result<Self, Error> {
        let (line, directory) = match source {
            AudioSource::File(path) => return Ok(AudioStream::open(path, rate, channels)?.into()),
            AudioSource::Files(paths) => {
                return Ok(Self { stream: JoinedStream::open(paths, rate, channels)?, command: None });
            }
            AudioSource::Command { command, directory } => (command, directory),
        };
        let (shell, flag) = if cfg!(windows) { ("cmd", "/C") } else { ("sh", "-c") };
        let mut process = Command::new(shell);
        process.args([flag, line]).current_dir(directory).stdin(Stdio::null()).stdout(Stdio::piped());
        let mut child = process.spawn().map_err(|cause| Error::CannotRun { command: line.clone(), cause })?;
        let output = Box::new(child.stdout.take().expect("the output is piped"));
        let running = Running { child, line: line.clone() };
        match AudioStream::from_reader(&source.to_string(), output, rate, channels) {
            Ok(stream) => Ok(Self { stream: stream.into(), command: Some(running) }),
            Err(error @ otolith_audio::Error::Empty { .. }) => running.wait().and(Err(error.into())),
            Err(error) => Err(error.into()),
        }
    }

    /// Call at the end of the stream.
    ///
    /// # Errors
    ///
    /// If the command failed, since it may not have given all of the audio.
    pub fn finish(self) -> Result<(), Error> {
        drop(self.stream);
        self.command.map_or(Ok(()), Running::wait)
    }

    /// Hands `[channel][sample]` to `wants_more`, block by block from sample `start`, until it declines.
    pub(crate) fn read_from(
        mut self,
        start: u64,
        mut wants_more: impl FnMut(&[Vec<f32>]) -> bool,
    ) -> Result<(), Error> {
        self.stream.skip_to(start)?;
        loop {
            match self.stream.next_block() {
                Ok(Some(block)) if wants_more(&block) => {}
                Ok(Some(_)) => return Ok(self.stream.stop()?),
                Ok(None) => return self.finish(),
                // A command's failure explains why its output is cut off.
                Err(error) => return self.finish().and(Err(error.into())),
            }
        }
    }
}

impl From<AudioStream> for OpenAudio {
    fn from(stream: AudioStream) -> Self {
        Self { stream: stream.into(), command: None }
    }
}

/// A command, which is stopped if its output is no longer wanted.
struct Running {
    child: Child,
    line: String,
}

impl Running {
    fn wait(mut self) -> Result<(), Error> {
        match self.child.wait() {
            Ok(status) if status.success() || is_broken_pipe(status) => Ok(()),
            Ok(status) => Err(Error::CommandFailed { command: self.line.clone(), status }),
            Err(cause) => Err(Error::CannotRun { command: self.line.clone(), cause }),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Both fail only if it has already ended.
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// Whether a command had more to write than the audio's header promised.
fn is_broken_pipe(status: ExitStatus) -> bool {
    const SIGPIPE: i32 = 13;
    // A shell may become its last command, and then gets the signal itself.
    #[cfg(unix)]
    if std::os::unix::process::ExitStatusExt::signal(&status) == Some(SIGPIPE) {
        return true;
    }
    status.code() == Some(128 + SIGPIPE)
}
