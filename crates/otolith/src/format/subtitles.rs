//! SubRip and WebVTT: when cues are shown, and how they are written.

use unicode_width::UnicodeWidthStr;

use super::cues::{self, Cue, LONGEST_MS, SHORTEST_MS};
use super::{Heading, Label, Layout, Segment, milliseconds, prefix};
use crate::Word;

/// Seventeen letters a second, or half as many wide characters: a comfortable reading speed.
const READING_MS_PER_COLUMN: u64 = 59;
/// No cue is briefer than this, even if the next has to wait.
const GLIMPSE_MS: u64 = 200;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dialect {
    Srt,
    Vtt,
}

/// Segments pass through `unordered` (parts of a recording only), then `runs`, then `queue`.
pub(super) struct Subtitles {
    dialect: Dialect,
    unordered: Vec<Segment>,
    runs: Vec<Run>,
    /// Cues, by start, whose end still depends on what follows on their channel.
    queue: Vec<(Label, Cue)>,
    recording_end_ms: Option<u64>,
    cues_written: usize,
    has_header: bool,
}

/// Segments of one channel and speaker that follow each other too quickly to be sure of a cue each.
struct Run {
    label: Label,
    words: Vec<Word>,
    start_ms: u64,
    open_until_ms: u64,
}

impl Layout for Subtitles {
    fn segment(&mut self, part: &Heading, segment: &Segment, out: &mut String) {
        if part.is_whole_recording() {
            self.push(segment.clone(), out);
        } else {
            self.unordered.push(segment.clone());
        }
    }

    fn end_part(&mut self, part: &Heading, duration: f64, _out: &mut String) {
        self.recording_end_ms = part.is_whole_recording().then(|| milliseconds(duration));
    }

    fn end_recording(&mut self, out: &mut String) {
        let mut segments = std::mem::take(&mut self.unordered);
        segments.sort_by(|a, b| a.start.total_cmp(&b.start));
        for segment in segments {
            self.push(segment, out);
        }
        self.close_runs(|_| true);
        self.write_until(u64::MAX, out);
        self.recording_end_ms = None;
    }
}

impl Subtitles {
    pub fn new(dialect: Dialect) -> Self {
        Self {
            dialect,
            unordered: Vec::new(),
            runs: Vec::new(),
            queue: Vec::new(),
            recording_end_ms: None,
            cues_written: 0,
            has_header: false,
        }
    }

    fn push(&mut self, segment: Segment, out: &mut String) {
        let (label, Segment { start, words, .. }) = (segment.label(), segment);
        let start_ms = milliseconds(start);
        let talks_over =
            |run: &Run| run.label == label && run.words.last().is_some_and(|word| word.start > start);
        self.close_runs(|run| run.open_until_ms <= start_ms || talks_over(run));

        let open_until_ms = start_ms.saturating_add(SHORTEST_MS);
        match self.runs.iter_mut().find(|run| run.label == label) {
            Some(run) => {
                run.words.extend(words);
                run.open_until_ms = open_until_ms;
            }
            None => self.runs.push(Run { label, words, start_ms, open_until_ms }),
        }
        let next_cue_ms = self.runs.iter().map(|run| run.start_ms).fold(start_ms, u64::min);
        self.write_until(next_cue_ms, out);
    }

    fn close_runs(&mut self, is_over: impl Fn(&Run) -> bool) {
        for run in self.runs.extract_if(.., |run| is_over(run)) {
            // WebVTT names the speaker in a tag, which takes no room on the screen.
            let speaker = run.label.speaker.filter(|_| self.dialect == Dialect::Srt);
            let cues = cues::lay_out(&run.words, &prefix(Label { speaker, ..run.label }));
            self.queue.extend(cues.into_iter().map(|cue| (run.label, cue)));
        }
        self.queue.sort_by_key(|(_, cue)| cue.start_ms);
    }

    /// Writes the cues that are over by `next_cue_ms`, before which no new cue can start.
    fn write_until(&mut self, next_cue_ms: u64, out: &mut String) {
        if self.dialect == Dialect::Vtt && !std::mem::replace(&mut self.has_header, true) {
            *out += "WEBVTT\n\n";
        }
        while let Some(end_ms) = self.end_of_first().filter(|&end_ms| end_ms <= next_cue_ms) {
            let (label, cue) = self.queue.remove(0);
            self.write(&Cue { end_ms, ..cue }, label.speaker, out);
            // Cues that overlap and have nothing to tell them apart take turns.
            for (_, later) in self.queue.iter_mut().filter(|(other, _)| *other == label) {
                later.start_ms = later.start_ms.max(end_ms);
            }
            self.queue.sort_by_key(|(_, cue)| cue.start_ms);
        }
    }

    /// A cue stays until it can have been read, unless the screen is needed or the recording ends.
    fn end_of_first(&self) -> Option<u64> {
        let ((label, cue), later) = self.queue.split_first()?;
        let after = |duration_ms| cue.start_ms.saturating_add(duration_ms);
        let columns = cue.lines.iter().map(|line| line.width() as u64).sum::<u64>();
        let read_ms = after((columns * READING_MS_PER_COLUMN).clamp(SHORTEST_MS, LONGEST_MS));
        // Another speaker who talks over it shares the screen.
        let replaces = |(other, next): &&(Label, Cue)| {
            other == label || other.channel == label.channel && next.start_ms >= cue.end_ms
        };
        let limit_ms = match later.iter().find(replaces) {
            Some((_, next)) => next.start_ms.max(cue.end_ms.min(after(SHORTEST_MS))),
            None => self.recording_end_ms.unwrap_or(u64::MAX).max(cue.end_ms),
        };
        Some(read_ms.max(cue.end_ms).min(limit_ms).max(after(GLIMPSE_MS)))
    }

    fn write(&mut self, cue: &Cue, speaker: Option<usize>, out: &mut String) {
        self.cues_written += 1;
        if self.dialect == Dialect::Srt {
            *out += &format!("{}\n", self.cues_written);
        }
        *out +=
            &format!("{} --> {}\n", self.dialect.timestamp(cue.start_ms), self.dialect.timestamp(cue.end_ms));
        if let Some(speaker) = speaker.filter(|_| self.dialect == Dialect::Vtt) {
            *out += &format!("<v Speaker {speaker}>");
        }
        for line in &cue.lines {
            *out += &self.dialect.escape(line);
            out.push('\n');
        }
        out.push('\n');
    }
}

impl Dialect {
    fn timestamp(self, ms: u64) -> String {
        let point = if self == Self::Srt { ',' } else { '.' };
        format!("{:02}:{:02}:{:02}{point}{:03}", ms / 3_600_000, ms / 60_000 % 60, ms / 1000 % 60, ms % 1000)
    }

    fn escape(self, line: &str) -> String {
        match self {
            // SubRip has no escapes, and players take <...> and {...} for markup, so look-alikes stand in.
            Self::Srt => line.replace('<', "‹").replace('>', "›").replace('{', "(").replace('}', ")"),
            Self::Vtt => line.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"),
        }
    }
}
