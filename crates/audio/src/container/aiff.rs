//! The header of AIFF and AIFF-C files.

use std::io::{Seek, SeekFrom};

use symphonia::core::io::{MediaSource, ReadBytes};

use super::Track;
use super::blocks::{self, ByteOrder, Layout, Pcm, is_placeholder};
use crate::error::Fault;
use crate::input::{self, Input};
use crate::limits::{check_channels, check_rate};

pub(super) fn open(mut input: Input) -> Result<Track, Fault> {
    input.ignore_bytes(8)?;
    let names_codec = &input.read_quad_bytes()? == b"AIFC";
    let (mut layout, mut sound) = (None, None);
    loop {
        let (id, size) = (input.read_quad_bytes()?, input.read_be_u32()?);
        if &id == b"SSND" && layout.is_none() && !input.is_seekable() {
            input = input::spool(input)?;
        }
        let body = input.pos();
        match &id {
            b"COMM" => layout = Some(read_layout(&mut input, names_codec)?),
            b"SSND" => sound = Some((body, size)),
            _ => {}
        }
        if let Some((body, size)) = sound
            && let Some(layout) = layout
        {
            if input.pos() != body {
                input.seek(SeekFrom::Start(body))?;
            }
            return open_sound(input, layout, size);
        }
        let chunk_end = body + u64::from(size).next_multiple_of(2);
        input.ignore_bytes(chunk_end.saturating_sub(input.pos()))?;
    }
}

fn open_sound(mut input: Input, layout: Layout, size: u32) -> Result<Track, Fault> {
    let (offset, _alignment) = (u64::from(input.read_be_u32()?), input.read_be_u32()?);
    input.ignore_bytes(offset)?;
    let length = (!is_placeholder(size)).then(|| u64::from(size).saturating_sub(8 + offset));
    blocks::open(input, layout, length)
}

fn read_layout(input: &mut Input, names_codec: bool) -> Result<Layout, Fault> {
    let channels = check_channels(input.read_be_u16()?.into())?;
    let _frames = input.read_be_u32()?;
    let bytes = u64::from(input.read_be_u16()?.div_ceil(8));
    // The rate is an 80-bit float, whose 64-bit mantissa includes the leading one.
    let (exponent, mantissa) = (input.read_be_u16()?, input.read_be_u64()?);
    let rate = check_rate((mantissa as f64 * 2f64.powi(i32::from(exponent) - 16383 - 63)).round() as u64)?;
    let codec = if names_codec { input.read_quad_bytes()? } else { *b"NONE" };
    let pcm = |kind, bytes, order| Layout::pcm(kind, bytes, order, rate, channels);
    match &codec.map(|letter| letter.to_ascii_lowercase()) {
        b"none" | b"twos" | b"in24" | b"in32" => pcm(Pcm::Signed, bytes, ByteOrder::Big),
        b"sowt" => pcm(Pcm::Signed, bytes, ByteOrder::Little),
        b"raw " => pcm(Pcm::Unsigned, bytes, ByteOrder::Big),
        b"fl32" => pcm(Pcm::Float, 4, ByteOrder::Big),
        b"fl64" => pcm(Pcm::Float, 8, ByteOrder::Big),
        b"ulaw" => pcm(Pcm::MuLaw, 1, ByteOrder::Big),
        b"alaw" => pcm(Pcm::ALaw, 1, ByteOrder::Big),
        b"ima4" => Ok(Layout::quicktime_adpcm(rate, channels)),
        _ => Err(Fault::Unsupported(format!("AIFF codec '{}'", codec.escape_ascii()))),
    }
}
