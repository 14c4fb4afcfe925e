//! The pieces of text between which a subtitle may break.

use otolith_text::join_words;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::punctuation::{ends_sentence, is_closing};
use super::{milliseconds, one_line};
use crate::Word;
use crate::transcript::runs_on;

/// A word with any closing punctuation after it, or a piece of one that is longer than a line.
#[derive(Default)]
pub(super) struct Token {
    pub text: String,
    pub columns: usize,
    /// Whether no space comes before it.
    pub attached: bool,
    pub start_ms: u64,
    pub end_ms: u64,
    pub ends_sentence: bool,
    pub pause_after_ms: f64,
    pub break_after_cost: f64,
}

/// Tokens of up to `widest` columns. What comes after each is left for the caller to fill in.
pub(super) fn tokenize(words: &[Word], widest: usize) -> Vec<Token> {
    // French and Hindi may have a space before a mark. With letters after it, as in ".NET", it is no mark.
    let closes = |word: &Word| {
        word.word.starts_with(is_closing) && (word.attached || !word.word.contains(char::is_alphanumeric))
    };
    let (mut tokens, mut before) = (Vec::new(), None);
    for group in words.chunk_by(|_, next| closes(next)) {
        let (first, text) = (&group[0], one_line(&join_words(group)));
        let spoken = group.iter().rfind(|word| word.word.contains(char::is_alphanumeric)).unwrap_or(first);
        let time_at = |at: usize| {
            milliseconds(first.start + (spoken.end - first.start).max(0.0) * at as f64 / text.len() as f64)
        };
        let mut start = 0;
        while start < text.len() {
            let end = start + fitting_length(&text[start..], widest);
            let piece = text[start..end].trim();
            let attached = match start {
                0 => before.is_some_and(|before| runs_on(before, first)),
                _ => !text[..start].ends_with(' '),
            };
            tokens.push(Token {
                text: piece.into(),
                columns: piece.width().max(1),
                attached,
                start_ms: time_at(start),
                end_ms: time_at(end),
                ends_sentence: ends_sentence(piece),
                ..Token::default()
            });
            start = end;
        }
        before = group.last();
    }
    tokens
}

/// The bytes of `text` that fill a line, if possible leaving no accent or closing mark to start the next.
fn fitting_length(text: &str, widest: usize) -> usize {
    let ends = text.char_indices().map(|(at, c)| at + c.len_utf8()).enumerate();
    let fitting = ends.take_while(|(index, end)| *index == 0 || text[..*end].width() <= widest);
    let is_clean =
        |end: usize| !text[end..].starts_with(|c: char| c == ' ' || is_closing(c) || c.width() == Some(0));
    fitting.map(|(_, end)| end).max_by_key(|end| (is_clean(*end), *end)).unwrap_or(text.len())
}
