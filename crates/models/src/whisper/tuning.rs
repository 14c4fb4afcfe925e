//! Whisper, trained further with cross-entropy.
//!
//! A window costs the encoder the same however little of it is speech, so utterances of one language share
//! it, as sentences did when the model was first trained.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use burn::prelude::*;
use otolith_nn::{HostMatrix, Loss, Weights, cross_entropy, pick_rows, starts};
use otolith_text::vocabulary::Vocabulary;
use serde_json::json;

use super::config::{Config, Controls};
use super::network::{Network, WINDOW_FRAMES};
use super::stem::{FRAME, HOP, RATE};
use super::{Whisper, read_vocabulary};
use crate::Recognizer;
use crate::folder::{self, Checked, Error};
use crate::tuning::hub::{self, GENERATION, Splitter};
use crate::tuning::{Family, Lesson, Masking, Part, Revision, Student, Tables, TapedLesson};

/// The samples of silence between two utterances in a window.
const PAUSE: usize = 10 * FRAME;
/// The most control tokens that a text follows.
const OPENING: usize = 4;

struct Model {
    folder: PathBuf,
    config: Config,
    controls: Controls,
    vocabulary: Vocabulary,
    splitter: Splitter,
}

pub(crate) fn open(folder: &Path) -> Result<Box<dyn Family>, Error> {
    let config = Config::read(folder, folder::CONFIG)?;
    let controls = Controls::read(folder, &config)?;
    let (vocabulary, splitter) = (read_vocabulary(folder, &controls)?, Splitter::read(folder)?);
    Ok(Box::new(Model { folder: folder.into(), config, controls, vocabulary, splitter }))
}

impl Family for Model {
    fn vocabulary(&self) -> &Vocabulary {
        &self.vocabulary
    }

    fn languages(&self) -> Option<Vec<String>> {
        None
    }

    fn told_languages(&self) -> Vec<String> {
        self.controls.languages.iter().map(|(code, _)| code.to_string()).collect()
    }

    fn pads_clips(&self) -> bool {
        true
    }

    fn longest_seconds(&self) -> f64 {
        (WINDOW_FRAMES * FRAME) as f64 / f64::from(RATE)
    }

    fn depth(&self) -> usize {
        self.config.encoder_layers
    }

    fn parts(&self) -> fn(&str) -> Part {
        |name| match Part::block(name, "model.encoder.layers.") {
            Some(block) => block,
            None if name.starts_with("model.decoder.layers") => Part::Upper,
            None if name.starts_with("model.encoder") && !name.contains("layer_norm") => Part::Stem,
            None => Part::Plain,
        }
    }

    /// Its tokens spell every byte.
    fn can_grow(&self) -> bool {
        false
    }

    fn tables(&self) -> Tables {
        Tables { names: &[], first_new: self.config.vocab_size }
    }

    fn tokens(&self, text: &str) -> Result<Vec<u32>, String> {
        if text.is_empty() { Ok(Vec::new()) } else { self.splitter.split(&format!(" {text}")) }
    }

    fn misfit(&self, samples: usize, tokens: &[u32]) -> Option<String> {
        let most = self.config.max_target_positions - OPENING;
        if samples > WINDOW_FRAMES * FRAME {
            return Some("the model hears up to 30 s; cut it into segments".into());
        }
        (tokens.len() > most).then(|| {
            format!("it has {} tokens, and the model writes up to {most}; cut it into segments", tokens.len())
        })
    }

    fn student(&self, weights: Weights) -> Result<Box<dyn Student + '_>, otolith_nn::Error> {
        Ok(Box::new(Layers { model: self, network: Network::build(weights, &self.config)? }))
    }

    fn recognizer(&self, weights: Weights) -> Result<Box<dyn Recognizer>, Error> {
        Ok(Box::new(Whisper::new(&self.folder, |config| Ok(Network::build(weights, config)?))?))
    }

    fn revise(&self, revision: Option<&Revision>, folder: &Path) -> Result<Box<dyn Family>, Error> {
        hub::copy(&self.folder, folder, revision)?;
        let Some(Revision { renamed, texts, .. }) = revision else { return open(folder) };
        if !folder.join(GENERATION).exists() {
            hub::write(folder, GENERATION, b"{}")?;
        }
        let taught: HashSet<_> =
            texts.iter().flat_map(|text| self.tokens(text).unwrap_or_default()).collect();
        let names = self.controls.languages.iter().map(|(code, token)| {
            let name = renamed.iter().find(|(old, _)| **old == **code).map_or(&**code, |(_, new)| new);
            (format!("<|{name}|>"), json!(token))
        });
        hub::edit(folder, GENERATION, |file| {
            file["suppress_tokens"] =
                self.controls.suppressed.iter().copied().filter(|own| !taught.contains(own)).collect();
            if !renamed.is_empty() {
                file["lang_to_id"] = names.collect();
            }
            Some(())
        })?;
        open(folder)
    }
}

