//! What a model can write, as its vocabulary shows it, and transcripts brought into line with that.

use std::collections::HashSet;

use otolith_text::normalize::Normalizer;
use otolith_text::vocabulary::Vocabulary;
use unicode_properties::{GeneralCategoryGroup, UnicodeGeneralCategory};

use super::restyle::{Casing, Lacks, is_punctuated, restyle};

/// Unicode has these as punctuation, but they stand for words.
const SPOKEN: &str = "#%&*@§‰";
/// And these as symbols, though nobody says them. Hindi is often typed with a bar for its full stop.
const UNSPOKEN: &str = "|♪♫";
/// A text in capitals with more letters than this is not an acronym.
const LONGEST_ACRONYM: usize = 7;
const APOSTROPHES: &str = "’ʼ‘`´";

pub(crate) struct Script {
    characters: HashSet<char>,
    /// The tokens of one byte.
    bytes: HashSet<u8>,
    has_capitals: bool,
    has_small_letters: bool,
    /// Whether most of the corpus is in capitals, and whether most of it starts with a small letter.
    corpus_shouts: bool,
    corpus_starts_small: bool,
    casing: Casing,
}

impl Script {
    pub fn new<'a>(vocabulary: &Vocabulary, corpus: impl Iterator<Item = &'a str> + Clone) -> Self {
        let spelling = vocabulary.spelling();
        let share = |holds: fn(&str) -> bool| {
            corpus.clone().filter(|text| holds(text)).count() as f64 / corpus.clone().count() as f64
        };
        Self {
            corpus_shouts: share(is_in_capitals) > 0.5,
            corpus_starts_small: share(starts_small) > 0.5,
            casing: if share(|text| text.contains(['İ', 'ı'])) > 0.25 {
                Casing::Turkic
            } else {
                Casing::Usual
            },
            characters: spelling.chars().collect(),
            bytes: vocabulary
                .pieces()
                .iter()
                .filter(|piece| piece.len() == 1)
                .map(|piece| piece[0])
                .collect(),
            has_capitals: spelling.contains(char::is_uppercase),
            has_small_letters: spelling.contains(char::is_lowercase),
        }
    }

    /// Whether a token holds this character, or tokens are its bytes.
    pub fn has(&self, character: char) -> bool {
        character.is_whitespace()
            || self.characters.contains(&character)
            || character.to_string().bytes().all(|byte| self.bytes.contains(&byte))
    }

    /// What the model writes and a transcript lacks.
    pub(super) fn lacks(&self, text: &str) -> Lacks {
        Lacks {
            case: self.has_capitals
                && self.has_small_letters
                && (self.shouts(text) || self.corpus_starts_small || starts_small(text)),
            punctuation: ['.', '。'].into_iter().any(|stop| self.has(stop)) && !is_punctuated(text),
        }
    }

    /// A transcript as the model would write it, if it had `heard` every word.
    pub fn write(&self, said: &str, heard: &str) -> String {
        let lacks = self.lacks(said);
        let said = if lacks.case && self.shouts(said) { self.casing.lower(said) } else { said.into() };
        self.conform(&restyle(&said, heard, lacks, self.casing))
    }

    /// Whether a text's capitals say nothing, as they do in `OK`.
    fn shouts(&self, text: &str) -> bool {
        is_in_capitals(text)
            && (self.corpus_shouts || text.matches(char::is_uppercase).count() > LONGEST_ACRONYM)
    }

    /// A text in the model's one case, if it has only one, and without the punctuation that it cannot write.
    pub fn conform(&self, text: &str) -> String {
        let text: Vec<_> = match (self.has_capitals, self.has_small_letters) {
            (true, false) => self.casing.upper(text).chars().collect(),
            (false, true) => self.casing.lower(text).chars().collect(),
            _ => text.chars().collect(),
        };
        let kept = text.iter().enumerate().filter_map(|(place, &character)| {
            let sides = [place.checked_sub(1), Some(place + 1)].map(|side| text.get(side?).copied());
            let [is_inside, is_in_number] = [char::is_alphanumeric, char::is_numeric]
                .map(|is| sides.iter().all(|side| side.is_some_and(is)));
            match character {
                _ if APOSTROPHES.contains(character) && is_inside && self.has('\'') => Some('\''),
                _ if self.has(character) || is_in_number || !is_silent(character) => Some(character),
                // It may be all that parts two words.
                _ => sides[1].is_some_and(char::is_alphanumeric).then_some(' '),
            }
        });
        Normalizer::None.apply(&kept.collect::<String>())
    }
}

/// Most of its letters are capitals, and none is small.
fn is_in_capitals(text: &str) -> bool {
    let count = |is: fn(char) -> bool| text.matches(is).count();
    count(char::is_lowercase) == 0 && 2 * count(char::is_uppercase) > count(char::is_alphabetic)
}

fn starts_small(text: &str) -> bool {
    text.chars().find(|own| own.is_alphanumeric()).is_some_and(char::is_lowercase)
}

fn is_silent(character: char) -> bool {
    APOSTROPHES.contains(character)
        || UNSPOKEN.contains(character)
        || character.general_category_group() == GeneralCategoryGroup::Punctuation
            && !SPOKEN.contains(character)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn script(characters: &str, corpus: &[&str]) -> Script {
        let listed: std::collections::HashMap<_, _> = characters.chars().map(String::from).zip(0..).collect();
        let vocabulary =
            Vocabulary::from_characters_json(&serde_json::to_vec(&listed).unwrap(), listed.len());
        Script::new(&vocabulary.unwrap(), corpus.iter().copied())
    }

    #[test]
    fn a_text_takes_the_case_and_the_marks_that_the_model_has() {
        let text = "«L’été», dit-il… 5.5% d'eau; привет. |";
        let written = |characters| script(characters, &[text]).write(text, "");
        assert_eq!(written("|AB'"), "L'ÉTÉ DIT IL 5.5% D'EAU ПРИВЕТ");
        assert_eq!(written("|ab"), "l été dit il 5.5% d eau привет");
        assert_eq!(written("|aB.,-'"), "L'été, dit-il 5.5% d'eau привет.");
    }

    #[test]
    fn the_corpus_says_whether_capitals_mean_anything() {
        for (corpus, said, heard, wanted) in [
            ("Go on.", "USB.", "You, us be.", "USB."),
            ("GO ON", "USB", "Us be.", "Usb."),
            ("Go on.", "CALL ME BACK.", "Call me back.", "Call me back."),
            ("go on", "I met bob by USB", "I met Bob by us be.", "I met Bob by USB."),
            ("用GPS去", "我在用GPS。", "我在用鸡。", "我在用GPS。"),
            ("İKİ IŞIK", "İKİ ILIK IŞIK", "İki ılık ışık.", "İki ılık ışık."),
        ] {
            assert_eq!(script("|aB.。", &[corpus]).write(said, heard), wanted);
        }
    }
}
