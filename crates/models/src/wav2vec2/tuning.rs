//! wav2vec2, trained further with CTC.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use burn::prelude::*;
use otolith_nn::{HostMatrix, Loss, Weights, ctc_loss};
use otolith_text::vocabulary::Vocabulary;
use serde_json::json;

use super::config::{self, Config};
use super::{LEAST_VARIANCE, Network, VOCABULARY, Wav2Vec2, extractor, languages, read_vocabulary, waveform};
use crate::folder::{self, Checked, Error};
use crate::tuning::{Family, Lesson, Masking, Part, Revision, Student, Tables, TapedLesson, hub};
use crate::{Recognizer, ctc};

struct Model {
    folder: PathBuf,
    config: Config,
    input: config::Extractor,
    vocabulary: Vocabulary,
    ids: HashMap<char, u32>,
    languages: Option<Vec<String>>,
}

pub(crate) fn open(folder: &Path) -> Result<Box<dyn Family>, Error> {
    let config = Config::read(folder, folder::CONFIG)?;
    let vocabulary = read_vocabulary(folder, &config)?;
    let ids = vocabulary
        .pieces()
        .iter()
        .zip(0..)
        .filter_map(|(piece, id)| Some((str::from_utf8(piece).ok()?.parse().ok()?, id)));
    Ok(Box::new(Model {
        folder: folder.into(),
        input: folder::read_extractor(folder)?,
        ids: ids.collect(),
        languages: languages(folder, &vocabulary)?,
        config,
        vocabulary,
    }))
}

impl Family for Model {
    fn vocabulary(&self) -> &Vocabulary {
        &self.vocabulary
    }

    fn languages(&self) -> Option<Vec<String>> {
        self.languages.clone()
    }

    fn longest_seconds(&self) -> f64 {
        f64::INFINITY
    }

    fn depth(&self) -> usize {
        self.config.num_hidden_layers
    }

    fn parts(&self) -> fn(&str) -> Part {
        |name| match Part::block(name, "wav2vec2.encoder.layers.") {
            Some(block) => block,
            None if name.starts_with("lm_head") => Part::Tokens,
            // It comes last in one of the two layouts.
            None if name.starts_with("wav2vec2.encoder.layer_norm") => Part::Plain,
            None => Part::Stem,
        }
    }

    fn tables(&self) -> Tables {
        Tables { names: &["lm_head.weight", "lm_head.bias"], first_new: self.config.vocab_size }
    }

    fn tokens(&self, text: &str) -> Result<Vec<u32>, String> {
        // The models end their last word as they do the others.
        let spelt = text.split_whitespace().flat_map(|word| word.chars().chain([' ']));
        let spelt = spelt.filter(|character| *character != ' ' || self.ids.contains_key(&' '));
        spelt
            .map(|own| self.ids.get(&own).copied().ok_or_else(|| format!("the model lacks '{own}'")))
            .collect()
    }

    fn misfit(&self, samples: usize, tokens: &[u32]) -> Option<String> {
        ctc::misfit(extractor::taps(&self.config).outputs(samples), tokens)
    }

    fn student(&self, weights: Weights) -> Result<Box<dyn Student + '_>, otolith_nn::Error> {
        Ok(Box::new(Layers {
            model: self,
            device: weights.form().device(),
            network: Network::load(weights, &self.config)?,
        }))
    }

    fn recognizer(&self, weights: Weights) -> Result<Box<dyn Recognizer>, Error> {
        let device = weights.form().device();
        Ok(Box::new(Wav2Vec2::new(&self.folder, &self.config, device, || {
            Network::load(weights, &self.config)
        })?))
    }

    fn revise(&self, revision: Option<&Revision>, folder: &Path) -> Result<Box<dyn Family>, Error> {
        hub::copy(&self.folder, folder, revision)?;
        if let Some(Revision { characters: characters @ [_, ..], .. }) = revision {
            hub::edit(folder, VOCABULARY, |listed| {
                // A tokenizer numbers its start and end tokens after those listed, unless they are listed too.
                let unlisted = listed.as_object()?.len()..self.config.vocab_size;
                ["<s>", "</s>"].into_iter().zip(unlisted).for_each(|(name, id)| listed[name] = json!(id));
                hub::list(listed, characters, self.config.vocab_size)
            })?;
        }
        open(folder)
    }
}

struct Layers<'a> {
    model: &'a Model,
    network: Network,
    device: Device,
}

impl Student for Layers<'_> {
    fn loss(&self, lessons: &[Lesson], mask: Masking) -> Loss {
        let Self { model, network, device } = self;
        let features = lessons.iter().map(|lesson| {
            let mut frames =
                HostMatrix::new(network.extractor.forward(waveform(lesson.samples, &model.input, device)));
            let channels = frames.columns();
            mask(frames.values_mut(), channels);
            frames.to_device(device)
        });
        self.ctc_loss(features, lessons)
    }

    fn taped_loss(&self, lessons: &[TapedLesson]) -> Loss {
        let features = lessons.iter().map(|lesson| {
            let mut samples = lesson.samples.clone();
            if self.model.input.do_normalize {
                let centred = samples.clone() - samples.mean_dim(0);
                samples = centred.clone() / (centred.square().mean_dim(0) + LEAST_VARIANCE).sqrt();
            }
            self.network.extractor.forward(samples)
        });
        self.ctc_loss(features, lessons)
    }
}

impl Layers<'_> {
    fn ctc_loss<S>(&self, features: impl Iterator<Item = Tensor<2>>, lessons: &[Lesson<S>]) -> Loss {
        let (logits, lengths) = self.network.forward(features);
        let targets: Vec<_> = lessons.iter().map(|lesson| lesson.tokens.to_vec()).collect();
        ctc_loss(logits, &lengths, &targets, self.model.config.blank)
    }
}
