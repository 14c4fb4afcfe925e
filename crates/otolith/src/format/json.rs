//! A transcript a line. A line waits for the end of its part, so a reader never sees half of one.

use super::{Alignment, Heading, Layout, NBest, Region, Segment, Transcript};

#[derive(Default)]
pub(super) struct Json {
    segments: Vec<Segment>,
    nbest: Option<Vec<NBest>>,
    regions: Option<Vec<Region>>,
}

impl Layout for Json {
    fn segment(&mut self, _part: &Heading, segment: &Segment, _out: &mut String) {
        self.segments.push(segment.clone());
    }

    fn nbest(&mut self, lists: &[NBest]) {
        self.nbest = Some(lists.to_vec());
    }

    fn regions(&mut self, regions: &[Region]) {
        self.regions = Some(regions.to_vec());
    }

    fn end_part(&mut self, part: &Heading, duration: f64, out: &mut String) {
        let segments = std::mem::take(&mut self.segments);
        let transcript = Transcript::new(part.id.clone(), part.recording.clone(), duration, segments);
        let transcript = Transcript { nbest: self.nbest.take(), regions: self.regions.take(), ..transcript };
        write_line(&transcript, out);
    }

    fn alignment(&mut self, _part: &Heading, alignment: &Alignment, out: &mut String) {
        write_line(alignment, out);
    }
}

fn write_line(result: &impl serde::Serialize, out: &mut String) {
    *out += &serde_json::to_string(result).expect("a result holds only strings, numbers and flags");
    out.push('\n');
}
