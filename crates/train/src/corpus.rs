//! A checked data set, and its features.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use otolith_audio::augment::change_speed;
use otolith_audio::features::{Extractor, Features};
use otolith_data::{Measured, read_samples};

use crate::selection;

/// The first talker's.
pub(crate) fn text(measured: &Measured) -> &str {
    measured.utterance.transcripts().first().map_or("", String::as_str)
}

/// By utterance id.
pub(crate) type Translations = HashMap<String, String>;

type Slot = OnceLock<Arc<[f32]>>;

/// Utterances whose samples and features are read when they are asked for, and kept while there is room.
pub(crate) struct Corpus {
    pub utterances: Vec<Measured>,
    /// Of all of them, for a model that translates.
    pub translations: Translations,
    extractor: Extractor,
    /// The first is 1.
    speeds: Vec<f64>,
    /// `[utterance][speed]`
    features: Vec<Slot>,
    /// Likewise.
    samples: Vec<Slot>,
    /// In bytes.
    room: AtomicUsize,
}

impl Corpus {
    pub fn new(utterances: Vec<Measured>, features: &Features, speeds: &[f64], cache_mb: usize) -> Self {
        let speeds: Vec<_> =
            [1.0].into_iter().chain(speeds.iter().copied().filter(|speed| *speed != 1.0)).collect();
        Self {
            features: vec![Slot::new(); utterances.len() * speeds.len()],
            samples: vec![Slot::new(); utterances.len() * speeds.len()],
            utterances,
            translations: Translations::new(),
            extractor: features.extractor(),
            speeds,
            room: cache_mb.saturating_mul(1 << 20).into(),
        }
    }

    pub fn id(&self, index: usize) -> &str {
        &self.utterances[index].utterance.id
    }

    /// Each talker's.
    pub fn texts(&self, index: usize) -> &[String] {
        self.utterances[index].utterance.transcripts()
    }

    pub fn text(&self, index: usize) -> &str {
        text(&self.utterances[index])
    }

    pub fn translation(&self, index: usize) -> Option<&String> {
        self.translations.get(self.id(index))
    }

    pub fn seconds(&self) -> f64 {
        self.utterances.iter().map(|measured| measured.seconds).sum()
    }

    /// Indices from all over the corpus, of about so many seconds at most.
    pub fn sample(&self, seconds: f64) -> Vec<usize> {
        (0..self.utterances.len()).step_by((self.seconds() / seconds).ceil().max(1.0) as usize).collect()
    }

    /// As one channel, at a speed that the corpus was made for.
    pub fn samples(&self, index: usize, speed: f64) -> Result<Arc<[f32]>, otolith_data::Error> {
        self.cached(&self.samples[self.slot(index, speed)], || self.read(index, speed))
    }

    pub fn extract(&self, samples: &[f32]) -> Vec<f32> {
        self.extractor.compute(samples)
    }

    /// `[frames, bins]`, not yet normalised, at a speed that the corpus was made for.
    pub fn features(&self, index: usize, speed: f64) -> Result<Arc<[f32]>, otolith_data::Error> {
        self.cached(&self.features[self.slot(index, speed)], || Ok(self.extract(&self.read(index, speed)?)))
    }

    fn read(&self, index: usize, speed: f64) -> Result<Vec<f32>, otolith_data::Error> {
        Ok(change_speed(
            &read_samples(&self.utterances[index].utterance, self.extractor.features().rate)?,
            speed,
        ))
    }

    fn slot(&self, index: usize, speed: f64) -> usize {
        let own = self.speeds.iter().position(|known| *known == speed).expect("one of the corpus's speeds");
        index * self.speeds.len() + own
    }

    fn cached(
        &self,
        slot: &Slot,
        compute: impl FnOnce() -> Result<Vec<f32>, otolith_data::Error>,
    ) -> Result<Arc<[f32]>, otolith_data::Error> {
        if let Some(values) = slot.get() {
            return Ok(values.clone());
        }
        let values: Arc<[f32]> = compute()?.into();
        let size = size_of_val(&*values);
        let fits = self
            .room
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |room| room.checked_sub(size))
            .is_ok();
        Ok(if fits { slot.get_or_init(|| values).clone() } else { values })
    }

    pub fn fingerprint(&self) -> String {
        selection::fingerprint(&self.utterances, |id| self.translations.get(id))
    }
}
