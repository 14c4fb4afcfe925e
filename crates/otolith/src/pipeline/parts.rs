//! Decodes a recording once, and hands out the samples of each of its parts.

use std::ops::Range;

use super::pieces::{Piece, Start};
use super::source::{self, Audio};
use super::trim::within;
use crate::input::Part;

/// How far past the end of its recording a part may claim to go, in seconds. This is Kaldi's allowance.
const MAX_OVERSHOOT: f64 = 0.5;

/// How parts are to be read.
#[derive(Clone, Copy)]
pub(crate) struct Reading {
    /// The rate that the audio was opened at.
    pub rate: u32,
    /// Seconds to add on each side of a part, where the recording has them.
    pub context: f64,
    /// The least seconds in each block of a part but its last.
    pub block: f64,
}

/// A part that the stream has reached and not yet passed.
struct OpenPart {
    index: usize,
    /// With its context.
    span: Range<u64>,
    channels: Range<usize>,
    waiting: Vec<Vec<f32>>,
}

/// Reads `parts`, which are sorted by start, and returns what went wrong. Whatever was readable has been sent.
pub(crate) fn read<E>(
    mut audio: Audio,
    parts: &[&Part],
    reading: Reading,
    send: impl FnMut(usize, Piece) -> Result<(), E>,
) -> Result<Vec<source::Error>, E> {
    let channels = audio.stream.channels();
    let mut walk = Walk { reading, channels, send, open: Vec::new(), errors: Vec::new() };
    let (mut waiting, mut position) = (parts.iter().copied().enumerate().peekable(), 0);
    let ended = loop {
        if walk.open.is_empty() {
            let Some((_, next)) = waiting.peek() else {
                walk.errors.extend(audio.stream.stop().err().map(Into::into));
                return Ok(walk.errors);
            };
            position = position.max(reading.with_context(next).start);
        }
        let block = match audio.stream.skip_to(position).and_then(|()| audio.stream.next_block()) {
            Ok(Some(block)) => block,
            Ok(None) => break audio.finish(),
            // A command's failure explains why its output is cut off.
            Err(error) => break audio.finish().and(Err(error.into())),
        };
        let span = position..position + block[0].len() as u64;
        while let Some((index, part)) =
            waiting.next_if(|(_, part)| reading.with_context(part).start < span.end)
        {
            walk.start(index, part)?;
        }
        walk.feed(&block, &span)?;
        position = span.end;
        walk.close(|part| part.span.end <= position)?;
    };
    // A recording with no samples still has its transcript, unless it is damaged.
    while let Some((index, part)) = waiting.next_if(|(_, part)| part.start <= 0.0 && ended.is_ok()) {
        walk.start(index, part)?;
    }
    let overshoots = |part: &&Part| {
        let Range { start, end } = reading.span(part);
        start >= position.max(1) || (position + reading.samples(MAX_OVERSHOOT) + 1..u64::MAX).contains(&end)
    };
    let open = walk.open.iter().map(|part| parts[part.index]);
    let late: Vec<_> = open.filter(overshoots).chain(waiting.map(|(_, part)| part)).collect();
    walk.errors.extend(ended.err().or_else(|| past_the_end(&late)));
    walk.close(|_| true)?;
    Ok(walk.errors)
}

impl Reading {
    fn samples(self, seconds: f64) -> u64 {
        (seconds * f64::from(self.rate)).round() as u64
    }

    fn span(self, part: &Part) -> Range<u64> {
        self.samples(part.start)..part.end.map_or(u64::MAX, |end| self.samples(end))
    }

    fn with_context(self, part: &Part) -> Range<u64> {
        let (Range { start, end }, context) = (self.span(part), self.samples(self.context));
        start.saturating_sub(context)..end.saturating_add(context)
    }
}

struct Walk<F> {
    reading: Reading,
    channels: usize,
    send: F,
    open: Vec<OpenPart>,
    errors: Vec<source::Error>,
}

impl<E, F: FnMut(usize, Piece) -> Result<(), E>> Walk<F> {
    fn start(&mut self, index: usize, part: &Part) -> Result<(), E> {
        let channels = match part.channel {
            Some(channel) if channel >= self.channels => {
                let (id, all) = (&part.id, self.channels);
                let error =
                    format!("'{id}' is on channel {channel}, but the audio has only {all}, numbered from 0");
                self.errors.push(error.into());
                return Ok(());
            }
            Some(channel) => channel..channel + 1,
            None => 0..self.channels,
        };
        let (own, span) = (self.reading.span(part), self.reading.with_context(part));
        let (position, own) = (own.start, own.start - span.start..own.end.saturating_sub(span.start));
        let waiting = vec![Vec::new(); channels.len()];
        self.open.push(OpenPart { index, span, channels: channels.clone(), waiting });
        (self.send)(index, Piece::Start(Start { position, own, channels }))
    }

    fn feed(&mut self, block: &[Vec<f32>], span: &Range<u64>) -> Result<(), E> {
        for part in &mut self.open {
            let wanted = within(&part.span, span);
            for (waiting, samples) in part.waiting.iter_mut().zip(&block[part.channels.clone()]) {
                waiting.extend_from_slice(&samples[wanted.clone()]);
            }
            if part.waiting[0].len() as u64 > self.reading.samples(self.reading.block) {
                let block = part.waiting.iter_mut().map(std::mem::take).collect();
                (self.send)(part.index, Piece::Samples(block))?;
            }
        }
        Ok(())
    }

    fn close(&mut self, is_over: impl Fn(&OpenPart) -> bool) -> Result<(), E> {
        for OpenPart { index, waiting, .. } in self.open.extract_if(.., |part| is_over(part)) {
            if !waiting[0].is_empty() {
                (self.send)(index, Piece::Samples(waiting))?;
            }
            (self.send)(index, Piece::End)?;
        }
        Ok(())
    }
}

fn past_the_end(parts: &[&Part]) -> Option<source::Error> {
    let message = match parts {
        [] => return None,
        [Part { id, .. }] => format!("the audio ends before segment '{id}' does; check its times"),
        [Part { id, .. }, rest @ ..] => {
            format!("the audio ends before segment '{id}' and {} more do; check their times", rest.len())
        }
    };
    Some(message.into())
}
