//! Parakeet's settings, as Hugging Face's files state them.

use std::path::Path;

use otolith_audio::features::MelConfig;
use serde::Deserialize;

use crate::folder::{Checked, Error, MAX_WIDTH, read_extractor, require, require_sizes};

#[derive(Debug, Deserialize)]
pub(super) struct Config {
    pub encoder_config: EncoderConfig,
    /// With the blank.
    pub vocab_size: usize,
    #[serde(flatten)]
    pub head: HeadConfig,
}

#[derive(Debug, Deserialize)]
#[serde(tag = "model_type")]
pub(super) enum HeadConfig {
    #[serde(rename = "parakeet_ctc")]
    Ctc {
        #[serde(rename = "pad_token_id")]
        blank: u32,
    },
    #[serde(rename = "parakeet_tdt")]
    Tdt(TdtConfig),
}

#[derive(Clone, Debug, Deserialize)]
pub(super) struct TdtConfig {
    pub blank_token_id: u32,
    pub decoder_hidden_size: usize,
    pub num_decoder_layers: usize,
    pub durations: Vec<u8>,
    pub max_symbols_per_step: usize,
    hidden_act: String,
}

#[derive(Debug, Deserialize)]
pub(super) struct EncoderConfig {
    pub num_mel_bins: usize,
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub conv_kernel_size: usize,
    pub scale_input: bool,
    pub subsampling_factor: usize,
    pub subsampling_conv_channels: usize,
    subsampling_conv_kernel_size: usize,
    subsampling_conv_stride: usize,
    hidden_act: String,
}

impl Checked for Config {
    fn check(&self) -> Result<(), String> {
        self.encoder_config.check()?;
        require_sizes(&[("vocab_size", self.vocab_size, 1 << 20)])?;
        let blank = match &self.head {
            HeadConfig::Ctc { blank } => *blank,
            HeadConfig::Tdt(tdt) => {
                require(tdt.hidden_act == "relu", "hidden_act", &tdt.hidden_act, "\"relu\"")?;
                require_sizes(&[
                    ("decoder_hidden_size", tdt.decoder_hidden_size, MAX_WIDTH),
                    ("num_decoder_layers", tdt.num_decoder_layers, 64),
                    ("max_symbols_per_step", tdt.max_symbols_per_step, 1000),
                    ("the number of durations", tdt.durations.len(), 256),
                ])?;
                tdt.blank_token_id
            }
        };
        require((blank as usize) < self.vocab_size, "the blank's id", blank, "less than vocab_size")
    }
}

impl Checked for EncoderConfig {
    fn check(&self) -> Result<(), String> {
        require_sizes(&[
            ("num_mel_bins", self.num_mel_bins, 1024),
            ("hidden_size", self.hidden_size, MAX_WIDTH),
            ("intermediate_size", self.intermediate_size, MAX_WIDTH),
            ("num_hidden_layers", self.num_hidden_layers, 1024),
            ("num_attention_heads", self.num_attention_heads, 1024),
            ("conv_kernel_size", self.conv_kernel_size, 1023),
            ("subsampling_conv_channels", self.subsampling_conv_channels, MAX_WIDTH),
        ])?;
        let (width, factor) = (self.hidden_size, self.subsampling_factor);
        let divisible = width.is_multiple_of(2) && width.is_multiple_of(self.num_attention_heads);
        require(divisible, "hidden_size", width, "even, and a multiple of num_attention_heads")?;
        require(self.conv_kernel_size % 2 == 1, "conv_kernel_size", self.conv_kernel_size, "odd")?;
        require([2, 4, 8, 16].contains(&factor), "subsampling_factor", factor, "2, 4, 8 or 16")?;
        let strided = (self.subsampling_conv_kernel_size, self.subsampling_conv_stride);
        require(strided == (3, 2), "the subsampling's kernel size and stride", strided, "(3, 2)")?;
        require(self.hidden_act == "silu", "the encoder's hidden_act", &self.hidden_act, "\"silu\"")
    }
}

#[derive(Deserialize)]
struct Extractor {
    sampling_rate: u32,
    n_fft: usize,
    win_length: usize,
    hop_length: usize,
    /// Only `null` turns it off.
    #[serde(default = "usual_preemphasis")]
    preemphasis: Option<f32>,
}

fn usual_preemphasis() -> Option<f32> {
    Some(0.97)
}

impl Checked for Extractor {
    fn check(&self) -> Result<(), String> {
        let rate = self.sampling_rate;
        require((4000..=96_000).contains(&rate), "sampling_rate", rate, "from 4000 to 96000")?;
        let preemphasis = self.preemphasis.unwrap_or(0.0);
        require((0.0..=1.0).contains(&preemphasis), "preemphasis", preemphasis, "from 0 to 1")?;
        require_sizes(&[("n_fft", self.n_fft, 8192), ("hop_length", self.hop_length, self.n_fft)])?;
        require(self.hop_length * 200 >= rate as usize, "hop_length", self.hop_length, "at least 5 ms")?;
        require((2..=self.n_fft).contains(&self.win_length), "win_length", self.win_length, "from 2 to n_fft")
    }
}

pub(super) fn read_features(folder: &Path, bins: usize) -> Result<MelConfig, Error> {
    let Extractor { sampling_rate, n_fft, win_length, hop_length, preemphasis } = read_extractor(folder)?;
    Ok(MelConfig {
        rate: sampling_rate,
        fft: n_fft,
        window: win_length,
        periodic: false,
        reflect: false,
        hop: hop_length,
        bins,
        preemphasis: preemphasis.unwrap_or(0.0),
        floor: 2f32.powi(-24),
    })
}
