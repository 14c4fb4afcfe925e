//! The utterances of a data set that a run takes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use otolith_data::{Checked, Measured, Problem, ProblemKind, read_samples, summarize};
use otolith_text::language::unescape;
use rayon::prelude::*;

use crate::{Error, Event, Job};

/// The utterances of a data set that can be used so far, and the reasons against the others.
pub(crate) struct Selection {
    pub path: PathBuf,
    pub usable: Vec<Measured>,
    problems: Vec<Problem>,
}

impl Selection {
    /// Takes the sound utterances of up to so many seconds.
    pub fn check(path: &Path, job: &Job, limit: f64) -> Result<Self, Error> {
        Self::of(otolith_data::check(path, job.allow_commands)?, path, limit)
    }

    /// The same for a data set that has been checked.
    pub fn of(Checked { usable, problems }: Checked, path: &Path, limit: f64) -> Result<Self, Error> {
        let mut selection = Self { path: path.into(), usable, problems };
        selection.leave_out(ProblemKind::AudioTooLong, |Measured { seconds, .. }| {
            (*seconds > limit)
                .then(|| format!("{seconds:.1} s, but data.longest_seconds is {limit}; cut it into segments"))
        })?;
        Ok(selection)
    }

    /// Takes in another's utterances, which are then reported with its own.
    pub fn append(&mut self, other: Self) {
        self.usable.extend(other.usable);
        self.problems.extend(other.problems);
    }

    /// Leaves out the utterances that are damaged where the check does not look.
    pub fn read_through(&mut self) -> Result<(), Error> {
        self.leave_out(ProblemKind::UnreadableAudio, |Measured { utterance, rate, .. }| {
            read_samples(utterance, *rate).err().map(|error| error.to_string())
        })
    }

    pub fn leave_out(
        &mut self,
        kind: ProblemKind,
        objection: impl Fn(&Measured) -> Option<String> + Sync + Send,
    ) -> Result<(), Error> {
        let mut objections = self.usable.par_iter().map(objection).collect::<Vec<_>>().into_iter();
        self.usable.retain(|Measured { utterance, .. }| {
            let Some(detail) = objections.next().flatten() else { return true };
            self.problems.push(Problem { id: utterance.id.clone(), kind, detail });
            false
        });
        if self.usable.is_empty() {
            return Err(Error::unusable(
                &self.path,
                format!("no utterance can be used\n{}", summarize(&self.problems)).trim_end(),
            ));
        }
        Ok(())
    }

    /// Reports what is left out.
    pub fn finish(self, on_event: &dyn Fn(Event)) -> Vec<Measured> {
        if !self.problems.is_empty() {
            let count = self.problems.iter().map(|problem| &problem.id).collect::<BTreeSet<_>>().len();
            let all = count + self.usable.len();
            on_event(Event::Warning(format!(
                "{}: skipping {count} of {all} utterances\n{}",
                self.path.display(),
                summarize(&self.problems)
            )));
        }
        self.usable
    }
}

/// Depends on the ids, speakers, texts and lengths, and on the sound of a few; not on where the files are.
pub(crate) fn fingerprint<'a>(
    utterances: &'a [Measured],
    translation: impl Fn(&str) -> Option<&'a String>,
) -> String {
    let lines = utterances.iter().map(|Measured { utterance, seconds, .. }| {
        let texts = utterance.transcripts().iter().chain(translation(&utterance.id));
        let texts: Vec<_> = texts.map(|text| unescape(text)).collect();
        format!("{} {:?} {seconds:.2} {}\n", utterance.id, utterance.speaker, texts.join("\t"))
    });
    // Coarse, so that a command which dithers still gives the same.
    let levels = utterances.iter().step_by(utterances.len().div_ceil(4)).map(|measured| {
        let samples = read_samples(&measured.utterance, measured.rate).unwrap_or_default();
        let thirds = samples.chunks(samples.len().div_ceil(3).max(1));
        thirds.map(|third| format!("{:.1e}", third.iter().map(|x| x * x).sum::<f32>().max(0.1))).collect()
    });
    crate::task::fingerprint(lines.chain(levels).flat_map(String::into_bytes))
}
