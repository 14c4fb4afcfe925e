//! Plain text, a segment a line.

use otolith_text::join_words;

use super::{Alignment, Heading, Label, Layout, Segment, one_line, prefix};
use crate::Word;
use crate::align::AlignedWord;

#[derive(Default)]
pub(super) struct Txt {
    shows_ids: bool,
    part_has_speech: bool,
}

impl Txt {
    pub fn with_ids() -> Self {
        Self { shows_ids: true, part_has_speech: false }
    }

    fn line(&mut self, part: &Heading, label: Label, text: &str, out: &mut String) {
        if self.shows_ids {
            *out += &format!("{}: ", one_line(&part.id));
        }
        *out += &format!("{}{}\n", prefix(label), one_line(text));
        self.part_has_speech = true;
    }
}

impl Layout for Txt {
    fn segment(&mut self, part: &Heading, segment: &Segment, out: &mut String) {
        self.line(part, segment.label(), &segment.text, out);
    }

    fn alignment(&mut self, part: &Heading, alignment: &Alignment, out: &mut String) {
        for segment in &alignment.segments {
            let runs = segment.words.chunk_by(|a, b| a.unspoken == b.unspoken).map(|run| {
                let text = AlignedWord::join(run);
                let word = if run[0].unspoken { format!("[unspoken: {text}]") } else { text };
                Word { word, attached: run[0].word.attached, ..Word::default() }
            });
            self.line(
                part,
                Label { channel: segment.channel, speaker: None },
                &join_words(&runs.collect::<Vec<_>>()),
                out,
            );
        }
        self.end_part(part, alignment.duration, out);
    }

    fn end_part(&mut self, part: &Heading, _duration: f64, out: &mut String) {
        if !std::mem::take(&mut self.part_has_speech) && self.shows_ids {
            *out += &format!("{}:\n", one_line(&part.id));
        }
    }
}
