//! The tables of a hybrid CTC/attention recogniser.

use std::path::PathBuf;

use otolith_audio::augment::SpecAugment;
use otolith_audio::features::Features;
use otolith_data::scene;
use otolith_models::hybrid::array::ArrayConfig;
use otolith_models::hybrid::config::{DecoderConfig, EncoderConfig, Normalization, Talkers, Variant};
use otolith_models::hybrid::{Config, MAX_SECONDS};
use otolith_text::language::canonical;
use otolith_text::normalize::Normalizer;
use serde::{Deserialize, Serialize};

use super::Tokens;
use super::rules::{Checked, fraction, positive, rule, share, table, within};

/// Rooms stay in memory, at a megabyte or several each.
const MAX_ROOMS: usize = 2000;

/// A hybrid CTC/attention recogniser, and what it learns from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HybridRecipe {
    /// A front end for a microphone array.
    pub array: Option<ArrayConfig>,
    /// What the encoder reads.
    #[serde(default)]
    pub features: Features,
    /// How the features are scaled.
    #[serde(default = "global")]
    pub normalization: Normalization,
    /// What the model writes.
    #[serde(default)]
    pub tokens: Tokens,
    /// From features to frames.
    pub encoder: EncoderConfig,
    /// Where the encoder forks, to hear several talkers in one channel.
    pub talkers: Option<Talkers>,
    /// Unused at a CTC weight of 1.
    pub decoder: Option<DecoderConfig>,
    /// How it learns several languages.
    pub languages: Option<Languages>,
    /// Makes the decoder write translations.
    pub translation: Option<Translation>,
    /// The objective.
    #[serde(default)]
    pub loss: Loss,
    /// Which utterances are taken, and how they are kept.
    #[serde(default)]
    pub data: Data,
    /// How they are varied.
    #[serde(default)]
    pub augment: Augment,
    /// How they are mixed, and the rooms that they are heard in.
    pub scenes: Option<scene::Settings>,
    /// Which scenes are heard, and when.
    pub staging: Option<Staging>,
}

fn global() -> Normalization {
    Normalization { global: true, ..Normalization::default() }
}

table! {
    /// One model for several languages.
    Languages {
        /// What it knows of the language that is spoken.
        variant: Variant = Variant::Token,
        /// A language's share of an epoch goes with its hours to the power of one over this. 1 balances nothing.
        temperature: f64 = 2.0,
        /// The loss of the multitask variant's classifier counts as that of so many tokens.
        classifier_weight: f32 = 1.0,
    }
}

table! {
    /// Speech to text in another language.
    Translation {
        /// The `XX` of the table `text.XX`. The default is the only one that there is, and `none` translates nothing.
        language: Option<String> = None,
        /// The decoder's. Those of the `tokens` table are CTC's.
        tokens: Tokens = Tokens::default(),
    }
}

table! {
    /// `ctc_weight * CTC + (1 - ctc_weight) * attention`
    Loss {
        /// 1 trains no decoder, and 0 no CTC head.
        ctc_weight: f32 = 0.3,
        /// The share of CTC's loss that is taken halfway up a Conformer or a Transformer.
        intermediate_ctc: f32 = 0.0,
        /// The share of the decoder's target that is spread over the other tokens.
        label_smoothing: f32 = 0.1,
    }
}

table! {
    /// Limits on the data.
    Data {
        /// Shorter utterances are padded to this.
        shortest_seconds: f64 = 0.6,
        /// Longer utterances are left out.
        longest_seconds: f64 = 40.0,
        /// What is set aside of the texts, as in scoring.
        normalize: Normalizer = Normalizer::None,
        /// Features and samples are kept in memory up to this size, and beyond it computed each time.
        cache_mb: usize = 512,
    }
}

table! {
    /// Changes made to an utterance each time that it is read.
    Augment {
        /// It is played at one of these.
        speeds: Vec<f64> = vec![1.0],
        /// Then its frames are stretched or squeezed by up to this share, which leaves the voice as it is.
        tempo: f64 = 0.0,
        /// Background sounds.
        noise: Option<Noise> = None,
        /// Words from other utterances.
        splice: Splice = Splice::default(),
        /// SpecAugment.
        masks: SpecAugment = SpecAugment::default(),
    }
}

table! {
    /// Sound that is added to speech.
    Noise {
        /// A folder of recordings, or a data set.
        path: PathBuf = PathBuf::new(),
        /// The share of utterances that get some.
        share: f64 = 0.5,
        /// The lowest and highest ratio of speech to noise.
        snr_db: [f32; 2] = [5.0, 20.0],
    }
}

