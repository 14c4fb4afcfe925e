//! `otolith align`.

mod findings;
mod job;

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::ValueHint;
use otolith::align::{Aligner, Corpus, Event, Options};
use otolith::{Format, Precision};

use self::findings::Findings;
use self::job::Job;
use crate::choice::one_of;
use crate::console::UsageError;
use crate::protected::{Protected, model_files};
use crate::transcribe::output::{Output, choose_format};
use crate::transcribe::progress::{self, Progress};
use crate::transcribe::{PRECISIONS, print_failure};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  otolith align talk.mp3 talk.txt -o talk.srt
  otolith align talk.mp3 talk.txt -o talk.TextGrid
  otolith align data/train --format ctm -o train.ctm
  otolith align data/train --model my-gmm --phones -o phones.ctm
  otolith align book.m4a book.txt --cut data/book --max-seconds 15")]
pub struct Args {
    /// An audio or video file, or else a Kaldi data directory or JSONL manifest with transcripts
    #[arg(value_name = "AUDIO|DATA", value_hint = ValueHint::AnyPath)]
    input: PathBuf,

    /// The transcript of AUDIO, as plain text
    #[arg(value_hint = ValueHint::FilePath)]
    text_file: Option<PathBuf>,

    /// A CTC, TDT or hidden Markov model: an alias, a Hugging Face id, a folder, or ESPnet's zip [default: parakeet]
    #[arg(long, short)]
    model: Option<String>,

    /// [default: from the extension of --output, else txt]
    #[arg(long, short, value_parser = one_of(Format::ALL.map(|format| (format.name(), format))))]
    format: Option<Format>,

    /// A file, or a folder (existing, or ending in /) for one file per recording [default: standard output]
    #[arg(long, short, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    output: Option<PathBuf>,

    /// Write a CTM of phones in place of words. A hidden Markov model's JSON and TextGrid always have both
    #[arg(long)]
    phones: bool,

    /// Cut the audio into utterances to train on, in this new Kaldi data directory
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    cut: Option<PathBuf>,

    /// The longest of those utterances
    #[arg(long, value_name = "S", default_value = "20", requires = "cut", value_parser = parse_seconds)]
    max_seconds: f64,

    /// Number format of the weights [default: the fastest that keeps the accuracy]
    #[arg(long, value_parser = one_of(PRECISIONS))]
    precision: Option<Precision>,

    /// The language spoken, to label the results; it must be one that the model knows
    #[arg(long, value_name = "XX")]
    language: Option<String>,

    /// Run the shell commands in a wav.scp
    #[arg(long)]
    allow_commands: bool,

    /// Print no progress, only warnings and errors
    #[arg(long, short)]
    quiet: bool,
}

pub fn run(args: Args) -> Result<()> {
    let job = Job::read(&args.input, args.text_file.as_deref(), args.allow_commands)?;
    let mut corpus = args.cut.as_deref().map(|folder| Corpus::new(folder, args.max_seconds)).transpose()?;
    let mut output = open_output(&args, &job)?;
    let options = Options { model: args.model, precision: args.precision, language: args.language };
    let aligner = Aligner::with_status(options, progress::loading(args.quiet))?;
    if args.phones && !aligner.gives_phones() {
        bail!(UsageError("--phones needs a model of phones; give a --model that gmm-hmm trained".into()));
    }

    let mut progress = Progress::start(&job.recordings, args.quiet);
    let (mut findings, mut aligned, mut has_failure) = (Findings::default(), 0, job.has_refusals);
    aligner.run(&job.recordings, &job.texts(), |event| match event {
        Event::Progress { seconds } => {
            progress.advance(seconds);
            Ok(())
        }
        Event::Aligned(alignment) => {
            aligned += 1;
            findings.add(&alignment);
            corpus.iter_mut().for_each(|corpus| corpus.add(&job.utterances[&alignment.id], &alignment));
            let alignment = if args.phones { alignment.into_phones() } else { alignment };
            progress.suspend(|| output.iter_mut().try_for_each(|output| output.write_alignment(&alignment)))
        }
        Event::Failed { id, recording, error } => {
            has_failure = true;
            progress.suspend(|| print_failure(&id, error.as_ref()));
            output
                .as_mut()
                .map_or(Ok(()), |output| output.write(&otolith::Event::Failed { recording, error }))
        }
    })?;
    drop(progress);
    output.map(Output::finish).transpose()?;
    findings.print();

    if let Some((corpus, folder)) = corpus.zip(args.cut).filter(|_| aligned > 0) {
        if corpus.utterances().is_empty() {
            bail!(
                "{} is not written, as no phrase of up to {} s is sure to match its text; raise --max-seconds, or \
                 correct the transcript",
                folder.display(),
                args.max_seconds
            );
        }
        corpus.write()?;
        findings::print_corpus(&corpus, &folder);
    }
    match job.utterances.len() - aligned {
        0 if has_failure => bail!("some of the audio could not be read"),
        0 => Ok(()),
        _ if args.text_file.is_some() => bail!("{} is not aligned", args.input.display()),
        failed => bail!("{failed} of {} utterances could not be aligned", job.utterances.len()),
    }
}

/// With `--cut`, there is no other output unless one is asked for.
fn open_output(args: &Args, job: &Job) -> Result<Option<Output>> {
    let format = choose_format(args.output.as_deref(), args.format);
    if args.phones && format != Format::Ctm {
        bail!(UsageError("--phones is for --format ctm; JSON and TextGrid have phones without it".into()));
    }
    if format == Format::Rttm {
        bail!(UsageError("an alignment has no speakers; for RTTM, use otolith transcribe".into()));
    }
    if let Some(folder) = &args.cut {
        match &args.output {
            None if args.format.is_none() => return Ok(None),
            Some(path) if std::path::absolute(path)?.starts_with(std::path::absolute(folder)?) => {
                bail!(UsageError(format!(
                    "{} is for the data directory alone; choose an --output outside it",
                    folder.display()
                )))
            }
            _ => {}
        }
    }
    let inputs: Vec<_> = [&args.input]
        .into_iter()
        .chain(&args.text_file)
        .cloned()
        .chain(model_files(args.model.as_ref()))
        .collect();
    let protected = Protected::new(&inputs, &job.recordings);
    let mut output = Output::open(args.output.as_deref(), args.format, &job.recordings, &protected)?;
    if job.has_refusals {
        output.note_failure();
    }
    Ok(Some(output))
}

fn parse_seconds(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|seconds| (1.0..=3600.0).contains(seconds)).ok_or("give seconds from 1 to 3600")
}
