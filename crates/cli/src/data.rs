//! `otolith data`.

mod check;
mod concat;
mod range;
mod rendering;
mod scenes;

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use otolith_data::{Error, Format, Layout, Report, SplitOptions};

use crate::choice::one_of;
use crate::console::{self, UsageError};

const LAYOUTS: [(&str, Layout); 7] = [
    ("librispeech", Layout::LibriSpeech),
    ("commonvoice", Layout::CommonVoice),
    ("ljspeech", Layout::LjSpeech),
    ("sphinx", Layout::Sphinx),
    ("lhotse", Layout::Lhotse),
    ("csv", Layout::Sheet),
    ("tsv", Layout::Sheet),
];

const FORMATS: [(&str, Format); 5] = [
    ("kaldi", Format::Kaldi),
    ("nemo", Format::Nemo),
    ("lhotse", Format::Lhotse),
    ("csv", Format::Csv),
    ("tsv", Format::Tsv),
];

#[derive(clap::Subcommand)]
pub enum Command {
    /// Describe a data set, and name all that training would skip
    Check(check::Args),
    /// Turn a corpus or a spreadsheet into Kaldi data directories
    Import(ImportArgs),
    /// Write a data set in another format
    Export(ExportArgs),
    /// Divide a data set by speaker into train, dev and test
    Split(SplitArgs),
    /// Make overlapped speech by adding up utterances of different speakers
    #[command(after_help = scenes::RANGES)]
    Mix(scenes::MixArgs),
    /// Make code-switched speech by joining utterances of different languages, each with its token
    #[command(after_help = scenes::RANGES)]
    Concat(concat::Args),
    /// Make far-field speech: one talker or several in a noisy room, heard by a microphone array
    #[command(after_help = scenes::RANGES)]
    Simulate(Box<scenes::SimulateArgs>),
}

#[derive(clap::Args)]
pub struct ImportArgs {
    /// The corpus's folder, or one file that lists its utterances
    source: PathBuf,

    /// A new folder. A corpus with splits gets a folder in it for each
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,

    /// The corpus's layout [default: recognised from its files]
    #[arg(short, long, value_parser = one_of(LAYOUTS))]
    format: Option<Layout>,
}

#[derive(clap::Args)]
pub struct ExportArgs {
    /// A Kaldi data directory or a JSONL manifest
    data: PathBuf,

    /// A new file, or a new folder for kaldi and lhotse
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,

    /// What to write [default: from --output's extension, or kaldi if it has none]
    #[arg(short, long, value_parser = one_of(FORMATS))]
    format: Option<Format>,

    /// Run the shell commands in a wav.scp, whose durations lhotse needs
    #[arg(long)]
    allow_commands: bool,
}

#[derive(clap::Args)]
pub struct SplitArgs {
    /// A Kaldi data directory or a JSONL manifest
    data: PathBuf,

    /// A new folder, for the Kaldi data directories train, dev and test
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,

    /// The share of the utterances for dev, or 0 for none
    #[arg(long, value_name = "SHARE", default_value_t = SplitOptions::default().dev)]
    dev: f64,

    /// The share of the utterances for test, or 0 for none
    #[arg(long, value_name = "SHARE", default_value_t = SplitOptions::default().test)]
    test: f64,

    /// Decides who goes where
    #[arg(long, value_name = "N", default_value_t = SplitOptions::default().seed)]
    seed: u64,
}

pub fn run(command: Command) -> Result<()> {
    let outcome = match command {
        Command::Check(args) => return check::run(&args),
        Command::Mix(args) => return print_report(&scenes::mix(&args)?),
        Command::Concat(args) => return print_report(&concat::run(args)?),
        Command::Simulate(args) => return print_report(&scenes::simulate(*args)?),
        Command::Import(ImportArgs { source, output, format }) => {
            otolith_data::import(&source, &output, format)
        }
        Command::Export(ExportArgs { data, output, format, allow_commands }) => {
            let unknown = || {
                format!(
                    "{} has no known extension; use .jsonl, .csv or .tsv, or pass --format",
                    output.display()
                )
            };
            let format = format.or(Format::of(&output)).ok_or_else(|| UsageError(unknown()))?;
            otolith_data::export(&data, &output, format, allow_commands)
        }
        Command::Split(SplitArgs { data, output, dev, test, seed }) => {
            otolith_data::split(&data, &output, SplitOptions { dev, test, seed })
        }
    };
    print_report(&outcome.map_err(classify)?)
}

/// Tells a wrong call from a failure.
fn classify(error: Error) -> anyhow::Error {
    match error {
        Error::Occupied { .. } | Error::ImpossibleShares { .. } => UsageError(error.to_string()).into(),
        error => error.into(),
    }
}

fn print_report(report: &Report) -> Result<()> {
    report.notes.iter().for_each(|note| console::note(format_args!("warning: {note}")));
    for written in &report.written {
        let (utterances, speakers) =
            (count(written.utterances, "utterance"), count(written.speakers, "speaker"));
        writeln!(io::stdout(), "{}: {utterances}, {speakers}", written.path.display())?;
    }
    Ok(())
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