/// Utterances that are heard as one clip.
struct Window<'a> {
    language: Option<&'a str>,
    is_open: bool,
    samples: Vec<f32>,
    tokens: Vec<u32>,
    /// The number of each lesson, and its samples.
    spans: Vec<(usize, std::ops::Range<usize>)>,
}

impl Model {
    /// Puts each lesson into the first window that has room for it.
    fn windows<'a>(&self, lessons: &[Lesson<'a>]) -> Vec<Window<'a>> {
        let mut windows = Vec::<Window>::new();
        for (number, &Lesson { samples, tokens, language, may_join }) in lessons.iter().enumerate() {
            let has_room = |window: &&mut Window| {
                let joined = [&window.tokens, tokens].concat();
                may_join
                    && window.is_open
                    && window.language == language
                    && self.misfit(window.samples.len() + PAUSE + samples.len(), &joined).is_none()
            };
            let Some(window) = windows.iter_mut().find(has_room) else {
                let spans = vec![(number, 0..samples.len())];
                windows.push(Window {
                    language,
                    is_open: may_join,
                    samples: samples.into(),
                    tokens: tokens.into(),
                    spans,
                });
                continue;
            };
            let start = window.samples.len() + PAUSE;
            window.samples.resize(start, 0.0);
            window.samples.extend(samples);
            window.tokens.extend(tokens);
            window.spans.push((number, start..window.samples.len()));
        }
        windows
    }
}

struct Layers<'a> {
    model: &'a Model,
    network: Network,
}

impl Student for Layers<'_> {
    fn loss(&self, lessons: &[Lesson], mask: Masking) -> Loss {
        let (windows, stem) = (self.model.windows(lessons), &self.network.stem);
        let features = windows.iter().map(|Window { samples, spans, .. }| {
            let mut features = stem.features(samples, WINDOW_FRAMES);
            let bins = features.columns();
            for (_, span) in spans {
                mask(&mut features.values_mut()[span.start / HOP * bins..span.end / HOP * bins], bins);
            }
            features.to_device(&stem.device)
        });
        self.window_loss(features, &windows)
    }

    fn taped_loss(&self, lessons: &[TapedLesson]) -> Loss {
        let clips: Vec<_> = lessons.iter().map(|lesson| HostMatrix::of(lesson.samples)).collect();
        let plain = lessons.iter().zip(&clips).map(|(&Lesson { tokens, language, may_join, .. }, clip)| {
            Lesson { samples: clip.values(), tokens, language, may_join }
        });
        let windows = self.model.windows(&plain.collect::<Vec<_>>());
        let features = windows.iter().map(|Window { spans, .. }| {
            let parts = spans.iter().map(|(number, _)| lessons[*number].samples.clone());
            let parts = parts.flat_map(|samples| [Tensor::zeros([PAUSE, 1], &samples.device()), samples]);
            self.network.stem.taped_features(&Tensor::cat(parts.skip(1).collect(), 0), WINDOW_FRAMES)
        });
        self.window_loss(features, &windows)
    }
}

impl Layers<'_> {
    fn window_loss(&self, features: impl Iterator<Item = Tensor<2>>, windows: &[Window]) -> Loss {
        let (controls, network) = (&self.model.controls, &self.network);
        let (encoded, frames) = network.encode(features);
        // The model learns the language and the text. The other control tokens are always given.
        let (mut inputs, mut lessons) = (Vec::new(), Vec::new());
        for Window { language, tokens, .. } in windows {
            let language = controls
                .languages
                .iter()
                .find(|(code, _)| Some(&**code) == *language)
                .map(|(_, token)| *token);
            let opening = controls.opening(language, false);
            let text = (opening.len() - 1..).zip(tokens.iter().copied().chain([controls.end]));
            lessons.push(language.map(|token| (0, token)).into_iter().chain(text).collect::<Vec<_>>());
            inputs.push([&opening[..], tokens].concat());
        }
        let lengths: Vec<_> = inputs.iter().map(Vec::len).collect();
        let taught = starts(&lengths)
            .zip(lessons)
            .flat_map(|(start, own)| own.into_iter().map(move |(row, token)| (start + row, token)));
        let (rows, targets): (Vec<_>, Vec<_>) = taught.unzip();
        let hidden = network.decoder.hidden(&inputs, Some((encoded, &frames)));
        cross_entropy(network.decoder.logits(pick_rows(hidden, rows)), &targets, 0.0)
    }
}
