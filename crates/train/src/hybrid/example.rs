//! From an utterance to what the model reads and should write.

use std::sync::Arc;

use burn::prelude::*;
use fastrand::Rng;
use otolith_audio::augment::{change_speed, change_tempo};
use otolith_models::hybrid::Target;
use otolith_nn::{from_rows, pick_rows};
use otolith_text::language::{dominant, runs};

use super::HybridTask;
use super::splice::{Cuts, Splicer};
use super::vocabulary::{encode, frames_needed};
use crate::Error;
use crate::corpus::Corpus;
use crate::stage::{Purpose, Speech, Stage, Take};

/// A varied example may be so many times the longest utterance or scene that is taken.
pub(super) const MOST_STRETCH: f64 = 1.5;

pub(crate) struct Example {
    pub input: Input,
    /// One for each sequence that the model makes of the input. They are empty where nobody speaks.
    pub texts: Vec<String>,
    /// The same, as the model should write them.
    pub targets: Vec<Target>,
}

pub(crate) enum Input {
    /// Normalised `[frames, bins]`.
    Features(Vec<f32>),
    /// `[microphone][sample]`, for the front end.
    Array(Vec<Vec<f32>>, Variation),
}

/// Tempo and SpecAugment, drawn ahead for features that the front end has yet to make.
pub(crate) struct Variation {
    /// The frames that are taken.
    frames: Vec<usize>,
    /// `[frames, bins]`: zero where they are masked, and otherwise one.
    kept: Vec<f32>,
}

impl Variation {
    pub fn apply(&self, features: Tensor<2>) -> Tensor<2> {
        let kept = from_rows([&self.kept[..]], features.dims()[1], &features.device());
        pick_rows(features, self.frames.iter().copied()) * kept
    }
}

impl Input {
    /// `[frames, bins]`, which SpecAugment masks.
    pub fn maskable(&mut self) -> &mut [f32] {
        match self {
            Self::Features(values) | Self::Array(_, Variation { kept: values, .. }) => values,
        }
    }

    fn values(&self) -> usize {
        match self {
            Self::Features(values) | Self::Array(_, Variation { kept: values, .. }) => values.len(),
        }
    }
}

impl HybridTask {
    /// A training example. It is varied, unless that leaves too few frames or too many.
    pub(super) fn training_example(
        &self,
        index: usize,
        cuts: &Cuts,
        progress: f64,
        rng: &mut Rng,
    ) -> Result<Example, Error> {
        let stage = self.stages.as_ref().map(|[train, _]| train).filter(|own| !own.leaves_clean(index, rng));
        let purpose = Purpose::Training(progress);
        let varied = match stage {
            Some(stage) => self.varied_scene(stage, index, cuts, purpose, rng),
            None => self.varied(index, cuts, rng),
        };
        let longest = self.recipe.data.longest_seconds.max(self.config.longest_seconds.unwrap_or(0.0));
        let example = match (varied.filter(|own| self.seconds(own) <= MOST_STRETCH * longest), stage) {
            (Some(example), _) => Ok(example),
            (None, None) => self.plain(&self.train, index),
            (None, Some(stage)) => {
                self.unvaried(&self.train, index, plain_take(stage, &self.train, index, purpose, rng)?)
            }
        };
        Ok(self.translated(example?, &self.train, index))
    }

    /// A validation example, which is the same each time.
    pub(super) fn validation_example(&self, index: usize) -> Result<Example, Error> {
        let example = match self.validation_take(index)? {
            Some(take) => self.unvaried(&self.valid, index, take),
            None => self.plain(&self.valid, index),
        };
        Ok(self.translated(example?, &self.valid, index))
    }

    /// The sound of a validation example, if it is a scene.
    pub(super) fn validation_take(&self, index: usize) -> Result<Option<Take>, Error> {
        let take = |[_, stage]: &[Stage; 2]| {
            plain_take(stage, &self.valid, index, Purpose::Validation, &mut stage.fixed_draws(index))
        };
        self.stages.as_ref().map(take).transpose()
    }

    /// An utterance as it is.
    pub(super) fn plain(&self, corpus: &Corpus, index: usize) -> Result<Example, Error> {
        let input = self.normalized(corpus.features(index, 1.0)?.to_vec());
        self.example(input, corpus.texts(index).to_vec()).ok_or_else(|| too_short(corpus, index))
    }

    pub(super) fn seconds(&self, example: &Example) -> f64 {
        self.frames(&example.input) as f64 * self.config.features.hop_seconds()
    }

    /// What the model should make of a transcript.
    pub(super) fn target(&self, text: &str) -> Target {
        let language = dominant(runs(text)).and_then(|code| self.config.language_number(&code));
        Target { tokens: encode(&self.config, &self.tokenizer, text), translation: None, language }
    }

    /// Adds any translation. A model that has them hears one talker, whose words are not changed.
    fn translated(&self, mut example: Example, corpus: &Corpus, index: usize) -> Example {
        let tokens = self.config.decoder_tokens(&self.tokenizer);
        example.targets[0].translation = corpus.translation(index).map(|text| tokens.encode(text));
        example
    }

    fn unvaried(&self, corpus: &Corpus, index: usize, take: Take) -> Result<Example, Error> {
        self.scene(corpus, take, 1.0).ok_or_else(|| too_short(corpus, index))
    }

    fn varied(&self, index: usize, cuts: &Cuts, rng: &mut Rng) -> Option<Example> {
        let (features, text) =
            self.varied_features(&self.train, index, (self.splicer.as_ref(), cuts), rng)?;
        self.at_some_tempo(&features, text, rng)
    }

