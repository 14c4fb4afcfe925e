//! Divides a data set so that no speaker is in two parts.

use std::collections::BTreeMap;
use std::path::Path;

use crate::data_set::DataSet;
use crate::export::kaldi;
use crate::output::{Draft, Report, Written};
use crate::{Error, Utterance, voices};

/// How to [`split`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SplitOptions {
    /// The share of the utterances for `dev`, or 0 for no such folder.
    pub dev: f64,
    /// The share of the utterances for `test`, or 0 for no such folder.
    pub test: f64,
    /// Decides who goes where.
    pub seed: u64,
}

impl Default for SplitOptions {
    fn default() -> Self {
        Self { dev: 0.1, test: 0.1, seed: 0 }
    }
}

/// The utterances of one speaker.
type Speaker<'a> = Vec<&'a Utterance>;

/// Writes the Kaldi data directories `train`, `dev` and `test` into the new folder `output`.
///
/// The shares are met as nearly as whole speakers allow. The order of the lines makes no difference.
///
/// # Errors
///
/// If the shares are impossible, an utterance has no speaker, there are fewer speakers than parts, or
/// `output` is taken.
pub fn split(path: &Path, output: &Path, options: SplitOptions) -> Result<Report, Error> {
    let SplitOptions { dev, test, seed } = options;
    if !(dev >= 0.0 && test >= 0.0 && dev + test > 0.0 && dev + test < 1.0) {
        return Err(Error::ImpossibleShares { dev, test });
    }
    let draft = Draft::new(output)?;
    let data = DataSet::read(path)?;
    let mut speakers = by_speaker(&data.utterances, path)?;
    let mut report = Report { written: Vec::new(), notes: data.notes.clone() };
    report.notes.extend(data.lookalike_speakers());
    let is_joined = |speaker: &String| voices::split(speaker).len() > 1;
    if data.utterances.iter().any(|utterance| utterance.talker_texts.len() > 1) {
        let note = "a mixture has one speaker's name but several voices, which may be in several parts; \
                    split first, and mix each part";
        report.notes.insert(note.into());
    } else if data.utterances.iter().flat_map(|utterance| &utterance.speaker).any(is_joined) {
        let note = "a joined utterance has several voices, and its speech may be in several parts; \
                    split first, and join each part";
        report.notes.insert(note.into());
    } else if speakers.len() == data.utterances.len() {
        report
            .notes
            .insert("each utterance has a speaker of its own, so a voice may be in several parts".into());
    }

    // The test set is drawn first, so that changing the share of `dev` leaves it alone.
    let held_out: Vec<_> =
        [("test", test), ("dev", dev)].into_iter().filter(|(_, share)| *share > 0.0).collect();
    if speakers.len() <= held_out.len() {
        let (found, needed) = (speakers.len(), held_out.len() + 1);
        let remedy = if found == 2 { "pass --test 0" } else { "name sessions or chapters as the speakers" };
        let problem = format!("it has {found} speaker(s), and {needed} parts need one each; {remedy}");
        return Err(Error::unsuitable(path, problem));
    }
    fastrand::Rng::with_seed(seed).shuffle(&mut speakers);
    let mut parts = Vec::new();
    for (index, &(name, share)) in held_out.iter().enumerate() {
        let later_parts = held_out.len() - index;
        parts.push((name, draw(&mut speakers, share * data.utterances.len() as f64, later_parts)));
    }
    parts.push(("train", speakers.concat()));

    for (name, utterances) in parts.into_iter().rev() {
        report.written.push(Written::new(output.join(name), utterances.iter().copied()));
        kaldi::write(&data, utterances, &draft.path().join(name))?;
    }
    draft.commit()?;
    Ok(report)
}

fn by_speaker<'a>(utterances: &'a [Utterance], path: &Path) -> Result<Vec<Speaker<'a>>, Error> {
    let mut speakers: BTreeMap<_, Speaker> = BTreeMap::new();
    for utterance in utterances {
        speakers.entry(utterance.speaker.as_deref()).or_default().push(utterance);
    }
    if let Some(unknown) = speakers.get(&None) {
        let (count, total, first) = (unknown.len(), utterances.len(), &unknown[0].id);
        let problem = format!(
            "{count} of its {total} utterances have no speaker, such as `{first}`; \
             name them in utt2spk, or under `speaker` in a manifest"
        );
        return Err(Error::unsuitable(path, problem));
    }
    Ok(speakers.into_values().collect())
}

/// Takes each speaker who brings the count nearer to `wanted`: at least one, and leaving `reserved`.
fn draw<'a>(speakers: &mut Vec<Speaker<'a>>, wanted: f64, reserved: usize) -> Vec<&'a Utterance> {
    let mut spare = speakers.len() - reserved;
    let mut drawn = Vec::new();
    speakers.retain(|speaker| {
        let is_taken = spare > 0 && drawn.len() as f64 + speaker.len() as f64 / 2.0 < wanted;
        if is_taken {
            drawn.extend(speaker);
            spare -= 1;
        }
        !is_taken
    });
    match (0..speakers.len()).min_by_key(|&index| speakers[index].len()) {
        Some(smallest) if drawn.is_empty() => speakers.remove(smallest),
        _ => drawn,
    }
}
