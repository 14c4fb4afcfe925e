//! What transcripts hold besides words: notes in brackets, and characters that cannot be seen.

use unicode_properties::{GeneralCategory, UnicodeGeneralCategory};

/// Notes that start so stand for speech that was not written down.
const UNWRITTEN: [&str; 8] = ["unk", "inaud", "unintell", "indist", "foreign", "crosstalk", "spoken", "?"];
/// These two change how a word is spelt in Persian and in the scripts of India.
const JOINERS: [char; 2] = ['\u{200C}', '\u{200D}'];

/// A transcript without its notes, such as `[noise]`, `<beep>` and `{breath}`; or why its words are not known.
pub(crate) fn remove(mut text: &str) -> Result<String, String> {
    let mut kept = String::new();
    while let Some(start) = text.find(['[', '<', '{', '(']) {
        let (before, rest) = text.split_at(start);
        let closing =
            [('[', ']'), ('<', '>'), ('{', '}')].into_iter().find(|(opening, _)| rest.starts_with(*opening));
        let note = rest.find(closing.map_or(')', |(_, closing)| closing)).map(|end| &rest[..=end]);
        let Some(note) = note else {
            (kept, text) = (kept + &text[..=start], &rest[1..]);
            continue;
        };
        // To drop spoken words teaches the model to lose them, and to keep unspoken ones to invent them.
        if closing.is_none() {
            return Err(format!("{note} may or may not be spoken; remove the brackets, or make them square"));
        }
        if UNWRITTEN.iter().any(|word| note[1..].trim().to_lowercase().starts_with(word)) {
            return Err(format!("{note} stands for speech that is not written down"));
        }
        (kept, text) = (kept + before + " ", &rest[note.len()..]);
    }
    let is_seen = |own: &char| own.general_category() != GeneralCategory::Format || JOINERS.contains(own);
    Ok((kept + text).replace('\u{200B}', " ").chars().filter(is_seen).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn notes_are_not_words() {
        assert_eq!(remove("[noise]one<a beep>tw\u{AD}o{breath}[three").unwrap(), " one two [three");
        assert_eq!(remove("a < b[noise]c :(").unwrap(), "a < b c :(");
    }

    #[test]
    fn a_transcript_whose_words_are_in_doubt_is_refused() {
        for (text, reason) in
            [("so <UNK> then", "not written"), ("[Inaudible]", "not written"), ("a (laughs)", "may not")]
        {
            assert!(remove(text).unwrap_err().contains(reason), "{text}");
        }
    }
}
