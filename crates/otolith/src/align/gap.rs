//! The text and the speech between two anchors, and which of that text was spoken.

use std::ops::Range;

use otolith_models::aligning::Placement;
use otolith_text::{Word, join_words};

use super::alignment::{DOUBTFUL, Untranscribed};
use super::leftovers::{Leftover, phrases};
use super::splice::Splice;
use super::words::{break_between, figures};
use crate::pipeline::levels::runs;

/// The heard words on each side that the model hears again, since it is poor on a word alone.
const CONTEXT: usize = 3;
/// The seconds by which two hearings may differ on a word's time.
const SLACK: f64 = 0.24;
/// The words at each end of a gap that are searched for. Any between are too far from an anchor to be spoken.
const SEARCHED_AT_EACH_END: usize = 24;
/// A model mishears no more words in a row than this.
const LONGEST_MISHEARING: usize = 5;
/// At this confidence, a word is what the model itself would write.
pub(super) const CONVINCING: f32 = 0.5;
/// Speech runs on across a break that is less clear than this.
const RUNS_ON: f64 = 0.2;
/// A pause of this many seconds ends a stretch of untranscribed speech.
const LONG_PAUSE: f64 = 1.0;

/// A word of the text.
pub(super) struct Entry {
    /// Its number in the transcript.
    pub index: usize,
    pub word: Word,
    pub is_spelt: bool,
    pub place: Option<Placement>,
}

pub(super) struct Gap {
    pub entries: Vec<Entry>,
    /// The heard words: those of the gap are `own`, and the others are context.
    heard: Vec<Word>,
    own: Range<usize>,
    /// From the end of one anchor to the start of the next.
    span: Range<f64>,
    /// The audio to search, if the model can spell any of the words.
    pub splice: Option<Splice>,
}

/// The stretches of heard words that lie outside all of some places, which are in order.
pub(super) fn untranscribed(places: &[Placement], speech: &[Word]) -> Vec<Untranscribed> {
    let is_free = |word: &Word| {
        let next = places.partition_point(|place| place.end <= word.start);
        places.get(next).is_none_or(|place| place.start >= word.end)
    };
    let stretches = speech.chunk_by(|a, b| is_free(a) == is_free(b) && b.start - a.end < LONG_PAUSE);
    let free = stretches.filter(|words| is_free(&words[0]));
    free.map(|words| Untranscribed {
        start: words[0].start,
        end: words[words.len() - 1].end,
        heard: join_words(words),
    })
    .collect()
}

impl Entry {
    pub fn is_confirmed(&self) -> bool {
        self.place.is_some_and(|place| place.confidence >= DOUBTFUL)
    }
}

impl Gap {
    /// Takes each word with its number and whether it can be spelt, and which of all those heard are its `own`.
    pub fn new(
        text: impl Iterator<Item = (usize, Word, bool)>,
        heard: &[Word],
        own: Range<usize>,
        bounds: Range<f64>,
    ) -> Self {
        let between = |words: &Range<usize>| {
            heard[..words.start].last().map_or(bounds.start, |word| word.end)
                ..heard.get(words.end).map_or(bounds.end, |word| word.start)
        };
        let entries: Vec<_> =
            text.map(|(index, word, is_spelt)| Entry { index, word, is_spelt, place: None }).collect();
        let wide = own.start.saturating_sub(CONTEXT)..heard.len().min(own.end + CONTEXT);
        let splice = entries
            .iter()
            .any(|entry| entry.is_spelt)
            .then(|| Splice::new(&heard[wide.clone()], between(&wide)));
        let span = between(&own);
        Self {
            entries,
            own: own.start - wide.start..own.end - wide.start,
            heard: heard[wide].to_vec(),
            span,
            splice,
        }
    }

    /// The words to look for in its splice, each with the times between which it must lie.
    pub fn script(&self) -> Vec<Word> {
        let Some(splice) = &self.splice else { return Vec::new() };
        let within = |word: &Word, start: f64, end: f64| Word {
            start: splice.clip_time(start - SLACK),
            end: splice.clip_time(end + SLACK),
            ..word.clone()
        };
        let context = |word: &Word| within(word, word.start, word.end);
        let own = self.searched().map(|at| within(&self.entries[at].word, self.span.start, self.span.end));
        let [before, after] = [&self.heard[..self.own.start], &self.heard[self.own.end..]];
        before.iter().map(context).chain(own).chain(after.iter().map(context)).collect()
    }

    /// Takes the places of the words of its [script](Self::script).
    pub fn record(&mut self, found: &[Option<Placement>]) {
        let Some(splice) = &self.splice else { return };
        for (at, place) in self.searched().zip(&found[self.own.start..]) {
            self.entries[at].place = place.and_then(|place| {
                let Range { start, end } = splice.restore(place.start..place.end)?;
                Some(Placement { start, end, ..place })
            });
        }
    }

