//! Praat's TextGrid, in its long text form: tiers of segments, words and any phones, and one of unspoken text.

use std::collections::BTreeMap;

use otolith_text::join_words;

use super::aligned::spoken_segments;
use super::{Alignment, Heading, Label, Layout, Segment, milliseconds, one_line};

/// A document needs the number of its intervals first, so nothing is written until the recording ends.
#[derive(Default)]
pub(super) struct TextGrid {
    /// Each with its phones.
    segments: Vec<(Segment, Vec<Interval>)>,
    /// Text that nobody said, by the millisecond at which it would have come.
    unspoken: BTreeMap<u64, Vec<String>>,
    end_ms: u64,
}

/// Text, from one millisecond to a later one.
type Interval = (u64, u64, String);

/// Segments of one channel and speaker that do not overlap, and their words and phones.
struct Lane {
    label: Label,
    segments: Vec<Interval>,
    words: Vec<Interval>,
    phones: Vec<Interval>,
}

struct Tier {
    class: &'static str,
    name: String,
    /// What Praat calls its items.
    kind: &'static str,
    /// The lines of each.
    items: Vec<Vec<String>>,
}

impl Layout for TextGrid {
    fn segment(&mut self, _part: &Heading, segment: &Segment, _out: &mut String) {
        self.segments.push((segment.clone(), Vec::new()));
    }

    fn end_part(&mut self, _part: &Heading, duration: f64, _out: &mut String) {
        self.end_ms = self.end_ms.max(milliseconds(duration));
    }

    fn alignment(&mut self, part: &Heading, alignment: &Alignment, out: &mut String) {
        for (time, text) in alignment.unspoken_passages() {
            self.unspoken.entry(milliseconds(time)).or_default().push(text);
        }
        let mut phones = alignment.words().flat_map(|word| &word.phones).peekable();
        for segment in spoken_segments(alignment) {
            let own = std::iter::from_fn(|| phones.next_if(|phone| phone.start < segment.end));
            let own =
                own.map(|own| (milliseconds(own.start), milliseconds(own.end), own.phone.clone())).collect();
            self.segments.push((segment, own));
        }
        self.end_part(part, alignment.start + alignment.duration, out);
    }

    fn end_recording(&mut self, out: &mut String) {
        let Self { segments, unspoken, end_ms } = std::mem::take(self);
        let lanes = lanes(segments);
        let end_ms = lanes.iter().map(Lane::end_ms).fold(end_ms.max(1), u64::max);
        let mut tiers = Vec::new();
        for (index, lane) in lanes.iter().enumerate() {
            let channel = lane.label.channel.map(|channel| format!("-ch{channel}"));
            let owner: String = channel
                .into_iter()
                .chain(lane.label.speaker.map(|speaker| format!("-speaker{speaker}")))
                .collect();
            let suffix = match lanes[..index].iter().filter(|other| other.label == lane.label).count() {
                0 => owner,
                earlier => format!("{owner}-{}", earlier + 1),
            };
            let phones = (!lane.phones.is_empty()).then_some(("phones", &lane.phones));
            for (name, intervals) in
                [("segments", &lane.segments), ("words", &lane.words)].into_iter().chain(phones)
            {
                let (name, items) = (format!("{name}{suffix}"), interval_items(intervals, end_ms));
                tiers.push(Tier { class: "IntervalTier", name, kind: "intervals", items });
            }
        }
        if !unspoken.is_empty() {
            let points = unspoken.iter().map(|(at, texts)| {
                vec![format!("number = {}", seconds(*at)), format!("mark = {}", quoted(&texts.join(" ")))]
            });
            tiers.push(Tier {
                class: "TextTier",
                name: "unspoken".into(),
                kind: "points",
                items: points.collect(),
            });
        }
        write_document(tiers, end_ms, out);
    }
}

