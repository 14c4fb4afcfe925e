//! Chooses the utterances of a data set that scenes are made of.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::Speakers;
use crate::{Error, Measured, Utterance, check, summarize};

/// The usable utterances, which must have enough speakers for scenes of so many `talkers`.
pub fn read(
    path: &Path,
    talkers: usize,
    allow_commands: bool,
    notes: &mut BTreeSet<String>,
) -> Result<(Vec<Measured>, Speakers), Error> {
    let checked = check(path, allow_commands)?;
    let (sources, problems) = (checked.usable, summarize(&checked.problems));
    let utterances = || sources.iter().map(|source| &source.utterance);
    let speakers = Speakers::new(utterances().map(|utterance| utterance.speaker.as_deref()));
    let unsuitable = |problem: String| Err(Error::unsuitable(path, problem.trim_end()));
    if sources.is_empty() {
        return unsuitable(format!("it has no utterance with audio and a transcript\n{problems}"));
    }
    if let Some(Utterance { id, .. }) = utterances().find(|utterance| utterance.transcripts().len() > 1) {
        return unsuitable(format!("`{id}` has several talkers already; give utterances of one each"));
    }
    if speakers.count() < talkers {
        return unsuitable(format!(
            "it has {} speaker(s), and {talkers} talkers need one each; add speakers, or lower --talkers",
            speakers.count()
        ));
    }
    if !problems.is_empty() {
        notes.insert(format!("left out the utterances with these problems:\n{problems}"));
    }
    let unnamed = utterances().filter(|utterance| utterance.speaker.is_none()).count();
    if unnamed > 0 && talkers > 1 {
        notes.insert(format!(
            "{unnamed} utterance(s) have no speaker, so a voice may overlap itself; name them in utt2spk"
        ));
    }
    Ok((sources, speakers))
}

pub fn commonest_rate(sources: &[Measured]) -> u32 {
    let mut counts = BTreeMap::new();
    sources.iter().for_each(|source| *counts.entry(source.rate).or_insert(0) += 1);
    counts.into_iter().max_by_key(|&(_, count)| count).expect("there are sources").0
}
