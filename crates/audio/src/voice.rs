//! Voice activity detection.

use crate::resample;

const RATE: u32 = 16_000;
const FRAME: usize = 256;
/// About a syllable.
const SYLLABLE_FRAMES: usize = 12;
/// The detector's scores rise with the level, so every clip is brought to this peak.
const PEAK: f32 = 0.2;

/// How much the most voice-like syllable of a clip sounds like speech, from 0 to 1, whatever its level.
///
/// Clear speech scores above 0.85, and steady noise below 0.6; distant speech, music and clatter may
/// fall anywhere between. It is evidence to weigh, not grounds on its own to skip audio.
pub fn voice_likelihood(samples: &[f32], rate: u32) -> f32 {
    let mut samples = resample(samples, rate, RATE).unwrap_or_default();
    let peak = samples.iter().fold(f32::MIN_POSITIVE, |peak, sample| peak.max(sample.abs()));
    samples.iter_mut().for_each(|sample| *sample = *sample / peak * PEAK);
    let mut detector = earshot::Detector::default_boxed();
    let scores: Vec<_> = samples.chunks_exact(FRAME).map(|frame| detector.predict_f32(frame)).collect();
    let syllables = scores.windows(SYLLABLE_FRAMES.min(scores.len()).max(1));
    syllables.map(|scores| scores.iter().sum::<f32>() / scores.len() as f32).fold(0.0, f32::max)
}
