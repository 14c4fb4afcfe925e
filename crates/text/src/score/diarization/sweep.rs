//! One pass over a recording, from each change of speakers to the next.
//!
//! Times are whole microseconds, so turns that meet in a file meet here too, and sums are exact.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::time::Duration;

use super::{LATEST, Options, Recording, Times, Turn};
use crate::score::Error;
use crate::score::assignment::assign;

/// What a span of time marks. Speakers are numbered from zero on each side.
#[derive(Clone, Copy)]
enum Mark {
    Said(usize),
    Heard(usize),
    Region,
    Collar,
}

pub fn measure(reference: &Recording, heard: &[Turn], options: &Options) -> Result<Times, Error> {
    let id = reference.id;
    let mut spans = Vec::new();
    let rows = mark_turns(id, &reference.turns, Mark::Said, &mut spans)?;
    if !options.collar.is_zero() {
        let collar = microseconds(options.collar.as_secs_f64().min(LATEST));
        let boundaries: Vec<_> = spans.iter().flat_map(|(time, _)| [time.start, time.end]).collect();
        spans.extend(boundaries.into_iter().map(|time| (time - collar..time + collar, Mark::Collar)));
    }
    let columns = mark_turns(id, heard, Mark::Heard, &mut spans)?;
    match &options.regions {
        None => spans.push((0..microseconds(LATEST), Mark::Region)),
        Some(regions) => {
            for region in regions.get(id).ok_or_else(|| Error::NoRegion { id: id.into() })? {
                spans.push((checked(id, region)?, Mark::Region));
            }
        }
    }

    let (mut said, mut heard, mut pairable) = (0, 0, 0);
    // [reference speakers, hypothesis speakers]: how long the two talk at once.
    let mut shared = vec![0; rows * columns];
    sweep(&spans, |open, length| {
        if open.regions == 0 || open.collars > 0 || (options.skip_overlap && open.said.len() > 1) {
            return;
        }
        said += length * open.said.len() as i64;
        heard += length * open.heard.len() as i64;
        pairable += length * open.said.len().min(open.heard.len()) as i64;
        for row in open.said.keys() {
            open.heard.keys().for_each(|column| shared[row * columns + column] += length);
        }
    });

    let partners = assign(&shared, rows, columns).into_iter().enumerate();
    let correct: i64 = partners.filter_map(|(row, column)| Some(shared[row * columns + column?])).sum();
    let duration = |microseconds: i64| Duration::from_micros(microseconds as u64);
    Ok(Times {
        reference_length: duration(said),
        missed: duration(said - pairable),
        false_alarm: duration(heard - pairable),
        confusion: duration(pairable - correct),
    })
}

/// Adds the turns that have any length to `spans`, and counts their speakers.
fn mark_turns(
    id: &str,
    turns: &[Turn],
    mark: fn(usize) -> Mark,
    spans: &mut Vec<(Range<i64>, Mark)>,
) -> Result<usize, Error> {
    let mut numbers = HashMap::new();
    for turn in turns {
        let time = checked(id, &turn.time)?;
        if !time.is_empty() {
            let next = numbers.len();
            spans.push((time, mark(*numbers.entry(turn.speaker).or_insert(next))));
        }
    }
    Ok(numbers.len())
}

fn checked(id: &str, &Range { start, end }: &Range<f64>) -> Result<Range<i64>, Error> {
    if [0.0, start, end, LATEST].is_sorted() {
        Ok(microseconds(start)..microseconds(end))
    } else {
        Err(Error::ImpossibleTimes { id: id.into(), start, end })
    }
}

fn microseconds(seconds: f64) -> i64 {
    (seconds * 1e6).round() as i64
}

/// How many spans of each mark cover a moment. Silent speakers have no entry.
#[derive(Default)]
struct Open {
    said: BTreeMap<usize, i32>,
    heard: BTreeMap<usize, i32>,
    regions: i32,
    collars: i32,
}

impl Open {
    fn change(&mut self, mark: Mark, step: i32) {
        let change_speaker = |speakers: &mut BTreeMap<usize, i32>, speaker| {
            let turns = speakers.remove(&speaker).unwrap_or(0) + step;
            speakers.extend((turns != 0).then_some((speaker, turns)));
        };
        match mark {
            Mark::Said(speaker) => change_speaker(&mut self.said, speaker),
            Mark::Heard(speaker) => change_speaker(&mut self.heard, speaker),
            Mark::Region => self.regions += step,
            Mark::Collar => self.collars += step,
        }
    }
}

/// Tells `visit` what is open in each stretch between two boundaries, and for how long.
fn sweep(spans: &[(Range<i64>, Mark)], mut visit: impl FnMut(&Open, i64)) {
    let mut changes: Vec<_> =
        spans.iter().flat_map(|(time, mark)| [(time.start, *mark, 1), (time.end, *mark, -1)]).collect();
    changes.sort_unstable_by_key(|&(time, ..)| time);
    let mut open = Open::default();
    for (&(time, mark, step), &(next, ..)) in changes.iter().zip(changes.iter().skip(1)) {
        open.change(mark, step);
        if next > time {
            visit(&open, next - time);
        }
    }
}
