//! What Symphonia leaves out of MP4: the edit lists, which say what part of a track is the
//! recording, and the length that the file should have.

use std::collections::HashMap;
use std::io::{self, Seek, SeekFrom};
use std::ops::Range;

use symphonia::core::io::{MediaSource, ReadBytes};

use crate::error::Fault;
use crate::input::Input;

#[derive(Clone, Copy, Default)]
pub(super) struct Edit {
    /// Seconds of silence before the track starts.
    pub lead_in: f64,
    /// Ticks of the track's own clock to drop from its start: the encoder delay.
    pub skip: i64,
    /// Seconds to keep, where the list is one plain stretch.
    pub keep: Option<f64>,
}

/// The edits by track id. Leaves `input` anywhere.
pub(super) fn edits(input: &mut Input) -> Result<HashMap<u32, Edit>, Fault> {
    let file = 0..input.byte_len().unwrap_or(0);
    // Recorders write the index last, so a file without one was not finished.
    let movie = find(input, file, &[b"moov"])?.ok_or(Fault::CUT_OFF)?;
    let mut edits = HashMap::new();
    let Some(timescale) = field_after_dates(input, movie.clone(), b"mvhd")? else { return Ok(edits) };
    let mut rest = movie;
    while let Some(track) = find(input, rest.clone(), &[b"trak"])? {
        rest.start = track.end;
        if let Some(id) = field_after_dates(input, track.clone(), b"tkhd")?
            && find(input, track, &[b"edts", b"elst"])?.is_some()
        {
            edits.insert(id, read_entries(input, timescale.max(1).into())?);
        }
    }
    Ok(edits)
}

/// Where the last box ends, which is past the end of a cut-off file. Leaves `input` anywhere.
pub(super) fn stated_length(input: &mut Input) -> io::Result<u64> {
    let mut rest = 0..input.byte_len().unwrap_or(0);
    while next_box(input, &mut rest)?.is_some() {}
    Ok(rest.start)
}

/// Takes the first box off `within`, and stops at its body.
fn next_box(input: &mut Input, within: &mut Range<u64>) -> io::Result<Option<([u8; 4], Range<u64>)>> {
    if within.end.saturating_sub(within.start) < 8 {
        return Ok(None);
    }
    input.seek(SeekFrom::Start(within.start))?;
    let (size, kind) = (input.read_be_u32()?, input.read_quad_bytes()?);
    let end = match size {
        0 => within.end,
        1 => within.start.saturating_add(input.read_be_u64()?),
        size => within.start + u64::from(size),
    };
    within.start = end.clamp(input.pos(), i64::MAX as u64);
    Ok(Some((kind, input.pos()..within.start)))
}

/// Follows `path` down through nested boxes, and stops at the body of the last.
fn find(input: &mut Input, mut within: Range<u64>, path: &[&[u8; 4]]) -> io::Result<Option<Range<u64>>> {
    let Some((&wanted, deeper)) = path.split_first() else { return Ok(Some(within)) };
    while let Some((kind, body)) = next_box(input, &mut within)? {
        if &kind == wanted {
            return find(input, body, deeper);
        }
    }
    Ok(None)
}

/// The movie header's timescale or a track header's id: both follow two dates.
fn field_after_dates(input: &mut Input, within: Range<u64>, header: &[u8; 4]) -> io::Result<Option<u32>> {
    if find(input, within, &[header])?.is_none() {
        return Ok(None);
    }
    let date_bytes = if has_wide_fields(input)? { 8 } else { 4 };
    input.ignore_bytes(2 * date_bytes)?;
    input.read_be_u32().map(Some)
}

fn has_wide_fields(input: &mut Input) -> io::Result<bool> {
    let [version, _flags @ ..] = input.read_quad_bytes()?;
    Ok(version == 1)
}

fn read_entries(input: &mut Input, timescale: f64) -> io::Result<Edit> {
    let wide = has_wide_fields(input)?;
    let mut edit = Edit::default();
    for remaining in (0..input.read_be_u32()?).rev() {
        let (ticks, media_time) = if wide {
            (input.read_be_u64()?, input.read_be_i64()?)
        } else {
            (input.read_be_u32()?.into(), input.read_be_i32()?.into())
        };
        let _speed = input.read_be_u32()?;
        let seconds = ticks as f64 / timescale;
        if media_time >= 0 {
            edit.skip = media_time;
            edit.keep = (remaining == 0 && ticks > 0).then_some(seconds);
            break;
        }
        edit.lead_in += seconds;
    }
    Ok(edit)
}
