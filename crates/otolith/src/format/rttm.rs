//! NIST's speaker turns, ordered by time.

use super::{Heading, Layout, Segment, milliseconds, table_field};
use crate::transcript::Label;

/// A turn goes on through a shorter pause than this.
const PAUSE_MS: u64 = 500;

#[derive(Default)]
pub(super) struct Rttm {
    recording: String,
    /// Who said each word, and its start and end.
    words: Vec<(Label, u64, u64)>,
}

impl Layout for Rttm {
    fn segment(&mut self, part: &Heading, segment: &Segment, _out: &mut String) {
        self.recording = table_field(&part.recording);
        let words = segment
            .words
            .iter()
            .map(|word| (segment.label(), milliseconds(word.start), milliseconds(word.end)));
        self.words.extend(words);
    }

    fn end_recording(&mut self, out: &mut String) {
        let mut turns = std::mem::take(&mut self.words);
        turns.sort();
        turns.dedup_by(|(label, start, end), (last_label, _, last_end)| {
            let goes_on = label == last_label && *start < last_end.saturating_add(PAUSE_MS);
            if goes_on {
                *last_end = (*last_end).max(*end);
            }
            goes_on
        });
        turns.sort_by_key(|(_, start, _)| *start);
        for (Label { channel, speaker }, start, end) in
            turns.into_iter().filter(|(_, start, end)| start < end)
        {
            let (channel, [start, duration]) =
                (channel.unwrap_or(1), [start, end - start].map(|ms| ms as f64 / 1000.0));
            let (recording, speaker) = (&self.recording, speaker.unwrap_or(channel));
            *out += &format!(
                "SPEAKER {recording} {channel} {start:.3} {duration:.3} <NA> <NA> {speaker} <NA> <NA>\n"
            );
        }
    }
}
