//! Reads the Roman numerals of headings and names.

use super::numerals::{cardinal, ordinal};
use super::{Reading, first_word, last_word};

const TENS: [&str; 10] = ["", "X", "XX", "XXX", "XL", "L", "LX", "LXX", "LXXX", "XC"];
const ONES: [&str; 10] = ["", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX"];

/// What is counted. After these, a single letter is a number too.
const LABELS: [&str; 8] = ["act", "book", "chapter", "part", "scene", "section", "volume", "war"];
const RULERS: [&str; 16] = [
    "Alexander",
    "Benedict",
    "Catherine",
    "Charles",
    "Edward",
    "Elizabeth",
    "Frederick",
    "George",
    "Henry",
    "James",
    "Leo",
    "Louis",
    "Paul",
    "Philip",
    "Richard",
    "William",
];

pub fn read<'a>(before: &str, text: &'a str) -> Reading<'a> {
    if !text.starts_with(['I', 'V', 'X', 'L']) || before.ends_with(char::is_alphanumeric) {
        return None;
    }
    let (numeral, rest) = first_word(text);
    let value = (1..100).find(|value| numeral.strip_prefix(TENS[value / 10]) == Some(ONES[value % 10]))?;
    let (words, lead) = (cardinal(value as u64), last_word(before).unwrap_or_default());
    let is_in = |list: &[&str]| list.iter().any(|known| known.eq_ignore_ascii_case(lead));
    // As in "the part I liked" and "THE BOOK I'D READ".
    let is_pronoun = numeral == "I"
        && lead != "War"
        && rest.trim_start_matches([' ', '\'', '’']).starts_with(char::is_alphabetic);
    if is_in(&LABELS) && !is_pronoun {
        Some((words, rest))
    } else if numeral.len() == 1 || value >= 20 && !before.is_empty() && !is_in(&RULERS) {
        // "Malcolm X" and "Pixel XL" are letters.
        None
    } else if is_in(&RULERS) {
        Some((format!("the {}", ordinal(&words)), rest))
    } else {
        let is_heading = before.is_empty() && (rest.is_empty() || rest.starts_with('.'));
        (is_heading || lead.starts_with(char::is_uppercase)).then_some((words, rest))
    }
}
