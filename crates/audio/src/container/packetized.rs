//! The containers that Symphonia reads, with their timestamps moved onto the recording's timeline.

use std::io::Seek;

use symphonia::core::errors::Error as SymphoniaError;
use symphonia::core::formats::{self, FormatOptions, FormatReader, SeekMode, SeekTo, TrackType};
use symphonia::core::io::{MediaSource, ReadBytes};
use symphonia::core::units::Timestamp;
use symphonia::default::formats as readers;

use super::mp4::{self, Edit};
use super::{Demuxer, Packet, Timing, Track, truncation};
use crate::codec::Codec;
use crate::error::Fault;
use crate::input::{self, Input};
use crate::sniff::Format;

/// Seconds decoded ahead of a seek target: enough for MP3's bit reservoir and Opus's predictors.
const PRE_ROLL: f64 = 1.0;
/// The last Ogg page tells its start only when reached from the one before, and none is this long.
const OGG_LAST_PAGE: f64 = 32.0;
/// Seconds by which muxers round or smear timestamps.
const JITTER: f64 = 0.05;
/// Seconds by which Matroska and MP4 edit lists round a time.
const ROUNDING: f64 = 0.002;

pub(super) fn open(mut input: Input, format: Format) -> Result<Track, Fault> {
    if matches!(format, Format::Mp4 | Format::Caf) && !input.is_seekable() {
        input = input::spool(input)?;
    }
    let seekable = input.is_seekable();
    let mut edits = Default::default();
    let options = FormatOptions::default();
    let reader: Box<dyn FormatReader> = match format {
        Format::Adts => Box::new(readers::AdtsReader::try_new(input, options)?),
        Format::Caf => Box::new(readers::CafReader::try_new(input, options)?),
        Format::Flac => Box::new(readers::FlacReader::try_new(input, options)?),
        Format::Matroska => {
            Box::new(readers::MkvReader::try_new(truncation::matroska_stream(input)?, options)?)
        }
        Format::Ogg => Box::new(readers::OggReader::try_new(input, options)?),
        Format::Mp4 => {
            edits = mp4::edits(&mut input)?;
            let length = mp4::stated_length(&mut input)?;
            input.rewind()?;
            let mut input = truncation::with_claimed_length(input, length);
            // The reader expects to stand on the `ftyp` marker.
            input.ignore_bytes(4)?;
            Box::new(readers::IsoMp4Reader::try_new(input, options)?)
        }
        _ => Box::new(readers::MpaReader::try_new(input, options)?),
    };
    let (track, codec) = audio_track(&*reader)?;
    let edit = edits.get(&track.id).copied().unwrap_or_default();
    let clock = Clock::new(format, track, &codec, edit);
    let timing = timing(format, &*reader, track, &clock, edit);
    let last_target = timing.claimed.filter(|_| seekable).and_then(|frames| match format {
        // Matroska's millisecond timestamps cannot place a packet to the sample.
        Format::Matroska => None,
        Format::Ogg => frames.checked_sub(clock.frames_in(OGG_LAST_PAGE)),
        _ => Some(frames),
    });
    let (track_id, padding) = (track.id, track.padding.unwrap_or(0).into());
    let demuxer = Packetized { reader, format, track_id, clock, padding, last_target, reached: 0 };
    Ok(Track { demuxer: Box::new(demuxer), codec, timing })
}

fn audio_track(reader: &dyn FormatReader) -> Result<(&formats::Track, Codec), Fault> {
    let track = reader.default_track(TrackType::Audio);
    if let Some(track) = track
        && let Some(parameters) = track.codec_params.as_ref().and_then(|parameters| parameters.audio())
    {
        return Ok((track, Codec::new(parameters)?));
    }
    let is_silent =
        |track: &formats::Track| matches!(track.track_type(), Some(TrackType::Video | TrackType::Subtitle));
    if !reader.tracks().is_empty() && reader.tracks().iter().all(is_silent) {
        return Err(Fault::NotAudio("it is a video with no sound track"));
    }
    Err(Fault::Unsupported("the codec of its sound track".into()))
}

fn timing(
    format: Format,
    reader: &dyn FormatReader,
    track: &formats::Track,
    clock: &Clock,
    edit: Edit,
) -> Timing {
    let whole_file = || {
        let info = reader.media_info();
        let seconds = info.time_base?.calc_duration(info.duration?)?.as_secs_f64();
        Some(clock.frames_in(seconds))
    };
    let own = match format {
        Format::Mp4 | Format::Matroska => {
            track.duration.map(|ticks| clock.frame(ticks.get() as i64).max(0) as u64)
        }
        Format::Ogg => track.num_frames.map(|frames| frames.saturating_sub(clock.delay.into())),
        _ => track.num_frames,
    };
    let own = own.filter(|&frames| frames > 0);
    let end = match format {
        Format::Mp4 => edit
            .keep
            .map(|keep| clock.frames_in(edit.lead_in + keep))
            .map(|end| own.filter(|own| own.abs_diff(end) <= clock.frames_in(ROUNDING)).unwrap_or(end)),
        Format::Caf if track.padding.is_some() => own,
        _ => None,
    };
    let promised = match format {
        Format::Flac => own,
        // Only a LAME header, which also gives the delay, has counted the frames.
        Format::Mpeg => track.delay.and(own),
        _ => None,
    };
    Timing {
        claimed: end.or(own).or_else(whole_file).filter(|&frames| frames > 0),
        promised,
        end,
        jitter: if format == Format::Flac { 0 } else { clock.frames_in(JITTER) },
        gaps_are_damage: matches!(format, Format::Flac | Format::Ogg),
    }
}

