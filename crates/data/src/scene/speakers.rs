//! Chooses who speaks at once.

use std::collections::HashMap;

use fastrand::Rng;

use crate::voices;

/// How many partners are drawn, at most, to find one with none of a scene's voices.
const TRIES: usize = 200;

/// Which utterances of a corpus share a speaker. One without a name counts as a speaker of its own.
pub struct Speakers {
    /// The utterances, with those of a speaker together.
    grouped: Vec<usize>,
    /// For each utterance, where its speaker's lie in `grouped`, and how many they are.
    groups: Vec<(usize, usize)>,
    /// For each utterance, the numbers of its voices: several where `data concat` has joined speakers.
    voices: Vec<Vec<usize>>,
    count: usize,
}

impl Speakers {
    /// Takes the speaker of each utterance.
    pub fn new<'a>(names: impl IntoIterator<Item = Option<&'a str>>) -> Self {
        let (mut numbers, mut speakers) = (HashMap::new(), Vec::<Vec<_>>::new());
        let (mut voice_numbers, mut voices) = (HashMap::new(), Vec::new());
        for (utterance, name) in names.into_iter().enumerate() {
            let number = name.map_or(speakers.len(), |name| *numbers.entry(name).or_insert(speakers.len()));
            speakers.resize_with(speakers.len().max(number + 1), Vec::new);
            speakers[number].push(utterance);
            let own = name.into_iter().flat_map(voices::split).map(|voice| {
                let next = voice_numbers.len();
                *voice_numbers.entry(voice).or_insert(next)
            });
            voices.push(own.collect());
        }
        let grouped = speakers.concat();
        let (mut groups, mut start) = (vec![(0, 0); grouped.len()], 0);
        for own in &speakers {
            own.iter().for_each(|&utterance| groups[utterance] = (start, own.len()));
            start += own.len();
        }
        Self { grouped, groups, voices, count: speakers.len() }
    }

    /// How many there are, and so how many can speak in one scene.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The utterances of a scene: `first`, and then others at random, each by another speaker. Joined
    /// utterances share as few voices as can be found.
    ///
    /// # Panics
    ///
    /// If `talkers` is more than [`count`](Self::count).
    pub fn draw(&self, first: usize, talkers: usize, rng: &mut Rng) -> Vec<usize> {
        let mut chosen = vec![first];
        while chosen.len() < talkers {
            let mut taken: Vec<_> = chosen.iter().map(|&utterance| self.groups[utterance]).collect();
            taken.sort_unstable();
            let free = self.grouped.len() - taken.iter().map(|(_, length)| length).sum::<usize>();
            let step_over = |place, &(start, length): &(usize, usize)| {
                if place >= start { place + length } else { place }
            };
            let mut best = (usize::MAX, first);
            for _ in 0..TRIES {
                let partner = self.grouped[taken.iter().fold(rng.usize(..free), step_over)];
                let shared = self.shared_voices(partner, &chosen);
                if shared < best.0 {
                    best = (shared, partner);
                }
                if shared == 0 {
                    break;
                }
            }
            chosen.push(best.1);
        }
        chosen
    }

    fn shared_voices(&self, utterance: usize, others: &[usize]) -> usize {
        let present = others.iter().flat_map(|&other| &self.voices[other]);
        present.filter(|voice| self.voices[utterance].contains(voice)).count()
    }
}
