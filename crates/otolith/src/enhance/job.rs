//! Enhances one recording: a thread decodes ahead, while this one runs the front end.

use std::collections::HashMap;
use std::sync::mpsc::{self, Receiver, SendError, SyncSender};
use std::{panic, thread};

use otolith_audio::Channels;

use super::plot::Plot;
use super::voice::Voices;
use super::{Enhanced, Enhancer, Event};
use crate::Recording;
use crate::input::Part;
use crate::pipeline::array::{Array, PartEnhancer};
use crate::pipeline::parts::{self, Piece};
use crate::pipeline::source::{self, Audio};

/// Pieces that are decoded ahead: enough for the front end's next block.
const PIECES_AHEAD: usize = 4;

/// The run was stopped.
type Stopped = SendError<Event>;

pub(super) fn enhance(
    enhancer: &Enhancer,
    recording: &Recording,
    events: &SyncSender<Event>,
) -> Result<(), Stopped> {
    let mut parts: Vec<_> = recording.parts.iter().collect();
    parts.sort_by(|a, b| a.start.total_cmp(&b.start));
    let errors = match open(enhancer, recording, &parts) {
        Ok((audio, array)) => {
            Job { enhancer, array, recording: &recording.id, parts: &parts, events }.run(audio)?
        }
        Err(error) => vec![error],
    };
    errors
        .into_iter()
        .try_for_each(|error| events.send(Event::Failed { recording: recording.id.clone(), error }))
}

fn open(
    enhancer: &Enhancer,
    recording: &Recording,
    parts: &[&Part],
) -> Result<(Audio, Array), source::Error> {
    // A pipe opens only once, so the rate is set after its header is read.
    let mut audio = Audio::open(&recording.source, 16_000, Channels::Split)?;
    let array = enhancer.array(audio.stream.own_rate());
    audio.stream.set_rate(array.front_end.rate())?;
    array.check(&recording.source, audio.stream.channels(), parts)?;
    Ok((audio, array))
}

struct Job<'a> {
    enhancer: &'a Enhancer,
    array: Array,
    recording: &'a str,
    parts: &'a [&'a Part],
    events: &'a SyncSender<Event>,
}

/// What a part has given so far.
struct Output {
    voices: Voices,
    plot: Option<Plot>,
}

impl Job<'_> {
    /// Returns what went wrong. Whatever was readable has been sent.
    fn run(&self, audio: Audio) -> Result<Vec<source::Error>, Stopped> {
        let (parts, reading) = (self.parts, self.array.reading());
        let (sender, pieces) = mpsc::sync_channel(PIECES_AHEAD);
        thread::scope(|scope| {
            let decoder = scope.spawn(move || {
                parts::read(audio, parts, reading, |index, piece| sender.send((index, piece)))
            });
            let unfinished = self.enhance_all(pieces)?;
            let unread = decoder.join().unwrap_or_else(|panic| panic::resume_unwind(panic));
            Ok(unread.into_iter().flatten().chain(unfinished).collect())
        })
    }

    fn enhance_all(&self, pieces: Receiver<(usize, Piece)>) -> Result<Vec<source::Error>, Stopped> {
        const STARTED: &str = "a part starts before its other pieces";
        let (rate, talkers) = (self.array.front_end.rate(), self.array.front_end.talkers());
        let (mut open, mut errors) = (HashMap::new(), Vec::new());
        for (index, piece) in pieces {
            match piece {
                Piece::Start { own, .. } => {
                    let plot = self.enhancer.plot.then(|| Plot::new(rate, talkers, own.clone()));
                    let output = Output { voices: Voices::new(rate, talkers, &self.enhancer.scratch), plot };
                    open.insert(index, (PartEnhancer::new(&self.array, own), output));
                }
                Piece::Samples(block) => {
                    let (enhancer, output) = open.get_mut(&index).expect(STARTED);
                    output.plot.iter_mut().for_each(|plot| plot.add_input(&block[0]));
                    self.keep(enhancer.push(&block), output)?;
                }
                Piece::End => {
                    let (enhancer, mut output) = open.remove(&index).expect(STARTED);
                    self.keep(enhancer.finish(), &mut output)?;
                    let (id, plot) = (self.parts[index].id.clone(), output.plot.map(Plot::draw));
                    match output.voices.finish() {
                        Ok(voices) => {
                            let recording = self.recording.into();
                            self.events.send(Event::Enhanced(Enhanced { id, recording, voices, plot }))?;
                        }
                        Err(problem) => errors.push(format!("'{id}' {problem}").into()),
                    }
                }
            }
        }
        Ok(errors)
    }

    fn keep(&self, stretches: Vec<otolith_array::Enhanced>, output: &mut Output) -> Result<(), Stopped> {
        stretches.into_iter().try_for_each(|otolith_array::Enhanced { streams }| {
            output.voices.add(&streams);
            output.plot.iter_mut().for_each(|plot| plot.add_output(&streams));
            let seconds = streams[0].samples.len() as f64 / f64::from(self.array.front_end.rate());
            self.events.send(Event::Progress { seconds })
        })
    }
}
