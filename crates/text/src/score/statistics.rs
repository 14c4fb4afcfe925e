//! How far an error rate can be trusted.
//!
//! Errors come in bursts, so whole utterances are resampled, not words. A long utterance is first cut into
//! blocks; otherwise a recording scored as one line would be a sample of one. The talkers of a
//! recording fail together, so they share their blocks.

use fastrand::Rng;
use rayon::prelude::*;

use super::{Edit, Error};

const RESAMPLES: usize = 10_000;
/// The resamples left outside each end of a 95% interval.
const TAIL: usize = RESAMPLES / 40;

/// A 95% confidence interval, in percent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    /// The lower end.
    pub low: f64,
    /// The upper end.
    pub high: f64,
}

/// A paired test of two systems.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Comparison {
    /// The second error rate or score minus the first, in points.
    pub difference: f64,
    /// Of the difference, by a paired bootstrap.
    pub confidence_interval: Option<Interval>,
    /// How often swapping the systems at random within each utterance gives a difference as large, in
    /// either direction.
    pub p_value: f64,
}

/// A stretch of speech that is taken to be independent of the others.
#[derive(Clone, Copy, Default)]
pub struct Block {
    /// Or the difference between two systems' errors.
    pub errors: i64,
    pub length: i64,
}

/// Cuts the alignments of a recording's talkers by their references alone, so that two systems' blocks pair
/// up. A block holds up to `longest` tokens of each talker.
pub fn blocks<'a>(talkers: impl Iterator<Item = &'a [Edit]>, longest: usize) -> Vec<Block> {
    let mut blocks = vec![Block::default()];
    for edits in talkers {
        let mut tokens = 0;
        for &edit in edits {
            tokens += usize::from(edit.takes_reference());
            let index = tokens.saturating_sub(1) / longest;
            if index == blocks.len() {
                blocks.push(Block::default());
            }
            blocks[index].length += i64::from(edit.takes_reference());
            blocks[index].errors += i64::from(edit != Edit::Match);
        }
    }
    blocks
}

/// The percentile bootstrap, if at least two blocks hold words.
pub fn interval(blocks: &[Block], seed: u64) -> Option<Interval> {
    blocks.iter().filter(|block| block.length > 0).nth(1)?;
    let rates = resample(seed, |rng| {
        loop {
            // A draw of nothing but empty references has no rate.
            if let Some(rate) = rate((0..blocks.len()).map(|_| blocks[rng.usize(..blocks.len())])) {
                return rate;
            }
        }
    });
    Some(percentiles(rates))
}

/// The middle 95% of what [`resample`] drew.
pub fn percentiles(mut draws: Vec<f64>) -> Interval {
    draws.sort_unstable_by(f64::total_cmp);
    Interval { low: draws[TAIL], high: draws[RESAMPLES - 1 - TAIL] }
}

pub fn compare(first: &[Block], second: &[Block], seed: u64) -> Result<Comparison, Error> {
    if !first.iter().map(|block| block.length).eq(second.iter().map(|block| block.length)) {
        return Err(Error::DifferentReferences);
    }
    let difference =
        |(first, second): (&Block, &Block)| Block { errors: second.errors - first.errors, ..*first };
    let differences: Vec<Block> = first.iter().zip(second).map(difference).collect();
    Ok(Comparison {
        difference: rate(differences.iter().copied()).unwrap_or(0.0),
        confidence_interval: interval(&differences, seed),
        p_value: permutation_test(&differences, seed),
    })
}

fn permutation_test(differences: &[Block], seed: u64) -> f64 {
    let gaps: Vec<i64> = differences.iter().map(|block| block.errors).filter(|&gap| gap != 0).collect();
    let observed = gaps.iter().sum::<i64>().abs();
    let swapped =
        resample(seed, |rng| gaps.iter().map(|&gap| if rng.bool() { gap } else { -gap }).sum::<i64>());
    p_value(swapped.iter().filter(|total| total.abs() >= observed).count())
}

/// From the number of [`resample`]'s draws that were as large as what was observed.
pub fn p_value(as_large: usize) -> f64 {
    // The observed pairing is one of the possible ones, so the answer is never zero.
    (as_large + 1) as f64 / (RESAMPLES + 1) as f64
}

fn rate(blocks: impl Iterator<Item = Block>) -> Option<f64> {
    let (errors, length) =
        blocks.fold((0, 0), |(errors, length), block| (errors + block.errors, length + block.length));
    (length > 0).then(|| 100.0 * errors as f64 / length as f64)
}

/// Each draw has its own generator, so the results do not depend on the number of threads.
pub fn resample<T: Send>(seed: u64, draw: impl Fn(&mut Rng) -> T + Sync) -> Vec<T> {
    let mut parent = Rng::with_seed(seed);
    let seeds: Vec<u64> = (0..RESAMPLES).map(|_| parent.u64(..)).collect();
    seeds.into_par_iter().map(|seed| draw(&mut Rng::with_seed(seed))).collect()
}
