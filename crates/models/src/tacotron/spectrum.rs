//! Between log-mel features and the frames that the network writes, and what they tell of a voice.

use std::ops::Range;

use otolith_audio::features::Moments;
use otolith_nn::{Cpu, Error, HostMatrix, Init, Weights, log_sum_exp};

use crate::hybrid::Frontend;

/// Digital silence lies far below any sound, and would take most of the loss. In deviations.
const FLOOR: f32 = -4.0;
/// A frame this far below the loudest tells more of the room than of the voice.
const VOICED_DB: f32 = 25.0;

/// The training set's mean and deviation in each bin.
#[derive(Clone)]
pub struct Scale([HostMatrix; 2]);

impl Scale {
    /// New statistics change nothing. [`Frontend::store_statistics`] stores others.
    pub fn load(weights: Weights, bins: usize) -> Result<Self, Error> {
        let load = |index: usize| {
            weights
                .at(Frontend::STATISTICS[index])
                .constant(&[bins], Init::Constant(index as f32))
                .map(HostMatrix::new)
        };
        Ok(Self([load(0)?, load(1)?]))
    }

    fn each(&self, values: &[f32], change: impl Fn(f32, f32, f32) -> f32) -> Vec<f32> {
        let [mean, deviation] = self.0.each_ref().map(HostMatrix::values);
        let mut values = values.to_vec();
        for frame in values.chunks_exact_mut(mean.len()) {
            let bins = frame.iter_mut().zip(mean).zip(deviation);
            bins.for_each(|((value, mean), deviation)| *value = change(*value, *mean, *deviation));
        }
        values
    }

    /// `[frames, bins]` of features as the network's frames.
    pub fn frames(&self, features: &[f32]) -> Vec<f32> {
        self.each(features, |value, mean, deviation| ((value - mean) / deviation).max(FLOOR))
    }

    /// The network's frames as features.
    pub fn features(&self, frames: &[f32]) -> Vec<f32> {
        self.each(frames, |value, mean, deviation| value * deviation + mean)
    }

    /// What the speaker embedding is made from: `[2 * bins]`, the mean and the deviation of the louder frames of
    /// some features. Any recording has one, with no transcript and no name for its speaker.
    pub fn voiceprint(&self, features: &[f32]) -> Vec<f32> {
        let bins = self.0[0].columns();
        let mut moments = Moments::new(bins);
        for (frame, is_loud) in self.frames(features).chunks_exact(bins).zip(loud(features, bins, VOICED_DB))
        {
            moments.add(if is_loud { frame } else { &[] });
        }
        [moments.mean(), moments.deviation()].concat()
    }
}

/// Which frames are within so many decibels of the loudest.
fn loud(features: &[f32], bins: usize, decibels: f32) -> Vec<bool> {
    let levels: Vec<_> =
        features.chunks_exact(bins).map(|frame| log_sum_exp(Cpu::current(), frame)).collect();
    let least = levels.iter().copied().fold(f32::MIN, f32::max) - decibels * std::f32::consts::LN_10 / 10.0;
    levels.into_iter().map(|level| level >= least).collect()
}

/// The values of `[frames, bins]` features from the first frame within so many decibels of the loudest to the last,
/// with a margin of frames on each side.
pub fn trimmed(features: &[f32], bins: usize, decibels: f32, margin: usize) -> Range<usize> {
    let loud = loud(features, bins, decibels);
    let first = loud.iter().position(|loud| *loud).map_or(0, |first| first.saturating_sub(margin));
    let end =
        loud.iter().rposition(|loud| *loud).map_or(loud.len(), |last| loud.len().min(last + 1 + margin));
    first * bins..end * bins
}
