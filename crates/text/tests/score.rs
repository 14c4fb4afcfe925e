//! Error counts against `sclite`'s, and statistics against their closed forms.

use otolith_text::score::{Counts, Error, Options, Score, Transcript, Unit, align};

/// Transcripts from `<id> <text>` lines. The first letter of an id is its speaker.
fn transcripts(table: &str) -> Vec<Transcript<'_>> {
    let rows = table.lines().map(|line| line.split_once(' ').unwrap_or((line, "")));
    rows.map(|(id, text)| Transcript { id, text, speaker: id.get(..1) }).collect()
}

fn score<'a>(references: &'a str, hypotheses: &'a str) -> Result<Score<'a>, Error> {
    Score::new(&transcripts(references), &transcripts(hypotheses), Options::default())
}

/// One-word utterances, of which the first `wrong` differ from those of `one_word_each(_, 0)`.
fn one_word_each(count: usize, wrong: usize) -> String {
    (0..count).map(|id| format!("{id} {}\n", if id < wrong { "no" } else { "yes" })).collect()
}

#[test]
fn counts_equal_those_recorded_from_sclite() {
    for line in include_str!("sclite_counts.txt").lines().filter(|line| !line.starts_with('#')) {
        let fields: Vec<_> = line.splitn(3, ' ').collect();
        let counts = Counts::of(&align(fields[0].as_bytes(), fields[1].as_bytes()));
        assert_eq!(
            format!("{} {} {}", counts.substitutions, counts.deletions, counts.insertions),
            fields[2],
            "{line}"
        );
    }
}

#[test]
fn three_hours_align_as_one_line() {
    let said: Vec<u32> = (0..30_000).collect();
    // A lost passage, an invented one far from it, and scattered wrong words.
    let misheard = (0..5000).chain(7000..25_000).map(|word| if word % 100 == 50 { u32::MAX } else { word });
    let heard: Vec<u32> = misheard.chain(40_000..41_000).chain(25_000..30_000).collect();
    let expected = Counts { reference_length: 30_000, substitutions: 230, deletions: 2000, insertions: 1000 };
    assert_eq!(Counts::of(&align(&said, &heard)), expected);
}

#[test]
fn unpaired_ids_are_listed_and_speakers_add_up() {
    let score = score("a1 x y\na2 x y z\nb1", "c1 x\nb1 x\na1 X, z.").unwrap();
    assert_eq!((&score.missing[..], &score.unknown[..]), (&["a2"][..], &["c1"][..]));
    assert_eq!(score.counts(), Counts { reference_length: 5, substitutions: 1, deletions: 3, insertions: 1 });
    let rates: Vec<_> =
        score.speakers().into_iter().map(|(name, counts)| (name, counts.error_rate())).collect();
    assert_eq!(rates, [("a", Some(80.0)), ("b", None)]);
}

#[test]
fn hopeless_input_is_refused() {
    assert!(matches!(score("a x", "b x"), Err(Error::NoSharedId { .. })));
    assert!(matches!(score("a x", ""), Err(Error::NoHypotheses)));
    assert!(matches!(score("a ...", "a x"), Err(Error::NoReferenceWords)));
    let (first, second) = (score("a x", "a x").unwrap(), score("a y", "a x").unwrap());
    assert!(matches!(first.compare(&second, 0), Err(Error::DifferentReferences)));
}

#[test]
fn columns_line_up_under_wide_characters_and_wrap() {
    let options = Options { unit: Unit::Char, ..Options::default() };
    let score = Score::new(&transcripts("a 今日は ok"), &transcripts("a x日 oks"), options).unwrap();
    let utterance = &score.utterances[0];
    assert_eq!(utterance.layout(80), "REF: 今 日 は o k *\nHYP: x  日 ** o k s\n     S     D      I\n");
    assert!(utterance.layout(13).ends_with("D\nREF: o k *\nHYP: o k s\n         I\n"));
}

#[test]
fn the_interval_matches_the_binomial_one_and_follows_its_seed() {
    let (said, heard) = (one_word_each(400, 0), one_word_each(400, 80));
    let score = score(&said, &heard).unwrap();
    let interval = score.confidence_interval(7).unwrap();
    // 20% plus or minus 1.96 * sqrt(0.2 * 0.8 / 400).
    assert!((interval.low - 16.08).abs() < 0.4 && (interval.high - 23.92).abs() < 0.4, "{interval:?}");
    assert_eq!(score.confidence_interval(7), Some(interval));
}

#[test]
fn one_utterance_has_an_interval_only_if_it_is_long() {
    assert_eq!(score("a x y", "a x z").unwrap().confidence_interval(0), None);
    let said = format!("a {}", "x ".repeat(2000));
    let heard = said.replacen('x', "y", 400);
    let interval = score(&said, &heard).unwrap().confidence_interval(0).unwrap();
    assert!(interval.low < 20.0 && 20.0 < interval.high, "{interval:?}");
}

#[test]
fn the_paired_test_matches_the_sign_test() {
    let [said, better, worse] = [0, 30, 35].map(|wrong| one_word_each(100, wrong));
    let (better, worse) = (score(&said, &better).unwrap(), score(&said, &worse).unwrap());
    let comparison = worse.compare(&better, 0).unwrap();
    assert_eq!(comparison.difference, -5.0);
    // Five differences all fall the same way 2 times in 32.
    assert!((comparison.p_value - 0.0625).abs() < 0.01, "{comparison:?}");
    assert_eq!(worse.compare(&worse, 0).unwrap().p_value, 1.0);
}
