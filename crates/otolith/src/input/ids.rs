//! Gives every recording and part an id of its own.

use std::collections::{HashMap, HashSet};
use std::path::{self, Component, Path, PathBuf};

use super::{Recording, Source};
use crate::format::table_field;

/// The ids in data sets (`named`) come before those made from file names (`loose`), because references
/// use them.
pub(super) fn make_unique(named: Vec<&mut Recording>, mut loose: Vec<&mut Recording>) {
    let mut namesakes: HashMap<String, Vec<&mut Recording>> = HashMap::new();
    for recording in &mut loose {
        namesakes.entry(table_field(&recording.id)).or_default().push(recording);
    }
    namesakes.into_values().filter(|group| group.len() > 1).for_each(name_by_path);

    let mut all: Vec<_> = named.into_iter().chain(loose).collect();
    number_repeats(all.iter_mut().map(|recording| &mut recording.id).collect());
    number_repeats(
        all.iter_mut().flat_map(|recording| &mut recording.parts).map(|part| &mut part.id).collect(),
    );
}

/// Renames files after as much of their paths as differs.
fn name_by_path(group: Vec<&mut Recording>) {
    let files: Vec<(PathBuf, &mut Recording)> = group
        .into_iter()
        .filter_map(|recording| match &recording.source {
            Source::File(file) => Some((path::absolute(file).ok()?, recording)),
            Source::Files(files) => {
                let name =
                    Path::new(&recording.id).with_added_extension(files[0].extension().unwrap_or_default());
                Some((path::absolute(files[0].with_file_name(name)).ok()?, recording))
            }
            _ => None,
        })
        .collect();
    let Some((first, _)) = files.first() else { return };
    let shared =
        first.ancestors().skip(1).find(|folder| files.iter().all(|(file, _)| file.starts_with(folder)));
    let shared = shared.unwrap_or(Path::new("")).to_owned();

    let distinct_files: HashSet<_> = files.iter().map(|(file, _)| file).collect();
    let distinct_stems: HashSet<_> = files.iter().map(|(file, _)| file.with_extension("")).collect();
    let needs_extension = distinct_stems.len() < distinct_files.len();

    for (file, recording) in files {
        let file = if needs_extension { file } else { file.with_extension("") };
        let names: Vec<_> = (file.strip_prefix(&shared).unwrap_or(&file).components())
            .filter(|component| matches!(component, Component::Normal(_)))
            .map(|name| name.as_os_str().to_string_lossy())
            .collect();
        if !names.is_empty() {
            *recording = Recording::whole(names.join("-"), recording.source.clone());
        }
    }
}

/// Appends `~2`, `~3` and so on to ids that would look like an earlier one in a table.
fn number_repeats(ids: Vec<&mut String>) {
    let mut taken = HashSet::new();
    let repeats: Vec<_> = ids.into_iter().filter(|id| !taken.insert(table_field(id))).collect();
    for id in repeats {
        let mut candidates = (2..).map(|number| format!("{id}~{number}"));
        *id = candidates.find(|candidate| taken.insert(table_field(candidate))).unwrap_or_default();
    }
}
