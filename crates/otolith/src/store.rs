//! Finds models, and downloads them when they are not on this machine yet.
//!
//! Downloads go to the standard Hugging Face cache, so Otolith and Python share one copy. A model that
//! is complete there is used without touching the network.

mod cache;
mod download;
mod error;
mod hub;
mod name;
mod piper;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use cache::Repo;
pub use download::Download;
pub use error::Error;
use hub::Hub;
pub use name::{ALIASES, Alias};
use name::{Name, RepoId, alias_of};
use otolith_models::is_voice;
use piper::PiperVoice;

/// [`Store::resolve`] on the store that the environment describes.
pub fn resolve(model: &str, progress: &dyn Fn(Download)) -> Result<PathBuf, Error> {
    Store::from_env().resolve(model, progress)
}

/// [`Store::resolve_voice`] on the store that the environment describes.
pub fn resolve_voice(model: &str, progress: &dyn Fn(Download)) -> Result<PathBuf, Error> {
    Store::from_env().resolve_voice(model, progress)
}

/// [`Store::packed_dir`] on the store that the environment describes.
pub fn packed_dir(model_folder: &Path) -> Option<PathBuf> {
    Store::from_env().packed_dir(model_folder)
}

/// Where models are kept, and where they come from.
#[derive(Clone)]
pub struct Store {
    /// The Hugging Face cache. Without one, only model folders can be used.
    pub hub_cache: Option<PathBuf>,
    /// The cache of weights packed for this processor. Without one, they are packed on every start.
    pub packed_cache: Option<PathBuf>,
    /// The address of the hub.
    pub endpoint: String,
    /// An access token for private and gated models. It is sent to `endpoint` only.
    pub token: Option<String>,
    /// Whether downloads are forbidden.
    pub offline: bool,
}

/// A row of [`Store::list`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// The Hugging Face id, or the name of a Piper voice.
    pub id: String,
    /// Its short name, if it has one.
    pub alias: Option<&'static Alias>,
    /// How much of it is here.
    pub state: State,
    /// Bytes in the Hugging Face cache, over all revisions.
    pub downloaded_bytes: u64,
    /// Bytes of packed weights.
    pub packed_bytes: u64,
}

/// How much of a model is on this machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// None of it.
    Absent,
    /// Some of it; the next use fetches the rest.
    Partial,
    /// All of it.
    Ready,
}

