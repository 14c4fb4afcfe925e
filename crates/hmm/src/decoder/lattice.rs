//! The words that a search kept, and the hypotheses that they make.
//!
//! A word remembers only the best end before it. Any rival of that end leads into the word in just the same way,
//! so it is another way there, at a known score.

use std::collections::BinaryHeap;
use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::Settings;
use super::tree::{Entry, PAUSE, Tree};
use crate::{NEVER, SILENCE, log_add};

/// The partial paths that are tried for each hypothesis. Most differ from another only in their times.
const PATIENCE: usize = 20_000;

/// The end of a word or a pause.
#[derive(Clone, Copy)]
pub(super) struct End {
    /// Of the best path to here.
    pub score: f32,
    /// The word's own log-probability.
    pub lm: f32,
    /// How many frames have passed.
    pub frame: u32,
    /// With this word.
    pub history: u32,
    pub leaf: u32,
    /// The end before it on that path.
    pub origin: u32,
}

impl End {
    /// Ends that agree in this have the same future, before the phones that both may precede.
    pub fn rivalry(&self) -> (u32, u32, bool) {
        (self.frame, self.history, self.leaf == PAUSE)
    }
}

/// A word of a hypothesis.
#[derive(Clone, Debug, PartialEq)]
pub struct Spoken {
    /// Its index in the [vocabulary](super::Decoder::words).
    pub word: usize,
    /// When it is said.
    pub frames: Range<usize>,
}

/// A sentence, on its best path.
#[derive(Clone, Debug, PartialEq)]
pub struct Hypothesis {
    /// In order.
    pub words: Vec<Spoken>,
    /// The log-likelihood of its states and their transitions, with the scores of its variants at their own scale.
    pub acoustic: f32,
    /// The language model's log-probability, with the end of the sentence.
    pub lm: f32,
}

impl Hypothesis {
    /// The weighted sum of its parts.
    pub fn score(&self, settings: Settings) -> f32 {
        settings.acoustic_scale * self.acoustic + self.text_score(settings)
    }

    fn text_score(&self, settings: Settings) -> f32 {
        settings.lm_weight * self.lm + settings.word_bonus * self.words.len() as f32
    }
}

/// What a search found.
pub struct Lattice<'a> {
    tree: &'a Tree,
    settings: Settings,
    /// In order of time, with rivals together. The first is the start of the clip.
    ends: Vec<End>,
    /// Those at which the clip may stop, each with the log-probability that the sentence does.
    last: Vec<(u32, f32)>,
}

/// A path from an end to the end of the clip.
struct Suffix {
    end: usize,
    /// The rest of it.
    rest: Option<usize>,
    /// A number for the words of that rest.
    words: usize,
    lm: f32,
    /// Of the best whole path that ends so.
    score: f32,
}

impl<'a> Lattice<'a> {
    pub(super) fn new(tree: &'a Tree, settings: Settings, ends: Vec<End>, last: Vec<(u32, f32)>) -> Self {
        Self { tree, settings, ends, last }
    }

    /// Up to so many different sentences, best first. There is always one.
    pub fn best(&self, count: usize) -> Vec<Hypothesis> {
        let weight = self.settings.lm_weight / self.settings.acoustic_scale;
        let (mut suffixes, mut queue) = (Vec::new(), BinaryHeap::new());
        let mut fresh: Vec<_> = (self.last.iter().map(|&(end, lm)| (end as usize, lm)))
            .map(|(end, lm)| Suffix {
                end,
                rest: None,
                words: 0,
                lm,
                score: self.ends[end].score + weight * lm,
            })
            .collect();
        let (mut numbers, mut seen, mut found) = (HashMap::default(), HashSet::default(), Vec::new());
        // The scores so far are exact, so paths come out in order, and each sentence first at its best.
        while found.len() < count && (found.is_empty() || suffixes.len() < PATIENCE * count) {
            for suffix in fresh.drain(..) {
                queue.push((rank(suffix.score), suffixes.len()));
                suffixes.push(suffix);
            }
            let Some((_, index)) = queue.pop() else { break };
            let Suffix { end, words, lm, score, .. } = suffixes[index];
            if !seen.insert((end, words)) {
                continue;
            }
            if end == 0 {
                found.push(self.hypothesis(&suffixes, index));
                continue;
            }
            let next = numbers.len() + 1;
            let words =
                self.entry(end).map_or(words, |entry| *numbers.entry((words, entry.word)).or_insert(next));
            let (lm, best) = (lm + self.ends[end].lm, self.ends[self.ends[end].origin as usize].score);
            fresh.extend(self.origins(end).map(|end| Suffix {
                end,
                rest: Some(index),
                words,
                lm,
                score: score + (self.ends[end].score - best),
            }));
        }
        found
    }

