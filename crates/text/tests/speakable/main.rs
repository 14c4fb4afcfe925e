//! From writing to what is said: words for numbers, and phones for words.

mod pronunciation;
mod spoken;
