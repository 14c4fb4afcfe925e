//! Removes differences in writing that are not errors of recognition.
//!
//! ```
//! use otolith_text::normalize::Normalizer;
//!
//! assert_eq!(Normalizer::Basic.apply("Hello, World!"), "hello world");
//! assert_eq!(Normalizer::English.apply("Mr. Lee's got twenty-five"), "mister lee has got 25");
//! ```

pub(crate) mod english;
pub(crate) mod numbers;
mod spelling;

use unicode_normalization::UnicodeNormalization;
use unicode_properties::{GeneralCategoryGroup, UnicodeGeneralCategory};

/// How much of the writing to set aside.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Normalizer {
    /// Words stay as written.
    None,
    /// For any language: lower case, and no punctuation or symbols. Accents and vowel signs stay, and each
    /// Chinese or Japanese character is a word.
    #[default]
    Basic,
    /// One form for English numbers, contractions, titles and spellings. Fillers, accents and bracketed
    /// notes are dropped.
    English,
}

impl Normalizer {
    /// Every normaliser, from the mildest.
    pub const ALL: [Self; 3] = [Self::None, Self::Basic, Self::English];

    /// The name that options and reports use.
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Basic => "basic",
            Self::English => "english",
        }
    }

    /// The normalised words, with one space between them.
    pub fn apply(self, text: &str) -> String {
        match self {
            Self::None => single_spaced(text),
            Self::Basic => single_spaced(&basic(text)),
            Self::English => english::words(text).join(" "),
        }
    }
}

fn single_spaced(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn basic(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    for c in text.nfkc().collect::<String>().to_lowercase().chars() {
        match c.general_category_group() {
            GeneralCategoryGroup::Punctuation | GeneralCategoryGroup::Symbol => plain.push(' '),
            // The invisible space that may part the words of Thai, Khmer and Burmese.
            _ if c == '\u{200B}' => plain.push(' '),
            _ if is_kana_or_han(c) => plain.extend([' ', c, ' ']),
            _ => plain.push(c),
        }
    }
    plain
}

fn is_kana_or_han(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{20000}'..='\u{3ffff}')
}
