//! The files that every model trained here has.

use std::path::Path;

use otolith_nn::Parameters;
use otolith_text::tokenizer::Tokenizer;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::folder::{self, CONFIG, Error};

const FORMAT_VERSION: u32 = 1;
const TOKENS: &str = "tokens.json";
pub(crate) const WEIGHTS: &str = "model.safetensors";

/// The settings of one kind of model.
pub(crate) trait Settings: Serialize + DeserializeOwned {
    /// The `model_type` in `config.json`.
    const MODEL_TYPE: &str;
    /// What to choose in place of a model of another type.
    const KIND: &str;

    fn problem(&self) -> Result<(), String>;
}

#[derive(Serialize, Deserialize)]
struct ConfigFile<M> {
    model_type: String,
    format_version: u32,
    model: M,
}

pub(crate) fn read<S: Settings>(path: &Path) -> Result<(S, Tokenizer, Parameters), Error> {
    let settings = folder::read(path, CONFIG, parse)?;
    Ok((settings, folder::read_json(path, TOKENS)?, Parameters::read(&path.join(WEIGHTS))?.0))
}

/// Their names and contents. Written in this order, they make a folder a model only at the end.
pub(crate) fn files<S: Settings>(
    model: &S,
    tokenizer: &Tokenizer,
    parameters: &Parameters,
) -> [(&'static str, Vec<u8>); 3] {
    let [tokens, config] = small_files(model, tokenizer);
    [(WEIGHTS, parameters.to_bytes(None)), tokens, config]
}

/// Those beside the weights.
pub(crate) fn small_files<S: Settings>(model: &S, tokenizer: &Tokenizer) -> [(&'static str, Vec<u8>); 2] {
    [(TOKENS, json(tokenizer)), (CONFIG, config_file(model))]
}

pub(crate) fn config_file<S: Settings>(model: &S) -> Vec<u8> {
    json(&ConfigFile { model_type: S::MODEL_TYPE.into(), format_version: FORMAT_VERSION, model })
}

pub(crate) fn json(value: &impl Serialize) -> Vec<u8> {
    (serde_json::to_string_pretty(value).expect("plain data") + "\n").into_bytes()
}

pub(crate) fn parse<S: Settings>(bytes: &[u8]) -> Result<S, String> {
    let file: serde_json::Value = serde_json::from_slice(bytes).map_err(|error| error.to_string())?;
    let (kind, version) = (&file["model_type"], &file["format_version"]);
    if kind != S::MODEL_TYPE {
        return Err(format!("model_type is {kind}; choose {}", S::KIND));
    }
    if version != FORMAT_VERSION {
        return Err(format!(
            "format_version is {version}, but this otolith reads {FORMAT_VERSION}; upgrade it"
        ));
    }
    let ConfigFile::<S> { model, .. } = serde_json::from_slice(bytes).map_err(|error| error.to_string())?;
    model.problem().map(|()| model)
}
