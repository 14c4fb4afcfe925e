//! What the commands that write new audio share.

use std::path::PathBuf;

use anyhow::Result;
use otolith_audio::{AudioFormat, AudioSpec};
use otolith_data::{Error, Report};

use crate::choice::one_of;
use crate::console::{self, UsageError};

const FORMATS: [(&str, AudioFormat); 2] = [("wav", AudioFormat::Wav), ("flac", AudioFormat::Flac)];

#[derive(clap::Args)]
pub struct RenderingArgs {
    /// A new folder, for a Kaldi data directory and its audio
    #[arg(short, long, value_name = "DIR")]
    pub output: PathBuf,

    /// Decides all that is drawn
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,

    /// The kind of audio files
    #[arg(short, long, value_parser = one_of(FORMATS), default_value = "wav")]
    pub format: AudioFormat,

    /// The sample rate [default: the commonest in DATA]
    #[arg(long, value_name = "HZ")]
    pub rate: Option<u32>,

    /// Run the shell commands in a wav.scp
    #[arg(long)]
    pub allow_commands: bool,
}

impl RenderingArgs {
    /// Shows the progress of `write`, which makes audio of up to so many `channels`. `options` names the
    /// option that sets each key of its settings.
    pub fn run(
        &self,
        channels: usize,
        options: &[(&str, &str)],
        write: impl FnOnce(&(dyn Fn(usize) + Sync)) -> Result<Report, Error>,
    ) -> Result<Report> {
        let spec = AudioSpec { format: self.format, rate: self.rate.unwrap_or(16_000), channels };
        spec.check().map_err(|problem| UsageError(problem.to_string()))?;

        let bar = console::bar("[{wide_bar}] {pos} of {len}, {eta} left");
        let progress = |total| {
            bar.set_length(total as u64);
            bar.inc(1);
        };
        write(&progress).map_err(|error| match error {
            Error::Setting(bad) => {
                let option =
                    options.iter().find(|(key, _)| *key == bad.key).map_or(bad.key, |(_, option)| option);
                UsageError(format!("{option} {}", bad.problem)).into()
            }
            error => super::classify(error),
        })
    }
}
