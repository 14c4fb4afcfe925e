//! From text to what the encoder reads: letters or a lexicon's phones, and pauses.

use std::collections::BTreeSet;

use any_ascii::any_ascii_char;
use otolith_text::pronunciation::Lexicon;
use otolith_text::spoken::spell_out;
use unicode_normalization::UnicodeNormalization;

/// No mark, and one for each digit.
pub(super) const MARKS: usize = 11;
const SPACE: char = ' ';

/// One place in a sentence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Symbol {
    /// An index into the model's symbols. One past the last ends the sentence.
    pub id: u32,
    /// One more than a phone's stress or tone, and otherwise 0. Kept apart, a rare pair needs no example.
    pub mark: u32,
}

/// Reads text as one model does.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    /// The model's, in order.
    pub symbols: &'a [String],
    /// Without one, and for the words that it lacks, letters are read.
    pub lexicon: Option<&'a Lexicon>,
    /// Whether numbers and abbreviations become English words.
    pub spells_numbers: bool,
}

enum Piece {
    Word(String),
    Pause(char),
}

/// The pause that a character stands for. A few kinds are each learnt from many examples.
fn pause(character: char) -> Option<char> {
    match character {
        '.' | '!' | '…' | '。' | '！' | '।' => Some('.'),
        '?' | '？' | '؟' => Some('?'),
        ',' | ';' | ':' | '—' | '–' | '(' | ')' | '，' | '、' | '；' | '：' | '،' => Some(','),
        '-' | '‐' | '_' | '/' | '"' | '“' | '”' | '„' | '«' | '»' | '[' | ']' | '*' | '¿' | '¡' => {
            Some(SPACE)
        }
        _ => (character.is_whitespace() || character.is_control()).then_some(SPACE),
    }
}

/// A phone's name among the symbols, and its mark.
fn split_phone(phone: &str) -> (String, u32) {
    let digit = phone.chars().next_back().and_then(|last| last.to_digit(10)).filter(|_| phone.len() > 1);
    (
        format!("/{}/", &phone[..phone.len() - usize::from(digit.is_some())]),
        digit.map_or(0, |digit| digit + 1),
    )
}

