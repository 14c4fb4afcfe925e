//! The diarization error rate: how much speech is missed, invented or given to the wrong speaker.
//!
//! ```
//! use otolith_text::score::diarization::{Options, Recording, Score, Turn};
//!
//! let call = |turns| [Recording { id: "call", turns }];
//! let said = call(vec![Turn { speaker: "ann", time: 0.0..6.0 }, Turn { speaker: "bob", time: 6.0..8.0 }]);
//! let heard = call(vec![Turn { speaker: "1", time: 0.0..8.0 }]);
//! let times = Score::new(&said, &heard, &Options::default())?.times();
//! assert_eq!((times.confusion.as_secs(), times.error_rate()), (2, Some(25.0)));
//! # Ok::<(), otolith_text::score::Error>(())
//! ```

mod sweep;

use std::collections::HashMap;
use std::iter::Sum;
use std::ops::Range;
use std::time::Duration;

use rayon::prelude::*;

use super::statistics::{self, Block};
use super::{Comparison, Error, Interval, unpaired};

/// The latest time, in seconds: 115 days. Sums of microseconds then cannot overflow.
pub const LATEST: f64 = 1e7;

/// A stretch of one speaker's speech. Where a speaker's turns overlap each other, the time counts once.
#[derive(Clone, Debug, PartialEq)]
pub struct Turn<'a> {
    /// Only tells the speakers of one recording apart, on one side.
    pub speaker: &'a str,
    /// In seconds.
    pub time: Range<f64>,
}

/// Who spoke when in a recording.
#[derive(Clone, Debug, PartialEq)]
pub struct Recording<'a> {
    /// Pairs a hypothesis with its reference. Unique on each side.
    pub id: &'a str,
    /// In any order.
    pub turns: Vec<Turn<'a>>,
}

/// Which times are scored. The default is all of them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options {
    /// Left out on each side of the start and the end of each reference turn, as by NIST's `md-eval`.
    /// `pyannote.metrics` takes the whole width, which is twice this.
    pub collar: Duration,
    /// Leaves out the times at which several reference speakers talk.
    pub skip_overlap: bool,
    /// The only seconds to score in each recording, by id, as in a UEM file.
    pub regions: Option<HashMap<String, Vec<Range<f64>>>>,
}

/// The errors in some speech, by kind. Time in which two people talk counts twice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Times {
    /// The speech in the references.
    pub reference_length: Duration,
    /// Where the hypothesis has too few speakers.
    pub missed: Duration,
    /// Where it has too many.
    pub false_alarm: Duration,
    /// Where it has the wrong ones.
    pub confusion: Duration,
}

impl Times {
    /// Errors of all kinds.
    pub fn errors(self) -> Duration {
        self.missed + self.false_alarm + self.confusion
    }

    /// The diarization error rate in percent, if there is speech. False alarms can take it past 100.
    pub fn error_rate(self) -> Option<f64> {
        self.percent(self.errors())
    }

    /// `time` in percent of the reference speech, if there is any.
    pub fn percent(self, time: Duration) -> Option<f64> {
        (!self.reference_length.is_zero()).then(|| 100.0 * time.div_duration_f64(self.reference_length))
    }
}

impl Sum for Times {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |total, part| Self {
            reference_length: total.reference_length + part.reference_length,
            missed: total.missed + part.missed,
            false_alarm: total.false_alarm + part.false_alarm,
            confusion: total.confusion + part.confusion,
        })
    }
}

/// One system's turns, measured against the references.
#[derive(Clone, Debug)]
pub struct Score<'a> {
    /// The id and the errors of each reference, in their order.
    pub recordings: Vec<(&'a str, Times)>,
    /// The ids of references without a hypothesis, which count as wholly missed.
    pub missing: Vec<&'a str>,
    /// The ids of hypotheses without a reference, which are left out.
    pub unknown: Vec<&'a str>,
}

impl<'a> Score<'a> {
    /// Measures each reference against the hypothesis of the same id, with the best pairing of its speakers.
    ///
    /// # Errors
    ///
    /// If there are hypotheses but no shared id, a time is impossible, the regions lack a reference, or no reference
    /// speech is scored.
    pub fn new(
        references: &[Recording<'a>],
        hypotheses: &[Recording<'a>],
        options: &Options,
    ) -> Result<Self, Error> {
        if references.is_empty() {
            return Err(Error::NoReferenceSpeech);
        }
        // A diarizer that hears nobody writes no line at all.
        let (missing, unknown) = match hypotheses {
            [] => (references.iter().map(|said| said.id).collect(), Vec::new()),
            _ => unpaired(references, hypotheses, |recording| recording.id)?,
        };
        let heard: HashMap<_, _> = hypotheses.iter().map(|heard| (heard.id, &heard.turns[..])).collect();
        let measured = references.par_iter().map(|said| {
            let heard = heard.get(said.id).copied().unwrap_or_default();
            Ok((said.id, sweep::measure(said, heard, options)?))
        });
        // Collected twice, so that the error is the first one whatever the threads do.
        let recordings = measured.collect::<Vec<_>>().into_iter().collect::<Result<_, Error>>()?;
        let score = Self { recordings, missing, unknown };
        if score.times().reference_length.is_zero() { Err(Error::NoReferenceSpeech) } else { Ok(score) }
    }

    /// The errors of all recordings together.
    pub fn times(&self) -> Times {
        self.recordings.iter().map(|&(_, times)| times).sum()
    }

    /// The 95% bootstrap interval of the error rate, over recordings. One is too few to give it.
    pub fn confidence_interval(&self, seed: u64) -> Option<Interval> {
        statistics::interval(&self.blocks(), seed)
    }

    /// Tests whether `other`'s error rate differs from this one by more than chance.
    ///
    /// # Errors
    ///
    /// If the two were not scored against the same references in the same way.
    pub fn compare(&self, other: &Score, seed: u64) -> Result<Comparison, Error> {
        statistics::compare(&self.blocks(), &other.blocks(), seed)
    }

    fn blocks(&self) -> Vec<Block> {
        let block = |&(_, times): &(_, Times)| Block {
            errors: times.errors().as_micros() as i64,
            length: times.reference_length.as_micros() as i64,
        };
        self.recordings.iter().map(block).collect()
    }
}
