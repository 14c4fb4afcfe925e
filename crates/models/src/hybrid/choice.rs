//! The languages that a model may name, and the words that they go to.

use std::sync::Arc;

use burn::prelude::*;
use otolith_nn::{Cpu, HostMatrix, log_sum_exp};
use otolith_text::Word;
use otolith_text::vocabulary::Token;

/// The log-probability of a token that is barred. Searches need it finite.
const BARRED: f32 = -1e4;

/// The columns of a model's scores that stand for languages: tokens, or the outputs of a classifier.
pub(super) struct Choice {
    allowed: Vec<(Arc<str>, usize)>,
    barred: Vec<usize>,
}

impl Choice {
    /// For scores that name no language.
    pub const NONE: &Self = &Self { allowed: Vec::new(), barred: Vec::new() };

    /// Takes each language's code and column.
    pub fn new<'a>(columns: impl Iterator<Item = (&'a str, usize)>, allows: impl Fn(&str) -> bool) -> Self {
        let (allowed, barred): (Vec<_>, Vec<_>) = columns.partition(|(code, _)| allows(code));
        Self {
            allowed: allowed.into_iter().map(|(code, column)| (code.into(), column)).collect(),
            barred: barred.into_iter().map(|(_, column)| column).collect(),
        }
    }

    /// The log-probabilities of each row of logits. The allowed languages share out those of the barred, so
    /// that a language token is as likely as before, and no word takes its place.
    pub fn scores(&self, logits: Tensor<2>) -> HostMatrix {
        let (mut scores, sum) = (HostMatrix::new(logits), |row: &[f32]| log_sum_exp(Cpu::current(), row));
        for row in scores.rows_mut() {
            let total = sum(row);
            row.iter_mut().for_each(|logit| *logit -= total);
            if self.barred.is_empty() || self.allowed.is_empty() {
                continue;
            }
            let columns = self.allowed.iter().map(|(_, column)| column).chain(&self.barred);
            let named: Vec<_> = columns.map(|column| row[*column]).collect();
            let gain = sum(&named) - sum(&named[..self.allowed.len()]);
            self.allowed.iter().for_each(|(_, column)| row[*column] += gain);
            self.barred.iter().for_each(|column| row[*column] = BARRED);
        }
        scores
    }

    /// The allowed language with the highest score in any of these rows.
    pub fn likeliest<'a>(&self, rows: impl Iterator<Item = &'a [f32]>) -> Option<Arc<str>> {
        let scored = rows.flat_map(|row| self.allowed.iter().map(|(code, column)| (code, row[*column])));
        scored.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(code, _)| code.clone())
    }

    /// Gives each word the language of the last token before it that names one, and otherwise `first`.
    pub fn label(&self, words: &mut [Word], first: Option<Arc<str>>, tokens: &[Token], frame_seconds: f64) {
        let switches = tokens.iter().filter_map(|token| {
            let (code, _) = self.allowed.iter().find(|(_, column)| *column == token.id as usize)?;
            Some((token.start as f64 * frame_seconds, code))
        });
        let (mut switches, mut language) = (switches.peekable(), first);
        for word in words {
            while let Some((_, code)) = switches.next_if(|(start, _)| *start <= word.start) {
                language = Some(code.clone());
            }
            word.language.clone_from(&language);
        }
    }
}
