//! Collections of recordings that have no words: noises and room responses.

use std::path::Path;

use otolith_audio::looks_like_media;
use rayon::prelude::*;
use walkdir::WalkDir;

use crate::{AudioSource, Error, Utterance, is_data, load, read_samples};

/// The noises are held in memory, each cut to its share of this.
const TOTAL_SECONDS: usize = 3600;

/// Reads an audio file, a folder of them or a data set as mono samples at `rate`, cut to an hour in all.
///
/// # Errors
///
/// If there is no audio, some cannot be read, or it comes from commands that are not allowed.
pub fn read_noises(path: &Path, rate: u32, allow_commands: bool) -> Result<Vec<Vec<f32>>, Error> {
    read(&list(path, allow_commands)?, rate)
}

/// The samples of each of `sounds`, cut to an hour in all.
pub fn read(sounds: &[Utterance], rate: u32) -> Result<Vec<Vec<f32>>, Error> {
    let read = |sound| {
        let mut samples = read_samples(sound, rate)?;
        samples.truncate((TOTAL_SECONDS / sounds.len()).max(1) * rate as usize);
        samples.shrink_to_fit();
        Ok(samples)
    };
    sounds.par_iter().map(read).collect()
}

/// The recordings, at least one, in an audio file, a folder or a data set.
pub fn list(path: &Path, allow_commands: bool) -> Result<Vec<Utterance>, Error> {
    let sounds = if is_data(path) { load(path)? } else { in_folder(path)? };
    if sounds.is_empty() {
        return Err(Error::unsuitable(path, "it holds no audio; name a recording, or a folder of them"));
    }
    if !allow_commands && sounds.iter().any(|sound| matches!(sound.audio, AudioSource::Command { .. })) {
        let problem = "its audio comes from shell commands; pass --allow-commands to run them";
        return Err(Error::unsuitable(path, problem));
    }
    Ok(sounds)
}

fn in_folder(path: &Path) -> Result<Vec<Utterance>, Error> {
    path.metadata().map_err(Error::unreadable(path))?;
    let mut sounds = Vec::new();
    for entry in WalkDir::new(path).follow_links(true).sort_by_file_name() {
        let file = entry.map_err(|error| Error::unreadable(path)(error.into()))?.into_path();
        if file.is_file() && looks_like_media(&file) {
            sounds.push(Utterance::whole(&file.display().to_string(), AudioSource::File(file)));
        }
    }
    Ok(sounds)
}
