//! The otolith command.

mod align;
mod arrays;
mod choice;
mod console;
mod data;
mod enhance;
mod features;
mod file;
mod lm;
mod models;
mod protected;
mod score;
mod speak;
mod train;
mod transcribe;

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use console::UsageError;

#[global_allocator]
static ALLOCATOR: otolith_kernels::Allocator = otolith_kernels::Allocator;

/// Speech recognition on your own hardware
#[derive(Parser)]
#[command(name = "otolith", version, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,

    /// How many threads to compute on [default: one for each core]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

#[derive(Subcommand)]
enum Command {
    /// Turn speech into text, with a time for every word
    Transcribe(transcribe::Args),
    /// Find the time of each word of a given transcript
    Align(align::Args),
    /// Take echo and noise out of a microphone array's recording, and separate its talkers
    Enhance(enhance::Args),
    /// Turn text into speech
    Speak(speak::Args),
    /// Measure the error rate of transcripts, or the BLEU and chrF of translations
    Score(score::Args),
    /// Train a model on your own data
    Train(train::Args),
    /// Estimate, mix, measure and tune language models
    #[command(subcommand)]
    Lm(lm::Command),
    /// Check, import, export and split data sets
    #[command(subcommand)]
    Data(data::Command),
    /// Compute log-mel, filterbank or MFCC features
    Features(features::Args),
    /// List, download and remove models
    #[command(subcommand)]
    Models(models::Command),
    /// Print a completion script for a shell
    Completions {
        /// The shell to write it for
        shell: clap_complete::Shell,
    },
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    if let Some(threads) = cli.threads {
        otolith::set_threads(threads);
    }
    let outcome = match cli.command {
        Command::Transcribe(args) => transcribe::run(args),
        Command::Align(args) => align::run(args),
        Command::Enhance(args) => enhance::run(args),
        Command::Speak(args) => speak::run(args),
        Command::Lm(command) => lm::run(command),
        Command::Score(args) => score::run(args),
        Command::Train(args) => train::run(args),
        Command::Data(command) => data::run(command),
        Command::Features(args) => features::run(args),
        Command::Models(command) => models::run(command),
        Command::Completions { shell } => print_completions(shell),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            console::print_error(error.as_ref());
            ExitCode::from(if is_wrong_call(&error) { 2 } else { 1 })
        }
    }
}

fn print_completions(shell: clap_complete::Shell) -> anyhow::Result<()> {
    // The generator panics if a write fails, so it does not get the real output.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "otolith", &mut script);
    Ok(io::stdout().write_all(&script)?)
}

/// The reader has all that it wants, as in `otolith ... | head`.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

fn is_wrong_call(error: &anyhow::Error) -> bool {
    error.is::<UsageError>()
        || error.downcast_ref().is_some_and(otolith::Error::is_usage)
        || error.downcast_ref().is_some_and(otolith::store::Error::is_usage)
}
