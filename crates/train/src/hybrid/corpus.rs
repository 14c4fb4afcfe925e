//! A checked data set, and its features.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use otolith_audio::augment::change_speed;
use otolith_audio::features::Extractor;
use otolith_data::{Measured, ProblemKind, read_samples};
use otolith_models::hybrid::Config;
use otolith_models::hybrid::array::ArrayConfig;
use otolith_models::hybrid::config::{Talkers, Variant};
use otolith_nn::ctc_frames;
use otolith_text::language;
use otolith_text::normalize::Normalizer;
use otolith_text::tokenizer::Tokenizer;
use rayon::prelude::*;
use unicode_normalization::UnicodeNormalization;

use super::languages;
use super::translations::Translations;
use crate::recipe::HybridRecipe;
use crate::selection::{self, Selection};
use crate::{Error, Job};

impl Selection {
    pub(super) fn for_recipe(path: &Path, job: &Job, recipe: &HybridRecipe) -> Result<Self, Error> {
        let mut selection = Self::check(path, job, recipe.data.longest_seconds)?;
        if recipe.data.normalize != Normalizer::None {
            selection.rewrite(|words| recipe.data.normalize.apply(words));
        }
        // Tokens are in this form, and so are the hypotheses that these texts are compared with.
        selection.rewrite(|words| words.nfc().collect());
        selection.leave_out(ProblemKind::EmptyText, |Measured { utterance, .. }| {
            let is_empty = |text: &String| language::without_tokens(text).trim().is_empty();
            let detail = "it has no words, once language tokens and what data.normalize removes are gone";
            utterance.transcripts().iter().any(is_empty).then(|| detail.into())
        })?;
        if recipe.languages.is_some() {
            selection.mark_languages()?;
        }
        Ok(selection)
    }

    /// Changes the words of every transcript.
    pub(super) fn rewrite(&mut self, change: impl Fn(&str) -> String + Sync) {
        self.usable.par_iter_mut().for_each(|Measured { utterance, .. }| {
            let texts = utterance.text.iter_mut().chain(&mut utterance.talker_texts);
            texts.for_each(|text| *text = languages::rewrite(text, &change));
        });
    }

    /// From here on, a transcript carries its languages wherever it goes, as tokens.
    fn mark_languages(&mut self) -> Result<(), Error> {
        let utterances = self.usable.iter_mut().map(|measured| &mut measured.utterance);
        let unknown: Vec<_> =
            utterances.filter_map(|own| (!languages::mark(own)).then(|| own.id.clone())).collect();
        let Some(first) = unknown.first() else { return Ok(()) };
        let problem = format!(
            "{} of {} utterances have no language, such as `{first}`; add `<id> <code>` lines to utt2lang, or a \
             `lang` key to a manifest",
            unknown.len(),
            self.usable.len()
        );
        Err(Error::unusable(&self.path, problem))
    }

    /// Refuses a language that a model has no name for.
    pub(super) fn check_languages(&self, known: &[String]) -> Result<(), Error> {
        let spoken = languages::spoken(&self.usable).unwrap_or_default();
        let Some(code) = spoken.iter().find(|code| !known.contains(code)) else { return Ok(()) };
        let problem = format!(
            "it has speech in '{code}', and the model learns only {}; correct utt2lang, or train on that too",
            known.join(", ")
        );
        Err(Error::unusable(&self.path, problem))
    }

    /// The words of the transcripts, between any language tokens.
    pub(super) fn texts(&self) -> Vec<&str> {
        let transcripts = self.usable.iter().flat_map(|measured| measured.utterance.transcripts());
        transcripts.flat_map(|text| language::runs(text)).map(|run| run.text).collect()
    }

    /// Leaves out the overlapped speech that a model has too few outputs for, or needs an array for.
    pub(super) fn fit_talkers(&mut self, config: &Config) -> Result<(), Error> {
        self.leave_out(ProblemKind::TooManyTalkers, |Measured { utterance, channels, .. }| {
            let (talkers, most) = (utterance.transcripts().len(), config.talker_count());
            if talkers > most {
                let remedy = match talkers {
                    ..=ArrayConfig::MAX_TALKERS if config.array.is_some() && *channels > 1 => {
                        format!("set array.talkers = {talkers}")
                    }
                    ..=Talkers::MAX => format!("use the multispeaker recipe, with talkers.count = {talkers}"),
                    _ => format!("no model writes more than {}", Talkers::MAX),
                };
                Some(format!("it has {talkers} talkers, and the model writes {most}; {remedy}"))
            } else {
                (talkers > 1 && *channels == 1 && config.array.is_some())
                    .then(|| format!("it has {talkers} talkers in one channel; use the multispeaker recipe"))
            }
        })
    }

    /// Leaves out the utterances that give the encoder too few frames for their tokens.
    pub(super) fn fit_to(&mut self, config: &Config, tokenizer: &Tokenizer) -> Result<(), Error> {
        self.leave_out(ProblemKind::TextTooLong, |measured| {
            let features = config.features.frames((measured.seconds * f64::from(config.features.rate)) as usize);
            let frames = if features == 0 { 0 } else { config.encoder.frames(features.max(config.shortest_frames())) };
            let texts = measured.utterance.transcripts().iter();
            let needed = texts.map(|text| frames_needed(config, &encode(config, tokenizer, text))).max()?;
            (frames < needed).then(|| {
                format!("its tokens need {needed} frames, but its {:.2} s give {frames}; use larger tokens, or less subsampling", measured.seconds)
            })
        })
    }
}

/// A transcript's tokens. Those that name languages are kept only for a model that writes them.
pub(super) fn encode(config: &Config, tokenizer: &Tokenizer, text: &str) -> Vec<u32> {
    match config.variant {
        Variant::Token => tokenizer.encode_with_languages(text),
        _ => tokenizer.encode(&language::without_tokens(text)),
    }
}

/// The fewest encoder frames from which a model can write these tokens.
pub(super) fn frames_needed(config: &Config, tokens: &[u32]) -> usize {
    if config.ctc { ctc_frames(tokens) } else { tokens.len() }.max(1)
}

/// The first talker's.
pub(super) fn text(measured: &Measured) -> &str {
    measured.utterance.transcripts().first().map_or("", String::as_str)
}

type Slot = OnceLock<Arc<[f32]>>;

/// Utterances whose samples and features are read when they are asked for, and kept while there is room.
pub(super) struct Corpus {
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
    pub fn new(utterances: Vec<Measured>, config: &Config, speeds: &[f64], cache_mb: usize) -> Self {
        let speeds: Vec<_> =
            [1.0].into_iter().chain(speeds.iter().copied().filter(|speed| *speed != 1.0)).collect();
        Self {
            features: vec![Slot::new(); utterances.len() * speeds.len()],
            samples: vec![Slot::new(); utterances.len() * speeds.len()],
            utterances,
            translations: Translations::new(),
            extractor: config.features.extractor(),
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
