//! Which utterances a hybrid model can learn from, and how their transcripts are read.

use std::path::Path;

use otolith_data::{Measured, ProblemKind};
use otolith_models::hybrid::Config;
use otolith_models::hybrid::array::ArrayConfig;
use otolith_models::hybrid::config::{Talkers, Variant};
use otolith_text::language;
use otolith_text::normalize::Normalizer;
use otolith_text::tokenizer::Tokenizer;
use rayon::prelude::*;
use unicode_normalization::UnicodeNormalization;

use super::languages;
use super::vocabulary::{encode, frames_needed};
use crate::recipe::HybridRecipe;
use crate::selection::Selection;
use crate::{Error, Job};

impl Selection {
    /// `is_literal` takes all that looks like a language token for words.
    pub(super) fn for_recipe(
        path: &Path,
        job: &Job,
        recipe: &HybridRecipe,
        is_literal: bool,
    ) -> Result<Self, Error> {
        let mut selection = Self::check(path, job, recipe.data.longest_seconds)?;
        if recipe.languages.is_none() {
            selection.escape_marks(is_literal);
        }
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
        if let Some(own) = &recipe.languages {
            selection.mark_languages(own.variant)?;
            selection.fit_switches(own.variant)?;
        }
        Ok(selection)
    }

    /// Keeps as words the first marks of transcripts: `all`, or those that are not clearly language tokens.
    fn escape_marks(&mut self, all: bool) {
        let texts = || self.usable.iter().flat_map(|measured| measured.utterance.transcripts());
        let habit = 2 * texts().filter(|text| language::has_tokens(text)).count() > texts().count();
        for Measured { utterance, .. } in &mut self.usable {
            if all || !languages::means_tokens(utterance, habit) {
                let texts = utterance.text.iter_mut().chain(&mut utterance.talker_texts);
                texts.for_each(|text| *text = language::escape(std::mem::take(text)));
            }
        }
    }

    /// Changes the words of every transcript.
    pub(super) fn rewrite(&mut self, change: impl Fn(&str) -> String + Sync) {
        self.usable.par_iter_mut().for_each(|Measured { utterance, .. }| {
            let texts = utterance.text.iter_mut().chain(&mut utterance.talker_texts);
            texts.for_each(|text| *text = languages::rewrite(text, &change));
        });
    }

    /// From here on, a transcript carries its languages wherever it goes, as tokens. A joint model can do without.
    fn mark_languages(&mut self, variant: Variant) -> Result<(), Error> {
        if let Some(problem) = self.usable.iter().find_map(|measured| measured.utterance.language_problem()) {
            return Err(Error::unusable(&self.path, problem.to_string()));
        }
        let utterances = self.usable.iter_mut().map(|measured| &mut measured.utterance);
        let unknown: Vec<_> =
            utterances.filter_map(|own| (!languages::mark(own)).then(|| own.id.clone())).collect();
        let Some(first) = unknown.first().filter(|_| !variant.is_joint()) else { return Ok(()) };
        let problem = format!(
            "{} of {} utterances have no language, such as `{first}`; add `<id> <code>` lines to utt2lang, or a \
             `lang` key to a manifest, or set languages.variant to joint",
            unknown.len(),
            self.usable.len()
        );
        Err(Error::unusable(&self.path, problem))
    }

    /// Leaves out the speech that switches language, if a model takes each utterance to have one.
    fn fit_switches(&mut self, variant: Variant) -> Result<(), Error> {
        let needs_one = variant.is_conditioned() || variant == Variant::Multitask;
        self.leave_out(ProblemKind::SeveralLanguages, |Measured { utterance, .. }| {
            let spoken = Vec::from_iter(utterance.languages());
            (needs_one && spoken.len() > 1).then(|| {
                format!("it has {}, and this variant learns one for each utterance; set languages.variant to token", spoken.join(", "))
            })
        })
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
