//! Tells an array's microphones from unrelated channels, copies, film sound and headsets.

use std::f32::consts::PI;
use std::ops::Range;

use otolith_audio::Channels;
use realfft::RealFftPlanner;
use realfft::num_complex::Complex32;

use super::Source;
use crate::pipeline::source::Audio;

const RATE: u32 = 8_000;
/// The samples that are judged: 4 s from the middle, or from half a minute in if that is sooner.
const SAMPLES: usize = 4 * RATE as usize;
const LATEST_START: u64 = 30 * RATE as u64;
/// 32 ms, and 125 Hz to 3 kHz.
const FRAME: usize = 256;
const BAND: Range<usize> = 4..96;
/// Simulated and real arrays give 0.25 or more, and headsets with crosstalk 0.1. Chance adds `1 / frames`.
const LEAST_COHERENCE: f32 = 0.12;
/// Arrays give 0.02 or more. Copies and panned sound, which have no delay between them, give 0.003.
const LEAST_OUT_OF_PHASE: f32 = 0.008;
/// In decibels. Arrays give 2 or less, and headsets 7 or more.
const MAX_LEVEL_GAP: f32 = 6.0;

/// How many channels hear the same room as another from nearby. `source` must bear being read again.
pub(crate) fn microphones_in(source: &Source) -> usize {
    excerpt(source).map_or(0, |channels| with_a_neighbour(&channels))
}

fn excerpt(source: &Source) -> Option<Vec<Vec<f32>>> {
    let stream = &mut Audio::open(source, RATE, Channels::Split).ok()?.stream;
    let length = (stream.duration().unwrap_or(0.0) * f64::from(RATE)) as u64;
    stream.skip_to((length.saturating_sub(SAMPLES as u64) / 2).min(LATEST_START)).ok()?;
    let mut channels = vec![Vec::new(); stream.channels()];
    while channels[0].len() < SAMPLES
        && let Ok(Some(block)) = stream.next_block()
    {
        channels.iter_mut().zip(block).for_each(|(all, more)| all.extend(more));
    }
    Some(channels)
}

struct Frame {
    /// The phase of each bin of the band, as a unit number, or 0 in silence.
    phases: Vec<Complex32>,
    power: f32,
}

fn with_a_neighbour(channels: &[Vec<f32>]) -> usize {
    let spectra: Vec<_> = channels.iter().map(|samples| frames(samples)).collect();
    // In pauses, each microphone's own noise would hide the room.
    let power = |frame: &usize| spectra.iter().map(|frames| frames[*frame].power).sum::<f32>();
    let mut loud: Vec<_> = (0..spectra[0].len()).collect();
    loud.sort_by(|a, b| power(b).total_cmp(&power(a)));
    loud.truncate(loud.len() / 2);
    // A channel is a copy of itself, and so not its own neighbour.
    spectra.iter().filter(|a| spectra.iter().any(|b| are_neighbours(a, b, &loud))).count()
}

fn frames(samples: &[f32]) -> Vec<Frame> {
    let transform = RealFftPlanner::new().plan_fft_forward(FRAME);
    let window: Vec<_> = (0..FRAME).map(|index| (PI * index as f32 / FRAME as f32).sin().powi(2)).collect();
    let mut spectrum = transform.make_output_vec();
    let frame = |span: &[f32]| {
        let mut frame: Vec<_> = span.iter().zip(&window).map(|(sample, weight)| sample * weight).collect();
        transform.process(&mut frame, &mut spectrum).expect("the plan's own sizes");
        let phases = spectrum[BAND].iter().map(|bin| bin / bin.norm().max(f32::MIN_POSITIVE)).collect();
        Frame { phases, power: spectrum[BAND].iter().map(Complex32::norm_sqr).sum() }
    };
    samples.windows(FRAME).step_by(FRAME / 2).map(frame).collect()
}

/// Whether two channels keep a steady difference of phase that is not zero, at nearly one level.
fn are_neighbours(a: &[Frame], b: &[Frame], frames: &[usize]) -> bool {
    let count = frames.len() as f32;
    let pairs = || frames.iter().map(|&frame| (&a[frame], &b[frame]));
    let gap = pairs().map(|(a, b)| 10.0 * (a.power / b.power).log10().abs()).filter(|gap| !gap.is_nan());
    let (mut coherence, mut out_of_phase) = (0.0, 0.0);
    for bin in 0..BAND.len() {
        let mean = pairs().map(|(a, b)| a.phases[bin] * b.phases[bin].conj()).sum::<Complex32>() / count;
        coherence += mean.norm_sqr() / BAND.len() as f32;
        out_of_phase += mean.im.powi(2) / BAND.len() as f32;
    }
    coherence > LEAST_COHERENCE + 2.0 / count
        && out_of_phase > LEAST_OUT_OF_PHASE + 0.5 * (1.0 - coherence) / count
        && gap.sum::<f32>() / count < MAX_LEVEL_GAP
}
