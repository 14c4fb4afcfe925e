//! Feeds the [parts] of each recording to cutters: one for each channel, or for each talker of an array.

use otolith_array::Enhanced;
use otolith_audio::Channels;

use super::array::Array;
use super::cutter::{Cutter, Cutting};
use super::hint::hint;
use super::part_enhancer::PartEnhancer;
use super::parts::{self, Reading};
use super::pieces::{self, Sink, Start};
use super::queue::Closed;
use super::source::{self, Audio};
use super::{Item, Label};
use crate::input::Part;
use crate::{ChannelMode, Event, Recording};

type Send<'a> = &'a mut dyn FnMut(Item) -> Result<(), Closed>;

pub(super) fn read_all(
    recordings: impl Iterator<Item = Recording>,
    mode: ChannelMode,
    array: Option<Array>,
    cutting: Cutting,
    send: Send,
) -> Result<(), Closed> {
    let mut reader = Reader { mode, array, cutting, send, started: 0, has_hinted: false };
    for mut recording in recordings {
        recording.parts.sort_by(|a, b| a.start.total_cmp(&b.start));
        // A stream is either mixed or split, so a recording with parts of both kinds is read twice.
        let (split, mixed): (Vec<_>, Vec<_>) =
            recording.parts.iter().partition(|part| mode != ChannelMode::Mix || part.channel.is_some());
        let mut errors = Vec::new();
        for (parts, channels) in [(mixed, Channels::Mix), (split, Channels::Split)] {
            if !parts.is_empty() {
                errors.extend(reader.read(&recording, &parts, channels)?);
            }
        }
        errors.dedup_by_key(|error| error.to_string());
        for error in errors {
            (reader.send)(Item::Event(Event::Failed { recording: recording.id.clone(), error }))?;
        }
    }
    Ok(())
}

struct Reader<'a> {
    mode: ChannelMode,
    array: Option<Array>,
    cutting: Cutting,
    send: Send<'a>,
    /// Parts so far, of all recordings.
    started: usize,
    has_hinted: bool,
}

/// A part that has started and not yet ended.
struct OpenPart {
    number: usize,
    enhancer: Option<PartEnhancer>,
    tracks: Vec<Cutter>,
    /// Samples that each track has had.
    length: u64,
}

impl Reader<'_> {
    /// Returns what went wrong. Whatever was readable has been sent.
    fn read(
        &mut self,
        recording: &Recording,
        parts: &[&Part],
        channels: Channels,
    ) -> Result<Vec<source::Error>, Closed> {
        let audio = match self.open(recording, parts, channels) {
            Ok(audio) => audio,
            Err(error) => return Ok(vec![error]),
        };
        if channels == Channels::Mix
            && !self.has_hinted
            && let Some(message) = hint(&recording.source, &audio)
        {
            self.has_hinted = true;
            (self.send)(Item::Event(Event::Hint { recording: recording.id.clone(), message }))?;
        }
        let names_channels = self.mode == ChannelMode::Split || audio.stream.channels() > 1;
        let plain = Reading { rate: self.cutting.rate, context: 0.0, block: 0.0 };
        let reading = self.array.as_ref().map_or(plain, Array::reading);
        let mut sink = Cutters { reader: self, recording: &recording.id, parts, names_channels };
        parts::read(audio, parts, reading, pieces::dispatch(&mut sink))
    }

    fn open(
        &self,
        recording: &Recording,
        parts: &[&Part],
        channels: Channels,
    ) -> Result<Audio, source::Error> {
        let audio = Audio::open(&recording.source, self.cutting.rate, channels)?;
        if let Some(array) = &self.array {
            array.check(&recording.source, &audio, parts)?;
        }
        Ok(audio)
    }
}

/// Cuts the parts of one recording.
struct Cutters<'a, 'send> {
    reader: &'a mut Reader<'send>,
    recording: &'a str,
    parts: &'a [&'a Part],
    names_channels: bool,
}

impl Sink for Cutters<'_, '_> {
    type Open = OpenPart;
    type Error = Closed;

    fn start(&mut self, index: usize, Start { position, own, channels }: Start) -> Result<OpenPart, Closed> {
        let Reader { array, cutting, send, started, .. } = &mut *self.reader;
        let of_channel = |index| Label { channel: self.names_channels.then_some(index + 1), speaker: None };
        let labels = array.as_ref().map_or_else(|| channels.map(of_channel).collect(), talkers);
        let tracks = labels.iter().map(|_| Cutter::new(*cutting, position)).collect();
        let enhancer = array.as_ref().map(|array| PartEnhancer::new(array, own));
        let part = OpenPart { number: *started, enhancer, tracks, length: 0 };
        *started += 1;
        send(Item::Start {
            id: self.parts[index].id.clone(),
            recording: self.recording.into(),
            tracks: labels,
        })?;
        Ok(part)
    }

    fn push(&mut self, part: &mut OpenPart, block: Vec<Vec<f32>>) -> Result<(), Closed> {
        part.push(block, self.reader.send)
    }

    fn end(&mut self, part: OpenPart) -> Result<(), Closed> {
        part.finish(self.reader.cutting.rate, self.reader.send)
    }
}

fn talkers(array: &Array) -> Vec<Label> {
    let talkers = array.front_end.talkers();
    (1..=talkers).map(|talker| Label { channel: None, speaker: (talkers > 1).then_some(talker) }).collect()
}

impl OpenPart {
    fn push(&mut self, block: Vec<Vec<f32>>, send: Send) -> Result<(), Closed> {
        match self.enhancer.as_mut().map(|enhancer| enhancer.push(&block)) {
            Some(stretches) => self.cut_streams(stretches, send),
            None => self.cut(block, send),
        }
    }

    fn finish(mut self, rate: u32, send: Send) -> Result<(), Closed> {
        if let Some(enhancer) = self.enhancer.take() {
            self.cut_streams(enhancer.finish(), send)?;
        }
        for (track, cutter) in self.tracks.into_iter().enumerate() {
            send(Item::Window { part: self.number, track, window: cutter.finish() })?;
        }
        send(Item::End { part: self.number, duration: self.length as f64 / f64::from(rate) })
    }

    fn cut_streams(&mut self, stretches: Vec<Enhanced>, send: Send) -> Result<(), Closed> {
        stretches.into_iter().try_for_each(|Enhanced { streams }| {
            self.cut(streams.into_iter().map(|stream| stream.samples).collect(), send)
        })
    }

    /// Takes `[track][sample]`.
    fn cut(&mut self, block: Vec<Vec<f32>>, send: Send) -> Result<(), Closed> {
        self.length += block[0].len() as u64;
        for (track, (cutter, samples)) in self.tracks.iter_mut().zip(block).enumerate() {
            for window in cutter.push(&samples) {
                send(Item::Window { part: self.number, track, window })?;
            }
        }
        Ok(())
    }
}
