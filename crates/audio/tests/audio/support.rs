//! Signals, files and measures shared by the tests.

use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};

use otolith_audio::{AudioStream, Channels, Error};
use tempfile::NamedTempFile;

pub const RATE: u32 = 16_000;

fn crate_path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

pub fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(crate_path("tests/fixtures").join(name)).unwrap()
}

pub fn all_fixtures() -> Vec<String> {
    let entries = std::fs::read_dir(crate_path("tests/fixtures")).unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name != "make.sh").collect()
}

/// A sample's 16-bit speech, read without the code under test.
pub fn sample(name: &str) -> Vec<f32> {
    let bytes = std::fs::read(crate_path("../../samples").join(name)).unwrap();
    bytes[44..].as_chunks().0.iter().map(|&pair| f32::from(i16::from_le_bytes(pair)) / 32768.0).collect()
}

/// The source of the fixtures.
pub fn speech() -> Vec<f32> {
    sample("cards-1.wav")
}

/// A RIFF chunk, padded to an even size.
pub fn chunk(id: &[u8; 4], body: &[u8]) -> Vec<u8> {
    [id, &(body.len() as u32).to_le_bytes(), body, &[0][..body.len() % 2]].concat()
}

pub fn wav_format(tag: u16, channels: u16, rate: u32, bits: u16) -> Vec<u8> {
    let block = channels.wrapping_mul(bits / 8);
    let speed = rate.wrapping_mul(block.into());
    let (narrow, wide) = (u16::to_le_bytes, u32::to_le_bytes);
    [&narrow(tag)[..], &narrow(channels), &wide(rate), &wide(speed), &narrow(block), &narrow(bits)].concat()
}

pub fn wav(format: &[u8], data: &[u8]) -> Vec<u8> {
    chunk(b"RIFF", &[&b"WAVE"[..], &chunk(b"fmt ", format), &chunk(b"data", data)].concat())
}

pub fn float_wav(channels: &[&[f32]], rate: u32) -> Vec<u8> {
    let frames = 0..channels[0].len();
    let data: Vec<u8> =
        frames.flat_map(|at| channels.iter().flat_map(move |c| c[at].to_le_bytes())).collect();
    wav(&wav_format(3, channels.len() as u16, rate, 32), &data)
}

/// The bytes under a name that says nothing about them.
pub fn on_disk(bytes: &[u8]) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    file
}

#[derive(Clone, Copy, Debug)]
pub enum Via {
    File,
    Pipe,
}

pub fn open(bytes: &[u8], via: Via, channels: Channels) -> Result<AudioStream, Error> {
    match via {
        Via::File => AudioStream::open(on_disk(bytes).path(), RATE, channels),
        Via::Pipe => AudioStream::from_reader("pipe", Box::new(Cursor::new(bytes.to_vec())), RATE, channels),
    }
}

/// All that a stream delivers, and the error that ends it.
pub fn drain(mut stream: AudioStream) -> (Vec<Vec<f32>>, Option<Error>) {
    let mut all = vec![Vec::new(); stream.channels()];
    loop {
        match stream.next_block() {
            Ok(Some(block)) => all.iter_mut().zip(block).for_each(|(all, samples)| all.extend(samples)),
            end => {
                assert!(matches!(stream.next_block(), Ok(None)), "the stream goes on after its end");
                return (all, end.err());
            }
        }
    }
}

/// The mono mix, as far as it can be read.
pub fn salvage(bytes: &[u8], via: Via) -> (Vec<f32>, Option<Error>) {
    match open(bytes, via, Channels::Mix).map(drain) {
        Ok((mut channels, error)) => (channels.remove(0), error),
        Err(error) => (Vec::new(), Some(error)),
    }
}

/// The mono mix of a sound file, which must be the same from disk and from a pipe.
pub fn decode(bytes: &[u8]) -> Vec<f32> {
    let [file, pipe] = [Via::File, Via::Pipe].map(|via| match salvage(bytes, via) {
        (samples, None) => samples,
        (_, Some(error)) => panic!("{via:?}: {error}"),
    });
    assert!(file == pipe, "a file and a pipe differ");
    file
}

pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Signal to noise in decibels, over the common length.
pub fn snr(reference: &[f32], actual: &[f32]) -> f32 {
    let noise: Vec<f32> = reference.iter().zip(actual).map(|(a, b)| a - b).collect();
    let reference = &reference[..noise.len()];
    10.0 * (dot(reference, reference) / dot(&noise, &noise)).log10()
}

/// How many samples late `actual` is, within 1,200 either way.
pub fn lag(reference: &[f32], actual: &[f32]) -> isize {
    const REACH: usize = 1200;
    let probe = &reference[3000..5000];
    let scores = (0..=2 * REACH).map(|shift| (shift, dot(probe, &actual[3000 - REACH + shift..])));
    scores.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap().0 as isize - REACH as isize
}
