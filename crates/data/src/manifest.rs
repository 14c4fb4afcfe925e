//! JSONL manifests with NeMo's keys.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::listing::Listing;
use crate::naming::{self, Clip};
use crate::text_file::{Line, TextFile, check_unique, folder_of, has_extension, locate};
use crate::{AudioSource, Error, Span, Utterance, segments, talker_tables};

/// The keys whose values an [`Utterance`] holds.
pub const KEYS: [&str; 12] = [
    "id",
    "audio_filepath",
    "offset",
    "duration",
    "channel",
    "channel_selector",
    "text",
    "speaker",
    "speaker_id",
    "lang",
    "language",
    "source_lang",
];

/// A line of a manifest. Scoring needs no audio and transcribing needs no text, so all is optional.
pub struct Entry<'a> {
    pub line: Line<'a>,
    id: Option<String>,
    /// One file, or one for each channel, or none.
    audio: Vec<PathBuf>,
    offset: Option<f64>,
    duration: Option<f64>,
    channel: Option<usize>,
    pub text: Option<String>,
    pub talker_texts: Vec<String>,
    pub predicted_text: Option<String>,
    pub speaker: Option<String>,
    pub language: Option<String>,
    pub segment_languages: Vec<String>,
}

pub fn is_manifest(path: &Path) -> bool {
    has_extension(path, &["json", "jsonl", "ndjson", "manifest"]) && !path.is_dir()
}

pub fn list(path: &Path) -> Result<Listing, Error> {
    let file = TextFile::read(path)?;
    let entries = file.lines().map(entry).collect::<Result<Vec<_>, _>>()?;
    let mut listing = Listing::default();
    listing.note_repeats(given_ids(&entries));
    let names = names(&entries)?;
    let divided: HashSet<_> =
        entries.iter().filter(|entry| entry.offset.is_some()).map(|entry| &entry.audio).collect();

    let utterance = |(entry, name): (&Entry, naming::Name)| {
        let audio = &entry.audio;
        if audio.is_empty() {
            return Err(entry.line.error("there is no `audio_filepath`; add the path of the audio"));
        }
        // A duration alone is a rounded note of the length: cutting there could lose the last word.
        let span = divided.contains(audio).then(|| {
            let start = entry.offset.unwrap_or(0.0);
            // NeMo reads a duration of zero as "to the end".
            Span { start, end: entry.duration.filter(|&length| length > 0.0).map(|length| start + length) }
        });
        Ok(Utterance {
            id: name.utterance,
            recording: name.recording,
            audio: AudioSource::of_files(audio.iter().map(|file| locate(folder_of(path), file)).collect()),
            span,
            channel: entry.channel,
            text: entry.text.clone(),
            talker_texts: entry.talker_texts.clone(),
            speaker: entry.speaker.clone(),
            language: entry.language.clone(),
        })
    };
    listing.utterances = entries.iter().zip(names).map(utterance).collect::<Result<_, _>>()?;
    Ok(listing)
}

/// The keys and values of each line that [`list`] ignores.
pub fn other_keys(path: &Path) -> Result<Vec<Vec<(String, String)>>, Error> {
    let others = |line: Line| {
        let others =
            line.json::<Map<String, Value>>()?.into_iter().filter(|(key, _)| !KEYS.contains(&key.as_str()));
        Ok(others.filter_map(|(key, value)| Some((key, as_text(&value)?))).collect())
    };
    TextFile::read(path)?.lines().map(others).collect()
}

/// A string without its quotes, nothing for `null`, and any other value as JSON.
pub fn as_text(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}

/// The lines of a manifest, whose ids must be unique.
pub fn entries(file: &TextFile) -> Result<Vec<Entry<'_>>, Error> {
    let entries = file.lines().map(entry).collect::<Result<Vec<_>, _>>()?;
    check_unique(given_ids(&entries))?;
    Ok(entries)
}

fn given_ids<'a>(entries: &'a [Entry]) -> impl Iterator<Item = (&'a str, Line<'a>)> {
    entries.iter().filter_map(|entry| Some((entry.id.as_deref()?, entry.line)))
}

/// The utterance and recording ids of each entry.
pub fn names(entries: &[Entry]) -> Result<Vec<naming::Name>, Error> {
    let clips = entries.iter().map(|entry| {
        let id = entry.id.as_deref();
        match entry.audio.first().map(PathBuf::as_path).or(id.map(Path::new)) {
            Some(file) => Ok(Clip { id, file, start: entry.offset.unwrap_or(0.0) }),
            None => Err(entry.line.error("there is no `audio_filepath` and no `id`; add one")),
        }
    });
    Ok(naming::name(&clips.collect::<Result<Vec<_>, _>>()?))
}

fn entry(line: Line<'_>) -> Result<Entry<'_>, Error> {
    let object: Map<String, Value> = line.json()?;

    // Numbers and strings stand in for each other: tools write `"speaker": 19` and `"offset": "1.5"`.
    let text = |key: &str| match object.get(key) {
        None | Some(Value::Null) => Ok(None),
        Some(Value::String(text)) => Ok(Some(text.trim().to_owned())),
        Some(Value::Number(number)) => Ok(Some(number.to_string())),
        Some(other) => Err(line.error(format!("`{key}` is {other}; write one string or number"))),
    };
    let filled = |key: &str| text(key).map(|value| value.filter(|value| !value.is_empty()));
    let seconds = |key: &str| filled(key)?.map(|value| line.seconds(key, &value)).transpose();
    // NeMo has no fixed key for this. Its option is `channel_selector`, for which "average" is the mix.
    let channel = filled("channel")?.or(filled("channel_selector")?).filter(|value| value != "average");
    let audio = match object.get("audio_filepath") {
        Some(list @ Value::Array(_)) => Vec::deserialize(list).map_err(|_| {
            line.error(format!("`audio_filepath` is {list}; write a path, or a list of paths"))
        })?,
        _ => filled("audio_filepath")?.map(PathBuf::from).into_iter().collect(),
    };
    let talkers = talker_tables::in_object(&object, line)?.into_iter();
    let talkers = talkers.map(|(talker, key)| Ok((talker, text(key)?))).collect::<Result<Vec<_>, Error>>()?;

    Ok(Entry {
        line,
        id: filled("id")?.map(|id| naming::without_whitespace(&id)),
        audio,
        offset: seconds("offset")?,
        duration: seconds("duration")?,
        channel: channel.map(|value| line.channel(&value)).transpose()?,
        text: text("text")?,
        talker_texts: talker_tables::texts(talkers),
        predicted_text: text("pred_text")?,
        speaker: filled("speaker")?.or(filled("speaker_id")?),
        language: filled("lang")?.or(filled("language")?).or(filled("source_lang")?),
        segment_languages: segments::languages(&object),
    })
}
