//! Kaldi's `text` table: a line for each part, or for each channel of it.

use std::collections::BTreeMap;

use super::{Heading, Layout, Segment, one_line, table_field};

#[derive(Default)]
pub(super) struct Kaldi {
    text_by_channel: BTreeMap<usize, String>,
}

impl Layout for Kaldi {
    fn segment(&mut self, part: &Heading, segment: &Segment, _out: &mut String) {
        let channel = segment.channel.filter(|_| part.channels > 1).unwrap_or(1);
        *self.text_by_channel.entry(channel).or_default() += &format!(" {}", one_line(&segment.text));
    }

    fn end_part(&mut self, part: &Heading, _duration: f64, out: &mut String) {
        // Silence gets its line too: to a scorer, a missing line is a missing result.
        for channel in 1..=part.channels.max(1) {
            self.text_by_channel.entry(channel).or_default();
        }
        for (channel, text) in std::mem::take(&mut self.text_by_channel) {
            let suffix = if part.channels > 1 { format!("-{channel}") } else { String::new() };
            *out += &format!("{}{suffix}{text}\n", table_field(&part.id));
        }
    }
}
