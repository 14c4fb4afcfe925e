//! Writes Kaldi data directories, sorted bytewise as Kaldi requires.

use std::collections::BTreeMap;
use std::path::Path;

use super::tidy;
use crate::data_set::{DataSet, Subject};
use crate::kaldi::WAV_SCP;
use crate::naming::without_whitespace;
use crate::output::write_file;
use crate::{Error, Span, Utterance, relocate};

/// Writes utterances as a Kaldi data directory, into a folder that exists.
pub fn write_kaldi(utterances: &[Utterance], folder: &Path) -> Result<(), Error> {
    let mut data = DataSet::default();
    utterances.iter().for_each(|utterance| data.add_talker_texts(utterance));
    write(&data, utterances.iter().collect(), folder)
}

/// Writes `utterances`, which are some or all of `data`, with their lines of its tables.
pub fn write(data: &DataSet, mut utterances: Vec<&Utterance>, folder: &Path) -> Result<(), Error> {
    utterances.sort_by_key(|&utterance| &utterance.id);
    let is_segmented =
        utterances.iter().any(|utterance| utterance.span.is_some() || utterance.channel.is_some());
    // Without `segments`, a recording goes by the id of its utterance.
    let written_id = |subject, utterance| match subject {
        Subject::Recording if !is_segmented => Subject::Utterance.id(utterance),
        _ => subject.id(utterance),
    };
    let table = |name: &str, value: &dyn Fn(&Utterance) -> Option<String>| {
        let rows = utterances.iter().filter_map(|&utterance| {
            Some((
                without_whitespace(written_id(Subject::of(name), utterance)?),
                on_one_line(&value(utterance)?),
            ))
        });
        write_table(&folder.join(name), rows.collect())
    };

    let mut recordings = BTreeMap::new();
    let mut speakers: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for &utterance in &utterances {
        recordings.insert(if is_segmented { &utterance.recording } else { &utterance.id }, &utterance.audio);
        if let Some(speaker) = &utterance.speaker {
            speakers.entry(without_whitespace(speaker)).or_default().push(utterance.id.as_str());
        }
    }
    let recordings = recordings.into_iter().map(|(id, audio)| Ok((id.clone(), relocate::scp_value(audio)?)));
    write_table(&folder.join(WAV_SCP), recordings.collect::<Result<_, Error>>()?)?;
    write_table(
        &folder.join("spk2utt"),
        speakers.into_iter().map(|(id, own)| (id, own.join(" "))).collect(),
    )?;

    table("segments", &|utterance| is_segmented.then(|| segment(utterance)))?;
    table("text", &|utterance| utterance.text.clone())?;
    table("utt2spk", &|utterance| utterance.speaker.as_deref().map(without_whitespace))?;
    table("utt2lang", &|utterance| utterance.language.clone())?;
    for (name, values) in &data.tables {
        table(name, &|utterance| values.get(Subject::of(name).id(utterance)?).cloned())?;
    }
    Ok(())
}

fn segment(utterance: &Utterance) -> String {
    let Span { start, end } = utterance.span.unwrap_or(Span::WHOLE);
    let channel = utterance.channel.map_or(String::new(), |channel| format!(" {channel}"));
    format!("{} {} {}{channel}", utterance.recording, tidy(start), end.map_or(-1.0, tidy))
}

fn on_one_line(value: &str) -> String {
    value.replace("\r\n", " ").replace(['\n', '\r', '\0'], " ")
}

/// A table with no rows is not written.
fn write_table(path: &Path, rows: BTreeMap<String, String>) -> Result<(), Error> {
    if rows.is_empty() {
        return Ok(());
    }
    write_file(path, |file| {
        rows.iter().try_for_each(|(id, value)| writeln!(file, "{}", format!("{id} {value}").trim_end()))
    })
}
