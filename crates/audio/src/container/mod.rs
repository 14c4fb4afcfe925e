//! Splits a file into the packets of its audio track.
//!
//! WAV, AIFF, SPHERE and most CAF files are a header and then blocks of one size. Their headers
//! are read here, because the lengths in them are false when a file is piped or cut off.
//! Symphonia reads the rest.

mod aiff;
mod blocks;
mod caf;
mod mp4;
mod packetized;
mod sphere;
mod truncation;
mod wav;

use crate::codec::Codec;
use crate::error::Fault;
use crate::input::Input;
use crate::sniff::{self, Format};

/// The audio track of a container. Positions and lengths count frames, of one sample per channel.
pub(crate) trait Demuxer: Send {
    /// The next packet, or `None` at a clean end.
    fn next_packet(&mut self) -> Result<Option<Packet>, Fault>;

    /// Jumps far enough before `frame` for the decoder to settle, and says whether it did.
    fn seek(&mut self, frame: u64) -> Result<bool, Fault>;
}

pub(crate) struct Packet {
    pub data: Box<[u8]>,
    /// Where the first decoded frame belongs. Encoder delay lies before 0.
    pub start: i64,
    /// How many frames the container expects from the decoder, or 0 if it does not say.
    pub frames: u64,
    /// How many of the last frames are encoder padding.
    pub padding: u64,
    /// Present when this packet opens another link of a chained Ogg stream.
    pub new_codec: Option<Box<Codec>>,
}

/// What a container says about the extent of its track, in frames.
#[derive(Clone, Copy, Default)]
pub(crate) struct Timing {
    /// The length according to the header, which may be an estimate.
    pub claimed: Option<u64>,
    /// A track that ends before this is cut off.
    pub promised: Option<u64>,
    /// Anything decoded past this is not part of the recording.
    pub end: Option<u64>,
    /// How far a packet may start after its predecessor's end through coarse timestamps alone.
    pub jitter: u64,
    /// Whether a longer gap means lost data. Video containers may pause their audio on purpose.
    pub gaps_are_damage: bool,
}

pub(crate) struct Track {
    pub demuxer: Box<dyn Demuxer>,
    pub codec: Codec,
    pub timing: Timing,
}

pub(crate) fn open(mut input: Input) -> Result<Track, Fault> {
    match sniff::identify(&mut input)? {
        Format::Wav => wav::open(input),
        Format::Aiff => aiff::open(input),
        Format::Caf => caf::open(input),
        Format::Sphere => sphere::open(input),
        Format::Foreign(name) => Err(Fault::Unsupported(name.into())),
        format => packetized::open(input, format),
    }
}
