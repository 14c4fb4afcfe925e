use super::*;
use crate::pipeline::stitch::stitch;

/// Stitches what two windows that share 8 s to 12 s hear of 20 s of speech, with times that are
/// up to `jitter` out and nonsense for the words that their edges cut.
fn assert_survives(seed: u64, vocabulary: &[&str], jitter: f64) {
    let (mut random, mut said, mut time) = (Rng::with_seed(seed), Vec::new(), 0.0);
    while time < 20.0 {
        let end = time + 0.25 + 0.3 * random.f64();
        said.push(word(vocabulary[random.usize(..vocabulary.len())], time, end));
        time = end + if random.u8(..10) == 0 { 0.5 * random.f64() } else { 0.0 };
    }
    let mut hear = |from: f64, to: f64| {
        let mut heard: Vec<Word> = Vec::new();
        for said in said.iter().filter(|word| word.end > from && word.start < to) {
            let shift = jitter * (2.0 * random.f64() - 1.0);
            let text = if said.start < from || said.end > to { "uh" } else { &said.word };
            if let Some(last) = heard.last_mut() {
                last.end = last.end.min(said.start + shift);
            }
            heard.push(word(text, said.start + shift, said.end + shift));
        }
        heard
    };
    let joined = stitch(hear(0.0, 12.0), hear(8.0, 30.0), 8.0, 12.0);
    assert_eq!(text(&joined), text(&said), "seed {seed}");
    assert!(is_in_order(&joined), "seed {seed}");
}

#[test]
fn no_word_is_lost_or_doubled() {
    let vocabulary: Vec<_> = "a b c d e f g h i j k l m n o p q r s t".split(' ').collect();
    (0..1000).for_each(|seed| assert_survives(seed, &vocabulary, 0.08));
}

#[test]
fn repeats_keep_their_number() {
    for vocabulary in [&["no"][..], &["no", "No,", "yes"]] {
        (0..1000).for_each(|seed| assert_survives(seed, vocabulary, 0.06));
    }
}

#[test]
fn what_only_one_side_heard_is_kept() {
    let words = vec![word("a", 8.5, 9.0), word("b", 11.0, 11.5)];
    assert_eq!(stitch(words.clone(), vec![], 8.0, 12.0), words);
    assert_eq!(stitch(vec![], words.clone(), 8.0, 12.0), words);
}

#[test]
fn sides_that_disagree_each_keep_their_half() {
    let side = |[a, b]: [&str; 2]| vec![word(a, 9.0, 9.9), word(b, 10.1, 11.0)];
    assert_eq!(text(&stitch(side(["a", "b"]), side(["x", "y"]), 8.0, 12.0)), "a y");
}