    /// Decides on the words that the search did not confirm. Those left with no place were not spoken.
    pub fn settle(&mut self) {
        self.drop_inventions();
        for stretch in runs(&self.unsure()) {
            let is_other_speech = self.is_other_speech(stretch.clone());
            if is_other_speech {
                self.drop_strays(stretch.clone());
            }
            let unplaced: Vec<_> =
                self.entries[stretch.clone()].iter().map(|entry| entry.place.is_none()).collect();
            for run in runs(&unplaced) {
                self.time_by_neighbours(stretch.start + run.start..stretch.start + run.end, !is_other_speech);
            }
        }
    }

    /// The heard words that no word of the text has taken.
    pub fn untranscribed(&self) -> Vec<Untranscribed> {
        let places: Vec<_> = self.entries.iter().filter_map(|entry| entry.place).collect();
        untranscribed(&places, self.speech())
    }

    fn speech(&self) -> &[Word] {
        &self.heard[self.own.clone()]
    }

    fn searched(&self) -> impl Iterator<Item = usize> + use<> {
        let count = self.entries.len();
        (0..count).filter(move |at| *at < SEARCHED_AT_EACH_END || count - at <= SEARCHED_AT_EACH_END)
    }

    /// A transducer finds any fluent text a little likely, even in silence. So a word that lies where the
    /// model first heard none needs confidence, and more if the words around it were not spoken.
    fn drop_inventions(&mut self) {
        let speech = &self.heard[self.own.clone()];
        let is_invented = |place: &mut Placement, needed: f32| {
            let next = speech.partition_point(|word| word.end <= place.start);
            place.confidence < needed && speech.get(next).is_none_or(|word| word.start >= place.end)
        };
        for entry in &mut self.entries {
            entry.place.take_if(|place| is_invented(place, DOUBTFUL));
        }
        if self.entries.iter().any(|entry| entry.is_spelt && entry.place.is_none()) {
            for entry in &mut self.entries {
                entry.place.take_if(|place| is_invented(place, CONVINCING));
            }
        }
    }

    /// For each word, whether it is in doubt. One convincing word may be chance, but not two in a row.
    fn unsure(&self) -> Vec<bool> {
        let convinces = |entry: &Entry| entry.place.is_some_and(|place| place.confidence >= CONVINCING);
        // The anchors stand at each end.
        let convincing: Vec<_> =
            [true].into_iter().chain(self.entries.iter().map(convinces)).chain([true]).collect();
        convincing.windows(3).map(|three| !(three[1] && (three[0] || three[2]))).collect()
    }

    /// Whether some words have too much speech, and too little agreement, for the model to have misheard them.
    fn is_other_speech(&self, stretch: Range<usize>) -> bool {
        let (entries, (_, speech)) = (&self.entries[stretch.clone()], self.between_neighbours(stretch));
        let spelt = entries.iter().filter(|entry| entry.is_spelt);
        let confirmed = spelt.clone().filter(|entry| entry.is_confirmed()).count();
        let figures: usize = entries.iter().map(|entry| figures(&entry.word)).sum();
        spelt.count() - confirmed > confirmed.max(1) && speech.len() > LONGEST_MISHEARING + figures
    }

    /// Takes words out of other speech, unless they are in a short phrase that runs on from a neighbour,
    /// such as a misheard name at the end of a sentence.
    fn drop_strays(&mut self, stretch: Range<usize>) {
        let (_, speech) = self.between_neighbours(stretch.clone());
        let attached = |phrase: Option<&[Word]>, edge: usize| {
            let phrase =
                phrase.filter(|phrase| phrase.len() <= LONGEST_MISHEARING && self.clarity(edge) < RUNS_ON)?;
            Some(phrase[0].start - SLACK..phrase[phrase.len() - 1].end)
        };
        let own = || phrases(&self.heard[speech.clone()]);
        let kept = [attached(own().next(), speech.start), attached(own().next_back(), speech.end)];
        for entry in &mut self.entries[stretch] {
            entry.place.take_if(|place| !kept.iter().flatten().any(|phrase| phrase.contains(&place.start)));
        }
    }

    /// Shares out the speech between the neighbours of a run of words that have no place.
    fn time_by_neighbours(&mut self, run: Range<usize>, may_be_misheard: bool) {
        let (room, speech) = self.between_neighbours(run.clone());
        if !speech.is_empty() {
            let leads = self.clarity(speech.end) < self.clarity(speech.start);
            Leftover { speech: &self.heard[speech], room, leads, may_be_misheard }
                .share(&mut self.entries[run]);
        }
    }

    /// The time and the heard words between the neighbours of some words.
    fn between_neighbours(&self, run: Range<usize>) -> (Range<f64>, Range<usize>) {
        let [before, after] =
            [self.entries[..run.start].last(), self.entries.get(run.end)].map(|entry| entry?.place);
        let room = before.map_or(self.span.start, |at| at.end)..after.map_or(self.span.end, |at| at.start);
        let passed = |time: f64| self.speech().partition_point(|word| word.start.midpoint(word.end) < time);
        let [first, last] = [room.start, room.end.max(room.start)].map(|time| self.own.start + passed(time));
        (room, first..last)
    }

    /// How clear the break before a heard word is.
    fn clarity(&self, at: usize) -> f64 {
        let pair = self.heard[..at].last().zip(self.heard.get(at));
        pair.map_or(f64::INFINITY, |(before, after)| break_between(before, after))
    }
}
