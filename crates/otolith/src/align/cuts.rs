//! Cuts an aligned recording into utterances to train on.

use std::ops::{AddAssign, Range};

use otolith_text::Word;

use super::alignment::{AlignedWord, Alignment};
use super::words::{break_between, is_sayable};

/// The seconds of a pause that an utterance keeps at each end, if the pause is twice as long.
const MARGIN: f64 = 0.25;
/// No cut falls at a break that is less clear than this.
const FAINTEST_BREAK: f64 = 0.15;
/// A break that is clearer than this is always worth a cut.
const CLEAR_BREAK: f64 = 0.8;
/// The shortest utterance, in seconds.
const SHORTEST: f64 = 0.5;
/// Nobody says more characters in a second, so the text would not be right.
const FASTEST: f64 = 35.0;

/// A stretch of a recording, and all that is said in it.
#[derive(Clone, Debug, PartialEq)]
pub struct Cut {
    /// Seconds from the start of the recording.
    pub span: Range<f64>,
    /// As the transcript has it.
    pub text: String,
}

/// What no [`Cut`] holds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LeftOut {
    /// Words that nobody said.
    pub unspoken_words: usize,
    /// Words that the model did not hear as they are written.
    pub doubtful_words: usize,
    /// Words that no pause parts from those or from untranscribed speech, or whose phrase is too long or too short.
    pub other_words: usize,
    /// Seconds of speech that the transcript lacks.
    pub untranscribed_seconds: f64,
}

impl AddAssign for LeftOut {
    fn add_assign(&mut self, other: Self) {
        self.unspoken_words += other.unspoken_words;
        self.doubtful_words += other.doubtful_words;
        self.other_words += other.other_words;
        self.untranscribed_seconds += other.untranscribed_seconds;
    }
}

/// A word that was spoken, or a stretch of untranscribed speech.
struct Sound {
    word: Word,
    /// Its number among the transcript's words, if it is fit to train on.
    index: Option<usize>,
}

impl Alignment {
    /// Utterances of up to `longest` seconds, cut at pauses and sentence ends, that hold as many words as
    /// can be and nothing unspoken, doubtful or untranscribed.
    pub fn cut(&self, longest: f64) -> (Vec<Cut>, LeftOut) {
        self.cut_with(longest, |_, words| AlignedWord::join(words))
    }

    /// The same with the texts that `write` makes of the number of a cut's first word, and its words.
    pub(super) fn cut_with(
        &self,
        longest: f64,
        write: impl Fn(usize, &[AlignedWord]) -> String,
    ) -> (Vec<Cut>, LeftOut) {
        let words: Vec<_> = self.words().cloned().collect();
        let sounds = self.sounds(&words);
        let bounds = self.start..self.start + self.duration;
        let mut left_out = LeftOut {
            unspoken_words: words.iter().filter(|word| word.unspoken).count(),
            doubtful_words: words.iter().filter(|word| word.is_doubtful()).count(),
            other_words: sounds.iter().filter(|sound| sound.index.is_some()).count(),
            untranscribed_seconds: self.untranscribed.iter().map(|speech| speech.end - speech.start).sum(),
        };
        let cuts = choose(&sounds, &bounds, longest).into_iter().filter_map(|own| {
            let first = sounds[own.start].index?;
            let (words, span) = (&words[first..][..own.len()], padded(&sounds, own, &bounds));
            let characters = AlignedWord::join(words).chars().filter(|c| *c != ' ').count() as f64;
            if characters > FASTEST * (span.end - span.start)
                || !words.iter().any(|word| is_sayable(&word.word))
            {
                return None;
            }
            left_out.other_words -= words.len();
            Some(Cut { span, text: write(first, words) })
        });
        (cuts.collect(), left_out)
    }

    fn sounds(&self, words: &[AlignedWord]) -> Vec<Sound> {
        let spoken = words.iter().enumerate().filter(|(_, word)| !word.unspoken);
        let spoken = spoken.map(|(index, word)| Sound {
            word: word.word.clone(),
            index: (!word.is_doubtful()).then_some(index),
        });
        let other = self.untranscribed.iter().map(|speech| Sound {
            word: Word { start: speech.start, end: speech.end, ..Word::default() },
            index: None,
        });
        let mut sounds: Vec<_> = spoken.chain(other).collect();
        sounds.sort_by(|a, b| a.word.start.total_cmp(&b.word.start));
        sounds
    }
}

/// The runs of sounds that keep the most words, and of those the ones with the clearest breaks.
fn choose(sounds: &[Sound], bounds: &Range<f64>, longest: f64) -> Vec<Range<usize>> {
    // What a cut before a sound is worth. It is less than half a word, so that no word is given up for it.
    let worth = |at: usize| {
        let (Some(last), Some(next)) = (sounds[..at].last(), sounds.get(at)) else { return Some(0.0) };
        let clarity = break_between(&last.word, &next.word);
        (clarity >= FAINTEST_BREAK).then_some((clarity - CLEAR_BREAK) / 2.0)
    };
    let worths: Vec<_> = (0..=sounds.len()).map(worth).collect();
    // For each prefix of the sounds: its best value, and the start of the run that ends it, if one does.
    let mut best = vec![(0.0, None); sounds.len() + 1];
    for end in 1..=sounds.len() {
        best[end] = (best[end - 1].0, None);
        let (Some(closing), Some(last)) = (worths[end], sounds[end - 1].index) else { continue };
        let unbroken = (0..end).rev().take_while(|start| {
            sounds[*start].index == last.checked_sub(end - 1 - start) && sounds[*start].index.is_some()
        });
        let lengths = unbroken
            .map(|start| (start, padded(sounds, start..end, bounds)))
            .map(|(start, span)| (start, span.end - span.start));
        for (start, seconds) in lengths.take_while(|(_, seconds)| *seconds <= longest) {
            let Some(opening) = worths[start].filter(|_| seconds >= SHORTEST) else { continue };
            let value = best[start].0 + (end - start) as f64 + opening + closing;
            if value > best[end].0 {
                best[end] = (value, Some(start));
            }
        }
    }
    let (mut runs, mut end) = (Vec::new(), sounds.len());
    while end > 0 {
        runs.extend(best[end].1.map(|start| start..end));
        end = best[end].1.unwrap_or(end - 1);
    }
    runs.reverse();
    runs
}

/// The time of a run of sounds with its share of the pauses around it, in whole milliseconds.
fn padded(sounds: &[Sound], run: Range<usize>, bounds: &Range<f64>) -> Range<f64> {
    let (start, end) = (sounds[run.start].word.start, sounds[run.end - 1].word.end);
    let earliest =
        sounds[..run.start].last().map_or(bounds.start, |last| start.midpoint(last.word.end.min(start)));
    let latest = sounds.get(run.end).map_or(bounds.end, |next| end.midpoint(next.word.start.max(end)));
    let [start, end] =
        [earliest.max(start - MARGIN), latest.min(end + MARGIN)].map(|at| (at * 1000.0).floor() / 1000.0);
    start..end
}
