//! Log-mel spectrograms.

use std::f64::consts::TAU;
use std::sync::Arc;

use realfft::{RealFftPlanner, RealToComplex};

/// How a spectrogram is computed. Lengths are in samples.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MelConfig {
    /// Samples a second.
    pub rate: u32,
    /// The length of the transform.
    pub fft: usize,
    /// The length of the Hann window, which is centred in the transform.
    pub window: usize,
    /// Whether the window is one period of a longer wave, rather than symmetric.
    pub periodic: bool,
    /// Whether the signal is mirrored beyond its ends, rather than zero.
    pub reflect: bool,
    /// The distance between frames.
    pub hop: usize,
    /// The number of mel filters, from 0 Hz to half the rate, on Slaney's scale.
    pub bins: usize,
    /// The share of each sample that is taken from the next.
    pub preemphasis: f32,
    /// Added to the power before its logarithm.
    pub floor: f32,
}

/// Computes spectrograms whose frame `t` is centred on sample `t * hop`.
#[derive(Clone)]
pub struct LogMel {
    config: MelConfig,
    transform: Arc<dyn RealToComplex<f32>>,
    window: Vec<f32>,
    /// Each filter's first frequency, and its weights from there.
    filters: Vec<(usize, Vec<f32>)>,
}

impl LogMel {
    /// Plans the transform and the filters. The window must not be longer than the transform.
    pub fn new(config: MelConfig) -> Self {
        let hann = (0..config.window).map(|i| {
            (0.5 - 0.5 * (TAU * i as f64 / (config.window - usize::from(!config.periodic)) as f64).cos())
                as f32
        });
        let mut window = vec![0.0; config.fft];
        window[(config.fft - config.window) / 2..].iter_mut().zip(hann).for_each(|(out, value)| *out = value);
        let transform = RealFftPlanner::new().plan_fft_forward(config.fft);
        Self { config, transform, window, filters: mel_filters(config) }
    }

    /// The settings.
    pub fn config(&self) -> MelConfig {
        self.config
    }

    /// `[samples.len() / hop, bins]`
    pub fn compute(&self, samples: &[f32]) -> Vec<f32> {
        let MelConfig { fft, hop, bins, preemphasis, floor, .. } = self.config;
        let mut padded = Vec::with_capacity(samples.len() + fft);
        padded.resize(fft / 2, 0.0);
        padded.extend(samples.first());
        padded.extend(samples.iter().skip(1).zip(samples).map(|(sample, last)| sample - preemphasis * last));
        padded.resize(samples.len() + fft, 0.0);
        if self.config.reflect {
            for step in 1..samples.len().min(fft / 2 + 1) {
                let (first, last) = (fft / 2, fft / 2 + samples.len() - 1);
                (padded[first - step], padded[last + step]) = (padded[first + step], padded[last - step]);
            }
        }

        let transform = &self.transform;
        let (mut frame, mut spectrum) = (transform.make_input_vec(), transform.make_output_vec());
        let (mut scratch, mut power) = (transform.make_scratch_vec(), vec![0.0; spectrum.len()]);
        let mut features = Vec::with_capacity(samples.len() / hop * bins);
        for span in padded.windows(fft).step_by(hop).take(samples.len() / hop) {
            for ((out, sample), weight) in frame.iter_mut().zip(span).zip(&self.window) {
                *out = sample * weight;
            }
            transform
                .process_with_scratch(&mut frame, &mut spectrum, &mut scratch)
                .expect("the plan's own buffers");
            power.iter_mut().zip(&spectrum).for_each(|(power, value)| *power = value.norm_sqr());
            features.extend(self.filters.iter().map(|(first, weights)| {
                (weights.iter().zip(&power[*first..]).map(|(weight, power)| weight * power).sum::<f32>()
                    + floor)
                    .ln()
            }));
        }
        features
    }
}

/// Scales each bin of `[frames, bins]` to zero mean and unit variance over time.
pub fn normalize(features: &mut [f32], bins: usize) {
    const EPSILON: f64 = 1e-5;
    let frames = (features.len() / bins) as f64;
    let (mut sums, mut squares) = (vec![0.0; bins], vec![0.0; bins]);
    for frame in features.chunks_exact(bins) {
        for ((sum, square), value) in sums.iter_mut().zip(&mut squares).zip(frame) {
            *sum += f64::from(*value);
            *square += f64::from(*value).powi(2);
        }
    }
    let statistics = sums.iter().zip(&squares).map(|(sum, square)| {
        let variance = (square - sum * sum / frames).max(0.0) / (frames - 1.0).max(1.0);
        ((sum / frames) as f32, (variance.sqrt() + EPSILON).recip() as f32)
    });
    let (means, scales): (Vec<_>, Vec<_>) = statistics.unzip();
    for frame in features.chunks_exact_mut(bins) {
        for ((value, mean), scale) in frame.iter_mut().zip(&means).zip(&scales) {
            *value = (*value - mean) * scale;
        }
    }
}

/// Triangles of equal area, evenly spaced on a scale that is linear to 1 kHz and logarithmic above.
fn mel_filters(MelConfig { rate, fft, bins, .. }: MelConfig) -> Vec<(usize, Vec<f32>)> {
    const KNEE_HZ: f64 = 1000.0;
    const KNEE_MEL: f64 = 15.0;
    let log_step = 6.4f64.ln() / 27.0;
    let to_mel = |hz: f64| {
        if hz < KNEE_HZ { hz / KNEE_HZ * KNEE_MEL } else { KNEE_MEL + (hz / KNEE_HZ).ln() / log_step }
    };
    let to_hz = |mel: f64| {
        if mel < KNEE_MEL { mel / KNEE_MEL * KNEE_HZ } else { KNEE_HZ * ((mel - KNEE_MEL) * log_step).exp() }
    };
    let (top, spacing) = (to_mel(f64::from(rate) / 2.0), f64::from(rate) / fft as f64);
    let edges: Vec<_> = (0..bins + 2).map(|i| to_hz(top * i as f64 / (bins + 1) as f64)).collect();
    let filters = edges.array_windows().map(|&[low, centre, high]| {
        let (first, last) = ((low / spacing).ceil() as usize, ((high / spacing) as usize).min(fft / 2));
        let weights = (first..=last).map(|index| {
            let hz = index as f64 * spacing;
            (((hz - low) / (centre - low)).min((high - hz) / (high - centre)).max(0.0) * 2.0 / (high - low))
                as f32
        });
        (first, weights.collect())
    });
    filters.collect()
}
