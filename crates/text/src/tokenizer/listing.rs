//! A tokenizer as it is stored, and the checks that make one of it.

use serde::{Deserialize, Serialize};

use super::trie::Trie;
use super::{Tokenizer, Unit};
use crate::language;

/// The names of the first, second and last tokens. Only their place makes them control tokens.
pub(super) const CONTROLS: [&str; 3] = ["<blank>", "<unk>", "<sos/eos>"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Listing {
    pub unit: Unit,
    /// By id. A subword that starts a word starts with a real space, so every other character is itself.
    pub tokens: Vec<String>,
    /// By id: BPE's priorities, or unigram's log probabilities. Without them the longest match wins.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scores: Vec<f32>,
    /// Tokens such as `<noise>`, which are taken whole wherever they occur.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub symbols: Vec<String>,
    /// Tokens such as `[DE]`, which name the language of the words after them and spell only a space.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub languages: Vec<String>,
    /// Whether text is put in NFKC rather than NFC, as SentencePiece does by default.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub nfkc: bool,
}

impl Listing {
    pub fn new(unit: Unit, tokens: Vec<String>, scores: Vec<f32>) -> Self {
        Self { unit, tokens, scores, symbols: Vec::new(), languages: Vec::new(), nfkc: false }
    }

    fn check_controls(&self) -> Result<(), String> {
        let [blank, unknown, end] = CONTROLS;
        match &self.tokens[..] {
            [first, second, .., last] if [first, second, last] == CONTROLS => Ok(()),
            [first, second, .., last] => Err(format!(
                "the tokens run {first:?}, {second:?} ... {last:?}; they must run {blank}, {unknown} ... {end}"
            )),
            few => Err(format!("there are {} tokens; list at least {blank}, {unknown} and {end}", few.len())),
        }
    }

    fn check_scores(&self) -> Result<(), String> {
        let (scores, tokens) = (self.scores.len(), self.tokens.len());
        if scores != 0 && scores != tokens {
            return Err(format!("there are {scores} scores for {tokens} tokens; give one for each, or none"));
        }
        match self.scores.iter().position(|score| !score.is_finite()) {
            Some(id) => Err(format!("the score of token {id} is {}; it must be finite", self.scores[id])),
            None => Ok(()),
        }
    }

    /// Control tokens stay out of the tree, so no text can spell one.
    fn trie(&self) -> Result<Trie, String> {
        let mut trie = Trie::new();
        for (id, token) in (0..).zip(&self.tokens[..self.tokens.len() - 1]).skip(2) {
            if token.is_empty() {
                return Err(format!("token {id} is empty; every token must have some text"));
            }
            if let Some(earlier) = trie.insert(token.chars(), id) {
                return Err(format!("tokens {earlier} and {id} are both {token:?}; list each token once"));
            }
        }
        Ok(trie)
    }
}

impl TryFrom<Listing> for Tokenizer {
    type Error = String;

    fn try_from(listing: Listing) -> Result<Self, String> {
        listing.check_controls()?;
        listing.check_scores()?;
        let (trie, mut symbols) = (listing.trie()?, Trie::new());
        for symbol in &listing.symbols {
            let id = trie.get(&symbol.chars().collect::<Vec<_>>());
            let id = id.ok_or_else(|| format!("the symbol {symbol:?} is not a token; remove it"))?;
            symbols.insert(symbol.chars(), id);
        }
        let languages = listing.languages.iter().map(|token| {
            let found = language::of_token(token).zip(trie.get(&token.chars().collect::<Vec<_>>()));
            found.ok_or_else(|| format!("{token:?} is not one of its language tokens; remove it"))
        });
        let languages = languages.collect::<Result<_, _>>()?;
        let shown = listing.tokens.iter().map(|token| token.replace(' ', "▁")).collect();
        Ok(Self { listing, shown, trie, symbols, languages })
    }
}

impl From<Tokenizer> for Listing {
    fn from(tokenizer: Tokenizer) -> Self {
        tokenizer.listing
    }
}
