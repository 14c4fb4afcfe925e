//! The header of WAV, RF64 and BW64 files.

use symphonia::core::codecs::audio::well_known::{CODEC_ID_ADPCM_IMA_WAV, CODEC_ID_ADPCM_MS};
use symphonia::core::io::{MediaSource, ReadBytes};

use super::blocks::{self, ByteOrder, Layout, Pcm, is_placeholder};
use super::{Track, packetized};
use crate::error::Fault;
use crate::input::{self, Input};
use crate::limits::{check_channels, check_rate};
use crate::sniff::Format;

const PCM: u16 = 0x01;
const MS_ADPCM: u16 = 0x02;
const FLOAT: u16 = 0x03;
const A_LAW: u16 = 0x06;
const MU_LAW: u16 = 0x07;
const IMA_ADPCM: u16 = 0x11;
const MP2: u16 = 0x50;
const MP3: u16 = 0x55;
const EXTENSIBLE: u16 = 0xfffe;

pub(super) fn open(mut input: Input) -> Result<Track, Fault> {
    input.ignore_bytes(12)?;
    let (mut format, mut size_64, mut stated_frames) = (None, None, None);
    let size = loop {
        let (id, size) = (input.read_quad_bytes()?, input.read_u32()?);
        let chunk_end = input.pos() + u64::from(size).next_multiple_of(2);
        match &id {
            b"data" => break size,
            b"fmt " if size >= 16 => format = Some(FormatChunk::read(&mut input, size)?),
            b"fact" if size >= 4 => stated_frames = Some(u64::from(input.read_u32()?)),
            b"ds64" if size >= 16 => {
                let _file_size = input.read_u64()?;
                size_64 = Some(input.read_u64()?);
            }
            _ => {}
        }
        input.ignore_bytes(chunk_end - input.pos())?;
    };
    let format = format.ok_or_else(|| Fault::damaged("no WAV format chunk comes before the data"))?;
    if matches!(format.tag, MP2 | MP3) {
        return packetized::open(input, Format::Mpeg);
    }
    let layout = format.layout()?;
    let block_frames = layout.block_frames;
    let length = data_length(&mut input, size, size_64)?;
    let mut track = blocks::open(input, layout, length)?;
    // The stated length is often wrong, so all it may do is trim the last ADPCM block.
    if let (Some(stated), Some(stored)) = (stated_frames, track.timing.promised)
        && stored.checked_sub(stated).is_some_and(|padding| padding < block_frames)
    {
        track.timing.end = Some(stated);
        track.timing.claimed = Some(stated);
    }
    Ok(track)
}

/// The size of the data, or `None` if it runs to the end of the input.
fn data_length(input: &mut Input, size: u32, size_64: Option<u64>) -> Result<Option<u64>, Fault> {
    const TRAILING_CHUNKS: [&[u8]; 6] = [b"LIST", b"id3 ", b"ID3 ", b"cue ", b"iXML", b"JUNK"];
    let overflowed =
        input.byte_len().is_some_and(|total| total.saturating_sub(input.pos()) > u32::MAX.into());
    Ok(match size_64 {
        Some(size) => (1..i64::MAX as u64).contains(&size).then_some(size),
        None if size == 0 => TRAILING_CHUNKS.contains(&&input::peek(input, 4)?[..]).then_some(0),
        None if overflowed || is_placeholder(size) => None,
        None => Some(size.into()),
    })
}

struct FormatChunk {
    tag: u16,
    channels: u16,
    rate: u32,
    block_bytes: u16,
    bits: u16,
}

impl FormatChunk {
    fn read(input: &mut Input, size: u32) -> Result<Self, Fault> {
        let (mut tag, channels, rate) = (input.read_u16()?, input.read_u16()?, input.read_u32()?);
        let _bytes_per_second = input.read_u32()?;
        let (block_bytes, bits) = (input.read_u16()?, input.read_u16()?);
        if tag == EXTENSIBLE && size >= 26 {
            // The real tag opens a GUID, after the extension's size, valid bits and speaker mask.
            input.ignore_bytes(8)?;
            tag = input.read_u16()?;
        }
        Ok(Self { tag, channels, rate, block_bytes, bits })
    }

    fn layout(&self) -> Result<Layout, Fault> {
        let (rate, channels) = (check_rate(self.rate.into())?, check_channels(self.channels.into())?);
        let block_bytes = u64::from(self.block_bytes);
        let channel_bytes = block_bytes / channels as u64;
        let sample_bytes = match (self.bits.div_ceil(8), channel_bytes) {
            (3, 4) => 4,
            (bytes, _) => bytes.into(),
        };
        let pcm = |kind| Layout::pcm(kind, sample_bytes, ByteOrder::Little, rate, channels);
        // Each channel's header holds whole samples; every byte after it holds two more.
        let adpcm = |codec, header_bytes, header_frames: u64| match channel_bytes.checked_sub(header_bytes) {
            _ if self.bits != 4 => Err(Fault::Unsupported(format!("{}-bit ADPCM", self.bits))),
            Some(body) => {
                Ok(Layout { codec, rate, channels, block_bytes, block_frames: header_frames + 2 * body })
            }
            None => Err(Fault::damaged(format!("its ADPCM blocks have only {block_bytes} bytes"))),
        };
        match self.tag {
            PCM if sample_bytes == 1 => pcm(Pcm::Unsigned),
            PCM => pcm(Pcm::Signed),
            FLOAT => pcm(Pcm::Float),
            A_LAW => pcm(Pcm::ALaw),
            MU_LAW => pcm(Pcm::MuLaw),
            MS_ADPCM => adpcm(CODEC_ID_ADPCM_MS, 7, 2),
            IMA_ADPCM => adpcm(CODEC_ID_ADPCM_IMA_WAV, 4, 1),
            0x31 => Err(Fault::Unsupported("GSM 06.10".into())),
            0x2000 => Err(Fault::Unsupported("AC-3".into())),
            tag => Err(Fault::Unsupported(format!("WAV codec {tag:#06x}"))),
        }
    }
}
