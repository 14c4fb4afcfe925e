//! The options that choose a model and its search, which `transcribe` and `lm tune` share.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::ValueHint;
use otolith::{Options, Precision, Search, Transcriber};

use crate::choice::one_of;

pub const PRECISIONS: [(&str, Precision); 3] =
    [("int8", Precision::Int8), ("bf16", Precision::Bf16), ("f32", Precision::F32)];
const SEARCHES: [(&str, Search); 4] = [
    ("greedy", Search::Greedy),
    ("prefix", Search::Prefix),
    ("rescore", Search::Rescore),
    ("joint", Search::Joint),
];
const DECODING: &str = "Decoding";

#[derive(clap::Args)]
pub struct Recognition {
    /// An alias (see `otolith models list`), a Hugging Face id, a folder, or ESPnet's zip [default: auto, which chooses by language]
    #[arg(long, short)]
    model: Option<String>,

    /// Number format of the weights [default: the fastest that keeps the accuracy]
    #[arg(long, value_parser = one_of(PRECISIONS))]
    precision: Option<Precision>,

    /// The language spoken, or those that may be; it must be one that the model knows
    #[arg(long = "language", value_name = "XX[,YY...]", value_delimiter = ',')]
    languages: Vec<String>,

    /// Write English, or the language that the model was trained to translate into, whatever is spoken
    #[arg(long)]
    translate: bool,

    /// Text taken to come before the speech, to suggest names and style (Whisper)
    #[arg(long, value_name = "TEXT")]
    prompt: Option<String>,

    /// How many hypotheses the search keeps; 1 is greedy [default: 10 for hybrid models; for others 1, or what suits --lm, --hotwords and --nbest]
    #[arg(long, value_name = "N", help_heading = DECODING)]
    beam: Option<NonZeroUsize>,

    /// How a hybrid CTC/attention model searches [default: joint, or greedy with --beam 1]
    #[arg(long, value_parser = one_of(SEARCHES), help_heading = DECODING)]
    search: Option<Search>,

    /// CTC's share of a hybrid model's score, from 0 to 1 [default: stored with the model]
    #[arg(long, value_name = "W", allow_negative_numbers = true, help_heading = DECODING)]
    ctc_weight: Option<f32>,

    /// A language model: an ARPA file, or what `otolith lm` or `otolith train` made
    #[arg(long, value_name = "PATH", value_hint = ValueHint::AnyPath, help_heading = DECODING)]
    lm: Option<PathBuf>,

    /// What the language model's log-probability counts for; `otolith lm tune` finds the best [default: what suits the model]
    #[arg(long, value_name = "W", allow_negative_numbers = true, help_heading = DECODING)]
    lm_weight: Option<f32>,

    /// Added to the score for each word [default: in proportion to --lm-weight]
    #[arg(long, value_name = "B", allow_negative_numbers = true, help_heading = DECODING)]
    word_bonus: Option<f32>,

    /// Subtracted for each word that the language model does not know [default: in proportion to --lm-weight]
    #[arg(long, value_name = "P", allow_negative_numbers = true, help_heading = DECODING)]
    unknown_penalty: Option<f32>,

    /// Leave the language model out of the search, and only rank the results with it
    #[arg(long, help_heading = DECODING)]
    lm_rescore: bool,

    /// Names and terms to favour, and to write as listed: a phrase a line, with an optional weight after a tab, comma or colon
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, help_heading = DECODING)]
    hotwords: Option<PathBuf>,

    /// The bonus for each letter of a hotword [default: about 1, and more for a shorter list]
    #[arg(long, value_name = "W", allow_negative_numbers = true, help_heading = DECODING)]
    hotword_weight: Option<f32>,
}

impl Recognition {
    pub fn options(self) -> Options {
        Options {
            model: self.model,
            precision: self.precision,
            languages: self.languages,
            translate: self.translate,
            prompt: self.prompt,
            beam: self.beam,
            search: self.search,
            ctc_weight: self.ctc_weight,
            lm: self.lm,
            lm_weight: self.lm_weight,
            word_bonus: self.word_bonus,
            unknown_penalty: self.unknown_penalty,
            lm_rescore: self.lm_rescore,
            hotwords: self.hotwords,
            hotword_weight: self.hotword_weight,
            ..Options::default()
        }
    }
}

/// Loads a transcriber, and reports the slow steps unless it is to be `quiet`.
pub fn load(options: Options, quiet: bool) -> Result<Transcriber, otolith::Error> {
    let transcriber = Transcriber::with_status(options, super::progress::loading(quiet))?;
    if let Some(caveat) = transcriber.caveat().filter(|_| !quiet) {
        crate::console::note(format_args!("warning: {caveat}"));
    }
    Ok(transcriber)
}