fn write_document(tiers: Vec<Tier>, end_ms: u64, out: &mut String) {
    // Praat ends each value with a space, and some other readers rely on that.
    let values = |depth: usize, lines: &[String]| -> String {
        lines.iter().map(|line| format!("{}{line} \n", "    ".repeat(depth))).collect()
    };
    let extent = ["xmin = 0".to_string(), format!("xmax = {}", seconds(end_ms))];
    *out += "File type = \"ooTextFile\"\nObject class = \"TextGrid\"\n\n";
    *out += &format!("{}tiers? <exists> \nsize = {} \nitem []: \n", values(0, &extent), tiers.len());
    for (Tier { class, name, kind, items }, number) in tiers.into_iter().zip(1..) {
        let names = values(2, &[format!("class = \"{class}\""), format!("name = \"{name}\"")]);
        let size = values(2, &[format!("{kind}: size = {}", items.len())]);
        *out += &format!("    item [{number}]:\n{names}{}{size}", values(2, &extent));
        for (fields, number) in items.iter().zip(1..) {
            *out += &format!("        {kind} [{number}]:\n{}", values(3, fields));
        }
    }
}

impl Lane {
    fn new(label: Label) -> Self {
        Self { label, segments: Vec::new(), words: Vec::new(), phones: Vec::new() }
    }

    fn end_ms(&self) -> u64 {
        self.segments.last().map_or(0, |(_, end, _)| *end)
    }

    /// Praat drops an interval of no length, so a word that takes no time joins a neighbour.
    fn push(&mut self, segment: &Segment, phones: &[Interval]) {
        for (start, end, phone) in phones {
            let start = self.phones.last().map_or(*start, |last| last.1.max(*start));
            self.phones.push((start, *end, phone.clone()));
        }
        let (first, mut has_time) = (self.words.len(), false);
        let groups = segment.words.chunk_by(|last, next| {
            has_time |= last.end > last.start;
            !(has_time && next.end > next.start)
        });
        for words in groups {
            let start = milliseconds(words[0].start).max(self.words.last().map_or(0, |(_, end, _)| *end));
            self.words.push((
                start,
                milliseconds(words[words.len() - 1].end).max(start + 1),
                join_words(words),
            ));
        }
        if let (Some(first), Some(last)) = (self.words.get(first), self.words.last()) {
            self.segments.push((first.0, last.1, segment.text.clone()));
        }
    }
}

/// At least one. A segment goes in the first that is free, since a recording's utterances may overlap.
fn lanes(mut segments: Vec<(Segment, Vec<Interval>)>) -> Vec<Lane> {
    segments.sort_by(|a, b| a.0.start.total_cmp(&b.0.start));
    let mut lanes = vec![Lane::new(segments.first().map(|first| first.0.label()).unwrap_or_default())];
    for (segment, phones) in &segments {
        let is_free =
            |lane: &Lane| lane.label == segment.label() && lane.end_ms() <= milliseconds(segment.start) + 1;
        let index = lanes.iter().position(is_free).unwrap_or_else(|| {
            lanes.push(Lane::new(segment.label()));
            lanes.len() - 1
        });
        lanes[index].push(segment, phones);
    }
    lanes.sort_by_key(|lane| lane.label);
    lanes
}

/// The fields of each interval. A tier has no holes, so empty intervals fill the pauses.
fn interval_items(intervals: &[Interval], end_ms: u64) -> Vec<Vec<String>> {
    let fields = |start, end, text: &str| {
        vec![
            format!("xmin = {}", seconds(start)),
            format!("xmax = {}", seconds(end)),
            format!("text = {}", quoted(text)),
        ]
    };
    let (mut items, mut reached) = (Vec::new(), 0);
    for (start, end, text) in intervals {
        items.extend((reached < *start).then(|| fields(reached, *start, "")));
        items.push(fields(*start, *end, text));
        reached = *end;
    }
    items.extend((reached < end_ms).then(|| fields(reached, end_ms, "")));
    items
}

fn seconds(milliseconds: u64) -> f64 {
    milliseconds as f64 / 1000.0
}

/// Praat's only escape is to double a quotation mark.
fn quoted(text: &str) -> String {
    format!("\"{}\"", one_line(text).replace('"', "\"\""))
}
