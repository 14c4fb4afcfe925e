//! Sorts a data set into what can be trained on and what cannot.

use std::collections::HashSet;
use std::path::Path;

use otolith_text::language::{matches, of_token, without_tokens};

use crate::listing::Listing;
use crate::measure::measure;
use crate::talker_tables::talker_table;
use crate::{Error, Problem, ProblemKind, Utterance};

/// Not counting spaces. Read speech has 10 to 20 in alphabetic scripts.
const MAX_CHARACTERS_PER_SECOND: f64 = 40.0;
/// Shorter clips are judged as if this long, since a tag such as `[laughter]` takes no time to say.
const MIN_JUDGED_SECONDS: f64 = 0.5;

/// What [`check()`](crate::check()) found.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Checked {
    /// The utterances without a problem, in file order.
    pub usable: Vec<Measured>,
    /// All that is wrong. An utterance may have several problems.
    pub problems: Vec<Problem>,
}

/// An utterance that has readable audio, and after [`check()`](crate::check()) a transcript or one for each talker.
#[derive(Clone, Debug, PartialEq)]
pub struct Measured {
    /// As [`load`](crate::load) gives it.
    pub utterance: Utterance,
    /// The length of its span, or else of its recording. More than zero.
    pub seconds: f64,
    /// The recording's own samples per second.
    pub rate: u32,
    /// How many channels [`read_channels`](crate::read_channels) gives.
    pub channels: usize,
}

/// Finds every problem in a Kaldi data directory or a manifest, and measures the rest.
///
/// Of a file whose header gives its length, only the header and the last moment are read. Shell
/// commands run only if `allow_commands` is set, and are problems otherwise.
///
/// ```
/// let checked = otolith_data::check("../../samples".as_ref(), false)?;
/// assert_eq!((checked.usable.len(), checked.problems.len()), (10, 0));
/// assert_eq!(checked.usable[0].rate, 16_000);
/// # Ok::<(), otolith_data::Error>(())
/// ```
///
/// # Errors
///
/// If a table cannot be read or holds a malformed line.
pub fn check(path: &Path, allow_commands: bool) -> Result<Checked, Error> {
    Ok(sort(Listing::read(path)?, allow_commands, true))
}

/// [`check()`] for the audio alone, of a data set, a folder or one recording. It reads no transcripts, and the
/// utterances have none.
///
/// # Errors
///
/// If the list of recordings or of segments cannot be read, or holds a malformed line.
pub fn check_audio(path: &Path, allow_commands: bool) -> Result<Checked, Error> {
    Ok(sort(Listing::read_audio(path)?, allow_commands, false))
}

fn sort(listing: Listing, allow_commands: bool, needs_text: bool) -> Checked {
    let Listing { mut utterances, conflicts, stray_texts, separated } = listing;
    let conflicting: HashSet<_> = conflicts.iter().map(|conflict| &conflict.id).collect();
    utterances.retain(|utterance| !conflicting.contains(&utterance.id));
    let stray_texts = stray_texts.into_iter().filter(|id| !conflicting.contains(id)).map(|id| Problem {
        id,
        kind: ProblemKind::NoAudioEntry,
        detail: "it has a transcript, but no line in wav.scp or segments".into(),
    });
    let mut problems: Vec<_> = conflicts.iter().map(Problem::from).chain(stray_texts).collect();

    let extents = measure(&utterances, allow_commands);
    let mut usable = Vec::with_capacity(utterances.len());
    for (utterance, extent) in utterances.into_iter().zip(extents) {
        let text_problem = if separated.contains(&utterance.id) {
            let detail = "which of its mixture's transcripts it says is not known".into();
            Some(Problem { id: utterance.id.clone(), kind: ProblemKind::SeparatedVoice, detail })
        } else {
            text_problem(&utterance, extent.as_ref().ok().map(|extent| extent.seconds)).filter(|_| needs_text)
        };
        match (extent, text_problem) {
            (Ok(extent), None) => {
                let channels = utterance.channel.map_or(extent.recording.channels, |_| 1);
                usable.push(Measured {
                    utterance,
                    seconds: extent.seconds,
                    rate: extent.recording.rate,
                    channels,
                });
            }
            (extent, text_problem) => problems.extend(extent.err().into_iter().chain(text_problem)),
        }
    }
    Checked { usable, problems }
}

fn text_problem(utterance: &Utterance, seconds: Option<f64>) -> Option<Problem> {
    // A lone `[BR]` is a breath, unless the utterance is in Breton.
    let is_foreign = |code: String| utterance.language.as_ref().is_none_or(|own| !matches(own, &code));
    let length = |text: &String| {
        let words = if of_token(text).is_some_and(is_foreign) { text.into() } else { without_tokens(text) };
        words.chars().filter(|c| !c.is_whitespace()).count()
    };
    let lengths = || utterance.transcripts().iter().map(length);
    let (kind, detail) = match (lengths().max(), lengths().position(|length| length == 0), seconds) {
        (None, ..) => (ProblemKind::MissingText, "it has no transcript".into()),
        (_, Some(talker), _) if !utterance.talker_texts.is_empty() => {
            (ProblemKind::EmptyText, format!("its `{}` has no words", talker_table(talker)))
        }
        (_, Some(_), _) => (ProblemKind::EmptyText, "its transcript has no words".into()),
        (Some(length), None, Some(seconds))
            if length as f64 > MAX_CHARACTERS_PER_SECOND * seconds.max(MIN_JUDGED_SECONDS) =>
        {
            let detail = format!("nobody says {length} characters in {seconds:.2} s; is it the right text?");
            (ProblemKind::TextTooLong, detail)
        }
        _ => return None,
    };
    Some(Problem { id: utterance.id.clone(), kind, detail })
}
