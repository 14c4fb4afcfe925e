//! Parakeet, trained further with CTC or as a transducer.

use std::path::{Path, PathBuf};

use burn::prelude::*;
use otolith_audio::features::{LogMel, normalize_backward};
use otolith_nn::{HostMatrix, Linear, Loss, Weights, ctc_loss};
use otolith_text::vocabulary::Vocabulary;
use serde_json::json;

use super::config::{self, Config, HeadConfig};
use super::encoder::Encoder;
use super::tdt::Teacher;
use super::{Parakeet, features, languages, load_encoder, load_layers, max_frames, read_vocabulary};
use crate::folder::{self, Checked, Error, TOKENIZER};
use crate::tuning::hub::{self, GENERATION, Splitter};
use crate::tuning::{Family, Lesson, Masking, Part, Revision, Student, Tables, TapedLesson};
use crate::{Recognizer, ctc};

const TABLES: [&str; 5] =
    ["ctc_head.weight", "ctc_head.bias", "decoder.embedding.weight", "joint.head.weight", "joint.head.bias"];

struct Model {
    folder: PathBuf,
    config: Config,
    mel: LogMel,
    vocabulary: Vocabulary,
    splitter: Splitter,
    languages: Option<Vec<String>>,
}

pub(crate) fn open(folder: &Path) -> Result<Box<dyn Family>, Error> {
    let config = Config::read(folder, folder::CONFIG)?;
    let vocabulary = read_vocabulary(folder, &config)?;
    Ok(Box::new(Model {
        folder: folder.into(),
        mel: LogMel::new(config::read_features(folder, config.encoder_config.num_mel_bins)?),
        splitter: Splitter::read(folder)?,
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
        super::MAX_SECONDS as f64
    }

    fn depth(&self) -> usize {
        self.config.encoder_config.num_hidden_layers
    }

    fn parts(&self) -> fn(&str) -> Part {
        |name| match Part::block(name, "encoder.layers.") {
            Some(block) => block,
            None if ["ctc_head", "decoder.embedding", "joint.head"]
                .iter()
                .any(|own| name.starts_with(own)) =>
            {
                Part::Tokens
            }
            None if name.contains("coder_projector") => Part::Upper,
            None if name.starts_with("decoder") => Part::Plain,
            None => Part::Stem,
        }
    }

    fn tables(&self) -> Tables {
        Tables { names: &TABLES, first_new: self.config.vocab_size }
    }

    fn tokens(&self, text: &str) -> Result<Vec<u32>, String> {
        if text.is_empty() { Ok(Vec::new()) } else { self.splitter.split(text) }
    }

    fn misfit(&self, samples: usize, tokens: &[u32]) -> Option<String> {
        let (mel, sizes) = (self.mel.config(), &self.config.encoder_config);
        let (frames, most) = ((samples / mel.hop).div_ceil(sizes.subsampling_factor), max_frames(mel, sizes));
        match &self.config.head {
            _ if frames > most => Some(format!("the model hears up to {} s", super::MAX_SECONDS)),
            HeadConfig::Ctc { .. } => ctc::misfit(frames, tokens),
            HeadConfig::Tdt(tdt) => (frames * tdt.max_symbols_per_step <= tokens.len())
                .then(|| format!("it has {} tokens in {frames} frames", tokens.len())),
        }
    }

    fn student(&self, weights: Weights) -> Result<Box<dyn Student + '_>, otolith_nn::Error> {
        let (encoder, projection) = load_encoder(&weights, &self.config, self.mel.config())?;
        let head = match &self.config.head {
            HeadConfig::Ctc { blank } => Head::Ctc { blank: *blank },
            HeadConfig::Tdt(tdt) => {
                Head::Tdt(Box::new(Teacher::load(&weights, tdt, self.config.vocab_size)?))
            }
        };
        Ok(Box::new(Layers { mel: &self.mel, encoder, projection, head, device: weights.form().device() }))
    }

    fn recognizer(&self, weights: Weights) -> Result<Box<dyn Recognizer>, Error> {
        let layers = |mel| load_layers(&weights, &self.config, mel);
        Ok(Box::new(Parakeet::new(&self.folder, &self.config, weights.form().device(), layers)?))
    }

    fn revise(&self, revision: Option<&Revision>, folder: &Path) -> Result<Box<dyn Family>, Error> {
        hub::copy(&self.folder, folder, revision)?;
        let Some(Revision { characters: characters @ [_, ..], .. }) = revision else { return open(folder) };
        let (before, after) = (self.config.vocab_size, self.config.vocab_size + characters.len());
        hub::edit(folder, TOKENIZER, |file| {
            let added = file["added_tokens"].as_array()?.clone();
            let listed = file.pointer_mut("/model/vocab").filter(|listed| listed.is_object())?;
            // A tokenizer would renumber the blank to follow the new tokens, unless it is listed with them.
            for token in added.iter().filter(|token| token["id"].as_u64() < Some(before as u64)) {
                listed[token["content"].as_str()?] = token["id"].clone();
            }
            hub::list(listed, characters, before)
        })?;
        if let (HeadConfig::Tdt(tdt), true) = (&self.config.head, folder.join(GENERATION).exists()) {
            // That is how transformers keeps the durations' logits apart from the tokens'.
            hub::edit(folder, GENERATION, |file| {
                file["suppress_tokens"] = json!((after..after + tdt.durations.len()).collect::<Vec<_>>());
                Some(())
            })?;
        }
        open(folder)
    }
}

struct Layers<'a> {
    mel: &'a LogMel,
    encoder: Encoder,
    projection: Linear,
    head: Head,
    device: Device,
}

