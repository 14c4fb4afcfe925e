//! NIST's time-marked words, ordered by channel and then by time, as `sclite` requires.

use super::{Alignment, Heading, Layout, Segment, aligned, milliseconds, table_field};

#[derive(Default)]
pub(super) struct Ctm {
    /// Channel, start and line of the words that a later one may still precede.
    held: Vec<(usize, u64, String)>,
}

impl Layout for Ctm {
    fn segment(&mut self, part: &Heading, segment: &Segment, out: &mut String) {
        let recording = table_field(&part.recording);
        let channel = segment.channel.unwrap_or(1);
        // The segments of several talkers may overlap.
        let is_in_order = channel == 1 && part.is_whole_recording() && part.talkers.unwrap_or(1) < 2;
        for word in &segment.words {
            let start = milliseconds(word.start);
            let duration = milliseconds(word.end).saturating_sub(start);
            let line = format!(
                "{recording} {channel} {:.3} {:.3} {} {:.3}\n",
                start as f64 / 1000.0,
                duration as f64 / 1000.0,
                table_field(&word.word),
                word.confidence
            );
            if is_in_order {
                *out += &line;
            } else {
                self.held.push((channel, start, line));
            }
        }
    }

    /// Unspoken words stay, with no duration and no confidence.
    fn alignment(&mut self, part: &Heading, alignment: &Alignment, out: &mut String) {
        aligned::segments(alignment, |_| true).for_each(|segment| self.segment(part, &segment, out));
    }

    fn end_recording(&mut self, out: &mut String) {
        self.held.sort_by_key(|&(channel, start, _)| (channel, start));
        out.extend(self.held.drain(..).map(|(_, _, line)| line));
    }
}