impl Store {
    /// Reads `OTOLITH_CACHE`, and the `HF_*` variables as Python's `huggingface_hub` does.
    pub fn from_env() -> Self {
        let hf_home = path_variable("HF_HOME").or_else(|| {
            let cache = path_variable("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")))?;
            Some(cache.join("huggingface"))
        });
        let in_hf_home = |name| hf_home.as_ref().map(|home| home.join(name));
        let saved_token =
            || fs::read_to_string(path_variable("HF_TOKEN_PATH").or_else(|| in_hf_home("token"))?).ok();
        Self {
            hub_cache: path_variable("HF_HUB_CACHE")
                .or_else(|| path_variable("HUGGINGFACE_HUB_CACHE"))
                .or_else(|| in_hf_home("hub")),
            packed_cache: path_variable("OTOLITH_CACHE")
                .or_else(|| Some(dirs::cache_dir()?.join("otolith")))
                .map(|cache| cache.join("packed")),
            endpoint: variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into()),
            token: variable("HF_TOKEN")
                .or_else(saved_token)
                .map(|token| token.trim().to_owned())
                .filter(|token| !token.is_empty()),
            offline: variable("HF_HUB_OFFLINE")
                .is_some_and(|value| ["1", "true", "yes", "on"].contains(&value.to_lowercase().as_str())),
        }
    }

    /// Returns the folder of `model` (an alias, a Hugging Face id or a folder), downloading it if need be.
    pub fn resolve(&self, model: &str, progress: &dyn Fn(Download)) -> Result<PathBuf, Error> {
        let repo = match Name::parse(model)? {
            Name::Repo(id) => self.repo(id)?,
            Name::Folder(folder) if !is_voice(&folder) => {
                return cache::check_folder(&folder).map(|()| folder);
            }
            Name::Folder(_) | Name::Piper(_) => return Err(Error::IsVoice { model: model.into() }),
        };
        if let Some(snapshot) = repo.current() {
            return cache::check_supported(repo.id.as_str(), &snapshot).map(|()| snapshot);
        }
        self.download(&repo, progress).or_else(|error| match error {
            // Python may have moved `main` to a revision of which it fetched only a part.
            Error::Offline { .. } | Error::Network { .. } => repo.newest_usable().ok_or(error),
            _ => Err(error),
        })
    }

    /// Returns the path that `load_voice` takes for `model` (a Piper voice's name, `.onnx` file or folder, or a
    /// folder from training), downloading it if need be.
    pub fn resolve_voice(&self, model: &str, progress: &dyn Fn(Download)) -> Result<PathBuf, Error> {
        let is_recognizer = match Name::parse(model) {
            Ok(Name::Folder(path)) if is_voice(&path) => return Ok(path),
            Ok(Name::Piper(voice)) => {
                let cached = voice.find(&self.repo(piper::repository())?);
                return cached.map_or_else(|| self.download_voice(&voice, progress), Ok);
            }
            Ok(Name::Folder(folder)) => cache::check_folder(&folder).is_ok(),
            Ok(Name::Repo(id)) => alias_of(id.as_str()).is_some() || self.repo(id)?.is_supported(),
            Err(_) => model == crate::AUTO,
        };
        let model = model.into();
        Err(if is_recognizer { Error::IsRecognizer { model } } else { Error::NotVoice { model } })
    }

    /// Downloads the newest revision of `model`, unless it is here already, and returns its folder.
    pub fn pull(&self, model: &str, progress: &dyn Fn(Download)) -> Result<PathBuf, Error> {
        let repo = match Name::parse(model)? {
            Name::Folder(folder) => return Err(Error::NotOnHub { folder }),
            Name::Piper(voice) => return self.download_voice(&voice, progress),
            Name::Repo(id) => self.repo(id)?,
        };
        let previous = repo.current();
        let snapshot = self.download(&repo, progress)?;
        if let Some(stale) = previous.filter(|old| *old != snapshot).and_then(|old| self.packed_dir(&old)) {
            remove_folder(&stale)?;
        }
        Ok(snapshot)
    }

    /// Lists every alias, then the other cached models that Otolith can load.
    pub fn list(&self) -> Vec<Entry> {
        let aliased = ALIASES.iter().filter_map(|alias| {
            let voice = || PiperVoice::parse(alias.id).map(|voice| self.voice_entry(voice));
            RepoId::parse(alias.id).map(|id| self.entry(id)).or_else(voice)
        });
        let others = self
            .hub_cache
            .iter()
            .flat_map(|root| Repo::all(root))
            .filter(Repo::is_supported)
            .map(|repo| self.entry(repo.id));
        let voices = self.repo(piper::repository()).into_iter().flat_map(|repo| PiperVoice::all(&repo));
        let others = others.chain(voices.map(|voice| self.voice_entry(voice)));
        aliased.chain(others.filter(|entry| entry.alias.is_none())).collect()
    }

    /// Deletes the download and the packed weights of `model`. Of a folder, only the packed weights go.
    pub fn remove(&self, model: &str) -> Result<(), Error> {
        let folders = match Name::parse(model)? {
            Name::Folder(folder) => Vec::from_iter(self.packed_dir(&folder)),
            Name::Repo(id) => self
                .packed_cache
                .iter()
                .chain(&self.hub_cache)
                .map(|root| root.join(id.folder_name()))
                .collect(),
            Name::Piper(voice) => voice.remove_blobs(&self.repo(piper::repository())?)?,
        };
        let mut removed = false;
        for folder in &folders {
            removed |= remove_folder(folder)?;
        }
        if removed { Ok(()) } else { Err(Error::NotCached { model: model.into() }) }
    }

    /// Where the packed weights of the model in `model_folder` belong. The folder may not exist yet.
    pub fn packed_dir(&self, model_folder: &Path) -> Option<PathBuf> {
        let root = self.packed_cache.as_ref()?;
        let folder = model_folder.canonicalize().ok()?;
        let name = folder.file_name().unwrap_or_default();
        Some(match Repo::id_of_snapshot(&folder) {
            Some(id) => root.join(id.folder_name()).join(name),
            None => {
                let hash = ring::digest::digest(&ring::digest::SHA256, folder.as_os_str().as_encoded_bytes());
                root.join(format!("{}-{}", name.display(), download::hex(&hash.as_ref()[..8])))
            }
        })
    }

    fn repo(&self, id: RepoId) -> Result<Repo, Error> {
        Ok(Repo::new(self.hub_cache.as_ref().ok_or(Error::NoCache)?, id))
    }

    fn download(&self, repo: &Repo, progress: &dyn Fn(Download)) -> Result<PathBuf, Error> {
        download::newest(&self.hub(repo, repo.id.as_str())?, repo, progress)
    }

    fn download_voice(&self, voice: &PiperVoice, progress: &dyn Fn(Download)) -> Result<PathBuf, Error> {
        let repo = self.repo(piper::repository())?;
        download::voice(&self.hub(&repo, &voice.name)?, &repo, voice, progress)
    }

    fn hub<'a>(&'a self, repo: &'a Repo, model: &str) -> Result<Hub<'a>, Error> {
        if self.offline {
            return Err(Error::Offline { model: model.into() });
        }
        Ok(Hub::new(&self.endpoint, self.token.as_deref(), &repo.id))
    }

    fn entry(&self, id: RepoId) -> Entry {
        let size_in =
            |root: &Option<PathBuf>| root.as_ref().map_or(0, |root| size([root.join(id.folder_name())]));
        let downloaded_bytes = size_in(&self.hub_cache);
        let is_ready = self.repo(id.clone()).is_ok_and(|repo| repo.current().is_some());
        Entry::new(id.as_str(), is_ready, downloaded_bytes, size_in(&self.packed_cache))
    }

    fn voice_entry(&self, voice: PiperVoice) -> Entry {
        let repo = self.repo(piper::repository()).ok();
        let is_ready = repo.iter().any(|repo| voice.find(repo).is_some());
        Entry::new(&voice.name, is_ready, size(repo.iter().flat_map(|repo| voice.folders(repo))), 0)
    }
}

