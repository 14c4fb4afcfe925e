//! Finds digits, however they are written.

use unicode_normalization::UnicodeNormalization;
use unicode_properties::{GeneralCategory, UnicodeGeneralCategory};

/// Writes `½`, `①` and the digits of other scripts with 0 to 9. Squares and cubes stay.
pub fn to_ascii(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_ascii() || !c.is_numeric() || matches!(c, '²' | '³') {
            plain.push(c);
        } else if is_decimal(c) {
            // Unicode keeps each set of ten together, from its zero.
            let value = ('\0'..c).rev().take_while(|&c| is_decimal(c)).count() % 10;
            plain.push(char::from(b'0' + value as u8));
        } else {
            plain.extend(ends(&plain).then_some(' '));
            plain.extend(c.nfkc().map(|c| if c == '⁄' { '/' } else { c }));
        }
    }
    plain
}

fn is_decimal(c: char) -> bool {
    c.general_category() == GeneralCategory::DecimalNumber
}

pub fn starts(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
}

pub fn ends(text: &str) -> bool {
    text.ends_with(|c: char| c.is_ascii_digit())
}

/// The digits that a text starts with, if any, and the rest.
pub fn split(text: &str) -> Option<(&str, &str)> {
    starts(text).then(|| text.split_at(text.bytes().take_while(u8::is_ascii_digit).count()))
}

/// The runs of digits that a text starts with, as in `9:05:30`, and the rest. Only so many are taken.
pub fn groups(text: &str, separator: char, most: usize) -> Option<(Vec<&str>, &str)> {
    let (first, mut rest) = split(text)?;
    let mut groups = vec![first];
    while groups.len() < most
        && let Some((group, after)) = rest.strip_prefix(separator).and_then(split)
    {
        groups.push(group);
        rest = after;
    }
    Some((groups, rest))
}
