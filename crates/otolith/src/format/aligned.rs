//! An alignment as the segments that layouts take.

use otolith_text::join_words;

use crate::align::{AlignedWord, Alignment};
use crate::{Segment, Word};

/// Its segments without the words that nobody said.
pub(super) fn spoken_segments(alignment: &Alignment) -> impl Iterator<Item = Segment> {
    segments(alignment, |word| !word.unspoken)
}

/// Its segments with only the words that are `kept`, where that leaves any.
pub(super) fn segments(
    alignment: &Alignment,
    kept: fn(&AlignedWord) -> bool,
) -> impl Iterator<Item = Segment> {
    alignment.segments.iter().filter_map(move |segment| {
        let words: Vec<Word> =
            segment.words.iter().filter(|word| kept(word)).map(|word| word.word.clone()).collect();
        let (start, end, text) = (words.first()?.start, words.last()?.end, join_words(&words));
        Some(Segment {
            start,
            end,
            text,
            language: alignment.language.clone(),
            channel: segment.channel,
            speaker: None,
            words,
        })
    })
}
