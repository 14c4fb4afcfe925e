//! Lays decoded packets on the recording's timeline, so that sample `n` is always time `n / rate`.
//!
//! Encoder delay and padding fall off the ends; gaps and bad packets become silence.

use crate::Block;
use crate::container::{self, Packet, Track};
use crate::downmix::Downmix;
use crate::error::{Fault, contain_panic};
use crate::input::Input;
use crate::limits::{is_too_large, sanitize};

const BLOCKS_PER_SECOND: u32 = 4;
/// A timestamp that jumps further than this many seconds is taken to be wrong, and ignored.
const MAX_GAP: u64 = 600;
/// The most frames that one bad packet can stand for.
const MAX_PACKET_FRAMES: u64 = 1 << 16;
/// A few packets at another rate are damaged headers; more in a row are a change of rate.
const MAX_OFF_RATE_PACKETS: u32 = 16;

pub(crate) struct Timeline {
    track: Track,
    rate: u32,
    channels: usize,
    /// The next frame to hand out.
    position: i64,
    /// The latest packet's samples, and the frames that they cover.
    decoded: Block,
    decoded_start: i64,
    decoded_end: i64,
    next: Next,
    /// The sum of the ignored timestamp jumps.
    clock_error: i64,
    off_rate_packets: u32,
    damage: Option<Damage>,
    /// The first frame with a sample that was too large to keep.
    too_loud: Option<u64>,
    /// Set once the packets have run out. The error waits here until the audio has been delivered.
    outcome: Option<Result<(), Fault>>,
}

/// How the next packet relates to the latest.
#[derive(Clone, Copy, PartialEq)]
enum Next {
    /// It opens a stream, so it may reach back by the encoder's delay.
    Opens,
    Follows,
    /// A seek came between, so only its timestamp can place it.
    Jumps,
}

struct Damage {
    first_frame: i64,
    frames: u64,
}

impl Timeline {
    pub fn open(input: Input) -> Result<Self, Fault> {
        let track = contain_panic(|| container::open(input))?;
        Ok(Self {
            rate: track.codec.rate(),
            channels: track.codec.channels(),
            track,
            position: 0,
            decoded: Block::new(),
            decoded_start: 0,
            decoded_end: 0,
            next: Next::Opens,
            clock_error: 0,
            off_rate_packets: 0,
            damage: None,
            too_loud: None,
            outcome: None,
        })
    }

    pub fn rate(&self) -> u32 {
        self.rate
    }

    pub fn channels(&self) -> usize {
        self.channels
    }

    pub fn position(&self) -> u64 {
        self.position as u64
    }

    pub fn duration(&self) -> Option<f64> {
        self.track.timing.claimed.map(|frames| self.seconds(frames))
    }

    /// Moves forward to `frame`. Any failure comes from the next [`read`](Self::read).
    pub fn skip_to(&mut self, frame: u64) {
        self.position = frame as i64;
        if self.outcome.is_some() || self.position <= self.decoded_end {
            return;
        }
        match contain_panic(|| self.track.demuxer.seek(frame)) {
            Ok(true) => {
                self.track.codec.reset();
                self.next = Next::Jumps;
            }
            Ok(false) => {}
            Err(fault) => self.finish(Some(fault)),
        }
    }

    /// About a quarter of a second. An error comes once, after all the audio, and then `None`.
    pub fn read(&mut self) -> Result<Option<Block>, Fault> {
        let wanted = (self.rate / BLOCKS_PER_SECOND) as usize;
        let end = self.track.timing.end.and_then(|end| end.try_into().ok()).unwrap_or(i64::MAX);
        let mut block = vec![Vec::with_capacity(wanted); self.channels];
        while block[0].len() < wanted && self.outcome.is_none() {
            let room = (wanted - block[0].len()) as i64;
            if self.position >= end {
                self.outcome = Some(self.damage_report());
            } else if self.position < self.decoded_end {
                self.hand_out(room.min(end - self.position), &mut block);
            } else {
                match contain_panic(|| self.track.demuxer.next_packet()) {
                    Ok(Some(packet)) => self.place(packet),
                    stop => self.finish(stop.err()),
                }
            }
        }
        if !block[0].is_empty() {
            return Ok(Some(block));
        }
        self.outcome.replace(Ok(())).transpose().map(|_| None)
    }

