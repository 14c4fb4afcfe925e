//! Puts the words of windows together into segments, and the segments in order.

use std::collections::VecDeque;

use otolith_text::Word;

use super::Label;
use super::cutter::Place;
use super::doubles::drop_double;
use super::segments::first_length;
use super::source;
use super::stitch::stitch;
use crate::{Event, NBest, Segment};

/// The parts that have started and are not yet reported in full.
#[derive(Default)]
pub(super) struct Assembler {
    parts: VecDeque<Part>,
    /// The number of the first of them.
    first: usize,
    /// Whether words that two talkers share are given once.
    drops_doubles: bool,
}

struct Part {
    start: Option<Event>,
    tracks: Vec<Track>,
    nbest: Option<Vec<NBest>>,
    duration: Option<f64>,
    recording: String,
    failure: Option<source::Error>,
}

/// One channel of a part, or one talker.
#[derive(Default)]
struct Track {
    label: Label,
    /// The words of each segment that waits its turn.
    segments: VecDeque<Vec<Word>>,
    /// Words that the next window may change, or add to the segment of.
    unsettled: Vec<Word>,
    last: Option<Place>,
}

impl Assembler {
    pub fn new(drops_doubles: bool) -> Self {
        Self { drops_doubles, ..Self::default() }
    }

    /// Opens the next part, with a track for each of these labels.
    pub fn start(&mut self, id: String, recording: String, labels: Vec<Label>) {
        let channels = labels.chunk_by(|a, b| a.channel == b.channel).count();
        let talkers = labels.iter().filter_map(|label| label.speaker).max();
        let start = Some(Event::Start { id, recording: recording.clone(), channels, talkers });
        let tracks = labels.into_iter().map(|label| Track { label, ..Track::default() }).collect();
        self.parts.push_back(Part { start, tracks, nbest: None, duration: None, recording, failure: None });
    }

    /// Adds a track's next window, whose words are timed from its start.
    pub fn add(&mut self, part: usize, track: usize, place: Place, mut words: Vec<Word>) {
        let track = &mut self.parts[part - self.first].tracks[track];
        for word in &mut words {
            (word.start, word.end) = (word.start + place.start, word.end + place.start);
        }
        if let Some(last) = track.last.replace(place).filter(|last| last.next < last.end) {
            words = stitch(std::mem::take(&mut track.unsettled), words, last.next, last.end);
        }
        while !words.is_empty() {
            let length = first_length(&words);
            if place.next < place.end && words.get(length).is_none_or(|next| next.end > place.next) {
                break;
            }
            track.segments.push_back(words.drain(..length).collect());
        }
        track.unsettled = words;
    }

    /// Adds the lists of a track's window, which are timed from its start.
    pub fn add_nbest(&mut self, part: usize, track: usize, place: Place, lists: Vec<NBest>) {
        let part = &mut self.parts[part - self.first];
        let Label { channel, speaker } = part.tracks[track].label;
        let placed = |list: NBest| NBest {
            start: place.start + list.start,
            end: place.start + list.end,
            channel,
            speaker,
            ..list
        };
        part.nbest.get_or_insert_default().extend(lists.into_iter().map(placed));
    }

    /// Notes that some of a part could not be transcribed.
    pub fn fail(&mut self, part: usize, error: source::Error) {
        self.parts[part - self.first].failure.get_or_insert(error);
    }

    pub fn end(&mut self, part: usize, duration: f64) {
        self.parts[part - self.first].duration = Some(duration);
    }

    /// The events that nothing still to come can precede.
    pub fn ready(&mut self) -> Vec<Event> {
        let mut events = Vec::new();
        while let Some(part) = self.parts.front_mut() {
            events.extend(part.start.take());
            events.extend(std::iter::from_fn(|| part.next_segment(self.drops_doubles)).map(Event::Segment));
            let Some(duration) = part.duration else { break };
            if let Some(mut lists) = part.nbest.take() {
                lists.sort_by(|a, b| a.start.total_cmp(&b.start));
                events.push(Event::NBest(lists));
            }
            events.push(Event::End { duration });
            events.extend(
                part.failure.take().map(|error| Event::Failed { recording: part.recording.clone(), error }),
            );
            self.parts.pop_front();
            self.first += 1;
        }
        events
    }
}

impl Part {
    /// The earliest segment, once nothing still to come can precede it or repeat it.
    fn next_segment(&mut self, drops_doubles: bool) -> Option<Segment> {
        let has_ended = self.duration.is_some();
        loop {
            let start = |track: &Track| {
                track.segments.front().map_or(track.settled(has_ended), |words| words[0].start)
            };
            let first = (0..self.tracks.len())
                .min_by(|a, b| start(&self.tracks[*a]).total_cmp(&start(&self.tracks[*b])))?;
            let (before, rest) = self.tracks.split_at_mut(first);
            let (Track { label, segments, .. }, after) = rest.split_first_mut()?;
            let words = segments.front_mut()?;
            let end = words.last()?.end;
            let mut talkers: Vec<_> = before
                .iter_mut()
                .chain(after)
                .filter(|other| drops_doubles && other.label.channel == label.channel)
                .collect();
            if talkers.iter().any(|other| other.settled(has_ended) < end) {
                return None;
            }
            let mut others = talkers
                .iter_mut()
                .flat_map(|other| other.segments.iter_mut().take_while(|own| own[0].start < end));
            if !others.any(|other| drop_double(words, other)) {
                return Some(Segment::new(segments.pop_front()?, *label));
            }
            self.tracks.iter_mut().for_each(|track| track.segments.retain(|words| !words.is_empty()));
        }
    }
}

impl Track {
    /// The earliest time at which a further segment can start.
    fn settled(&self, has_ended: bool) -> f64 {
        if has_ended {
            return f64::INFINITY;
        }
        let next_window = self.last.map_or(0.0, |place| place.next);
        self.unsettled.first().map_or(next_window, |word| word.start.min(next_window))
    }
}
