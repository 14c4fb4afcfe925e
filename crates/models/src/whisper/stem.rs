//! Whisper's features and its two convolutions. They start the encoder, and by themselves embed voices:
//! each block after them keeps less of the speaker.

use burn::prelude::*;
use otolith_audio::Bandwidth;
use otolith_audio::features::{LogMel, MelConfig, Moments};
use otolith_nn::{Activation, Conv1d, HostMatrix, Loader, Taps, Weights, from_rows};

use super::config::Config;
use crate::folder::{self, Checked, Error};
use crate::speaker::{Embedding, SpeakerEncoder, at_standard_level, loud_frames, pool};

pub(super) const RATE: u32 = 16_000;
const HOP: usize = 160;
/// Samples for each frame of the encoder's output.
pub(super) const FRAME: usize = 2 * HOP;
/// The mean of every bin of equalised features, which is about that of speech.
const FLAT: f32 = 0.25;
/// They go no further below it than this, which is 7.5 dB. The valleys hold the room and its noise.
const DEEPEST: f32 = -0.19;
/// Where on the mel scale 300 Hz and 3.4 kHz are.
const TELEPHONE_BAND: [f32; 2] = [0.09, 0.73];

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

    fn embed_after(&self, clip: &[f32], change: impl FnOnce(&mut [f32], &[f32])) -> Embedding {
        let clip = at_standard_level(clip);
        let mut features = self.features(&clip, clip.len() / FRAME);
        change(&mut features, &clip);
        pool(&HostMatrix::new(self.forward(&features)), &clip, RATE)
    }

    fn equalize(&self, features: &mut [f32], clip: &[f32], band: Bandwidth) {
        let bins = self.mel.config().bins;
        let edges = if band == Bandwidth::Telephone { TELEPHONE_BAND } else { [0.0, 1.0] };
        let [low, high] = edges.map(|share| (share * bins as f32) as usize);
        let mut speech = Moments::new(bins);
        let frames = features.chunks_exact(bins).zip(loud_frames(clip, features.len() / bins));
        frames.filter(|(_, is_loud)| *is_loud).for_each(|(frame, _)| speech.add(frame));
        let mean = speech.mean();
        for frame in features.chunks_exact_mut(bins) {
            frame
                .iter_mut()
                .zip(&mean)
                .for_each(|(value, mean)| *value = FLAT + (*value - mean).max(DEEPEST));
            frame[..low].fill(FLAT);
            frame[high..].fill(FLAT);
        }
    }
}

impl SpeakerEncoder for Stem {
    fn rate(&self) -> u32 {
        RATE
    }

    fn embed(&self, clip: &[f32]) -> Embedding {
        self.embed_after(clip, |_, _| {})
    }

    fn embed_equalized(&self, clip: &[f32], band: Bandwidth) -> Option<Embedding> {
        Some(self.embed_after(clip, |features, clip| self.equalize(features, clip, band)))
    }

    fn tolerance(&self) -> f32 {
        0.25
    }
}
