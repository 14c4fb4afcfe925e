//! What a front end asks of a recording, and of `--speakers`.

use std::sync::Arc;

use otolith_array::{Blind, FrontEnd, MICROPHONES, Method};

use super::parts::Reading;
use super::source::{self, Audio};
use crate::input::{Part, Source};

/// Seconds on each side of a segment that the front end hears too, as its statistics need audio.
const CONTEXT: f64 = 2.0;
/// Seconds that are gathered for each visit to the thread pool, where they may have to wait their turn.
const BLOCK: f64 = 10.0;

/// A front end, and what it asks of a recording.
#[derive(Clone)]
pub(crate) struct Array {
    pub front_end: Arc<dyn FrontEnd>,
    /// What to do instead, if it cannot take one channel.
    mono_remedy: Option<&'static str>,
}

impl Array {
    /// Beamforming from the signal alone needs several microphones; dereverberation does not.
    pub fn blind(front_end: Arc<dyn FrontEnd>, method: Method) -> Self {
        let remedy = "transcribe without --channels array, or enhance with --method wpe";
        Self { front_end, mono_remedy: (method != Method::Wpe).then_some(remedy) }
    }

    /// A model's own front end needs several microphones only to tell talkers apart.
    pub fn trained(front_end: Arc<dyn FrontEnd>) -> Self {
        let remedy = "use a model of the multispeaker recipe. To transcribe such files, add --channels array";
        Self { mono_remedy: (front_end.talkers() > 1).then_some(remedy), front_end }
    }

    pub fn reading(&self) -> Reading {
        Reading { rate: self.front_end.rate(), context: CONTEXT, block: BLOCK }
    }

    /// Fails unless each of `parts` has a number of channels that the front end takes.
    pub fn check(&self, source: &Source, audio: &Audio, parts: &[&Part]) -> Result<(), source::Error> {
        let (fewest, most) = MICROPHONES.into_inner();
        let channels = audio.stream.channels();
        let length = audio.stream.duration().map_or(String::new(), |seconds| format!(" of {seconds:.2} s"));
        let alone = parts.iter().find(|part| part.channel.is_some());
        let problem = match (alone, self.mono_remedy) {
            _ if channels > most && parts.iter().any(|part| part.channel.is_none()) => format!(
                "{source} has {channels} channels, and an array has at most {most}; \
                 keep some of them, as `sox in.wav out.wav remix 1 3 5 7` does"
            ),
            (_, None) => return Ok(()),
            (_, Some(remedy)) if channels < fewest => format!(
                "{source} has 1 channel{length}, and an array has {fewest} to {most}; give a multichannel file, or \
                 files of one sound, start and length, named like x.CH1.wav and x.CH2.wav. For one microphone, \
                 {remedy}"
            ),
            (Some(Part { id, .. }), _) => format!(
                "'{id}' is on 1 of the {channels} channels of {source}, and an array needs all of them; \
                 remove the channel from its line in the data set"
            ),
            (None, _) => return Ok(()),
        };
        Err(problem.into())
    }
}

/// Fails if the blind front end cannot separate so many talkers.
pub(crate) fn check_blind_talkers(asked: usize) -> Result<(), String> {
    if asked > Blind::MAX_TALKERS {
        return Err(format!("an array separates at most {} talkers, not {asked}", Blind::MAX_TALKERS));
    }
    Ok(())
}

/// Fails if `model` was trained for another number of talkers than is asked for.
pub(crate) fn check_trained_talkers(model: &str, trained: usize, asked: Option<usize>) -> Result<(), String> {
    asked.filter(|&asked| asked != trained).map_or(Ok(()), |asked| {
        Err(format!("{model} was trained for --speakers {trained}, not {asked}; leave the option out"))
    })
}
