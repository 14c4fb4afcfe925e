//! Brings a revision into the cache. No file gets its name before its checksum has matched.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::Duration;

use ring::digest;

use super::Error;
use super::cache::{self, CHARACTERS, CONFIG, OPTIONAL, Repo, TOKENIZER, WEIGHTS, WEIGHTS_INDEX};
use super::hub::{Hub, RemoteFile, network};
use super::piper::PiperVoice;

/// How many requests in a row may fail without bringing a new byte.
const ATTEMPTS: u32 = 3;
const RETRY_DELAY: Duration = Duration::from_millis(250);
const LOCK_POLL: Duration = Duration::from_millis(100);
const CHUNK_BYTES: usize = 1 << 18;

/// How far a download has come.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Download {
    /// The model's Hugging Face id, or the voice's name.
    pub model: String,
    /// Bytes on disk, including those of an earlier attempt.
    pub received: u64,
    /// Bytes in all the files that were missing.
    pub total: u64,
}

/// Completes the newest revision, makes it the current one and returns its folder.
pub(super) fn newest(hub: &Hub, repo: &Repo, progress: &dyn Fn(Download)) -> Result<PathBuf, Error> {
    let model = repo.id.as_str();
    let config = describe(hub, "main", CONFIG)?.ok_or_else(|| missing(repo, CONFIG))?;
    fetch(hub, repo, &config, &|_| {})?;
    cache::check_supported(model, &repo.snapshot(&config.commit))?;
    complete(hub, repo, model, &config.commit, plan(hub, repo, &config.commit)?, progress)
}

/// Completes the newest revision of a voice, and returns its folder.
pub(super) fn voice(
    hub: &Hub,
    repo: &Repo,
    voice: &PiperVoice,
    progress: &dyn Fn(Download),
) -> Result<PathBuf, Error> {
    let unknown = || Error::NoSuchVoice { model: voice.name.clone() };
    let find = |revision, name| match describe(hub, revision, name) {
        Err(Error::Unavailable { status: 403, .. }) => Err(unknown()),
        outcome => outcome?.ok_or_else(unknown),
    };
    let [settings, graph] = voice.files();
    let settings = find("main", &settings)?;
    let commit = settings.commit.clone();
    let files = vec![settings, find(&commit, &graph)?];
    complete(hub, repo, &voice.name, &commit, files, progress).map(|snapshot| voice.folder_in(&snapshot))
}

/// Fetches those of the files that a revision lacks, makes it the current one and returns its folder.
fn complete(
    hub: &Hub,
    repo: &Repo,
    model: &str,
    commit: &str,
    mut files: Vec<RemoteFile>,
    progress: &dyn Fn(Download),
) -> Result<PathBuf, Error> {
    let snapshot = repo.snapshot(commit);
    files.retain(|file| !snapshot.join(&file.name).exists());
    let total = files.iter().map(|file| file.size).sum();
    let mut done = 0;
    for file in &files {
        fetch(hub, repo, file, &|bytes| {
            progress(Download { model: model.into(), received: done + bytes, total })
        })?;
        done += file.size;
    }
    // Last, so that an interrupted update leaves the previous revision in use.
    repo.set_current(commit)?;
    Ok(snapshot)
}

/// The files to fetch. The weights come last, so a snapshot that has them has everything.
fn plan(hub: &Hub, repo: &Repo, commit: &str) -> Result<Vec<RemoteFile>, Error> {
    let find = |name: &str| match describe(hub, commit, name)? {
        None => repo.mark_absent(commit, name).map(|()| None),
        found => Ok(found),
    };
    let require = |name: &str| find(name)?.ok_or_else(|| missing(repo, name));

    // A repository may have both, and then only the model's family says which one is read.
    let mut files: Vec<_> = [find(TOKENIZER)?, find(CHARACTERS)?].into_iter().flatten().collect();
    if files.is_empty() {
        return Err(missing(repo, TOKENIZER));
    }
    for name in OPTIONAL {
        files.extend(find(name)?);
    }
    if let Some(weights) = find(WEIGHTS)? {
        files.push(weights);
    } else {
        let index = find(WEIGHTS_INDEX)?.ok_or_else(|| missing(repo, WEIGHTS))?;
        fetch(hub, repo, &index, &|_| {})?;
        for shard in cache::shards(&repo.snapshot(commit))? {
            files.push(require(&shard)?);
        }
    }
    Ok(files)
}

