//! Writes 16-bit WAV and FLAC block by block, in constant memory.

use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::path::Path;

use flacenc::bitsink::ByteSink;
use flacenc::component::{BitRepr, Stream, StreamInfo};
use flacenc::config::Encoder;
use flacenc::error::{Verified, Verify};
use flacenc::source::{Context, Fill, FrameBuf};

use crate::limits::{MAX_CHANNELS, SAMPLE_RATES};

/// What speech tools expect. With 24, flacenc can also blow a loud block up to many megabytes.
const BITS: u16 = 16;
/// WAV counts its bytes, those of the header too, in 32 bits.
const MAX_WAV_BYTES: u64 = u32::MAX as u64 - 128;
/// Frames in each of FLAC's blocks but the last.
const FLAC_BLOCK: usize = 4096;
/// The encoder's limit; the format allows more.
const MAX_FLAC_RATE: u32 = 96_000;

/// A kind of file that can be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AudioFormat {
    /// Uncompressed, up to 4 GB.
    Wav,
    /// Lossless, with up to 8 channels.
    Flac,
}

impl AudioFormat {
    /// The format that a file's extension names, in any letter case.
    pub fn of_path(path: &Path) -> Option<Self> {
        let extension = path.extension()?;
        [Self::Wav, Self::Flac].into_iter().find(|format| extension.eq_ignore_ascii_case(format.extension()))
    }

    /// Without the dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Wav => "wav",
            Self::Flac => "flac",
        }
    }

    fn max_channels(self) -> usize {
        match self {
            Self::Wav => MAX_CHANNELS,
            Self::Flac => flacenc::constant::MAX_CHANNELS,
        }
    }

    fn max_rate(self) -> u32 {
        match self {
            Self::Wav => *SAMPLE_RATES.end(),
            Self::Flac => MAX_FLAC_RATE,
        }
    }
}

/// The layout of a file to write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AudioSpec {
    /// The kind of file.
    pub format: AudioFormat,
    /// In hertz.
    pub rate: u32,
    /// How many channels each block has.
    pub channels: usize,
}

impl AudioSpec {
    /// Whether the format can hold such audio, for callers that want to know before they compute it.
    ///
    /// # Errors
    ///
    /// If the rate or the number of channels is outside the format's limits.
    pub fn check(&self) -> io::Result<()> {
        let Self { format, rate, channels } = *self;
        let name = format.extension().to_uppercase();
        let remedy = if format == AudioFormat::Flac { "; use --format wav" } else { "" };
        let (min_rate, max_rate) = (*SAMPLE_RATES.start(), format.max_rate());
        let problem = if !(1..=format.max_channels()).contains(&channels) {
            format!("{name} holds 1 to {} channels, not {channels}{remedy}", format.max_channels())
        } else if !(min_rate..=max_rate).contains(&rate) {
            format!("{name} is written at {min_rate} to {max_rate} Hz, not {rate}{remedy}")
        } else {
            return Ok(());
        };
        Err(io::Error::new(io::ErrorKind::InvalidInput, problem))
    }
}

/// Writes a recording of any length. It buffers its output, and the caller names the file in errors.
///
/// ```
/// use otolith_audio::{AudioFormat, AudioSpec, AudioWriter};
///
/// let spec = AudioSpec { format: AudioFormat::Flac, rate: 16_000, channels: 2 };
/// let mut file = std::io::Cursor::new(Vec::new());
/// let mut writer = AudioWriter::new(&mut file, spec)?;
/// writer.write(&[[0.25; 160], [-0.25; 160]])?;
/// writer.finish()?;
/// assert!(file.get_ref().starts_with(b"fLaC"));
/// # Ok::<(), std::io::Error>(())
/// ```
pub struct AudioWriter<W: Write + Seek> {
    spec: AudioSpec,
    frames: u64,
    encoder: Encoding<BufWriter<W>>,
}

enum Encoding<W: Write + Seek> {
    Wav(hound::WavWriter<W>),
    Flac(Box<Flac<W>>),
}

impl<W: Write + Seek> AudioWriter<W> {
    /// Starts a file in `sink`, which is empty.
    ///
    /// # Errors
    ///
    /// If [`AudioSpec::check`] or the sink fails.
    pub fn new(sink: W, spec: AudioSpec) -> io::Result<Self> {
        spec.check()?;
        let sink = BufWriter::with_capacity(1 << 16, sink);
        let encoder = match spec.format {
            AudioFormat::Wav => {
                let spec = hound::WavSpec {
                    channels: spec.channels as u16,
                    sample_rate: spec.rate,
                    bits_per_sample: BITS,
                    sample_format: hound::SampleFormat::Int,
                };
                Encoding::Wav(hound::WavWriter::new(sink, spec).map_err(wav_error)?)
            }
            AudioFormat::Flac => Encoding::Flac(Box::new(Flac::new(sink, spec)?)),
        };
        Ok(Self { spec, frames: 0, encoder })
    }

