//! Enhances one recording: a thread decodes ahead, while this one runs the front end.

use std::sync::mpsc::{self, Receiver, SendError, SyncSender};
use std::{panic, thread};

use otolith_audio::{AudioSpec, Channels};

use super::plot::Plot;
use super::voice::Voices;
use super::{Enhanced, Enhancer, Event};
use crate::Recording;
use crate::input::Part;
use crate::pipeline::array::Array;
use crate::pipeline::part_enhancer::PartEnhancer;
use crate::pipeline::parts;
use crate::pipeline::pieces::{Piece, Sink, Start, dispatch};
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
            let (errors, heard) = (Vec::new(), Vec::new());
            Job { enhancer, array, recording: &recording.id, parts: &parts, events, errors, heard }
                .run(audio)?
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
    array.check(&recording.source, &audio, parts)?;
    if let Some(format) = enhancer.format {
        let spec = AudioSpec { format, rate: array.front_end.rate(), channels: 1 };
        spec.check().map_err(|problem| format!("{problem}, or name a .wav file"))?;
    }
    Ok((audio, array))
}

struct Job<'a> {
    enhancer: &'a Enhancer,
    array: Array,
    recording: &'a str,
    parts: &'a [&'a Part],
    events: &'a SyncSender<Event>,
    /// Why parts could not be finished.
    errors: Vec<source::Error>,
    /// Whether each talker has had sound in some part. Empty until one is finished.
    heard: Vec<bool>,
}

struct OpenPart {
    index: usize,
    /// Whether it can be empty only because the audio ends before it.
    may_be_late: bool,
    enhancer: PartEnhancer,
    output: Output,
}

/// What a part has given so far.
struct Output {
    voices: Voices,
    plot: Option<Plot>,
}

impl Job<'_> {
    /// Returns what went wrong. Whatever was readable has been sent.
    fn run(mut self, audio: Audio) -> Result<Vec<source::Error>, Stopped> {
        let (parts, reading) = (self.parts, self.array.reading());
        let (sender, pieces) = mpsc::sync_channel(PIECES_AHEAD);
        thread::scope(|scope| {
            let decoder = scope.spawn(move || {
                parts::read(audio, parts, reading, |index, piece| sender.send((index, piece)))
            });
            self.enhance_all(pieces)?;
            self.note_silent_voices()?;
            let unread = decoder.join().unwrap_or_else(|panic| panic::resume_unwind(panic));
            Ok(unread.into_iter().flatten().chain(self.errors).collect())
        })
    }

    fn enhance_all(&mut self, pieces: Receiver<(usize, Piece)>) -> Result<(), Stopped> {
        let mut take = dispatch(self);
        pieces.into_iter().try_for_each(|(index, piece)| take(index, piece))
    }

    fn note_silent_voices(&self) -> Result<(), Stopped> {
        let silent = (1..).zip(&self.heard).filter(|(_, is_heard)| !**is_heard);
        let silent: Vec<_> = silent.map(|(talker, _): (usize, _)| talker.to_string()).collect();
        let asked = self.heard.len();
        if asked < 2 || silent.is_empty() {
            return Ok(());
        }
        let (found, silent) = (asked - silent.len(), silent.join(", "));
        let message =
            format!("found {found} of the {asked} talkers asked for; silent throughout: talker {silent}");
        self.events.send(Event::Note { recording: self.recording.into(), message })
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

impl Sink for Job<'_> {
    type Open = OpenPart;
    type Error = Stopped;

    fn start(&mut self, index: usize, Start { position, own, .. }: Start) -> Result<OpenPart, Stopped> {
        let (rate, talkers) = (self.array.front_end.rate(), self.array.front_end.talkers());
        let plot = self.enhancer.plot.then(|| Plot::new(rate, talkers, own.clone()));
        let output = Output { voices: Voices::new(rate, talkers, &self.enhancer.scratch), plot };
        let may_be_late = position > 0 && !own.is_empty();
        Ok(OpenPart { index, may_be_late, enhancer: PartEnhancer::new(&self.array, own), output })
    }

    fn push(&mut self, part: &mut OpenPart, block: Vec<Vec<f32>>) -> Result<(), Stopped> {
        part.output.plot.iter_mut().for_each(|plot| plot.add_input(&block[0]));
        self.keep(part.enhancer.push(&block), &mut part.output)
    }

    fn end(
        &mut self,
        OpenPart { index, may_be_late, enhancer, mut output }: OpenPart,
    ) -> Result<(), Stopped> {
        self.keep(enhancer.finish(), &mut output)?;
        let (id, Output { voices, plot }) = (self.parts[index].id.clone(), output);
        if may_be_late && voices.is_empty() {
            // Only its context was there, and the decoder says why.
            return Ok(());
        }
        match voices.finish() {
            Ok(voices) => {
                self.heard.resize(voices.len(), false);
                self.heard.iter_mut().zip(&voices).for_each(|(is_heard, voice)| *is_heard |= voice.has_sound);
                let (recording, plot) = (self.recording.into(), plot.map(Plot::draw));
                self.events.send(Event::Enhanced(Enhanced { id, recording, voices, plot }))?;
            }
            Err(problem) => self.errors.push(format!("'{id}' {problem}").into()),
        }
        Ok(())
    }
}
