//! How text is cut for a voice.

use otolith::speak::{Pause, sentences};

fn split(text: &str, longest: usize) -> String {
    sentences(text, longest).map(|sentence| sentence.text).collect::<Vec<_>>().join("|")
}

#[test]
fn sentences_end_where_a_reader_ends_them() {
    for expected in [
        "It rained.|Did it?|Yes!|It did",
        "Dr. Smith met Mrs. Jones on St. John's Road.|They left.",
        "It costs $3.50, i.e. 2.5% more.|See Fig. 3 and example.com for that.",
        "J. R. R. Tolkien left the U.S. Army.|So did I.|It took 5 ms.|Then he said no.|Fine.",
        "\"Why?\" he asked.|\"Because.\"|(She left.)|Well... perhaps.",
        "1. Open the door.|It was 1984.|Nobody came.",
        "MR. BROWN CAME.|HE LEFT.",
        "वह आया।|वह गया।",
    ] {
        assert_eq!(split(&expected.replace('|', " "), 300), expected);
    }
    assert_eq!(split("今天下雨。你来吗？好！", 300), "今天下雨。|你来吗？|好！");
}

#[test]
fn wrapped_lines_are_joined_and_headings_and_items_are_not() {
    let text = "Chapter One\nIt was on a well-\nlit evening in the middle of spring that Mr.\nBrown came down \
                from his own house in\nLondon. He brought:\n- tea\n- cake\n\n* * *\n\nThe end\n";
    let expected = "Chapter One|It was on a well-lit evening in the middle of spring that Mr. Brown came down from \
                    his own house in London.|He brought:|tea|cake|The end";
    for saved in [
        text.into(),
        text.replace('\n', "\r\n"),
        text.replace('\n', "\r"),
        format!("\u{feff}\x1b[1;31m{text}"),
    ] {
        assert_eq!(split(&saved.replace(' ', " \t"), 300), expected);
    }
    let pauses: Vec<_> = sentences("\n\nOne. Two.\n\nThree.", 300).map(|sentence| sentence.pause).collect();
    assert_eq!(pauses, [Pause::None, Pause::Sentence, Pause::Paragraph]);
}

#[test]
fn the_marks_of_headings_and_emphasis_are_not_read() {
    let text = "## Sums\nit is **very**, *très* odd: 2*3 or 2 * 3 is #1\n* *one*";
    assert_eq!(split(text, 300), "Sums|it is very, très odd: 2*3 or 2 * 3 is #1|one");
}

#[test]
fn a_long_sentence_is_cut_at_clauses_before_words() {
    assert_eq!(
        split("We sold 1,000 hats, and then we went home", 30),
        "We sold 1,000 hats,|and then we went home"
    );
    assert_eq!(split("one two three four five six", 20), "one two three|four five six");
}

#[test]
fn no_letter_is_lost_and_no_sentence_is_too_long() {
    let pieces =
        ["a", "word", "Dr.", "É", "雨", "。", ". ", "? ", ",", " ", " ", "\n", "\n\n", "\"", "7", "- ", "\r"];
    let mut rng = fastrand::Rng::with_seed(1);
    let letters = |text: &str| text.matches(char::is_alphanumeric).collect::<String>();
    for _ in 0..2000 {
        let text: String = (0..rng.usize(..200)).filter_map(|_| rng.choice(pieces)).collect();
        let longest = rng.usize(1..60);
        let found = split(&text, longest);
        assert_eq!(letters(&found), letters(&text), "{text:?}");
        assert!(found.split('|').all(|sentence| sentence.chars().count() <= longest), "{text:?}");
    }
}
