//! Turns a recogniser's tokens into words.

use std::collections::HashMap;

use serde::Deserialize;

use crate::Word;

/// A token that a search has placed in time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Token {
    /// Its index in the vocabulary.
    pub id: u32,
    /// Its first frame.
    pub start: usize,
    /// The frame after its last.
    pub end: usize,
    /// The model's probability for it.
    pub probability: f32,
}

/// The text of each token.
#[derive(Clone, Debug)]
pub struct Vocabulary {
    /// UTF-8, though not always whole characters. A space starts a word; control tokens are empty.
    pieces: Vec<Box<[u8]>>,
}

#[derive(Deserialize)]
struct TokenizerFile {
    model: TokenizerModel,
    #[serde(default)]
    added_tokens: Vec<AddedToken>,
}

#[derive(Deserialize)]
struct TokenizerModel {
    vocab: HashMap<String, usize>,
}

#[derive(Deserialize)]
struct AddedToken {
    id: usize,
    content: String,
    special: bool,
}

impl Vocabulary {
    /// Reads the first `size` tokens of a Hugging Face `tokenizer.json` for SentencePiece BPE.
    pub fn from_tokenizer_json(json: &[u8], size: usize) -> Result<Self, serde_json::Error> {
        let TokenizerFile { model, added_tokens } = serde_json::from_slice(json)?;
        let added = added_tokens.into_iter().map(|token| {
            let control = token.special || token.content.starts_with("<|");
            (if control { String::new() } else { token.content }, token.id)
        });
        let mut pieces = vec![None; size];
        for (piece, id) in model.vocab.into_iter().chain(added).filter(|(_, id)| *id < size) {
            let byte =
                piece.strip_prefix("<0x").and_then(|hex| u8::from_str_radix(hex.strip_suffix('>')?, 16).ok());
            pieces[id] =
                Some(byte.map_or_else(|| piece.replace('▁', " ").into_bytes(), |byte| vec![byte]).into());
        }
        // The blank is often left out.
        let missing = pieces.iter().filter(|piece| piece.is_none()).count();
        if missing > 1 {
            return Err(serde::de::Error::custom(format!("it lacks {missing} of the model's {size} tokens")));
        }
        Ok(Self { pieces: pieces.into_iter().map(Option::unwrap_or_default).collect() })
    }

    /// Whether it can write nothing but ASCII.
    pub fn is_ascii(&self) -> bool {
        self.pieces.iter().all(|piece| piece.is_ascii())
    }

    /// Groups tokens into words, whose times do not overlap.
    ///
    /// Only tokens with letters or digits set a word's time and confidence: a model often emits a
    /// full stop well into the pause, and doubt about a comma is not doubt about the word.
    pub fn words(&self, tokens: &[Token], frame_seconds: f64) -> Vec<Word> {
        let piece = |token: &Token| &self.pieces[token.id as usize][..];
        let is_spoken = |token: &&Token| {
            str::from_utf8(piece(token)).map_or(true, |text| text.contains(char::is_alphanumeric))
        };
        let mut words: Vec<Word> = Vec::new();
        for group in tokens.chunk_by(|_, next| !piece(next).starts_with(b" ")) {
            let bytes: Vec<u8> = group.iter().flat_map(piece).copied().collect();
            let word = String::from_utf8_lossy(&bytes).trim().to_owned();
            if word.is_empty() {
                continue;
            }
            let mut spoken: Vec<_> = group.iter().filter(is_spoken).collect();
            if spoken.is_empty() {
                spoken.extend(group);
            }
            let [start, end] =
                [spoken[0].start, spoken[spoken.len() - 1].end].map(|frame| frame as f64 * frame_seconds);
            if let Some(last) = words.last_mut() {
                last.end = last.end.min(start);
            }
            words.push(Word {
                word,
                start,
                end,
                confidence: spoken.iter().map(|token| token.probability).product(),
            });
        }
        words
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TOKENIZER: &str = r#"{"added_tokens": [{"id": 0, "content": "<unk>", "special": true},
        {"id": 7, "content": "<|pnc|>", "special": false}],
        "model": {"vocab": {"<unk>": 0, "▁he": 1, "llo": 2, ".": 3, "▁": 4, "<0xC3>": 5, "<0xA9>": 6}}}"#;

    #[test]
    fn words_take_time_and_confidence_from_their_letters() {
        let vocabulary = Vocabulary::from_tokenizer_json(TOKENIZER.as_bytes(), 9).unwrap();
        let tokens =
            [(7, 0, 1), (1, 2, 3), (2, 3, 5), (3, 9, 10), (4, 11, 12), (5, 12, 13), (6, 13, 14), (0, 15, 16)]
                .map(|(id, start, end)| Token { id, start, end, probability: 0.5 });
        let word = |word: &str, start, end| Word { word: word.into(), start, end, confidence: 0.25 };
        assert_eq!(vocabulary.words(&tokens, 0.5), [word("hello.", 1.0, 2.5), word("é", 6.0, 7.0)]);
    }

    #[test]
    fn a_tokenizer_of_a_smaller_model_is_refused() {
        let error = Vocabulary::from_tokenizer_json(TOKENIZER.as_bytes(), 100).unwrap_err();
        assert_eq!(error.to_string(), "it lacks 92 of the model's 100 tokens");
    }
}