    /// Adds `[channel][frame]`. Samples are rounded, and those outside -1 to 1 are clipped.
    ///
    /// # Errors
    ///
    /// If the block does not have the file's channels, all of one length, if a WAV file would pass
    /// 4 GB, or if the sink fails.
    pub fn write(&mut self, block: &[impl AsRef<[f32]>]) -> io::Result<()> {
        let AudioSpec { channels, rate, .. } = self.spec;
        if block.len() != channels || block.iter().any(|c| c.as_ref().len() != block[0].as_ref().len()) {
            let problem = format!("a block needs {channels} channel(s) of one length");
            return Err(io::Error::new(io::ErrorKind::InvalidInput, problem));
        }
        let frames = block[0].as_ref().len();
        self.frames += frames as u64;
        let round = |sample: f32| (sample * 32768.0).round_ties_even() as i16;
        let mut samples = (0..frames).flat_map(|frame| block.iter().map(move |c| round(c.as_ref()[frame])));
        match &mut self.encoder {
            Encoding::Wav(wav) => {
                let room = MAX_WAV_BYTES / (channels as u64 * u64::from(BITS) / 8);
                if self.frames > room {
                    let hours = room as f64 / f64::from(rate) / 3600.0;
                    let problem = format!(
                        "WAV holds 4 GB, which is {hours:.1} hours of this audio; write a .flac file instead"
                    );
                    return Err(io::Error::new(io::ErrorKind::FileTooLarge, problem));
                }
                samples.try_for_each(|sample| wav.write_sample(sample)).map_err(wav_error)
            }
            Encoding::Flac(flac) => samples.try_for_each(|sample| flac.push(sample.into())),
        }
    }

    /// Completes the header and flushes. Without this, the file is not whole.
    ///
    /// # Errors
    ///
    /// If the sink fails.
    pub fn finish(self) -> io::Result<()> {
        match self.encoder {
            Encoding::Wav(wav) => wav.finalize().map_err(wav_error),
            Encoding::Flac(flac) => flac.finish(),
        }
    }
}

fn wav_error(error: hound::Error) -> io::Error {
    match error {
        hound::Error::IoError(error) => error,
        other => io::Error::other(other),
    }
}

/// flacenc's own loop keeps the whole stream in memory, so this one writes each block as it fills.
struct Flac<W> {
    sink: W,
    config: Verified<Encoder>,
    info: StreamInfo,
    /// `[frame, channel]`, short of a block.
    waiting: Vec<i32>,
    /// The block to encode, and the count and checksum of all so far.
    input: (FrameBuf, Context),
}

impl<W: Write + Seek> Flac<W> {
    fn new(sink: W, AudioSpec { rate, channels, .. }: AudioSpec) -> io::Result<Self> {
        let config = Encoder::default().into_verified().map_err(|(_, error)| flac_error(error))?;
        let info = StreamInfo::new(rate as usize, channels, BITS.into()).map_err(flac_error)?;
        let block = FrameBuf::with_size(channels, FLAC_BLOCK).map_err(flac_error)?;
        let input = (block, Context::new(BITS.into(), channels));
        let mut flac = Self { sink, config, info, waiting: Vec::new(), input };
        flac.put(&Stream::with_stream_info(flac.info.clone()))?;
        Ok(flac)
    }

    fn push(&mut self, sample: i32) -> io::Result<()> {
        self.waiting.push(sample);
        if self.waiting.len() == FLAC_BLOCK * self.info.channels() { self.encode() } else { Ok(()) }
    }

    fn encode(&mut self) -> io::Result<()> {
        let number = self.input.1.total_samples() / FLAC_BLOCK;
        self.input.fill_interleaved(&self.waiting).map_err(flac_error)?;
        self.waiting.clear();
        let frame = flacenc::encode_fixed_size_frame(&self.config, &self.input.0, number, &self.info)
            .map_err(flac_error)?;
        self.info.update_frame_info(&frame);
        self.put(&frame)
    }

    fn finish(mut self) -> io::Result<()> {
        if !self.waiting.is_empty() {
            self.encode()?;
        }
        // The short last block does not count: unequal sizes would declare a stream of varying blocks.
        self.info.set_block_sizes(FLAC_BLOCK, FLAC_BLOCK).map_err(flac_error)?;
        self.info.set_md5_digest(&self.input.1.md5_digest());
        self.sink.seek(SeekFrom::Start(0))?;
        self.put(&Stream::with_stream_info(self.info.clone()))?;
        self.sink.flush()
    }

    fn put(&mut self, part: &impl BitRepr) -> io::Result<()> {
        let mut bytes = ByteSink::new();
        part.write(&mut bytes).map_err(flac_error)?;
        self.sink.write_all(bytes.as_slice())
    }
}

fn flac_error(error: impl ToString) -> io::Error {
    io::Error::other(error.to_string())
}
