//! Settles the model from the recipe, the data and any model to start from.

use std::collections::BTreeSet;
use std::path::Path;

use otolith_audio::features::Moments;
use otolith_data::Measured;
use otolith_data::scene::Settings;
use otolith_models::hybrid::config::EncoderConfig;
use otolith_models::hybrid::{Config, Frontend, MAX_SECONDS, Stored};
use otolith_nn::{Form, Parameters, Precision};
use otolith_text::tokenizer::Tokenizer;
use rayon::prelude::*;

use super::corpus::{Corpus, Selection};
use super::init::{adopt, check_coverage, copy_into_branches, known_weights};
use super::noise::Noises;
use super::splice::Splicer;
use super::stage::{Stage, is_scene};
use super::{HybridTask, Model};
use crate::recipe::HybridRecipe;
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
        let (mut train, mut valid) = (
            Selection::check(&job.train, job, &recipe.data)?,
            Selection::check(&job.valid, job, &recipe.data)?,
        );
        train.fit_talkers(&recipe.model())?;
        valid.fit_talkers(&recipe.model())?;
        let (mut config, tokenizer) = match &init {
            Some(init) => {
                check_coverage(job, &init.tokenizer, &train.texts(), on_event)?;
                (recipe.model(), init.tokenizer.clone())
            }
            None => {
                let tokenizer = Tokenizer::train(recipe.tokens.unit, recipe.tokens.size, &train.texts());
                (
                    at_own_rate(recipe.model(), &train.usable, note),
                    tokenizer.map_err(|problem| Error::unusable(&job.train, problem))?,
                )
            }
        };
        config.check().map_err(Error::Settings)?;
        train.fit_to(&config, &tokenizer)?;
        valid.fit_to(&config, &tokenizer)?;
        valid.read_through()?;
        let (train, valid) = (train.finish(on_event), valid.finish(on_event));
        let scenes = recipe.staged().map(|(scenes, _)| scenes);
        let longest = longest_example(&config, scenes.as_ref(), &train, &job.train)?;
        let longest_validation = longest_example(&config, scenes.as_ref(), &valid, &job.valid)?;
        describe_data(&mut config, &train, longest, init.as_ref().map(|init| &init.config));

        let cache_mb = recipe.data.cache_mb;
        let train = Corpus::new(train, &config, &recipe.augment.speeds, cache_mb - cache_mb / 8);
        let valid = Corpus::new(valid, &config, &[], cache_mb / 8);
        let known = init.map(|init| known_weights(&init, &config)).unwrap_or_default();
        let (frontend, parameters) = first_weights(&known, &config, tokenizer.len(), job, &train)?;
        note(format!(
            "Training {:.2} million parameters, with {} tokens, on {} utterances ({:.1} minutes), in {}.",
            parameters.count() as f64 / 1e6,
            tokenizer.len(),
            train.utterances.len(),
            train.seconds() / 60.0,
            job.precision(),
        ));
        let stages =
            recipe.staged().map(|own| Stage::pair(own, &config, job, [&train, &valid])).transpose()?;
        if let Some([stage, _]) = &stages {
            let (staged, all) = (stage.sources(), train.utterances.len());
            note(format!("{staged} of them are put into scenes, and {} are scenes already.", all - staged));
        }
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
        let scenes = scenes.filter(|_| !is_scene(config, measured));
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

/// Notes what the model will have heard, with what any model that it starts from had.
fn describe_data(config: &mut Config, train: &[Measured], longest: f64, init: Option<&Config>) {
    config.longest_seconds = Some(longest.max(init.and_then(|init| init.longest_seconds).unwrap_or(0.0)));
    let own = train.iter().map(|measured| Some(measured.utterance.language.as_ref()?.to_lowercase()));
    let inherited = init.into_iter().flat_map(|init| init.languages.iter().cloned().map(Some));
    config.languages = own.chain(inherited).collect::<Option<BTreeSet<_>>>().into_iter().flatten().collect();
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
