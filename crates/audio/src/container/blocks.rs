//! PCM and ADPCM data: blocks of one size, back to back.

use std::io::{Seek, SeekFrom};

use symphonia::core::audio::Channels;
use symphonia::core::codecs::audio::{AudioCodecId, AudioCodecParameters, well_known as id};
use symphonia::core::io::{MediaSource, ReadBytes};

use super::{Demuxer, Packet, Timing, Track};
use crate::codec::Codec;
use crate::error::Fault;
use crate::input::{self, Input};

const PACKET_BYTES: u64 = 16 * 1024;

/// How one uncompressed sample is stored.
#[derive(Clone, Copy)]
pub(super) enum Pcm {
    Signed,
    Unsigned,
    Float,
    MuLaw,
    ALaw,
}

#[derive(Clone, Copy)]
pub(super) enum ByteOrder {
    Little,
    Big,
}

/// The shape of the data. The rate and the channels are within the limits, and no size is 0.
pub(super) struct Layout {
    pub codec: AudioCodecId,
    pub rate: u32,
    pub channels: usize,
    pub block_bytes: u64,
    pub block_frames: u64,
}

impl Layout {
    pub fn pcm(kind: Pcm, bytes: u64, order: ByteOrder, rate: u32, channels: usize) -> Result<Self, Fault> {
        let (little, big) = match (kind, bytes) {
            (Pcm::MuLaw, _) => return Ok(Self::of_samples(id::CODEC_ID_PCM_MULAW, 1, rate, channels)),
            (Pcm::ALaw, _) => return Ok(Self::of_samples(id::CODEC_ID_PCM_ALAW, 1, rate, channels)),
            (Pcm::Unsigned, 1) => (id::CODEC_ID_PCM_U8, id::CODEC_ID_PCM_U8),
            (Pcm::Signed, 1) => (id::CODEC_ID_PCM_S8, id::CODEC_ID_PCM_S8),
            (Pcm::Signed, 2) => (id::CODEC_ID_PCM_S16LE, id::CODEC_ID_PCM_S16BE),
            (Pcm::Signed, 3) => (id::CODEC_ID_PCM_S24LE, id::CODEC_ID_PCM_S24BE),
            (Pcm::Signed, 4) => (id::CODEC_ID_PCM_S32LE, id::CODEC_ID_PCM_S32BE),
            (Pcm::Float, 4) => (id::CODEC_ID_PCM_F32LE, id::CODEC_ID_PCM_F32BE),
            (Pcm::Float, 8) => (id::CODEC_ID_PCM_F64LE, id::CODEC_ID_PCM_F64BE),
            _ => return Err(Fault::Unsupported(format!("PCM with {bytes} bytes per sample"))),
        };
        let codec = match order {
            ByteOrder::Little => little,
            ByteOrder::Big => big,
        };
        Ok(Self::of_samples(codec, bytes, rate, channels))
    }

    pub fn quicktime_adpcm(rate: u32, channels: usize) -> Self {
        Self { block_frames: 64, ..Self::of_samples(id::CODEC_ID_ADPCM_IMA_QT, 34, rate, channels) }
    }

    fn of_samples(codec: AudioCodecId, bytes: u64, rate: u32, channels: usize) -> Self {
        Self { codec, rate, channels, block_bytes: bytes * channels as u64, block_frames: 1 }
    }

    /// The frames in `bytes` of data, counting a share of a short last ADPCM block.
    pub fn frames_in(&self, bytes: u64) -> u64 {
        let whole = (bytes / self.block_bytes).saturating_mul(self.block_frames);
        whole.saturating_add(bytes % self.block_bytes * self.block_frames / self.block_bytes)
    }

    fn blocks_per_packet(&self) -> u64 {
        // A bad ADPCM block silences its whole packet, so it travels alone.
        if self.block_frames > 1 { 1 } else { PACKET_BYTES.div_ceil(self.block_bytes) }
    }
}

/// Whether a 32-bit size is what a program writes when it cannot go back to put in the real one.
pub(super) fn is_placeholder(size: u32) -> bool {
    // Zero, all ones, or about 2 GiB rounded to whole blocks (sox, arecord, GStreamer).
    matches!(size, 0 | 0x7eff_0000..=0x7f01_0000 | 0x7fff_0000..=0x8000_0024 | 0xffff_ff00..)
}

/// Reads from the position of `input`, for `length` bytes or else to the end.
pub(super) fn open(input: Input, layout: Layout, length: Option<u64>) -> Result<Track, Fault> {
    let mut parameters = AudioCodecParameters::new();
    parameters
        .for_codec(layout.codec)
        .with_sample_rate(layout.rate)
        .with_channels(Channels::Discrete(layout.channels as u16))
        .with_frames_per_block(layout.block_frames)
        .with_max_frames_per_packet(layout.blocks_per_packet() * layout.block_frames);
    let start = input.pos();
    let present = input.byte_len().map(|total| total.saturating_sub(start));
    let frames_in = |bytes| layout.frames_in(bytes);
    let timing = Timing {
        claimed: length.or(present).map(frames_in),
        promised: length.map(frames_in),
        ..Timing::default()
    };
    let seekable_bytes = present.map(|present| present.min(length.unwrap_or(u64::MAX)));
    let demuxer = Blocks { input, layout, start, length: length.unwrap_or(u64::MAX), seekable_bytes };
    Ok(Track { demuxer: Box::new(demuxer), codec: Codec::new(&parameters)?, timing })
}

struct Blocks {
    input: Input,
    layout: Layout,
    start: u64,
    length: u64,
    /// How much data there really is, unless the input is a pipe.
    seekable_bytes: Option<u64>,
}

impl Demuxer for Blocks {
    fn next_packet(&mut self) -> Result<Option<Packet>, Fault> {
        let layout = &self.layout;
        let offset = self.input.pos() - self.start;
        let wanted = (layout.blocks_per_packet() * layout.block_bytes).min(self.length - offset);
        let mut data = input::read_up_to(&mut self.input, wanted)?;
        let present = layout.frames_in(data.len() as u64);
        if present == 0 {
            return Ok(None);
        }
        let blocks = present.div_ceil(layout.block_frames);
        data.resize((blocks * layout.block_bytes) as usize, 0);
        let (start, frames) = (layout.frames_in(offset) as i64, blocks * layout.block_frames);
        Ok(Some(Packet { data: data.into(), start, frames, padding: frames - present, new_codec: None }))
    }

    fn seek(&mut self, frame: u64) -> Result<bool, Fault> {
        let Some(bytes) = self.seekable_bytes else { return Ok(false) };
        // Stopping at the last whole block lets a cut-off file show where it ends.
        let last_block = (bytes / self.layout.block_bytes).saturating_sub(1);
        let block = (frame / self.layout.block_frames).min(last_block);
        self.input.seek(SeekFrom::Start(self.start + block * self.layout.block_bytes))?;
        Ok(true)
    }
}
