//! Repetition, which an attention decoder can fall into and never leave.

use crate::beam::{Candidate, Prefix, Scorer};

/// The longest unit, in tokens, whose repeats are looked for.
const MAX_UNIT: usize = 64;

/// The most times that one unit stands in a row at the end of `tokens`.
fn repeats_at_end(tokens: &[u32]) -> usize {
    let repeats =
        |unit: usize| tokens.rchunks_exact(unit).take_while(|chunk| tokens.ends_with(chunk)).count();
    (1..=MAX_UNIT.min(tokens.len())).map(repeats).max().unwrap_or(0)
}

/// The most times that one unit stands in a row anywhere in `tokens`.
pub fn most_repeats(tokens: &[u32]) -> usize {
    (1..=tokens.len()).map(|end| repeats_at_end(&tokens[..end])).max().unwrap_or(0)
}

/// Rules out saying the same thing more than so many times in a row.
pub struct RepeatLimit(pub usize);

impl Scorer for RepeatLimit {
    fn score(&mut self, prefixes: &[Prefix], candidates: &[Candidate]) -> Vec<f32> {
        let scores = candidates.iter().map(|candidate| {
            let tokens = [&prefixes[candidate.prefix].hypothesis.tokens[..], &[candidate.token]].concat();
            if repeats_at_end(&tokens) > self.0 { f32::NEG_INFINITY } else { 0.0 }
        });
        scores.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeats_of_any_unit_are_counted() {
        let cases: [(&[u32], usize); 5] = [
            (&[], 0),
            (&[1, 2, 3], 1),
            (&[9, 1, 1, 1, 9], 3),
            (&[1, 2, 1, 2, 1, 2, 1, 2, 1], 4),
            (&[1, 2, 3, 1, 2, 4], 1),
        ];
        for (tokens, expected) in cases {
            assert_eq!(most_repeats(tokens), expected, "{tokens:?}");
        }
    }
}
