//! A first guess at which sources sound when, from moments whose sound comes from the same place.
//!
//! Even in overlapped speech, most moments belong largely to one talker. Started from those, the mixture needs a
//! few steps where a random start needs a hundred.

use burn::prelude::*;
use otolith_kernels::{Cpu, Directions};
use otolith_nn::HostMatrix;
use rayon::prelude::*;

use super::mixture::Band;
use crate::bands::power;

/// Moments this far up from the quietest to the loudest may start a source.
const LOUD: f32 = 0.4;
/// A source starts from a moment and this many that are like it.
const SUPPORT: usize = 4;
/// Moments with this much of the likeness of a source's best define it; with the lesser, they start no other.
const MEMBER: f32 = 0.6;
const EXPLAINED: f32 = 0.3;
/// What the background has at least of every frame.
const BACKGROUND: f32 = 0.1;

/// `[classes, frames]` priors for at most so many sources, and last for the background.
pub(super) fn priors(bands: &[Band], most: usize) -> Vec<f32> {
    let (likeness, mut free) = (Likeness::new(bands), loud_moments(bands));
    let mut sources = Vec::new();
    while sources.len() < most
        && let Some(presence) = likeness.next_source(&free)
    {
        free.iter_mut().zip(&presence).for_each(|(free, presence)| *free &= *presence <= EXPLAINED);
        sources.push(presence);
    }
    let frames = bands[0].frames();
    let mut priors = vec![0.0; (sources.len() + 1) * frames];
    for frame in 0..frames {
        let own =
            sources.iter().map(|presence| presence[frame / Directions::POOL].clamp(0.0, 1.0).powi(2) + 1e-3);
        let taken: f32 = own.clone().sum();
        let rest = (1.0 - taken).max(BACKGROUND);
        for (class, weight) in own.chain([rest]).enumerate() {
            priors[class * frames + frame] = weight / (taken + rest);
        }
    }
    priors
}

fn loud_moments(bands: &[Band]) -> Vec<bool> {
    let mut levels = vec![0.0; bands[0].frames().div_ceil(Directions::POOL)];
    for band in bands {
        for (level, moment) in levels.iter_mut().zip(power(&band.spectra).chunks(Directions::POOL)) {
            *level += (moment.as_flattened().iter().sum::<f32>() / moment.len() as f32).ln();
        }
    }
    // Digital silence has no level, and must not pass for the background.
    let mut sorted: Vec<_> = levels.iter().copied().filter(|level| level.is_finite()).collect();
    sorted.sort_by(f32::total_cmp);
    let [low, high] =
        [1, 19].map(|twentieths| sorted.get(sorted.len() * twentieths / 20).map_or(0.0, |level| *level));
    levels.into_iter().map(|level| level >= low + LOUD * (high - low)).collect()
}

/// How far the sound of any two moments comes from one place.
struct Likeness(HostMatrix);

impl Likeness {
    fn new(bands: &[Band]) -> Self {
        let moments = bands[0].frames().div_ceil(Directions::POOL);
        let products = bands.par_iter().map(|band| {
            let rows = band.directions.pooled(Cpu::current());
            let width = rows.len() / moments;
            let rows: Tensor<2> = HostMatrix::from_values(rows, width).to_device(&Device::flex());
            rows.clone().matmul(rows.transpose())
        });
        Self(HostMatrix::new(products.collect::<Vec<_>>().into_iter().reduce(|a, b| a + b).expect("a band")))
    }

    /// Each moment's likeness to the strongest source among the free ones, where that of the best is 1.
    fn next_source(&self, free: &[bool]) -> Option<Vec<f32>> {
        let free: Vec<_> = (0..free.len()).filter(|moment| free[*moment]).collect();
        let starts = free.iter().map(|&moment| {
            let row = self.0.row(moment);
            let mut alike: Vec<_> = apart(moment, &free).collect();
            if alike.len() > SUPPORT {
                alike.select_nth_unstable_by(SUPPORT, |a, b| row[*b].total_cmp(&row[*a]));
                alike.truncate(SUPPORT);
            }
            (alike.iter().map(|other| row[*other]).sum::<f32>(), [alike, vec![moment]].concat())
        });
        let (_, mut members) =
            starts.filter(|(strength, _)| *strength > 0.0).max_by(|a, b| a.0.total_cmp(&b.0))?;
        let mut presence = Vec::new();
        for _ in 0..3 {
            let mean = |(moment, row): (usize, &[f32])| {
                let others = apart(moment, &members);
                others.clone().map(|other| row[other]).sum::<f32>() / others.count().max(1) as f32
            };
            presence = self.0.rows().enumerate().map(mean).collect();
            let best = free.iter().map(|moment| presence[*moment]).fold(1e-9, f32::max);
            presence.iter_mut().for_each(|presence| *presence /= best);
            members = free.iter().copied().filter(|moment| presence[*moment] >= MEMBER).collect();
        }
        Some(presence)
    }
}

/// Neighbouring moments share samples, so their likeness proves nothing.
fn apart(moment: usize, others: &[usize]) -> impl Iterator<Item = usize> + Clone {
    others.iter().copied().filter(move |other| other.abs_diff(moment) > 1)
}
