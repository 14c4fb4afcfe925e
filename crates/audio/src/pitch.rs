//! How clearly a clip holds the harmonics of a voice.

use std::f32::consts::{PI, TAU};

use realfft::RealFftPlanner;

/// The band, in hertz, where a voice's harmonics are strong and distinct.
const BAND: (f32, f32) = (94.0, 1094.0);
/// Pitch periods from 2.5 to 14.5 ms, in steps of 0.25.
const PERIODS: usize = 48;
/// A pitch must last this many frames of 10 ms, moving by at most a step between them.
const TRACK_FRAMES: usize = 10;
/// The spectrum is flattened over this many hertz on each side, which leaves only its ripple.
const ENVELOPE_REACH: f32 = 235.0;
/// A ripple that is this like the one [`HOLD_FRAMES`] earlier is a note or a tone: voices glide.
const HELD: f32 = 0.9;
const HOLD_FRAMES: usize = 5;
/// What noise scores by chance, and what a held note counts as.
const CHANCE: f32 = 0.4;
/// There is no need to look further than this.
const CERTAIN: f32 = 0.9;

/// The strength of the clearest tenth of a second of voiced sound, up to 0.9, whatever its level.
///
/// Speech scores above 0.75, even in a reverberant room or in noise as loud as itself. Wind, rain,
/// traffic, clatter and tones score below 0.7. So does a whisper.
pub fn harmonicity(samples: &[f32], rate: u32) -> f32 {
    let (length, hop) = (rate as usize / 20, rate as usize / 100);
    let transform = RealFftPlanner::<f32>::new().plan_fft_forward((2 * length).next_power_of_two());
    let spacing = rate as f32 / transform.len() as f32;
    let (band, reach) =
        ((BAND.0 / spacing) as usize..(BAND.1 / spacing) as usize, (ENVELOPE_REACH / spacing) as usize);
    let hann = |size: usize| {
        (0..size).map(|i| (PI * i as f32 / (size - 1) as f32).sin().powi(2)).collect::<Vec<_>>()
    };
    let (window, smoother) = (hann(length), hann(2 * reach + 1));
    let comb = |period: usize| {
        band.clone().map(move |bin| (TAU * bin as f32 * spacing * (period + 10) as f32 / 4000.0).cos())
    };
    let combs: Vec<Vec<f32>> = (0..PERIODS).map(|period| comb(period).collect()).collect();

    let (mut frame, mut spectrum) = (transform.make_input_vec(), transform.make_output_vec());
    // `tracks[n][period]` is the best total of the last `n + 1` frames that ends at that period.
    let (mut tracks, mut ripples, mut best) =
        ([[0.0f32; PERIODS]; TRACK_FRAMES], Vec::<Vec<f32>>::new(), 0.0f32);
    for span in samples.windows(length).step_by(hop) {
        frame.fill(0.0);
        frame.iter_mut().zip(span).zip(&window).for_each(|((out, sample), weight)| *out = sample * weight);
        transform.process(&mut frame, &mut spectrum).expect("the plan's own buffers");
        let power = std::iter::repeat_n(0.0, reach)
            .chain(spectrum[..band.end + reach].iter().map(|value| value.norm_sqr()));
        let power: Vec<_> = power.collect();
        let ripple = standardized(
            band.clone().map(|bin| power[bin + reach] / (dot(&power[bin..], &smoother) + 1e-20)).collect(),
        );
        let is_held =
            ripples.iter().rev().nth(HOLD_FRAMES - 1).is_some_and(|earlier| dot(earlier, &ripple) > HELD);
        let scale = 2.0 / (band.len() as f32).sqrt();
        let scores =
            std::array::from_fn(|period| if is_held { CHANCE } else { scale * dot(&combs[period], &ripple) });
        for age in (1..TRACK_FRAMES).rev() {
            let near = |period: usize| &tracks[age - 1][period.saturating_sub(1)..PERIODS.min(period + 2)];
            tracks[age] = std::array::from_fn(|period| {
                scores[period] + near(period).iter().copied().fold(f32::MIN, f32::max)
            });
        }
        tracks[0] = scores;
        ripples.push(ripple);
        best =
            tracks[TRACK_FRAMES - 1].iter().fold(best, |best, total| best.max(total / TRACK_FRAMES as f32));
        if best >= CERTAIN {
            return CERTAIN;
        }
    }
    best
}

/// With zero mean and unit length, or all zero.
fn standardized(mut values: Vec<f32>) -> Vec<f32> {
    let mean = values.iter().sum::<f32>() / values.len() as f32;
    values.iter_mut().for_each(|value| *value -= mean);
    let scale = (dot(&values, &values).sqrt() + 1e-9).recip();
    values.iter_mut().for_each(|value| *value *= scale);
    values
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
