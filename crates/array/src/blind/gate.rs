//! When a talker speaks. A beam lets a trace of the others through, and a recogniser can hear words in that.

/// Frames over which a class's share is averaged.
const SYLLABLE: usize = 7;
/// A talker who has this share of those frames speaks.
const SPEAKING: f32 = 0.15;
/// Frames kept on each side, for soft onsets and endings.
const HOLD: usize = 25;

/// Whether each frame is kept.
pub(super) struct Gate(Vec<bool>);

impl Gate {
    /// Takes the talker's share of each frame.
    pub fn new(activity: &[f32]) -> Self {
        let mut open = vec![false; activity.len()];
        for (start, syllable) in activity.windows(SYLLABLE).enumerate() {
            if syllable.iter().sum::<f32>() > SPEAKING * SYLLABLE as f32 {
                open[start.saturating_sub(HOLD)..activity.len().min(start + SYLLABLE + HOLD)].fill(true);
            }
        }
        Self(open)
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
