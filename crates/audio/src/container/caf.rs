//! CAF files with packets of one size. Symphonia reads those with a packet table.

use symphonia::core::io::{BufReader, FiniteStream, ReadBytes};

use super::blocks::{self, ByteOrder, Layout, Pcm};
use super::{Track, packetized};
use crate::error::Fault;
use crate::input::{self, Input};
use crate::limits::{check_channels, check_rate};
use crate::sniff::Format;

const FILE_HEADER_BYTES: u64 = 8;
const CHUNK_HEADER_BYTES: u64 = 12;
const DESCRIPTION_BYTES: u64 = 32;

pub(super) fn open(mut input: Input) -> Result<Track, Fault> {
    // The description is always the first chunk.
    let head = input::peek(&mut input, FILE_HEADER_BYTES + CHUNK_HEADER_BYTES + DESCRIPTION_BYTES)?;
    let description = head.get((FILE_HEADER_BYTES + CHUNK_HEADER_BYTES) as usize..).unwrap_or_default();
    let Some(layout) = fixed_layout(BufReader::new(description))? else {
        return packetized::open(input, Format::Caf);
    };
    input.ignore_bytes(FILE_HEADER_BYTES)?;
    loop {
        // A size of -1 means "to the end".
        let (id, size) = (input.read_quad_bytes()?, u64::try_from(input.read_be_i64()?).ok());
        if &id == b"data" {
            let _edit_count = input.read_be_u32()?;
            return blocks::open(input, layout, size.map(|size| size.saturating_sub(4)));
        }
        input.ignore_bytes(size.ok_or_else(|| Fault::damaged("a CAF chunk has no size"))?)?;
    }
}

fn fixed_layout(mut description: BufReader) -> Result<Option<Layout>, Fault> {
    const IS_FLOAT: u32 = 1;
    const IS_LITTLE_ENDIAN: u32 = 2;
    if description.bytes_available() < DESCRIPTION_BYTES {
        return Err(Fault::CUT_OFF);
    }
    let rate = check_rate(description.read_be_f64()?.round() as u64)?;
    let (codec, flags) = (description.read_quad_bytes()?, description.read_be_u32()?);
    let (packet_bytes, _packet_frames) = (description.read_be_u32()?, description.read_be_u32()?);
    let channels = check_channels(description.read_be_u32()?.into())?;
    let kind = match &codec {
        b"lpcm" if flags & IS_FLOAT != 0 => Pcm::Float,
        b"lpcm" => Pcm::Signed,
        b"ulaw" => Pcm::MuLaw,
        b"alaw" => Pcm::ALaw,
        b"ima4" => return Ok(Some(Layout::quicktime_adpcm(rate, channels))),
        _ => return Ok(None),
    };
    let order = if flags & IS_LITTLE_ENDIAN != 0 { ByteOrder::Little } else { ByteOrder::Big };
    Layout::pcm(kind, u64::from(packet_bytes) / channels as u64, order, rate, channels).map(Some)
}
