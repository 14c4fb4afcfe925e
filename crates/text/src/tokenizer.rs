//! Cuts text into the tokens that a model is trained on: characters, words or subwords.
//!
//! ```
//! use otolith_text::tokenizer::{Tokenizer, Unit};
//!
//! let tokenizer = Tokenizer::train(Unit::Bpe, 100, &["ten of clubs", "two of hearts"])?;
//! let ids = tokenizer.encode("of  ten");
//! let pieces: Vec<_> = ids.iter().map(|id| tokenizer.piece(*id)).collect();
//! assert_eq!(pieces, ["▁of", "▁t", "e", "n"]);
//! assert_eq!(tokenizer.decode(&ids), "of ten");
//! # Ok::<(), String>(())
//! ```

mod bpe;
mod espnet;
mod extension;
mod listing;
mod training;
mod trie;
mod unigram;

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use crate::language;
use crate::vocabulary::Vocabulary;
use listing::Listing;
use trie::Trie;

/// What a token is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Unit {
    /// A character. The space is one too.
    Char,
    /// A character, marked if it starts a word, so that no token is spent on the space.
    MarkedChar,
    /// Whatever stands between spaces.
    Word,
    /// A subword, made by merging common pairs.
    Bpe,
    /// A subword, from the most probable way to cut its word.
    Unigram,
}

/// A list of tokens, and the rule that cuts text into them.
///
/// As in ESPnet, token 0 is the blank, token 1 is for what is unknown, and the last both starts and
/// ends a sentence. These control tokens spell nothing, and no text spells them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Listing", into = "Listing")]
pub struct Tokenizer {
    listing: Listing,
    /// The tokens with their spaces made visible.
    shown: Vec<String>,
    trie: Trie,
    symbols: Trie,
    /// The code and the id of each language token.
    languages: Vec<(String, u32)>,
}

impl Tokenizer {
    /// CTC's blank.
    pub const BLANK: u32 = 0;
    /// Stands for text that no token spells.
    pub const UNKNOWN: u32 = 1;

    /// The token that starts and ends a sentence.
    pub fn end(&self) -> u32 {
        self.len() as u32 - 1
    }

    /// The number of tokens, control tokens included.
    #[expect(clippy::len_without_is_empty, reason = "there are always the control tokens")]
    pub fn len(&self) -> usize {
        self.listing.tokens.len()
    }

    /// What its tokens are.
    pub fn unit(&self) -> Unit {
        self.listing.unit
    }

    /// A token for people to read, with `▁` for a space. An id past the last reads as the unknown token.
    pub fn piece(&self, id: u32) -> &str {
        self.shown.get(id as usize).unwrap_or(&self.shown[Self::UNKNOWN as usize])
    }

    /// The code and the id of each of its [language tokens](language).
    pub fn languages(&self) -> &[(String, u32)] {
        &self.languages
    }

    /// [`Self::encode`] for a text with [language tokens](language). One that it lacks is the unknown token.
    pub fn encode_with_languages(&self, text: &str) -> Vec<u32> {
        let runs = language::runs(text).into_iter().flat_map(|run| {
            let token = self.languages.iter().find(|(code, _)| Some(code) == run.language.as_ref());
            let id = run.language.is_some().then(|| token.map_or(Self::UNKNOWN, |(_, id)| *id));
            id.into_iter().chain(self.encode(run.text))
        });
        runs.collect()
    }

    /// The tokens of a text, put in NFC and with single spaces between its words. Case is kept.
    pub fn encode(&self, text: &str) -> Vec<u32> {
        let mut ids = Vec::new();
        for (index, word) in self.composed(text).split_whitespace().enumerate() {
            let spaced: Vec<_> = [' '].into_iter().chain(word.chars()).collect();
            match self.unit() {
                Unit::Char => ids.extend(self.longest_matches(&spaced[usize::from(index == 0)..])),
                Unit::MarkedChar => ids.extend(self.longest_matches(&spaced)),
                Unit::Word => ids.push(self.trie.get(&spaced[1..]).unwrap_or(Self::UNKNOWN)),
                Unit::Bpe | Unit::Unigram => ids.extend(self.subwords(&spaced)),
            }
        }
        ids
    }

    /// The text of some tokens, with single spaces between its words.
    pub fn decode(&self, ids: &[u32]) -> String {
        let text: String = ids.iter().flat_map(|id| self.spelling(*id)).collect();
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// Turns these tokens, placed in time, into words.
    pub fn vocabulary(&self) -> Vocabulary {
        Vocabulary::from_spellings((0..=self.end()).map(|id| self.spelling(id).concat()))
    }

    /// The space that a token implies, if any, and its own text.
    fn spelling(&self, id: u32) -> [&str; 2] {
        if id <= Self::UNKNOWN || id >= self.end() {
            return ["", ""];
        }
        if self.languages.iter().any(|(_, token)| *token == id) {
            return [" ", ""];
        }
        [if self.unit() == Unit::Word { " " } else { "" }, &self.listing.tokens[id as usize]]
    }

    fn composed(&self, text: &str) -> String {
        if self.listing.nfkc { text.nfkc().collect() } else { text.nfc().collect() }
    }

    fn id_of(&self, token: &str) -> Option<u32> {
        self.trie.get(&token.chars().collect::<Vec<_>>())
    }

    fn subwords(&self, mut word: &[char]) -> Vec<u32> {
        let mut ids = Vec::new();
        while let Some((start, (length, symbol))) =
            (0..word.len()).find_map(|start| Some((start, self.symbols.prefixes(&word[start..]).last()?)))
        {
            ids.extend(self.cut(&word[..start]));
            ids.push(symbol);
            word = &word[start + length..];
        }
        ids.extend(self.cut(word));
        // SentencePiece makes one token of a run of unknown characters.
        ids.dedup_by(|next, last| [*last, *next] == [Self::UNKNOWN; 2]);
        ids
    }

    fn cut(&self, text: &[char]) -> Vec<u32> {
        match (self.unit(), &self.listing.scores[..]) {
            (_, []) => self.longest_matches(text),
            (Unit::Bpe, scores) => bpe::encode(&self.trie, scores, text),
            (_, scores) => unigram::encode(&self.trie, scores, text),
        }
    }

    fn longest_matches(&self, mut text: &[char]) -> Vec<u32> {
        let mut ids = Vec::new();
        while !text.is_empty() {
            let (length, id) = self.trie.prefixes(text).last().unwrap_or((1, Self::UNKNOWN));
            ids.push(id);
            text = &text[length..];
        }
        ids
    }
}
