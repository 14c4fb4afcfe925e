//! Opens a recording's audio, wherever it comes from.

use std::process::{Child, Command, ExitStatus, Stdio};

use otolith_audio::{AudioStream, Channels};

use crate::input::Source;

pub(super) type Error = Box<dyn std::error::Error + Send + Sync>;

/// Audio being read, at the model's rate.
pub(super) struct Audio {
    pub stream: AudioStream,
    command: Option<Running>,
}

/// A command, which is stopped if its output is no longer wanted.
struct Running {
    child: Child,
    line: String,
}

impl Audio {
    pub fn open(source: &Source, rate: u32, channels: Channels) -> Result<Self, Error> {
        let stream = match source {
            Source::File(path) => AudioStream::open(path, rate, channels),
            Source::Stdin => {
                AudioStream::from_reader("standard input", Box::new(std::io::stdin()), rate, channels)
            }
            Source::Samples { samples, rate: own } => AudioStream::from_samples(samples.clone(), *own, rate),
            Source::Command { command, directory } => {
                let (shell, flag) = if cfg!(windows) { ("cmd", "/C") } else { ("sh", "-c") };
                let mut process = Command::new(shell);
                process
                    .args([flag, command])
                    .current_dir(directory)
                    .stdin(Stdio::null())
                    .stdout(Stdio::piped());
                let mut child =
                    process.spawn().map_err(|error| format!("cannot run `{command}`: {error}"))?;
                let output = Box::new(child.stdout.take().expect("the output is piped"));
                let running = Running { child, line: command.clone() };
                return match AudioStream::from_reader(
                    &format!("the output of `{command}`"),
                    output,
                    rate,
                    channels,
                ) {
                    Ok(stream) => Ok(Self { stream, command: Some(running) }),
                    Err(error @ otolith_audio::Error::Empty { .. }) => running.wait().and(Err(error.into())),
                    Err(error) => Err(error.into()),
                };
            }
        };
        Ok(Self { stream: stream?, command: None })
    }

    /// Call at the end of the stream: a command that failed part-way has not given all of the audio.
    pub fn finish(self) -> Result<(), Error> {
        drop(self.stream);
        self.command.map_or(Ok(()), Running::wait)
    }
}

impl Running {
    fn wait(mut self) -> Result<(), Error> {
        let status = self.child.wait()?;
        if status.success() || is_broken_pipe(status) {
            return Ok(());
        }
        Err(format!("`{}` failed ({status})", self.line).into())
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

impl Drop for Running {
    fn drop(&mut self) {
        // Both fail only if it has already ended.
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
