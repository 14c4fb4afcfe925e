//! `otolith enhance`.

mod output;

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::ValueHint;
use otolith::enhance::{AudioFormat, Enhancer, Event, Method, Options};
use otolith::input;

use crate::choice::one_of;
use crate::protected::Protected;
use crate::transcribe::print_failure;
use crate::transcribe::progress::{self, Progress};
use crate::{arrays, console};
use output::{Output, Target};

const METHODS: [(&str, Method); 3] = [("wpe", Method::Wpe), ("mvdr", Method::Mvdr), ("auto", Method::Auto)];
const FORMATS: [(&str, AudioFormat); 2] = [("wav", AudioFormat::Wav), ("flac", AudioFormat::Flac)];

#[derive(clap::Args)]
#[command(after_help = "Examples:
  otolith enhance room.wav -o clear.wav --plot
  otolith enhance meeting.CH*.wav --speakers 2 -o talker.flac
  otolith enhance lecture.mp3 --method wpe -o dry.wav
  otolith enhance data/far -o data/enhanced")]
pub struct Args {
    /// Multichannel files, one file for each microphone, folders, Kaldi data directories, JSONL manifests, or - for standard input
    #[arg(value_name = "INPUT", required = true, value_hint = ValueHint::AnyPath)]
    inputs: Vec<PathBuf>,

    /// A .wav or .flac file, or a new folder, which becomes a Kaldi data directory
    #[arg(long, short, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    output: PathBuf,

    /// [default: from the extension of --output, else wav]
    #[arg(long, short, value_parser = one_of(FORMATS))]
    format: Option<AudioFormat>,

    /// How many talkers to separate, each into a file whose name ends in -1, -2 and so on [default: 1]
    #[arg(long, value_name = "N")]
    speakers: Option<NonZeroUsize>,

    /// wpe removes echo, even from one microphone; mvdr aims a beam at each talker; auto does both [default: auto]
    #[arg(long, value_parser = one_of(METHODS))]
    method: Option<Method>,

    /// Use the front end of a model that was trained on arrays
    #[arg(long, short)]
    model: Option<String>,

    /// Draw the spectrograms before and after, and the masks, in an .svg file beside the audio
    #[arg(long)]
    plot: bool,

    /// Run the shell commands in a wav.scp
    #[arg(long)]
    allow_commands: bool,

    /// Print no progress, only errors
    #[arg(long, short)]
    quiet: bool,
}

pub fn run(args: Args) -> Result<()> {
    let Args { inputs, output, format, speakers, method, model, plot, allow_commands, quiet } = args;
    let target = Target::new(output, format)?;
    let (format, scratch) = (Some(target.format), Some(target.parent()?));
    let options = Options { speakers, method, model, format, plot, scratch };
    let enhancer = Enhancer::with_status(options, progress::loading(quiet))?;

    let found = arrays::collect(&inputs, allow_commands, quiet);
    let total = found.len();
    let report = |found: Result<_, input::Error>| found.inspect_err(|error| console::print_error(error)).ok();
    let recordings: Vec<_> = found.into_iter().filter_map(report).collect();
    ensure!(!recordings.is_empty(), "there is no audio to enhance");
    let protected = Protected::new(&inputs, &recordings);
    let mut output = Output::open(target, &recordings, enhancer.talkers(), plot, &protected)?;

    let (mut progress, mut failed) = (Progress::start(&recordings, quiet), HashSet::new());
    enhancer.run(&recordings, |event| {
        let (recording, error) = match event {
            Event::Progress { seconds } => {
                progress.advance(seconds);
                return Ok(());
            }
            Event::Note { recording, message } => {
                if !quiet {
                    progress.suspend(|| console::note(format_args!("note: {recording}: {message}")));
                }
                return Ok(());
            }
            Event::Enhanced(enhanced) => match (enhanced.recording.clone(), output.write(enhanced)) {
                (recording, Err(error)) if output::is_too_long(&error) => (recording, error.into()),
                (_, written) => return written,
            },
            Event::Failed { recording, error } => (recording, error),
        };
        progress.suspend(|| print_failure(&recording, error.as_ref()));
        failed.insert(recording);
        Ok(())
    })?;
    drop(progress);
    output.finish(&inputs)?;

    let failures = total - recordings.len() + failed.len();
    ensure!(failures == 0, "{failures} of {total} recordings could not be enhanced in full");
    Ok(())
}
