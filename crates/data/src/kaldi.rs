//! Kaldi data directories: tables of `<id> <value>` lines that are joined by id.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use crate::listing::{Conflict, Listing};
use crate::text_file::{
    Line, TextFile, check_unique, folder_of, has_extension, locate, needs_working_directory,
};
use crate::{AudioSource, Error, ProblemKind, Span, Utterance, talker_tables};

pub const WAV_SCP: &str = "wav.scp";
/// The tables whose contents an [`Utterance`] holds.
pub const TABLES: [&str; 6] = [WAV_SCP, "segments", "text", "utt2spk", "spk2utt", "utt2lang"];

pub const QUOTES: [char; 2] = ['"', '\''];

/// A line of a table. The value may be empty, and may hold spaces.
pub struct Row<'a> {
    pub id: &'a str,
    pub value: &'a str,
    line: Line<'a>,
}

/// The rows of a table, whose ids must be unique.
pub fn rows(file: &TextFile) -> Result<Vec<Row<'_>>, Error> {
    let rows: Vec<_> = file.lines().map(row).collect();
    check_unique(rows.iter().map(|row| (row.id, row.line)))?;
    Ok(rows)
}

/// The rows of a table, whose repeated ids are noted in `listing`.
fn listed_rows<'a>(file: &'a TextFile, listing: &mut Listing) -> Vec<Row<'a>> {
    let rows: Vec<_> = file.lines().map(row).collect();
    listing.note_repeats(rows.iter().map(|row| (row.id, row.line)));
    rows
}