enum Head {
    Ctc { blank: u32 },
    Tdt(Box<Teacher>),
}

impl Student for Layers<'_> {
    fn loss(&self, lessons: &[Lesson], mask: Masking) -> Loss {
        let (mut clips, bins): (Vec<_>, _) = (
            lessons.iter().map(|lesson| features(self.mel, lesson.samples)).collect(),
            self.mel.config().bins,
        );
        clips.iter_mut().for_each(|clip| mask(clip, bins));
        self.head_loss(self.encoder.forward_clips(&clips, bins, &self.device), lessons)
    }

    fn taped_loss(&self, lessons: &[TapedLesson]) -> Loss {
        let clips: Vec<_> = lessons.iter().map(|lesson| taped_features(self.mel, lesson.samples)).collect();
        let lengths: Vec<_> = clips.iter().map(|clip| clip.dims()[0]).collect();
        self.head_loss(self.encoder.forward(Tensor::cat(clips, 0), &lengths), lessons)
    }
}

impl Layers<'_> {
    fn head_loss<S>(&self, (encoded, lengths): (Tensor<2>, Vec<usize>), lessons: &[Lesson<S>]) -> Loss {
        let encoded = self.projection.forward(encoded);
        let targets: Vec<_> = lessons.iter().map(|lesson| lesson.tokens.to_vec()).collect();
        match &self.head {
            Head::Ctc { blank } => ctc_loss(encoded, &lengths, &targets, *blank),
            Head::Tdt(teacher) => teacher.loss(encoded, &lengths, &targets),
        }
    }
}

/// The [`features`] of `[samples, 1]`, with a gradient.
fn taped_features(mel: &LogMel, samples: &Tensor<2>) -> Tensor<2> {
    let (mel, clip, bins) = (mel.clone(), HostMatrix::of(samples), mel.config().bins);
    HostMatrix::from_values(features(&mel, clip.values()), bins).made_from(samples, move |gradient| {
        let of_spectrogram = normalize_backward(&mel.compute(clip.values()), gradient.values(), bins);
        HostMatrix::from_values(mel.backward(clip.values(), &of_spectrogram), 1)
    })
}
