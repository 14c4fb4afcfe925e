//! What a model's name refers to.

use std::path::{Path, PathBuf};

use otolith_models::espnet::is_espnet;
use otolith_models::is_voice;

use super::Error;
use super::piper::PiperVoice;
use crate::speak::DEFAULT_VOICE;

/// A short name for a model on the Hugging Face hub.
#[derive(Debug, PartialEq, Eq)]
pub struct Alias {
    /// The short name.
    pub name: &'static str,
    /// The Hugging Face id, or the Piper voice, that it stands for.
    pub id: &'static str,
    /// What the model is for, in a few words.
    pub summary: &'static str,
}

/// Every alias.
pub const ALIASES: &[Alias] = &[
    Alias {
        name: "parakeet",
        id: "nvidia/parakeet-tdt-0.6b-v3",
        summary: "25 European languages, punctuated",
    },
    Alias { name: "parakeet-ctc", id: "nvidia/parakeet-ctc-0.6b", summary: "English, lower case" },
    Alias { name: "whisper-tiny", id: "openai/whisper-tiny", summary: "99 languages; the smallest" },
    Alias { name: "whisper-base", id: "openai/whisper-base", summary: "99 languages" },
    Alias { name: "whisper-small", id: "openai/whisper-small", summary: "99 languages; translates" },
    Alias {
        name: "whisper-turbo",
        id: "openai/whisper-large-v3-turbo",
        summary: "100 languages; the most accurate",
    },
    Alias { name: "wav2vec2", id: "facebook/wav2vec2-base-960h", summary: "English, upper case" },
    Alias { name: "piper", id: DEFAULT_VOICE, summary: "a voice: US English" },
];

pub(super) fn alias_of(id: &str) -> Option<&'static Alias> {
    ALIASES.iter().find(|alias| alias.id == id)
}

pub(super) enum Name {
    /// A folder, ESPnet's zip of one, or Piper's `.onnx` file.
    Folder(PathBuf),
    Repo(RepoId),
    Piper(PiperVoice),
}

impl Name {
    /// An alias wins over a folder of the same name, and a folder over a Hugging Face id.
    pub fn parse(model: &str) -> Result<Self, Error> {
        let (path, unknown) = (Path::new(model), || Error::UnknownModel { model: model.into() });
        let id = match ALIASES.iter().find(|alias| alias.name == model) {
            Some(alias) => alias.id,
            None if path.is_dir() || is_espnet(path) || is_voice(path) => {
                return Ok(Self::Folder(path.into()));
            }
            None if path.is_file() => return Err(unknown()),
            None => model,
        };
        RepoId::parse(id)
            .map(Self::Repo)
            .or_else(|| PiperVoice::parse(id).map(Self::Piper))
            .ok_or_else(unknown)
    }
}

/// `owner/name`, checked so that it is safe in a path and in a URL.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct RepoId(String);

impl RepoId {
    pub fn parse(id: &str) -> Option<Self> {
        let (owner, name) = id.split_once('/')?;
        (is_plain(owner) && is_plain(name) && !id.contains("--")).then(|| Self(id.into()))
    }

    pub fn from_folder_name(folder: &str) -> Option<Self> {
        Self::parse(&folder.strip_prefix("models--")?.replace("--", "/"))
    }

    pub fn folder_name(&self) -> String {
        format!("models--{}", self.0.replace('/', "--"))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Whether `name` is one ordinary component of a path or URL.
pub(super) fn is_plain(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}
