//! Finds phrases that are played again, as in a loop or a jingle.
//!
//! Copies say nothing new of a voice, but would pass for a voice of their own that never varies.

use rayon::prelude::*;

use super::space::{Point, distance, spread};

/// A copy is within this share of the points' spread, though its edges are seldom cut quite the same.
const COPY: f32 = 0.1;
/// The phrase after such a copy is likely one too, cut at other words, and may be this far.
const RECUT: f32 = 1.0;
/// Only this many of the latest originals are searched. That keeps the time linear.
const REMEMBERED: usize = 1500;

/// The indices of the points that copy no earlier one, and for each point the place of its original among those.
pub(super) fn originals(points: &[Point]) -> (Vec<usize>, Vec<usize>) {
    let (spread, mut follows_copy) = (spread(points), false);
    let (mut originals, mut sources) = (Vec::<usize>::new(), Vec::new());
    for (index, point) in points.iter().enumerate() {
        let latest = (originals.len().saturating_sub(REMEMBERED)..originals.len()).into_par_iter();
        let nearest = latest
            .map(|place| (distance(&point.position, &points[originals[place]].position), place))
            .min_by(|a, b| a.0.total_cmp(&b.0));
        let limit = spread * if follows_copy { RECUT } else { COPY };
        follows_copy = nearest.is_some_and(|(apart, _)| apart < spread * COPY);
        match nearest {
            Some((apart, place)) if apart < limit => sources.push(place),
            _ => {
                sources.push(originals.len());
                originals.push(index);
            }
        }
    }
    (originals, sources)
}
