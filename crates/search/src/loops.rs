//! Repetition, which an attention decoder can fall into and never leave.

use crate::beam::{Candidate, Prefix, Scorer};

/// The longest unit, in tokens, whose repeats are looked for.
const MAX_UNIT: usize = 64;

/// The length of the shortest unit that stands `times` times in a row at the end of `tokens`.
fn repeated_unit(tokens: &[u32], times: usize) -> Option<usize> {
    let repeats = |unit: &usize| tokens.rchunks_exact(*unit).take(times).all(|chunk| tokens.ends_with(chunk));
    (1..=MAX_UNIT.min(tokens.len() / times)).find(repeats)
}

/// Where the first unit that stands `times` times in a row is said for the second time.
pub fn first_repeat(tokens: &[u32], times: usize) -> Option<usize> {
    (1..=tokens.len()).find_map(|end| Some(end - repeated_unit(&tokens[..end], times)? * (times - 1)))
}

/// Rules out saying the same thing more than so many times in a row.
pub struct RepeatLimit(pub usize);

impl Scorer for RepeatLimit {
    fn score(&mut self, prefixes: &[Prefix], candidates: &[Candidate]) -> Vec<f32> {
        let scores = candidates.iter().map(|candidate| {
            let tokens = [&prefixes[candidate.prefix].hypothesis.tokens[..], &[candidate.token]].concat();
            if repeated_unit(&tokens, self.0 + 1).is_some() { f32::NEG_INFINITY } else { 0.0 }
        });
        scores.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_loop_of_any_unit_is_found() {
        let cases: [(&[u32], Option<usize>); 5] = [
            (&[], None),
            (&[1, 1, 2, 2, 3], None),
            (&[9, 1, 1, 1, 9], Some(2)),
            (&[7, 1, 2, 1, 2, 1, 2, 5, 5, 5], Some(3)),
            (&[1, 2, 3, 1, 2, 3, 1, 2, 4], None),
        ];
        for (tokens, expected) in cases {
            assert_eq!(first_repeat(tokens, 3), expected, "{tokens:?}");
        }
    }
}
