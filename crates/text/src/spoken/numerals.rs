//! The words for a number.

use super::{after_word, digits};
use crate::normalize::numbers::NUMBER_WORDS;

/// A thousand trillion has more digits, and no name here.
const MOST_DIGITS: usize = 15;

/// A number as written, such as `1,200.50`.
pub struct Numeral<'a> {
    /// The digits before the point, of which `.5` has none.
    pub whole: String,
    /// The digits after each point. A version such as `1.2.3` has several.
    pub fractions: Vec<&'a str>,
    has_commas: bool,
}

impl<'a> Numeral<'a> {
    /// The numeral that a text starts with, and the rest.
    pub fn split(text: &'a str) -> Option<(Self, &'a str)> {
        let (first, mut rest) = digits::split(text).unwrap_or(("", text));
        let mut whole = first.to_owned();
        while (1..=3).contains(&first.len())
            && let Some((group, after)) = rest.strip_prefix(',').and_then(digits::split)
            && group.len() == 3
        {
            whole += group;
            rest = after;
        }
        let decimals = rest.strip_prefix('.').and_then(|rest| digits::groups(rest, '.', usize::MAX));
        let (fractions, rest) = decimals.unwrap_or((Vec::new(), rest));
        (rest.len() < text.len()).then(|| (Self { has_commas: whole != first, whole, fractions }, rest))
    }

    /// As a quantity.
    pub fn words(&self) -> String {
        let fractions = self.fractions.iter().map(|fraction| format!(" point {}", one_by_one(fraction)));
        (integer(&self.whole) + &fractions.collect::<String>()).trim_start().into()
    }

    /// As a year if it looks like one, and otherwise as a quantity.
    pub fn words_or_year(&self) -> String {
        let is_bare = self.whole.len() == 4 && !self.has_commas && self.fractions.is_empty();
        match self.whole.parse() {
            Ok(year @ (1010..2000 | 2010..2100)) if is_bare => in_pairs(year / 100, year % 100),
            _ => self.words(),
        }
    }
}

/// Digits as one number, or one by one if they are too many or start with a zero.
pub fn integer(digits: &str) -> String {
    match digits.parse() {
        Ok(value) if digits.len() <= MOST_DIGITS && !digits.starts_with('0') => cardinal(value),
        _ => one_by_one(digits),
    }
}

pub fn one_by_one(digits: &str) -> String {
    digits.bytes().map(|digit| cardinal((digit - b'0').into())).collect::<Vec<_>>().join(" ")
}

pub fn cardinal(value: u64) -> String {
    let (name, _, unit) = NUMBER_WORDS[NUMBER_WORDS.partition_point(|&(_, _, unit)| unit <= value) - 1];
    let (words, left) = match unit {
        ..100 => (name.into(), value - unit),
        _ => (format!("{} {name}", cardinal(value / unit)), value % unit),
    };
    if left == 0 { words } else { format!("{words} {}", cardinal(left)) }
}

/// As years and times are said: "nineteen oh five".
pub fn in_pairs(first: u64, second: u64) -> String {
    match second {
        0 => format!("{} hundred", cardinal(first)),
        1..10 => format!("{} oh {}", cardinal(first), cardinal(second)),
        _ => format!("{} {}", cardinal(first), cardinal(second)),
    }
}

/// The ordinal for the words of a cardinal.
pub fn ordinal(words: &str) -> String {
    let (start, last) = words.split_at(words.rfind(' ').map_or(0, |space| space + 1));
    let row = NUMBER_WORDS.iter().find(|(cardinal, ..)| *cardinal == last);
    format!("{start}{}", row.map_or(last, |(_, ordinal, _)| ordinal))
}

/// The plural for the words of a cardinal: "nineteen sixties".
pub fn plural(words: &str) -> String {
    match words.strip_suffix('y') {
        Some(stem) => format!("{stem}ies"),
        None if words.ends_with('x') => format!("{words}es"),
        None => format!("{words}s"),
    }
}

/// The name of a thousand or more that a text starts with, and the rest.
pub fn scale(text: &str) -> Option<(&'static str, &str)> {
    let mut scales = NUMBER_WORDS.iter().filter(|&&(_, _, value)| value >= 1000);
    scales.find_map(|&(name, ..)| Some((name, after_word(text, name)?)))
}
