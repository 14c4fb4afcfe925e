//! `otolith transcribe`.

pub mod output;
pub mod progress;
pub mod recognition;

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::ValueHint;
use otolith::{ChannelMode, Event, Format, Options, input, lm};

use crate::arrays;
use crate::choice::one_of;
use crate::console::{self, UsageError};
use crate::protected::{Protected, model_files};
use output::Output;
use progress::Progress;
pub use recognition::PRECISIONS;
use recognition::Recognition;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  otolith transcribe talk.mp3
  otolith transcribe talk.mp4 -o talk.srt
  otolith transcribe calls/ --channels split --format json -o transcripts/
  otolith transcribe interview.mp3 --diarize
  otolith transcribe meeting.m4a --hotwords names.txt
  otolith transcribe data/test --model wav2vec2 --lm english.arpa
  otolith transcribe data/test --format kaldi -o hypotheses
  otolith transcribe data/test --model exp/conformer --ctc-weight 0.5 --nbest 5 --format json")]
pub struct Args {
    /// Audio or video files, folders, Kaldi data directories, JSONL manifests, or - for standard input
    #[arg(value_name = "INPUT", required = true, value_hint = ValueHint::AnyPath)]
    inputs: Vec<PathBuf>,

    /// [default: from the extension of --output, else txt]
    #[arg(long, short, value_parser = one_of(Format::ALL.map(|format| (format.name(), format))))]
    format: Option<Format>,

    /// A file, or a folder (existing, or ending in /) for one file per recording [default: standard output]
    #[arg(long, short, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    output: Option<PathBuf>,

    /// Transcribe the channels as one, each apart, or as the microphones of an array [default: mix, or array for a model with a front end]
    #[arg(long, value_name = "MODE", value_parser = one_of(ChannelMode::ALL.map(|mode| (mode.name(), mode))))]
    channels: Option<ChannelMode>,

    /// How many people talk. With --channels array they are separated, and may overlap; otherwise this is --diarize with a known count
    #[arg(long, value_name = "N")]
    speakers: Option<NonZeroUsize>,

    /// Find how many people talk, and give every word a speaker
    #[arg(long)]
    diarize: bool,

    /// What tells voices apart: a folder with Resemblyzer's pretrained.pt, or a recogniser as for --model; implies --diarize [default: whisper-tiny]
    #[arg(long, value_name = "MODEL")]
    speaker_model: Option<String>,

    #[command(flatten)]
    recognition: Recognition,

    /// Add the N best hypotheses, with each scorer's share, to the JSON output
    #[arg(long, value_name = "N")]
    nbest: Option<NonZeroUsize>,

    /// Run the shell commands in a wav.scp
    #[arg(long)]
    allow_commands: bool,

    /// Print no progress, only errors
    #[arg(long, short)]
    quiet: bool,
}

pub fn run(args: Args) -> Result<()> {
    let format = output::choose_format(args.output.as_deref(), args.format);
    if args.nbest.is_some() && format != Format::Json {
        bail!(UsageError(format!("{format} has no place for n-best lists; use --format json with --nbest")));
    }
    let mut found = match args.channels {
        Some(ChannelMode::Array) => arrays::collect(&args.inputs, args.allow_commands, args.quiet),
        _ => input::collect(&args.inputs, args.allow_commands),
    };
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

    let options = Options {
        channels: args.channels.unwrap_or_default(),
        speakers: args.speakers,
        diarize: args.diarize || format == Format::Rttm,
        speaker_model: args.speaker_model,
        nbest: args.nbest,
        ..args.recognition.options()
    };
    // A language model that cannot be found is reported when it is loaded.
    let lm_files = options.lm.iter().flat_map(|path| lm::files(path).unwrap_or_default());
    let others =
        options.hotwords.clone().into_iter().chain(lm_files).chain(model_files(options.model.as_ref()));
    let read: Vec<_> = args.inputs.into_iter().chain(others).collect();
    let protected = Protected::new(&read, &recordings);
    let mut output = Output::open(args.output.as_deref(), args.format, &recordings, &protected)?;
    if failures > 0 {
        output.note_failure();
    }
    let transcriber = recognition::load(options, args.quiet)?;
    if let Some(mode) = args.channels.filter(|mode| *mode != transcriber.channels()) {
        bail!(UsageError(format!(
            "the model listens to all microphones of an array at once; leave out --channels {mode}"
        )));
    }

    let mut progress = Progress::start(&recordings, args.quiet);
    let (mut failed, mut hinted) = (HashSet::new(), false);
    transcriber.run(recordings, |event| {
        match &event {
            Event::Progress { seconds } => {
                progress.advance(*seconds);
                return Ok(());
            }
            Event::Hint { recording, message } => {
                if !args.quiet && !hinted {
                    progress.suspend(|| console::note(format_args!("hint: {recording}: {message}")));
                }
                hinted = true;
                return Ok(());
            }
            Event::Failed { recording, error } => {
                // One recording may have several faults.
                failures += usize::from(failed.insert(recording.clone()));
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

pub fn print_failure(recording: &str, error: &dyn std::error::Error) {
    console::note(format_args!("error: {recording}: {}", console::explain(error)));
}
