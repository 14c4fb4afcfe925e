//! A hybrid model of one talker, trained further with the losses of CTC and attention.

use std::path::{Path, PathBuf};

use burn::prelude::*;
use otolith_nn::{Loss, Parameters, Weights, from_rows};
use otolith_text::tokenizer::Unit;
use otolith_text::vocabulary::Vocabulary;

use super::config::EncoderConfig;
use super::{Frontend, Hybrid, Network, Stored, Target};
use crate::tuning::{Family, Lesson, Masking, Part, Revision, Student, Tables, TapedLesson, hub};
use crate::{Error, Recognizer, ctc, trained};

/// CTC's share of the loss of a model that has both heads, and the decoder's label smoothing: ESPnet's.
const CTC_WEIGHT: f32 = 0.3;
const SMOOTHING: f32 = 0.1;

/// Every recogniser takes clips as long as this.
const USUAL_SECONDS: f64 = 30.0;

const TABLES: [&str; 8] = [
    "ctc.ctc_lo.weight",
    "ctc.ctc_lo.bias",
    "decoder.embed.0.weight",
    "decoder.output_layer.weight",
    "decoder.output_layer.bias",
    "decoder.embed.weight",
    "decoder.output.weight",
    "decoder.output.bias",
];

struct Model {
    stored: Stored,
    vocabulary: Vocabulary,
}

pub(crate) fn open(path: &Path) -> Result<Box<dyn Family>, Error> {
    let stored = Stored::read(path)?;
    let config = &stored.config;
    if config.array.is_some()
        || config.talkers.is_some()
        || config.translation.is_some()
        || !config.variant.is_joint()
    {
        let problem = "finetune takes no model of arrays, several talkers, language names or translation; train this \
                       one further with its own recipe and --init";
        return Err(Error::Config { path: PathBuf::from(path), problem: problem.into() });
    }
    Ok(Box::new(Model { vocabulary: stored.tokenizer.vocabulary(), stored }))
}

impl Family for Model {
    fn vocabulary(&self) -> &Vocabulary {
        &self.vocabulary
    }

    fn languages(&self) -> Option<Vec<String>> {
        Some(self.stored.config.languages.clone()).filter(|known| !known.is_empty())
    }

    fn longest_seconds(&self) -> f64 {
        self.stored.config.longest_seconds.unwrap_or(0.0).max(USUAL_SECONDS)
    }

    fn depth(&self) -> usize {
        match &self.stored.config.encoder {
            EncoderConfig::Conformer(own) | EncoderConfig::Transformer(own) => own.layers,
            _ => 0,
        }
    }

    fn parts(&self) -> fn(&str) -> Part {
        |name| match Part::block(name, "encoder.encoders.") {
            Some(block) => block,
            // These models are small, and their first layers know only one corpus.
            None if name.starts_with("encoder.embed") => Part::Block(0),
            None if name.starts_with("decoder.decoders") => Part::Upper,
            None if ["ctc.", "decoder.embed", "decoder.output"].iter().any(|own| name.starts_with(own)) => {
                Part::Tokens
            }
            None if name.starts_with("normalize") => Part::Stem,
            None => Part::Plain,
        }
    }

    fn tables(&self) -> Tables {
        Tables { names: &TABLES, first_new: self.stored.tokenizer.end() as usize }
    }

    fn can_grow(&self) -> bool {
        self.stored.tokenizer.unit() != Unit::Word
    }

    fn tokens(&self, text: &str) -> Result<Vec<u32>, String> {
        Ok(self.stored.tokenizer.encode(text))
    }

    fn misfit(&self, samples: usize, tokens: &[u32]) -> Option<String> {
        let config = &self.stored.config;
        let features = config.features.frames(samples);
        let frames =
            if features == 0 { 0 } else { config.encoder.frames(features.max(config.shortest_frames())) };
        ctc::misfit(frames, if config.ctc { tokens } else { &[] })
    }

    fn student(&self, weights: Weights) -> Result<Box<dyn Student + '_>, otolith_nn::Error> {
        let Stored { config, tokenizer, .. } = &self.stored;
        Ok(Box::new(Layers {
            bins: config.features.width(),
            device: weights.form().device(),
            frontend: Frontend::load(weights.clone(), config)?,
            network: Network::load(weights, config, tokenizer.len())?,
        }))
    }

    fn recognizer(&self, weights: Weights) -> Result<Box<dyn Recognizer>, Error> {
        Ok(Box::new(Hybrid::build(weights, &self.stored.config, &self.stored.tokenizer)?))
    }

    fn revise(&self, revision: Option<&Revision>, folder: &Path) -> Result<Box<dyn Family>, Error> {
        let mut stored = self.stored.clone();
        if let Some(Revision { characters, languages, .. }) = revision {
            let words: String = characters.iter().flat_map(|new| [' ', *new]).collect();
            stored.tokenizer = stored.tokenizer.with_characters_of(&[&words]);
            stored.config.languages = languages.to_vec();
        }
        for (name, bytes) in trained::small_files(&stored.config, &stored.tokenizer) {
            hub::write(folder, name, &bytes)?;
        }
        Ok(Box::new(Self { vocabulary: stored.tokenizer.vocabulary(), stored }))
    }

    fn parameters(&self) -> Option<&Parameters> {
        Some(&self.stored.parameters)
    }
}

struct Layers {
    frontend: Frontend,
    network: Network,
    bins: usize,
    device: Device,
}

impl Student for Layers {
    fn loss(&self, lessons: &[Lesson], mask: Masking) -> Loss {
        let mut clips: Vec<_> = lessons.iter().map(|lesson| self.frontend.features(lesson.samples)).collect();
        clips.iter_mut().for_each(|clip| mask(clip, self.bins));
        let lengths: Vec<_> = clips.iter().map(|clip| clip.len() / self.bins).collect();
        let features = from_rows(clips.iter().map(Vec::as_slice), self.bins, &self.device);
        self.heads_loss(features, &lengths, lessons)
    }

    fn taped_loss(&self, lessons: &[TapedLesson]) -> Loss {
        let clips = lessons.iter().map(|lesson| self.frontend.taped_features(lesson.samples.clone()));
        let (lengths, clips): (Vec<_>, _) = clips.map(|clip| (clip.dims()[0], clip)).unzip();
        self.heads_loss(Tensor::cat(clips, 0), &lengths, lessons)
    }
}

impl Layers {
    fn heads_loss<S>(&self, features: Tensor<2>, lengths: &[usize], lessons: &[Lesson<S>]) -> Loss {
        let targets: Vec<_> = lessons
            .iter()
            .map(|lesson| Target { tokens: lesson.tokens.into(), ..Target::default() })
            .collect();
        let transcripts: Vec<_> = targets.chunks(1).collect();
        let heads = self.network.heads(
            self.network.encode_tensor(features, lengths, &[], false),
            &transcripts,
            SMOOTHING,
        );
        match (heads.ctc, heads.attention) {
            (Some(ctc), Some((attention, _))) => Loss {
                value: f64::from(CTC_WEIGHT) * ctc.loss.value
                    + f64::from(1.0 - CTC_WEIGHT) * attention.loss.value,
                surrogate: ctc.loss.surrogate * CTC_WEIGHT + attention.loss.surrogate * (1.0 - CTC_WEIGHT),
            },
            (Some(head), None) | (None, Some((head, _))) => head.loss,
            (None, None) => unreachable!("a model has a head"),
        }
    }
}
