//! Opus, which Symphonia can demux but not decode.

use ropus::OpusMSDecoder;
use symphonia::core::codecs::audio::AudioCodecParameters;

use crate::Block;
use crate::error::Fault;

/// Opus counts time at this rate, whatever the encoder was given.
pub(super) const RATE: u32 = 48_000;
/// 120 ms.
const MAX_PACKET_FRAMES: usize = 5760;
const FULL_SCALE: f32 = (1 << 23) as f32;

pub(super) struct Decoder {
    inner: OpusMSDecoder,
    pre_skip: u16,
    interleaved: Vec<i32>,
}

impl Decoder {
    pub fn new(parameters: &AudioCodecParameters) -> Result<Self, Fault> {
        let invalid = || Fault::damaged("its Opus header is invalid");
        let head = match parameters.extra_data.as_deref().and_then(|data| data.strip_prefix(b"OpusHead")) {
            Some(fields) => Head::parse(fields).ok_or_else(invalid)?,
            None => Head::plain(parameters.channels.as_ref().map_or(0, |channels| channels.count()))
                .ok_or_else(invalid)?,
        };
        if !matches!(head.family, 0..=2 | 255) {
            return Err(Fault::Unsupported(format!("Opus with channel mapping family {}", head.family)));
        }
        let channels = head.mapping.len();
        let mut inner = OpusMSDecoder::new(
            RATE as i32,
            channels as i32,
            head.streams.into(),
            head.pairs.into(),
            &head.mapping,
        )
        .map_err(|_| invalid())?;
        inner.set_gain(head.gain.into());
        Ok(Self { inner, pre_skip: head.pre_skip, interleaved: vec![0; MAX_PACKET_FRAMES * channels] })
    }

    pub fn channels(&self) -> usize {
        self.inner.nb_channels() as usize
    }

    pub fn pre_skip(&self) -> u16 {
        self.pre_skip
    }

    pub fn reset(&mut self) {
        self.inner.reset();
    }

    /// Replaces `block` with the packet's samples, and says whether the packet was valid.
    pub fn decode(&mut self, packet: &[u8], block: &mut Block) -> bool {
        // The library would invent a full 120 ms for an empty packet.
        if packet.is_empty() {
            return false;
        }
        let (length, room) = (packet.len() as i32, MAX_PACKET_FRAMES as i32);
        let Ok(frames) = self.inner.decode24(Some(packet), length, &mut self.interleaved, room, false) else {
            return false;
        };
        let channels = self.channels();
        block.resize(channels, Vec::new());
        for (channel, samples) in block.iter_mut().enumerate() {
            let frames = self.interleaved.chunks_exact(channels).take(frames as usize);
            samples.clear();
            samples.extend(frames.map(|frame| frame[channel] as f32 / FULL_SCALE));
        }
        true
    }
}

/// The identification header of RFC 7845.
struct Head {
    pre_skip: u16,
    /// In 1/256 dB.
    gain: i16,
    family: u8,
    streams: u8,
    pairs: u8,
    /// The decoded channel that feeds each output channel.
    mapping: Vec<u8>,
}

impl Head {
    fn plain(channels: usize) -> Option<Self> {
        let mapping = [0, 1].get(..channels)?.to_vec();
        Some(Self { pre_skip: 0, gain: 0, family: 0, streams: 1, pairs: (channels == 2).into(), mapping })
    }

    fn parse(fields: &[u8]) -> Option<Self> {
        let &[version, channels, skip_0, skip_1, _, _, _, _, gain_0, gain_1, family, ref table @ ..] = fields
        else {
            return None;
        };
        // MP4 stores the same fields big-endian, as version 0.
        let number = if version == 0 { u16::from_be_bytes } else { u16::from_le_bytes };
        let (pre_skip, gain) = (number([skip_0, skip_1]), number([gain_0, gain_1]) as i16);
        if family == 0 {
            return Some(Self { pre_skip, gain, ..Self::plain(channels.into())? });
        }
        let &[streams, pairs, ref mapping @ ..] = table else { return None };
        let mapping = mapping.get(..channels.into())?;
        let mapping = if family == 1 { in_wav_order(mapping) } else { mapping.to_vec() };
        Some(Self { pre_skip, gain, family, streams, pairs, mapping })
    }
}

/// Reorders surround channels, so that a channel's index means the same in every format.
fn in_wav_order(vorbis_order: &[u8]) -> Vec<u8> {
    let order: &[usize] = match vorbis_order.len() {
        3 => &[0, 2, 1],
        5 => &[0, 2, 1, 3, 4],
        6 => &[0, 2, 1, 5, 3, 4],
        7 => &[0, 2, 1, 6, 5, 3, 4],
        8 => &[0, 2, 1, 7, 5, 6, 3, 4],
        _ => return vorbis_order.to_vec(),
    };
    order.iter().map(|&channel| vorbis_order[channel]).collect()
}
