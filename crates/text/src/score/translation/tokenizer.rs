//! Where BLEU's words begin and end. Scores compare only if this is sacreBLEU's to the letter, oddities included.

use crate::{is_unspaced, language};

/// A way to part text into words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tokenizer {
    /// `13a`, after NIST's `mteval-v13a`: ASCII punctuation stands alone, except inside words and numbers.
    Mteval,
    /// `zh`: so does each Chinese character.
    Chinese,
    /// `char`: every character does.
    Char,
    /// `none`: only spaces part words.
    None,
}

impl Tokenizer {
    /// Every tokenizer.
    pub const ALL: [Self; 4] = [Self::Mteval, Self::Chinese, Self::Char, Self::None];

    /// sacreBLEU's name for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Mteval => "13a",
            Self::Chinese => "zh",
            Self::Char => "char",
            Self::None => "none",
        }
    }

    /// The one for these references, whose language may be known: `13a`, unless they are Chinese or most of
    /// their letters are of another script without spaces.
    pub fn suiting<'a>(code: Option<&str>, references: impl IntoIterator<Item = &'a str>) -> Self {
        if code.is_some_and(|code| language::matches(code, "zh")) {
            return Self::Chinese;
        }
        let (mut letters, mut unspaced, mut chinese) = (0_usize, 0_usize, 0_usize);
        for letter in references.into_iter().flat_map(str::chars).filter(|c| c.is_alphabetic()) {
            letters += 1;
            if is_unspaced(letter) {
                unspaced += 1;
                chinese += usize::from(is_chinese(letter));
            }
        }
        match (2 * unspaced > letters, 10 * chinese > 9 * unspaced) {
            (false, _) => Self::Mteval,
            (true, true) => Self::Chinese,
            (true, false) => Self::Char,
        }
    }

    /// `text` with spaces between its words.
    pub(super) fn part(self, text: &str) -> String {
        let text = text.trim_end_matches(is_space);
        match self {
            Self::Mteval => {
                let markup = [
                    ("<skipped>", ""),
                    ("-\n", ""),
                    ("&quot;", "\""),
                    ("&amp;", "&"),
                    ("&lt;", "<"),
                    ("&gt;", ">"),
                ];
                let plain = markup.into_iter().fold(format!(" {text} "), |text, (written, meant)| {
                    if text.contains(written) { text.replace(written, meant) } else { text }
                });
                part_punctuation(&plain)
            }
            Self::Chinese => part_punctuation(&isolate(text.trim_start_matches(is_space), is_chinese)),
            Self::Char => isolate(text, |_| true),
            Self::None => text.into(),
        }
    }
}

/// Python's whitespace, which includes ASCII's four separators.
pub fn is_space(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{1c}'..='\u{1f}')
}

fn part_punctuation(text: &str) -> String {
    let is_stop = |c| matches!(c, '.' | ',');
    let text = isolate(text, |c| c.is_ascii_punctuation() && !matches!(c, '.' | ',' | '-' | '\''));
    let text = rewrite_pairs(&text, |a, b| (!a.is_ascii_digit() && is_stop(b)).then_some([a, ' ', b, ' ']));
    let text = rewrite_pairs(&text, |a, b| (is_stop(a) && !b.is_ascii_digit()).then_some([' ', a, ' ', b]));
    rewrite_pairs(&text, |a, b| (a.is_ascii_digit() && b == '-').then_some([a, ' ', b, ' ']))
}

fn isolate(text: &str, stands_alone: impl Fn(char) -> bool) -> String {
    let mut spaced = String::with_capacity(2 * text.len());
    text.chars().for_each(|c| if stands_alone(c) { spaced.extend([' ', c, ' ']) } else { spaced.push(c) });
    spaced
}

/// From the left and without overlap, as a regular expression would.
fn rewrite_pairs(text: &str, rewrite: impl Fn(char, char) -> Option<[char; 4]>) -> String {
    let (mut spaced, mut rest) = (String::with_capacity(2 * text.len()), text.chars().peekable());
    while let Some(first) = rest.next() {
        match rest.next_if_map(|second| rewrite(first, second).ok_or(second)) {
            Some(pair) => spaced.extend(pair),
            None => spaced.push(first),
        }
    }
    spaced
}

/// sacreBLEU means its first range for the Han beyond U+20000, but takes in general punctuation instead.
fn is_chinese(c: char) -> bool {
    matches!(c,
        '\u{2001}'..='\u{2A6D}'
        | '\u{2E80}'..='\u{2FDF}' | '\u{2FF0}'..='\u{303F}' | '\u{3100}'..='\u{312F}' | '\u{31A0}'..='\u{31EF}'
        | '\u{3200}'..='\u{4DB5}' | '\u{4E00}'..='\u{9FBB}'
        | '\u{F900}'..='\u{FA2D}' | '\u{FA30}'..='\u{FA6A}' | '\u{FA70}'..='\u{FAD9}'
        | '\u{FE10}'..='\u{FE1F}' | '\u{FE30}'..='\u{FE4F}' | '\u{FF00}'..='\u{FFEF}'
    )
}
