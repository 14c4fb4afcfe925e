//! Plain text, a segment a line.

use super::{Heading, Layout, Segment, channel_label, one_line};

#[derive(Default)]
pub(super) struct Txt {
    shows_ids: bool,
    part_has_speech: bool,
}

impl Txt {
    pub fn with_ids() -> Self {
        Self { shows_ids: true, part_has_speech: false }
    }
}

impl Layout for Txt {
    fn segment(&mut self, part: &Heading, segment: &Segment, out: &mut String) {
        if self.shows_ids {
            *out += &format!("{}: ", one_line(&part.id));
        }
        *out += &format!("{}{}\n", channel_label(segment.channel), one_line(&segment.text));
        self.part_has_speech = true;
    }

    fn end_part(&mut self, part: &Heading, _duration: f64, out: &mut String) {
        if !std::mem::take(&mut self.part_has_speech) && self.shows_ids {
            *out += &format!("{}:\n", one_line(&part.id));
        }
    }
}
