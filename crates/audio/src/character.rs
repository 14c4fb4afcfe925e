//! What kind of sound a clip holds: music or not, and of what bandwidth.

use std::iter::Sum;
use std::ops::Range;

use crate::Stft;
use crate::features::vector::{dot, sum};

/// The hertz just below the edge of a telephone's band, and just above it.
const BELOW_EDGE: Range<f32> = 2300.0..3400.0;
const ABOVE_EDGE: Range<f32> = 4400.0..5500.0;
/// A telephone's spectrum falls by more decibels than this across its edge. A dull voice falls by 25.
const CLIFF: f32 = 35.0;

/// The hertz in which notes are looked for, which a telephone carries too.
const NOTES: Range<f32> = 80.0..3100.0;
/// A peak stands above the mean of this many bins on each side, which is 80 Hz.
const PEAK_REACH: usize = 10;
/// Frames that are this far apart share no samples.
const LAG: usize = 2;
/// Music scores 0.15 to 0.6, and voices, birds and machines less.
const LEAST_PERSISTENCE: f32 = 0.15;

/// The band of frequencies that speech came through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Bandwidth {
    /// Nothing above 4 kHz.
    Telephone,
    /// More than that.
    Wideband,
}

/// The power on each side of the edge of a telephone's band. Those of several clips can be summed.
#[derive(Clone, Copy, Debug, Default)]
pub struct BandEdge {
    below: f32,
    above: f32,
}

impl BandEdge {
    /// Measures a clip.
    pub fn of(samples: &[f32], rate: u32) -> Self {
        let spectra = Spectra::new(samples, rate, 0.032);
        let [below, above] = [BELOW_EDGE, ABOVE_EDGE].map(|band| spectra.band(band).map(sum).sum());
        Self { below, above }
    }

    /// What they show.
    pub fn bandwidth(self) -> Bandwidth {
        let is_cliff = self.above * 10f32.powf(CLIFF / 10.0) < self.below;
        if is_cliff { Bandwidth::Telephone } else { Bandwidth::Wideband }
    }
}

impl Sum for BandEdge {
    fn sum<I: Iterator<Item = Self>>(edges: I) -> Self {
        edges.fold(Self::default(), |a, b| Self { below: a.below + b.below, above: a.above + b.above })
    }
}

/// Whether a few seconds of sound are music: its spectral peaks last, as those of notes do, and yet
/// come and go, as those of a hum do not. Drums alone are missed.
pub fn is_music(samples: &[f32], rate: u32) -> bool {
    let spectra = Spectra::new(samples, rate, 0.128);
    let mut peaks: Vec<_> = spectra.band(NOTES).map(peaks).collect();
    let frames = peaks.len();
    if frames <= LAG {
        return false;
    }
    for bin in 0..peaks[0].len() {
        let mean = peaks.iter().map(|frame| frame[bin]).sum::<f32>() / frames as f32;
        peaks.iter_mut().for_each(|frame| frame[bin] -= mean);
    }
    let likeness = |(a, b): (&Vec<f32>, &Vec<f32>)| dot(a, b) / (dot(a, a) * dot(b, b)).sqrt().max(1e-3);
    let persistence = peaks.iter().zip(&peaks[LAG..]).map(likeness).sum::<f32>() / (frames - LAG) as f32;
    // Taking the mean away makes unrelated frames this much unlike.
    persistence + 1.0 / (frames - 1) as f32 > LEAST_PERSISTENCE
}

/// How far each bin's log-power rises above those around it.
fn peaks(powers: &[f32]) -> Vec<f32> {
    let levels: Vec<_> = powers.iter().map(|power| (power + 1e-12).ln()).collect();
    let rise = |around: &[f32]| (around[PEAK_REACH] - sum(around) / around.len() as f32).max(0.0);
    levels.windows(2 * PEAK_REACH + 1).map(rise).collect()
}

/// The power spectra of frames that overlap by half.
struct Spectra {
    /// `[frames, bins]`
    powers: Vec<f32>,
    bins: usize,
    bin_hertz: f32,
}

impl Spectra {
    fn new(samples: &[f32], rate: u32, frame_seconds: f32) -> Self {
        let hop = (frame_seconds * rate as f32 / 2.0) as usize;
        let stft = Stft::new(2 * hop, 2 * hop, hop);
        let [mut powers, mut imaginary] =
            [(); 2].map(|()| vec![0.0; stft.frames(samples.len()) * stft.bins()]);
        stft.analyze(samples, &mut powers, &mut imaginary);
        powers
            .iter_mut()
            .zip(imaginary)
            .for_each(|(real, imaginary)| *real = *real * *real + imaginary * imaginary);
        Self { powers, bins: stft.bins(), bin_hertz: rate as f32 / (2 * hop) as f32 }
    }

    /// Each frame's bins in a band, but for the frames at the ends, whose mirroring spreads over all bands.
    fn band(&self, hertz: Range<f32>) -> impl Iterator<Item = &[f32]> {
        let [low, high] =
            [hertz.start, hertz.end].map(|hertz| self.bins.min((hertz / self.bin_hertz) as usize));
        self.powers.chunks_exact(self.bins).skip(1).rev().skip(1).map(move |frame| &frame[low..high])
    }
}
