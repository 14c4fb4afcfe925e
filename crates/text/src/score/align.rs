//! The alignment that `sclite` or Kaldi finds, for sequences of any length.
//!
//! `sclite` minimises 4 per substitution plus 3 per deletion or insertion. That is the same as maximising
//! a gain of 3 per match and 1 per substitution, with free gaps; Kaldi's equal costs make a match gain 2.
//! Neighbouring cells in the table of best gains then differ by 0 to 3, so only those rises are kept, in
//! bytes. The cells of an anti-diagonal do not depend on each other, which lets the compiler fill many at
//! once.
//!
//! A long pair's table would not fit in memory, so it is cut into tiles. A first pass keeps the rises
//! along their edges; the walk back refills just the tiles that it crosses. Nothing is pruned.

use std::collections::HashMap;
use std::hash::Hash;

const SUBSTITUTION_GAIN: u8 = 1;
/// Smaller tiles have too few cells on an anti-diagonal to fill quickly.
const MIN_TILE_SIDE: usize = 1024;

/// One step of an alignment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edit {
    /// A reference token and an equal hypothesis token.
    Match,
    /// A reference token and a different hypothesis token.
    Substitution,
    /// A reference token alone.
    Deletion,
    /// A hypothesis token alone.
    Insertion,
}

impl Edit {
    pub(super) fn takes_reference(self) -> bool {
        self != Self::Insertion
    }

    pub(super) fn takes_hypothesis(self) -> bool {
        self != Self::Deletion
    }
}

/// What errors cost, and which of several cheapest alignments is chosen.
#[derive(Clone, Copy)]
pub enum Convention {
    /// That of published WERs.
    Sclite,
    /// The fewest errors, which is how cpWER is defined. `meeteval` uses Kaldi's code.
    Kaldi,
}

impl Convention {
    fn match_gain(self) -> u8 {
        match self {
            Self::Sclite => 3,
            Self::Kaldi => 2,
        }
    }

    fn prefers_pairing(self, paired: u8, gap: u8) -> bool {
        match self {
            Self::Sclite => paired >= gap,
            Self::Kaldi => paired > gap,
        }
    }
}

/// The steps that turn `reference` into `hypothesis`, with `sclite`'s costs and its choice among ties.
///
/// For lengths `n` and `m`, time grows as `n * m` and memory as `(n * m)^(2/3)`.
pub fn align<T: Eq + Hash>(reference: &[T], hypothesis: &[T]) -> Vec<Edit> {
    align_by(reference, hypothesis, Convention::Sclite)
}

pub fn align_by<T: Eq + Hash>(reference: &[T], hypothesis: &[T], convention: Convention) -> Vec<Edit> {
    let [reference, hypothesis] = numbered([reference, hypothesis]);
    // At this size the edges of all tiles take about as much memory as the inside of one.
    let side = (reference.len() as f64 * hypothesis.len() as f64).cbrt() as usize;
    align_in_tiles(&reference, &hypothesis, side.max(MIN_TILE_SIDE), convention)
}

/// The gain of the best alignment, without its steps. By Kaldi's costs, it is the two lengths less the errors.
pub fn gain<T: Eq + Hash>(reference: &[T], hypothesis: &[T], convention: Convention) -> i64 {
    let [reference, hypothesis] = numbered([reference, hypothesis]);
    let mut across = vec![0; hypothesis.len()];
    if !hypothesis.is_empty() {
        for rows in reference.chunks(MIN_TILE_SIDE) {
            fill(rows, &hypothesis, &mut vec![0; rows.len()], &mut across, convention, |_, _, _| {});
        }
    }
    across.into_iter().map(i64::from).sum()
}

/// Equal tokens get equal numbers.
fn numbered<T: Eq + Hash>(sides: [&[T]; 2]) -> [Vec<u32>; 2] {
    let mut numbers = HashMap::<_, _, foldhash::fast::RandomState>::default();
    let mut number = |token| {
        let next = numbers.len() as u32;
        *numbers.entry(token).or_insert(next)
    };
    sides.map(|tokens| tokens.iter().map(&mut number).collect())
}

fn align_in_tiles(reference: &[u32], hypothesis: &[u32], side: usize, convention: Convention) -> Vec<Edit> {
    let tiles = tile_edges(reference, hypothesis, side, convention);
    let (mut rows, mut columns) = (reference.len(), hypothesis.len());
    let mut edits = Vec::with_capacity(rows.max(columns));
    while rows > 0 && columns > 0 {
        let (top, left) = ((rows - 1) / side * side, (columns - 1) / side * side);
        let edges = &tiles[top / side][left / side];
        let (height, width) = (rows - top, columns - left);
        let (mut down, mut across) = (edges.down[..height].to_vec(), edges.across[..width].to_vec());
        let mut steps = vec![Edit::Match; height * width];
        let record = |row, column, step| steps[row * width + column] = step;
        fill(&reference[top..rows], &hypothesis[left..columns], &mut down, &mut across, convention, record);

        while rows > top && columns > left {
            let step = steps[(rows - 1 - top) * width + (columns - 1 - left)];
            rows -= usize::from(step.takes_reference());
            columns -= usize::from(step.takes_hypothesis());
            edits.push(step);
        }
    }
    edits.extend(std::iter::repeat_n(Edit::Deletion, rows));
    edits.extend(std::iter::repeat_n(Edit::Insertion, columns));
    edits.reverse();
    edits
}