fn row(line: Line<'_>) -> Row<'_> {
    let (id, value) = line.text.split_once(char::is_whitespace).unwrap_or((line.text, ""));
    Row { id, value: value.trim_start(), line }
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

/// Reads a list of recordings, with any `segments` and speakers beside it if it is a directory's `wav.scp`.
pub fn list_audio(scp: &Path) -> Result<Listing, Error> {
    let folder = folder_of(scp);
    let mut listing = Listing::default();
    let file = TextFile::read(scp)?;
    let recordings = listed_rows(&file, &mut listing).into_iter().map(|row| recording(&row, folder));
    listing.utterances = recordings.collect::<Result<_, _>>()?;
    if !has_tables(scp) {
        return Ok(listing);
    }

    let segments = folder.join("segments");
    if segments.is_file() {
        cut_into_segments(&TextFile::read(&segments)?, &mut listing)?;
    }
    let mut speakers = listed_table(folder.join("utt2spk"), &mut listing)?;
    for utterance in &mut listing.utterances {
        utterance.speaker = speakers.remove(&utterance.id).filter(|speaker| !speaker.is_empty());
    }
    Ok(listing)
}

/// [`optional_table`], whose repeated ids are noted in `listing`.
fn listed_table(path: PathBuf, listing: &mut Listing) -> Result<HashMap<String, String>, Error> {
    if !path.is_file() {
        return Ok(HashMap::new());
    }
    let file = TextFile::read(&path)?;
    Ok(listed_rows(&file, listing).iter().map(|row| (row.id.into(), row.value.into())).collect())
}

/// [`list_audio`], with the other tables.
pub fn list(scp: &Path) -> Result<Listing, Error> {
    let (folder, mut listing) = (folder_of(scp), list_audio(scp)?);
    if !has_tables(scp) {
        return Ok(listing);
    }

    let mut table = |path| listed_table(path, &mut listing);
    let (mut texts, mut languages) = (table(folder.join("text"))?, table(folder.join("utt2lang"))?);
    let talkers = talker_tables::in_directory(folder)?.into_iter();
    let mut talkers =
        talkers.map(|(talker, path)| Ok((talker, table(path)?))).collect::<Result<Vec<_>, Error>>()?;
    for utterance in &mut listing.utterances {
        utterance.text = texts.remove(&utterance.id);
        utterance.talker_texts = talker_tables::texts(
            talkers.iter_mut().map(|(talker, texts)| (*talker, texts.remove(&utterance.id))),
        );
        utterance.language = languages.remove(&utterance.id).filter(|language| !language.is_empty());
    }
    let mut mixtures: HashSet<_> = talkers.into_iter().flat_map(|(_, texts)| texts.into_keys()).collect();
    listing.separated = take_separated(&listing.utterances, &mut mixtures);
    listing.stray_texts = mixtures.into_iter().chain(texts.into_keys()).collect();
    listing.stray_texts.sort();
    listing.stray_texts.dedup();
    Ok(listing)
}

/// The utterances `<mixture>-<number>` with no words of their own, as `enhance --speakers` writes them.
/// Their mixtures are removed from `mixtures`.
fn take_separated(utterances: &[Utterance], mixtures: &mut HashSet<String>) -> HashSet<String> {
    let wordless = utterances.iter().filter(|utterance| utterance.transcripts().is_empty());
    let voices = wordless.filter_map(|Utterance { id, .. }| {
        let (mixture, number) = id.rsplit_once('-')?;
        (number.parse::<usize>().is_ok() && mixtures.contains(mixture)).then(|| (id.clone(), mixture))
    });
    let (voices, taken): (HashSet<_>, HashSet<_>) = voices.unzip();
    mixtures.retain(|mixture| !taken.contains(mixture.as_str()));
    voices
}

/// Whether the files beside a list of recordings describe them.
pub fn has_tables(scp: &Path) -> bool {
    scp.file_name().is_some_and(|name| name.eq_ignore_ascii_case(WAV_SCP))
}

fn recording(row: &Row, folder: &Path) -> Result<Utterance, Error> {
    let audio = source(row.value, folder)
        .ok_or_else(|| row.line.error(format!("`{}` has no audio; write `<id> <path>`", row.id)))?;
    Ok(Utterance::whole(row.id, audio))
}

/// What the value of a line in an `.scp` file in `folder` points to, if anything.
pub fn source(value: &str, folder: &Path) -> Option<AudioSource> {
    match value.strip_suffix('|').map(str::trim_end) {
        None if !value.is_empty() => Some(files(value, folder)),
        Some(line) if !line.is_empty() => Some(command(line, folder)),
        _ => None,
    }
}

/// One path, which may hold spaces, or else ESPnet's columns of a path for each channel.
fn files(value: &str, folder: &Path) -> AudioSource {
    let whole = locate(folder, Path::new(unquote(value)));
    let words = words(value);
    if words.len() > 1 && !whole.exists() {
        let columns: Vec<_> = words.iter().map(|word| locate(folder, Path::new(word))).collect();
        if columns.iter().all(|path| has_extension(path, otolith_audio::EXTENSIONS) || path.is_file()) {
            return AudioSource::Files(columns);
        }
    }
    AudioSource::File(whole)
}

/// Splits at whitespace, except within a word that is quoted.
fn words(mut rest: &str) -> Vec<&str> {
    let mut words = Vec::new();
    while !rest.is_empty() {
        let quoted = QUOTES.iter().find_map(|&quote| rest.strip_prefix(quote)?.split_once(quote));
        let (word, after) = quoted.or(rest.split_once(char::is_whitespace)).unwrap_or((rest, ""));
        words.push(word);
        rest = after.trim_start();
    }
    words
}

/// A command's paths are looked up like any other: from `folder`, then from the working directory.
pub fn command(line: &str, folder: &Path) -> AudioSource {
    let mut paths = line.split_whitespace().map(unquote).filter(|word| word.contains(['/', '.']));
    let is_elsewhere = paths.any(|path| needs_working_directory(folder, Path::new(path)));
    AudioSource::Command {
        command: line.into(),
        directory: if is_elsewhere { ".".into() } else { folder.into() },
    }
}

fn unquote(text: &str) -> &str {
    QUOTES.iter().find_map(|&quote| text.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(text)
}

/// Replaces the whole recordings in `listing` with their segments.
fn cut_into_segments(file: &TextFile, listing: &mut Listing) -> Result<(), Error> {
    let wholes = std::mem::take(&mut listing.utterances);
    let recordings: HashMap<_, _> = wholes.iter().map(|whole| (whole.id.as_str(), whole)).collect();
    let repeated: HashSet<_> = listing.conflicts.iter().map(|conflict| conflict.id.clone()).collect();
    for row in listed_rows(file, listing) {
        let Segment { recording, span, channel } = segment(&row)?;
        let (kind, problem) = match recordings.get(recording) {
            Some(_) if repeated.contains(recording) => {
                (ProblemKind::DuplicateId, format!("is in {WAV_SCP} more than once; keep one"))
            }
            Some(&whole) => {
                listing.utterances.push(Utterance {
                    id: row.id.into(),
                    span: Some(span),
                    channel,
                    ..whole.clone()
                });
                continue;
            }
            None => {
                (ProblemKind::NoAudioEntry, format!("is not in {WAV_SCP}; add it there, or remove this line"))
            }
        };
        let error = row.line.error(format!("the recording `{recording}` {problem}"));
        listing.conflicts.push(Conflict { id: row.id.into(), kind, error });
    }
    Ok(())
}

struct Segment<'a> {
    recording: &'a str,
    span: Span,
    channel: Option<usize>,
}

fn segment<'a>(row: &Row<'a>) -> Result<Segment<'a>, Error> {
    let line = row.line;
    let (recording, start, end, channel) = match row.value.split_whitespace().collect::<Vec<_>>()[..] {
        [recording, start, end] => (recording, start, end, None),
        [recording, start, end, channel] => (recording, start, end, Some(channel)),
        _ => {
            let layout = "<utterance> <recording> <start> <end> [<channel>]";
            return Err(line.error(format!("found `{}`; write `{layout}`", line.text)));
        }
    };
    let start = line.seconds("start", start)?;
    let end = if end.parse() == Ok(-1.0) { None } else { Some(line.seconds("end", end)?) };
    let channel = channel.map(|value| line.channel(value)).transpose()?;
    Ok(Segment { recording, span: line.span(start, end)?, channel })
}
