//! `otolith transcribe`.

mod file;
mod output;
mod progress;
mod protected;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::ValueHint;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use otolith::{ChannelMode, Event, Format, Options, Precision, Status, Transcriber, input};

use crate::console::{self, DownloadDisplay};
use output::Output;
use progress::Progress;
use protected::Protected;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  otolith transcribe talk.mp3
  otolith transcribe talk.mp4 -o talk.srt
  otolith transcribe calls/ --channels split --format json -o transcripts/
  otolith transcribe data/test --format kaldi -o hypotheses")]
pub struct Args {
    /// Audio or video files, folders, Kaldi data directories, JSONL manifests, or - for standard input
    #[arg(value_name = "INPUT", required = true, value_hint = ValueHint::AnyPath)]
    inputs: Vec<PathBuf>,

    /// An alias (see `otolith models list`), a Hugging Face id, or a folder [default: parakeet]
    #[arg(long, short)]
    model: Option<String>,

    /// [default: from the extension of --output, else txt]
    #[arg(long, short, value_parser = one_of::<Format>(Format::ALL.map(Format::name)))]
    format: Option<Format>,

    /// A file, or a folder (existing, or ending in /) for one file per recording [default: standard output]
    #[arg(long, short, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    output: Option<PathBuf>,

    /// Number format of the weights [default: the fastest that keeps the accuracy]
    #[arg(long, value_parser = one_of::<Precision>(["int8", "bf16", "f32"]))]
    precision: Option<Precision>,

    /// Transcribe the channels as one, or each apart
    #[arg(long, value_name = "MODE", default_value = "mix", value_parser = one_of::<ChannelMode>(["mix", "split"]))]
    channels: ChannelMode,

    /// The language spoken, or the set to choose from
    #[arg(long = "language", value_name = "XX[,YY...]", value_delimiter = ',')]
    languages: Vec<String>,

    /// How many hypotheses the search keeps; 1 is greedy
    #[arg(long, value_name = "N")]
    beam: Option<NonZeroUsize>,

    /// Run the shell commands in a wav.scp
    #[arg(long)]
    allow_commands: bool,

    /// Print no progress, only errors
    #[arg(long, short)]
    quiet: bool,
}

/// Parses with `FromStr`, and shows `names` in help and completions.
fn one_of<T>(names: impl Into<PossibleValuesParser>) -> impl TypedValueParser<Value = T>
where
    T: std::str::FromStr<Err: ToString> + Clone + Send + Sync + 'static,
{
    names.into().try_map(|name| name.parse::<T>().map_err(|error| error.to_string()))
}

pub fn run(args: Args) -> Result<()> {
    let mut found = input::collect(&args.inputs, args.allow_commands);
    let total = found.len();
    if found.iter().all(Result::is_err) {
        // With nothing to transcribe, the last error is the verdict.
        let last = found.pop().transpose();
        found
            .iter()
            .filter_map(|recording| recording.as_ref().err())
            .for_each(|error| console::print_error(error));
        return Ok(last.map(drop)?);
    }
    let report =
        |recording: Result<_, input::Error>| recording.inspect_err(|error| console::print_error(error)).ok();
    let recordings: Vec<_> = found.into_iter().filter_map(report).collect();
    let mut failures = total - recordings.len();

    let protected = Protected::new(&args.inputs, &recordings);
    let mut output = Output::open(args.output.as_deref(), args.format, &recordings, &protected)?;
    if failures > 0 {
        output.note_failure();
    }
    let quiet = args.quiet;
    let transcriber = load(args)?;

    let mut progress = Progress::start(&recordings, quiet);
    transcriber.run(recordings, |event| {
        match &event {
            Event::Progress { seconds } => {
                progress.advance(*seconds);
                return Ok(());
            }
            Event::Failed { recording, error } => {
                failures += 1;
                progress.suspend(|| print_failure(recording, error.as_ref()));
            }
            _ => {}
        }
        progress.suspend(|| output.write(&event))
    })?;
    drop(progress);
    output.finish()?;

    if failures > 0 {
        bail!("{failures} of {total} recordings could not be read in full");
    }
    Ok(())
}

fn load(args: Args) -> Result<Transcriber, otolith::Error> {
    let Args { model, precision, channels, languages, beam, quiet, .. } = args;
    let model = model.filter(|name| name != "auto");
    let downloads = DownloadDisplay::default();
    Transcriber::with_status(Options { model, precision, channels, languages, beam }, move |status| {
        match status {
            _ if quiet => {}
            Status::Download(download) => downloads.update(&download),
            Status::Packing { model } => {
                console::note(format_args!("Preparing {model} for this processor (only once)"))
            }
        }
    })
}

fn print_failure(recording: &str, error: &dyn std::error::Error) {
    console::note(format_args!("error: {recording}: {}", console::explain(error)));
}
