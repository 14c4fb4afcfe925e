//! Tells formats apart by their first bytes.

use std::io::{self, Cursor};
use std::path::Path;

use symphonia::core::formats::FormatReader;
use symphonia::core::io::ReadBytes;
use symphonia::default::formats::MpaReader;

use crate::error::{Fault, contain_panic};
use crate::input::{self, Input};

/// Lower-case extensions of audio and video files, for choosing files in a folder.
///
/// Formats with no decoder are listed too, so that they are reported and not passed over.
pub const EXTENSIONS: &[&str] = &[
    "3g2", "3ga", "3gp", "aac", "ac3", "adts", "aif", "aifc", "aiff", "amr", "ape", "asf", "au", "avi",
    "awb", "bwf", "caf", "dts", "eac3", "flac", "flv", "m2ts", "m4a", "m4b", "m4r", "m4v", "mka", "mkv",
    "mov", "mp1", "mp2", "mp3", "mp4", "mpc", "mpeg", "mpg", "mpga", "mts", "nist", "oga", "ogg", "ogv",
    "opus", "ra", "rf64", "rm", "shn", "sph", "spx", "ts", "tta", "vob", "voc", "w64", "wav", "wave", "weba",
    "webm", "wma", "wmv", "wv", "wv1", "wv2",
];

/// Whether `path` is a regular file that starts like audio or video, readable or not.
pub fn looks_like_media(path: &Path) -> bool {
    path.is_file() && contain_panic(|| identify(&mut input::open(path)?)).is_ok()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Adts,
    Aiff,
    Caf,
    Flac,
    Matroska,
    Mp4,
    Mpeg,
    Ogg,
    Sphere,
    Wav,
    /// Known by name only.
    Foreign(&'static str),
}

/// Enough for several MP3 frames at the highest bit rate.
const HEAD_BYTES: u64 = 8192;

/// Opening bytes, with `?` for any byte. The first match wins.
const SIGNATURES: &[(&[u8], Format)] = &[
    (b"RIFF????WAVE", Format::Wav),
    (b"RF64????WAVE", Format::Wav),
    (b"BW64????WAVE", Format::Wav),
    (b"NIST_1A", Format::Sphere),
    (b"FORM????AIF", Format::Aiff),
    (b"caff\0\x01", Format::Caf),
    (b"fLaC", Format::Flac),
    (b"OggS????????????????????????Speex", Format::Foreign("Speex")),
    (b"OggS", Format::Ogg),
    (b"????ftyp", Format::Mp4),
    (b"\x1a\x45\xdf\xa3", Format::Matroska),
    (b"\xff\xf0", Format::Adts),
    (b"\xff\xf1", Format::Adts),
    (b"\xff\xf8", Format::Adts),
    (b"\xff\xf9", Format::Adts),
    (b"RIFF????AVI ", Format::Foreign("AVI")),
    (b"RIFX????WAVE", Format::Foreign("big-endian WAV")),
    (b"riff\x2e\x91\xcf\x11", Format::Foreign("Wave64")),
    (b"\0???moov", Format::Foreign("early QuickTime")),
    (b"\0\0\0\x08wide", Format::Foreign("early QuickTime")),
    (b"#!AMR", Format::Foreign("AMR")),
    (b"\x30\x26\xb2\x75", Format::Foreign("WMA or WMV")),
    (b"\x0b\x77", Format::Foreign("AC-3")),
    (b"\x7f\xfe\x80\x01", Format::Foreign("DTS")),
    (b"\0\0\x01\xba", Format::Foreign("an MPEG program stream")),
    (b"FLV\x01", Format::Foreign("Flash video")),
    (b".snd", Format::Foreign("Sun AU")),
    (b".RMF", Format::Foreign("RealMedia")),
    (b".ra\xfd", Format::Foreign("RealAudio")),
    (b"wvpk", Format::Foreign("WavPack")),
    (b"MAC ?\x0f", Format::Foreign("Monkey's Audio")),
    (b"TTA1", Format::Foreign("True Audio")),
    (b"MPCK", Format::Foreign("Musepack")),
    (b"ajkg", Format::Foreign("Shorten")),
    (b"Creative Voice File", Format::Foreign("Creative Voice")),
];

/// HEIF and AVIF pictures share MP4's container.
const PICTURE_BRANDS: &[&[u8]] = &[b"????ftyphei", b"????ftypmif1", b"????ftypavif"];

/// Names the format, and leaves `input` at its start, past any ID3 tags.
pub(crate) fn identify(input: &mut Input) -> Result<Format, Fault> {
    let tagged = skip_id3_tags(input)?;
    let head = input::peek(input, HEAD_BYTES)?;
    if head.is_empty() {
        return Err(if tagged { Fault::CUT_OFF } else { Fault::Empty });
    }
    if PICTURE_BRANDS.iter().any(|brand| starts_like(&head, brand)) {
        return Err(Fault::NotAudio("it is a picture"));
    }
    match SIGNATURES.iter().find(|(signature, _)| starts_like(&head, signature)) {
        Some(&(_, format)) => Ok(format),
        None if is_transport_stream(&head) => Ok(Format::Foreign("an MPEG transport stream")),
        None if tagged || is_mostly_mpeg_frames(&head) => Ok(Format::Mpeg),
        None => Err(Fault::NotAudio("it does not start like any audio or video format")),
    }
}

fn starts_like(head: &[u8], signature: &[u8]) -> bool {
    head.len() >= signature.len()
        && signature.iter().zip(head).all(|(&want, &got)| want == b'?' || want == got)
}

fn skip_id3_tags(input: &mut Input) -> io::Result<bool> {
    const HAS_FOOTER: u8 = 0x10;
    let mut tagged = false;
    while let [b'I', b'D', b'3', 2..=4, _, flags, a, b, c, d] = input::peek(input, 10)?[..] {
        let body = [a, b, c, d].iter().fold(0, |size, byte| size << 7 | u64::from(byte & 0x7f));
        input.ignore_bytes(body + if flags & HAS_FOOTER == 0 { 10 } else { 20 })?;
        tagged = true;
    }
    Ok(tagged)
}

/// Looks for the sync byte of 188-byte packets, bare or behind a camcorder's 4-byte time code.
fn is_transport_stream(head: &[u8]) -> bool {
    [0, 4].iter().any(|prefix| (0..5).all(|packet| head.get(packet * (188 + prefix) + prefix) == Some(&0x47)))
}

/// MP3 has no signature and may start mid-frame, while stray sync words occur in any binary file.
fn is_mostly_mpeg_frames(head: &[u8]) -> bool {
    let bytes = input::from_reader(Box::new(Cursor::new(head.to_vec())));
    let Ok(mut reader) = MpaReader::try_new(bytes, Default::default()) else { return false };
    let frames: Vec<_> = std::iter::from_fn(|| reader.next_packet().ok().flatten()).collect();
    // The second header byte holds the version and the layer, which a real stream keeps.
    let alike = frames.iter().take_while(|frame| frame.data.get(1) == frames[0].data.get(1));
    alike.map(|frame| frame.data.len()).sum::<usize>() * 2 > head.len()
}
