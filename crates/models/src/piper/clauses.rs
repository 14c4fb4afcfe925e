//! Prepares a sentence for espeak-ng, which drops punctuation, obeys markup and cuts long words short.

use itertools::Itertools;
use otolith_text::spoken::spell_out;
use unicode_normalization::UnicodeNormalization;

/// espeak-ng reads 1,000 bytes of a line at a time, even if that ends inside a character.
const LINE_BYTES: usize = 400;
/// It keeps about 200 phonemes of a word.
const WORD_BYTES: usize = 72;
/// A longer number is read a digit at a time.
const NUMBER_DIGITS: usize = 15;
/// Those of Arabic, Persian, Devanagari, Bengali and Thai, whose digits most languages skip.
const ZEROS: [char; 5] = ['٠', '۰', '०', '০', '๐'];
const CLOSERS: &str = "\"'’”»)";

/// Words that are spoken without a pause.
#[derive(Debug, PartialEq)]
pub(super) struct Clause {
    /// One line or more, with no markup.
    pub text: String,
    /// The punctuation that Piper's voices know for the mark that ends it.
    pub mark: Option<char>,
}

pub(super) fn split(sentence: &str, is_english: bool) -> Vec<Clause> {
    let written = in_plain_letters(sentence);
    // espeak-ng would say "dollar three point five zero" and "Henry Roman eight".
    let said = if is_english { spell_out(&written) } else { written.clone() };
    let plain = without_markup(&if is_shouted(&written) { said.to_lowercase() } else { said });
    let (mut clauses, mut text, mut line_start) = (Vec::new(), String::new(), 0);
    let mut words = plain.split_whitespace().peekable();
    while let Some(word) = words.next() {
        for part in parts(word) {
            if text.len() - line_start > LINE_BYTES {
                text.push('\n');
                line_start = text.len();
            }
            text.extend([part, " "]);
        }
        let is_last = words.peek().is_none();
        let mark = mark(word, is_last);
        if mark.is_some() || is_last {
            clauses.push(Clause { text: std::mem::take(&mut text).trim_end().into(), mark });
            line_start = 0;
        }
    }
    clauses
}

/// Circled, wide and mathematical letters and digits are skipped, or read as their code points. An
/// accent counts only if it is one character with its letter.
fn in_plain_letters(sentence: &str) -> String {
    let mut plain = String::new();
    for character in sentence.nfc() {
        let digit = |zero| char::from_digit(u32::from(character).checked_sub(u32::from(zero))?, 10);
        match ZEROS.into_iter().find_map(digit) {
            Some(digit) => plain.push(digit),
            None if character >= 'Ⅰ' && character.is_alphanumeric() => plain.extend(character.nfkc()),
            None => plain.push(character),
        }
    }
    plain
}

/// espeak-ng spells out IT and US, which is right only if the words around them are not in capitals too.
fn is_shouted(sentence: &str) -> bool {
    let words = sentence.split_whitespace().filter(|word| word.contains(char::is_uppercase));
    !sentence.contains(char::is_lowercase) && words.count() > 1
}

/// `[[` starts phonemes and control characters start commands. Marks that need no space after them get one.
fn without_markup(sentence: &str) -> String {
    let mut plain = String::new();
    for character in sentence.replace("--", "—").chars() {
        match character {
            '[' => plain.push('('),
            ']' => plain.push(')'),
            '—' | '…' | '，' | '、' | '；' | '：' | '。' | '？' | '！' => {
                plain.extend([character, ' '])
            }
            _ if character.is_control() => plain.push(' '),
            _ => plain.push(character),
        }
    }
    plain
}

fn parts(word: &str) -> Vec<&str> {
    let runs = word.split(|character: char| !character.is_ascii_digit());
    let is_long_number = runs.map(str::len).any(|digits| digits > NUMBER_DIGITS);
    let mut starts = vec![0];
    for ((_, before), (at, next)) in word.char_indices().tuple_windows() {
        let is_full = at - starts[starts.len() - 1] >= WORD_BYTES;
        if is_full || (is_long_number && before.is_ascii_digit() && next.is_ascii_digit()) {
            starts.push(at);
        }
    }
    starts.into_iter().chain([word.len()]).tuple_windows().map(|(start, end)| &word[start..end]).collect()
}

/// A full stop inside a sentence belongs to an abbreviation.
fn mark(word: &str, is_last: bool) -> Option<char> {
    let word = word.trim_end_matches(|character| CLOSERS.contains(character));
    match word.chars().next_back()? {
        '.' | '…' if is_last => Some('.'),
        '.' => word.ends_with("..").then_some(','),
        '。' | '।' | '۔' | '։' | '።' => Some('.'),
        '?' | '？' | '؟' => Some('?'),
        '!' | '！' => Some('!'),
        ',' | '，' | '、' | '،' | '…' => Some(','),
        ';' | '；' | '؛' | '—' => Some(';'),
        '–' if word == "–" => Some(';'),
        ':' | '：' => Some(':'),
        _ => None,
    }
}
