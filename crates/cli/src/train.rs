//! `otolith train`

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::ProgressBar;
use otolith_train::{Epoch, Event, Job, Precision, Recipe};

use crate::console::{self, DownloadDisplay, UsageError};

/// Epochs that follow one another faster than this are not each printed.
const LINE_INTERVAL: Duration = Duration::from_secs(5);
const BAR_STEPS: f64 = 100_000.0;

#[derive(clap::Args)]
pub struct Args {
    /// conformer, transformer, rnn, deepspeech2, finetune, far-field, multichannel, multispeaker, mimo, multilingual,
    /// translation, tacotron2, cycle, cycle-voice, gmm-hmm, dnn-hmm, tdnn-hmm, lstm-lm, transformer-lm, or a TOML file
    recipe: PathBuf,

    /// The Kaldi data directory or manifest to learn from, or for a language model a text
    #[arg(long, value_name = "DATA", required_unless_present = "text")]
    train: Option<PathBuf>,

    /// The data that judges each epoch and chooses the CTC weight, or an HMM's language-model weight
    #[arg(long, value_name = "DATA")]
    valid: PathBuf,

    /// A new folder for the model. The same command resumes a run that was stopped there
    #[arg(long, short, value_name = "DIR")]
    output: PathBuf,

    /// Start from this model, with its architecture, and tokens for any characters that it lacks. finetune
    /// takes any recogniser, and multichannel trains its front end alone through a pretrained one. dnn-hmm and
    /// tdnn-hmm need a gmm-hmm model, whose alignments they learn
    #[arg(long, value_name = "MODEL")]
    init: Option<String>,

    /// Pronunciations in CMUdict's, Sphinx's or Kaldi's form, for a model of phones [default: letters]
    #[arg(long, value_name = "FILE")]
    lexicon: Option<PathBuf>,

    /// For cycle: the voice that speaks --text and rebuilds --audio. A folder from cycle-voice, or for --text
    /// alone any voice, such as piper
    #[arg(long, value_name = "MODEL")]
    synthesizer: Option<String>,

    /// For cycle: sentences with no audio, one on each line. With it, --train may be left out
    #[arg(long, value_name = "FILE")]
    text: Option<PathBuf>,

    /// For cycle: speech with no transcripts, as a folder of recordings or a data set. Any that it has are not read
    #[arg(long, value_name = "DATA")]
    audio: Option<PathBuf>,

    /// Passes over the data [default: the recipe's, or as many as --max-minutes allows]
    #[arg(long, value_name = "N")]
    epochs: Option<NonZeroUsize>,

    /// Fit the whole schedule into this time
    #[arg(long, value_name = "M")]
    max_minutes: Option<f64>,

    /// bf16 or f32, for the matrix products [default: bf16 if the CPU has it, and for finetune int8 where it can be]
    #[arg(long)]
    precision: Option<Precision>,

    /// Change a key of the recipe, as in encoder.layers=6
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,

    /// Decides the first weights, the order of the data, the augmentation and the dropout
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,

    /// Run the shell commands in a wav.scp
    #[arg(long)]
    allow_commands: bool,

    /// Print no progress, only warnings and errors
    #[arg(long, short)]
    quiet: bool,
}

