//! What a model can write, as its vocabulary shows it, and transcripts brought into line with that.

use std::collections::HashSet;

use otolith_text::vocabulary::Vocabulary;
use unicode_properties::{GeneralCategoryGroup, UnicodeGeneralCategory};

use super::restyle::{self, Lacks};

/// Unicode has these as punctuation, but they stand for words.
const SPOKEN: &str = "#%&*@§‰";
const APOSTROPHES: &str = "’ʼ‘`´";

pub(super) struct Script {
    characters: HashSet<char>,
    /// The tokens of one byte.
    bytes: HashSet<u8>,
    has_capitals: bool,
    has_small_letters: bool,
}

impl Script {
    pub fn of(vocabulary: &Vocabulary) -> Self {
        let spelling = vocabulary.spelling();
        Self {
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
    pub fn lacks(&self, text: &str) -> Lacks {
        Lacks {
            case: self.has_capitals
                && self.has_small_letters
                && text.contains(char::is_uppercase) != text.contains(char::is_lowercase),
            punctuation: ['.', '。'].into_iter().any(|stop| self.has(stop)) && !restyle::is_punctuated(text),
        }
    }

    /// A text in the model's one case, if it has only one, and without the punctuation that it cannot write.
    pub fn conform(&self, text: &str) -> String {
        let text: Vec<_> = match (self.has_capitals, self.has_small_letters) {
            (true, false) => text.to_uppercase().chars().collect(),
            (false, true) => text.to_lowercase().chars().collect(),
            _ => text.chars().collect(),
        };
        let is_letter = |place: Option<usize>| {
            place.and_then(|place| text.get(place)).is_some_and(|c| c.is_alphanumeric())
        };
        let kept = text.iter().enumerate().filter_map(|(place, &character)| {
            let is_inside = is_letter(place.checked_sub(1)) && is_letter(Some(place + 1));
            match character {
                _ if APOSTROPHES.contains(character) && is_inside && self.has('\'') => Some('\''),
                _ if self.has(character) || !is_silent(character) => Some(character),
                // It may be all that parts two words.
                _ => is_letter(Some(place + 1)).then_some(' '),
            }
        });
        single_spaced(&kept.collect::<String>())
    }
}

fn is_silent(character: char) -> bool {
    APOSTROPHES.contains(character)
        || character.general_category_group() == GeneralCategoryGroup::Punctuation
            && !SPOKEN.contains(character)
}

/// A transcript without its notes in brackets, such as `[noise]` and `<beep>`, which nobody says.
pub(super) fn without_notes(mut text: &str) -> String {
    let mut kept = String::new();
    while let Some(start) = text.find(['[', '<']) {
        let Some(length) = text[start..].find(if text[start..].starts_with('[') { ']' } else { '>' }) else {
            break;
        };
        kept.extend([&text[..start], " "]);
        text = &text[start + length + 1..];
    }
    single_spaced(&(kept + text))
}

pub(super) fn single_spaced(text: &str) -> String {
    otolith_text::normalize::Normalizer::None.apply(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn script(characters: &str) -> Script {
        let listed: std::collections::HashMap<_, _> = characters.chars().map(String::from).zip(0..).collect();
        Script::of(
            &Vocabulary::from_characters_json(&serde_json::to_vec(&listed).unwrap(), listed.len()).unwrap(),
        )
    }

    #[test]
    fn a_text_takes_the_case_and_the_marks_that_the_model_has() {
        let text = "«L’été», dit-il… 5% d'eau; привет.";
        assert_eq!(script("|AB'").conform(text), "L'ÉTÉ DIT IL 5% D'EAU ПРИВЕТ");
        assert_eq!(script("|ab").conform(text), "l été dit il 5% d eau привет");
        assert_eq!(script("|aB.,-'").conform(text), "L'été, dit-il 5% d'eau привет.");
    }

    #[test]
    fn notes_in_brackets_are_not_words() {
        assert_eq!(without_notes("[noise] one <a beep>two [three"), "one two [three");
    }
}
