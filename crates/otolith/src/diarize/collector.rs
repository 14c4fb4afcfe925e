//! Holds a recording's events until its speakers are known, and then passes them on with speakers.

use std::collections::BTreeMap;
use std::ops::Range;

use super::labels::renumber;
use super::observation::{Observation, Phrase};
use super::voices::{Heard, speakers_by_channel};
use super::{Diarizer, phrases, regions};
use crate::transcript::Label;
use crate::{Event, Segment};

/// All parts of a recording are clustered together, so a speaker has one number in them all.
pub(crate) struct Collector<'a> {
    diarizer: &'a Diarizer,
    recording: Option<String>,
    /// Whether the recording is one part, so that it ends when that does.
    is_whole: bool,
    events: Vec<Event>,
    parts: Vec<Part>,
    /// The pipeline's number for the first of them.
    first: usize,
    channels: BTreeMap<Option<usize>, Heard>,
}

/// The tracks of a part.
type Part = Vec<Track>;

#[derive(Default)]
struct Track {
    channel: Option<usize>,
    /// The time of the windows so far.
    span: Option<Range<f64>>,
    /// Indices among the phrases of its channel, in time order.
    phrases: Vec<usize>,
    /// When the last of them ends.
    spoken_until: f64,
    music: Vec<Range<f64>>,
}

impl<'a> Collector<'a> {
    pub fn new(diarizer: &'a Diarizer) -> Self {
        let (events, parts, channels) = Default::default();
        Self { diarizer, recording: None, is_whole: false, events, parts, first: 0, channels }
    }

    /// Opens the next part. If that starts another recording, returns the events of the last.
    pub fn start(&mut self, id: &str, recording: &str, tracks: &[Label]) -> Vec<Event> {
        let finished = self.finish_unless(recording);
        self.is_whole = self.parts.is_empty() && id == recording;
        self.recording = Some(recording.into());
        self.parts
            .push(tracks.iter().map(|label| Track { channel: label.channel, ..Track::default() }).collect());
        finished
    }

    /// Adds a track's next window, which covers `span`. The one after it starts at `next`.
    pub fn add(&mut self, part: usize, track: usize, span: Range<f64>, next: f64, observation: Observation) {
        let track = &mut self.parts[part - self.first][track];
        let placed = |own: Range<f64>| own.start + span.start..own.end + span.start;
        // Where windows overlap, each keeps the phrases on its side of the middle.
        let limit = if next < span.end { next.midpoint(span.end) } else { f64::INFINITY };
        for (phrase, voice) in observation.phrases {
            let phrase = Phrase { span: placed(phrase.span), ..phrase };
            if phrase.span.start < limit && phrase.span.start.midpoint(phrase.span.end) >= track.spoken_until
            {
                track.spoken_until = phrase.span.end;
                track.phrases.push(self.channels.entry(track.channel).or_default().push(phrase, voice));
            }
        }
        track.music.extend(observation.music.into_iter().map(placed));
        track.span.get_or_insert(span.clone()).end = span.end;
    }

    /// Takes the next event, and returns those that need wait no longer.
    pub fn push(&mut self, event: Event) -> Vec<Event> {
        let mut ready = match &event {
            Event::Progress { .. } | Event::Hint { .. } => return vec![event],
            Event::Failed { recording, .. } => self.finish_unless(recording),
            _ => Vec::new(),
        };
        let is_last = self.parts.is_empty() || self.is_whole && matches!(event, Event::End { .. });
        self.events.push(event);
        if is_last {
            ready.extend(self.finish());
        }
        ready
    }

    fn finish_unless(&mut self, recording: &str) -> Vec<Event> {
        if self.recording.as_deref() == Some(recording) { Vec::new() } else { self.finish() }
    }

