//! Speaker embeddings: vectors that lie close together for clips of one voice.

mod pooling;
mod resemblyzer;

use otolith_nn::Loader;

pub use self::pooling::to_unit_length;
pub(crate) use self::pooling::{at_standard_level, pool};
pub use self::resemblyzer::Resemblyzer;
use crate::folder::{self, Error};
use crate::{espnet, parakeet, wav2vec2, whisper};

/// The voice in one clip.
#[derive(Clone, Debug, PartialEq)]
pub struct Embedding {
    /// `[width]`
    pub vector: Vec<f32>,
    /// `[steps, width]`: how the vector moves from each syllable to the next. These are the directions
    /// that follow the words and not the speaker. An encoder that was trained on speakers gives none.
    pub variations: Vec<f32>,
    /// How much speech it rests on.
    pub seconds: f32,
}

/// Turns clips of one speaker, of 0.25 to 30 s, into embeddings. A clip's level does not matter.
pub trait SpeakerEncoder: Send + Sync {
    /// The sample rate of the clips.
    fn rate(&self) -> u32;

    /// Embeds a clip.
    fn embed(&self, clip: &[f32]) -> Embedding;
}

/// Loads the early layers of a pretrained recogniser, which still carry the voice.
pub fn early_layers(loader: Loader) -> Result<Box<dyn SpeakerEncoder>, Error> {
    // These are few, and the cache is for the whole recogniser.
    let loader = Loader { cache: None, on_packing: &|| {}, ..loader };
    let model_type = (!espnet::is_espnet(loader.folder)).then(|| folder::model_type(loader.folder));
    match model_type.transpose()?.as_deref() {
        Some("whisper") => Ok(Box::new(whisper::Stem::for_voices(loader)?)),
        Some("parakeet_tdt" | "parakeet_ctc") => Ok(Box::new(parakeet::Voices::load(loader)?)),
        Some("wav2vec2") => Ok(Box::new(wav2vec2::Voices::load(loader)?)),
        _ => Err(Error::Config {
            path: loader.folder.into(),
            problem: "a model of one corpus cannot tell other voices apart; as the speaker model, choose a \
                      Whisper, Parakeet or wav2vec2 model, or Resemblyzer's folder"
                .into(),
        }),
    }
}
