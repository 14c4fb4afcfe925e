//! An output file that is either whole or untouched.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

pub enum OutputFile {
    /// A terminal, pipe or device, written as results come.
    Stream(Box<dyn Write>),
    /// A regular file. The draft has no name, so it vanishes however the process ends.
    Staged { draft: File, target: PathBuf },
}

impl OutputFile {
    pub fn stdout() -> Self {
        Self::Stream(Box::new(io::stdout()))
    }

    /// Fails now if `path` could not be written later. A regular file is not changed yet.
    pub fn create(path: &Path) -> io::Result<Self> {
        if is_stream(path) {
            return Ok(Self::Stream(Box::new(File::options().append(true).open(path)?)));
        }
        check_writable(path)?;
        // Writing through a link keeps the link.
        let target = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        Ok(Self::Staged { draft: tempfile::tempfile_in(folder_of(&target))?, target })
    }

    /// Puts the draft in place of the target, in one step.
    pub fn commit(self) -> io::Result<()> {
        let Self::Staged { mut draft, target } = self else { return Ok(()) };
        // `File::create_new` gives the permissions of any new file, where a temporary one is private.
        let mut copy = tempfile::Builder::new()
            .prefix(".otolith-")
            .make_in(folder_of(&target), |path| File::create_new(path))?;
        draft.rewind()?;
        io::copy(&mut draft, copy.as_file_mut())?;
        if let Ok(previous) = target.metadata() {
            copy.as_file().set_permissions(previous.permissions())?;
        }
        copy.persist(&target)?;
        Ok(())
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Stream(stream) => stream.write(bytes),
            Self::Staged { draft, .. } => draft.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::Stream(stream) => stream.flush(),
            Self::Staged { .. } => Ok(()),
        }
    }
}

/// Writes a regular file in one step, with a `fill` that may seek.
pub fn write_whole(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let mut file = OutputFile::create(path)?;
    let OutputFile::Staged { draft, .. } = &mut file else { return Err(io::ErrorKind::NotSeekable.into()) };
    fill(draft)?;
    file.commit()
}

/// Fails if something that may not be replaced is at `path`. A rename alone would ignore a read-only file.
pub fn check_writable(path: &Path) -> io::Result<()> {
    if is_stream(path) {
        return Ok(());
    }
    match File::options().append(true).open(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => Ok(()),
    }
}

/// A descriptor counts even if it leads to a regular file, which the shell may be appending to.
pub fn is_stream(path: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"].iter().any(|prefix| path.starts_with(prefix))
        || path.metadata().is_ok_and(|existing| !existing.is_file() && !existing.is_dir())
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

pub fn cannot_write(path: &Path) -> String {
    format!("cannot write to {}", path.display())
}