    /// An utterance at some speed, and perhaps with noise or with other words: its features, and what is said.
    pub(super) fn varied_features(
        &self,
        corpus: &Corpus,
        index: usize,
        (splicer, cuts): (Option<&Splicer>, &Cuts),
        rng: &mut Rng,
    ) -> Option<(Arc<[f32]>, String)> {
        let (speed, splicer) = (self.draw_speed(rng), self.draw_splicer(splicer, rng));
        if let Some(noises) = self.noises.as_ref().filter(|noises| noises.is_due(rng)) {
            let mut samples = corpus.samples(index, speed).ok()?.to_vec();
            noises.add_to(&mut samples, rng);
            return Some((corpus.extract(&samples).into(), corpus.text(index).into()));
        }
        match splicer.and_then(|splicer| splicer.features(corpus, cuts, index, speed, rng)) {
            Some((features, text)) => Some((features.into(), text)),
            None => Some((corpus.features(index, speed).ok()?, corpus.text(index).into())),
        }
    }

    pub(super) fn at_some_tempo(&self, features: &[f32], text: String, rng: &mut Rng) -> Option<Example> {
        let features = change_tempo(features, self.config.features.width(), self.draw_tempo(rng));
        self.example(self.normalized(features), vec![text])
    }

    pub(super) fn mask(&self, example: &mut Example, rng: &mut Rng) {
        self.recipe.augment.masks.apply(example.input.maskable(), self.config.features.width(), rng);
    }

    fn varied_scene(
        &self,
        stage: &Stage,
        index: usize,
        cuts: &Cuts,
        purpose: Purpose,
        rng: &mut Rng,
    ) -> Option<Example> {
        let corpus = &self.train;
        let speak = |index: usize, rng: &mut Rng| {
            let (speed, splicer) = (self.draw_speed(rng), self.draw_splicer(self.splicer.as_ref(), rng));
            let spliced = splicer.and_then(|splicer| splicer.samples(corpus, cuts, index, speed, rng));
            spliced.map_or_else(|| speech(corpus, index, speed), Ok)
        };
        let mut take = stage.take(&corpus.utterances, index, purpose, speak, rng).ok()?;
        if !stage.is_source(index) {
            let speed = self.draw_speed(rng);
            take.channels.iter_mut().for_each(|samples| *samples = change_speed(samples, speed));
        }
        self.scene(corpus, take, self.draw_tempo(rng))
    }

    fn draw_speed(&self, rng: &mut Rng) -> f64 {
        let speeds = &self.recipe.augment.speeds;
        speeds[rng.usize(..speeds.len())]
    }

    fn draw_tempo(&self, rng: &mut Rng) -> f64 {
        1.0 + self.recipe.augment.tempo * (2.0 * rng.f64() - 1.0)
    }

    fn draw_splicer<'a>(&self, splicer: Option<&'a Splicer>, rng: &mut Rng) -> Option<&'a Splicer> {
        splicer.filter(|_| rng.f64() < self.recipe.augment.splice.share)
    }

    fn scene(&self, corpus: &Corpus, Take { channels, texts }: Take, tempo: f64) -> Option<Example> {
        let features = &self.config.features;
        if self.config.array.is_none() {
            let input = self.normalized(change_tempo(&corpus.extract(&channels[0]), features.width(), tempo));
            return self.example(input, texts);
        }
        let count = features.frames(channels[0].len()).max(self.config.shortest_frames());
        let numbers = change_tempo(&(0..count).map(|frame| frame as f32).collect::<Vec<_>>(), 1, tempo);
        let frames: Vec<_> = numbers.into_iter().map(|frame| frame as usize).collect();
        let kept = vec![1.0; frames.len() * features.width()];
        self.example(Input::Array(channels, Variation { frames, kept }), texts)
    }

    fn normalized(&self, features: Vec<f32>) -> Input {
        Input::Features(self.prepared(features))
    }

    /// As the encoder reads them.
    pub(super) fn prepared(&self, mut features: Vec<f32>) -> Vec<f32> {
        self.frontend.normalize(&mut features);
        self.frontend.pad(&mut features);
        features
    }

    /// `None` if the model could not write one of the texts in the input's frames.
    fn example(&self, input: Input, mut texts: Vec<String>) -> Option<Example> {
        let sequences = match input {
            Input::Features(_) => self.config.branches(),
            Input::Array(..) => self.config.talker_count(),
        };
        texts.resize(sequences, String::new());
        let targets: Vec<_> = texts.iter().map(|text| self.target(text)).collect();
        let frames = self.config.encoder.frames(self.frames(&input));
        let fits = targets.iter().all(|target| frames >= frames_needed(&self.config, &target.tokens));
        fits.then_some(Example { input, texts, targets })
    }

    fn frames(&self, input: &Input) -> usize {
        input.values() / self.config.features.width()
    }
}

fn speech(corpus: &Corpus, index: usize, speed: f64) -> Result<Speech, Error> {
    Ok((corpus.samples(index, speed)?.to_vec(), corpus.text(index).into()))
}

fn plain_take(
    stage: &Stage,
    corpus: &Corpus,
    index: usize,
    purpose: Purpose,
    rng: &mut Rng,
) -> Result<Take, Error> {
    stage.take(&corpus.utterances, index, purpose, |index, _| speech(corpus, index, 1.0), rng)
}

fn too_short(corpus: &Corpus, index: usize) -> Error {
    Error::unusable(corpus.id(index).as_ref(), "its audio is shorter than its header says")
}
