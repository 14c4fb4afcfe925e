//! The small files of a model in Hugging Face's layout.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use super::Revision;
use crate::FRONT_END_FILES;
use crate::folder::{self, CONFIG, Error, TOKENIZER};

pub(crate) const GENERATION: &str = "generation_config.json";

/// All that transformers or Otolith may read beside the weights. The last makes a folder a model.
const FILES: [&str; 14] = [
    "added_tokens.json",
    FRONT_END_FILES[0],
    FRONT_END_FILES[1],
    GENERATION,
    "merges.txt",
    "normalizer.json",
    "preprocessor_config.json",
    "processor_config.json",
    "special_tokens_map.json",
    TOKENIZER,
    "tokenizer_config.json",
    "tokens.json",
    "vocab.json",
    CONFIG,
];

/// The version of what fine-tuning adds to `config.json`, under `otolith`.
const FORMAT_VERSION: u32 = 1;

pub(super) fn read_all(folder: &Path) -> Result<Vec<(&'static str, Vec<u8>)>, Error> {
    let present = FILES.into_iter().filter(|name| folder.join(name).exists());
    present.map(|name| folder::read(folder, name, |bytes| Ok::<_, String>((name, bytes.to_vec())))).collect()
}

pub(crate) fn write(folder: &Path, name: &str, bytes: &[u8]) -> Result<(), Error> {
    std::fs::write(folder.join(name), bytes).map_err(unwritable(folder))
}

pub(super) fn remove(folder: &Path, names: &[&str]) -> Result<(), Error> {
    let mut present = names.iter().map(|name| folder.join(name)).filter(|path| path.exists());
    present.try_for_each(std::fs::remove_file).map_err(unwritable(folder))
}

pub(super) fn unwritable(folder: &Path) -> impl Fn(std::io::Error) -> Error {
    move |cause| {
        let problem = format!("cannot write temporary files here: {cause}; set TMPDIR to a folder with room");
        Error::Config { path: folder.into(), problem }
    }
}

/// Copies a model's small files, with what a revision changes in the `config.json` of every family.
pub(crate) fn copy(from: &Path, to: &Path, revision: Option<&Revision>) -> Result<(), Error> {
    read_all(from)?.iter().try_for_each(|(name, bytes)| write(to, name, bytes))?;
    let Some(Revision { characters, languages, .. }) = revision else { return Ok(()) };
    edit(to, CONFIG, |config| {
        config["vocab_size"] = json!(config["vocab_size"].as_u64()? + characters.len() as u64);
        config["otolith"] = json!({ "format_version": FORMAT_VERSION, "languages": languages });
        // A narrower type would round the updates away as transformers loads them.
        for key in ["dtype", "torch_dtype"] {
            config.get_mut(key).into_iter().for_each(|kind| *kind = json!("float32"));
        }
        Some(())
    })
}

/// Changes a JSON file. `change` gives `None` if the file is not as transformers writes it.
pub(crate) fn edit(
    folder: &Path,
    name: &str,
    change: impl FnOnce(&mut Value) -> Option<()>,
) -> Result<(), Error> {
    let mut file: Value = folder::read_json(folder, name)?;
    if !file.is_object() || change(&mut file).is_none() {
        let problem = "it is not laid out as transformers saves it; save the model with transformers".into();
        return Err(Error::Config { path: name.into(), problem });
    }
    write(folder, name, &crate::trained::json(&file))
}

/// Lists new tokens from an id on, in a map from text to ids.
pub(crate) fn list(vocabulary: &mut Value, characters: &[char], first: usize) -> Option<()> {
    let entries = characters.iter().zip(first..).map(|(character, id)| (character.to_string(), json!(id)));
    vocabulary.as_object_mut().map(|listed| listed.extend(entries))
}

/// The languages of a model: those that fine-tuning noted, or else what `guess` makes of the original.
pub(crate) fn languages(folder: &Path, guess: Option<&[&str]>) -> Result<Option<Vec<String>>, Error> {
    #[derive(Deserialize)]
    struct Config {
        otolith: Option<Noted>,
    }
    #[derive(Deserialize)]
    struct Noted {
        languages: Vec<String>,
    }
    Ok(match folder::read_json::<Config>(folder, CONFIG)?.otolith {
        Some(Noted { languages }) => Some(languages).filter(|known| !known.is_empty()),
        None => guess.map(|codes| codes.iter().map(|code| (*code).into()).collect()),
    })
}

/// Turns text into the tokens of a `tokenizer.json`.
pub(crate) struct Splitter(tokenizers::Tokenizer);

impl Splitter {
    pub fn read(folder: &Path) -> Result<Self, Error> {
        let parse = |json: &[u8]| {
            let mut file: serde_json::Map<_, _> = serde_json::from_slice(json)?;
            // Text is taken as it is, or the model could not learn a character that its normaliser replaces.
            file.insert("normalizer".into(), Value::Null);
            // Parakeet's digits are added tokens too, and as such each would end a word.
            if let Some(Value::Array(added)) = file.get_mut("added_tokens") {
                added.retain(|token| token["content"].as_str().is_none_or(|text| text.chars().count() > 1));
            }
            tokenizers::from_bytes(serde_json::to_vec(&file)?)
        };
        folder::read(folder, TOKENIZER, parse).map(Self)
    }

    /// It is text, even if it spells a control token.
    pub fn split(&self, text: &str) -> Result<Vec<u32>, String> {
        let options = tokenizers::EncodeOptions::no_specials();
        let text = text.replace("<|", "< |");
        let encodings = self.0.encode(text.as_str(), &options).wait().map_err(|error| error.to_string())?;
        Ok(encodings.iter().flat_map(|encoding| encoding.ids()).copied().collect())
    }
}
