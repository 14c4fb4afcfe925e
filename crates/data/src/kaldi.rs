//! Kaldi data directories: tables of `<id> <value>` lines that are joined by id.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::text_file::{
    Line, TextFile, check_unique, folder_of, has_extension, locate, needs_working_directory,
};
use crate::{AudioSource, Error, Span, Utterance};

pub const WAV_SCP: &str = "wav.scp";

/// A line of a table. The value may be empty, and may hold spaces.
pub struct Row<'a> {
    pub id: &'a str,
    pub value: &'a str,
    line: Line<'a>,
}

/// The rows of a table, whose ids must be unique.
pub fn rows(file: &TextFile) -> Result<Vec<Row<'_>>, Error> {
    let rows: Vec<_> = file
        .lines()
        .map(|line| {
            let (id, value) = line.text.split_once(char::is_whitespace).unwrap_or((line.text, ""));
            Row { id, value: value.trim_start(), line }
        })
        .collect();
    check_unique(rows.iter().map(|row| (row.id, row.line)))?;
    Ok(rows)
}

/// The values of a table by id, or none if there is no such file.
pub fn optional_table(path: &Path) -> Result<HashMap<String, String>, Error> {
    if !path.is_file() {
        return Ok(HashMap::new());
    }
    Ok(rows(&TextFile::read(path)?)?.iter().map(|row| (row.id.into(), row.value.into())).collect())
}

/// The list of recordings that `path` is, or holds.
pub fn recording_list(path: &Path) -> Option<PathBuf> {
    if path.is_dir() {
        Some(path.join(WAV_SCP)).filter(|list| list.is_file())
    } else {
        has_extension(path, &["scp"]).then(|| path.into())
    }
}

/// Reads a list of recordings, and the tables beside it if it is a directory's `wav.scp`.
pub fn load(list: &Path) -> Result<Vec<Utterance>, Error> {
    let folder = folder_of(list);
    let file = TextFile::read(list)?;
    let recordings = rows(&file)?.into_iter().map(|row| recording(&row, folder));
    let mut utterances = recordings.collect::<Result<Vec<_>, _>>()?;
    if !list.file_name().is_some_and(|name| name.eq_ignore_ascii_case(WAV_SCP)) {
        return Ok(utterances);
    }

    let segments = folder.join("segments");
    if segments.is_file() {
        let recordings = utterances.iter().map(|whole| (whole.id.as_str(), whole)).collect();
        let file = TextFile::read(&segments)?;
        utterances = rows(&file)?.iter().map(|row| segment(row, &recordings)).collect::<Result<_, _>>()?;
    }

    let mut texts = optional_table(&folder.join("text"))?;
    let mut speakers = optional_table(&folder.join("utt2spk"))?;
    let mut languages = optional_table(&folder.join("utt2lang"))?;
    for utterance in &mut utterances {
        utterance.text = texts.remove(&utterance.id);
        utterance.speaker = speakers.remove(&utterance.id).filter(|speaker| !speaker.is_empty());
        utterance.language = languages.remove(&utterance.id).filter(|language| !language.is_empty());
    }
    Ok(utterances)
}

fn recording(row: &Row, folder: &Path) -> Result<Utterance, Error> {
    let audio = match row.value.strip_suffix('|').map(str::trim_end) {
        None if !row.value.is_empty() => AudioSource::File(locate(folder, Path::new(unquote(row.value)))),
        Some(command) if !command.is_empty() => {
            AudioSource::Command { command: command.into(), directory: command_directory(command, folder) }
        }
        _ => return Err(row.line.error(format!("`{}` has no audio; write `<id> <path>`", row.id))),
    };
    Ok(Utterance {
        id: row.id.into(),
        recording: row.id.into(),
        audio,
        span: None,
        channel: None,
        text: None,
        speaker: None,
        language: None,
    })
}

/// A command's paths are looked up like any other: from `folder`, then from the working directory.
fn command_directory(command: &str, folder: &Path) -> PathBuf {
    let mut paths = command.split_whitespace().map(unquote).filter(|word| word.contains(['/', '.']));
    if paths.any(|path| needs_working_directory(folder, Path::new(path))) {
        ".".into()
    } else {
        folder.into()
    }
}

fn unquote(text: &str) -> &str {
    ['"', '\''].iter().find_map(|&quote| text.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(text)
}

fn segment(row: &Row, recordings: &HashMap<&str, &Utterance>) -> Result<Utterance, Error> {
    let line = row.line;
    let (recording, start, end, channel) = match row.value.split_whitespace().collect::<Vec<_>>()[..] {
        [recording, start, end] => (recording, start, end, None),
        [recording, start, end, channel] => (recording, start, end, Some(channel)),
        _ => {
            let layout = "<utterance> <recording> <start> <end> [<channel>]";
            return Err(line.error(format!("found `{}`; write `{layout}`", line.text)));
        }
    };
    let Some(&whole) = recordings.get(recording) else {
        return Err(line.error(format!(
            "the recording `{recording}` is not in {WAV_SCP}; add it there, or remove this line"
        )));
    };

    let start = line.seconds("start", start)?;
    let end = if end.parse() == Ok(-1.0) { None } else { Some(line.seconds("end", end)?) };
    if let Some(end) = end.filter(|&end| end < start) {
        return Err(line.error(format!(
            "the end, {end}, is before the start, {start}; write a time in the recording, or -1 for its end"
        )));
    }
    let channel = channel.map(|value| line.channel(value)).transpose()?;
    Ok(Utterance { id: row.id.into(), span: Some(Span { start, end }), channel, ..whole.clone() })
}
