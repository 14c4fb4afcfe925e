//! Gives a bare transcript the casing and punctuation of what a model heard in the same audio.
//!
//! Trained on `HELLO THERE`, a model soon writes nothing else. Trained on its own `Hello there.` with the
//! transcript's words, it learns the words alone. Letters are aligned, and not words, since the two may
//! part their words differently, or not at all.

use std::ops::Range;

use otolith_text::is_unspaced;
use otolith_text::score::{Edit, align};

const STOPS: &str = ".?!…。？！।؟";
const PAUSES: &str = ",;:，、；：،";
const LEADING_MARKS: &str = "¿¡";

/// What a transcript is to be given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Lacks {
    pub case: bool,
    pub punctuation: bool,
}

/// Which small letter goes with which capital.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Casing {
    Usual,
    /// `i` goes with `İ`, and `ı` with `I`.
    Turkic,
}

impl Casing {
    pub fn lower(self, text: &str) -> String {
        if self == Self::Turkic { text.replace('I', "ı") } else { text.into() }
            .replace('İ', "i")
            .to_lowercase()
    }

    pub fn upper(self, text: &str) -> String {
        if self == Self::Turkic { text.replace('i', "İ") } else { text.into() }.to_uppercase()
    }
}

pub(super) fn is_punctuated(text: &str) -> bool {
    let text = Letters::of(text);
    (0..text.places.len()).any(|letter| !text.marks_after(letter).is_empty())
}

/// A text, and where its letters and digits are.
struct Letters {
    text: Vec<char>,
    places: Vec<usize>,
}

impl Letters {
    fn of(text: &str) -> Self {
        let text: Vec<_> = text.chars().collect();
        Self { places: (0..text.len()).filter(|place| text[*place].is_alphanumeric()).collect(), text }
    }

    fn letter(&self, letter: usize) -> char {
        self.text[self.places[letter]]
    }

    fn folded(&self) -> Vec<char> {
        (0..self.places.len()).filter_map(|letter| self.letter(letter).to_lowercase().next()).collect()
    }

    /// What lies between a letter and the one before it. The letter may be one past the last.
    fn before(&self, letter: usize) -> &[char] {
        let start = letter.checked_sub(1).map_or(0, |last| self.places[last] + 1);
        &self.text[start..self.places.get(letter).copied().unwrap_or(self.text.len())]
    }

    fn starts_word(&self, letter: usize) -> bool {
        [0, self.places.len()].contains(&letter)
            || self.before(letter).contains(&' ')
            || is_unspaced(self.letter(letter - 1))
    }

    /// The letters of each word.
    fn words(&self) -> Vec<Range<usize>> {
        let starts: Vec<_> = (0..=self.places.len()).filter(|letter| self.starts_word(*letter)).collect();
        starts.array_windows().map(|[start, end]| *start..*end).collect()
    }

    /// What follows a word's last letter before any space, such as a mark of tone or a closing quote.
    fn tail(&self, letter: usize) -> &[char] {
        self.before(letter + 1).split(|own| *own == ' ').next().unwrap_or_default()
    }

    /// The punctuation that follows a letter, if that ends a word.
    fn marks_after(&self, letter: usize) -> String {
        let marks =
            self.before(letter + 1).iter().filter(|mark| STOPS.contains(**mark) || PAUSES.contains(**mark));
        marks.filter(|_| self.starts_word(letter + 1)).collect()
    }
}

