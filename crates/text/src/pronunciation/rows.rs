//! The rows of a lexicon's file: `WORD [PROBABILITY] PHONE... [# comment]`.

use std::iter::Peekable;
use std::str::SplitWhitespace;

/// Why a text is not a lexicon. The caller names the file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LexiconError {
    /// A word stands alone.
    #[error("line {line}: `{word}` has no phones; write them after it, with spaces or tabs between")]
    NoPhones {
        /// From 1.
        line: usize,
        /// As written.
        word: String,
    },
    /// The number after a word is not a probability.
    #[error("line {line}: `{word}` has a probability of {value}; write one above 0 and at most 1")]
    Probability {
        /// From 1.
        line: usize,
        /// As written.
        word: String,
        /// As written.
        value: String,
    },
    /// There are only comments and blank rows.
    #[error("the lexicon has no words; write each on a row of its own, followed by its phones")]
    Empty,
}

pub struct Row<'a> {
    /// Without the number of its variant.
    pub word: &'a str,
    pub probability: f32,
    rest: Peekable<SplitWhitespace<'a>>,
}

impl<'a> Row<'a> {
    pub fn phones(&self) -> impl Iterator<Item = &'a str> {
        self.rest.clone().take_while(|field| !field.starts_with('#'))
    }
}

pub fn read(text: &str) -> impl Iterator<Item = Result<Row<'_>, LexiconError>> {
    // A whole number may be a phone, as SAMPA's 2 and 9 are, unless every row starts with a number.
    let is_weighted = split(text).all(|(_, _, mut rest)| rest.next().and_then(number).is_some());
    split(text).map(move |(line, word, rest)| {
        let mut row = Row { word: without_variant(word), probability: 1.0, rest: rest.peekable() };
        if let Some(value) = row.rest.next_if(|field| is_weighted || is_decimal(field)) {
            let wrong = || LexiconError::Probability { line, word: word.into(), value: value.into() };
            row.probability = number(value).filter(|&value| value > 0.0 && value <= 1.0).ok_or_else(wrong)?;
            // Kaldi's `lexiconp_silprob.txt` goes on with the odds of silence around the word.
            while row.rest.next_if(|field| is_decimal(field)).is_some() {}
        }
        if row.phones().next().is_none() {
            return Err(LexiconError::NoPhones { line, word: word.into() });
        }
        Ok(row)
    })
}

pub fn write(word: &str, probability: f32, phones: &[&str]) -> String {
    // A word that ends like a variant keeps its ending if another follows.
    let guard = if without_variant(word) == word { "" } else { "(1)" };
    format!("{word}{guard}\t{probability:?}\t{}\n", phones.join(" "))
}

/// Whether a row's first field makes it a comment. `#HASH-MARK` and `;SEMI-COLON` are words in CMUdict.
pub fn opens_comment(field: &str) -> bool {
    field.starts_with(";;") || field.starts_with("##") || field == "#"
}

/// The line number, the first field and the other fields of each row.
fn split(text: &str) -> impl Iterator<Item = (usize, &str, SplitWhitespace<'_>)> {
    let lines = text.lines().flat_map(|line| line.split('\r'));
    (1..).zip(lines).filter_map(|(number, line)| {
        // Files that were joined end to end have a byte-order mark in the middle.
        let mut fields = line.trim_start_matches('\u{feff}').split_whitespace();
        let word = fields.next().filter(|word| !opens_comment(word))?;
        Some((number, word, fields))
    })
}

fn without_variant(word: &str) -> &str {
    match word.strip_suffix(')').and_then(|word| word.rsplit_once('(')) {
        Some((plain, variant)) if !plain.is_empty() && variant.parse::<u32>().is_ok() => plain,
        _ => word,
    }
}

fn number(field: &str) -> Option<f32> {
    let is_numeral = field.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '.' | '-'));
    is_numeral.then(|| field.replace(',', ".").parse().ok())?
}

fn is_decimal(field: &str) -> bool {
    number(field).is_some() && !field.bytes().all(|byte| byte.is_ascii_digit())
}
