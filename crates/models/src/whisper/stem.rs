//! Whisper's features and its two convolutions. They start the encoder, and by themselves embed voices:
//! each block after them keeps less of the speaker.

use burn::prelude::*;
use otolith_audio::features::{LogMel, MelConfig};
use otolith_nn::{Activation, Conv1d, HostMatrix, Loader, Taps, Weights, from_rows};

use super::config::Config;
use crate::folder::{self, Checked, Error};
use crate::speaker::{Embedding, SpeakerEncoder, at_standard_level, pool};

pub(super) const RATE: u32 = 16_000;
pub(super) const HOP: usize = 160;
/// Samples for each frame of the encoder's output.
pub(super) const FRAME: usize = 2 * HOP;

pub(crate) struct Stem {
    mel: LogMel,
    convolutions: [Conv1d; 2],
    device: Device,
}

impl Stem {
    pub(super) fn load(encoder: &Weights, config: &Config) -> Result<Self, otolith_nn::Error> {
        let (width, bins) = (config.d_model, config.num_mel_bins);
        let mel = MelConfig {
            rate: RATE,
            fft: 400,
            window: 400,
            periodic: true,
            hop: HOP,
            bins,
            reflect: true,
            preemphasis: 0.0,
            floor: 0.0,
        };
        let taps = |stride| Taps { count: 3, stride, padding: [1, 1] };
        Ok(Self {
            mel: LogMel::new(mel),
            convolutions: [
                Conv1d::load(encoder.at("conv1").unquantised(), bins, width, taps(1))?,
                Conv1d::load(encoder.at("conv2"), width, width, taps(2))?,
            ],
            device: encoder.form().device(),
        })
    }

    /// Loads it without the rest of the model.
    pub(crate) fn for_voices(loader: Loader) -> Result<Self, Error> {
        let config = Config::read(loader.folder, folder::CONFIG)?;
        Ok(loader.load("", |weights| Self::load(&weights.at("model.encoder").unquantised(), &config))?)
    }

    /// `[2 * frames, bins]`: the log-mel spectrogram, within 80 dB of its peak, scaled to about ±1.
    pub(super) fn features(&self, clip: &[f32], frames: usize) -> Vec<f32> {
        let MelConfig { fft, bins, .. } = self.mel.config();
        // Past the window that still touches the clip, every frame is the floor.
        let mut padded = clip.to_vec();
        padded.resize((clip.len() + 2 * fft).min(frames * FRAME), 0.0);
        let mut features = self.mel.compute(&padded);
        features.resize(2 * frames * bins, f32::NEG_INFINITY);
        let peak = features.iter().copied().fold(f32::NEG_INFINITY, f32::max) * std::f32::consts::LOG10_E;
        let floor = (peak - 8.0).max(-10.0);
        features.iter_mut().for_each(|x| *x = ((*x * std::f32::consts::LOG10_E).max(floor) + 4.0) / 4.0);
        features
    }

    /// Features to `[frames, width]`.
    pub(super) fn forward(&self, features: &[f32]) -> Tensor<2> {
        let x = from_rows([features], self.mel.config().bins, &self.device);
        self.convolutions.iter().fold(x, |x, convolution| convolution.forward(x, Activation::Gelu))
    }
}

impl SpeakerEncoder for Stem {
    fn rate(&self) -> u32 {
        RATE
    }

    fn embed(&self, clip: &[f32]) -> Embedding {
        let clip = at_standard_level(clip);
        let frames = self.forward(&self.features(&clip, clip.len() / FRAME));
        pool(&HostMatrix::new(frames), &clip, RATE)
    }
}
