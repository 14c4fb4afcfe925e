//! Synthetic speech that a model learns from, beside any real speech.

use std::collections::HashSet;
use std::path::PathBuf;

use fastrand::Rng;
use otolith_models::Recognizer;
use otolith_text::normalize::Normalizer;

use super::Item;
use super::judge::Hearing;
use super::transcripts::select;
use crate::recipe::{Limits, Style};
use crate::{Error, Job};

/// Real speech can show what a text teaches, if it has this share of the text's words that the model misses.
const LEAST_COVERAGE: f64 = 0.1;

pub(crate) struct Supplement {
    /// Its manifest, with its audio beside it.
    pub path: PathBuf,
    /// A manifest of rehearsals: some of its sentences in other recordings, which are not learnt from.
    pub rehearsals: PathBuf,
    /// Its utterances for each real one.
    pub ratio: f64,
    /// Of the options that it was made from.
    pub fingerprints: Vec<(&'static str, String)>,
}

impl Supplement {
    pub(super) fn has(&self, item: &Item) -> bool {
        item.measured.utterance.audio.files().iter().any(|file| file.parent() == self.path.parent())
    }

    /// An epoch: each of its own utterances, and real ones to make up the ratio, as evenly as can be.
    pub(super) fn draw(&self, items: &[Item], rng: &mut Rng) -> Vec<usize> {
        let (mut drawn, mut real): (Vec<_>, Vec<_>) =
            (0..items.len()).partition(|index| self.has(&items[*index]));
        rng.shuffle(&mut real);
        drawn.extend(real.into_iter().cycle().take((drawn.len() as f64 / self.ratio).ceil() as usize));
        drawn
    }

    /// The rehearsals and what the model hears in them, unless `valid` has the words that it misses there.
    /// Without those a run could show only harm, and would keep the least of what it learnt, or nothing.
    pub(super) fn needed_rehearsals(
        &self,
        [train, valid]: [&[Item]; 2],
        job: &Job,
        (limits, style): (&Limits, Style),
        model: &dyn Recognizer,
    ) -> Result<Option<(Vec<Item>, Hearing)>, Error> {
        let rehearsals = select(&self.rehearsals, job, limits, style)?.1.into_iter().filter_map(|own| {
            let learnt = train.iter().find(|item| item.said == own.said && self.has(item))?;
            Some(Item { language: learnt.language.clone(), ..own })
        });
        let rehearsals: Vec<_> = rehearsals.collect();
        let hearing = Hearing::new(model, &rehearsals, style);
        let mut missed = HashSet::new();
        for (Item { said, .. }, heard) in rehearsals.iter().zip(&hearing.texts) {
            missed.extend(&words(said) - &words(heard));
        }
        let real: HashSet<_> = valid.iter().flat_map(|item| words(&item.said)).collect();
        let is_lacking = (missed.intersection(&real).count() as f64) < LEAST_COVERAGE * missed.len() as f64;
        Ok(is_lacking.then_some((rehearsals, hearing)))
    }
}

fn words(text: &str) -> HashSet<String> {
    Normalizer::Basic.apply(text).split_whitespace().map(String::from).collect()
}
