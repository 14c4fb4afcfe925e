//! Tells apart the places that a clip's sound comes from, with no knowledge of the array.
//!
//! Frames in which the same source is loudest have the same directions in every bin. So the frames are split in
//! two by power iteration on how alike their directions are, and each point is compared with both halves. All
//! bins share the split, so they need no aligning afterwards.

use std::array::from_fn;
use std::f32::consts::PI;
use std::ops::Range;

use otolith_nn::{Cpu, Directions, HostMatrix, Spectra};
use rayon::prelude::*;

const ITERATIONS: usize = 5;
/// The bins that decide the split. Lower ones hardly differ between microphones; higher ones are mostly noise.
const TELLING_HZ: Range<f32> = 250.0..4750.0;
/// A frame with less salience than this has its say scaled down.
const FAINT: f32 = 0.05;
/// Differences below this are rounding errors, which are not to be scaled up.
const LEAST_SPREAD: f32 = 1e-3;

const BINS: usize = Directions::BINS;

/// A value for each bin of a band.
type Lanes = [f32; BINS];

/// So many `[frames, bins]` contrasts, each of a split that is uncorrelated with those before it. In each
/// bin, a contrast has a mean of 0 and a deviation of 1 when its points are weighted by their `salience`.
pub(super) fn contrasts(
    spectra: &Spectra,
    salience: &HostMatrix,
    count: usize,
    bin_hz: f32,
) -> Vec<HostMatrix> {
    let [_, frames, bins] = spectra.dims();
    let bands = (0..bins).into_par_iter().step_by(BINS);
    let bands: Vec<_> =
        bands.map(|first| Band::new(spectra, salience, first..bins.min(first + BINS))).collect();
    let [low, high] = [TELLING_HZ.start, TELLING_HZ.end].map(|hz| (hz / bin_hz) as usize / BINS);
    let telling = &bands[low..high.clamp(low + 1, bands.len())];
    let weights = mean_of_bins(telling.iter().map(|band| &band.salience[..]), frames);

    let mut splits = vec![vec![1.0; frames]];
    for index in 0..count {
        // The first split starts with the loud frames on its positive side.
        let start =
            (0..frames).map(|frame| weights[frame] * (PI * (index * frame) as f32 / frames as f32).cos());
        let mut split = orthonormal(start.collect(), &splits, &weights);
        for _ in 0..ITERATIONS {
            let votes: Vec<_> = telling.par_iter().map(|band| band.votes(&split)).collect();
            let votes = mean_of_bins(votes.iter().map(Vec::as_slice), frames).into_iter().zip(&weights);
            split =
                orthonormal(votes.map(|(vote, weight)| vote / (weight + FAINT)).collect(), &splits, &weights);
        }
        splits.push(split);
    }
    let contrast = |split: &Vec<f32>| {
        let by_band: Vec<_> = bands.par_iter().map(|band| band.standard_contrast(split)).collect();
        let mut values = Vec::with_capacity(frames * bins + BINS);
        for frame in 0..frames {
            by_band.iter().for_each(|band| values.extend(band[frame]));
            values.truncate((frame + 1) * bins);
        }
        HostMatrix::from_values(values, bins)
    };
    splits[1..].iter().map(contrast).collect()
}

struct Band {
    directions: Directions,
    /// For each frame, and zero past the last bin.
    salience: Vec<Lanes>,
}

impl Band {
    fn new(spectra: &Spectra, salience: &HostMatrix, bins: Range<usize>) -> Self {
        let own = |row: &[f32]| {
            let mut lanes = [0.0; BINS];
            lanes[..bins.len()].copy_from_slice(&row[bins.clone()]);
            lanes
        };
        Self {
            directions: spectra.with_parts(spectra.parts().narrow(3, bins.start, bins.len())).directions(),
            salience: salience.rows().map(own).collect(),
        }
    }

    /// How much nearer each point's direction is to those of the split's positive frames than to the others'.
    fn contrast(&self, split: &[f32]) -> Vec<Lanes> {
        let mut weights = Vec::with_capacity(2 * split.len());
        for side in [1.0, -1.0] {
            let shares = split.iter().map(|x| 1.0 + side * x / (1.0 + x * x).sqrt());
            weights
                .extend(shares.zip(&self.salience).map(|(share, salience)| salience.map(|own| own * share)));
        }
        let (priors, mut distances) = (vec![1.0; weights.len()], vec![[1.0; BINS]; weights.len()]);
        self.directions.refine(Cpu::current(), &priors, &mut weights, &mut distances);
        let (positive, negative) = distances.split_at(split.len());
        let nearer = |(a, b): (&Lanes, &Lanes)| {
            from_fn(|bin| (b[bin] - a[bin]) / (b[bin] + a[bin] + f32::MIN_POSITIVE))
        };
        let contrast: Vec<Lanes> = positive.iter().zip(negative).map(nearer).collect();
        let mean = self.mean(&contrast, |value| value);
        contrast.into_iter().map(|own| from_fn(|bin| own[bin] - mean[bin])).collect()
    }

    fn standard_contrast(&self, split: &[f32]) -> Vec<Lanes> {
        let contrast = self.contrast(split);
        let scale =
            self.mean(&contrast, |value| value * value).map(|square| (square.sqrt() + LEAST_SPREAD).recip());
        contrast.into_iter().map(|own| from_fn(|bin| own[bin] * scale[bin])).collect()
    }

    /// Each point's say in which side its frame is on.
    fn votes(&self, split: &[f32]) -> Vec<Lanes> {
        let points = self.contrast(split).into_iter().zip(&self.salience);
        points.map(|(contrast, salience)| from_fn(|bin| contrast[bin] * salience[bin])).collect()
    }

    /// The mean of `f` in each bin, weighted by salience.
    fn mean(&self, values: &[Lanes], f: impl Fn(f32) -> f32) -> Lanes {
        let (mut sums, mut totals) = ([0.0; BINS], [f32::MIN_POSITIVE; BINS]);
        for (values, salience) in values.iter().zip(&self.salience) {
            sums = from_fn(|bin| sums[bin] + salience[bin] * f(values[bin]));
            totals = from_fn(|bin| totals[bin] + salience[bin]);
        }
        from_fn(|bin| sums[bin] / totals[bin])
    }
}

fn mean_of_bins<'a>(bands: impl ExactSizeIterator<Item = &'a [Lanes]>, frames: usize) -> Vec<f32> {
    let (count, mut sums) = ((bands.len() * BINS) as f32, vec![[0.0; BINS]; frames]);
    for band in bands {
        sums.iter_mut().zip(band).for_each(|(sum, own)| *sum = from_fn(|bin| sum[bin] + own[bin]));
    }
    sums.iter().map(|lanes| lanes.iter().sum::<f32>() / count).collect()
}

/// What `others` do not explain of `split`, with a weighted mean square of 1 as they have.
fn orthonormal(mut split: Vec<f32>, others: &[Vec<f32>], weights: &[f32]) -> Vec<f32> {
    let total: f32 = weights.iter().sum();
    let dot = |a: &[f32], b: &[f32]| {
        a.iter().zip(b).zip(weights).map(|((a, b), weight)| a * b * weight).sum::<f32>() / total
    };
    for other in others {
        let share = dot(&split, other);
        split.iter_mut().zip(other).for_each(|(own, other)| *own -= share * other);
    }
    let spread = dot(&split, &split).sqrt().max(LEAST_SPREAD);
    split.into_iter().map(|value| value / spread).collect()
}
