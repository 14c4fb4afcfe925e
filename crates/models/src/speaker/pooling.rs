//! From the frames of a recogniser's early layer to an embedding.

use otolith_nn::HostMatrix;

use super::Embedding;

/// -30 dBFS, at which Resemblyzer was trained.
const STANDARD_LEVEL: f32 = 0.031_623;
/// A frame with less than this share of the loudest one's power tells more of the room than of the voice.
const LOUD: f32 = 0.01;
const SYLLABLE_SECONDS: f32 = 0.2;

pub(crate) fn at_standard_level(clip: &[f32]) -> Vec<f32> {
    let power = clip.iter().map(|x| f64::from(*x).powi(2)).sum::<f64>() / clip.len() as f64;
    let gain = f64::from(STANDARD_LEVEL) / power.sqrt().max(1e-12);
    clip.iter().map(|x| (f64::from(*x) * gain) as f32).collect()
}

/// Which of the equal frames of a clip are loud; at least one is.
fn loud_frames(clip: &[f32], frames: usize) -> Vec<bool> {
    let power = |frame: usize| {
        let samples = &clip[frame * clip.len() / frames..(frame + 1) * clip.len() / frames];
        // About the mean, so that an offset or a rumble does not count.
        let mean = samples.iter().sum::<f32>() / samples.len() as f32;
        samples.iter().map(|x| (x - mean).powi(2)).sum::<f32>()
    };
    let powers: Vec<_> = (0..frames).map(power).collect();
    let loudest = powers.iter().copied().fold(0.0, f32::max);
    powers.iter().map(|power| *power >= LOUD * loudest).collect()
}

/// Averages the loud ones of a clip's `[frames, width]`.
pub(crate) fn pool(frames: &HostMatrix, clip: &[f32], rate: u32) -> Embedding {
    let is_loud = loud_frames(clip, frames.rows().count());
    let loud: Vec<_> =
        frames.rows().zip(&is_loud).filter_map(|(row, is_loud)| is_loud.then_some(row)).collect();
    let seconds = (clip.len() as f32 / rate as f32) * (loud.len() as f32 / is_loud.len() as f32);
    let count = ((seconds / SYLLABLE_SECONDS).round() as usize).clamp(1, loud.len());
    let syllables: Vec<_> = (0..count)
        .map(|index| mean(&loud[index * loud.len() / count..(index + 1) * loud.len() / count]))
        .collect();
    let variations =
        syllables.array_windows().flat_map(|[last, next]| next.iter().zip(last).map(|(a, b)| a - b));
    Embedding { vector: mean(&loud), variations: variations.collect(), seconds }
}

pub(super) fn mean(rows: &[&[f32]]) -> Vec<f32> {
    let mut mean = vec![0.0; rows[0].len()];
    for row in rows {
        mean.iter_mut().zip(*row).for_each(|(mean, value)| *mean += value / rows.len() as f32);
    }
    mean
}

/// Scales a vector to length 1, unless it is zero.
pub fn to_unit_length(vector: &mut [f32]) {
    let length = vector.iter().map(|x| x * x).sum::<f32>().sqrt().max(f32::MIN_POSITIVE);
    vector.iter_mut().for_each(|x| *x /= length);
}
