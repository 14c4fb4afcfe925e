//! Decodes each recording once, and feeds its parts and channels to cutters.

use std::ops::Range;
use std::sync::Arc;

use otolith_array::FrontEnd;
use otolith_audio::Channels;

use super::cutter::{Cutter, Cutting};
use super::queue::Closed;
use super::source::{self, Audio};
use super::{Item, Label};
use crate::input::Part;
use crate::{ChannelMode, Event, Recording};

/// How far past the end of its recording a part may claim to go, in seconds. This is Kaldi's allowance.
const MAX_OVERSHOOT: f64 = 0.5;

type Send<'a> = &'a mut dyn FnMut(Item) -> Result<(), Closed>;

pub(super) fn read_all(
    recordings: impl Iterator<Item = Recording>,
    mode: ChannelMode,
    _front_end: Option<Arc<dyn FrontEnd>>,
    cutting: Cutting,
    send: Send,
) -> Result<(), Closed> {
    let mut reader = Reader { mode, cutting, send, started: 0, open: Vec::new() };
    for mut recording in recordings {
        recording.parts.sort_by(|a, b| a.start.total_cmp(&b.start));
        // A stream is either mixed or split, so a recording with parts of both kinds is read twice.
        let (split, mixed): (Vec<_>, Vec<_>) =
            recording.parts.iter().partition(|part| mode == ChannelMode::Split || part.channel.is_some());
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
    cutting: Cutting,
    send: Send<'a>,
    /// Parts so far, of all recordings.
    started: usize,
    open: Vec<OpenPart>,
}

/// A part that the stream has reached and not yet passed.
struct OpenPart {
    number: usize,
    id: String,
    span: Range<u64>,
    /// Each channel of the stream that it listens to.
    tracks: Vec<(usize, Cutter)>,
    /// Samples that it has had.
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
        let mut audio = match Audio::open(&recording.source, self.cutting.rate, channels) {
            Ok(audio) => audio,
            Err(error) => return Ok(vec![error]),
        };
        let (mut waiting, mut position) = (parts.iter().copied().peekable(), 0);
        let mut errors: Vec<source::Error> = Vec::new();
        let channels = audio.stream.channels();
        let ended = loop {
            if self.open.is_empty() {
                let Some(next) = waiting.peek() else { return Ok(errors) };
                position = position.max(self.sample(next.start));
            }
            let block = match audio.stream.skip_to(position).and_then(|()| audio.stream.next_block()) {
                Ok(Some(block)) => block,
                Ok(None) => break audio.finish(),
                // A command's failure explains why its output is cut off.
                Err(error) => break audio.finish().and(Err(error.into())),
            };
            let span = position..position + block[0].len() as u64;
            while let Some(part) = waiting.next_if(|part| self.sample(part.start) < span.end) {
                errors.extend(self.start(part, recording, channels)?.err());
            }
            self.feed(&block, span.clone())?;
            position = span.end;
            self.close(|part| part.span.end <= position)?;
        };
        // A recording with no samples still has its transcript, unless it is damaged.
        while let Some(part) = waiting.next_if(|part| part.start <= 0.0 && ended.is_ok()) {
            errors.extend(self.start(part, recording, channels)?.err());
        }
        let limit = position + self.sample(MAX_OVERSHOOT);
        let overshooting = self.open.iter().filter(|part| (limit + 1..u64::MAX).contains(&part.span.end));
        let late: Vec<_> = overshooting.map(|part| &part.id).chain(waiting.map(|part| &part.id)).collect();
        errors.extend(ended.err().or_else(|| past_the_end(&late)));
        self.close(|_| true)?;
        Ok(errors)
    }

    fn start(
        &mut self,
        part: &Part,
        recording: &Recording,
        channels: usize,
    ) -> Result<Result<(), source::Error>, Closed> {
        let listened = match part.channel {
            Some(channel) if channel >= channels => {
                return Ok(Err(format!(
                    "'{}' is on channel {channel}, but the audio has only {channels}, numbered from 0",
                    part.id
                )
                .into()));
            }
            Some(channel) => channel..channel + 1,
            None => 0..channels,
        };
        let labelled = self.mode == ChannelMode::Split || channels > 1;
        let label = |channel| Label { channel: labelled.then_some(channel + 1), speaker: None };
        let tracks = listened.clone().map(label).collect();
        (self.send)(Item::Start { id: part.id.clone(), recording: recording.id.clone(), tracks })?;
        let span = self.sample(part.start)..part.end.map_or(u64::MAX, |end| self.sample(end));
        let tracks = listened.map(|channel| (channel, Cutter::new(self.cutting, span.start))).collect();
        self.open.push(OpenPart { number: self.started, id: part.id.clone(), span, tracks, length: 0 });
        self.started += 1;
        Ok(Ok(()))
    }

    fn feed(&mut self, block: &[Vec<f32>], span: Range<u64>) -> Result<(), Closed> {
        for part in &mut self.open {
            let [start, end] = [part.span.start, part.span.end]
                .map(|at| (at.clamp(span.start, span.end) - span.start) as usize);
            let own = start..end.max(start);
            part.length += own.len() as u64;
            for (track, (channel, cutter)) in part.tracks.iter_mut().enumerate() {
                for window in cutter.push(&block[*channel][own.clone()]) {
                    (self.send)(Item::Window { part: part.number, track, window })?;
                }
            }
        }
        Ok(())
    }

    fn close(&mut self, is_over: impl Fn(&OpenPart) -> bool) -> Result<(), Closed> {
        for OpenPart { number, tracks, length, .. } in self.open.extract_if(.., |part| is_over(part)) {
            for (track, (_, cutter)) in tracks.into_iter().enumerate() {
                (self.send)(Item::Window { part: number, track, window: cutter.finish() })?;
            }
            (self.send)(Item::End { part: number, duration: length as f64 / f64::from(self.cutting.rate) })?;
        }
        Ok(())
    }

    fn sample(&self, seconds: f64) -> u64 {
        (seconds * f64::from(self.cutting.rate)).round() as u64
    }
}

fn past_the_end(ids: &[&String]) -> Option<source::Error> {
    let message = match ids {
        [] => return None,
        [id] => format!("the audio ends before segment '{id}' does; check its times"),
        [id, rest @ ..] => {
            format!("the audio ends before segment '{id}' and {} more do; check their times", rest.len())
        }
    };
    Some(message.into())
}
