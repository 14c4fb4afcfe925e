//! The speakers of one channel.
//!
//! One person through two microphones, or on two days, makes two [clusters]. So those are compared
//! again with the microphone hidden, and joined if little is left between them.

use otolith_audio::{BandEdge, Bandwidth};
use otolith_models::speaker::Embedding;

use super::clusters::{self, MOST_WEIGHT};
use super::labels::{Linkage, Means, agglomerate};
use super::observation::{Phrase, Views};
use super::space::{Point, Space};

/// Equalising leaves this share of what a microphone adds to a distance, and at most this much.
const LEAK: f32 = 0.07;
const MOST_LEAKED: f32 = 0.35;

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
        let equalized = equalized.map(|spaces| spaces.map(Space::into_points));
        Voices { phrases: self.phrases, points: Views { plain: plain.into_points(), equalized }, tolerance }
    }
}

impl Voices {
    /// The speaker of each phrase, from 0.
    pub fn speakers(&self, count: Option<usize>) -> Vec<usize> {
        let (Views { plain, equalized }, fewest) = (&self.points, count.unwrap_or(1));
        let follows_break: Vec<_> = self.phrases.iter().map(|phrase| phrase.follows_break).collect();
        let mut labels = clusters::find(plain, &follows_break, fewest);
        let view = |points: &[Point]| {
            let means = Means::new(points, &labels);
            View { variance: means.variance(points, &labels), means }
        };
        let linkage = Sameness {
            plain: view(plain),
            equalized: equalized.as_ref().map(|bands| bands.each_ref().map(|points| view(points))),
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

impl View {
    fn distance(&self, a: usize, b: usize) -> f32 {
        self.means.distance(a, b) / self.variance
    }
}

/// Joins clusters that are one voice.
struct Sameness {
    plain: View,
    equalized: Option<[View; 2]>,
    /// Of each cluster; `None` if it has both.
    bands: Vec<Option<Bandwidth>>,
    /// `None` if the count is known, so that some clusters must be joined however little shows that they are one.
    tolerance: Option<f32>,
}

impl Linkage for Sameness {
    fn cost(&self, a: usize, b: usize) -> f32 {
        let plain = self.plain.distance(a, b);
        let (distance, leaked) = self.equalized.as_ref().map_or((plain, 0.0), |[wide, narrow]| {
            // What a telephone cuts off must not count as a difference of voice.
            let is_one_band = self.bands[a].is_some() && self.bands[a] == self.bands[b];
            (if is_one_band { wide } else { narrow }.distance(a, b), (LEAK * plain).min(MOST_LEAKED))
        });
        let weights = [self.plain.means.weight(a), self.plain.means.weight(b), MOST_WEIGHT / 2.0];
        distance / self.tolerance.map_or(weights.map(f32::recip).iter().sum(), |tolerance| tolerance + leaked)
    }

    fn merge(&mut self, a: usize, b: usize) {
        let views = self.equalized.iter_mut().flatten().chain([&mut self.plain]);
        views.for_each(|view| view.means.merge(a, b));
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