impl Entry {
    fn new(id: &str, is_ready: bool, downloaded_bytes: u64, packed_bytes: u64) -> Self {
        let state = match downloaded_bytes {
            _ if is_ready => State::Ready,
            0 => State::Absent,
            _ => State::Partial,
        };
        Self { id: id.into(), alias: alias_of(id), state, downloaded_bytes, packed_bytes }
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn path_variable(name: &str) -> Option<PathBuf> {
    let path = PathBuf::from(env::var_os(name).filter(|value| !value.is_empty())?);
    match path.strip_prefix("~") {
        Ok(rest) => Some(env::home_dir()?.join(rest)),
        Err(_) => Some(path),
    }
}

/// Bytes under the folders, counting a file once however many links lead to it.
fn size(folders: impl IntoIterator<Item = PathBuf>) -> u64 {
    let entries = folders.into_iter().flat_map(walkdir::WalkDir::new).flatten();
    let targets: HashSet<_> = entries.filter_map(|entry| entry.path().canonicalize().ok()).collect();
    targets.iter().flat_map(fs::metadata).filter(fs::Metadata::is_file).map(|file| file.len()).sum()
}

/// Returns whether there was a folder to remove.
fn remove_folder(folder: &Path) -> Result<bool, Error> {
    match fs::remove_dir_all(folder) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        Err(error) => Err(Error::io(folder)(error)),
    }
}
