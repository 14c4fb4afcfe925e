//! Chooses the words of a transcript that one window of its audio may hold.
//!
//! A path pays for each word that it leaves out. So where recognised words show a long unspoken passage, only the
//! ends of that passage are offered.

use std::ops::Range;

use otolith_search::forced;
use otolith_text::Word;

use super::words;

/// The words that are offered from the start of a window, or from the end of its last passage.
const WORDS: usize = 300;
/// Few say more words in a second.
const FASTEST: f64 = 6.0;
/// The words by which an anchor may be out.
const SLACK: usize = 20;

/// When each anchored word of a transcript was heard, with its index; in order.
pub(super) struct Landmarks(Vec<(f64, usize)>);

impl Landmarks {
    pub fn new(text: &[&Word], heard: &[Word]) -> Self {
        let anchors = forced::anchors(&words::terms(text.iter().copied()), &words::terms(heard));
        let marks = anchors.iter().flat_map(|anchor| {
            heard[anchor.heard..][..anchor.length].iter().map(|word| word.start).zip(anchor.text..)
        });
        Self(marks.collect())
    }

    /// Those of the `remaining` words that may be said in these seconds, in order.
    pub fn candidates(&self, window: Range<f64>, remaining: Range<usize>) -> Vec<usize> {
        let [first, end] = [window.start, window.end].map(|at| self.0.partition_point(|own| own.0 < at));
        let (mut chosen, mut from, mut last) = (Vec::new(), remaining.start, (window.start, remaining.start));
        for &(time, index) in self.0[first..end].iter().filter(|own| remaining.contains(&own.1)) {
            let reach = SLACK + (FASTEST * (time - last.0)) as usize;
            if index > last.1 + 2 * reach {
                chosen.extend(from..last.1 + reach);
                from = index - reach;
            }
            last = (time, index);
        }
        chosen.extend(from..(from + WORDS).max(last.1 + SLACK).min(remaining.end));
        chosen
    }
}
