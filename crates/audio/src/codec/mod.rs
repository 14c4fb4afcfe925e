//! Turns packets into samples.

mod opus;

use symphonia::core::codecs::audio::{
    AudioCodecId, AudioCodecParameters, AudioDecoder, AudioDecoderOptions, well_known as id,
};
use symphonia::core::errors::Error as SymphoniaError;
use symphonia::core::packet::PacketRef;
use symphonia::core::units::{Duration, Timestamp};

use crate::Block;
use crate::container::Packet;
use crate::error::Fault;
use crate::limits::{check_channels, check_rate};

/// A decoder whose rate and channel count are within the limits.
pub(crate) struct Codec {
    engine: Engine,
    rate: u32,
    channels: usize,
}

enum Engine {
    Symphonia(Box<dyn AudioDecoder>),
    Opus(Box<opus::Decoder>),
}

impl Codec {
    pub fn new(parameters: &AudioCodecParameters) -> Result<Self, Fault> {
        if parameters.codec == id::CODEC_ID_OPUS {
            let decoder = Box::new(opus::Decoder::new(parameters)?);
            return Ok(Self {
                rate: opus::RATE,
                channels: decoder.channels(),
                engine: Engine::Opus(decoder),
            });
        }
        let stated_channels = parameters.channels.as_ref().map(|channels| channels.count());
        if let Some(channels) = stated_channels {
            check_channels(channels as u64)?;
        }
        let decoder = symphonia_decoder(&decodable(parameters)).map_err(|error| match error {
            SymphoniaError::Unsupported(_) => Fault::Unsupported(codec_name(parameters.codec).into()),
            other => other.into(),
        })?;
        // The codec's own header outranks the container's, but MP3 has none before its first packet.
        let spec = decoder.last_decoded().spec().clone();
        let (rate, channels) = match spec.rate() {
            0 => (parameters.sample_rate.unwrap_or(0), stated_channels.unwrap_or(0)),
            rate => (rate, spec.channels().count()),
        };
        let (rate, channels) = (check_rate(rate.into())?, check_channels(channels as u64)?);
        Ok(Self { engine: Engine::Symphonia(decoder), rate, channels })
    }

    pub fn rate(&self) -> u32 {
        self.rate
    }

    pub fn channels(&self) -> usize {
        self.channels
    }

    /// The frames of encoder delay that the codec's header states.
    pub fn delay(&self) -> u16 {
        match &self.engine {
            Engine::Symphonia(_) => 0,
            Engine::Opus(decoder) => decoder.pre_skip(),
        }
    }

    /// Forgets earlier packets, after a seek.
    pub fn reset(&mut self) {
        match &mut self.engine {
            Engine::Symphonia(decoder) => decoder.reset(),
            Engine::Opus(decoder) => decoder.reset(),
        }
    }

    /// Replaces `block` with the packet's samples and returns their rate, or `None` for a bad packet.
    pub fn decode(&mut self, packet: &Packet, block: &mut Block) -> Option<u32> {
        let decoder = match &mut self.engine {
            Engine::Symphonia(decoder) => decoder,
            Engine::Opus(decoder) => return decoder.decode(&packet.data, block).then_some(opus::RATE),
        };
        let packet = PacketRef::new(0, Timestamp::ZERO, Duration::new(packet.frames), &packet.data);
        if decoder.decode_ref(&packet).is_err() {
            // The MP3 decoder holds on to its first rate and channels, which joined files may change.
            if decoder.codec_params().codec != id::CODEC_ID_MP3 {
                return None;
            }
            let mut fresh = symphonia_decoder(decoder.codec_params()).ok()?;
            if fresh.decode_ref(&packet).ok()?.spec() == decoder.last_decoded().spec() {
                return None;
            }
            *decoder = fresh;
        }
        let decoded = decoder.last_decoded();
        decoded.copy_to_vecs_planar(block);
        Some(decoded.spec().rate())
    }
}

fn symphonia_decoder(parameters: &AudioCodecParameters) -> Result<Box<dyn AudioDecoder>, SymphoniaError> {
    symphonia::default::get_codecs().make_audio_decoder(parameters, &AudioDecoderOptions::default())
}

/// Restates parameters that Symphonia's decoders would refuse although they can decode the packets.
fn decodable(parameters: &AudioCodecParameters) -> AudioCodecParameters {
    let mut parameters = parameters.clone();
    match parameters.codec {
        id::CODEC_ID_AAC => {
            if let Some(core) = parameters.extra_data.as_deref().and_then(he_aac_core) {
                parameters.extra_data = Some(core.into());
            }
        }
        // QuickTime and Matroska give the stored width, and the decoder wants the expanded one.
        id::CODEC_ID_PCM_MULAW | id::CODEC_ID_PCM_ALAW => {
            (parameters.bits_per_sample, parameters.bits_per_coded_sample) = (None, None);
        }
        _ => {}
    }
    parameters
}

/// The configuration of the AAC-LC stream inside HE-AAC, which holds all but the top octave or so.
fn he_aac_core(config: &[u8]) -> Option<[u8; 2]> {
    const LC: u32 = 2;
    const SBR: u32 = 5;
    const PARAMETRIC_STEREO: u32 = 29;
    let &[a, b, c, ..] = config else { return None };
    // Object type (5 bits), core rate (4), channels (4), output rate (4), core object type (5).
    let bits = u32::from_be_bytes([0, a, b, c]);
    let (object, rate_and_channels, core_object) = (bits >> 19, bits >> 11 & 0xff, bits >> 2 & 0x1f);
    (matches!(object, SBR | PARAMETRIC_STEREO) && core_object == LC)
        .then_some(((LC << 11 | rate_and_channels << 3) as u16).to_be_bytes())
}

fn codec_name(codec: AudioCodecId) -> &'static str {
    match codec {
        id::CODEC_ID_AAC => "AAC with more than two channels or an uncommon profile",
        id::CODEC_ID_AC3 => "AC-3",
        id::CODEC_ID_EAC3 => "E-AC-3",
        id::CODEC_ID_AC4 => "AC-4",
        id::CODEC_ID_DCA => "DTS",
        id::CODEC_ID_TRUEHD => "TrueHD",
        id::CODEC_ID_SPEEX => "Speex",
        id::CODEC_ID_WMA => "WMA",
        id::CODEC_ID_WAVPACK => "WavPack",
        _ => "the codec of its sound track",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn he_aac_is_decoded_as_its_core() {
        let cases: [(&[u8], u32, usize); 3] = [
            (&[0x2b, 0x92, 0x08, 0x00], 22_050, 2), // HE-AAC
            (&[0xeb, 0x09, 0x88, 0x00], 24_000, 1), // HE-AAC v2
            (&[0x12, 0x10], 44_100, 2),             // AAC-LC
        ];
        for (config, rate, channels) in cases {
            let mut parameters = AudioCodecParameters::new();
            parameters.for_codec(id::CODEC_ID_AAC).with_sample_rate(48_000).with_extra_data(config.into());
            let codec = Codec::new(&parameters).unwrap();
            assert_eq!((codec.rate(), codec.channels()), (rate, channels));
        }
    }
}
