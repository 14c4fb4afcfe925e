//! `otolith data check`.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use otolith_data::{Checked, Measured, Problem, ProblemKind, Utterance, summarize};

use super::count;

#[derive(clap::Args)]
pub struct Args {
    /// A Kaldi data directory or a JSONL manifest
    data: PathBuf,

    /// List every problem on a line of its own: id, kind and detail, with tabs between
    #[arg(long)]
    all: bool,

    /// Run the shell commands in a wav.scp
    #[arg(long)]
    allow_commands: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let mut checked = otolith_data::check(&args.data, args.allow_commands)?;
    // These cannot be trained on, but they are as `enhance` means them to be.
    let is_separated = |problem: &mut Problem| problem.kind == ProblemKind::SeparatedVoice;
    let separated = checked.problems.extract_if(.., is_separated).count();
    checked
        .problems
        .extend(checked.usable.iter().filter_map(|measured| measured.utterance.language_problem()));
    let printed = print(&checked, separated, args.all);

    // The verdict stands even if the reader has stopped listening.
    let (data, problems) = (args.data.display(), checked.problems.len());
    let hint = if args.all { "" } else { "; --all lists each" };
    ensure!(problems == 0, "{data} has {}{hint}", count(problems, "problem"));
    ensure!(checked.usable.len() + separated > 0, "{data} lists no utterances");
    Ok(printed?)
}

fn print(Checked { usable, problems }: &Checked, separated: usize, all: bool) -> io::Result<()> {
    let mut output = BufWriter::new(io::stdout().lock());
    if all {
        for problem in problems {
            writeln!(output, "{}\t{}\t{}", problem.id, problem.kind, problem.detail)?;
        }
    } else {
        let mut lines = statistics(usable);
        if separated > 0 {
            lines.push((
                "Separated",
                format!("{}, to transcribe and score but not to train on", count(separated, "voice")),
            ));
        }
        for (label, value) in lines.into_iter().filter(|(_, value)| !value.is_empty()) {
            writeln!(output, "{label:<11}{value}")?;
        }
        let verdict = if problems.is_empty() { "No problems".into() } else { summarize(problems) };
        writeln!(output, "\n{verdict}")?;
    }
    output.flush()
}

fn statistics(usable: &[Measured]) -> Vec<(&'static str, String)> {
    let mut statistics = vec![("Usable", count(usable.len(), "utterance"))];
    let mut durations: Vec<_> = usable.iter().map(|measured| measured.seconds).collect();
    durations.sort_by(f64::total_cmp);
    let (Some(shortest), Some(longest)) = (durations.first(), durations.last()) else { return statistics };

    let (seconds, median) = (durations.iter().sum::<f64>(), durations[durations.len() / 2]);
    let utterances = || usable.iter().map(|measured| &measured.utterance);
    let speakers: HashSet<_> = utterances().flat_map(|utterance| &utterance.speaker).collect();
    statistics.extend([
        ("Audio", format!("{:.2} hours ({seconds:.1} s)", seconds / 3600.0)),
        ("Durations", format!("{shortest:.2} s to {longest:.2} s, median {median:.2} s")),
        ("Speakers", if speakers.is_empty() { "none named".into() } else { speakers.len().to_string() }),
        ("Languages", tally(utterances().flat_map(Utterance::languages), "")),
        ("Rates", tally(usable.iter().map(|measured| measured.rate), " Hz")),
        ("Channels", unless_all_one(usable.iter().map(|measured| measured.channels))),
        ("Talkers", unless_all_one(utterances().map(|utterance| utterance.transcripts().len()))),
    ]);
    statistics
}

fn unless_all_one(counts: impl Iterator<Item = usize> + Clone) -> String {
    if counts.clone().all(|count| count == 1) { String::new() } else { tally(counts, "") }
}

/// Each value, and how often it occurs.
fn tally<T: Ord + Display>(values: impl Iterator<Item = T>, unit: &str) -> String {
    let mut counts = BTreeMap::new();
    for value in values {
        *counts.entry(value).or_insert(0_usize) += 1;
    }
    counts.iter().map(|(value, count)| format!("{value}{unit} ({count})")).collect::<Vec<_>>().join(", ")
}
