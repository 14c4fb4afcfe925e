//! Finds the mono files that are the microphones of one recording.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use otolith_array::MICROPHONES;
use otolith_audio::{AudioStream, Channels, JoinedStream};
use regex_lite::Regex;

use super::coherence::microphones_in;
use super::rooms::rooms;
use super::{Found, Recording, Source};

/// The last channel number in a name: `x.CH1`, `take_mic2`, `ZOOM0001_Tr1`, or AMI's `ES2002a.Array1-01`.
static NUMBERED: LazyLock<Regex> = LazyLock::new(|| {
    let word = r"(?:ch|chan|channel|mic|microphone|tr|trk|track)[-_. ]?";
    let pattern = format!(r"(?i)^(?:(.*[^a-z])?{word}|(.*array\d+)[-_.])(\d{{1,3}})(\D.*)?$");
    Regex::new(&pattern).expect("the pattern is a constant")
});

/// Replaces the files of each array with one recording, in the place of the first.
pub(super) fn join(found: Vec<Found>) -> Vec<Found> {
    let files: Vec<_> = found.iter().map(loose_file).collect();
    let mut arrays = by_name(&files);
    if arrays.is_empty() {
        arrays.extend(by_sound(&files));
    }
    let mut places: Vec<_> = found.into_iter().map(Some).collect();
    for Array { places: members, recording } in arrays {
        members.iter().for_each(|&place| places[place] = None);
        let first = members.into_iter().min().expect("an array has files");
        places[first] = Some(Found { recording: Ok(recording), is_from_data: false });
    }
    places.into_iter().flatten().collect()
}

struct Array {
    /// Where its files are among the inputs.
    places: Vec<usize>,
    recording: Recording,
}

/// A data set says for itself what its recordings are, and a pipe cannot be looked into.
fn loose_file(found: &Found) -> Option<&Path> {
    match &found.recording {
        Ok(Recording { source: Source::File(path), .. }) if !found.is_from_data && path.is_file() => {
            Some(path)
        }
        _ => None,
    }
}

/// Files of one folder whose names differ only in a channel number, and that heard the same sound.
fn by_name(files: &[Option<&Path>]) -> Vec<Array> {
    let mut groups: HashMap<_, Vec<_>> = HashMap::new();
    for (place, path) in files.iter().enumerate().filter_map(|(place, path)| Some((place, (*path)?))) {
        // A file that cannot be read stays apart, to be reported by itself.
        if let Some((id, number)) = path.file_stem().and_then(|stem| split_name(&stem.to_string_lossy()))
            && mono_length(path).is_some()
        {
            let extension = path.extension().map(|extension| extension.to_ascii_lowercase());
            groups.entry((path.parent(), id, extension)).or_default().push((number, place, path));
        }
    }
    let mut arrays = Vec::new();
    for ((_, id, _), mut group) in groups {
        group.sort_by_key(|(number, ..)| *number);
        if group.len() < 2 || group.array_windows().any(|[a, b]| a.0 == b.0) {
            continue;
        }
        let (places, paths): (Vec<_>, Vec<PathBuf>) =
            group.into_iter().map(|(_, place, path)| (place, path.into())).unzip();
        // Chapters and the tracks of an album are named like microphones too.
        for room in rooms(&Source::Files(paths.clone())).into_iter().filter(|room| room.len() > 1) {
            let (places, paths) = room.into_iter().map(|file| (places[file], paths[file].clone())).unzip();
            let id = if id.is_empty() { "array".into() } else { id.clone() };
            arrays.push(Array { places, recording: Recording::whole(id, Source::Files(paths)) });
        }
    }
    arrays
}

/// All of the inputs, whatever their names, if they are files of one length that hear the same room.
fn by_sound(files: &[Option<&Path>]) -> Option<Array> {
    if !MICROPHONES.contains(&files.len()) {
        return None;
    }
    let paths: Vec<PathBuf> = files.iter().map(|path| path.map(PathBuf::from)).collect::<Option<_>>()?;
    let lengths: Vec<_> = paths.iter().map(|path| mono_length(path)).collect::<Option<_>>()?;
    let recording = Recording::whole(Recording::file(&paths[0]).id, Source::Files(paths));
    (are_alike(lengths.into_iter()) && microphones_in(&recording.source) == files.len())
        .then(|| Array { places: (0..files.len()).collect(), recording })
}

/// The name without its channel, and the number of that.
fn split_name(stem: &str) -> Option<(String, u32)> {
    let parts = NUMBERED.captures(stem)?;
    let [before, array, number, after] =
        [1, 2, 3, 4].map(|part| parts.get(part).map_or("", |it| it.as_str()));
    let is_separator = |character| "-_. ".contains(character);
    let id = [before.trim_end_matches(is_separator), array, after].concat();
    Some((id.trim_matches(is_separator).into(), number.parse().ok()?))
}

fn mono_length(path: &Path) -> Option<f64> {
    let stream = AudioStream::open(path, 16_000, Channels::Split).ok()?;
    stream.duration().filter(|_| stream.channels() == 1)
}

fn are_alike(lengths: impl Iterator<Item = f64>) -> bool {
    let (shortest, longest) = lengths.fold((f64::MAX, 0.0), |(min, max), it| (it.min(min), it.max(max)));
    longest - shortest <= JoinedStream::MAX_SHORTFALL
}
