//! The words of recordings with several talkers. Each transcript is a turn, and its id is its recording's.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use serde_json::{Map, Value};

use super::Transcript;
use crate::text_file::{Line, TextFile};
use crate::{Error, kaldi, manifest, segments, talker_tables};

/// Whether any recording has more than one talker.
pub fn has_talkers(turns: &[Transcript]) -> bool {
    let mut first_talkers = HashMap::new();
    turns.iter().any(|turn| *first_talkers.entry(&turn.id).or_insert(&turn.speaker) != &turn.speaker)
}

/// One recording's turns as a single transcript, which keeps the speaker if they share one.
pub fn join(turns: &[Transcript]) -> Option<Transcript> {
    let first = turns.first()?;
    let texts: Vec<_> = turns.iter().map(|turn| turn.text.as_str()).collect();
    let speaker = first.speaker.clone().filter(|_| !has_talkers(turns));
    let segment_languages = turns.iter().filter_map(|turn| turn.language.clone()).collect();
    Some(Transcript { segment_languages, ..Transcript::new(&first.id, texts.join(" "), speaker) })
}

/// The turns in a directory's `text_spkN` tables.
pub fn from_tables(directory: &Path) -> Result<Vec<Transcript>, Error> {
    let mut turns = Vec::new();
    for (talker, table) in talker_tables::in_directory(directory)? {
        turns.extend(
            kaldi::rows(&TextFile::read(&table)?)?
                .iter()
                .map(|row| Transcript::new(row.id, row.value, Some(name(talker)))),
        );
    }
    Ok(turns)
}

/// The N of a talker's `text_spkN`.
fn name(talker: usize) -> String {
    (talker + 1).to_string()
}

/// The `text_spkN` values of a line of JSON, or else its segments if they have speakers.
pub fn from_json(id: &str, line: Line) -> Result<Vec<Transcript>, Error> {
    let object: Map<String, Value> = line.json()?;
    let turn = |speaker, text: String| Transcript::new(id, text, speaker);
    let texts: Vec<_> = (talker_tables::in_object(&object, line)?.into_iter())
        .filter_map(|(talker, key)| Some(turn(Some(name(talker)), manifest::as_text(&object[key])?)))
        .collect();
    if !texts.is_empty() {
        return Ok(texts);
    }
    if !segments::have_speakers(&object) {
        return Ok(Vec::new());
    }
    let segments = segments::read(&object, line)?;
    // Segments without words only say who spoke when.
    let spoken = segments.into_iter().filter_map(|segment| {
        Some(Transcript { language: segment.language, ..turn(segment.speaker, segment.text?) })
    });
    Ok(spoken.collect())
}

/// Reads the ids of hypotheses as `<id>-<talker>` wherever that names a reference.
///
/// With references `a` and `a-1`, the hypothesis `a-1` could be either. A file is written in one style, so
/// the style that fits more of its ids decides.
pub fn split_ids(hypotheses: &mut [Transcript], references: &[Transcript]) {
    let known: HashSet<_> = references.iter().map(|reference| reference.id.as_str()).collect();
    let split = |id: &str| {
        let (recording, talker) = id.rsplit_once('-')?;
        Some((*known.get(recording)?, talker.to_owned()))
    };
    let ids = || hypotheses.iter().map(|hypothesis| hypothesis.id.as_str());
    let whole: Vec<&str> = ids().filter_map(|id| known.get(id).copied()).collect();
    let prefers_talkers = ids().filter_map(split).count() > whole.len();
    let is_ambiguous = |id: &&str| split(id).is_some();
    let whole: HashSet<_> = whole.into_iter().filter(|id| !(prefers_talkers && is_ambiguous(id))).collect();

    for hypothesis in hypotheses {
        // Beside a line for all of `a`, `a-2` is another utterance, and not a talker.
        if let Some((recording, talker)) = split(&hypothesis.id)
            && !whole.contains(recording)
            && !whole.contains(hypothesis.id.as_str())
        {
            hypothesis.id = recording.into();
            hypothesis.speaker = Some(talker);
        }
    }
}