table! {
    /// Replaces words, in sound and text, by others of the same speaker, cut where the model's CTC puts them.
    Splice {
        /// The share of utterances in which that is done.
        share: f64 = 0.0,
        /// The share of their words that are replaced.
        words: f64 = 0.3,
        /// The shares of the run at which the words are placed. The default suits a new model.
        moments: Option<Vec<f64>> = None,
    }
}

table! {
    /// How training uses scenes.
    Staging {
        /// How many rooms are drawn. With none, the talkers are only added up.
        rooms: usize = 200,
        /// The fewest and the most microphones that an array's example has.
        microphones: [usize; 2] = [2, 4],
        /// The share of examples that are one utterance as it is, which bypasses any front end.
        clean_share: f64 = 0.0,
        /// The share of scenes with one talker, in which a model of several learns to invent no others.
        single_share: f64 = 0.0,
        /// The share of the run in which the talkers go from equally loud to `scenes.ratio_db`.
        curriculum: f64 = 0.0,
    }
}

impl Loss {
    pub(super) fn check(&self) -> Checked {
        share("loss.ctc_weight", self.ctc_weight)?;
        fraction("loss.intermediate_ctc", self.intermediate_ctc)?;
        fraction("loss.label_smoothing", self.label_smoothing)
    }
}

impl Data {
    pub(super) fn check(&self) -> Checked {
        within("data.shortest_seconds", self.shortest_seconds, [0.0, 10.0])?;
        within("data.longest_seconds", self.longest_seconds, [0.1, MAX_SECONDS])
    }
}

impl Augment {
    pub(super) fn check(&self) -> Checked {
        check_variation(&self.speeds, self.noise.as_ref(), &self.masks)?;
        within("augment.tempo", self.tempo, [0.0, 0.5])?;
        share("augment.splice.share", self.splice.share)?;
        self.splice
            .moments
            .iter()
            .flatten()
            .try_for_each(|moment| fraction("augment.splice.moments", *moment))?;
        share("augment.splice.words", self.splice.words)
    }
}

impl HybridRecipe {
    /// Its `translation`, unless that is turned off.
    pub(crate) fn translates(&self) -> Option<&Translation> {
        self.translation
            .as_ref()
            .filter(|own| own.language.as_deref().is_none_or(|code| canonical(code) != "none"))
    }

    /// The settings of its scenes, if it has any. A model of an array or of several talkers always has.
    pub(crate) fn staged(&self) -> Option<(scene::Settings, Staging)> {
        let Self { array, talkers, scenes, staging, .. } = self;
        let own =
            || scene::Settings { talkers: [self.model().talker_count(); 2], ..scene::Settings::default() };
        (array.is_some() || talkers.is_some() || scenes.is_some() || staging.is_some())
            .then(|| (scenes.clone().unwrap_or_else(own), staging.clone().unwrap_or_default()))
    }

    /// The model that it describes.
    pub(crate) fn model(&self) -> Config {
        let ctc_weight = self.loss.ctc_weight;
        Config {
            array: self.array.clone(),
            features: self.features.clone(),
            normalization: self.normalization,
            encoder: self.encoder.clone(),
            talkers: self.talkers,
            decoder: self.decoder.clone().filter(|_| ctc_weight < 1.0),
            ctc: ctc_weight > 0.0,
            ctc_weight,
            shortest_seconds: self.data.shortest_seconds,
            longest_seconds: None,
            languages: Vec::new(),
            variant: self.languages.as_ref().map_or(Variant::Joint, |own| own.variant),
            translation: None,
        }
    }

    /// The keys that its other settings leave with no effect, each with the reason.
    pub(super) fn idle_keys(&self) -> Vec<(&'static str, &'static str)> {
        let classifies = self.model().variant == Variant::Multitask;
        let cases = [
            (!classifies, "languages.classifier_weight", "languages.variant is not multitask"),
            (self.translates().is_some(), "augment.splice", "new sentences would have no translation"),
        ];
        let keys = cases.into_iter().filter(|(holds, ..)| *holds).map(|(_, key, reason)| (key, reason));
        let of_scenes = |staged| idle_scene_keys(&staged, self.array.is_some(), self.model().talker_count());
        keys.chain(self.staged().into_iter().flat_map(of_scenes)).collect()
    }

    pub(crate) fn check(&self) -> Checked {
        let Self { loss, data, augment, .. } = self;
        loss.check()?;
        let has_heads = self.decoder.is_some() || loss.ctc_weight == 1.0;
        rule("loss.ctc_weight", loss.ctc_weight, has_heads, "1 in a recipe with no [decoder]")?;
        data.check().and(augment.check())?;
        self.tokens.check().and(self.model().check())?;
        self.check_languages()?;
        self.staged().map_or(Ok(()), |staged| self.check_scenes(&staged))
    }