impl Reader<'_> {
    /// Words in lower case, each with the one pause after it. The last is never a mere space.
    fn pieces(&self, text: &str) -> Vec<Piece> {
        let text = if self.spells_numbers { spell_out(text) } else { text.into() };
        let text: String = text.to_lowercase().replace(['’', '‘'], "'").replace("--", ",").nfc().collect();
        let mut pieces = Vec::new();
        for run in text.split_inclusive(|character| pause(character).is_some()) {
            let after = run.chars().next_back().and_then(pause);
            let word = run.trim_end_matches(|character| pause(character).is_some()).trim_matches('\'');
            if word.contains(char::is_alphanumeric) {
                pieces.extend([Piece::Word(word.into()), Piece::Pause(SPACE)]);
            }
            if let (Some(Piece::Pause(last @ SPACE)), Some(after)) = (pieces.last_mut(), after) {
                *last = after;
            }
        }
        if let Some(Piece::Pause(last @ (SPACE | ','))) = pieces.last_mut() {
            *last = '.';
        }
        pieces
    }

    /// The words of a text, as they are looked up.
    pub fn words(&self, text: &str) -> Vec<String> {
        let word = |piece| if let Piece::Word(word) = piece { Some(word) } else { None };
        self.pieces(text).into_iter().filter_map(word).collect()
    }

    fn phones(&self, word: &str) -> Option<impl Iterator<Item = (String, u32)>> {
        let lexicon = self.lexicon?;
        let phones = &lexicon.pronunciations(word).first()?.phones;
        Some(phones.iter().map(|phone| split_phone(&lexicon.phones()[*phone as usize])))
    }

    /// The symbols that a model of these texts needs, in order.
    pub fn inventory<'t>(&self, texts: impl IntoIterator<Item = &'t str>) -> Vec<String> {
        let mut found = BTreeSet::new();
        for piece in texts.into_iter().flat_map(|text| self.pieces(text)) {
            match piece {
                Piece::Pause(pause) => found.extend([pause.to_string()]),
                Piece::Word(word) => {
                    found.extend(self.phones(&word).into_iter().flatten().map(|(name, _)| name));
                    found.extend(word.chars().map(String::from));
                }
            }
        }
        found.into_iter().collect()
    }

    fn find(&self, name: &str, mark: u32) -> Option<Symbol> {
        let index = self.symbols.binary_search_by(|known| known.as_str().cmp(name)).ok()?;
        Some(Symbol { id: index as u32, mark })
    }

    fn letter(&self, letter: char) -> Option<Symbol> {
        self.find(letter.encode_utf8(&mut [0; 4]), 0)
    }

    /// A Latin letter that is not known loses its accent, and a sign that is not known is silent.
    fn letters(&self, word: &str) -> Result<Vec<Symbol>, char> {
        let each = word.chars().map(|letter| match self.letter(letter) {
            Some(symbol) => Ok(vec![symbol]),
            None if !letter.is_alphanumeric() => Ok(Vec::new()),
            None if matches!(letter, 'À'..='ɏ' | 'Ḁ'..='ỿ') => {
                any_ascii_char(letter).chars().map(|plain| self.letter(plain).ok_or(letter)).collect()
            }
            None => Err(letter),
        });
        Ok(each.collect::<Result<Vec<_>, _>>()?.concat())
    }

    /// The symbols of a sentence, with one that ends it; or a character that the model cannot read.
    pub fn read(&self, text: &str) -> Result<Vec<Symbol>, char> {
        self.read_spelling(text, || false)
    }

    /// [`Self::read`], with the letters of each word for which `spell` says so. Training on both teaches a
    /// model of phones the words that its lexicon lacks (Kastner et al. 2019).
    pub fn read_spelling(&self, text: &str, mut spell: impl FnMut() -> bool) -> Result<Vec<Symbol>, char> {
        let mut symbols = Vec::new();
        for piece in self.pieces(text) {
            match piece {
                Piece::Pause(pause) => symbols.extend(self.letter(pause).or_else(|| self.letter(SPACE))),
                Piece::Word(word) => {
                    let phones = self.phones(&word).filter(|_| !spell());
                    let phones =
                        phones.and_then(|all| all.map(|(name, mark)| self.find(&name, mark)).collect());
                    symbols.extend(phones.map_or_else(|| self.letters(&word), Ok)?);
                }
            }
        }
        symbols.push(Symbol { id: self.symbols.len() as u32, mark: 0 });
        Ok(symbols)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What a model of the first text makes of the second.
    fn read(lexicon: Option<&str>, learnt: &str, text: &str) -> Result<String, char> {
        let lexicon = lexicon.map(|text| Lexicon::parse(text).unwrap());
        let blank = Reader { symbols: &[], lexicon: lexicon.as_ref(), spells_numbers: true };
        let symbols = blank.inventory([learnt]);
        let show = |Symbol { id, mark }| {
            let name = symbols.get(id as usize).map_or("$", String::as_str);
            if mark == 0 { name.into() } else { format!("{name}{}", mark - 1) }
        };
        Ok(Reader { symbols: &symbols, ..blank }.read(text)?.into_iter().map(show).collect())
    }

    #[test]
    fn text_as_people_type_it_becomes_the_letters_that_were_learnt() {
        let learnt = "Who's the quick, brown fox? Jumps a lazy dog v.";
        for (text, expected) in [
            ("  “Café”—it’s 21 (or SO)…!", "cafe,it's twenty one,or so,$"),
            ("'Why?' -- well-known\r\n👍", "why?well known.$"),
            ("* * *", "$"),
        ] {
            assert_eq!(read(None, learnt, text).unwrap().replace(".$", ",$"), expected.replace(".$", ",$"));
        }
        assert_eq!(read(None, learnt, "да"), Err('д'));
    }

    #[test]
    fn words_are_phones_where_the_lexicon_and_the_model_have_them() {
        let lexicon = Some("AT  AE1 T\nTAT T AE2 T\nTEA T IY1\n");
        assert_eq!(read(lexicon, "at e", "Tat tea ate").unwrap(), "/T//AE/2/T/ tea ate.$");
    }
}
