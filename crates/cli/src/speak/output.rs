//! Where the audio goes: to a file that appears whole, or down a pipe as it is made.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use otolith_audio::{AudioFormat, AudioSpec, AudioWriter};

use crate::console::UsageError;
use crate::file::{OutputFile, cannot_write, is_stream};
use crate::protected::Protected;

/// Takes the next samples.
pub type Sink<'a> = &'a mut dyn FnMut(&[f32]) -> Result<()>;

pub struct Output<'a> {
    path: &'a Path,
    format: AudioFormat,
    file: OutputFile,
}

impl<'a> Output<'a> {
    /// Fails now if the audio could not be written later.
    pub fn open(path: &'a Path, asked: Option<AudioFormat>, inputs: &[PathBuf]) -> Result<Self> {
        let is_stdout = path == Path::new("-");
        let is_stream = is_stdout || is_stream(path);
        let refuse = |problem: &str| UsageError(format!("--output {}: {problem}", path.display()));
        let format = match (AudioFormat::of_path(path), asked) {
            (Some(named), Some(asked)) if named != asked => {
                bail!(refuse("--format names another kind of audio; leave it out"))
            }
            (Some(format), _) | (_, Some(format)) => format,
            (None, None) if is_stream => AudioFormat::Wav,
            (None, None) => bail!(refuse("name a .wav or .flac file, or give --format")),
        };
        if is_stream && format == AudioFormat::Flac {
            bail!(refuse("a pipe takes only WAV; write FLAC to a file"));
        }
        if is_stdout && io::stdout().is_terminal() {
            bail!(refuse("standard output is a terminal; pipe it to a player, or name a file"));
        }
        Protected::new(inputs, &[]).check(path)?;
        let file = if is_stdout { Ok(OutputFile::stdout()) } else { OutputFile::create(path) };
        Ok(Self { path, format, file: file.with_context(|| cannot_write(path))? })
    }

    /// Writes what `speak` passes to its sink.
    pub fn write(mut self, rate: u32, speak: impl FnOnce(Sink) -> Result<()>) -> Result<()> {
        let context = || cannot_write(self.path);
        match &mut self.file {
            OutputFile::Staged { draft, .. } => {
                let spec = AudioSpec { format: self.format, rate, channels: 1 };
                let mut writer = AudioWriter::<&mut File>::new(draft, spec).with_context(context)?;
                speak(&mut |samples| writer.write(&[samples]).with_context(context))?;
                writer.finish().with_context(context)?;
            }
            OutputFile::Stream(stream) => {
                let mut bytes = endless_header(rate);
                speak(&mut |samples| {
                    let round = |sample: &f32| (sample * 32768.0).round_ties_even() as i16;
                    bytes.extend(samples.iter().map(round).flat_map(i16::to_le_bytes));
                    stream
                        .write_all(&std::mem::take(&mut bytes))
                        .and_then(|()| stream.flush())
                        .with_context(context)
                })?;
            }
        }
        self.file.commit().with_context(context)
    }
}

/// It claims the greatest length, which players take to mean "until the end".
fn endless_header(sample_rate: u32) -> Vec<u8> {
    let sample_format = hound::SampleFormat::Int;
    hound::WavSpec { channels: 1, sample_rate, bits_per_sample: 16, sample_format }
        .into_header_for_infinite_file()
}
