//! English text as a listener would take it.
//!
//! The conventions are those that published English error rates use (Radford et al., 2022), including
//! the rough ones: every `'s` is "is". They apply to both sides, so they need only be consistent.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::{numbers, spelling};

pub fn words(text: &str) -> Vec<String> {
    let plain = without_notes(&without_accents(text));
    let spaced = separate_tokens(&plain);
    let tokens: Vec<&str> = spaced.split_whitespace().collect();

    let mut words = Vec::with_capacity(tokens.len());
    for (index, token) in tokens.iter().enumerate() {
        expand(token, tokens.get(index + 1).copied(), &mut words);
    }
    numbers::to_digits(&words).into_iter().map(spelling::american).collect()
}

/// Lower case, with ligatures and typographic apostrophes in their plain forms.
fn without_accents(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    for c in text.nfkd().flat_map(char::to_lowercase).filter(|&c| !is_combining_mark(c)) {
        match c {
            'æ' => plain.push_str("ae"),
            'œ' => plain.push_str("oe"),
            'ß' => plain.push_str("ss"),
            'ø' => plain.push('o'),
            'ł' => plain.push('l'),
            '’' | 'ʼ' => plain.push('\''),
            _ => plain.push(c),
        }
    }
    plain
}

/// Drops `[noise]`, `<unk>` and `(laughs)`. A bracket that never closes hides nothing.
fn without_notes(text: &str) -> String {
    [('[', ']'), ('<', '>'), ('(', ')')].into_iter().fold(text.to_owned(), |text, (open, close)| {
        let spoken = text.split_inclusive(close).map(|piece| match piece.split_once(open) {
            Some((before, _)) if piece.ends_with(close) => before,
            _ => piece,
        });
        spoken.collect::<Vec<_>>().join(" ")
    })
}

/// Puts spaces around words, numerals and the symbols that belong to numbers, and drops other punctuation.
fn separate_tokens(text: &str) -> String {
    let mut spaced = String::with_capacity(text.len());
    let mut previous = ' ';
    for (at, c) in text.char_indices() {
        let after_digit = previous.is_ascii_digit();
        let before_digit = text[at + c.len_utf8()..].starts_with(|next: char| next.is_ascii_digit());
        match c {
            ',' if after_digit && before_digit => {}
            '.' if before_digit && !previous.is_alphabetic() => spaced.push(c),
            '$' | '£' | '€' | '¢' | '%' => spaced.extend([' ', c, ' ']),
            '0'..='9' if previous.is_alphabetic() => spaced.extend([' ', c]),
            _ if c.is_alphabetic() && after_digit && !starts_with_number_suffix(&text[at..]) => {
                spaced.extend([' ', c]);
            }
            _ if c.is_alphanumeric() || c == '\'' => spaced.push(c),
            _ => spaced.push(' '),
        }
        previous = c;
    }
    spaced
}

fn starts_with_number_suffix(text: &str) -> bool {
    let mut rests = numbers::SUFFIXES.iter().filter_map(|suffix| text.strip_prefix(suffix));
    rests.any(|rest| !rest.starts_with(char::is_alphanumeric))
}

/// Appends the full words for a token that may be abbreviated or contracted.
fn expand<'a>(token: &'a str, next: Option<&str>, words: &mut Vec<&'a str>) {
    let mut push = |word: &'a str| words.extend(full_form(word).unwrap_or(word).split_whitespace());
    let token = token.trim_end_matches('\'');
    if full_form(token).is_some() {
        return push(token);
    }

    let mut parts = token.split('\'').peekable();
    let mut is_ending = false;
    while let Some(part) = parts.next() {
        if is_ending {
            push(contracted_word(part, parts.peek().copied().or(next)).unwrap_or(part));
        } else if parts.peek() == Some(&"t") {
            push(part.strip_suffix('n').unwrap_or(part));
        } else {
            push(part);
        }
        is_ending = true;
    }
}

/// The word that the letters after an apostrophe stand for.
fn contracted_word(ending: &str, next: Option<&str>) -> Option<&'static str> {
    Some(match (ending, next) {
        ("s", Some("been" | "gone" | "got")) => "has",
        ("d", Some("been" | "gone" | "done")) => "had",
        ("s", _) => "is",
        ("d", _) => "would",
        ("t", _) => "not",
        ("m", _) => "am",
        ("re", _) => "are",
        ("ve", _) => "have",
        ("ll", _) => "will",
        _ => return None,
    })
}

/// Fillers, irregular contractions and titles.
fn full_form(word: &str) -> Option<&'static str> {
    Some(match word {
        "uh" | "um" | "hmm" | "mhm" | "mm" | "mmm" => "",

        "ain't" => "aint",
        "can't" => "can not",
        "cause" => "because",
        "coulda" => "could have",
        "dunno" => "do not know",
        "gonna" => "going to",
        "gotta" => "got to",
        "i'ma" | "imma" => "i am going to",
        "kinda" => "kind of",
        "let's" => "let us",
        "ma'am" => "madam",
        "shoulda" => "should have",
        "sorta" => "sort of",
        "wanna" => "want to",
        "won't" => "will not",
        "woulda" => "would have",
        "y'all" => "you all",

        _ => return title(word),
    })
}

/// The title that a lower-case abbreviation stands for.
pub fn title(word: &str) -> Option<&'static str> {
    Some(match word {
        "asst" => "assistant",
        "capt" => "captain",
        "col" => "colonel",
        "dr" => "doctor",
        "esq" => "esquire",
        "gen" => "general",
        "gov" => "governor",
        "hon" => "honorable",
        "jr" => "junior",
        "lt" | "lieut" => "lieutenant",
        "mr" => "mister",
        "mrs" => "missus",
        "pres" => "president",
        "prof" => "professor",
        "rep" => "representative",
        "rev" => "reverend",
        "sen" => "senator",
        "sgt" => "sergeant",
        "sr" => "senior",
        "st" => "saint",
        _ => return None,
    })
}
