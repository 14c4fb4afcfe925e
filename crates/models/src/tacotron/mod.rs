//! Tacotron 2: a voice that is trained here, with Griffin-Lim for its waveform.

mod config;
mod generator;
mod loss;
mod network;
mod spectrum;
mod symbols;

use std::path::Path;
use std::sync::Arc;

use otolith_audio::augment::change_tempo;
use otolith_audio::features::Vocoder;
use otolith_nn::{Form, HostMatrix, Init, Loader, Parameter, Parameters, Precision, Weights};
use otolith_text::pronunciation::Lexicon;

pub use self::config::{Config, MODEL_TYPE, Shape};
pub use self::generator::{Generated, Generator};
pub use self::loss::{Losses, Objective};
pub use self::network::{Network, Pair, Prediction, Script};
pub use self::spectrum::{Scale, trimmed};
pub use self::symbols::{Reader, Symbol};
use crate::folder::{self, CONFIG};
use crate::voice::{Delivery, Voice};
use crate::{Error, trained};

const LEXICON: &str = "lexicon.txt";
/// The tensor that has a row for each of the speakers.
const VOICEPRINTS: &str = "voiceprints";

/// All that makes up a Tacotron 2.
#[derive(Clone)]
pub struct Stored {
    /// Its settings, which have been checked.
    pub config: Config,
    /// There is one just where the settings say so.
    pub lexicon: Option<Arc<Lexicon>>,
    /// Its weights, its [`Scale`] and its speakers' voiceprints.
    pub parameters: Parameters,
}

impl Stored {
    /// Reads the output of training.
    pub fn read(path: &Path) -> Result<Self, Error> {
        if crate::piper::Piper::is_at(path) {
            let problem = "a Piper voice cannot be trained; choose a voice from the recipe tacotron2".into();
            return Err(Error::Config { path: path.into(), problem });
        }
        let config: Config = folder::read(path, CONFIG, trained::parse)?;
        let lexicon = || folder::read(path, LEXICON, |bytes| Lexicon::parse(&String::from_utf8_lossy(bytes)));
        let lexicon = config.has_lexicon.then(lexicon).transpose()?.map(Arc::new);
        Ok(Self { config, lexicon, parameters: Parameters::read(&path.join(trained::WEIGHTS))?.0 })
    }

    /// The names and contents of its files. Written in this order, they make a folder a model only at the end.
    pub fn files(&self) -> Vec<(&'static str, Vec<u8>)> {
        let lexicon = self.lexicon.iter().map(|lexicon| (LEXICON, lexicon.to_text().into_bytes()));
        let rest = [
            (trained::WEIGHTS, self.parameters.to_bytes(None)),
            (CONFIG, trained::config_file(&self.config)),
        ];
        lexicon.chain(rest).collect()
    }

    /// Turns text into its symbols.
    pub fn reader(&self) -> Reader<'_> {
        let Config { symbols, spells_numbers, .. } = &self.config;
        Reader { symbols, lexicon: self.lexicon.as_deref(), spells_numbers: *spells_numbers }
    }

    /// Turns features into its frames, and back.
    pub fn scale(&self) -> Result<Scale, otolith_nn::Error> {
        let form = Form::Trainable(Precision::F32);
        self.parameters.build(&form, |weights| Scale::load(weights, self.config.features.bins))
    }

    /// Keeps the `[speakers, 2 * bins]` voiceprints of the speakers that its settings name.
    pub fn store_voiceprints(&mut self, values: Vec<f32>) {
        let shape = [self.config.speakers.len(), 2 * self.config.features.bins];
        self.parameters.tensors.insert(VOICEPRINTS.into(), Parameter::new(&shape, values));
    }
}

/// A Tacotron 2, ready to speak.
pub struct Tacotron {
    stored: Stored,
    generator: Generator,
    scale: Scale,
    voiceprints: Option<HostMatrix>,
    vocoder: Vocoder,
}

impl Tacotron {
    /// Loads the output of training.
    pub fn load(loader: Loader) -> Result<Self, Error> {
        // Each step feeds on the last, so errors of rounding to eight bits would grow.
        let form = if let Form::Fused(Precision::Int8) = loader.form {
            &Form::Fused(Precision::F32)
        } else {
            loader.form
        };
        Ok(Self::new(Stored::read(loader.folder)?, form)?)
    }

    /// Builds its layers in a form.
    pub fn new(stored: Stored, form: &Form) -> Result<Self, otolith_nn::Error> {
        let Stored { config, parameters, .. } = &stored;
        let shape = [config.speakers.len(), 2 * config.features.bins];
        let voiceprints = |weights: Weights| weights.at(VOICEPRINTS).constant(&shape, Init::Constant(0.0));
        let voiceprints = (shape[0] > 0).then(|| parameters.build(form, voiceprints)).transpose()?;
        Ok(Self {
            generator: parameters.build(form, |weights| Generator::load(weights, config))?,
            scale: stored.scale()?,
            voiceprints: voiceprints.map(HostMatrix::new),
            vocoder: Vocoder::new(&config.features, config.sharpening),
            stored: Stored { parameters: Parameters::default(), ..stored },
        })
    }

    /// What writes its frames.
    pub fn generator(&self) -> &Generator {
        &self.generator
    }

    /// The sound of its frames, at a multiple of their pace.
    pub fn sound(&self, frames: &[f32], speed: f32, seed: u64) -> Vec<f32> {
        let features =
            change_tempo(&self.scale.features(frames), self.stored.config.features.bins, speed.into());
        self.vocoder.synthesize(&features, seed)
    }
}

impl Voice for Tacotron {
    fn sample_rate(&self) -> u32 {
        self.stored.config.features.rate
    }

    fn speakers(&self) -> Vec<String> {
        self.stored.config.speakers.clone()
    }

    fn longest_sentence(&self) -> usize {
        self.stored.config.longest_sentence
    }

    fn speak(&self, sentence: &str, delivery: &Delivery) -> Result<Vec<f32>, Error> {
        delivery.check(self.stored.config.speakers.len()).map_err(Error::Speech)?;
        let symbols = self.stored.reader().read(sentence).map_err(|letter| {
            Error::Speech(format!(
                "this voice has never read {letter:?}, which is in {sentence:?}; write it in the voice's own letters"
            ))
        })?;
        if symbols.len() == 1 {
            return Ok(Vec::new());
        }
        let voiceprint = self.voiceprints.as_ref().map_or(&[][..], |all| all.row(delivery.speaker));
        let generated = self.generator.generate(&[Script { symbols: &symbols, voiceprint }], delivery.seed);
        Ok(self.sound(&generated[0].frames, delivery.speed, delivery.seed))
    }
}
