//! `otolith speak`.

mod corpus;
mod output;
mod text;

use std::path::{Path, PathBuf};

use anyhow::Result;
use indicatif::ProgressBar;
use otolith::speak::{DEFAULT_VOICE, Event, Options, Synthesizer};
use otolith::{Precision, Status};
use otolith_audio::AudioFormat;

use crate::choice::one_of;
use crate::console::{self, DownloadDisplay};
use output::Output;
use text::Text;

const FORMATS: [(&str, AudioFormat); 2] = [("wav", AudioFormat::Wav), ("flac", AudioFormat::Flac)];
const PRECISIONS: [(&str, Precision); 2] = [("bf16", Precision::Bf16), ("f32", Precision::F32)];

#[derive(clap::Args)]
pub struct Args {
    /// The words, or a .txt file; without it, or with -, standard input
    #[arg(conflicts_with_all = ["file", "data"])]
    text: Option<String>,

    /// Speak a text file of any name
    #[arg(long, value_name = "FILE", conflicts_with = "data")]
    file: Option<PathBuf>,

    /// Speak each transcript of DATA, or of a Kaldi text file, into a new data directory
    #[arg(long, value_name = "DATA")]
    data: Option<PathBuf>,

    /// A .wav or .flac file, or - to stream WAV to standard output; with --data, a new folder
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,

    /// The kind of audio [default: from --output's extension, else wav]
    #[arg(short, long, value_parser = one_of(FORMATS))]
    format: Option<AudioFormat>,

    /// A Piper voice's name, .onnx file or folder, or a folder from otolith train
    #[arg(short, long, default_value = DEFAULT_VOICE)]
    model: String,

    /// A multiple of the voice's own pace, from 0.25 to 4
    #[arg(long, value_name = "X", default_value_t = 1.0)]
    speed: f32,

    /// The speaker's name or number, for a voice that has several
    #[arg(long, value_name = "NAME")]
    speaker: Option<String>,

    /// Decides the voice's variations; the same seed gives the same audio
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,

    /// Number format of the weights [default: the faster one on this processor]
    #[arg(long, value_parser = one_of(PRECISIONS))]
    precision: Option<Precision>,

    /// Print no progress, only errors
    #[arg(long, short)]
    quiet: bool,
}

pub fn run(args: Args) -> Result<()> {
    if let Some(data) = &args.data {
        return corpus::speak(data, &args);
    }
    let text = Text::find(args.text.as_deref(), args.file.as_deref())?;
    let inputs: Vec<_> = text.path().map(PathBuf::from).into_iter().chain(files_of(&args.model)).collect();
    let output = Output::open(&args.output, args.format, &inputs)?;
    // Words on standard input may be slow to come, and the voice can load meanwhile.
    let (synthesizer, words) = match text.is_stdin() {
        true => (args.load()?, text.read()?),
        false => text.read().and_then(|words| Ok((args.load()?, words)))?,
    };
    let bar = args.bar(words.chars().count());
    output.write(synthesizer.sample_rate(), |write| {
        let mut is_silent = true;
        synthesizer.run([words.as_str()], |event| match event {
            Event::Samples(samples) => {
                is_silent = false;
                write(&samples)
            }
            Event::Spoken(characters) => {
                bar.inc(characters as u64);
                Ok(())
            }
            Event::End if is_silent => Err(text.nothing_to_say()),
            Event::End => Ok(()),
        })
    })
}

/// What a local voice may be made of. Audio in its folder is no part of it.
fn files_of(model: &str) -> impl Iterator<Item = PathBuf> {
    let inside = Path::new(model).read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let inside = inside.filter(|path| AudioFormat::of_path(path).is_none());
    inside.chain([model.into(), format!("{model}.json").into()])
}

impl Args {
    fn load(&self) -> Result<Synthesizer> {
        let Self { speed, seed, precision, .. } = *self;
        let options =
            Options { model: self.model.clone(), speaker: self.speaker.clone(), speed, seed, precision };
        let downloads = DownloadDisplay::default();
        Ok(Synthesizer::with_status(options, |status| match status {
            Status::Download(download) if !self.quiet => downloads.update(&download),
            _ => {}
        })?)
    }

    fn bar(&self, characters: usize) -> ProgressBar {
        let bar = if self.quiet {
            ProgressBar::hidden()
        } else {
            console::bar("[{wide_bar}] {percent}%, {eta} left")
        };
        bar.set_length(characters as u64);
        bar
    }
}
