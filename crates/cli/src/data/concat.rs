//! `otolith data concat`.

use std::path::PathBuf;

use anyhow::Result;
use otolith_data::Report;
use otolith_data::concat::{self, Options, Settings};

use super::range::range;
use super::rendering::RenderingArgs;

/// The option that sets each key of the settings.
const OPTIONS: [(&str, &str); 4] = [
    ("parts", "--parts"),
    ("hours", "--hours"),
    ("max_seconds", "--max-seconds"),
    ("max_uses", "--max-uses"),
];

#[derive(clap::Args)]
pub struct Args {
    /// A Kaldi data directory or a JSONL manifest, with a language for each utterance
    data: PathBuf,

    /// How many utterances become one [default: 1:3]
    #[arg(long, value_name = "RANGE", value_parser = range::<usize>)]
    parts: Option<[usize; 2]>,

    /// How much speech to make [default: as much as DATA has]
    #[arg(long, value_name = "H")]
    hours: Option<f64>,

    /// The most that a joined utterance may last
    #[arg(long, value_name = "SECONDS", default_value_t = Settings::default().max_seconds)]
    max_seconds: f64,

    /// How often an utterance may be used
    #[arg(long, value_name = "N", default_value_t = Settings::default().max_uses)]
    max_uses: usize,

    #[command(flatten)]
    rendering: RenderingArgs,
}

pub fn run(Args { data, parts, hours, max_seconds, max_uses, rendering }: Args) -> Result<Report> {
    let settings =
        Settings { parts: parts.unwrap_or(Settings::default().parts), hours, max_seconds, max_uses };
    let RenderingArgs { ref output, seed, rate, format, allow_commands } = rendering;
    let options = Options { seed, rate, format, allow_commands };
    rendering.run(1, &OPTIONS, |progress| concat::write(&data, output, &settings, options, progress))
}
