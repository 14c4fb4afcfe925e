//! Whisper's features and its two convolutions. They start the encoder, and by themselves embed voices:
//! each block after them keeps less of the speaker.

use std::f32::consts::LOG10_E;

use burn::prelude::*;
use otolith_audio::features::{LogMel, MelConfig};
use otolith_nn::{Activation, Conv1d, HostMatrix, Loader, Taps, Weights};

use super::config::Config;
use crate::folder::{self, Checked, Error};
use crate::speaker::{Embedding, SpeakerEncoder, at_standard_level, pool};

pub(super) const RATE: u32 = 16_000;
pub(super) const HOP: usize = 160;
/// Samples for each frame of the encoder's output.
pub(super) const FRAME: usize = 2 * HOP;
/// In bels: how far features reach below their peak, and the lowest of all.
const RANGE: f32 = 8.0;
const LOWEST: f32 = -10.0;
/// Bels are shifted, and then divided, by this.
const SCALE: f32 = 4.0;

pub(crate) struct Stem {
    mel: LogMel,
    convolutions: [Conv1d; 2],
    pub(super) device: Device,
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
    pub(super) fn features(&self, clip: &[f32], frames: usize) -> HostMatrix {
        let mut features = bels(&self.mel, clip, frames);
        let floor = (peak(&features) - RANGE).max(LOWEST);
        features.iter_mut().for_each(|x| *x = (x.max(floor) + SCALE) / SCALE);
        HostMatrix::from_values(features, self.mel.config().bins)
    }

    /// The same of `[samples, 1]`, with a gradient.
    pub(super) fn taped_features(&self, samples: &Tensor<2>, frames: usize) -> Tensor<2> {
        let (mel, clip) = (self.mel.clone(), HostMatrix::of(samples));
        self.features(clip.values(), frames).made_from(samples, move |gradient| {
            let (clip, bels) = (clip.values(), bels(&mel, clip.values(), frames));
            let (peak, mut of_floor) = (peak(&bels), 0.0);
            let mut of_logs: Vec<_> = gradient.values().iter().map(|slope| slope * LOG10_E / SCALE).collect();
            let floored = of_logs.iter_mut().zip(&bels).filter(|(_, x)| **x < (peak - RANGE).max(LOWEST));
            floored.for_each(|(slope, _)| of_floor += f64::from(std::mem::take(slope)));
            // The floor moves with the peak, unless it is the lowest.
            if let Some(place) = bels.iter().position(|x| *x == peak).filter(|_| peak - RANGE > LOWEST) {
                of_logs[place] += of_floor as f32;
            }
            let padded = padded(&mel, clip, frames);
            let mut found = mel.backward(&padded, &of_logs[..padded.len() / HOP * gradient.columns()]);
            found.resize(clip.len(), 0.0);
            HostMatrix::from_values(found, 1)
        })
    }

    /// Features to `[frames, width]`.
    pub(super) fn forward(&self, features: Tensor<2>) -> Tensor<2> {
        self.convolutions.iter().fold(features, |x, convolution| convolution.forward(x, Activation::Gelu))
    }
}

/// The clip, and as much silence as windows that still touch it reach. After those, every frame is the floor.
fn padded(mel: &LogMel, clip: &[f32], frames: usize) -> Vec<f32> {
    let mut padded = clip.to_vec();
    padded.resize((clip.len() + 2 * mel.config().fft).min(frames * FRAME), 0.0);
    padded
}

/// `[2 * frames, bins]`: the common logarithms of the powers.
fn bels(mel: &LogMel, clip: &[f32], frames: usize) -> Vec<f32> {
    let mut bels = mel.compute(&padded(mel, clip, frames));
    bels.iter_mut().for_each(|x| *x *= LOG10_E);
    bels.resize(2 * frames * mel.config().bins, f32::NEG_INFINITY);
    bels
}

fn peak(bels: &[f32]) -> f32 {
    bels.iter().copied().fold(f32::NEG_INFINITY, f32::max)
}

impl SpeakerEncoder for Stem {
    fn rate(&self) -> u32 {
        RATE
    }

    fn embed(&self, clip: &[f32]) -> Embedding {
        let clip = at_standard_level(clip);
        let frames = self.forward(self.features(&clip, clip.len() / FRAME).to_device(&self.device));
        pool(&HostMatrix::new(frames), &clip, RATE)
    }
}
