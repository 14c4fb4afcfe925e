use std::iter::Sum;
use std::ops::AddAssign;

use super::Edit;

/// The errors in some speech, by kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// The tokens in the references.
    pub reference_length: usize,
    /// Reference tokens that became another token.
    pub substitutions: usize,
    /// Reference tokens that were lost.
    pub deletions: usize,
    /// Hypothesis tokens that stand for nothing.
    pub insertions: usize,
}

impl Counts {
    /// Counts the steps of an alignment.
    pub fn of(edits: &[Edit]) -> Self {
        let count = |kind| edits.iter().filter(|&&edit| edit == kind).count();
        let insertions = count(Edit::Insertion);
        Self {
            reference_length: edits.len() - insertions,
            substitutions: count(Edit::Substitution),
            deletions: count(Edit::Deletion),
            insertions,
        }
    }

    /// Errors of all kinds.
    pub fn errors(self) -> usize {
        self.substitutions + self.deletions + self.insertions
    }

    /// Errors per hundred reference tokens, if there are any. Insertions can take it past 100.
    pub fn error_rate(self) -> Option<f64> {
        (self.reference_length > 0).then(|| 100.0 * self.errors() as f64 / self.reference_length as f64)
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.reference_length += other.reference_length;
        self.substitutions += other.substitutions;
        self.deletions += other.deletions;
        self.insertions += other.insertions;
    }
}

impl Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut total = Self::default();
        parts.for_each(|part| total += part);
        total
    }
}