    fn check_languages(&self) -> Checked {
        if let Some(Languages { temperature, classifier_weight, .. }) = self.languages {
            within("languages.temperature", temperature, [1.0, 1000.0])?;
            positive("languages.classifier_weight", classifier_weight.into())?;
        }
        let Some(Translation { language, tokens }) = self.translates() else { return Ok(()) };
        let (weight, talkers) = (self.loss.ctc_weight, self.model().talker_count());
        let is_code =
            |code: &String| rule("translation.language", code, !canonical(code).is_empty(), "a code");
        language.iter().try_for_each(is_code)?;
        rule("loss.ctc_weight", weight, weight < 1.0, "below 1, since the decoder translates")?;
        rule("the number of talkers", talkers, talkers == 1, "1, since an utterance has one translation")?;
        tokens.check().map_err(|problem| format!("translation.{problem}"))
    }

    fn check_scenes(&self, staged: &(scene::Settings, Staging)) -> Checked {
        let (talkers, Self { loss, augment, .. }) = (self.model().talker_count(), self);
        let why = "above 0, since CTC chooses the talkers' order";
        rule("loss.ctc_weight", loss.ctc_weight, talkers == 1 || loss.ctc_weight > 0.0, why)?;
        if let Some(Noise { path, .. }) = &augment.noise {
            rule(
                "augment.noise.path",
                path,
                false,
                "left out where there are scenes; use scenes.noise.path",
            )?;
        }
        let (has_array, warp) = (self.array.is_some(), augment.masks.time_warp);
        rule(
            "augment.masks.time_warp",
            warp,
            !has_array || warp == 0,
            "0 with an [array]; use augment.tempo",
        )?;
        check_staging(staged, has_array, talkers)
    }
}

/// Those of the scenes of a model that writes so many talkers.
pub(super) fn idle_scene_keys(
    (scenes, staging): &(scene::Settings, Staging),
    has_array: bool,
    talkers: usize,
) -> Vec<(&'static str, &'static str)> {
    let of_mixing = [
        "scenes.ratio_db",
        "scenes.offset_seconds",
        "scenes.overlap",
        "staging.single_share",
        "staging.curriculum",
    ];
    let cases: [(bool, &[_], _); 4] = [
        (staging.rooms == 0, &["scenes.room", "scenes.noise"], "staging.rooms is 0"),
        (scenes.noise.sources[1] == 0, &["scenes.noise.snr_db"], "scenes.noise.sources is 0"),
        (!has_array, &["staging.microphones"], "the model has no [array]"),
        (talkers == 1, &of_mixing, "the model writes one talker"),
    ];
    let cases = cases.into_iter().filter(|(holds, ..)| *holds);
    cases.flat_map(|(_, keys, reason)| keys.iter().map(move |key| (*key, reason))).collect()
}

/// The scenes of a model that writes so many talkers.
pub(super) fn check_staging(
    (scenes, staging): &(scene::Settings, Staging),
    has_array: bool,
    talkers: usize,
) -> Checked {
    let wanted = format!("a range that ends at the model's {talkers}");
    rule("scenes.talkers", scenes.talkers, scenes.talkers[1] == talkers, &wanted)?;
    scenes.check().map_err(|problem| format!("scenes.{problem}"))?;
    let ([fewest, most], limit) = (staging.microphones, *otolith_array::MICROPHONES.end());
    within("the first of staging.microphones", fewest, [2, limit])?;
    within("the second of staging.microphones", most, [fewest, limit])?;
    within("staging.rooms", staging.rooms, [usize::from(has_array), MAX_ROOMS])?;
    fraction("staging.clean_share", staging.clean_share)?;
    fraction("staging.single_share", staging.single_share)?;
    share("staging.curriculum", staging.curriculum)?;
    let microphones = scenes.room.microphones;
    rule(
        "scenes.room.microphones",
        microphones,
        !has_array || microphones[0] > 1,
        "at least 2 for an [array]",
    )
}

pub(super) fn check_speeds(speeds: &[f64]) -> Checked {
    within("the number of augment.speeds", speeds.len(), [1, 16])?;
    speeds.iter().try_for_each(|speed| within("augment.speeds", *speed, [0.5, 2.0]))
}

/// The keys of `[augment]` that every recipe of speech has.
pub(super) fn check_variation(speeds: &[f64], noise: Option<&Noise>, masks: &SpecAugment) -> Checked {
    check_speeds(speeds)?;
    if let Some(Noise { path, share: noisy, snr_db: [low, high] }) = noise {
        rule(
            "augment.noise.path",
            path,
            !path.as_os_str().is_empty(),
            "a folder of recordings, or a data set",
        )?;
        within("the first of augment.noise.snr_db", *low, [-40.0, 100.0])?;
        within("the second of augment.noise.snr_db", *high, [*low, 100.0])?;
        share("augment.noise.share", *noisy)?;
    }
    masks.check().map_err(|problem| format!("augment.masks: {problem}"))
}
