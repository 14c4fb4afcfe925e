//! Tells the line breaks that end something from those that only wrap a paragraph.

use std::iter;
use std::sync::LazyLock;

use regex_lite::Regex;
use unicode_width::UnicodeWidthChar;

/// Nobody wraps text to lines narrower, or wider, than this.
const WRAP_WIDTHS: std::ops::RangeInclusive<usize> = 30..=130;
const BULLETS: [&str; 5] = ["- ", "* ", "• ", "+ ", "– "];

/// The paragraphs of a text. Each is headings, items and unwrapped passages, with single spaces.
pub(super) fn paragraphs(text: &str) -> impl Iterator<Item = Vec<String>> {
    let lines = text.lines().flat_map(|line| line.split(['\r', '\u{c}', '\u{85}', '\u{2028}', '\u{2029}']));
    let mut lines = lines.map(tidy).peekable();
    iter::from_fn(move || {
        while lines.next_if(|line| !has_words(line)).is_some() {}
        let paragraph: Vec<_> = iter::from_fn(|| lines.next_if(|line| has_words(line))).collect();
        (!paragraph.is_empty()).then(|| passages(&paragraph))
    })
}

/// A rule such as `* * *` or `=====` has none.
fn has_words(line: &str) -> bool {
    line.contains(|character| !" -=*_#~".contains(character))
}

/// Byte order marks, soft hyphens and a terminal's colours are not there to be read.
fn tidy(line: &str) -> String {
    static UNREAD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("\u{feff}|\u{ad}|\x1b\\[[0-9;]*m").expect("it is a constant"));
    let line = UNREAD.replace_all(line, "");
    let words = line.split(|character: char| character.is_whitespace() || character.is_control());
    words.filter(|word| !word.is_empty()).map(without_emphasis).collect::<Vec<_>>().join(" ")
}

/// The stars around `**this**` are not read, but those of `2*3` and `2 * 3` are.
fn without_emphasis(word: &str) -> String {
    let Some((first, last)) = word.find(char::is_alphanumeric).zip(word.rfind(char::is_alphanumeric)) else {
        return word.into();
    };
    let is_read = |(at, character): &(usize, char)| *character != '*' || (first..last).contains(at);
    word.char_indices().filter(is_read).map(|(_, character)| character).collect()
}

/// The words of a line that starts with Markdown's `#` or `##`.
fn heading(line: &str) -> Option<&str> {
    line.strip_prefix('#')?.trim_start_matches('#').strip_prefix(' ')
}

fn passages(lines: &[String]) -> Vec<String> {
    let widest = lines.iter().map(|line| width(line)).max().unwrap_or(0);
    let mut passages: Vec<String> = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        let item = BULLETS.iter().find_map(|bullet| line.strip_prefix(bullet)).or_else(|| heading(line));
        match passages.last_mut() {
            Some(passage) if item.is_none() && wraps(&lines[index - 1], line, widest) => {
                // A word broken at its hyphen goes on, and Chinese and Japanese have no spaces.
                let is_joined =
                    passage.strip_suffix('-').is_some_and(|word| word.ends_with(char::is_alphabetic))
                        || (passage.ends_with(is_unspaced) && line.starts_with(is_unspaced));
                passage.extend([if is_joined { "" } else { " " }, line]);
            }
            _ => passages.push(item.unwrap_or(line).into()),
        }
    }
    passages
}

/// Whether `next` goes on in lower case, or `line` was too full for another word.
fn wraps(line: &str, next: &str, widest: usize) -> bool {
    let word = next.split(|character| character == ' ' || is_unspaced(character)).next().unwrap_or_default();
    let is_full = WRAP_WIDTHS.contains(&widest) && width(line) + width(word) > widest * 3 / 4;
    heading(line).is_none() && (next.starts_with(char::is_lowercase) || is_full)
}

fn width(text: &str) -> usize {
    text.chars().filter_map(UnicodeWidthChar::width).sum()
}

fn is_unspaced(character: char) -> bool {
    matches!(character, '\u{3000}'..='\u{9fff}' | '\u{ff00}'..='\u{ff65}')
}
