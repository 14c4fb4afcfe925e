//! The header of NIST SPHERE files: its own size, then lines of `name -type value`.

use std::collections::HashMap;

use super::Track;
use super::blocks::{self, ByteOrder, Layout, Pcm};
use crate::error::Fault;
use crate::input::{self, Input};
use crate::limits::{check_channels, check_rate};

const MAX_HEADER_BYTES: u64 = 1 << 20;

pub(super) fn open(mut input: Input) -> Result<Track, Fault> {
    let header = read_header(&mut input)?;
    let fields: HashMap<&str, &str> = header
        .lines()
        .take_while(|line| line.trim() != "end_head")
        .filter_map(|line| {
            let mut words = line.split_whitespace();
            Some((words.next()?, words.nth(1)?))
        })
        .collect();
    let number = |name| fields.get(name)?.parse::<f64>().ok().map(|value| value.round() as u64);

    let rate = number("sample_rate").ok_or_else(|| Fault::damaged("its SPHERE header has no sample_rate"))?;
    let channels = check_channels(number("channel_count").unwrap_or(1))?;
    let byte_format = fields.get("sample_byte_format").copied().unwrap_or("01");
    let order = if byte_format.starts_with('0') { ByteOrder::Little } else { ByteOrder::Big };
    let kind = match fields.get("sample_coding").copied().unwrap_or("pcm") {
        _ if byte_format.contains("shortpack") => return Err(Fault::Unsupported("shortpack SPHERE".into())),
        "pcm" => Pcm::Signed,
        "ulaw" | "mu-law" => Pcm::MuLaw,
        "alaw" => Pcm::ALaw,
        coding if coding.contains("shorten") => {
            return Err(Fault::Unsupported("shorten-compressed SPHERE".into()));
        }
        coding => return Err(Fault::Unsupported(format!("SPHERE coding '{}'", coding.escape_debug()))),
    };
    let layout =
        Layout::pcm(kind, number("sample_n_bytes").unwrap_or(2), order, check_rate(rate)?, channels)?;
    let frames = number("sample_count").filter(|&frames| frames > 0);
    let length = frames.map(|frames| frames.saturating_mul(layout.block_bytes));
    blocks::open(input, layout, length)
}

fn read_header(input: &mut Input) -> Result<String, Fault> {
    let opening = input::peek(input, 16)?;
    let size = String::from_utf8_lossy(&opening).lines().nth(1).and_then(|line| line.trim().parse().ok());
    let size = size
        .filter(|size| (16..=MAX_HEADER_BYTES).contains(size))
        .ok_or_else(|| Fault::damaged("its SPHERE header has no valid size"))?;
    let header = input::read_up_to(input, size)?;
    if (header.len() as u64) < size {
        return Err(Fault::CUT_OFF);
    }
    Ok(String::from_utf8_lossy(&header).into_owned())
}