/// The words of `said`, with what they lack taken from `heard`. No capital of theirs is lost.
pub(super) fn restyle(said: &str, heard: &str, lacks: Lacks, casing: Casing) -> String {
    let (said, heard) = (Letters::of(said), Letters::of(heard));
    let (own, other) = (said.folded(), heard.folded());
    // For each letter that was said, the one that was heard in its place.
    let (mut partners, mut next) = (Vec::new(), 0..);
    for edit in align(&own, &other) {
        let partner = if edit == Edit::Deletion { None } else { next.next() };
        partners.extend((edit != Edit::Insertion).then_some(partner));
    }
    let (mut text, mut is_new_sentence) =
        (String::new(), !heard.places.is_empty() && !heard.letter(0).is_lowercase());
    for word in said.words() {
        let (first, last) = (partners[word.start], partners[word.end - 1]);
        // The word's place in what was heard, if it was heard right.
        let same = first.filter(|first| other.get(*first..first + word.len()) == Some(&own[word.clone()]));
        let start = first.filter(|first| heard.starts_word(*first) && other[*first] == own[word.start]);
        // Capitals inside a word of the model's belong to that word alone, unless it is an acronym.
        let same = same.filter(|first| start.is_some() || heard.letter(first - 1).is_uppercase());
        text.extend(
            &said.before(word.start)[if word.start > 0 { said.tail(word.start - 1).len() } else { 0 }..],
        );
        if let Some(start) = start.filter(|_| lacks.punctuation) {
            text.extend(heard.before(start).iter().filter(|mark| LEADING_MARKS.contains(**mark)));
        }
        for (offset, letter) in word.clone().enumerate() {
            text.extend(said.before(letter).iter().filter(|_| offset > 0));
            let model = same.map(|first| first + offset).or(start.filter(|_| offset == 0));
            let is_capital =
                offset == 0 && is_new_sentence || model.is_some_and(|own| heard.letter(own).is_uppercase());
            // A letter whose capital is two letters, as that of ß is, would change the word.
            match casing.upper(&said.letter(letter).to_string()).parse() {
                Ok(capital) if lacks.case && is_capital => text.push(capital),
                _ => text.push(said.letter(letter)),
            }
        }
        let is_last = word.end == own.len();
        let borrowed = last.filter(|_| !is_last).or(other.len().checked_sub(1).filter(|_| is_last));
        let mut marks =
            borrowed.filter(|_| lacks.punctuation).map(|last| heard.marks_after(last)).unwrap_or_default();
        // The stop of "Mr." ends no sentence after "mister".
        let heard_length =
            last.map_or(0, |last| (0..=last).rev().take_while(|own| !heard.starts_word(*own)).count() + 1);
        marks.retain(|mark| is_last || 2 * heard_length > word.len() || mark != '.');
        is_new_sentence = (said.marks_after(word.end - 1) + &marks).contains(|mark| STOPS.contains(mark));
        text.extend(said.tail(word.end - 1));
        text += &marks;
    }
    let written = own.len().checked_sub(1).map_or(0, |last| said.tail(last).len());
    text.extend(&said.before(own.len())[written..]);
    text
}

#[cfg(test)]
mod tests {
    use otolith_text::normalize::Normalizer;

    use super::*;

    const BOTH: Lacks = Lacks { case: true, punctuation: true };

    #[test]
    fn a_bare_transcript_keeps_its_words_and_takes_the_rest() {
        for (said, heard, wanted) in [
            ("HELLO ANNA HOW ARE YOU", "Hello, Ana. How are you?", "Hello, Anna. How are you?"),
            ("i'm in new york it's cold", "I'm in New York. It's cold!", "I'm in New York. It's cold!"),
            ("ERASE I S L F THIRTY EIGHT", "Erase ISLF38.", "Erase I S L F thirty eight."),
            ("MISTER SMITH LEFT", "Mr. Smith laughed.", "Mister Smith left."),
            ("TWENTY TWO", "22", "Twenty two"),
            ("bien qué tal", "Bien, ¿qué tal?", "Bien, ¿qué tal?"),
            ("你好世界", "你好，世界。", "你好，世界。"),
            ("up 5% then", "Up 5%. Then", "Up 5%. Then"),
            ("NOTHING", "", "nothing"),
            ("", "Words.", ""),
        ] {
            assert_eq!(restyle(&said.to_lowercase(), heard, BOTH, Casing::Usual), wanted);
        }
    }

    #[test]
    fn what_a_transcript_has_is_its_own() {
        let only = |case| Lacks { case, punctuation: !case };
        assert_eq!(restyle("yes. no, bob!", "Yes, no Bob.", only(true), Casing::Usual), "Yes. No, Bob!");
        assert_eq!(restyle("Ask iPad bob", "ask iPad, Bob.", only(false), Casing::Usual), "Ask iPad, bob.");
        assert!(is_punctuated("Yes, no") && !is_punctuated("it's 10.5 o'clock"));
    }

    #[test]
    fn no_word_ever_changes() {
        let mut rng = fastrand::Rng::with_seed(1);
        let alphabet: Vec<_> = "aAbBß你好é1  .,?¿'-".chars().collect();
        let mut draw =
            || (0..rng.usize(..14)).map(|_| alphabet[rng.usize(..alphabet.len())]).collect::<String>();
        for _ in 0..5000 {
            let (said, heard) = (draw(), draw());
            let styled = restyle(&said, &heard, BOTH, Casing::Usual);
            assert_eq!(
                Normalizer::Basic.apply(&styled),
                Normalizer::Basic.apply(&said),
                "{said:?} {heard:?}"
            );
        }
    }
}
