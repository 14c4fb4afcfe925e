use super::*;
use crate::pipeline::gaps::{fill, find};

#[test]
fn long_stretches_without_words_are_found() {
    let window = noise(&mut Rng::with_seed(0), 10.0, 0.3);
    let words = [word("a", 2.0, 2.4), word("b", 2.9, 3.3), word("c", 6.0, 6.5)];
    let gaps = find(&window, 0..window.len(), &words, RATE);
    assert_eq!(gaps.len(), 3);
    for (gap, (start, end)) in gaps.iter().zip([(0.0, 2.0), (3.3, 6.0), (6.5, 10.0)]) {
        assert!(
            gap.start.abs_diff(length(start)).max(gap.end.abs_diff(length(end))) < length(0.2),
            "{gap:?}"
        );
    }
}

#[test]
fn a_word_stretched_over_skipped_speech_does_not_hide_it() {
    let window = noise(&mut Rng::with_seed(0), 8.0, 0.3);
    assert_eq!(find(&window, 0..window.len(), &[word("so", 0.0, 8.0)], RATE).len(), 1);
}

#[test]
fn gaps_lie_inside_their_span_and_are_shorter() {
    let mut random = Rng::with_seed(0);
    let window = noise(&mut random, 20.0, 0.3);
    for _ in 0..300 {
        let start = random.usize(..window.len());
        let span = start..random.usize(start..=window.len());
        let mut times: Vec<_> =
            (0..2 * random.usize(..4)).map(|_| random.usize(span.start..=span.end)).collect();
        times.sort_unstable();
        let seconds = |at: usize| at as f64 / f64::from(RATE);
        let words: Vec<_> = times.chunks(2).map(|at| word("a", seconds(at[0]), seconds(at[1]))).collect();
        for gap in find(&window, span.clone(), &words, RATE) {
            let is_inside = span.start <= gap.start && gap.end <= span.end;
            assert!(is_inside && (1..span.len()).contains(&gap.len()), "{gap:?} in {span:?}");
        }
    }
}

#[test]
fn late_words_go_in_place_without_echoes_of_their_neighbours() {
    let cases = [
        (vec![], "one four"),
        (vec![word("two", 2.0, 2.5), word("three", 3.0, 5.1)], "one two three four"),
        (vec![word("One,", 1.3, 1.5), word("two", 2.0, 2.5), word("four", 4.9, 5.1)], "one two four"),
        (vec![word("one", 3.0, 3.4)], "one one four"),
    ];
    for (found, expected) in cases {
        let mut words = vec![word("one", 1.0, 1.4), word("four", 5.0, 5.4)];
        fill(&mut words, found);
        assert_eq!(text(&words), expected);
        assert!(is_in_order(&words), "{words:?}");
    }
}
