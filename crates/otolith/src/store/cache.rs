//! The Hugging Face cache, and the files that make a folder a model.
//!
//! ```text
//! .locks/models--owner--name/<hash>.lock    held while that blob is written
//! models--owner--name/
//!     blobs/<hash>                          contents; <hash>.incomplete while they arrive
//!     snapshots/<commit>/<file>             links to blobs
//!     .no_exist/<commit>/<file>             files that the revision is known to lack
//!     refs/main                             the commit in use
//! ```

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use otolith_models::FRONT_END_FILES;
use otolith_models::{espnet, hmm, hybrid};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::Error;
use super::name::{RepoId, is_plain};

pub(super) const CONFIG: &str = "config.json";
pub(super) const TOKENIZER: &str = "tokenizer.json";
/// What a model of characters has in place of a tokenizer.
pub(super) const CHARACTERS: &str = "vocab.json";
pub(super) const WEIGHTS: &str = "model.safetensors";
pub(super) const WEIGHTS_INDEX: &str = "model.safetensors.index.json";
/// Either of these describes the audio features.
const FEATURE_CONFIGS: [&str; 2] = ["processor_config.json", "preprocessor_config.json"];
pub(super) const OPTIONAL: [&str; 6] = [
    FEATURE_CONFIGS[0],
    FEATURE_CONFIGS[1],
    "generation_config.json",
    "tokenizer_config.json",
    FRONT_END_FILES[0],
    FRONT_END_FILES[1],
];

/// One repository's place in the cache.
pub(super) struct Repo {
    pub id: RepoId,
    folder: PathBuf,
    locks: PathBuf,
}

impl Repo {
    pub fn new(cache: &Path, id: RepoId) -> Self {
        let name = id.folder_name();
        Self { id, folder: cache.join(&name), locks: cache.join(".locks").join(name) }
    }

    /// Every model repository in the cache, by id.
    pub fn all(cache: &Path) -> Vec<Self> {
        let ids: BTreeSet<_> = children(cache)
            .filter_map(|path| RepoId::from_folder_name(path.file_name()?.to_str()?))
            .collect();
        ids.into_iter().map(|id| Self::new(cache, id)).collect()
    }

    pub fn id_of_snapshot(folder: &Path) -> Option<RepoId> {
        let snapshots = folder.parent().filter(|parent| parent.ends_with("snapshots"))?;
        RepoId::from_folder_name(snapshots.parent()?.file_name()?.to_str()?)
    }

    pub fn snapshot(&self, commit: &str) -> PathBuf {
        self.folder.join("snapshots").join(commit)
    }

    pub fn snapshots(&self) -> impl Iterator<Item = PathBuf> + use<> {
        children(&self.folder.join("snapshots"))
    }

    pub fn blob(&self, hash: &str) -> PathBuf {
        self.folder.join("blobs").join(hash)
    }

    /// The snapshot of `main`, if it is complete.
    pub fn current(&self) -> Option<PathBuf> {
        let commit = fs::read_to_string(self.folder.join("refs/main")).ok()?;
        let commit = commit.trim();
        let snapshot = self.snapshot(commit);
        // Python does not always record what a revision lacks, so most optional files prove nothing. It
        // does fetch the feature settings apart from the weights, so those are looked for.
        let knows_features = FEATURE_CONFIGS.iter().any(|file| snapshot.join(file).is_file())
            || FEATURE_CONFIGS.iter().all(|file| self.absence_marker(commit, file).exists());
        (knows_features && check_files(&snapshot).is_ok()).then_some(snapshot)
    }

    pub fn newest_usable(&self) -> Option<PathBuf> {
        self.snapshots()
            .filter(|snapshot| check_folder(snapshot).is_ok())
            .max_by_key(|snapshot| snapshot.metadata().and_then(|folder| folder.modified()).ok())
    }

    pub fn is_supported(&self) -> bool {
        self.snapshots().any(|snapshot| check_supported(self.id.as_str(), &snapshot).is_ok())
    }

    /// Points `main` at `commit`, in one step so that no reader sees half of it.
    pub fn set_current(&self, commit: &str) -> Result<(), Error> {
        let path = self.folder.join("refs/main");
        if fs::read_to_string(&path).is_ok_and(|current| current == commit) {
            return Ok(());
        }
        let write = || {
            create_parent(&path)?;
            let mut file = tempfile::Builder::new().make_in(&self.folder, |path| File::create_new(path))?;
            file.write_all(commit.as_bytes())?;
            file.persist(&path).map(drop).map_err(io::Error::from)
        };
        write().map_err(Error::io(&path))
    }

