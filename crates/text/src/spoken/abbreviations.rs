//! Reads abbreviations, and tells their dots from those that end sentences.

use super::{Reading, after_space, after_word, digits, first_word, last_word};
use crate::normalize::english::title;

/// Those that are never words, so that they need no dot and no capital.
const PHRASES: [(&str, &str); 8] = [
    ("approx", "approximately"),
    ("dept", "department"),
    ("e.g", "for example"),
    ("etc", "et cetera"),
    ("i.e", "that is"),
    ("inc", "incorporated"),
    ("ltd", "limited"),
    ("vs", "versus"),
];

/// Words that have a capital because a sentence starts, not because they are names.
const OPENERS: [&str; 20] = [
    "a", "and", "at", "but", "he", "his", "her", "i", "in", "it", "on", "she", "that", "the", "then",
    "there", "they", "this", "we", "you",
];

pub fn read<'a>(before: &str, text: &'a str) -> Reading<'a> {
    if !text.starts_with(|c: char| c.is_ascii_alphabetic()) || before.ends_with(char::is_alphanumeric) {
        return None;
    }
    let (words, rest) = phrase(text).or_else(|| of_name(before, text))?;
    Some((in_case_of(&text[..text.len() - rest.len()], words), rest))
}

/// The text after an abbreviation, without its dot unless that also ends a sentence.
pub fn after_dot(text: &str) -> &str {
    let goes_on = |rest: &&str| {
        rest.trim_start_matches(' ').starts_with(|c: char| !c.is_uppercase() && !"\"”\r\n".contains(c))
    };
    text.strip_prefix('.').filter(goes_on).unwrap_or(text)
}

/// The same for one that leads to something, and so ends no sentence.
fn after_inner_dot(text: &str) -> &str {
    text.strip_prefix('.').filter(|rest| !rest.trim_start().is_empty()).unwrap_or(text)
}

fn phrase(text: &str) -> Option<(&'static str, &str)> {
    PHRASES.iter().find_map(|&(short, full)| {
        let rest = after_word(text, short)?;
        let may_end = matches!(short, "dept" | "etc" | "inc" | "ltd");
        Some((full, if may_end { after_dot(rest) } else { after_inner_dot(rest) }))
    })
}

/// What stands before or after a name: titles, kinds of street, and "No." before a number.
fn of_name<'a>(before: &str, text: &'a str) -> Option<(&'static str, &'a str)> {
    let (word, rest) = first_word(text);
    let (short, has_dot) = (word.to_ascii_lowercase(), rest.starts_with('.'));
    let next = after_space(rest.strip_prefix('.').unwrap_or(rest));
    let (has_capital, leads_name) = (word.starts_with(char::is_uppercase), starts_with_name(next));
    let is_place = || has_capital && !leads_name && ends_with_name(before);
    // Without a dot, `DR` and `MS` are more often initials.
    let is_marked = has_dot || (has_capital && word[1..] == short[1..]);
    let leading = |full| Some((full, after_inner_dot(rest)));
    let trailing = |full| Some((full, after_dot(rest)));
    match short.as_str() {
        "st" if is_place() => trailing("street"),
        "dr" if is_marked && is_place() => trailing("drive"),
        "ave" if is_place() => trailing("avenue"),
        "blvd" => trailing("boulevard"),
        "rd" if is_place() => trailing("road"),
        "co" if has_dot && has_capital => trailing("company"),
        "no" if has_dot && has_capital && digits::starts(next) => leading("number"),
        "ms" if is_marked && has_capital && leads_name => leading("miz"),
        "mt" if is_marked && leads_name => leading("mount"),
        "jr" | "sr" | "esq" if is_marked => trailing(title(&short)?),
        "mr" | "mrs" => leading(title(&short)?),
        "capt" | "dr" | "prof" | "sgt" | "st" if is_marked && has_capital => leading(title(&short)?),
        "dr" | "st" if has_dot => leading(title(&short)?),
        // Others, such as "rep" and "gen", are words too.
        _ if has_capital && has_dot && leads_name => leading(title(&short)?),
        _ => None,
    }
}

fn starts_with_name(text: &str) -> bool {
    text.starts_with(char::is_uppercase) && OPENERS.iter().all(|opener| after_word(text, opener).is_none())
}

/// As "Baker " and "5th " do.
fn ends_with_name(text: &str) -> bool {
    last_word(text).is_some_and(|word| starts_with_name(word) || digits::starts(word))
}

fn in_case_of(written: &str, words: &str) -> String {
    let capitals = match (written.starts_with(char::is_uppercase), written.contains(char::is_lowercase)) {
        (false, _) => 0,
        (true, true) => 1,
        (true, false) => words.len(),
    };
    words[..capitals].to_uppercase() + &words[capitals..]
}
