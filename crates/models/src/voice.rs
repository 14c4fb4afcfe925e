//! What every synthesiser offers: one sentence in, its samples out.

use otolith_nn::Loader;

use crate::folder::{self, Error};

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

/// A model that turns a sentence into speech. Longer text is the caller's to cut.
pub trait Voice: Send + Sync {
    /// The sample rate of its speech.
    fn sample_rate(&self) -> u32;

    /// The names of its speakers. Empty if it has only one.
    fn speakers(&self) -> Vec<String>;

    /// The most characters that it should be given at once.
    fn longest_sentence(&self) -> usize {
        300
    }

    /// Speaks a sentence as mono samples within ±1, or as none if it holds nothing to pronounce. Several
    /// threads may call it at once, and the result depends only on the arguments.
    fn speak(&self, sentence: &str, delivery: &Delivery) -> Result<Vec<f32>, Error>;
}

type Load = fn(Loader) -> Result<Box<dyn Voice>, Error>;

/// Each `model_type` of a `config.json` that is a voice, and how it is loaded.
const ARCHITECTURES: &[(&str, Load)] = &[];

/// Whether a `model_type` is that of a voice.
pub fn is_voice_type(model_type: &str) -> bool {
    ARCHITECTURES.iter().any(|(name, _)| *name == model_type)
}

/// Loads a voice.
pub fn load_voice(loader: Loader) -> Result<Box<dyn Voice>, Error> {
    let model_type = folder::model_type(loader.folder)?;
    let Some((_, load)) = ARCHITECTURES.iter().find(|(name, _)| *name == model_type) else {
        let problem =
            format!("model_type is {model_type:?}, which is not a voice; choose a model that speaks");
        return Err(Error::Config { path: loader.folder.join(folder::CONFIG), problem });
    };
    load(loader)
}
