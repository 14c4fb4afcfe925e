//! Who spoke when, from NIST's RTTM files or from JSON transcripts, and the UEM files that go with them.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::text_file::{Line, TextFile, has_extension, head, is_padding};
use crate::{Error, manifest, naming, segments, transcripts};

/// The kinds of RTTM line that are not turns.
const OTHER_TYPES: [&str; 13] = [
    "SPKR-INFO",
    "SEGMENT",
    "NOSCORE",
    "NO_RT_METADATA",
    "LEXEME",
    "NON-LEX",
    "NON-SPEECH",
    "FILLER",
    "EDIT",
    "IP",
    "SU",
    "CB",
    "A/P",
];

/// A stretch of one speaker's speech.
#[derive(Clone, Debug, PartialEq)]
pub struct Turn {
    /// Who speaks.
    pub speaker: String,
    /// In seconds.
    pub time: Range<f64>,
}

/// Whether `path` is an RTTM file, or a folder with turns and no words.
pub fn is_rttm(path: &Path) -> bool {
    if let Some(directory) = transcripts::directory(path) {
        return !transcripts::has_words(directory) && !rttm_files(directory).is_empty();
    }
    let is_turn = |line: &str| {
        let fields: Vec<_> = line.trim_matches(is_padding).split_whitespace().collect();
        matches!(fields[..], ["SPEAKER", _, _, start, _, _, _, _, ..] if start.parse::<f64>().is_ok())
    };
    // A pipe can be read only once.
    has_extension(path, &["rttm"]) || path.is_file() && head(path).lines().any(is_turn)
}

/// The turns of each recording, by id, from an RTTM file, a folder of `.rttm` files, a data directory with
/// an `rttm` file, or JSON transcripts whose segments have speakers.
///
/// # Errors
///
/// If a file cannot be read, a line is malformed, or two files describe one recording.
pub fn load_turns(path: &Path) -> Result<BTreeMap<String, Vec<Turn>>, Error> {
    if let Some(directory) = transcripts::directory(path) {
        return from_folder(directory);
    }
    let file = TextFile::read_gzipped(path)?;
    if transcripts::is_json(path, &file) { from_json(&file) } else { from_rttm(&file) }
}

/// The seconds to score in each recording, by id, from a UEM file.
///
/// # Errors
///
/// If the file cannot be read, or a line is malformed.
pub fn load_regions(path: &Path) -> Result<HashMap<String, Vec<Range<f64>>>, Error> {
    let mut regions: HashMap<_, Vec<_>> = HashMap::new();
    for line in records(&TextFile::read(path)?) {
        let [id, _channel, start, end] = line.text.split_whitespace().collect::<Vec<_>>()[..] else {
            return Err(
                line.error(format!("found `{}`; write `<recording> <channel> <start> <end>`", line.text))
            );
        };
        let time = between(line, line.seconds("start", start)?, line.seconds("end", end)?)?;
        regions.entry(id.into()).or_default().push(time);
    }
    Ok(regions)
}

/// A data directory's `rttm`, or else every `.rttm` file in the folder.
fn rttm_files(folder: &Path) -> Vec<PathBuf> {
    let table = folder.join("rttm");
    if table.is_file() {
        return vec![table];
    }
    let paths = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    // macOS leaves a hidden `._name` beside each file that it copies.
    let is_hidden =
        |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let mut files: Vec<_> =
        paths.filter(|path| has_extension(path, &["rttm"]) && path.is_file() && !is_hidden(path)).collect();
    files.sort();
    files
}

fn from_folder(folder: &Path) -> Result<BTreeMap<String, Vec<Turn>>, Error> {
    let files = rttm_files(folder);
    if files.is_empty() {
        return Err(Error::MissingTable { directory: folder.into(), table: "rttm" });
    }
    let (mut all, mut sources) = (BTreeMap::new(), HashMap::new());
    for path in &files {
        let mut recordings = from_rttm(&TextFile::read(path)?)?;
        if recordings.is_empty() && has_extension(path, &["rttm"]) {
            // Nobody spoke in the recording that the file is named after.
            let name = path.file_stem().unwrap_or_default().to_string_lossy();
            recordings.insert(naming::without_whitespace(&name), Vec::new());
        }
        for id in recordings.keys() {
            if let Some(earlier) = sources.insert(id.clone(), path) {
                let problem = format!("`{id}` is also in {}; keep one of the files", earlier.display());
                return Err(Error::unsuitable(path, problem));
            }
        }
        all.extend(recordings);
    }
    Ok(all)
}

fn from_rttm(file: &TextFile) -> Result<BTreeMap<String, Vec<Turn>>, Error> {
    let mut recordings: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for line in records(file) {
        match line.text.split_whitespace().collect::<Vec<_>>()[..] {
            [kind, ..] if OTHER_TYPES.iter().any(|other| kind.eq_ignore_ascii_case(other)) => {}
            [kind, id, _channel, start, length, _, _, speaker, ref rest @ ..]
                if kind.eq_ignore_ascii_case("SPEAKER") && is_ending(rest) =>
            {
                let start = line.seconds("start", start)?;
                let time = start..start + line.seconds("duration", length)?;
                recordings.entry(id.into()).or_default().push(Turn { speaker: speaker.into(), time });
            }
            _ => {
                return Err(line.error(format!(
                    "found `{}`; write `SPEAKER <recording> 1 <start> <duration> <NA> <NA> <speaker> <NA> \
                     <NA>`, with no spaces in the names",
                    line.text
                )));
            }
        }
    }
    Ok(recordings)
}

/// Whether the fields after a speaker are at most a confidence and a time, and not the rest of a name.
fn is_ending(fields: &[&str]) -> bool {
    fields.len() <= 2
        && fields.iter().all(|field| field.eq_ignore_ascii_case("<NA>") || field.parse::<f64>().is_ok())
}

fn from_json(file: &TextFile) -> Result<BTreeMap<String, Vec<Turn>>, Error> {
    let entries = manifest::entries(file)?;
    let recordings = entries.iter().zip(manifest::names(&entries)?).map(|(entry, name)| {
        let line = entry.line;
        let turn = |segment| match segment {
            segments::Segment { start: Some(start), end: Some(end), speaker: Some(speaker), .. } => {
                Ok(Turn { speaker, time: between(line, start, end)? })
            }
            _ => {
                Err(line.error("a segment lacks its `start`, `end` or `speaker`; transcribe with --diarize"))
            }
        };
        let turns = segments::read(&line.json()?, line)?.into_iter().map(turn);
        Ok((name.utterance, turns.collect::<Result<_, _>>()?))
    });
    recordings.collect()
}

fn between(line: Line, start: f64, end: f64) -> Result<Range<f64>, Error> {
    line.span(start, Some(end)).map(|_| start..end)
}

/// The lines that are not comments.
fn records(file: &TextFile) -> impl Iterator<Item = Line<'_>> {
    file.lines().filter(|line| !line.text.starts_with([';', '#']))
}
