//! Cuts text into what a voice speaks in one breath.

use std::iter;

use unicode_segmentation::UnicodeSegmentation;

use super::paragraphs::paragraphs;

/// Abbreviations that a name follows, in the languages with most voices.
const TITLES: &[&str] = &[
    "Mr", "Mrs", "Ms", "Messrs", "Dr", "Prof", "St", "Mt", "Ft", "Rev", "Fr", "Hon", "Gen", "Col", "Capt",
    "Lt", "Maj", "Sgt", "Adm", "Gov", "Sen", "Rep", "Pres", "Sr", "Sra", "Srta", "Dra", "Mme", "Mlle", "Hr",
    "Sig", "Dott", "Ing", "vs", "v", "cf", "viz", "e.g", "i.e", "z.B", "bzw", "vgl",
];
/// Those that a number follows.
const LABELS: &[&str] = &[
    "no", "nr", "vol", "fig", "figs", "eq", "ch", "sec", "art", "p", "pp", "ca", "approx", "jan", "feb",
    "mar", "apr", "aug", "sep", "sept", "oct", "nov", "dec",
];
const CLAUSE_ENDS: &str = ",;:—…、，；：،؛";

/// A sentence, or a part of one that is too long.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sentence {
    /// On one line, with single spaces.
    pub text: String,
    /// What sets it apart from the one before.
    pub pause: Pause,
}

/// The silence before a [`Sentence`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    /// It starts the text, or goes on with a sentence.
    None,
    /// It starts a sentence.
    Sentence,
    /// It starts a paragraph.
    Paragraph,
}

impl Pause {
    /// Its length, beyond the silence that a voice puts around its speech.
    pub fn seconds(self) -> f32 {
        match self {
            Self::None => 0.0,
            Self::Sentence => 0.2,
            Self::Paragraph => 0.6,
        }
    }
}

/// All the words of a text, in sentences of at most `longest` characters.
pub fn sentences(text: &str, longest: usize) -> impl Iterator<Item = Sentence> {
    paragraphs(text).enumerate().flat_map(move |(index, passages)| {
        let mut pause = if index == 0 { Pause::None } else { Pause::Paragraph };
        let mut found = Vec::new();
        for sentence in passages.iter().flat_map(|passage| whole_sentences(passage)) {
            for part in parts(sentence, longest.max(1)) {
                found.push(Sentence { text: part.into(), pause: std::mem::replace(&mut pause, Pause::None) });
            }
            pause = Pause::Sentence;
        }
        found
    })
}

/// Unicode's rules (UAX 29) know decimals, quotes and every script's stops, but no abbreviations.
fn whole_sentences(passage: &str) -> impl Iterator<Item = &str> {
    let bounds = passage.split_sentence_bound_indices().map(|(start, _)| start).skip(1);
    let mut ends = bounds.chain([passage.len()]);
    let mut start = 0;
    iter::from_fn(move || {
        let is_end =
            |&end: &usize| end == passage.len() || !goes_on(passage[start..end].trim_end(), &passage[end..]);
        let end = ends.find(is_end)?;
        Some(passage[std::mem::replace(&mut start, end)..end].trim())
    })
}

fn goes_on(sentence: &str, rest: &str) -> bool {
    let (before, word) = sentence.rsplit_once(' ').unwrap_or(("", sentence));
    let Some(word) =
        word.trim_start_matches(|character: char| !character.is_alphanumeric()).strip_suffix('.')
    else {
        // As in `"Why?" he asked`.
        return rest.starts_with(char::is_lowercase);
    };
    let is_in = |list: &[&str]| list.iter().any(|known| known.eq_ignore_ascii_case(word));
    let is_letter = |part: &str| part.chars().count() == 1 && part.starts_with(char::is_uppercase);
    let is_initial = word != "I" && word.split('.').all(is_letter);
    let numbers_an_item =
        before.is_empty() && word.len() <= 3 && word.bytes().all(|byte| byte.is_ascii_digit());
    // "ms" and "sen" are no titles.
    let is_title = TITLES.contains(&word) || (word.starts_with(char::is_uppercase) && is_in(TITLES));
    is_title || is_initial || numbers_an_item || (is_in(LABELS) && rest.starts_with(char::is_numeric))
}

/// Cuts at the end of a clause, else between words, else anywhere; and leaves no short remainder.
fn parts(mut sentence: &str, longest: usize) -> impl Iterator<Item = &str> {
    iter::from_fn(move || {
        let length = sentence.chars().take(2 * longest).count();
        let offset =
            |characters| sentence.char_indices().nth(characters).map_or(sentence.len(), |(at, _)| at);
        let end = if length <= longest {
            sentence.len()
        } else {
            let [least, half, most] =
                [longest / 4, length.div_ceil(2), longest.min(length - longest / 4)].map(offset);
            let nearest = |is_fit: &dyn Fn(usize) -> bool| {
                let places = (least.max(1)..=most).filter(|at| sentence.is_char_boundary(*at) && is_fit(*at));
                places.min_by_key(|at| at.abs_diff(half))
            };
            let is_space = |at: usize| sentence[at..].starts_with(' ');
            // The comma of 1,000 and the colon of 10:30 end nothing.
            let ends_clause = |at: usize| {
                sentence[..at]
                    .ends_with(|mark: char| CLAUSE_ENDS.contains(mark) && (is_space(at) || !mark.is_ascii()))
            };
            nearest(&ends_clause).or_else(|| nearest(&is_space)).unwrap_or(half)
        };
        let (part, rest) = sentence.split_at(end);
        sentence = rest.trim_start();
        (!part.is_empty()).then(|| part.trim_end())
    })
}
