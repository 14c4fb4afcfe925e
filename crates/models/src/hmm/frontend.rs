//! From samples to normalised frames, with nothing but the clip itself to go by.
//!
//! The mean that is subtracted is that of the speech nearby. So it does not depend on how much silence a clip has,
//! and it follows a change of voice.

use otolith_audio::features::{Extractor, Features, Kind, Moments};
use otolith_nn::{Error, HostMatrix, Init, Parameter, Parameters, Weights};

const NAMES: [&str; 3] = ["normalize.mean", "normalize.std", "normalize.pause"];
/// Levels are natural logarithms of power. One below this is digital silence.
const NOTHING: f32 = -5.0;
/// Speech is within this of the level that so many of a clip's frames reach.
const SPEECH: (f32, usize) = (7.0, 10);
/// Sound is this far above the background.
const SOUND: f32 = 3.0;
/// A peak this far above the level that such a share of the sound reaches is a knock or a slam. That of speech is
/// within about 2.
const BURST: (f32, f32) = (3.5, 0.15);
/// The frames on each side whose speech makes the mean.
const REACH: usize = 400;
/// The frames' worth of the whole clip's mean that is mixed with theirs.
const CLIP_FRAMES: f32 = 20.0;
/// The same for the training set's. The mean of a word or two says more about the words than about the voice.
const PRIOR_FRAMES: f32 = 200.0;
/// The share of a clip that is taken to be its background.
const BACKGROUND: f32 = 0.1;
/// A frame this far below the training set's background is like nothing that was learnt, and becomes that.
const TOO_QUIET: f32 = 3.5;
const LEAST_DEVIATION: f32 = 1e-3;

/// Computes and normalises features, without deltas.
#[derive(Clone)]
pub struct Frontend {
    extractor: Extractor,
    /// `[width]`: what a louder sound adds to a frame. It is 1 or 0 for each feature.
    loudness: Vec<f32>,
    /// The training set's mean of speech.
    mean: Vec<f32>,
    /// Its deviation and its background, once the means are subtracted.
    deviation: Vec<f32>,
    pause: Vec<f32>,
}

impl Frontend {
    /// The features that it takes, for a model of these.
    pub fn statics(features: &Features) -> Features {
        Features { deltas: 0, ..features.clone() }
    }

    fn untrained(features: &Features) -> Self {
        let statics = Self::statics(features);
        let width = statics.width();
        Self {
            loudness: (0..width).map(|at| f32::from(at == 0 || statics.kind != Kind::Mfcc)).collect(),
            extractor: statics.extractor(),
            mean: vec![0.0; width],
            deviation: vec![1.0; width],
            pause: vec![f32::NEG_INFINITY; width],
        }
    }

    pub(super) fn load(weights: Weights, features: &Features) -> Result<Self, Error> {
        let untrained = Self::untrained(features);
        let [mean, deviation, pause] = NAMES.map(|name| {
            let values = weights.at(name).constant(&[untrained.width()], Init::Constant(0.0))?;
            Ok::<_, Error>(HostMatrix::new(values).values().to_vec())
        });
        Ok(Self { mean: mean?, deviation: deviation?, pause: pause?, ..untrained })
    }

    /// Learns from the [static](Self::statics) features of some clips.
    pub fn estimate(features: &Features, clips: &[impl AsRef<[f32]>]) -> Self {
        let mut own = Self::untrained(features);
        let [mut speech, mut sound, mut background] = [(); 3].map(|()| Moments::new(own.width()));
        for clip in clips.iter().map(AsRef::as_ref) {
            own.chosen(clip, &find_speech(&own.levels(clip))).for_each(|frame| speech.add(frame));
        }
        own.mean = speech.mean();
        for clip in clips.iter().map(AsRef::as_ref) {
            let (levels, centred) = (own.levels(clip), own.centred(clip));
            let floor = level_reached_by(&levels, 1.0 - BACKGROUND);
            for (frame, level) in centred.chunks_exact(own.width()).zip(levels).filter(|own| own.1 > NOTHING)
            {
                sound.add(frame);
                if level <= floor {
                    background.add(frame);
                }
            }
        }
        let deviation = sound.deviation().into_iter().map(|own| own.max(LEAST_DEVIATION)).collect();
        Self { deviation, pause: background.mean(), ..own }
    }

    /// Adds what it has learnt to a model's tensors.
    pub fn store(&self, parameters: &mut Parameters) {
        for (name, values) in NAMES.into_iter().zip([&self.mean, &self.deviation, &self.pause]) {
            parameters.tensors.insert(name.into(), Parameter::new(&[values.len()], values.clone()));
        }
    }

    /// The values in a frame.
    pub fn width(&self) -> usize {
        self.loudness.len()
    }

    /// Normalised `[frames, width]`.
    pub fn features(&self, samples: &[f32]) -> Vec<f32> {
        self.normalize(&self.extractor.compute(samples))
    }

