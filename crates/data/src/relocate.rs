//! Spells out audio so that it is found from any folder, and a file is never taken for a command.

use std::path::{self, Path};

use crate::text_file::{folder_of, is_padding};
use crate::{AudioSource, Error, kaldi};

/// The absolute path of a file, which need not exist.
pub fn file(path: &Path) -> Result<String, Error> {
    // A `..` could lead through a folder that is later removed. A link keeps its own name.
    let resolved = folder_of(path).canonicalize().ok().zip(path.file_name());
    let absolute = match resolved {
        Some((folder, name)) => folder.join(name),
        None => path::absolute(path).map_err(Error::unreadable(path))?,
    };
    let text = absolute.into_os_string().into_string().ok().filter(|text| !text.contains(['\n', '\r']));
    text.ok_or_else(|| Error::unsuitable(path, "its path has a line break or is not UTF-8; rename it"))
}

/// A command line that first moves to the folder from which its relative paths lead.
pub fn command(command: &str, directory: &Path) -> Result<String, Error> {
    const CHANGE_FOLDER: &str = if cfg!(windows) { "cd /d \"" } else { "cd '/" };
    if command.contains(['\n', '\r']) {
        return Err(Error::unsuitable(
            directory,
            format!("the command {command:?} has a line break; join it"),
        ));
    }
    if command.starts_with(CHANGE_FOLDER) {
        return Ok(command.into());
    }
    let folder = file(directory)?;
    Ok(if cfg!(windows) {
        format!("cd /d \"{folder}\" && {command}")
    } else {
        format!("cd '{}' && {command}", folder.replace('\'', r"'\''"))
    })
}

/// What follows the id on a line of `wav.scp`.
pub fn scp_value(source: &AudioSource) -> Result<String, Error> {
    match source {
        AudioSource::File(path) => {
            let path = file(path)?;
            let needs_quotes = path.ends_with(|last: char| last == '|' || is_padding(last));
            Ok(if needs_quotes { format!("\"{path}\"") } else { path })
        }
        AudioSource::Files(paths) => {
            Ok(paths.iter().map(|path| column(path)).collect::<Result<Vec<_>, _>>()?.join(" "))
        }
        AudioSource::Command { command: line, directory } => Ok(format!("{} |", command(line, directory)?)),
    }
}

/// One of several paths on a line.
fn column(path: &Path) -> Result<String, Error> {
    let text = file(path)?;
    if !text.contains(is_padding) && !text.ends_with('|') {
        return Ok(text);
    }
    let quote = kaldi::QUOTES.into_iter().find(|&quote| !text.contains(quote));
    let quoted = quote.map(|quote| format!("{quote}{text}{quote}"));
    quoted.ok_or_else(|| Error::unsuitable(path, "its path has spaces and both kinds of quote; rename it"))
}

/// Like [`scp_value`], for another `.scp` table in `folder`, which may point into an archive: `feats.ark:17`.
pub fn other_scp_value(value: &str, folder: &Path) -> Result<String, Error> {
    let is_offset = |&colon: &usize| value[colon + 1..].parse::<u64>().is_ok();
    let (target, offset) = value.split_at(value.rfind(':').filter(is_offset).unwrap_or(value.len()));
    match kaldi::source(target, folder) {
        // It may be no path at all, or several.
        Some(AudioSource::File(path)) if !path.exists() => Ok(value.into()),
        Some(source) => Ok(scp_value(&source)? + offset),
        None => Ok(value.into()),
    }
}
