use fastrand::Rng;
use otolith_text::score::{Counts, Options, Score, Transcript, Unit, count_talkers};

use crate::{cases, cheapest_pairing};

fn count_letters(said: &[String], heard: &[String]) -> Counts {
    count_talkers(said, heard, Options { unit: Unit::Char, ..Options::default() })
}

/// Turns from `<id> <talker> <text>` lines.
fn turns(table: &str) -> Vec<Transcript<'_>> {
    let rows = table.lines().map(|line| Vec::from_iter(line.splitn(3, ' ')));
    rows.map(|row| Transcript { id: row[0], speaker: Some(row[1]), text: row[2] }).collect()
}

fn score<'a>(references: &'a str, hypotheses: &'a str) -> Score<'a> {
    Score::of_talkers(&turns(references), &turns(hypotheses), Options::default()).unwrap()
}

fn edit_distance(said: &[u8], heard: &[u8]) -> i64 {
    let mut above = Vec::from_iter(0..=heard.len() as i64);
    for token in said {
        let mut row = vec![above[0] + 1];
        for (column, other) in heard.iter().enumerate() {
            row.push((above[column] + i64::from(token != other)).min(above[column + 1].min(row[column]) + 1));
        }
        above = row;
    }
    above[heard.len()]
}

#[test]
fn counts_equal_those_recorded_from_meeteval() {
    for (said, heard, kinds) in cases::<(Vec<_>, Vec<_>, [usize; 3])>(include_str!("fixtures/meeteval.jsonl"))
    {
        let counts = count_letters(&said, &heard);
        assert_eq!(counts.errors(), kinds.iter().sum::<usize>(), "{said:?} {heard:?}");
        // Equally good pairings of talkers can differ in the kinds of their errors.
        if (said.len(), heard.len()) == (1, 1) {
            assert_eq!(
                [counts.substitutions, counts.deletions, counts.insertions],
                kinds,
                "{said:?} {heard:?}"
            );
        }
    }
}

#[test]
fn no_pairing_has_fewer_errors() {
    let mut rng = Rng::with_seed(1);
    // The longest texts span several tiles of the alignment.
    for (longest, most_talkers) in [(10, 5); 300].into_iter().chain([(2500, 3); 3]) {
        let [said, heard] = [(); 2].map(|()| {
            let talkers = 0..rng.usize(..=most_talkers);
            let text = |_| (0..rng.usize(..=longest)).map(|_| rng.char('a'..'e')).collect::<String>();
            Vec::from_iter(talkers.map(text))
        });
        let fewest = cheapest_pairing(said.len().max(heard.len()), |row, column| {
            let [said, heard] =
                [said.get(row), heard.get(column)].map(|text| text.map_or("", String::as_str));
            edit_distance(said.as_bytes(), heard.as_bytes())
        });
        assert_eq!(count_letters(&said, &heard).errors() as i64, fewest, "{said:?} {heard:?}");
    }
}

#[test]
fn turns_are_joined_and_talkers_are_paired_in_each_recording() {
    let said = "a ann One two\nb ann six\na bob four five\na ann three\nc bob lost";
    let score = score(said, "a 1 four five\na 2 one, two, three\na 3 extra\nb 1 six\nz 1 stray");
    let pairs =
        score.utterances.iter().map(|pair| (pair.id, pair.speaker, pair.heard_as, pair.counts().errors()));
    let expected = [
        ("a", Some("ann"), Some("2"), 0),
        ("a", Some("bob"), Some("1"), 0),
        ("a", None, Some("3"), 1),
        ("b", Some("ann"), Some("1"), 0),
        ("c", Some("bob"), None, 1),
    ];
    assert_eq!(Vec::from_iter(pairs), expected);
    assert_eq!((score.recordings().count(), score.missing, score.unknown), (3, vec!["c"], vec!["z"]));
}

#[test]
fn the_talkers_of_a_recording_are_resampled_together() {
    assert_eq!(score("a 1 x\na 2 y", "a 1 x").confidence_interval(0), None);

    // Each recording has one talker right and one lost, so every resample is half wrong.
    let said = "a 1 x\na 2 y\nb 1 x\nb 2 y";
    let half = score(said, "a 1 x\nb 1 y");
    let interval = half.confidence_interval(0).unwrap();
    assert_eq!((interval.low, interval.high), (50.0, 50.0));

    let with_a_third_talker = score(said, "a 1 x\na 2 y\na 3 z\nb 1 y\nb 2 x");
    assert_eq!(half.compare(&with_a_third_talker, 0).unwrap().difference, -25.0);
}