    pub fn mark_absent(&self, commit: &str, file: &str) -> Result<(), Error> {
        open_to_append(&self.absence_marker(commit, file)).map(drop)
    }

    /// Opens, but does not take, the lock of a blob.
    pub fn lock_file(&self, hash: &str) -> Result<File, Error> {
        open_to_append(&self.locks.join(format!("{hash}.lock")))
    }

    /// Makes a blob appear in a snapshot. The caller holds its lock.
    pub fn link(&self, hash: &str, commit: &str, file: &str) -> Result<(), Error> {
        let path = self.snapshot(commit).join(file);
        if path.exists() {
            return Ok(());
        }
        let link = || {
            create_parent(&path)?;
            if path.is_symlink() {
                fs::remove_file(&path)?;
            }
            // Like Python, keep the file itself in the snapshot where links are not to be had.
            let up = "../".repeat(2 + file.matches('/').count());
            symlink(&Path::new(&up).join("blobs").join(hash), &path)
                .or_else(|_| fs::rename(self.blob(hash), &path))
        };
        link().map_err(Error::io(&path))
    }

    fn absence_marker(&self, commit: &str, file: &str) -> PathBuf {
        self.folder.join(".no_exist").join(commit).join(file)
    }
}

/// Checks that `folder` holds a whole model of a supported kind. The loaders of ours name what one lacks.
pub(super) fn check_folder(folder: &Path) -> Result<(), Error> {
    if espnet::is_espnet(folder) {
        return Ok(());
    }
    require(folder, CONFIG)?;
    check_supported(&folder.display().to_string(), folder)?;
    let is_ours = [hybrid::MODEL_TYPE, hmm::MODEL_TYPE].contains(&&*model_type(folder)?);
    if is_ours { Ok(()) } else { check_files(folder) }
}

fn model_type(folder: &Path) -> Result<String, Error> {
    #[derive(Deserialize)]
    struct Config {
        model_type: Option<String>,
    }
    Ok(read_json::<Config>(&folder.join(CONFIG))?.model_type.unwrap_or_else(|| "unknown".into()))
}

pub(super) fn check_supported(model: &str, folder: &Path) -> Result<(), Error> {
    let model_type = model_type(folder)?;
    if otolith_models::is_supported(&model_type) {
        Ok(())
    } else {
        Err(Error::Unsupported { model: model.into(), model_type })
    }
}

/// The weight files that the index in `folder` names.
pub(super) fn shards(folder: &Path) -> Result<BTreeSet<String>, Error> {
    #[derive(Deserialize)]
    struct Index {
        weight_map: BTreeMap<String, String>,
    }
    let path = folder.join(WEIGHTS_INDEX);
    let shards: BTreeSet<_> = read_json::<Index>(&path)?.weight_map.into_values().collect();
    match shards.iter().find(|shard| !is_plain(shard) || !shard.ends_with(".safetensors")) {
        Some(shard) => {
            Err(Error::Malformed { path, reason: format!("'{shard}' is not a safetensors file name") })
        }
        None => Ok(shards),
    }
}

pub(super) fn open_to_append(path: &Path) -> Result<File, Error> {
    create_parent(path)
        .and_then(|()| File::options().append(true).create(true).open(path))
        .map_err(Error::io(path))
}

fn check_files(folder: &Path) -> Result<(), Error> {
    require(folder, CONFIG)?;
    require(folder, TOKENIZER).or_else(|error| require(folder, CHARACTERS).map_err(|_| error))?;
    match require(folder, WEIGHTS) {
        Err(_) if folder.join(WEIGHTS_INDEX).is_file() => {
            shards(folder)?.iter().try_for_each(|shard| require(folder, shard))
        }
        single => single,
    }
}

fn require(folder: &Path, file: &str) -> Result<(), Error> {
    if folder.join(file).is_file() {
        Ok(())
    } else {
        Err(Error::MissingFile { model: folder.display().to_string(), file: file.into() })
    }
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, Error> {
    let malformed = |reason| Error::Malformed { path: path.into(), reason };
    let bytes = fs::read(path).map_err(|error| malformed(error.to_string()))?;
    serde_json::from_slice(&bytes).map_err(|error| malformed(error.to_string()))
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn create_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}

#[cfg(unix)]
fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

#[cfg(not(unix))]
fn symlink(_target: &Path, _link: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
