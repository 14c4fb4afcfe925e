//! A transcript a line. A line waits for the end of its part, so a reader never sees half of one.

use super::{Heading, Layout, Segment, Transcript};

#[derive(Default)]
pub(super) struct Json {
    segments: Vec<Segment>,
}

impl Layout for Json {
    fn segment(&mut self, _part: &Heading, segment: &Segment, _out: &mut String) {
        self.segments.push(segment.clone());
    }

    fn end_part(&mut self, part: &Heading, duration: f64, out: &mut String) {
        let segments = std::mem::take(&mut self.segments);
        let transcript = Transcript::new(part.id.clone(), part.recording.clone(), duration, segments);
        *out += &serde_json::to_string(&transcript).expect("a transcript holds only strings and numbers");
        out.push('\n');
    }
}
