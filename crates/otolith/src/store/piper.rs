//! Piper's voices, which share one repository of many gigabytes. Each is two files of it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::Error;
use super::cache::Repo;
use super::name::RepoId;

const REPOSITORY: &str = "rhasspy/piper-voices";
const QUALITIES: [&str; 4] = ["x_low", "low", "medium", "high"];

/// `language_REGION-name-quality`, checked so that it is safe in a path.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct PiperVoice {
    pub name: String,
    /// Its place in the repository.
    folder: String,
}

pub(super) fn repository() -> RepoId {
    RepoId::parse(REPOSITORY).expect("it is an id")
}

impl PiperVoice {
    pub fn parse(name: &str) -> Option<Self> {
        let (locale, rest) = name.split_once('-')?;
        let ((language, region), (speaker, quality)) = (locale.split_once('_')?, rest.rsplit_once('-')?);
        let is_word =
            |part: &str| !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
        let folder = format!("{language}/{locale}/{speaker}/{quality}");
        let is_valid = [language, region, speaker].into_iter().all(is_word) && QUALITIES.contains(&quality);
        is_valid.then(|| Self { name: name.into(), folder })
    }

    /// Those of which anything is in the cache.
    pub fn all(repo: &Repo) -> BTreeSet<Self> {
        let files = repo.snapshots().flat_map(walkdir::WalkDir::new).flatten();
        files.filter_map(|file| Self::parse(file.file_name().to_str()?.split_once(".onnx")?.0)).collect()
    }

    /// The settings and the graph, as the repository names them.
    pub fn files(&self) -> [String; 2] {
        [".json", ""].map(|suffix| format!("{}/{}.onnx{suffix}", self.folder, self.name))
    }

    pub fn folder_in(&self, snapshot: &Path) -> PathBuf {
        snapshot.join(&self.folder)
    }

    /// Its newest complete folder. Voices are fetched at different times, so `main` may lack this one.
    pub fn find(&self, repo: &Repo) -> Option<PathBuf> {
        let complete =
            repo.snapshots().filter(|snapshot| self.files().iter().all(|file| snapshot.join(file).is_file()));
        let folders = complete.map(|snapshot| self.folder_in(&snapshot));
        folders.max_by_key(|folder| folder.metadata().and_then(|folder| folder.modified()).ok())
    }

    /// Its folder in each revision.
    pub fn folders(&self, repo: &Repo) -> Vec<PathBuf> {
        repo.snapshots().map(|snapshot| self.folder_in(&snapshot)).filter(|folder| folder.is_dir()).collect()
    }

    /// Deletes what its files link to, and returns its folders, which are still to be deleted.
    pub fn remove_blobs(&self, repo: &Repo) -> Result<Vec<PathBuf>, Error> {
        let links = repo.snapshots().flat_map(|snapshot| self.files().map(|file| snapshot.join(file)));
        let blobs =
            links.filter_map(|link| Some(repo.blob(fs::read_link(link).ok()?.file_name()?.to_str()?)));
        for blob in blobs.filter(|blob| blob.is_file()) {
            fs::remove_file(&blob).map_err(Error::io(&blob))?;
        }
        Ok(self.folders(repo))
    }
}
