//! The speakers of one channel.
//!
//! One person through two microphones, or on two days, makes two [clusters]. So those are compared
//! again with the microphone hidden, and joined if little is left between them.

use otolith_audio::{BandEdge, Bandwidth};
use otolith_models::speaker::Embedding;

use super::clusters::{self, DRIFT};
use super::labels::{Linkage, Means, agglomerate};
use super::observation::{Phrase, Views};
use super::space::{Point, Space};

/// This many times the distance that chance gives is no evidence of two voices.
const DOUBT: f32 = 1.4;
/// The mean weight of phrases in running speech.
const RUNNING_SPEECH: f32 = 0.7;

/// A channel's phrases, as they arrive.
#[derive(Default)]
pub(super) struct Heard {
    phrases: Vec<Phrase>,
    spaces: Views<Space>,
}

/// A channel's phrases, ready to be clustered.
pub(super) struct Voices {
    pub phrases: Vec<Phrase>,
    points: Views<Vec<Point>>,
    tolerance: f32,
}

impl Heard {
    /// Returns the phrase's index.
    pub fn push(&mut self, phrase: Phrase, Views { plain, equalized }: Views<Embedding>) -> usize {
        self.spaces.plain.push(plain);
        if let Some(embeddings) = equalized {
            let spaces = self.spaces.equalized.get_or_insert_default().iter_mut();
            spaces.zip(embeddings).for_each(|(space, embedding)| space.push(embedding));
        }
        self.phrases.push(phrase);
        self.phrases.len() - 1
    }

    /// `tolerance` is [the encoder's](otolith_models::speaker::SpeakerEncoder::tolerance).
    pub fn finish(self, tolerance: f32) -> Voices {
        let Views { plain, equalized } = self.spaces;
        let (plain, equalized) =
            (plain.into_points(), equalized.map(|spaces| spaces.map(Space::into_points)));
        // Hiding the microphone leaves little of a single word, so people who say only those seem alike.
        let weight = plain.iter().map(|point| point.weight).sum::<f32>() / plain.len() as f32;
        let tolerance = tolerance * (weight / RUNNING_SPEECH).min(1.0).powi(3);
        Voices { phrases: self.phrases, points: Views { plain, equalized }, tolerance }
    }
}

impl Voices {
    /// The speaker of each phrase, from 0.
    pub fn speakers(&self, count: Option<usize>) -> Vec<usize> {
        let (Views { plain, equalized }, fewest) = (&self.points, count.unwrap_or(1));
        let follows_break: Vec<_> = self.phrases.iter().map(|phrase| phrase.follows_break).collect();
        let mut labels = clusters::find(plain, &follows_break, fewest);
        let view = |points: &Vec<Point>| {
            let means = Means::new(points, &labels);
            View { variance: means.variance(points, &labels), means }
        };
        let linkage = Sameness {
            views: equalized.as_ref().map_or([plain; 2], |bands| bands.each_ref()).map(view),
            bands: self.bands(&labels),
            tolerance: count.is_none().then_some(self.tolerance),
        };
        agglomerate(&mut labels, linkage, if count.is_some() { f32::INFINITY } else { 1.0 }, fewest);
        labels
    }

    fn bands(&self, labels: &[usize]) -> Vec<Option<Bandwidth>> {
        let band = |cluster: usize| {
            let own = self.phrases.iter().zip(labels).filter(|(_, label)| **label == cluster);
            Some(own.map(|(phrase, _)| phrase.edge).sum::<BandEdge>().bandwidth())
        };
        (0..labels.iter().max().map_or(0, |last| last + 1)).map(band).collect()
    }
}

struct View {
    means: Means,
    variance: f32,
}

/// Joins clusters that are one voice.
struct Sameness {
    /// In all of the band, and in a telephone's.
    views: [View; 2],
    /// Of each cluster; `None` if it has both.
    bands: Vec<Option<Bandwidth>>,
    /// `None` if the count is known, so that some clusters must be joined however little shows that they are one.
    tolerance: Option<f32>,
}

impl Linkage for Sameness {
    fn cost(&self, a: usize, b: usize) -> f32 {
        // What a telephone cuts off must not count as a difference of voice.
        let ([wide, narrow], is_one_band) =
            (&self.views, self.bands[a].is_some() && self.bands[a] == self.bands[b]);
        let View { means, variance } = if is_one_band { wide } else { narrow };
        let (distance, chance) = (means.distance(a, b) / variance, means.chance(a, b));
        self.tolerance
            .map_or(distance / (chance + DRIFT), |tolerance| (distance - DOUBT * chance) / tolerance)
    }

    fn merge(&mut self, a: usize, b: usize) {
        self.views.iter_mut().for_each(|view| view.means.merge(a, b));
        self.bands[a] = self.bands[a].filter(|band| Some(*band) == self.bands[b]);
    }
}

/// The speaker of each phrase of each channel. A `total` is shared out, with one at least for each that has speech.
pub(super) fn speakers_by_channel(channels: &[Voices], total: Option<usize>) -> Vec<Vec<usize>> {
    let unguided = || channels.iter().map(|voices| voices.speakers(None));
    let Some(total) = total else { return unguided().collect() };
    if let [voices] = channels {
        return vec![voices.speakers(Some(total))];
    }
    let mut counts: Vec<_> =
        unguided().map(|labels| labels.iter().max().map_or(0, |last| last + 1)).collect();
    // Speakers come and go where that leaves each with the most phrases.
    let share = |channel: usize, count: usize| channels[channel].phrases.len() / count.max(1);
    while counts.iter().sum::<usize>() > total
        && let Some(channel) =
            (0..counts.len()).filter(|at| counts[*at] > 1).min_by_key(|at| share(*at, counts[*at]))
    {
        counts[channel] -= 1;
    }
    while counts.iter().sum::<usize>() < total
        && let Some(channel) = (0..counts.len()).max_by_key(|at| share(*at, counts[*at] + 1))
    {
        counts[channel] += 1;
    }
    channels.iter().zip(counts).map(|(voices, count)| voices.speakers(Some(count.max(1)))).collect()
}
