//! `otolith score`: error rates of a recogniser's output.

mod json;
mod text;
mod turns;
mod words;

use std::io::{self, BufWriter, Write};
use std::iter;
use std::path::{Path, PathBuf};
use std::time::Duration;

use otolith_text::normalize::Normalizer;
use otolith_text::score::{self, Comparison, Interval, Options, Unit};

use crate::choice::one_of;
use crate::console::{self, UsageError};

/// Count a recogniser's errors against reference transcripts, or a diarizer's against reference turns
#[derive(Debug, clap::Args)]
pub struct Args {
    /// What was said: an `<id> <text>` table, a data directory, JSON lines, a trn or an STM file.
    /// Or who spoke when: an RTTM file, or a folder of them
    #[arg(value_name = "REF")]
    reference: PathBuf,

    /// What was recognised, in any of the same formats
    #[arg(value_name = "HYP")]
    hypothesis: PathBuf,

    /// What to measure [default: der for RTTM, cpwer if REF has several talkers, else wer]
    #[arg(long, value_parser = one_of(Metric::ALL.map(|metric| (metric.name(), metric))))]
    metric: Option<Metric>,

    #[command(flatten)]
    counting: Counting,

    /// Show each utterance's reference and hypothesis, aligned
    #[arg(long)]
    alignments: bool,

    /// Test whether a second system's output is better or worse by more than chance
    #[arg(long, value_name = "HYP2")]
    compare: Option<PathBuf>,

    /// Seed for the confidence interval and the significance test
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,

    /// Print one JSON object
    #[arg(long)]
    json: bool,

    /// Seconds to leave out on each side of a reference turn's start and end, as in NIST's md-eval.
    /// pyannote's collar is twice this [default: 0]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, allow_negative_numbers = true)]
    #[arg(help_heading = "DER")]
    collar: Option<Duration>,

    /// Leave out the times at which several reference speakers talk
    #[arg(long, help_heading = "DER")]
    skip_overlap: bool,

    /// Score only the times in a file of `<recording> <channel> <start> <end>` lines
    #[arg(long, value_name = "FILE", help_heading = "DER")]
    uem: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Metric {
    Wer,
    CpWer,
    Der,
}

impl Metric {
    const ALL: [Self; 3] = [Self::Wer, Self::CpWer, Self::Der];

    fn name(self) -> &'static str {
        match self {
            Self::Wer => "wer",
            Self::CpWer => "cpwer",
            Self::Der => "der",
        }
    }
}

/// One hypothesis file and how it fared.
struct System<'a, Score> {
    path: &'a Path,
    score: Score,
    interval: Option<Interval>,
}

/// Everything that is printed.
struct Report<'a, Score> {
    system: System<'a, Score>,
    rival: Option<(System<'a, Score>, Comparison)>,
}

impl<'a, Score> Report<'a, Score> {
    /// `systems` follows [`Args::hypotheses`].
    fn new(
        mut systems: impl Iterator<Item = anyhow::Result<System<'a, Score>>>,
        compare: impl Fn(&Score, &Score) -> Result<Comparison, score::Error>,
    ) -> anyhow::Result<Self> {
        let system = systems.next().expect("HYP is required")?;
        let rival = systems.next().transpose()?;
        let rival = rival.map(|rival| compare(&system.score, &rival.score).map(|test| (rival, test)));
        Ok(Self { system, rival: rival.transpose()? })
    }
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let rttm = iter::once(&*args.reference).chain(args.hypotheses()).find(|path| otolith_data::is_rttm(path));
    match (args.metric, rttm) {
        (Some(Metric::Der), _) | (None, Some(_)) => {
            let Counting { unit, normalize } = args.counting;
            let given = [
                ("unit", unit.is_some()),
                ("normalize", normalize.is_some()),
                ("alignments", args.alignments),
            ];
            refuse(given, "is for words, and DER compares times; leave it out")?;
            turns::run(&args)
        }
        (Some(metric), Some(path)) => {
            let (path, metric) = (path.display(), metric.name());
            Err(UsageError(format!("{path} has turns and no words; leave out --metric {metric}")).into())
        }
        (_, None) => {
            let given = [
                ("collar", args.collar.is_some()),
                ("skip-overlap", args.skip_overlap),
                ("uem", args.uem.is_some()),
            ];
            refuse(given, "is for DER; leave it out to score words, or use --metric der")?;
            words::run(&args)
        }
    }
}

/// Fails at the first option that was given.
fn refuse(options: [(&str, bool); 3], reason: &str) -> Result<(), UsageError> {
    let given = options.into_iter().find(|&(_, is_given)| is_given);
    given.map_or(Ok(()), |(name, _)| Err(UsageError(format!("--{name} {reason}"))))
}

fn seconds(value: &str) -> Result<Duration, &'static str> {
    let duration = value.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.ok_or("write seconds, zero or more, such as 0.25")
}

fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    write(&mut out)?;
    Ok(out.flush()?)
}

impl Args {
    /// HYP, then the one to compare it with.
    fn hypotheses(&self) -> impl Iterator<Item = &Path> {
        iter::once(&*self.hypothesis).chain(self.compare.as_deref())
    }

    fn cannot_score(&self, hypothesis: &Path, error: anyhow::Error) -> anyhow::Error {
        error.context(format!("cannot score {} against {}", hypothesis.display(), self.reference.display()))
    }
}

fn warn_about_unpaired(path: &Path, counted_as: &str, missing: &[&str], unknown: &[&str]) {
    warn_about(path, &format!("references without a hypothesis, counted as {counted_as}"), missing);
    warn_about(path, "hypotheses without a reference, left out", unknown);
}

fn warn_about(path: &Path, what: &str, ids: &[&str]) {
    const SHOWN: usize = 3;
    if !ids.is_empty() {
        let examples = ids[..ids.len().min(SHOWN)].join(", ");
        let more = if ids.len() > SHOWN { ", ..." } else { "" };
        console::note(format_args!("warning: {}: {what}: {} ({examples}{more})", path.display(), ids.len()));
    }
}

// How errors are counted. A doc comment here would replace the help of each command that takes it.
#[derive(Debug, clap::Args)]
pub struct Counting {
    /// Count words (WER) or characters (CER) [default: word]
    #[arg(long, value_parser = one_of(Unit::ALL.map(|unit| (unit.name(), unit))))]
    unit: Option<Unit>,

    /// What to overlook: nothing; case and punctuation; or also how English numbers, contractions and
    /// titles are written [default: basic]
    #[arg(long, value_parser = one_of(Normalizer::ALL.map(|normalizer| (normalizer.name(), normalizer))))]
    normalize: Option<Normalizer>,
}

impl Counting {
    pub fn options(&self) -> Options {
        Options { unit: self.unit.unwrap_or_default(), normalizer: self.normalize.unwrap_or_default() }
    }
}
