//! Lets Symphonia read MP4 and Matroska files up to the point where they are cut off.
//!
//! Given a short file, it compares the stated sizes with the real one and refuses the whole.

use std::io::{self, Read, Seek, SeekFrom};

use symphonia::core::io::MediaSource;

use crate::input::{self, Input};

/// A seekable input that claims to have `length` bytes.
pub(super) fn with_claimed_length(input: Input, length: u64) -> Input {
    Input::new(Box::new(ClaimedLength { input, length }), Default::default())
}

struct ClaimedLength {
    input: Input,
    length: u64,
}

impl Read for ClaimedLength {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.input.read(buffer)
    }
}

impl Seek for ClaimedLength {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.input.seek(match to {
            SeekFrom::End(offset) => SeekFrom::Start(self.length.saturating_add_signed(offset)),
            other => other,
        })
    }
}

impl MediaSource for ClaimedLength {
    fn is_seekable(&self) -> bool {
        true
    }

    fn byte_len(&self) -> Option<u64> {
        Some(self.length)
    }
}

/// Matroska as a pipe, which keeps Symphonia from looking for an index at the end.
///
/// Symphonia reports every end of such a stream as unexpected; [`is_clean_end`] tells them apart.
pub(super) fn matroska_stream(mut input: Input) -> io::Result<Input> {
    let missing = matroska_length(&input::peek(&mut input, 256)?).unwrap_or(0);
    Ok(input::from_reader(Box::new(Counted { input, missing })))
}

pub(super) fn is_clean_end(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::UnexpectedEof
        && !error.get_ref().is_some_and(|cause| cause.is::<EndsEarly>())
}

#[derive(Debug, thiserror::Error)]
#[error("the input is shorter than its header says")]
struct EndsEarly;

struct Counted {
    input: Input,
    missing: u64,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(buffer)?;
        if count == 0 && self.missing > 0 && !buffer.is_empty() {
            return Err(io::Error::new(io::ErrorKind::UnexpectedEof, EndsEarly));
        }
        self.missing = self.missing.saturating_sub(count as u64);
        Ok(count)
    }
}

/// Where the segment, which follows the EBML header, ends. Live recordings do not say.
fn matroska_length(head: &[u8]) -> Option<u64> {
    element_end(head, element_end(head, 0)?)
}

/// For an element with a four-byte id. The size's leading zeros give its own width.
fn element_end(head: &[u8], start: u64) -> Option<u64> {
    let field = head.get(usize::try_from(start).ok()? + 4..)?;
    let width = field.first()?.checked_ilog2().map(|top_bit| 8 - top_bit as usize)?;
    let unknown = (1 << (7 * width)) - 1;
    let size = field.get(..width)?.iter().fold(0, |size, &byte| size << 8 | u64::from(byte)) & unknown;
    (size != unknown).then_some(start + 4 + width as u64 + size)
}
