//! Adds tokens to a tokenizer: for characters that it lacks, and for languages.

use std::collections::BTreeSet;

use super::listing::Listing;
use super::{Tokenizer, Unit};
use crate::{is_unspaced, language};

impl Tokenizer {
    /// The characters of some texts that it cannot write.
    pub fn lacking(&self, texts: &[&str]) -> BTreeSet<char> {
        let words = self.unknown_words(texts);
        let characters = words.iter().flat_map(|word| word.chars());
        characters.filter(|character| self.trie.get(&[*character]).is_none()).collect()
    }

    /// The same with a token for each character that it [lacks](Self::lacking). Whatever it could write, it
    /// writes as before, and only the end token has a new id. Whole words are left as they are.
    pub fn with_characters_of(&self, texts: &[&str]) -> Self {
        if self.unit() == Unit::Word {
            return self.clone();
        }
        let lacking = self.lacking(texts);
        let mut tokens: BTreeSet<_> = lacking.iter().map(char::to_string).collect();
        if self.unit() == Unit::MarkedChar {
            let firsts = self.unknown_words(texts).into_iter().filter_map(|word| word.chars().next());
            let marked = firsts.filter(|first| lacking.contains(first) && !is_unspaced(*first));
            tokens.extend(marked.map(|first| format!(" {first}")));
        }
        self.with(self.listing.clone(), tokens)
    }

    /// The same with a [token](language::token) for each of these languages.
    pub fn with_languages(&self, codes: &[impl AsRef<str>]) -> Self {
        let mut listing = self.listing.clone();
        let tokens: BTreeSet<_> = codes.iter().map(|code| language::token(code.as_ref())).collect();
        listing
            .languages
            .extend(tokens.iter().filter(|token| !self.listing.languages.contains(token)).cloned());
        self.with(listing, tokens)
    }

    /// For each of its tokens, the id of the same token in another tokenizer, if that has it.
    pub fn ids_in(&self, other: &Self) -> Vec<Option<u32>> {
        let id_of = |id: u32| match id {
            Self::BLANK | Self::UNKNOWN => Some(id),
            _ if id == self.end() => Some(other.end()),
            _ => other.id_of(&self.listing.tokens[id as usize]),
        };
        (0..=self.end()).map(id_of).collect()
    }

    fn unknown_words(&self, texts: &[&str]) -> Vec<String> {
        let words: BTreeSet<_> = texts.iter().flat_map(|text| text.split_whitespace()).collect();
        let unknown = words.into_iter().filter(|word| self.encode(word).contains(&Self::UNKNOWN));
        unknown.map(|word| self.composed(word)).collect()
    }

    /// Puts the tokens that are new before the end token, with the lowest score of any.
    fn with(&self, mut listing: Listing, tokens: BTreeSet<String>) -> Self {
        let (end, lowest) = (self.end() as usize, listing.scores.iter().copied().reduce(f32::min));
        for token in tokens.into_iter().rev().filter(|token| self.id_of(token).is_none()) {
            listing.tokens.insert(end, token);
            lowest.into_iter().for_each(|score| listing.scores.insert(end, score));
        }
        listing.try_into().expect("the new tokens are distinct, and not empty")
    }
}
