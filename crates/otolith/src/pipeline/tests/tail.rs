use super::*;
use crate::pipeline::tail::drop_guesses;

#[test]
fn only_doubtful_words_at_the_very_end_are_dropped() {
    let doubtful = |text, start| Word { confidence: 0.3, ..word(text, start, start + 0.1) };
    let cases = [
        (vec![word("said", 9.0, 9.5), doubtful("to", 9.6), doubtful("me", 9.8)], "said"),
        (vec![doubtful("Thorpe", 9.0)], "Thorpe"),
        (vec![doubtful("he", 9.5), word("did", 9.7, 9.9)], "he did"),
    ];
    for (mut words, expected) in cases {
        drop_guesses(&mut words, 10.0);
        assert_eq!(text(&words), expected);
    }
}