pub fn run(args: Args) -> Result<()> {
    let Args {
        recipe,
        train,
        valid,
        output,
        init,
        lexicon,
        synthesizer,
        text,
        audio,
        epochs,
        max_minutes,
        precision,
        set,
        seed,
        allow_commands,
        quiet,
    } = args;
    let recipe = Recipe::load(recipe, &set).map_err(wrong_call)?;
    let kept = ["features", "normalization", "tokens", "encoder", "model"];
    let is_kept = |change: &&String| {
        kept.iter().any(|table| change.trim().starts_with(table)) && !change.contains("coder.dropout")
    };
    let only_aligns = matches!(recipe.objective, otolith_train::recipe::Objective::NeuralHmm(_));
    if let Some(change) = set.iter().find(is_kept).filter(|_| init.is_some() && !only_aligns) {
        return Err(UsageError(format!(
            "--set {change}: --init keeps that part of its model; leave one of them out"
        ))
        .into());
    }
    let downloads = DownloadDisplay::default();
    let is_voice = matches!(recipe.objective, otolith_train::recipe::Objective::Synthesis(_));
    let resolve = if is_voice { otolith::store::resolve_voice } else { otolith::store::resolve };
    let init = init.map(|name| resolve(&name, &|download| downloads.update(&download))).transpose()?;
    let synthesizer = synthesizer
        .map(|name| otolith::store::resolve_voice(&name, &|download| downloads.update(&download)))
        .transpose()?;
    let job = Job {
        recipe,
        train: train.unwrap_or_default(),
        valid,
        output,
        init,
        lexicon,
        synthesizer,
        text,
        audio,
        epochs,
        max_minutes,
        precision,
        seed,
        allow_commands,
    };
    let bar = if quiet {
        ProgressBar::hidden()
    } else {
        console::bar("[{bar:30}] {percent:>3}%, {eta} left  {msg}")
    };
    bar.set_length(BAR_STEPS as u64);
    let display = Display { bar, quiet, last_line: Mutex::new(None) };
    otolith_kernels::keep_freed_memory();
    let outcome = otolith_train::train(&job, &|event| display.show(event)).map_err(wrong_call)?;
    drop(display);
    if !quiet {
        console::note(outcome.verdict);
        console::note(format_args!(
            "The model is {}, and report.html there shows how training went.",
            job.output.display()
        ));
    }
    Ok(())
}

fn wrong_call(error: otolith_train::Error) -> anyhow::Error {
    if error.is_usage() { UsageError(error.to_string()).into() } else { error.into() }
}

struct Display {
    bar: ProgressBar,
    quiet: bool,
    last_line: Mutex<Option<Instant>>,
}

impl Display {
    fn show(&self, event: Event) {
        let print = |line: &str| self.bar.suspend(|| console::note(line));
        match event {
            Event::Warning(text) => print(&format!("warning: {text}")),
            Event::Epoch(Epoch { epoch, skipped_steps: skipped @ 1.., .. }) if self.quiet => {
                print(&format!("warning: epoch {epoch} skipped {skipped} steps that were not finite"));
            }
            _ if self.quiet => {}
            Event::Note(text) => print(&text),
            Event::Step { epoch, progress, loss } => {
                self.bar.set_position((progress * BAR_STEPS) as u64);
                self.bar.set_message(format!("epoch {epoch}, loss {loss:.3}"));
            }
            Event::Epoch(epoch) => {
                let mut last = self.last_line.lock().expect("no panic while printing");
                if epoch.skipped_steps > 0 || last.is_none_or(|last| last.elapsed() >= LINE_INTERVAL) {
                    print(&describe(&epoch));
                    *last = Some(Instant::now());
                }
            }
            _ => {}
        }
    }
}

fn describe(epoch: &Epoch) -> String {
    let Epoch { epoch: number, seconds, train_loss, valid_loss, valid_error, skipped_steps, .. } = epoch;
    let rest = match epoch.words {
        Some(words) => format!("perplexity {valid_error:.1}, {:.0} words a second", words as f64 / seconds),
        None if epoch.more.contains_key(Epoch::DISTORTION) => {
            format!(
                "distortion {:.2} dB, {:.0}x real time",
                epoch.more[Epoch::DISTORTION],
                epoch.audio_s / seconds
            )
        }
        None => format!("errors {valid_error:.1}%, {:.0}x real time", epoch.audio_s / seconds),
    };
    let skipped = if *skipped_steps > 0 {
        format!(", {skipped_steps} steps skipped as not finite")
    } else {
        String::new()
    };
    format!("epoch {number}: loss {train_loss:.3}, validation loss {valid_loss:.3} and {rest}{skipped}")
}
