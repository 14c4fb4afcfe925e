//! Mixes channels to mono without letting them cancel.
//!
//! The mix is the mean of the channels, each with a polarity. A channel is turned over whenever
//! adding it to those before it would cancel much of their power, and stays so until that
//! happens again. Unrelated channels, such as two talkers, are left as they are.

use std::f32::consts::PI;

/// Long enough that unrelated voices seldom look opposed, and shorter than a syllable.
const WINDOWS_PER_SECOND: u32 = 12;
/// A change of polarity takes 5 ms, so that it does not click.
const FADES_PER_SECOND: u32 = 200;
/// The share of two signals' separate power that their sum may lose: 3 dB.
const TOLERATED_LOSS: f64 = 0.5;

pub(crate) struct Downmix {
    window: usize,
    fade: usize,
    /// 1 or -1 for each channel after the first.
    polarities: Vec<f32>,
    started: bool,
}

impl Downmix {
    pub fn new(rate: u32, channels: usize) -> Self {
        Self {
            window: (rate / WINDOWS_PER_SECOND) as usize,
            fade: (rate / FADES_PER_SECOND) as usize,
            polarities: vec![1.0; channels - 1],
            started: false,
        }
    }

    /// Mixes the next `[channel][sample]` block.
    pub fn mix(&mut self, block: &[Vec<f32>]) -> Vec<f32> {
        let mut mix = block[0].clone();
        // Equal windows, so that no decision rests on a few left-over samples.
        let window = mix.len().div_ceil((mix.len() / self.window).max(1)).max(1);
        for (index, sum) in mix.chunks_mut(window).enumerate() {
            for (channel, polarity) in block[1..].iter().zip(&mut self.polarities) {
                let samples = &channel[index * window..][..sum.len()];
                let mut fade = 0;
                if cancels(sum, samples, *polarity) {
                    *polarity = -*polarity;
                    fade = if self.started { self.fade.min(sum.len()) } else { 0 };
                }
                add(sum, samples, *polarity, fade);
            }
            self.started = true;
        }
        let channels = block.len() as f32;
        mix.iter_mut().for_each(|sample| *sample /= channels);
        mix
    }
}

/// Adds `polarity * samples` to `sum`, coming from the opposite polarity over `fade` samples.
fn add(sum: &mut [f32], samples: &[f32], polarity: f32, fade: usize) {
    for (step, (sum, sample)) in sum[..fade].iter_mut().zip(samples).enumerate() {
        *sum -= polarity * (PI * step as f32 / fade as f32).cos() * sample;
    }
    for (sum, sample) in sum[fade..].iter_mut().zip(&samples[fade..]) {
        *sum += polarity * sample;
    }
}

/// Whether `a + polarity * b` loses too much power. Means are removed, lest a DC offset outvote speech.
fn cancels(a: &[f32], b: &[f32], polarity: f32) -> bool {
    let (mut sum_a, mut sum_b, mut squares, mut products) = (0.0, 0.0, 0.0, 0.0);
    for (&a, &b) in a.iter().zip(b) {
        let (a, b) = (f64::from(a), f64::from(polarity * b));
        sum_a += a;
        sum_b += b;
        squares += a * a + b * b;
        products += a * b;
    }
    let count = a.len() as f64;
    let separate_power = squares - (sum_a * sum_a + sum_b * sum_b) / count;
    let lost_power = -2.0 * (products - sum_a * sum_b / count);
    lost_power > TOLERATED_LOSS * separate_power
}
