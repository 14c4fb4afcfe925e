//! Kaldi's `text` table: a line for each part, or for each channel of it.

use std::collections::BTreeMap;

use super::{Heading, Layout, Segment, one_line, table_field};
use crate::transcript::RunningText;

#[derive(Default)]
pub(super) struct Kaldi {
    text_by_channel: BTreeMap<usize, RunningText>,
}

impl Layout for Kaldi {
    fn segment(&mut self, part: &Heading, segment: &Segment, _out: &mut String) {
        let channel = segment.channel.filter(|_| part.channels > 1).unwrap_or(1);
        self.text_by_channel.entry(channel).or_default().push(segment);
    }

    fn end_part(&mut self, part: &Heading, _duration: f64, out: &mut String) {
        // Silence gets its line too: to a scorer, a missing line is a missing result.
        for channel in 1..=part.channels.max(1) {
            self.text_by_channel.entry(channel).or_default();
        }
        for (channel, running) in std::mem::take(&mut self.text_by_channel) {
            let suffix = if part.channels > 1 { format!("-{channel}") } else { String::new() };
            let line = format!("{}{suffix} {}", table_field(&part.id), one_line(&running.text));
            *out += line.trim_end();
            out.push('\n');
        }
    }
}
