//! Pronouncing lexicons, in the forms of CMUdict, Sphinx and Kaldi.
//!
//! ```
//! use otolith_text::pronunciation::Lexicon;
//!
//! let lexicon = Lexicon::parse("READ  R EH1 D\nREAD(1)  R IY1 D\n")?;
//! assert_eq!(lexicon.phones(), ["D", "EH1", "IY1", "R"]);
//! assert_eq!(lexicon.pronunciations("Read")[1].phones, [3, 2, 0]);
//! # Ok::<(), otolith_text::pronunciation::LexiconError>(())
//! ```

mod rows;

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

pub use rows::LexiconError;

/// One way to say a word.
#[derive(Clone, Debug, PartialEq)]
pub struct Pronunciation {
    /// Indices into [`Lexicon::phones`]; at least one.
    pub phones: Vec<u32>,
    /// Above 0 and at most 1, which it is where the file gives none. Those of a word need not add up to 1.
    pub probability: f32,
}

/// The words of a text that a lexicon lacks.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Missing {
    /// Each in lower case with its count, from the most frequent.
    pub words: Vec<(String, usize)>,
    /// How many words the text has, known or not.
    pub total: usize,
}

impl Missing {
    /// How many of the text's words are missing, repeats included.
    pub fn count(&self) -> usize {
        self.words.iter().map(|(_, count)| count).sum()
    }

    /// Their share of the text, from 0 to 1.
    pub fn rate(&self) -> f64 {
        self.count() as f64 / self.total.max(1) as f64
    }
}

/// Words and their phones. Words match in any letter case and Unicode normal form; phones match exactly.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lexicon {
    /// Each word as first spelled.
    entries: Vec<(Box<str>, Vec<Pronunciation>)>,
    /// The place in `entries` of each [folded](fold) word.
    places: HashMap<Box<str>, usize>,
    phones: Vec<String>,
}

impl Lexicon {
    /// Reads rows of a word, an optional probability and phones. A word's variants repeat it, plainly or as
    /// `word(2)`.
    ///
    /// # Errors
    ///
    /// If a row has no phones or an impossible probability, or if there are no rows.
    pub fn parse(text: &str) -> Result<Self, LexiconError> {
        let mut builder = Builder::default();
        for row in rows::read(text) {
            let row = row?;
            builder.add(row.word, row.phones(), row.probability);
        }
        Some(builder.finish()).filter(|lexicon| !lexicon.entries.is_empty()).ok_or(LexiconError::Empty)
    }

    /// Spells each word with its lower-case letters and digits as phones. A mark such as `<unk>` or `[noise]`
    /// is one phone. Words that are all punctuation, or that a file would take for comments, are left out.
    pub fn from_letters(words: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut builder = Builder::default();
        for words in words {
            for word in words.as_ref().split_whitespace().filter(|word| !rows::opens_comment(word)) {
                let folded = fold(word);
                let letters = letters(&folded);
                if !letters.is_empty() {
                    builder.add(word, letters, 1.0);
                }
            }
        }
        builder.finish()
    }

    /// The ways to say a word, in the file's order and without repeats. A word that is missing has none.
    pub fn pronunciations(&self, word: &str) -> &[Pronunciation] {
        self.places.get(&*fold(word)).map_or(&[], |&place| &self.entries[place].1)
    }

    /// Every phone, sorted, so that their numbers do not depend on the order of the rows.
    pub fn phones(&self) -> &[String] {
        &self.phones
    }

    /// Every word once, as first spelled, in the file's order.
    pub fn words(&self) -> impl ExactSizeIterator<Item = &str> {
        self.entries.iter().map(|(word, _)| &**word)
    }

    /// Those of the words of a text that have no pronunciation.
    pub fn missing(&self, words: impl IntoIterator<Item = impl AsRef<str>>) -> Missing {
        let (mut counts, mut total) = (BTreeMap::new(), 0);
        for word in words {
            total += 1;
            if self.pronunciations(word.as_ref()).is_empty() {
                *counts.entry(fold(word.as_ref()).into_owned()).or_insert(0) += 1;
            }
        }
        let mut words = Vec::from_iter(counts);
        words.sort_by_key(|&(_, count)| Reverse(count));
        Missing { words, total }
    }

    /// Kaldi's `lexiconp.txt`, which [`Self::parse`] reads back as an equal lexicon.
    pub fn to_text(&self) -> String {
        let mut text = String::new();
        for (word, pronunciations) in &self.entries {
            for Pronunciation { phones, probability } in pronunciations {
                let phones: Vec<_> = phones.iter().map(|&phone| &*self.phones[phone as usize]).collect();
                text += &rows::write(word, *probability, &phones);
            }
        }
        text
    }
}

/// A lexicon whose phones are still numbered as they came.
#[derive(Default)]
struct Builder {
    lexicon: Lexicon,
    phones: HashMap<String, u32>,
}

impl Builder {
    fn add<'a>(&mut self, word: &str, phones: impl IntoIterator<Item = &'a str>, probability: f32) {
        let phones: Vec<_> = phones.into_iter().map(|phone| self.number(phone)).collect();
        let Lexicon { entries, places, .. } = &mut self.lexicon;
        let place = *places.entry(fold(word).into()).or_insert_with(|| {
            entries.push((word.into(), Vec::with_capacity(1)));
            entries.len() - 1
        });
        let known = &mut entries[place].1;
        match known.iter_mut().find(|other| other.phones == phones) {
            Some(same) => same.probability = same.probability.max(probability),
            None => known.push(Pronunciation { phones, probability }),
        }
    }

    fn number(&mut self, phone: &str) -> u32 {
        self.phones.get(phone).copied().unwrap_or_else(|| {
            let next = self.phones.len() as u32;
            *self.phones.entry(phone.into()).or_insert(next)
        })
    }

    fn finish(self) -> Lexicon {
        let Self { mut lexicon, phones } = self;
        let mut ranks = vec![0; phones.len()];
        for (rank, (phone, number)) in (0..).zip(BTreeMap::from_iter(phones)) {
            ranks[number as usize] = rank;
            lexicon.phones.push(phone);
        }
        for pronunciation in lexicon.entries.iter_mut().flat_map(|(_, pronunciations)| pronunciations) {
            pronunciation.phones.iter_mut().for_each(|phone| *phone = ranks[*phone as usize]);
        }
        lexicon
    }
}

/// The one form of all ways to write a word: composed, in lower case, and with straight apostrophes.
fn fold(word: &str) -> Cow<'_, str> {
    if word.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) {
        word.into()
    } else if word.is_ascii() {
        word.to_ascii_lowercase().into()
    } else {
        word.nfkc().collect::<String>().to_lowercase().replace('’', "'").nfc().collect()
    }
}

fn letters(word: &str) -> Vec<&str> {
    if word.starts_with(['<', '[']) && word.ends_with(['>', ']']) && !word.contains(' ') {
        return vec![word];
    }
    word.matches(|c: char| c.is_alphanumeric() || is_combining_mark(c)).collect()
}
