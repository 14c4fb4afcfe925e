//! From text to words, and from words to a model's phones.

use std::sync::Arc;

use foldhash::HashMap;
use otolith_text::lm;
use otolith_text::pronunciation::Lexicon;

use crate::{Phone, SILENCE, UNKNOWN};

/// The tree of a decoder grows with the square of this.
const MOST_PHONES: usize = 500;
/// Anything longer is no word.
const LONGEST_WORD: usize = 100;
const MOST_VARIANTS: usize = 64;
/// The number of the first phone that has a name of the lexicon's.
const FIRST_NAMED: Phone = UNKNOWN + 1;

/// One way to say a word.
#[derive(Clone, Debug, PartialEq)]
pub struct Variant {
    /// At least one.
    pub phones: Vec<Phone>,
    /// Its log-probability, less that of the word's likeliest variant.
    pub score: f32,
}

/// A model's phones, and the words that they can say.
#[derive(Clone, Debug)]
pub struct Dictionary {
    names: Vec<String>,
    numbers: HashMap<String, Phone>,
    /// Without one, letters are the phones.
    lexicon: Option<Arc<Lexicon>>,
}

impl Dictionary {
    /// Takes the names of the phones, among which must be all of the lexicon's.
    pub fn new(names: Vec<String>, lexicon: Option<Arc<Lexicon>>) -> Result<Self, String> {
        if !(1..=MOST_PHONES).contains(&names.len()) {
            return Err(format!(
                "there are {} phones, or letters in their place; give a lexicon with 1 to {MOST_PHONES}",
                names.len()
            ));
        }
        let numbers: HashMap<_, _> = names.iter().cloned().zip(FIRST_NAMED..).collect();
        match lexicon.iter().flat_map(|own| own.phones()).find(|name| !numbers.contains_key(*name)) {
            Some(name) => Err(format!("the model has no phone {name:?}; it has {}", names.join(" "))),
            None => Ok(Self { names, numbers, lexicon }),
        }
    }

    /// What [`Self::new`] took.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Likewise.
    pub fn lexicon(&self) -> Option<&Lexicon> {
        self.lexicon.as_deref()
    }

    /// How many phones there are, with [`SILENCE`] and [`UNKNOWN`].
    pub fn phones(&self) -> usize {
        usize::from(FIRST_NAMED) + self.names.len()
    }

    /// The two phones that no lexicon has go by Kaldi's names.
    pub fn name(&self, phone: Phone) -> &str {
        match phone {
            SILENCE => "sil",
            UNKNOWN => "spn",
            _ => &self.names[usize::from(phone - FIRST_NAMED)],
        }
    }

    /// A number for each phone, which those share that differ only in a digit for stress or tone.
    pub fn families(&self) -> Vec<u32> {
        let mut stems = HashMap::default();
        let named = self.names.iter().map(|name| {
            let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
            let next = u32::from(FIRST_NAMED) + stems.len() as u32;
            *stems.entry(if stem.is_empty() { name } else { stem }).or_insert(next)
        });
        (0..FIRST_NAMED.into()).chain(named).collect()
    }

    /// The ways to say a word. There are none if it is unknown.
    pub fn variants(&self, word: &str) -> Vec<Variant> {
        let spelt;
        let lexicon = match &self.lexicon {
            Some(lexicon) => lexicon,
            None => {
                spelt = Lexicon::from_letters([word]);
                &spelt
            }
        };
        let all = lexicon.pronunciations(word);
        let likeliest = all.iter().map(|own| own.probability).fold(0.0, f32::max);
        let variants = all.iter().filter(|own| own.phones.len() <= LONGEST_WORD).filter_map(|own| {
            let phones =
                own.phones.iter().map(|at| self.numbers.get(&lexicon.phones()[*at as usize]).copied());
            Some(Variant {
                phones: phones.collect::<Option<_>>()?,
                score: (own.probability / likeliest).ln(),
            })
        });
        variants.take(MOST_VARIANTS).collect()
    }

    /// The words of a text. One that the lexicon lacks as it stands loses the punctuation around it, and is then
    /// split at any dashes. Marks such as `<unk>` and `[noise]` stay whole.
    pub fn words<'a>(&self, text: &'a str) -> Vec<&'a str> {
        let is_listed = |word: &str| self.lexicon().is_some_and(|own| !own.pronunciations(word).is_empty());
        let mut words = Vec::new();
        for word in lm::words(text) {
            // An abbreviation keeps its full stop before a comma.
            let shortened = word.trim_matches(|c| is_punctuation(c) && !".'’".contains(c));
            if word.starts_with(['<', '[']) && word.ends_with(['>', ']']) {
                words.push(word);
            } else if let Some(listed) = [word, shortened, bare(word)].into_iter().find(|own| is_listed(own))
            {
                words.push(listed);
            } else {
                words.extend(word.split(['-', '–', '—']).map(bare).filter(|part| !part.is_empty()));
            }
        }
        words
    }

    /// The variants of each of the [words](Self::words) of a text.
    pub fn script(&self, text: &str) -> Vec<Vec<Variant>> {
        self.words(text).into_iter().map(|word| self.variants(word)).collect()
    }
}

/// The marks that follow a letter in many scripts are not punctuation.
fn is_punctuation(c: char) -> bool {
    c.is_ascii_punctuation() || "¡¿«»‹›‘’‚“”„…।॥。、，！？：；・（）《》〈〉「」『』【】،؛؟۔".contains(c)
}

/// A word without the punctuation around it.
fn bare(word: &str) -> &str {
    word.trim_matches(is_punctuation)
}
