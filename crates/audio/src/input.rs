//! Files and pipes behind one buffered byte stream.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;

use symphonia::core::io::{MediaSourceStream, ReadOnlySource, SeekBuffered};

pub(crate) type Input = MediaSourceStream<'static>;

pub(crate) fn open(path: &Path) -> io::Result<Input> {
    let file = File::open(path)?;
    Ok(if file.metadata()?.is_file() { from_file(file) } else { from_reader(Box::new(file)) })
}

pub(crate) fn from_reader(reader: Box<dyn Read + Send + Sync>) -> Input {
    Input::new(Box::new(ReadOnlySource::new(reader)), Default::default())
}

fn from_file(file: File) -> Input {
    Input::new(Box::new(file), Default::default())
}

/// Copies the rest of a pipe to a nameless temporary file, which can seek.
pub(crate) fn spool(mut input: Input) -> io::Result<Input> {
    let mut file = tempfile::tempfile().map_err(|error| {
        io::Error::new(
            error.kind(),
            format!("this format needs a temporary file when piped; set TMPDIR ({error})"),
        )
    })?;
    io::copy(&mut input, &mut file)?;
    file.rewind()?;
    Ok(from_file(file))
}

/// The next `length` bytes, or fewer at the end of the input.
pub(crate) fn read_up_to(input: &mut Input, length: u64) -> io::Result<Vec<u8>> {
    // The length may come from a header, so it is not trusted with a large allocation.
    let mut bytes = Vec::with_capacity(length.min(1 << 16) as usize);
    input.take(length).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Like [`read_up_to`] for a few kilobytes, which stay unread.
pub(crate) fn peek(input: &mut Input, length: u64) -> io::Result<Vec<u8>> {
    let bytes = read_up_to(input, length)?;
    input.seek_buffered_rev(bytes.len());
    Ok(bytes)
}
