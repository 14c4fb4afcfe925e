//! `otolith enhance`.

mod output;

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::ValueHint;
use otolith::enhance::{AudioFormat, Enhancer, Event, Method, Options};
use otolith::input::{self, Recording};

use crate::choice::one_of;
use crate::console;
use crate::protected::Protected;
use crate::transcribe::print_failure;
use crate::transcribe::progress::{self, Progress};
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
    let options = Options { speakers, method, model, plot, scratch: Some(target.parent()?) };
    let enhancer = Enhancer::with_status(options, progress::loading(quiet))?;

    let found = collect_arrays(&inputs, allow_commands, quiet);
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
            Event::Enhanced(enhanced) => match (enhanced.recording.clone(), output.write(enhanced)) {
                (recording, Err(error)) if output::is_misfit(&error) => (recording, error.into()),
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

/// Lists the recordings, and says which files were taken for the microphones of one.
pub fn collect_arrays(
    inputs: &[PathBuf],
    allow_commands: bool,
    quiet: bool,
) -> Vec<Result<Recording, input::Error>> {
    let found = input::collect_arrays(inputs, allow_commands);
    let mut joined = found.iter().flatten().filter(|recording| recording.source.files().len() > 1);
    if let Some(Recording { id, source, .. }) = joined.next().filter(|_| !quiet) {
        let more = match joined.count() {
            0 => String::new(),
            count => format!(", and {count} more likewise"),
        };
        console::note(format_args!("Taking {source} as the microphones of '{id}'{more}"));
    }
    found
}