    /// The events that are held.
    pub fn finish(&mut self) -> Vec<Event> {
        let next = Self { first: self.first + self.parts.len(), ..Self::new(self.diarizer) };
        let Self { diarizer, events, parts, channels, .. } = std::mem::replace(self, next);
        let (names, voices): (Vec<_>, Vec<_>) =
            channels.into_iter().map(|(name, heard)| (name, heard.finish())).unzip();
        let speakers = crate::pipeline::POOL.install(|| speakers_by_channel(&voices, diarizer.speakers));
        let spoken = |track: &Track| -> Vec<_> {
            let Some(channel) = names.iter().position(|name| *name == track.channel) else {
                return Vec::new();
            };
            let speaker = |phrase: usize| speakers[channel][phrase] * names.len() + channel;
            track.phrases.iter().map(|phrase| (&voices[channel].phrases[*phrase], speaker(*phrase))).collect()
        };

        let (mut parts, mut tracks, mut labelled) = (parts.iter(), Vec::new(), Vec::new());
        let mut first_segment = 0;
        for event in events {
            match event {
                Event::Start { .. } => {
                    let part = parts.next().expect("a part for each start");
                    tracks = part.iter().map(|track| (track, spoken(track))).collect();
                    labelled.push(event);
                    first_segment = labelled.len();
                }
                Event::Segment(segment) => {
                    let (_, phrases) =
                        tracks.iter().find(|(track, _)| track.channel == segment.channel).expect("its track");
                    labelled.extend(split(&segment, phrases).map(Event::Segment));
                }
                Event::End { .. } => {
                    // The pieces of a segment may reach past the start of another channel's.
                    let start = |event: &Event| {
                        if let Event::Segment(segment) = event { segment.start } else { f64::MAX }
                    };
                    labelled[first_segment..].sort_by(|a, b| start(a).total_cmp(&start(b)));
                    let regions = tracks.iter().flat_map(|(track, phrases)| {
                        regions::divide(
                            track.span.clone().unwrap_or_default(),
                            track.channel,
                            phrases,
                            &track.music,
                        )
                    });
                    labelled.extend([Event::Regions(regions.collect()), event]);
                }
                _ => labelled.push(event),
            }
        }
        number_speakers(&mut labelled, diarizer.speakers);
        labelled
    }
}

/// Gives each word the speaker of the nearest phrase, and cuts the segment where that changes.
fn split(segment: &Segment, phrases: &[(&Phrase, usize)]) -> impl Iterator<Item = Segment> {
    let speaker_at = |time: f64| {
        let next = phrases.partition_point(|(phrase, _)| phrase.span.start <= time);
        let gap = |(phrase, _): &&(&Phrase, usize)| (phrase.span.start - time).max(time - phrase.span.end);
        let nearest =
            phrases[next.saturating_sub(1)..].iter().take(2).rev().min_by(|a, b| gap(a).total_cmp(&gap(b)));
        nearest.map_or(0, |(_, speaker)| *speaker)
    };
    let mut turns = Vec::<(usize, Vec<_>)>::new();
    for word in &segment.words {
        let speaker = speaker_at(word.start.midpoint(word.end));
        match turns.last_mut() {
            Some((last, words)) if *last == speaker || phrases::is_mark(word) => words.push(word.clone()),
            _ => turns.push((speaker, vec![word.clone()])),
        }
    }
    let channel = segment.channel;
    turns
        .into_iter()
        .map(move |(speaker, words)| Segment::new(words, Label { channel, speaker: Some(speaker) }))
}

/// Numbers speakers from 1 as they first appear, and says at each start how many there are.
fn number_speakers(events: &mut [Event], asked: Option<usize>) {
    let speaker = |event: &Event| if let Event::Segment(segment) = event { segment.speaker } else { None };
    let mut numbers: Vec<_> = events.iter().filter_map(speaker).collect();
    let count = renumber(&mut numbers).max(asked.unwrap_or(1));
    let mut numbers = numbers.into_iter().map(|number| number + 1);
    for event in events {
        match event {
            Event::Start { talkers, .. } => *talkers = Some(count),
            Event::Segment(segment) => segment.speaker = numbers.next(),
            _ => {}
        }
    }
}
