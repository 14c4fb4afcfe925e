//! Compares voices sound by sound, so that neither the words nor the microphone count.
//!
//! Each instant is matched with the most alike of another voice's, which is usually the same phone, and with the
//! most alike of its own voice's. If the voices are one, the first match is about as good as the second.

use otolith_audio::Bandwidth;
use otolith_audio::features::Moments;
use otolith_models::speaker::to_unit_length;
use otolith_nn::{Form, HostMatrix, Precision};

use super::space;
use super::spectra::{Cepstra, Spectra, WIDTH};

/// Only this many of a voice's instants, evenly spread, are matched. More gain nothing.
pub(super) const MAX_SAMPLE: usize = 500;
/// Instants this close in a voice's speech may be of one syllable, and are not matched with each other.
const NEARBY: usize = 10;
/// With little speech, that is at most one in this many of the instants, on each side.
const NEARBY_SHARE: usize = 6;
/// Nor are those with a greater cosine than this, which are a word that was repeated or played again.
const REPEATED: f32 = 0.8;
/// How much a difference in the spreads of the cepstra counts, beside the matches.
const SPREAD_WEIGHT: f32 = 0.14;
/// The distance that one voice stays within, from one recording to another.
const SAME_VOICE: f32 = 0.05;
/// Chance adds this much to a distance, divided by the number of each voice's instants.
const CHANCE: f32 = 2.0;

/// A sample of the instants of a voice.
pub(super) struct Timbre {
    /// `[sample, WIDTH]`: each column standardised, which hides the microphone, and then each row of length 1.
    instants: HostMatrix,
    /// `[WIDTH]`: the logarithms of the deviations that standardising took out, less their mean.
    spreads: Vec<f32>,
    /// How many instants the sample stands for.
    heard: usize,
    /// The mean cosine of an instant and its best match in the same voice.
    own_match: f32,
}

impl Timbre {
    /// There is at least one phrase.
    pub fn new<'a>(phrases: impl Iterator<Item = &'a Spectra>, band: Bandwidth) -> Self {
        let cepstra = Cepstra::new(band);
        let loud: Vec<_> = phrases.flat_map(|phrase| cepstra.loud(phrase)).collect();
        let (heard, sample) = (loud.len(), loud.len().min(MAX_SAMPLE));
        let place = |index: usize| index * heard / sample;
        let mut values: Vec<_> = (0..sample).flat_map(|index| cepstra.describe(loud[place(index)])).collect();
        let mut moments = Moments::new(WIDTH);
        moments.add(&values);
        moments.normalize(&mut values);
        let mut instants = HostMatrix::from_values(values, WIDTH);
        instants.rows_mut().for_each(to_unit_length);

        let nearby = NEARBY.min(heard / NEARBY_SHARE);
        let own_match = mean_best_match(&instants, &instants, |row, column, cosine| {
            cosine <= REPEATED && place(row).abs_diff(place(column)) > nearby
        });
        Self { instants, spreads: centred_logarithms(moments.deviation()), heard, own_match }
    }

    /// How many instants it has, at 30 ms each.
    pub fn heard(&self) -> f32 {
        self.heard as f32
    }

    /// How far their distance is above what one voice is allowed, of which only the share `trust` is granted.
    ///
    /// The distance is chiefly how much lower the cosines of matches are between the two than within them.
    /// Both are of one band.
    pub fn excess(&self, other: &Self, trust: f32) -> f32 {
        let loss =
            |a: &Self, b: &Self| b.own_match - mean_best_match(&a.instants, &b.instants, |_, _, _| true);
        let spread = (space::distance(&self.spreads, &other.spreads) / WIDTH as f32).sqrt();
        let chance = CHANCE / self.heard() + CHANCE / other.heard();
        loss(self, other).midpoint(loss(other, self)) + SPREAD_WEIGHT * spread - trust * (SAME_VOICE + chance)
    }
}

fn centred_logarithms(mut values: Vec<f32>) -> Vec<f32> {
    values.iter_mut().for_each(|value| *value = value.max(f32::EPSILON).ln());
    let mean = values.iter().sum::<f32>() / values.len() as f32;
    values.iter_mut().for_each(|value| *value -= mean);
    values
}

/// The mean, over `queries`, of the greatest cosine with a reference that is allowed.
fn mean_best_match(
    queries: &HostMatrix,
    references: &HostMatrix,
    is_allowed: impl Fn(usize, usize, f32) -> bool,
) -> f32 {
    let device = Form::Fused(Precision::F32).device();
    let [queries, references] = [queries, references].map(|rows| rows.clone().to_device(&device));
    let cosines = HostMatrix::new(queries.matmul(references.transpose()));
    let best = cosines.rows().enumerate().map(|(row, cosines)| {
        let allowed =
            cosines.iter().enumerate().filter(|(column, cosine)| is_allowed(row, *column, **cosine));
        allowed.map(|(_, cosine)| *cosine).fold(0.0, f32::max)
    });
    best.sum::<f32>() / cosines.rows().count() as f32
}
