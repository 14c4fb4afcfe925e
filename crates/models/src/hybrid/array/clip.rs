//! A clip on its way through the front end: from waveforms to spectra, and back.

use burn::prelude::*;
use otolith_array::{analyze, synthesize};
use otolith_audio::Stft;
use otolith_nn::{Form, HostMatrix, Spectra};

use super::cues::Cues;

/// The mean square of a Hann window.
const WINDOW_POWER: f64 = 3.0 / 8.0;

pub(super) struct Clip {
    /// Scaled, so that the points that the microphones heard have a mean power of about 1.
    pub spectra: Spectra,
    /// If the networks read them.
    pub cues: Option<Cues>,
    /// What the samples were divided by.
    level: f32,
    length: usize,
}

impl Clip {
    /// Takes `[microphone][sample]`, all of one length.
    pub fn new(stft: &Stft, channels: &[impl AsRef<[f32]>], form: &Form) -> Self {
        let channels = channels.iter().map(AsRef::as_ref);
        let length = channels.clone().next().expect("at least one microphone").len();
        let energy: f64 = channels.clone().flatten().map(|sample| f64::from(*sample).powi(2)).sum();
        let power = energy / (channels.len() * length).max(1) as f64 * WINDOW_POWER * window(stft) as f64;
        let level = (power.sqrt() as f32).clamp(f32::MIN_POSITIVE, f32::MAX);
        let scaled = channels.map(|samples| {
            let mut scaled: Vec<_> = samples.iter().map(|sample| sample / level).collect();
            scaled.resize(padded(stft, length), 0.0);
            scaled
        });
        Self { spectra: analyze(stft, &scaled.collect::<Vec<_>>(), form), cues: None, level, length }
    }

    /// The `[samples, 1]` of one channel that was made of this clip, at the clip's own level.
    pub fn waveform(&self, stft: &Stft, voice: &Spectra) -> Tensor<2> {
        let (level, length, stft) = (self.level, padded(stft, self.length), stft.clone());
        let mut samples = synthesize(&stft, voice, length).remove(0);
        samples.truncate(self.length);
        samples.iter_mut().for_each(|sample| *sample *= level);
        HostMatrix::from_values(samples, 1).made_from(&voice.parts().flatten(0, 2), move |gradient| {
            let mut scaled: Vec<_> = gradient.values().iter().map(|slope| slope * level).collect();
            scaled.resize(length, 0.0);
            HostMatrix::from_values(stft.synthesis_gradient(&scaled), stft.bins())
        })
    }
}

/// The front end's window is as long as its transform.
pub(super) fn window(stft: &Stft) -> usize {
    2 * (stft.bins() - 1)
}

/// Samples after the last frame's centre would lie under only the edge of its window, and be scaled far up.
fn padded(stft: &Stft, length: usize) -> usize {
    length.next_multiple_of(stft.hop())
}
