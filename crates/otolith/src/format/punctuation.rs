//! What punctuation says about where text may break, in any script.

/// Abbreviations whose full stop does not end a sentence.
pub(super) const TITLES: &str = "mr. mrs. ms. dr. prof. st.";
/// Latin, Chinese and Japanese, Indic, Arabic and Urdu, Armenian, Ethiopic, Burmese, Khmer and Tibetan.
const SENTENCE_ENDS: &str = ".?!…。？！．｡।॥؟۔։።፧။។།";
const CLAUSE_ENDS: &str = ",;:—，、；：،؛፣၊";
const CLOSERS: &str = "\"'”’»)]」』）】》〉〕";

pub(crate) fn ends_sentence(word: &str) -> bool {
    ends_with(word, SENTENCE_ENDS) && !is_among(word, TITLES)
}

pub(crate) fn ends_clause(word: &str) -> bool {
    ends_with(word, CLAUSE_ENDS)
}

/// Whether a mark belongs with what comes before it, and so may not start a line.
pub(crate) fn is_closing(mark: char) -> bool {
    // These open as often as they close.
    !"\"'—".contains(mark) && [SENTENCE_ENDS, CLAUSE_ENDS, CLOSERS].iter().any(|marks| marks.contains(mark))
}

/// Whether `word` ends in one of `marks`, before any closing quotes and brackets.
fn ends_with(word: &str, marks: &str) -> bool {
    word.trim_end_matches(|c| c == ' ' || CLOSERS.contains(c)).ends_with(|c| marks.contains(c))
}

/// Whether `word` is in a lower-case list with spaces between its entries.
pub(super) fn is_among(word: &str, list: &str) -> bool {
    let word = word.to_lowercase();
    list.split(' ').any(|entry| entry == word)
}
