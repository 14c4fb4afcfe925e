//! The pieces that [parts](super::parts) come in, and how they reach whatever works on them.

use std::collections::HashMap;
use std::ops::Range;

/// What happens to a part, which goes by its index. Parts start in order, and may overlap.
pub(crate) enum Piece {
    Start(Start),
    /// `[channel][sample]`
    Samples(Vec<Vec<f32>>),
    End,
}

pub(crate) struct Start {
    /// The sample of the recording at which the part itself starts.
    pub position: u64,
    /// Which of the samples that follow are its own, and not context.
    pub own: Range<u64>,
    /// The channels of the recording that it has.
    pub channels: Range<usize>,
}

/// Works on the parts of a recording.
pub(crate) trait Sink {
    /// What is kept of a part from its start to its end.
    type Open;
    type Error;

    fn start(&mut self, index: usize, start: Start) -> Result<Self::Open, Self::Error>;
    fn push(&mut self, part: &mut Self::Open, block: Vec<Vec<f32>>) -> Result<(), Self::Error>;
    fn end(&mut self, part: Self::Open) -> Result<(), Self::Error>;
}

/// Hands each piece to `sink`, with what it keeps of that part.
pub(crate) fn dispatch<S: Sink>(sink: &mut S) -> impl FnMut(usize, Piece) -> Result<(), S::Error> {
    const STARTED: &str = "a part starts before its other pieces";
    let mut open = HashMap::new();
    move |index, piece| match piece {
        Piece::Start(start) => sink.start(index, start).map(|part| drop(open.insert(index, part))),
        Piece::Samples(block) => sink.push(open.get_mut(&index).expect(STARTED), block),
        Piece::End => sink.end(open.remove(&index).expect(STARTED)),
    }
}
