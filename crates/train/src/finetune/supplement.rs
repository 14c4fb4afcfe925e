//! Synthetic speech that a model learns from, beside any real speech.

use std::path::PathBuf;

use fastrand::Rng;

use super::Item;

pub(crate) struct Supplement {
    /// Its manifest, with its audio beside it.
    pub path: PathBuf,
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
}
