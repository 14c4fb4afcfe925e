//! When a talker speaks. A beam lets a trace of the others through, and a recogniser can hear words in that.

use std::ops::Range;

use crate::bands::{BINS, map, zip};

/// Frames over which a class's share is averaged.
const SYLLABLE: usize = 7;
/// A talker who has this share of those frames speaks,
const SPEAKING: f32 = 0.15;
/// if this share of the beam's sound, over so many frames on each side, is at points where no other is as strong.
/// Two voices seldom meet at a point, whatever their levels, but a trace is everywhere weaker than its source.
const OWN: f32 = 0.4;
const PHRASE: usize = 20;
/// Frames kept on each side, for soft onsets and endings.
const HOLD: usize = 25;

/// Whether each frame is kept.
pub(super) struct Gate(Vec<bool>);

impl Gate {
    /// Takes a `talker`'s share of each frame, and the power of every talker's beam as `[talker][band]`.
    pub fn new(activity: &[f32], powers: &[Vec<Vec<[f32; BINS]>>], talker: usize) -> Self {
        let frames = activity.len();
        let (mut all, mut own) = (vec![0.0; frames], vec![0.0; frames]);
        for (band, beam) in powers[talker].iter().enumerate() {
            let strongest =
                powers.iter().fold(beam.clone(), |most, other| zip(&most, &other[band], f32::max));
            let won = zip(beam, &strongest, |power, most| if power < most { 0.0 } else { power.sqrt() });
            for (sums, points) in [(&mut all, map(beam, f32::sqrt)), (&mut own, won)] {
                sums.iter_mut().zip(points).for_each(|(sum, frame)| *sum += frame.iter().sum::<f32>());
            }
        }
        let around = |frame: usize, reach: usize| frame.saturating_sub(reach)..frames.min(frame + reach + 1);
        let sum = |values: &[f32], frame, reach| values[around(frame, reach)].iter().sum::<f32>();
        let mut open = vec![false; frames];
        for frame in 0..frames {
            if sum(activity, frame, SYLLABLE / 2) > SPEAKING * SYLLABLE as f32
                && sum(&own, frame, PHRASE) > OWN * sum(&all, frame, PHRASE)
            {
                open[around(frame, HOLD)].fill(true);
            }
        }
        Self(open)
    }

    /// One that keeps only these runs of so many frames.
    pub fn keeping(runs: impl Iterator<Item = Range<usize>>, frames: usize) -> Self {
        let mut open = vec![false; frames];
        runs.for_each(|run| open[run].fill(true));
        Self(open)
    }

    /// The runs of frames that none of these keeps.
    pub fn gaps(gates: &[&Self]) -> Vec<Range<usize>> {
        let frames = Vec::from_iter(0..gates[0].0.len());
        let gaps = frames.split(|frame| gates.iter().any(|gate| gate.0[*frame]));
        gaps.filter_map(|gap| Some(*gap.first()?..gap.last()? + 1)).collect()
    }

    /// Silences the samples of the other frames, with a fade of one hop.
    pub fn apply(&self, samples: &mut [f32], hop: usize) {
        for (frame, samples) in samples.chunks_mut(hop).enumerate() {
            let [from, to] = [frame, frame + 1].map(|frame| f32::from(self.0[frame.min(self.0.len() - 1)]));
            for (index, sample) in samples.iter_mut().enumerate() {
                *sample *= from + (to - from) * index as f32 / hop as f32;
            }
        }
    }

    /// The frames that both keep.
    pub fn overlap(&self, other: &Self) -> usize {
        self.0.iter().zip(&other.0).filter(|(own, other)| **own && **other).count()
    }

    /// The first frame that is kept.
    pub fn onset(&self) -> usize {
        self.0.iter().position(|open| *open).unwrap_or(self.0.len())
    }
}