    /// The same from a clip's [static](Self::statics) features.
    pub fn normalize(&self, statics: &[f32]) -> Vec<f32> {
        let (mut frames, least) = (self.centred(statics), self.level(&self.pause) - TOO_QUIET);
        for (frame, level) in frames.chunks_exact_mut(self.width()).zip(self.levels(statics)) {
            if level <= NOTHING || self.level(frame) < least {
                frame.copy_from_slice(&self.pause);
            }
            frame.iter_mut().zip(&self.deviation).for_each(|(value, deviation)| *value /= deviation);
        }
        frames
    }

    /// Whether each of a clip's frames is much nearer to its background than to its peak.
    pub fn quiet(&self, frames: &[f32]) -> Vec<bool> {
        let levels = self.levels(frames);
        let [peak, floor] = [0.05, 0.95].map(|share| level_reached_by(&levels, share));
        levels.into_iter().map(|level| level < floor + 0.2 * (peak - floor)).collect()
    }

    fn level(&self, frame: &[f32]) -> f32 {
        let counted = frame.iter().zip(&self.loudness).filter(|(_, loudness)| **loudness > 0.0);
        counted.map(|(value, _)| value).sum::<f32>() / self.loudness.iter().sum::<f32>()
    }

    fn levels(&self, frames: &[f32]) -> Vec<f32> {
        frames.chunks_exact(self.width()).map(|frame| self.level(frame)).collect()
    }

    fn chosen<'a>(&self, frames: &'a [f32], is_chosen: &'a [bool]) -> impl Iterator<Item = &'a [f32]> {
        frames.chunks_exact(self.width()).zip(is_chosen).filter(|own| *own.1).map(|own| own.0)
    }

    fn centred(&self, statics: &[f32]) -> Vec<f32> {
        let (width, is_speech) = (self.width(), find_speech(&self.levels(statics)));
        let mut whole = Moments::new(width);
        self.chosen(statics, &is_speech).for_each(|frame| whole.add(frame));
        let mut sums: Vec<_> = whole.mean().into_iter().map(|mean| f64::from(CLIP_FRAMES * mean)).collect();
        let (mut count, mut frames, mut mean) = (CLIP_FRAMES, statics.to_vec(), vec![0.0; width]);
        for ahead in 0..is_speech.len() + REACH {
            for (at, sign) in [(Some(ahead), 1.0f32), (ahead.checked_sub(2 * REACH + 1), -1.0)] {
                if let Some(at) = at.filter(|at| is_speech.get(*at) == Some(&true)) {
                    sums.iter_mut()
                        .zip(&statics[at * width..])
                        .for_each(|(sum, own)| *sum += f64::from(sign * own));
                    count += sign;
                }
            }
            let Some(at) = ahead.checked_sub(REACH) else { continue };
            mean.iter_mut().zip(&sums).for_each(|(mean, sum)| *mean = *sum as f32 / count);
            // The training set says nothing about how loud a recording is.
            let (gain, trust) = (self.level(&mean) - self.level(&self.mean), count / (count + PRIOR_FRAMES));
            for (index, value) in frames[at * width..][..width].iter_mut().enumerate() {
                let prior = self.mean[index] + gain * self.loudness[index];
                *value -= prior + trust * (mean[index] - prior);
            }
        }
        frames
    }
}

/// Whether each frame is near the clip's peak. A burst is no such peak, or the speech beside it would be lost.
fn find_speech(levels: &[f32]) -> Vec<bool> {
    let only =
        |is_kept: &dyn Fn(f32) -> bool| Vec::from_iter(levels.iter().copied().filter(|own| is_kept(*own)));
    let peak = |levels: &[f32]| level_at(levels, |_| SPEECH.1);
    let least_sound = level_reached_by(levels, 1.0 - BACKGROUND) + SOUND;
    let loud = level_reached_by(&only(&|level| level > least_sound), BURST.1).max(least_sound);
    let most = if peak(levels) > loud + BURST.0 { loud + BURST.0 / 2.0 } else { f32::INFINITY };
    let least = (peak(&only(&|level| level <= most)) - SPEECH.0).max(NOTHING);
    levels.iter().map(|level| *level > least && *level <= most).collect()
}

/// The level that a share of the frames reach, of those with any sound.
fn level_reached_by(levels: &[f32], share: f32) -> f32 {
    level_at(levels, |count| (share * count as f32) as usize)
}

/// The level at a rank from the loudest, given how many frames have any sound.
fn level_at(levels: &[f32], rank: impl Fn(usize) -> usize) -> f32 {
    let mut levels: Vec<_> = levels.iter().copied().filter(|level| *level > NOTHING).collect();
    let Some(last) = levels.len().checked_sub(1) else { return NOTHING };
    *levels.select_nth_unstable_by(rank(last + 1).min(last), |a, b| b.total_cmp(a)).1
}