    /// Appends up to `room` frames, from the gap before the latest packet or else from the packet.
    fn hand_out(&mut self, room: i64, block: &mut Block) {
        let in_gap = self.position < self.decoded_start;
        let until = if in_gap { self.decoded_start } else { self.decoded_end };
        let frames = (until - self.position).min(room) as usize;
        for (channel, samples) in block.iter_mut().enumerate() {
            if in_gap {
                samples.resize(samples.len() + frames, 0.0);
            } else {
                // A mono stretch of a stereo stream plays on both sides.
                let source = &self.decoded[channel % self.decoded.len()];
                let offset = (self.position - self.decoded_start) as usize;
                let source = source[offset..][..frames].iter().copied();
                samples.extend(source.clone().map(sanitize));
                let too_loud = (self.position()..).zip(source).find(|(_, sample)| is_too_large(*sample));
                self.too_loud = self.too_loud.into_iter().chain(too_loud.map(|(frame, _)| frame)).min();
            }
        }
        self.position += frames as i64;
    }

    fn place(&mut self, mut packet: Packet) {
        if let Some(codec) = packet.new_codec.take() {
            self.track.codec = *codec;
            self.next = Next::Opens;
        }
        let intact = match self.decode(&packet) {
            Ok(intact) => intact,
            Err(fault) => return self.finish(Some(fault)),
        };
        let frames = (self.decoded[0].len() as u64).saturating_sub(packet.padding);
        if frames == 0 {
            return;
        }
        self.decoded_start = self.start_of(&packet);
        self.decoded_end = self.decoded_start.saturating_add_unsigned(frames);
        self.next = Next::Follows;
        if !intact {
            self.note_damage(self.decoded_start, frames);
        }
    }

    /// Fills `decoded`, with silence if the packet is bad, and says whether it was good.
    fn decode(&mut self, packet: &Packet) -> Result<bool, Fault> {
        let usual_frames = self.decoded.first().map_or(0, Vec::len) as u64;
        match contain_panic(|| Ok(self.track.codec.decode(packet, &mut self.decoded))) {
            Ok(Some(rate)) if rate != self.rate => {
                self.off_rate_packets += 1;
                if self.off_rate_packets > MAX_OFF_RATE_PACKETS {
                    return Err(Fault::Unsupported(format!("a change from {} to {rate} Hz", self.rate)));
                }
            }
            Ok(Some(_)) if !self.decoded.is_empty() => {
                self.off_rate_packets = 0;
                if self.decoded.len() > self.channels {
                    self.decoded = vec![Downmix::new(self.rate, self.decoded.len()).mix(&self.decoded)];
                }
                return Ok(true);
            }
            _ => {}
        }
        let frames = if packet.frames > 0 { packet.frames } else { usual_frames };
        self.decoded = vec![vec![0.0; frames.min(MAX_PACKET_FRAMES) as usize]];
        Ok(false)
    }

    /// Packets follow each other without a seam, unless a timestamp shows a real gap.
    fn start_of(&mut self, packet: &Packet) -> i64 {
        let stated = packet.start.saturating_sub(self.clock_error);
        let expected = if self.next == Next::Jumps { stated.min(self.position) } else { self.decoded_end };
        let gap = stated.saturating_sub(expected);
        if gap > (MAX_GAP * u64::from(self.rate)) as i64 {
            self.clock_error = self.clock_error.saturating_add(gap);
            return expected;
        }
        let is_gap = gap > self.track.timing.jitter as i64;
        if is_gap && self.track.timing.gaps_are_damage {
            self.note_damage(expected, gap as u64);
        }
        if is_gap || (gap < 0 && self.next == Next::Opens) { stated } else { expected }
    }

    fn note_damage(&mut self, first_frame: i64, frames: u64) {
        self.damage.get_or_insert(Damage { first_frame, frames: 0 }).frames += frames;
    }

    fn finish(&mut self, fault: Option<Fault>) {
        let reached = self.decoded_end.max(0) as u64;
        let timing = self.track.timing;
        let is_short = timing.promised.is_some_and(|promised| reached < promised);
        self.outcome = Some(match fault {
            None if !is_short => self.damage_report(),
            None | Some(Fault::CutOff { .. }) => Err(Fault::CutOff {
                readable: self.seconds(reached),
                expected: timing
                    .claimed
                    .filter(|&frames| frames > reached)
                    .map(|frames| self.seconds(frames)),
            }),
            Some(Fault::Damaged(detail)) => {
                Err(Fault::damaged(format!("reading stopped at {:.2} s ({detail})", self.seconds(reached))))
            }
            Some(other) => Err(other),
        });
    }

    fn damage_report(&self) -> Result<(), Fault> {
        let Some(Damage { first_frame, frames }) = self.damage else {
            return self.too_loud.map_or(Ok(()), |frame| Err(Fault::TooLoud { first: self.seconds(frame) }));
        };
        Err(Fault::damaged(format!(
            "{:.2} s could not be decoded and became silence, first at {:.2} s",
            self.seconds(frames),
            self.seconds(first_frame.max(0) as u64),
        )))
    }

    fn seconds(&self, frames: u64) -> f64 {
        frames as f64 / f64::from(self.rate)
    }
}
