use std::io;
use std::path::{Path, PathBuf};

use super::ALIASES;

const VOICES: &str = "give a Piper voice's name (such as en_US-ljspeech-medium), its .onnx file with the \
                      .onnx.json beside it, or the folder of a voice from `otolith train`";

/// Why a model could not be found, downloaded or removed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error(
        "no model is called '{model}'; give an alias ({}), a Hugging Face id (owner/name), a folder \
         or a zip that ESPnet packed",
        ALIASES.iter().map(|alias| alias.name).collect::<Vec<_>>().join(", ")
    )]
    UnknownModel { model: String },

    #[error("{model} is a voice, which speaks but does not listen; use it with `otolith speak --model`")]
    IsVoice { model: String },

    #[error("{model} is a recogniser, which listens but does not speak; {VOICES}")]
    IsRecognizer { model: String },

    #[error("{model} is not a voice; {VOICES}")]
    NotVoice { model: String },

    #[error(
        "the hub does not offer the Piper voice {model}; check its name and letter case at \
         https://huggingface.co/rhasspy/piper-voices"
    )]
    NoSuchVoice { model: String },

    #[error("{model} is a '{model_type}' model, which Otolith cannot run; see `otolith models list`")]
    Unsupported { model: String, model_type: String },

    #[error(
        "{model} has no {file}; a model needs config.json, safetensors weights and tokenizer.json, \
         as transformers' save_pretrained writes them"
    )]
    MissingFile { model: String, file: String },

    #[error("{}: {reason}; replace the file, or remove the model and pull it again", path.display())]
    Malformed { path: PathBuf, reason: String },

    #[error(
        "{model} is not a folder, and {endpoint} does not offer it (HTTP {status}); check the name, and \
         for a private or gated model set HF_TOKEN"
    )]
    Unavailable { model: String, endpoint: String, status: u16 },

    #[error("cannot download {model} while HF_HUB_OFFLINE is set; unset it, or give a model folder")]
    Offline { model: String },

    #[error("cannot download {url}: {reason}; check the connection and run again to resume")]
    Network { url: String, reason: String },

    #[error("{url} arrived damaged (checksum {actual}, not {expected}) and was discarded; run again")]
    Damaged { url: String, expected: String, actual: String },

    #[error("{} is a folder, so there is nothing to download; give an alias or a Hugging Face id", folder.display())]
    NotOnHub { folder: PathBuf },

    #[error("nothing is cached for {model}; see `otolith models list`")]
    NotCached { model: String },

    #[error("there is no home folder to keep models in; set HF_HOME")]
    NoCache,

    #[error("cannot use {}: {cause}; HF_HOME and OTOLITH_CACHE move the caches", path.display())]
    Io { path: PathBuf, cause: io::Error },
}

impl Error {
    /// Whether the call itself was wrong, so that repeating it cannot help.
    pub fn is_usage(&self) -> bool {
        matches!(
            self,
            Self::UnknownModel { .. }
                | Self::NotOnHub { .. }
                | Self::IsVoice { .. }
                | Self::IsRecognizer { .. }
                | Self::NotVoice { .. }
        )
    }

    pub(super) fn io(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Io { path: path.into(), cause }
    }
}
