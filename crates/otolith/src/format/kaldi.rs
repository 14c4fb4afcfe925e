//! Kaldi's `text` table: a line for each part, or for each talker or channel of it.

use std::collections::BTreeMap;

use super::{Heading, Layout, Segment, one_line, table_field};
use crate::transcript::RunningText;

#[derive(Default)]
pub(super) struct Kaldi {
    /// By the number of the talker, or else of the channel.
    texts: BTreeMap<usize, RunningText>,
}

impl Layout for Kaldi {
    fn segment(&mut self, part: &Heading, segment: &Segment, _out: &mut String) {
        let number = segment.speaker.or(segment.channel.filter(|_| part.channels > 1)).unwrap_or(1);
        self.texts.entry(number).or_default().push(segment);
    }

    fn end_part(&mut self, part: &Heading, _duration: f64, out: &mut String) {
        // Silence gets its line too: to a scorer, a missing line is a missing result.
        for number in 1..=part.talkers.unwrap_or(part.channels).max(1) {
            self.texts.entry(number).or_default();
        }
        let is_numbered = part.talkers.is_some() || part.channels > 1;
        for (number, running) in std::mem::take(&mut self.texts) {
            let suffix = if is_numbered { format!("-{number}") } else { String::new() };
            let line = format!("{}{suffix} {}", table_field(&part.id), one_line(&running.text));
            *out += line.trim_end();
            out.push('\n');
        }
    }
}
