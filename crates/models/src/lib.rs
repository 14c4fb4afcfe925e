//! Speech recognition models and their importers.

mod folder;
mod parakeet;

use otolith_nn::Loader;
use otolith_text::Word;

pub use folder::Error;
pub use parakeet::Parakeet;

/// A model that turns short clips into timed words. Longer audio is the caller's to cut.
pub trait Recognizer: Send + Sync {
    /// The sample rate of the clips.
    fn rate(&self) -> u32;

    /// The most samples that a clip may have.
    fn max_samples(&self) -> usize;

    /// The codes of the languages that it knows, or `None` if its files do not tell.
    fn languages(&self) -> Option<&[&str]>;

    /// The words of each clip, timed from its start. A clip's result does not depend on the others.
    fn recognize(&self, clips: &[&[f32]]) -> Vec<Vec<Word>>;
}

/// Whether a Hugging Face `model_type` is one that can be loaded.
pub fn is_supported(model_type: &str) -> bool {
    parakeet::MODEL_TYPES.contains(&model_type)
}

/// Loads the model in a folder of Hugging Face's layout.
pub fn load(loader: Loader) -> Result<Box<dyn Recognizer>, Error> {
    #[derive(serde::Deserialize)]
    struct Kind {
        model_type: String,
    }
    let Kind { model_type } = folder::read_json(loader.folder, folder::CONFIG)?;
    if !is_supported(&model_type) {
        let problem = format!(
            "model_type is {model_type:?}; choose a model of type {}",
            parakeet::MODEL_TYPES.join(" or ")
        );
        return Err(Error::Config { path: loader.folder.join(folder::CONFIG), problem });
    }
    Ok(Box::new(Parakeet::load(loader)?))
}
