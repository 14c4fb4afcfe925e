//! Ids for clips that have none.
//!
//! They depend only on the paths as written, so a manifest gets the same ids wherever it is read.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::{Component, Path};

/// A stretch of a file that needs a name.
pub struct Clip<'a> {
    /// A unique id that the clip must keep.
    pub id: Option<&'a str>,
    pub file: &'a Path,
    /// In seconds.
    pub start: f64,
}

pub struct Name {
    pub utterance: String,
    pub recording: String,
}

/// Names a file after its stem, and each of several clips from one file after their start as well.
pub fn name<'a>(clips: &[Clip<'a>]) -> Vec<Name> {
    let mut clip_counts: HashMap<&Path, usize> = HashMap::new();
    for clip in clips {
        *clip_counts.entry(clip.file).or_default() += 1;
    }
    let file_names = name_files(clip_counts.keys().copied());

    let given_ids = clips.iter().filter_map(|clip| clip.id);
    let mut utterance_ids = UniqueIds(given_ids.map(|id| (id.into(), 1)).collect());
    let mut recording_ids = UniqueIds::default();
    let mut recordings = HashMap::new();
    let name_clip = |clip: &Clip<'a>| {
        let file_name = &file_names[clip.file];
        let is_alone = clip_counts[clip.file] == 1;
        let utterance = match clip.id {
            Some(id) => id.to_owned(),
            None if is_alone => utterance_ids.claim(file_name),
            None => utterance_ids.claim(&format!("{file_name}-{:08.0}", (clip.start * 1000.0).abs())),
        };
        let recording = if is_alone {
            recording_ids.claim(&utterance)
        } else {
            recordings.entry(clip.file).or_insert_with(|| recording_ids.claim(file_name)).clone()
        };
        Name { utterance, recording }
    };
    clips.iter().map(name_clip).collect()
}

pub fn without_whitespace(text: &str) -> String {
    text.replace(char::is_whitespace, "_")
}

/// Each file's stem, after the folders that set it apart from other files with that stem.
fn name_files<'a>(files: impl Iterator<Item = &'a Path>) -> HashMap<&'a Path, String> {
    let mut namesakes: HashMap<_, Vec<&Path>> = HashMap::new();
    for file in files {
        namesakes.entry(file.file_stem().unwrap_or(file.as_os_str())).or_default().push(file);
    }

    let mut names = HashMap::new();
    for (stem, files) in namesakes {
        let shared_depth =
            |file| folders(file).zip(folders(files[0])).take_while(|(ours, theirs)| ours == theirs).count();
        let shared = files.iter().copied().map(shared_depth).min().unwrap_or(0);
        for &file in &files {
            let parts: Vec<_> =
                folders(file).skip(shared).chain([stem]).map(|part| part.to_string_lossy()).collect();
            names.insert(file, without_whitespace(&parts.join("-")));
        }
    }
    names
}

fn folders(file: &Path) -> impl Iterator<Item = &OsStr> {
    file.parent().into_iter().flat_map(Path::components).filter_map(|component| match component {
        Component::Normal(folder) => Some(folder),
        _ => None,
    })
}

/// The ids in use, each with the last number tried after it, which keeps many repeats linear.
#[derive(Default)]
struct UniqueIds(HashMap<String, usize>);

impl UniqueIds {
    /// Takes `wanted`, or else the first free one of `wanted-2`, `wanted-3` and so on.
    fn claim(&mut self, wanted: &str) -> String {
        let mut number = self.0.get(wanted).copied().unwrap_or(1);
        let mut id = wanted.to_owned();
        while self.0.contains_key(&id) {
            number += 1;
            id = format!("{wanted}-{number}");
        }
        self.0.insert(id.clone(), 1);
        self.0.insert(wanted.into(), number);
        id
    }
}
