//! Settles the model from the recipe, the data and any model to start from.

use std::path::Path;

use otolith_audio::features::Moments;
use otolith_data::Measured;
use otolith_data::scene::Settings;
use otolith_models::hybrid::config::{EncoderConfig, Variant};
use otolith_models::hybrid::{Config, Frontend, MAX_SECONDS, Stored};
use otolith_nn::{Form, Parameters, Precision};
use otolith_text::language::canonical;
use otolith_text::tokenizer::Tokenizer;
use rayon::prelude::*;

use super::balance::Balance;
use super::init::{adopt, copy_into_branches, known_weights};
use super::languages::spoken;
use super::splice::Splicer;
use super::{HybridTask, Model, translations, vocabulary};
use crate::corpus::Corpus;
use crate::folder::predates_languages;
use crate::noise::Noises;
use crate::recipe::HybridRecipe;
use crate::selection::Selection;
use crate::stage::{Listener, Stage};
use crate::task::fingerprint;
use crate::{Error, Event, Job};

/// Enough audio for the mean and deviation of the features.
const STATISTICS_SECONDS: f64 = 7200.0;

impl HybridTask {
    /// Checks the data, and gives the task with the weights that training starts from.
    pub fn new(
        job: &Job,
        recipe: &HybridRecipe,
        on_event: &dyn Fn(Event),
    ) -> Result<(Self, Parameters), Error> {
        let note = |text: String| on_event(Event::Note(text));
        let init = job.init.as_deref().map(Stored::read).transpose()?;
        let recipe = &init.iter().try_fold(recipe.clone(), |recipe, init| adopt(recipe, init, on_event))?;
        if recipe.loss.intermediate_ctc > 0.0
            && !matches!(recipe.encoder, EncoderConfig::Conformer(_) | EncoderConfig::Transformer(_))
        {
            on_event(Event::Warning("loss.intermediate_ctc has no effect on a recurrent encoder".into()));
        }
        // Such a run goes on with its texts and its tokens as they were.
        let is_earlier =
            recipe.languages.is_none() && recipe.translation.is_none() && predates_languages(&job.output);
        let (mut train, mut valid) = (
            Selection::for_recipe(&job.train, job, recipe, is_earlier)?,
            Selection::for_recipe(&job.valid, job, recipe, is_earlier)?,
        );
        train.fit_talkers(&recipe.model())?;
        valid.fit_talkers(&recipe.model())?;
        let (translation, translations) =
            translations::prepare(recipe, init.as_ref(), [&mut train, &mut valid], on_event)?.unzip();
        let mut config = match init {
            Some(_) => recipe.model(),
            None => at_own_rate(recipe.model(), &train.usable, note),
        };
        if translation.is_some() && config.ctc {
            // Its transcripts are CTC's alone.
            config.ctc_weight = 1.0;
        }
        config.translation = translation;
        config.languages =
            known_languages(&config, [&train, &valid], init.as_ref().map(|init| &init.config))?;
        let mut tokenizer = match &init {
            Some(init) if is_earlier => init.tokenizer.clone(),
            _ => choose_tokens(recipe, init.as_ref(), [&mut train, &mut valid], on_event)?,
        };
        if is_earlier {
            // Its splices take a speaker's words in any language.
            train.usable.iter_mut().for_each(|measured| measured.utterance.language = None);
        }
        if config.variant == Variant::Token {
            tokenizer = tokenizer.with_languages(&config.languages);
        }
        config.check().map_err(Error::Settings)?;
        train.fit_to(&config, &tokenizer)?;
        valid.fit_to(&config, &tokenizer)?;
        valid.read_through()?;
        let (train, valid) = (train.finish(on_event), valid.finish(on_event));
        let scenes = recipe.staged().map(|(scenes, _)| scenes);
        let longest = longest_example(&config, scenes.as_ref(), &train, &job.train)?;
        let longest_validation = longest_example(&config, scenes.as_ref(), &valid, &job.valid)?;
        let inherited = init.as_ref().and_then(|init| inherited_seconds(&init.config, &config));
        config.longest_seconds = Some(longest.max(inherited.unwrap_or(0.0)));

        let cache_mb = recipe.data.cache_mb;
        let mut train = Corpus::new(train, &config.features, &recipe.augment.speeds, cache_mb - cache_mb / 8);
        let mut valid = Corpus::new(valid, &config.features, &[], cache_mb / 8);
        [train.translations, valid.translations] = translations.unwrap_or_default();
        let known = init.map(|init| known_weights(&init, &config, &tokenizer)).unwrap_or_default();
        let (frontend, parameters) = first_weights(&known, &config, tokenizer.len(), job, &train)?;
        note(format!(
            "Training {:.2} million parameters, with {} tokens, on {} utterances ({:.1} minutes), in {}.",
            parameters.count() as f64 / 1e6,
            tokenizer.len(),
            train.utterances.len(),
            train.seconds() / 60.0,
            job.precision(),
        ));
        let pair = |own| Stage::pair(own, Listener::of(&config), job, [&train.utterances, &valid.utterances]);
        let stages = recipe.staged().map(pair).transpose()?;
        stages.iter().for_each(|[stage, _]| note(stage.describe(train.utterances.len())));
        let balance = recipe.languages.as_ref().map(|own| balance(&train, own.temperature));
        balance.iter().for_each(|balance| note(balance.describe()));
        let splice = &recipe.augment.splice;
        let task = Self {
            init: job.init.as_ref().map(|_| fingerprint(known.to_bytes(None))),
            noises: recipe
                .augment
                .noise
                .as_ref()
                .map(|noise| Noises::load(noise, config.features.rate, job.allow_commands))
                .transpose()?,
            splicer: (splice.share > 0.0 && config.ctc)
                .then(|| Splicer::new(&train.utterances, splice.words, config.features.clone())),
            recipe: recipe.clone(),
            config,
            tokenizer,
            frontend,
            train,
            valid,
            longest_validation,
            stages,
            balance,
        };
        Ok((task, parameters))
    }
}

