//! Speech recognition models and their importers.

pub mod aligning;
mod batch;
mod crosscheck;
mod ctc;
pub mod espnet;
mod folder;
mod front_end;
mod guide;
pub mod hmm;
pub mod hybrid;
pub mod lm;
mod memo;
mod parakeet;
mod piper;
mod recognizer;
pub mod speaker;
pub mod tacotron;
mod trained;
pub mod tuning;
mod voice;
mod wav2vec2;
mod whisper;

use otolith_nn::Loader;

pub use folder::Error;
pub use front_end::{FRONT_END_FILES, StoredFrontEnd};
pub use guide::Guidance;
pub use hybrid::Hybrid;
pub use lm::NeuralLm;
pub use parakeet::{PARAKEET_LANGUAGES, Parakeet};
pub use piper::Piper;
pub use recognizer::{Alternative, Heard, Recognizer, Search, Share, Task};
pub use voice::{Delivery, Sink, Voice, is_voice, load_voice};
pub use wav2vec2::Wav2Vec2;
pub use whisper::{Decoded, Identity, LanguageIdentifier, Whisper};

type Load = fn(Loader) -> Result<Box<dyn Recognizer>, Error>;

/// Each `model_type` of a `config.json`, and how it is loaded.
const ARCHITECTURES: [(&str, Load); 6] = [
    (hybrid::MODEL_TYPE, |loader| Ok(Box::new(Hybrid::load(loader)?))),
    (hmm::MODEL_TYPE, |loader| Ok(Box::new(hmm::Hmm::load(loader)?))),
    ("parakeet_tdt", |loader| Ok(Box::new(Parakeet::load(loader)?))),
    ("parakeet_ctc", |loader| Ok(Box::new(Parakeet::load(loader)?))),
    ("whisper", |loader| Ok(Box::new(Whisper::load(loader)?))),
    ("wav2vec2", |loader| Ok(Box::new(Wav2Vec2::load(loader)?))),
];

/// Whether a Hugging Face `model_type` is one that can be loaded.
pub fn is_supported(model_type: &str) -> bool {
    ARCHITECTURES.iter().any(|(name, _)| *name == model_type)
}

/// Loads a model of Hugging Face's layout, of ESPnet's, or from training.
pub fn load(loader: Loader) -> Result<Box<dyn Recognizer>, Error> {
    if espnet::is_espnet(loader.folder) {
        return Ok(Box::new(Hybrid::load(loader)?));
    }
    let model_type = folder::model_type(loader.folder)?;
    let found = ARCHITECTURES.iter().find(|(name, _)| *name == model_type);
    let recognizer = found.ok_or_else(|| unknown_type(loader.folder, &model_type))?.1(loader)?;
    front_end::attach(recognizer, loader.folder, loader.form)
}

/// Whether a folder holds a recogniser in Hugging Face's layout, rather than one that was trained here, or none.
pub fn is_pretrained(path: &std::path::Path) -> bool {
    let is_own = |kind: &str| [hybrid::MODEL_TYPE, hmm::MODEL_TYPE].contains(&kind);
    folder::model_type(path).is_ok_and(|kind| !is_own(&kind) && is_supported(&kind))
}

fn unknown_type(folder: &std::path::Path, model_type: &str) -> Error {
    let known = ARCHITECTURES.map(|(name, _)| name).join(", ");
    let problem = format!("model_type is {model_type:?}; choose a model of one of these types: {known}");
    Error::Config { path: folder.join(folder::CONFIG), problem }
}
