//! The tables or keys `text_spk1`, `text_spk2` and so on, which hold the words of talkers who overlap.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use crate::Error;
use crate::text_file::Line;

const PREFIX: &str = "text_spk";
const MAX_TALKERS: usize = 32;

/// The name of the table or key that holds the words of a talker, who is counted from zero.
pub fn talker_table(talker: usize) -> String {
    format!("{PREFIX}{}", talker + 1)
}

/// Whether `name` is `text_spk` and a number, even a wrong one.
pub fn is_talker_table(name: &str) -> bool {
    let number = name.strip_prefix(PREFIX).unwrap_or_default();
    !number.is_empty() && number.bytes().all(|digit| digit.is_ascii_digit())
}

/// A directory's tables, by talker.
pub fn in_directory(directory: &Path) -> Result<BTreeMap<usize, PathBuf>, Error> {
    let entries = directory.read_dir().into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    let table = |name: String| {
        let talker = talker(&name).map_err(|problem| Error::unsuitable(directory, problem))?;
        Ok((talker, directory.join(name)))
    };
    names.filter(|name| is_talker_table(name)).map(table).collect()
}

/// The keys of a line of JSON, by talker.
pub fn in_object<'a>(object: &'a Map<String, Value>, line: Line) -> Result<BTreeMap<usize, &'a str>, Error> {
    let keys = object.keys().map(String::as_str).filter(|key| is_talker_table(key));
    keys.map(|key| Ok((talker(key).map_err(|problem| line.error(problem))?, key))).collect()
}

/// An utterance's `talker_texts`, from what each talker's table or key has for it. A gap becomes an empty text.
pub fn texts(found: impl IntoIterator<Item = (usize, Option<String>)>) -> Vec<String> {
    let mut texts = Vec::new();
    for (talker, text) in found.into_iter().filter_map(|(talker, text)| Some((talker, text?))) {
        texts.resize(texts.len().max(talker + 1), String::new());
        texts[talker] = text;
    }
    texts
}

fn talker(name: &str) -> Result<usize, String> {
    (0..MAX_TALKERS).find(|&talker| talker_table(talker) == name).ok_or_else(|| {
        format!("`{name}` names no talker; number them from `{PREFIX}1` to `{PREFIX}{MAX_TALKERS}`")
    })
}
