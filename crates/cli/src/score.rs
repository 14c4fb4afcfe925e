//! `otolith score`: error rates of a recogniser's output.

mod json;
mod languages;
mod text;
mod translation;
mod turns;
mod words;

use std::io::{self, BufWriter, Write};
use std::iter;
use std::path::{Path, PathBuf};
use std::time::Duration;

use otolith_text::normalize::Normalizer;
use otolith_text::score::translation::{Metric as Overlap, Tokenizer};
use otolith_text::score::{self, Comparison, Interval, Options, Transcript, Unit};

use crate::choice::one_of;
use crate::console::{self, UsageError};

/// Count a recogniser's errors or a diarizer's against references, or score translations
#[derive(Debug, clap::Args)]
pub struct Args {
    /// What was said: an `<id> <text>` table, a data directory, JSON lines, a trn or an STM file.
    /// Or who spoke when: an RTTM file, or a folder of them
    #[arg(value_name = "REF")]
    reference: PathBuf,

    /// What was recognised, in any of the same formats
    #[arg(value_name = "HYP")]
    hypothesis: PathBuf,

    /// What to measure [default: der for RTTM, bleu with --translation, cpwer if REF has several talkers,
    /// else wer]. bleu and chrf each report both, and choose which is compared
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

    /// Score against the `text.XX` of REF, which is a data directory or a manifest
    #[arg(long, value_name = "XX", help_heading = "BLEU and chrF")]
    translation: Option<String>,

    /// How BLEU finds words, as in sacreBLEU [default: 13a; zh for Chinese; char for other unspaced scripts]
    #[arg(long, value_parser = one_of(Tokenizer::ALL.map(|tokenizer| (tokenizer.name(), tokenizer))))]
    #[arg(help_heading = "BLEU and chrF")]
    tokenize: Option<Tokenizer>,

    /// Overlook case. These metrics have --normalize none by default
    #[arg(long, help_heading = "BLEU and chrF")]
    lowercase: bool,

    /// Whether lines start with ids, or are paired in order [default: found out]
    #[arg(long, value_parser = one_of([("yes", true), ("no", false)]), conflicts_with = "translation")]
    #[arg(help_heading = "BLEU and chrF")]
    ids: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Metric {
    Wer,
    CpWer,
    Der,
    Translation(Overlap),
}

impl Metric {
    const ALL: [Self; 5] = [
        Self::Wer,
        Self::CpWer,
        Self::Der,
        Self::Translation(Overlap::Bleu),
        Self::Translation(Overlap::Chrf),
    ];

    fn name(self) -> &'static str {
        match self {
            Self::Wer => "wer",
            Self::CpWer => "cpwer",
            Self::Der => "der",
            Self::Translation(metric) => metric.name(),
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
    let implied = args.translation.is_some().then_some(Metric::Translation(Overlap::Bleu));
    let metric = args.metric.or(rttm.map(|_| Metric::Der)).or(implied);
    if let Some((metric, path)) = metric.filter(|&metric| metric != Metric::Der).zip(rttm) {
        let (path, metric) = (path.display(), metric.name());
        return Err(UsageError(format!("{path} has turns and no words; leave out --metric {metric}")).into());
    }

    if metric != Some(Metric::Der) {
        let given = [
            ("collar", args.collar.is_some()),
            ("skip-overlap", args.skip_overlap),
            ("uem", args.uem.is_some()),
        ];
        refuse(&given, "is for DER; leave it out to score words, or use --metric der")?;
    }
    if !matches!(metric, Some(Metric::Translation(_))) {
        let given = [
            ("translation", args.translation.is_some()),
            ("tokenize", args.tokenize.is_some()),
            ("lowercase", args.lowercase),
            ("ids", args.ids.is_some()),
        ];
        refuse(&given, "is for BLEU and chrF; leave it out, or use --metric bleu")?;
    }
    let Counting { unit, normalize } = args.counting;
    let (unit, alignments) = (("unit", unit.is_some()), ("alignments", args.alignments));
    match metric {
        Some(Metric::Der) => {
            let given = [unit, ("normalize", normalize.is_some()), alignments];
            refuse(&given, "is for words, and DER compares times; leave it out")?;
            turns::run(&args)
        }
        Some(Metric::Translation(metric)) => {
            refuse(&[unit, alignments], "is for error rates, and not for BLEU or chrF; leave it out")?;
            translation::run(&args, metric)
        }
        _ => words::run(&args),
    }
}

/// Fails at the first option that was given.
fn refuse(options: &[(&str, bool)], reason: &str) -> Result<(), UsageError> {
    let given = options.iter().find(|(_, is_given)| *is_given);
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

fn borrowed(transcripts: &[otolith_data::Transcript]) -> Vec<Transcript<'_>> {
    transcripts
        .iter()
        .map(|owned| Transcript { id: &owned.id, text: &owned.text, speaker: owned.speaker.as_deref() })
        .collect()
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
