//! Chooses who speaks at once.

use std::collections::HashMap;

use fastrand::Rng;

/// Which utterances of a corpus share a speaker. One without a name counts as a speaker of its own.
pub struct Speakers {
    /// The utterances, with those of a speaker together.
    grouped: Vec<usize>,
    /// For each utterance, where its speaker's lie in `grouped`, and how many they are.
    groups: Vec<(usize, usize)>,
    count: usize,
}

impl Speakers {
    /// Takes the speaker of each utterance.
    pub fn new<'a>(names: impl IntoIterator<Item = Option<&'a str>>) -> Self {
        let (mut numbers, mut speakers) = (HashMap::new(), Vec::<Vec<_>>::new());
        for (utterance, name) in names.into_iter().enumerate() {
            let number = name.map_or(speakers.len(), |name| *numbers.entry(name).or_insert(speakers.len()));
            speakers.resize_with(speakers.len().max(number + 1), Vec::new);
            speakers[number].push(utterance);
        }
        let grouped = speakers.concat();
        let (mut groups, mut start) = (vec![(0, 0); grouped.len()], 0);
        for own in &speakers {
            own.iter().for_each(|&utterance| groups[utterance] = (start, own.len()));
            start += own.len();
        }
        Self { grouped, groups, count: speakers.len() }
    }

    /// How many there are, and so how many can speak in one scene.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The utterances of a scene: `first`, and then others at random, each by another speaker.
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
            chosen.push(self.grouped[taken.iter().fold(rng.usize(..free), step_over)]);
        }
        chosen
    }
}
