//! The words of recordings with several talkers. Each transcript is a turn, and its id is its recording's.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::{Transcript, refuse_alternatives};
use crate::text_file::{Line, TextFile};
use crate::{Error, kaldi, manifest, segments};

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
    Some(Transcript { id: first.id.clone(), text: texts.join(" "), speaker })
}

/// The N of `text_spkN`.
fn number(name: &str) -> Option<usize> {
    name.strip_prefix("text_spk")?.parse().ok()
}

/// A directory's `text_spkN` tables, by N.
pub fn tables(directory: &Path) -> BTreeMap<usize, PathBuf> {
    let entries = directory.read_dir().into_iter().flatten().flatten();
    entries.filter_map(|entry| Some((number(entry.file_name().to_str()?)?, entry.path()))).collect()
}

pub fn from_tables(tables: &BTreeMap<usize, PathBuf>) -> Result<Vec<Transcript>, Error> {
    let mut turns = Vec::new();
    for (number, table) in tables {
        turns.extend(kaldi::rows(&TextFile::read(table)?)?.iter().map(|row| Transcript {
            id: row.id.into(),
            text: row.value.into(),
            speaker: Some(number.to_string()),
        }));
    }
    Ok(turns)
}

/// The `text_spkN` values of a line of JSON, or else its segments if they have speakers.
pub fn from_json(id: &str, line: Line) -> Result<Vec<Transcript>, Error> {
    let object: Map<String, Value> = line.json()?;
    let turn = |speaker, text| Transcript { id: id.into(), text, speaker };
    let texts: BTreeMap<_, _> =
        object.iter().filter_map(|(key, text)| Some((number(key)?, manifest::as_text(text)?))).collect();
    if !texts.is_empty() {
        return Ok(texts.into_iter().map(|(number, text)| turn(Some(number.to_string()), text)).collect());
    }
    if !segments::have_speakers(&object) {
        return Ok(Vec::new());
    }
    let segments = segments::read(&object, line)?;
    // Segments without words only say who spoke when.
    Ok(segments.into_iter().filter_map(|segment| Some(turn(segment.speaker, segment.text?))).collect())
}

/// The turns of a NIST STM file, by recording and then by time.
pub fn from_stm<'a>(lines: impl Iterator<Item = Line<'a>>) -> Result<Vec<Transcript>, Error> {
    let mut turns = lines.map(stm_turn).collect::<Result<Vec<_>, _>>()?;
    turns.sort_by(|(start, turn), (other_start, other)| {
        turn.id.cmp(&other.id).then(start.total_cmp(other_start))
    });
    Ok(turns.into_iter().map(|(_, turn)| turn).collect())
}

fn stm_turn(line: Line) -> Result<(f64, Transcript), Error> {
    let fields: Vec<_> = line.text.split_whitespace().collect();
    let [id, _channel, speaker, start, end, ref words @ ..] = fields[..] else {
        let layout = "<recording> <channel> <speaker> <start> <end> <text>";
        return Err(line.error(format!("found `{}`; write `{layout}`", line.text)));
    };
    let span = line.span(line.seconds("start", start)?, Some(line.seconds("end", end)?))?;
    // A label such as `<o,f0,male>` may come first.
    let is_labelled = words.first().is_some_and(|word| word.starts_with('<') && word.ends_with('>'));
    let text = words[usize::from(is_labelled)..].join(" ");
    refuse_alternatives(&text, line)?;
    if text.eq_ignore_ascii_case("ignore_time_segment_in_scoring") {
        return Err(line.error("times cannot be left out of a score of words; remove this line"));
    }
    Ok((span.start, Transcript { id: id.into(), text, speaker: Some(speaker.into()) }))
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