/// Converts a track's ticks to frames of the recording.
struct Clock {
    rate: f64,
    frames_per_tick: f64,
    /// The frame at tick 0.
    origin: i64,
    /// The encoder delay that the codec states.
    delay: u16,
}

impl Clock {
    fn new(format: Format, track: &formats::Track, codec: &Codec, edit: Edit) -> Self {
        let rate = f64::from(codec.rate());
        let frames_per_tick = track
            .time_base
            .map_or(1.0, |base| rate * f64::from(base.numer.get()) / f64::from(base.denom.get()));
        let delay = i64::from(codec.delay());
        let origin = match format {
            Format::Mp4 => (edit.lead_in * rate - edit.skip as f64 * frames_per_tick).round() as i64,
            // A capture of a broadcast starts at whatever time the broadcast had reached.
            Format::Ogg => -delay.saturating_add(track.start_ts.get().max(0)),
            _ => 0,
        };

        Self { rate, frames_per_tick, origin, delay: codec.delay() }
    }

    fn frames_in(&self, seconds: f64) -> u64 {
        (seconds * self.rate).round() as u64
    }

    fn frame(&self, tick: i64) -> i64 {
        ((tick as f64 * self.frames_per_tick).round() as i64).saturating_add(self.origin)
    }

    /// Matroska's timestamps and delay are too rough to place the first packet; the codec knows better.
    fn snap_to_start(&self, frame: i64) -> i64 {
        let (start, rounding) = (-i64::from(self.delay), self.frames_in(ROUNDING) as i64);
        if (start - rounding..=rounding).contains(&frame) { start } else { frame }
    }

    fn tick(&self, frame: i64) -> i64 {
        (frame.saturating_sub(self.origin) as f64 / self.frames_per_tick) as i64
    }
}

struct Packetized {
    reader: Box<dyn FormatReader>,
    format: Format,
    track_id: u32,
    clock: Clock,
    /// The encoder padding that the header states.
    padding: u64,
    /// The furthest frame that is safe to seek to, if any is.
    last_target: Option<u64>,
    /// Where the latest packet ends.
    reached: i64,
}

impl Packetized {
    /// Moves on to the next link of a chained Ogg stream, which has its own headers and clock.
    fn follow_chain(&mut self) -> Result<Codec, Fault> {
        let (track, codec) = audio_track(&*self.reader)?;
        self.track_id = track.id;
        self.clock = Clock::new(self.format, track, &codec, Edit::default());
        self.clock.origin = self.clock.origin.saturating_add(self.reached);
        self.last_target = None;
        Ok(codec)
    }
}

impl Demuxer for Packetized {
    fn next_packet(&mut self) -> Result<Option<Packet>, Fault> {
        let mut new_codec = None;
        let packet = loop {
            match self.reader.next_packet() {
                Ok(Some(packet)) if packet.track_id == self.track_id => break packet,
                Ok(Some(_)) => {}
                Ok(None) => return Ok(None),
                Err(SymphoniaError::IoError(error))
                    if self.format == Format::Matroska && truncation::is_clean_end(&error) =>
                {
                    return Ok(None);
                }
                Err(SymphoniaError::ResetRequired) => new_codec = Some(Box::new(self.follow_chain()?)),
                Err(error) => return Err(error.into()),
            }
        };
        let (ticks, padding) = match (self.format, packet.trim_end.get()) {
            (Format::Ogg, padding) => (packet.block_dur(), padding),
            // Symphonia marks all that follows an MP3's claimed length, though the claim may be a
            // guess, or cover only the first of several joined files.
            (Format::Mpeg, padding) => (packet.dur, if padding <= self.padding { padding } else { 0 }),
            _ => (packet.block_dur(), 0),
        };
        let mut start = self.clock.frame(packet.pts.get());
        if self.format == Format::Matroska {
            start = self.clock.snap_to_start(start);
        }
        let frames = (ticks.get() as f64 * self.clock.frames_per_tick).round() as u64;
        self.reached = start.saturating_add_unsigned(frames.saturating_sub(padding));
        Ok(Some(Packet { data: packet.data, start, frames, padding, new_codec }))
    }

    fn seek(&mut self, frame: u64) -> Result<bool, Fault> {
        let Some(last_target) = self.last_target else { return Ok(false) };
        let pre_roll = self.clock.frames_in(PRE_ROLL);
        let target = frame.min(last_target).saturating_sub(pre_roll) as i64;
        if target <= self.reached.saturating_add_unsigned(pre_roll) {
            return Ok(false);
        }
        let to = SeekTo::Timestamp { ts: Timestamp::new(self.clock.tick(target)), track_id: self.track_id };
        match self.reader.seek(SeekMode::Accurate, to) {
            Ok(_) => Ok(true),
            Err(SymphoniaError::SeekError(_)) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }
}
