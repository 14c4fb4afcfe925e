//! Divides a channel's time into speech, music and silence.

use std::ops::Range;

use otolith_audio::BandEdge;

use super::observation::Phrase;
use crate::{Region, Sound};

/// A shorter pause between speech, in seconds, is part of it.
const SHORTEST_PAUSE: f64 = 1.0;
/// Music is taken to go on through a shorter gap, such as one that was too short to judge.
const SHORTEST_REST: f64 = 2.0;

/// Regions that fill `span`, given its phrases with their speakers, and its music.
pub(super) fn divide(
    span: Range<f64>,
    channel: Option<usize>,
    phrases: &[(&Phrase, usize)],
    music: &[Range<f64>],
) -> Vec<Region> {
    let region = |Range { start, end }, sound, bandwidth| Region { start, end, sound, bandwidth, channel };
    // A phrase may have no high sounds, so the band is judged over a turn.
    let turns =
        phrases.chunk_by(|(last, a), (next, b)| a == b && next.span.start - last.span.end < SHORTEST_PAUSE);
    let speech = turns.map(|turn| {
        let band = turn.iter().map(|(phrase, _)| phrase.edge).sum::<BandEdge>().bandwidth();
        region(turn[0].0.span.start..turn[turn.len() - 1].0.span.end, Sound::Speech, Some(band))
    });
    let mut sounds: Vec<_> =
        speech.chain(music.iter().map(|span| region(span.clone(), Sound::Music, None))).collect();
    sounds.sort_by(|a, b| a.start.total_cmp(&b.start));

    let (mut regions, mut reached) = (Vec::<Region>::new(), span.start);
    for next in sounds {
        let (start, end) = (next.start.max(reached), next.end.min(span.end));
        let bridged = if next.sound == Sound::Music { SHORTEST_REST } else { SHORTEST_PAUSE };
        match regions.last_mut() {
            _ if end <= start => continue,
            Some(last)
                if (last.sound, last.bandwidth) == (next.sound, next.bandwidth)
                    && start - reached < bridged =>
            {
                last.end = end;
            }
            _ => {
                regions.extend(
                    (start - reached >= MILLISECOND).then(|| region(reached..start, Sound::Silence, None)),
                );
                regions.push(Region { start, end, ..next });
            }
        }
        reached = end;
    }
    regions
        .extend((span.end - reached >= MILLISECOND).then(|| region(reached..span.end, Sound::Silence, None)));
    regions
}

/// Times are written no more finely than this.
const MILLISECOND: f64 = 0.001;
