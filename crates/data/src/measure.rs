//! How long recordings and their utterances are, with as little decoding as will prove it.

use std::collections::HashMap;
use std::io;

use otolith_audio::Channels;
use rayon::prelude::*;

use crate::audio::{MAX_OVERSHOOT, OpenAudio};
use crate::{AudioSource, Error, Problem, ProblemKind, Span, Utterance};

/// Samples are counted at the commonest rate, which then needs no resampler.
const COUNTING_RATE: u32 = 16_000;
/// How many seconds are read at the end that a header claims, to see that the file reaches it.
const TAIL: f64 = 0.05;

/// The shape of a whole recording.
#[derive(Clone, Copy)]
pub struct Shape {
    pub seconds: f64,
    pub rate: u32,
    pub channels: usize,
}

/// An utterance that lies within readable audio.
pub struct Extent {
    pub seconds: f64,
    pub recording: Shape,
}

/// A [`Problem`] before it is pinned on an utterance.
type Fault = (ProblemKind, String);

/// The extent of each utterance, in order. Each recording is measured once, in parallel.
pub fn measure(utterances: &[Utterance], allow_commands: bool) -> Vec<Result<Extent, Problem>> {
    let mut numbers = HashMap::new();
    let mut sources = Vec::new();
    for utterance in utterances {
        numbers.entry(&utterance.audio).or_insert_with(|| {
            sources.push(&utterance.audio);
            sources.len() - 1
        });
    }
    let shapes: Vec<_> = sources.par_iter().map(|source| inspect(source, allow_commands)).collect();

    let extent_of = |utterance: &Utterance| {
        (shapes[numbers[&utterance.audio]].clone().and_then(|recording| extent(utterance, recording)))
            .map_err(|(kind, detail)| Problem { id: utterance.id.clone(), kind, detail })
    };
    utterances.iter().map(extent_of).collect()
}

fn inspect(source: &AudioSource, allow_commands: bool) -> Result<Shape, Fault> {
    let shape = match source {
        AudioSource::File(_) | AudioSource::Files(_) => shape(source, true),
        // A pipe cannot seek, and its header is written before the length is known.
        AudioSource::Command { .. } if allow_commands => shape(source, false),
        AudioSource::Command { command, .. } => {
            let detail =
                format!("its audio is the command `{command}`; pass --allow-commands if you trust it");
            return Err((ProblemKind::CommandRefused, detail));
        }
    };
    shape.map_err(|error| match error {
        Error::Audio(otolith_audio::Error::Io { name, cause }) if cause.kind() == io::ErrorKind::NotFound => {
            (ProblemKind::MissingAudio, format!("{name} does not exist"))
        }
        error => (ProblemKind::UnreadableAudio, error.to_string()),
    })
}

fn shape(source: &AudioSource, use_header: bool) -> Result<Shape, Error> {
    let audio = OpenAudio::open(source, COUNTING_RATE, Channels::Split)?;
    let (rate, channels) = (audio.stream.own_rate(), audio.stream.channels());
    let claimed = audio.stream.duration().filter(|_| use_header);
    let per_second = f64::from(COUNTING_RATE);

    let start = claimed.map_or(0, |seconds| ((seconds - TAIL) * per_second) as u64);
    let mut end = start;
    audio.read_from(start, |block| {
        end += block[0].len() as u64;
        true
    })?;
    if start > 0 && end == start {
        // The header's length was a guess, as in an MP3 without an index, and too high.
        return shape(source, false);
    }

    // Resampling rounds the count, so a claim that agrees with it is the more exact.
    let counted = end as f64 / per_second;
    let seconds = claimed.filter(|claimed| (claimed - counted).abs() <= 1.0 / per_second).unwrap_or(counted);
    Ok(Shape { seconds, rate, channels })
}

fn extent(utterance: &Utterance, recording: Shape) -> Result<Extent, Fault> {
    let (audio, span) = (&utterance.audio, utterance.span.unwrap_or(Span::WHOLE));
    let Shape { seconds: length, channels, .. } = recording;
    let end = span.end.unwrap_or(length);

    if let Some(channel) = utterance.channel.filter(|&channel| channel >= channels) {
        let detail = format!("it is on channel {channel}, but {audio} has only {channels}, numbered from 0");
        Err((ProblemKind::OutsideRecording, detail))
    } else if length == 0.0 {
        Err((ProblemKind::EmptyAudio, format!("{audio} has no samples")))
    } else if span.start >= length || end > length + MAX_OVERSHOOT {
        Err((ProblemKind::OutsideRecording, format!("it runs {span}, but {audio} lasts {length:.2} s")))
    } else if end <= span.start {
        Err((ProblemKind::EmptyAudio, format!("it runs {span}")))
    } else {
        Ok(Extent { seconds: end.min(length) - span.start, recording })
    }
}
