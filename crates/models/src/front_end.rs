//! An array's front end that was trained through a pretrained recogniser, and lies beside its files.

use std::path::Path;
use std::sync::Arc;

use otolith_array::FrontEnd;
use otolith_nn::{Form, Parameters};

use crate::hybrid::array::{ArrayConfig, ArrayNetwork};
use crate::{Error, Heard, Recognizer, Task, folder, trained};

/// The names of its weights and its settings. The last makes a folder have a front end.
pub const FRONT_END_FILES: [&str; 2] = ["front_end.safetensors", "front_end.json"];

/// All that makes up such a front end.
#[derive(Clone, Debug)]
pub struct StoredFrontEnd {
    /// Its settings.
    pub config: ArrayConfig,
    /// Its weights, under the names that they have in a hybrid model.
    pub parameters: Parameters,
}

impl trained::Settings for ArrayConfig {
    const MODEL_TYPE: &str = "otolith-front-end";
    const KIND: &str = "a front end that otolith trained";

    /// What suits depends on the recogniser's rate.
    fn problem(&self) -> Result<(), String> {
        Ok(())
    }
}

impl StoredFrontEnd {
    /// The front end in the folder of a recogniser that listens at this rate, if there is one.
    pub fn read(path: &Path, rate: u32) -> Result<Option<Self>, Error> {
        let [weights, settings] = FRONT_END_FILES;
        if !FRONT_END_FILES.iter().any(|name| path.join(name).exists()) {
            return Ok(None);
        }
        let config = folder::read(path, settings, |bytes| {
            trained::parse(bytes).and_then(|config: ArrayConfig| config.check_at(rate).map(|()| config))
        })?;
        Ok(Some(Self { config, parameters: Parameters::read(&path.join(weights))?.0 }))
    }

    /// The names and contents of its files.
    pub fn files(&self) -> [(&'static str, Vec<u8>); 2] {
        let [weights, settings] = FRONT_END_FILES;
        [(weights, self.parameters.to_bytes(None)), (settings, trained::config_file(&self.config))]
    }

    /// Its layers, for inference.
    pub fn build(&self, form: &Form, rate: u32) -> Result<ArrayNetwork, otolith_nn::Error> {
        self.parameters.build(form, |weights| ArrayNetwork::load(weights, &self.config, rate))
    }
}

/// A recogniser, with any front end that its folder has.
pub(crate) fn attach(
    recognizer: Box<dyn Recognizer>,
    path: &Path,
    form: &Form,
) -> Result<Box<dyn Recognizer>, Error> {
    let Some(stored) = StoredFrontEnd::read(path, recognizer.rate())? else { return Ok(recognizer) };
    Ok(Box::new(Fronted { front_end: Arc::new(stored.build(form, recognizer.rate())?), recognizer }))
}

struct Fronted {
    front_end: Arc<ArrayNetwork>,
    recognizer: Box<dyn Recognizer>,
}

#[deny(clippy::missing_trait_methods, reason = "a default would hide what the recogniser says")]
impl Recognizer for Fronted {
    fn front_end(&self) -> Option<Arc<dyn FrontEnd>> {
        Some(self.front_end.clone())
    }

    fn rate(&self) -> u32 {
        self.recognizer.rate()
    }

    fn pads_clips(&self) -> bool {
        self.recognizer.pads_clips()
    }

    fn knows_only_its_corpus(&self) -> bool {
        self.recognizer.knows_only_its_corpus()
    }

    fn longest_utterance(&self) -> Option<f64> {
        self.recognizer.longest_utterance()
    }

    fn heeds_languages(&self) -> bool {
        self.recognizer.heeds_languages()
    }

    fn talkers(&self) -> usize {
        self.recognizer.talkers()
    }

    fn keep_encodings(&mut self) {
        self.recognizer.keep_encodings();
    }

    fn check(&self, task: &Task) -> Result<(), String> {
        self.recognizer.check(task)
    }

    fn caveat(&self, task: &Task) -> Option<String> {
        self.recognizer.caveat(task)
    }

    fn recognize(&self, clips: &[&[f32]], task: &Task) -> Vec<Heard> {
        self.recognizer.recognize(clips, task)
    }
}