/// How the best gain rises along the left and top edges of a tile.
struct Edges {
    down: Vec<u8>,
    across: Vec<u8>,
}

/// The edges of every tile, by row and column.
fn tile_edges(reference: &[u32], hypothesis: &[u32], side: usize, convention: Convention) -> Vec<Vec<Edges>> {
    let mut across = vec![0; hypothesis.len()];
    let tile_row = |reference: &[u32]| {
        let mut down = vec![0; reference.len()];
        let tile = |(hypothesis, across): (&[u32], &mut [u8])| {
            let edges = Edges { down: down.clone(), across: across.to_vec() };
            fill(reference, hypothesis, &mut down, across, convention, |_, _, _| {});
            edges
        };
        hypothesis.chunks(side).zip(across.chunks_mut(side)).map(tile).collect()
    };
    reference.chunks(side).map(tile_row).collect()
}

/// Carries the rises on a tile's left and top edges over to its right and bottom edges, and tells
/// `record` the best last step into each row and column. The tile is not empty.
fn fill(
    reference: &[u32],
    hypothesis: &[u32],
    down: &mut [u8],
    across: &mut [u8],
    convention: Convention,
    mut record: impl FnMut(usize, usize, Edit),
) {
    // Along an anti-diagonal the column falls as the row grows. Reversed, both are read forwards.
    let hypothesis: Vec<u32> = hypothesis.iter().rev().copied().collect();
    across.reverse();

    let (height, width) = (reference.len(), hypothesis.len());
    let match_gain = convention.match_gain();
    let mut matches = vec![false; height];
    for diagonal in 0..height + width - 1 {
        let first_row = diagonal.saturating_sub(width - 1);
        let first_column = diagonal - first_row;
        let from_end = width - 1 - first_column;
        let tokens = reference[first_row..].iter().zip(&hypothesis[from_end..]);
        // In a loop of their own, the wide tokens do not limit how many rises fit in a vector.
        matches.iter_mut().zip(tokens).for_each(|(is_match, (said, heard))| *is_match = said == heard);

        let rises = down[first_row..].iter_mut().zip(&mut across[from_end..]);
        for (cell, (&is_match, (down, across))) in matches.iter().zip(rises).enumerate() {
            // Gains are measured from the cell above and to the left.
            let (paired, pairing) =
                if is_match { (match_gain, Edit::Match) } else { (SUBSTITUTION_GAIN, Edit::Substitution) };
            let (inserted, deleted) = (*down, *across);
            let best = paired.max(inserted).max(deleted);
            (*down, *across) = (best - deleted, best - inserted);

            let gap = if inserted >= deleted { Edit::Insertion } else { Edit::Deletion };
            let step = if convention.prefers_pairing(paired, inserted.max(deleted)) { pairing } else { gap };
            record(first_row + cell, first_column - cell, step);
        }
    }
    across.reverse();
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Tries every alignment, and keeps the first of the cheapest.
    fn brute_force(reference: &[u32], hypothesis: &[u32]) -> (usize, Vec<Edit>) {
        let mut last_steps = Vec::new();
        if let (Some(said), Some(heard)) = (reference.last(), hypothesis.last()) {
            last_steps.push(if said == heard { (0, Edit::Match) } else { (4, Edit::Substitution) });
        }
        last_steps.extend(hypothesis.last().map(|_| (3, Edit::Insertion)));
        last_steps.extend(reference.last().map(|_| (3, Edit::Deletion)));
        let alignments = last_steps.into_iter().map(|(step_cost, step)| {
            let (cost, mut edits) = brute_force(
                &reference[..reference.len() - usize::from(step.takes_reference())],
                &hypothesis[..hypothesis.len() - usize::from(step.takes_hypothesis())],
            );
            edits.push(step);
            (cost + step_cost, edits)
        });
        alignments.min_by_key(|(cost, _)| *cost).unwrap_or_default()
    }

    fn random_tokens(rng: &mut fastrand::Rng, longest: usize) -> Vec<u32> {
        (0..rng.usize(..=longest)).map(|_| rng.u32(..4)).collect()
    }

    #[test]
    fn finds_what_brute_force_finds() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let (said, heard) = (random_tokens(&mut rng, 6), random_tokens(&mut rng, 6));
            assert_eq!(align(&said, &heard), brute_force(&said, &heard).1, "{said:?} {heard:?}");
        }
    }

    #[test]
    fn the_size_of_the_tiles_changes_nothing() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..200 {
            let (said, heard) = (random_tokens(&mut rng, 150), random_tokens(&mut rng, 150));
            let side = rng.usize(1..70);
            let tiled = align_in_tiles(&said, &heard, side, Convention::Sclite);
            assert_eq!(tiled, align(&said, &heard), "tiles of {side}");
        }
    }
}