/// Bins above what the recordings hold would be empty in training, and a surprise afterwards.
fn at_own_rate(mut config: Config, train: &[Measured], note: impl Fn(String)) -> Config {
    let rate = train.iter().map(|measured| measured.rate).max().unwrap_or(u32::MAX);
    let lowered = otolith_audio::features::Features { rate, ..config.features.clone() };
    if rate < config.features.rate && lowered.check().is_ok() {
        note(format!("The recordings are at {rate} Hz, so the model listens at that rate."));
        config.features = lowered;
    }
    config
}

/// The seconds of the longest utterance of a data set, or of the longest scene that can be made of them.
fn longest_example(
    config: &Config,
    scenes: Option<&Settings>,
    data: &[Measured],
    path: &Path,
) -> Result<f64, Error> {
    let seconds = data.iter().map(|measured| {
        let scenes = scenes.filter(|_| !Listener::of(config).is_scene(measured));
        scenes.map_or(measured.seconds, |scenes| scenes.longest_seconds(measured.seconds))
    });
    let longest = seconds.fold(0.0, f64::max);
    if longest > MAX_SECONDS {
        return Err(Error::Settings(format!(
            "a scene of {} may last {longest:.1} s, and the limit is {MAX_SECONDS}; lower \
             scenes.offset_seconds or data.longest_seconds, or raise scenes.overlap",
            path.display()
        )));
    }
    Ok(longest)
}

/// The longest utterance that a model knows from the one that it starts from. A new translation knows none.
fn inherited_seconds(init: &Config, config: &Config) -> Option<f64> {
    let [known, target] = [init, config].map(|own| own.translation.as_ref().map(|own| &own.language));
    init.longest_seconds.filter(|_| target.is_none() || target == known)
}

/// The languages that the model will have heard, with those of any model that it starts from.
fn known_languages(
    config: &Config,
    [train, valid]: [&Selection; 2],
    init: Option<&Config>,
) -> Result<Vec<String>, Error> {
    let Some(mut codes) = spoken(&train.usable) else { return Ok(Vec::new()) };
    // Another variant has not learnt to name its languages in this way.
    let init = init.filter(|init| config.variant.is_joint() || init.variant == config.variant);
    codes.extend(init.iter().flat_map(|init| &init.languages).map(|code| canonical(code)));
    let codes: Vec<_> = codes.into_iter().collect();
    if let ([only], Variant::Multitask) = (&codes[..], config.variant) {
        let problem =
            format!("all of it is in '{only}', so there is nothing to classify; use the conformer recipe");
        return Err(Error::unusable(&train.path, problem));
    }
    if !config.variant.is_joint() {
        valid.check_languages(&codes)?;
    }
    Ok(codes)
}

/// Learns the tokens of the transcripts, or fits the two to each other where a model brings its own.
fn choose_tokens(
    recipe: &HybridRecipe,
    init: Option<&Stored>,
    [train, valid]: [&mut Selection; 2],
    on_event: &dyn Fn(Event),
) -> Result<Tokenizer, Error> {
    let Some(Stored { tokenizer: known, .. }) = init else {
        return vocabulary::learn(&recipe.tokens, &train.texts(), &train.path);
    };
    if let Some(change) = vocabulary::recase(known, &train.texts(), "transcripts", on_event) {
        train.rewrite(change);
        valid.rewrite(change);
    }
    vocabulary::extend(known, &train.texts(), &train.path, on_event)
}

/// An utterance of several languages counts for the main one.
fn balance(train: &Corpus, temperature: f64) -> Balance {
    let utterances = train.utterances.iter().map(|Measured { utterance, seconds, .. }| {
        (utterance.main_language().unwrap_or("unlabelled".into()), *seconds)
    });
    Balance::new(&utterances.collect::<Vec<_>>(), temperature)
}

fn first_weights(
    known: &Parameters,
    config: &Config,
    tokens: usize,
    job: &Job,
    train: &Corpus,
) -> Result<(Frontend, Parameters), Error> {
    let mut parameters = known
        .completed(job.seed, |weights| {
            Frontend::load(weights.clone(), config).and(Model::load(weights, config, tokens))
        })
        // Any model to start from has been built already, so the fault is the recipe's.
        .map_err(|error| Error::Settings(error.problem()))?;
    copy_into_branches(known, &mut parameters, job.seed);
    let frontend = |parameters: &Parameters| {
        parameters.build(&Form::Trainable(Precision::F32), |weights| Frontend::load(weights, config))
    };
    if config.normalization.global && !Frontend::has_statistics(known) {
        let (unscaled, width) = (frontend(&parameters)?, config.features.width());
        let sample = train.sample(STATISTICS_SECONDS);
        // An utterance that cannot be read is reported when training comes to it.
        let each = sample.par_iter().filter_map(|index| {
            let (mut features, mut moments) =
                (train.features(*index, 1.0).ok()?.to_vec(), Moments::new(width));
            unscaled.normalize(&mut features);
            moments.add(&features);
            Some(moments)
        });
        let mut all = Moments::new(width);
        each.collect::<Vec<_>>().iter().for_each(|moments| all.merge(moments));
        Frontend::store_statistics(&all, &mut parameters);
    }
    Ok((frontend(&parameters)?, parameters))
}