fn describe(hub: &Hub, revision: &str, name: &str) -> Result<Option<RemoteFile>, Error> {
    retry(|| hub.describe(revision, name), || 0)
}

fn missing(repo: &Repo, file: &str) -> Error {
    Error::MissingFile { model: repo.id.as_str().into(), file: file.into() }
}

fn fetch(hub: &Hub, repo: &Repo, file: &RemoteFile, progress: &dyn Fn(u64)) -> Result<(), Error> {
    let in_snapshot = || repo.snapshot(&file.commit).join(&file.name).exists();
    if in_snapshot() {
        return Ok(());
    }
    let blob = repo.blob(&file.hash);
    let partial = blob.with_extension("incomplete");

    // A file system without locks gives another error; there the checksum is the only guard.
    let lock = repo.lock_file(&file.hash)?;
    while let Err(TryLockError::WouldBlock) = lock.try_lock() {
        progress(length(&partial).min(file.size));
        sleep(LOCK_POLL);
    }
    if !blob.exists() && !in_snapshot() {
        let resumed = length(&partial) > 0;
        let download = || {
            retry(|| receive(hub, file, &partial, progress), || length(&partial))?;
            verify(file, &partial)
        };
        match download() {
            // The fault may lie in what an earlier run left behind.
            Err(Error::Damaged { .. }) if resumed => download(),
            outcome => outcome,
        }?;
        fs::rename(&partial, &blob).map_err(Error::io(&blob))?;
    }
    progress(file.size);
    repo.link(&file.hash, &file.commit, &file.name)
}

/// Repeats `request` after network errors, for as long as `position` keeps advancing.
fn retry<T>(request: impl Fn() -> Result<T, Error>, position: impl Fn() -> u64) -> Result<T, Error> {
    let (mut furthest, mut failures) = (position(), 0);
    loop {
        let outcome = request();
        let reached = position();
        failures = if reached > furthest { 0 } else { failures + 1 };
        furthest = furthest.max(reached);
        match outcome {
            Err(Error::Network { .. }) if failures < ATTEMPTS => sleep(RETRY_DELAY * failures * failures),
            outcome => return outcome,
        }
    }
}

/// Appends the bytes that `partial` still lacks.
fn receive(hub: &Hub, file: &RemoteFile, partial: &Path, progress: &dyn Fn(u64)) -> Result<(), Error> {
    let mut output = cache::open_to_append(partial)?;
    let present = length(partial);
    if present >= file.size {
        return Ok(());
    }
    let (mut position, body) = hub.open(file, present)?;
    if position < present {
        File::create(partial).map_err(Error::io(partial))?;
    }
    let mut body = body.take(file.size - position);
    let mut chunk = vec![0; CHUNK_BYTES];
    while position < file.size {
        progress(position);
        let count = body.read(&mut chunk).map_err(|error| network(&file.url, error))?;
        if count == 0 {
            return Err(network(&file.url, format!("it ended after {position} of {} bytes", file.size)));
        }
        output.write_all(&chunk[..count]).map_err(Error::io(partial))?;
        position += count as u64;
    }
    output.sync_all().map_err(Error::io(partial))
}

/// Checks what is on disk, and discards it if it is wrong.
fn verify(file: &RemoteFile, partial: &Path) -> Result<(), Error> {
    let actual = checksum(file, partial).map_err(Error::io(partial))?;
    if actual.eq_ignore_ascii_case(&file.hash) {
        return Ok(());
    }
    fs::remove_file(partial).map_err(Error::io(partial))?;
    Err(Error::Damaged { url: file.url.clone(), expected: file.hash.clone(), actual })
}

fn checksum(file: &RemoteFile, path: &Path) -> io::Result<String> {
    let mut hasher = digest::Context::new(&digest::SHA256);
    if file.hash.len() == 2 * digest::SHA1_OUTPUT_LEN {
        hasher = digest::Context::new(&digest::SHA1_FOR_LEGACY_USE_ONLY);
        hasher.update(format!("blob {}\0", file.size).as_bytes());
    }
    let mut input = File::open(path)?;
    let mut chunk = vec![0; CHUNK_BYTES];
    loop {
        match input.read(&mut chunk)? {
            0 => return Ok(hex(hasher.finish().as_ref())),
            count => hasher.update(&chunk[..count]),
        }
    }
}

fn length(path: &Path) -> u64 {
    path.metadata().map_or(0, |file| file.len())
}

pub(super) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
