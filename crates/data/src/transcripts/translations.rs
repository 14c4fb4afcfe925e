//! The tables or keys `text.XX`, which hold each utterance's words in the language XX.

use std::collections::BTreeSet;
use std::path::Path;

use otolith_text::language;
use serde_json::{Map, Value};

use super::{Side, Transcript, directory, from_table};
use crate::text_file::TextFile;
use crate::{Error, manifest};

const PREFIX: &str = "text.";
/// Endings that look like a language's code, and mark a copy of `text`, another form of it, or a document.
const NOT_LANGUAGES: [&str; 14] =
    ["bak", "bpe", "csv", "gz", "lc", "old", "org", "raw", "swp", "tc", "tmp", "tok", "tsv", "txt"];

/// The translations into a language that a Kaldi data directory or a manifest has, in file order.
///
/// Each has its utterance's speaker and spoken language. `code` may have any spelling.
///
/// # Errors
///
/// If there are none, or they cannot be read.
pub fn load_translations(path: &Path, code: &str) -> Result<Vec<Transcript>, Error> {
    let codes = codes(path)?;
    let is_same = |found: &&String| language::canonical(found) == language::canonical(code);
    match codes.get(code).or_else(|| codes.iter().find(is_same)) {
        Some(found) => read(path, found),
        None => {
            let others: Vec<_> = codes.iter().map(|found| table(found)).collect();
            let others = if others.is_empty() { "none".into() } else { others.join(", ") };
            let problem = format!("it has no `{}`; add those translations (it has {others})", table(code));
            Err(Error::unsuitable(path, problem))
        }
    }
}

/// The XX of each `text.XX` in a data set, as written.
///
/// # Errors
///
/// If the data set cannot be read.
pub fn codes(path: &Path) -> Result<BTreeSet<String>, Error> {
    let mut codes = BTreeSet::new();
    if let Some(directory) = directory(path) {
        let entries = directory.read_dir().map_err(Error::unreadable(directory))?.flatten();
        let files = entries.filter(|entry| entry.path().is_file());
        codes.extend(files.filter_map(|file| code_of(file.file_name().to_str()?)));
    } else if manifest::is_manifest(path) {
        for line in TextFile::read(path)?.lines() {
            codes.extend(line.json::<Map<String, Value>>()?.keys().filter_map(|key| code_of(key)));
        }
    }
    Ok(codes)
}

pub fn table(code: &str) -> String {
    format!("{PREFIX}{code}")
}

/// Reads the translations of one of the [`codes`].
pub fn read(path: &Path, code: &str) -> Result<Vec<Transcript>, Error> {
    let name = table(code);
    if let Some(directory) = directory(path) {
        let table = directory.join(name);
        return from_table(&TextFile::read(&table)?, &table, Side::Reference);
    }
    let file = TextFile::read(path)?;
    let entries = manifest::entries(&file)?;
    let mut translations = Vec::new();
    for (id, entry) in manifest::names(&entries)?.into_iter().zip(entries) {
        let text = entry.line.json::<Map<String, Value>>()?.get(&name).and_then(manifest::as_text);
        translations.extend(text.map(|text| Transcript {
            language: entry.language,
            ..Transcript::new(id.utterance, text.trim(), entry.speaker)
        }));
    }
    Ok(translations)
}

fn code_of(name: &str) -> Option<String> {
    let code = name.strip_prefix(PREFIX)?;
    let language = code.split(['-', '_']).next()?.to_ascii_lowercase();
    (language::is_code(code) && !NOT_LANGUAGES.contains(&language.as_str())).then(|| code.into())
}
