//! The speakers of one channel.
//!
//! One person through two microphones, or on two days, makes two [clusters]. So those are compared
//! again by [timbre](super::timbre), and joined if little is left between them.

use otolith_audio::{BandEdge, Bandwidth};
use rayon::prelude::*;

use super::clusters::{self, Chance};
use super::labels::{Average, Linkage, agglomerate, count};
use super::observation::{Phrase, Voice};
use super::repeats::originals;
use super::space::{Point, Space};
use super::spectra::Spectra;
use super::timbre::{MAX_SAMPLE, Timbre};

/// A channel's phrases, as they arrive.
#[derive(Default)]
pub(super) struct Heard {
    phrases: Vec<Phrase>,
    spectra: Vec<Spectra>,
    space: Space,
}

/// A channel's phrases, ready to be clustered.
pub(super) struct Voices {
    pub phrases: Vec<Phrase>,
    spectra: Vec<Spectra>,
    /// The phrases that are no copies. Only they are clustered.
    originals: Vec<usize>,
    /// A point for each original.
    points: Vec<Point>,
    /// The place of each phrase's original among the originals.
    sources: Vec<usize>,
}

impl Heard {
    /// Returns the phrase's index.
    pub fn push(&mut self, phrase: Phrase, Voice { embedding, spectra }: Voice) -> usize {
        self.space.push(embedding);
        self.spectra.push(spectra);
        self.phrases.push(phrase);
        self.phrases.len() - 1
    }

    pub fn finish(self) -> Voices {
        let points = self.space.into_points();
        let (originals, sources) = originals(&points);
        let points = originals.iter().map(|phrase| points[*phrase].clone()).collect();
        Voices { phrases: self.phrases, spectra: self.spectra, originals, points, sources }
    }
}

impl Voices {
    /// The speaker of each phrase, from 0.
    fn speakers(&self, known: Option<usize>) -> Vec<usize> {
        let (fewest, limit) = known.map_or((1, 0.0), |count| (count, f32::INFINITY));
        let follows_break: Vec<_> =
            self.originals.iter().map(|phrase| self.phrases[*phrase].follows_break).collect();
        let (mut labels, gaps) = clusters::find(&self.points, &follows_break, fewest);
        if let Some(gaps) = gaps {
            let linkage = self.compare(&labels, &gaps);
            agglomerate(&mut labels, linkage, limit, fewest);
        }
        self.sources.iter().map(|original| labels[*original]).collect()
    }

    /// How far the clusters differ in timbre beyond what one voice does.
    fn compare(&self, labels: &[usize], gaps: &Chance) -> Average {
        let hear = |cluster: usize| {
            let own = (0..labels.len()).filter(|at| labels[*at] == cluster).map(|at| self.originals[at]);
            let timbre = |band| Timbre::new(own.clone().map(|phrase| &self.spectra[phrase]), band);
            let band = own.clone().map(|phrase| self.phrases[phrase].edge).sum::<BandEdge>().bandwidth();
            Cluster {
                narrow: timbre(Bandwidth::Telephone),
                wide: (band == Bandwidth::Wideband).then(|| timbre(band)),
            }
        };
        let clusters: Vec<_> = (0..count(labels)).into_par_iter().map(hear).collect();
        let weights: Vec<_> = clusters.iter().map(|cluster| cluster.narrow.heard()).collect();
        // In a short recording all voices match poorly, and so alike, and a voice seldom changes microphone.
        // There a join needs the support of the embeddings.
        let evidence = weights.iter().sum::<f32>() / MAX_SAMPLE as f32;
        let trust = |a, b| evidence.max(gaps.cost(a, b).recip()).min(1.0);
        Average::new(weights, |a, b| clusters[a].excess(&clusters[b], trust(a, b)))
    }
}

/// The timbre of a cluster in a telephone's band, and in all of the band if it has more.
struct Cluster {
    narrow: Timbre,
    wide: Option<Timbre>,
}

impl Cluster {
    fn excess(&self, other: &Self, trust: f32) -> f32 {
        match (&self.wide, &other.wide) {
            (Some(own), Some(other)) => own.excess(other, trust),
            (None, None) => self.narrow.excess(&other.narrow, trust),
            // What a telephone cuts off must not count as a difference of voice, and in the embeddings it does.
            _ => self.narrow.excess(&other.narrow, 1.0),
        }
    }
}

/// The speaker of each phrase of each channel. A `total` is shared out, with one at least for each that has speech.
pub(super) fn speakers_by_channel(channels: &[Voices], total: Option<usize>) -> Vec<Vec<usize>> {
    let unguided = || channels.iter().map(|voices| voices.speakers(None));
    let Some(total) = total else { return unguided().collect() };
    if let [voices] = channels {
        return vec![voices.speakers(Some(total))];
    }
    let mut counts: Vec<_> = unguided().map(|labels| count(&labels)).collect();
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
