//! What every synthesiser offers: one sentence in, its samples out.

use std::ops::RangeInclusive;
use std::path::Path;

use otolith_nn::Loader;

use crate::folder::{self, Error};
use crate::piper::Piper;
use crate::tacotron;

/// Beyond these, speech is no longer understood.
const SPEEDS: RangeInclusive<f32> = 0.25..=4.0;

/// Takes the next samples of a sentence.
pub type Sink<'a> = &'a mut (dyn FnMut(&[f32]) + Send);

/// How a sentence is to be spoken.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Delivery {
    /// A multiple of the voice's own pace: 2 takes half as long.
    pub speed: f32,
    /// An index into the voice's [speakers](Voice::speakers), or 0 if it has none.
    pub speaker: usize,
    /// The same seed gives the same samples.
    pub seed: u64,
}

impl Default for Delivery {
    fn default() -> Self {
        Self { speed: 1.0, speaker: 0, seed: 0 }
    }
}

impl Delivery {
    /// Why a voice of so many speakers cannot speak like this.
    pub fn check(&self, speakers: usize) -> Result<(), String> {
        let range = format!("from {} to {}", SPEEDS.start(), SPEEDS.end());
        folder::require(SPEEDS.contains(&self.speed), "the speed", self.speed, &range)?;
        folder::require(
            self.speaker < speakers.max(1),
            "the speaker",
            self.speaker,
            &format!("below {speakers}"),
        )
    }
}

/// A model that turns a sentence into speech. Longer text is the caller's to cut.
pub trait Voice: Send + Sync {
    /// The sample rate of its speech.
    fn sample_rate(&self) -> u32;

    /// The names of its speakers. Empty if it has only one.
    fn speakers(&self) -> Vec<String>;

    /// The one who speaks unless another is chosen.
    fn default_speaker(&self) -> usize {
        0
    }

    /// The most characters that it should be given at once.
    fn longest_sentence(&self) -> usize {
        300
    }

    /// Speaks a sentence as mono samples within ±1, or as none if it holds nothing to pronounce. Several
    /// threads may call it at once, and the result depends only on the arguments.
    fn speak(&self, sentence: &str, delivery: &Delivery) -> Result<Vec<f32>, Error>;

    /// [`Self::speak`], which passes on the samples as they are ready.
    fn stream(&self, sentence: &str, delivery: &Delivery, sink: Sink) -> Result<(), Error> {
        self.speak(sentence, delivery).map(|samples| sink(&samples))
    }
}

type Load = fn(Loader) -> Result<Box<dyn Voice>, Error>;

/// Each `model_type` of a `config.json` that is a voice, and how it is loaded.
const ARCHITECTURES: &[(&str, Load)] =
    &[(tacotron::MODEL_TYPE, |loader| Ok(Box::new(tacotron::Tacotron::load(loader)?)))];

/// Whether `path` is a voice: Piper's `.onnx` file or its folder, or a folder from training.
pub fn is_voice(path: &Path) -> bool {
    let is_known = |model_type: String| ARCHITECTURES.iter().any(|(name, _)| *name == model_type);
    folder::model_type(path).map_or_else(|_| Piper::is_at(path), is_known)
}

/// Loads a voice.
pub fn load_voice(loader: Loader) -> Result<Box<dyn Voice>, Error> {
    if Piper::is_at(loader.folder) {
        return Ok(Box::new(Piper::load(loader)?));
    }
    let model_type = folder::model_type(loader.folder)?;
    let Some((_, load)) = ARCHITECTURES.iter().find(|(name, _)| *name == model_type) else {
        let problem =
            format!("model_type is {model_type:?}, which is not a voice; choose a model that speaks");
        return Err(Error::Config { path: loader.folder.join(folder::CONFIG), problem });
    };
    load(loader)
}