    /// For each word, the probability of the paths that have the same word in the middle of its time.
    pub fn confidences(&self, words: &[Spoken]) -> Vec<f32> {
        let (scale, count) = (self.settings.acoustic_scale, self.ends.len());
        let own =
            |end: usize| scale * (self.ends[end].score - self.ends[self.ends[end].origin as usize].score);
        let (mut before, mut after) = (vec![0.0; count], vec![NEVER; count]);
        self.last.iter().for_each(|(end, lm)| after[*end as usize] = self.settings.lm_weight * lm);
        let mut useful = Vec::new();
        for end in (1..count).rev() {
            if after[end] > NEVER {
                useful.push(end);
                self.origins(end)
                    .for_each(|origin| after[origin] = log_add(after[origin], own(end) + after[end]));
            }
        }
        let middles: Vec<_> = words.iter().map(|word| word.frames.start.midpoint(word.frames.end)).collect();
        let mut confidences = vec![0.0; words.len()];
        for end in useful.into_iter().rev() {
            before[end] = self.origins(end).map(|origin| before[origin]).fold(NEVER, log_add) + own(end);
            let Some(Spoken { word, frames }) = self.spoken(end) else { continue };
            let [first, last] =
                [frames.start, frames.end].map(|at| middles.partition_point(|middle| *middle < at));
            for index in (first..last).filter(|index| words[*index].word == word) {
                confidences[index] += (before[end] + after[end] - after[0]).exp();
            }
        }
        confidences.into_iter().map(|confidence: f32| confidence.min(1.0)).collect()
    }

    fn entry(&self, end: usize) -> Option<&Entry> {
        let entry = self.tree.nodes[self.ends[end].leaf as usize].entry?;
        Some(&self.tree.entries[entry as usize])
    }

    fn spoken(&self, end: usize) -> Option<Spoken> {
        let End { frame, origin, .. } = self.ends[end];
        let frames = self.ends[origin as usize].frame as usize..frame as usize;
        Some(Spoken { word: self.entry(end)?.word as usize, frames })
    }

    /// Each end that may come before this one. Its own origin is the best, and rivals follow that.
    fn origins(&self, end: usize) -> impl Iterator<Item = usize> {
        let (origin, phone) =
            (self.ends[end].origin as usize, self.entry(end).map_or(SILENCE, |own| own.edges[0]));
        let rivals =
            (origin + 1..end).take_while(move |own| self.ends[*own].rivalry() == self.ends[origin].rivalry());
        rivals.filter(move |rival| self.tree.precedes(self.ends[*rival].leaf, phone)).chain([origin])
    }

    fn hypothesis(&self, suffixes: &[Suffix], whole: usize) -> Hypothesis {
        let path = std::iter::successors(Some(&suffixes[whole]), |suffix| Some(&suffixes[suffix.rest?]));
        let Suffix { lm, score, .. } = suffixes[whole];
        let text =
            Hypothesis { words: path.filter_map(|own| self.spoken(own.end)).collect(), acoustic: 0.0, lm };
        Hypothesis { acoustic: score - text.text_score(self.settings) / self.settings.acoustic_scale, ..text }
    }
}

/// An integer that is in the same order as the scores.
fn rank(score: f32) -> i32 {
    let bits = score.to_bits() as i32;
    if bits < 0 { bits ^ i32::MAX } else { bits }
}
