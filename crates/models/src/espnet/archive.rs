//! Unpacks a zip into a temporary folder, because a checkpoint can only be read from a file.

use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use zip::ZipArchive;

use super::{damaged, has_extension, layout, unreadable, unusable};
use crate::Error;

/// Several times the size of any model that can be loaded, with its language model.
const MAX_BYTES: u64 = 8 << 30;
const MAX_ENTRIES: usize = 10_000;

pub(super) fn is_zip(path: &Path) -> bool {
    has_extension(path, "zip") && path.is_file()
}

pub(super) fn open(path: &Path) -> Result<ZipArchive<BufReader<File>>, Error> {
    let file = File::open(path).map_err(unreadable(path))?;
    ZipArchive::new(BufReader::new(file)).map_err(|error| damaged(path, error))
}

/// The files of a zip, until this is dropped. Links become plain files.
pub(super) struct Unpacked<'a> {
    zip: &'a Path,
    folder: TempDir,
}

impl<'a> Unpacked<'a> {
    pub fn new(zip: &'a Path) -> Result<Self, Error> {
        let cannot_unpack = |cause: io::Error| match cause.kind() {
            io::ErrorKind::InvalidData | io::ErrorKind::InvalidInput | io::ErrorKind::UnexpectedEof => {
                damaged(zip, cause)
            }
            _ => unusable(zip, format!("cannot unpack it: {cause}; unzip it yourself, and name the folder")),
        };
        let too_large = || {
            let limits = format!("{} GiB or {MAX_ENTRIES} files", MAX_BYTES >> 30);
            unusable(
                zip,
                format!("it unpacks to over {limits}; if you trust it, unzip it and name the folder"),
            )
        };
        let mut archive = open(zip)?;
        if archive.len() > MAX_ENTRIES {
            return Err(too_large());
        }
        let (folder, mut room) = (tempfile::tempdir().map_err(cannot_unpack)?, MAX_BYTES);
        for index in 0..archive.len() {
            let entry = archive.by_index(index).map_err(|error| damaged(zip, error))?;
            let Some(name) = entry.enclosed_name().filter(|name| layout::stays_inside(name)) else {
                let name = entry.name().unwrap_or_default();
                return Err(damaged(zip, format!("the entry {name:?} leads out of the archive")));
            };
            let size = entry.size();
            room = room.checked_sub(size).ok_or_else(too_large)?;
            if !entry.is_dir() {
                // The size is only a claim. Asking for one more byte reaches the end, and so the checksum.
                write(&folder.path().join(name), entry.take(size + 1)).map_err(cannot_unpack)?;
            }
        }
        Ok(Self { zip, folder })
    }

    /// Where the model is: zipping a folder by hand puts it one level down.
    pub fn root(&self) -> PathBuf {
        let top = self.folder.path();
        let mut candidates = std::iter::once(top.into()).chain(layout::children(top));
        candidates.find(|path| path.is_dir() && layout::is_model(path)).unwrap_or_else(|| top.into())
    }

    /// Turns the path of a temporary file into one that the user will know, as in `model.zip/meta.yaml`.
    pub fn relocate(&self, path: &mut PathBuf) {
        if let Ok(inner) = path.strip_prefix(self.folder.path()) {
            *path = self.zip.iter().chain(inner).collect();
        }
    }

    pub fn relocate_error(&self, mut error: Error) -> Error {
        use otolith_nn::Error as Weights;
        if let Error::Io { path, .. }
        | Error::Config { path, .. }
        | Error::Weights(Weights::Io { path, .. } | Weights::Invalid { path, .. }) = &mut error
        {
            self.relocate(path);
        }
        error
    }
}

fn write(path: &Path, mut contents: impl Read) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    io::copy(&mut contents, &mut File::create(path)?).map(drop)
}
