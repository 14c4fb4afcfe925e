//! Every path is listed and scored, with nothing of the graph or the tree.

use std::sync::Arc;

use fastrand::Rng;
use otolith_hmm::estimate::Contexts;
use otolith_hmm::*;
use otolith_text::lm::{Context, Estimator, LanguageModel, Ngram};
use otolith_text::pronunciation::Lexicon;

/// With a word of one phone, variants, a prefix of another word, and homophones.
const LEXICON: &str = "a 1 A\nab 1 A B\nabc 1 A B C\nb 1 B\nb 0.4 C A\nbee 1 B\n";
const WORDS: [&str; 5] = ["a", "ab", "abc", "b", "bee"];
const ALL: f32 = f32::INFINITY;

struct Case {
    dictionary: Dictionary,
    topology: Topology,
    scores: ScoreTable,
}

impl Case {
    /// Nearly every triphone has states of its own, so a wrong context gives a wrong score.
    fn new(seed: u64, frames: usize) -> Self {
        let (mut rng, lexicon) = (Rng::with_seed(seed), Lexicon::parse(LEXICON).unwrap());
        let dictionary = Dictionary::new(lexicon.phones().into(), Some(Arc::new(lexicon))).unwrap();
        let mut contexts = Contexts::new(1);
        for _ in 0..300 {
            let [left, right] = [(); 2].map(|()| [SILENCE, 2, 3, 4][rng.usize(..4)]);
            let triphone = Triphone {
                phone: rng.u16(2..5),
                left,
                right,
                place: Place::of(rng.usize(..2), rng.usize(1..4)),
            };
            let (mean, positions) = (10.0 * rng.f32(), [0, 1, 2].repeat(100));
            let features: Vec<_> = positions.iter().map(|_| mean + rng.f32()).collect();
            let visits = vec![Visit { triphone, word: None, start: 0, positions }];
            contexts.add(&features, &Alignment { visits, score: 0.0 });
        }
        let mut topology =
            Topology::new(contexts.tie(dictionary.families(), [15, 60, 300][seed as usize % 3], 0.0));
        topology.transitions.as_flattened_mut().iter_mut().for_each(|own| *own *= 0.3 + 0.7 * rng.f32());
        let states = topology.states();
        let values =
            (0..frames * states).map(|at| -6.0 * rng.f32() - if at % states < 3 { 1.5 } else { 0.0 });
        Self { dictionary, topology, scores: ScoreTable { values: values.collect(), states } }
    }

    /// The score of each path through each way to say some words. Variants count so many times.
    fn paths(&self, words: &[&str], variant_weight: f32) -> Vec<f32> {
        let pause = || Variant { phones: vec![SILENCE], score: 0.0 };
        let with_pauses = |ways: Vec<Vec<Variant>>| -> Vec<Vec<Variant>> {
            ways.into_iter().flat_map(|way| [[&way[..], &[pause()]].concat(), way]).collect()
        };
        let ways = words.iter().fold(with_pauses(vec![Vec::new()]), |ways, word| {
            let variants = self.dictionary.variants(word);
            let longer = ways
                .iter()
                .flat_map(|way| variants.iter().map(|own| [&way[..], std::slice::from_ref(own)].concat()));
            with_pauses(longer.collect())
        });
        let mut scores = Vec::new();
        for way in ways.iter().filter(|way| !way.is_empty()) {
            let flat = way.iter().flat_map(|own| {
                (0..own.phones.len()).map(|at| (own.phones[at], Place::of(at, own.phones.len())))
            });
            let flat: Vec<_> = flat.collect();
            let neighbour = |at: usize| flat.get(at).map_or(SILENCE, |own| own.0);
            let states = flat.iter().enumerate().flat_map(|(at, &(phone, place))| {
                self.topology.states_of(Triphone {
                    phone,
                    place,
                    left: neighbour(at.wrapping_sub(1)),
                    right: neighbour(at + 1),
                })
            });
            let start = variant_weight * way.iter().map(|own| own.score).sum::<f32>();
            self.walk(&states.collect::<Vec<_>>(), 0, 0, start, &mut scores);
        }
        scores
    }

    fn walk(&self, states: &[u32], at: usize, frame: usize, score: f32, found: &mut Vec<f32>) {
        let frames = self.scores.frames();
        if at == states.len() || frame == frames || (states.len() - at) / 3 * 2 > frames - frame {
            return found.extend((at == states.len() && frame == frames).then_some(score));
        }
        let score = score + self.scores.values[frame * self.scores.states + states[at] as usize];
        let targets = [at, at + 1, if at.is_multiple_of(3) { at + 2 } else { at.saturating_sub(2) }];
        for (target, probability) in targets.into_iter().zip(self.topology.transitions[states[at] as usize]) {
            if probability > 0.0 {
                self.walk(states, target, frame + 1, score + probability.ln(), found);
            }
        }
    }

    fn graph(&self, text: &str, leeway: Option<Leeway>) -> Graph {
        Graph::new(&self.topology, &self.dictionary.script(text), leeway)
    }
}

fn best(scores: &[f32]) -> f32 {
    scores.iter().copied().fold(-ALL, f32::max)
}

fn sentences(longest: usize) -> Vec<Vec<&'static str>> {
    let longer = |last: &Vec<Vec<_>>| {
        Some(last.iter().flat_map(|own| WORDS.map(|word| [&own[..], &[word]].concat())).collect())
    };
    std::iter::successors(Some(vec![Vec::new()]), longer).take(longest + 1).flatten().collect()
}

fn ngram(order: usize) -> Arc<Ngram> {
    let mut estimator = Estimator::new(order, &[]).unwrap();
    ["a b a", "ab bee", "abc a", "b b a ab", "a a b", "bee a b"]
        .iter()
        .for_each(|text| estimator.add(text).unwrap());
    Arc::new(estimator.finish().unwrap().arpa.into())
}

#[test]
fn viterbi_and_forward_scores_equal_brute_force() {
    for (seed, text) in (0..).zip(["", "a", "b", "ab", "a b", "b a b", "abc a", "b b"].repeat(3)) {
        let mut case = Case::new(seed, 14);
        let (paths, graph) =
            (case.paths(&text.split_whitespace().collect::<Vec<_>>(), 1.0), case.graph(text, None));
        let total = paths.iter().map(|score| f64::from(*score).exp()).sum::<f64>().ln() as f32;
        let found = graph.align(&mut case.scores, ALL, Ending::Closed).unwrap();
        assert!((found.score - best(&paths)).abs() < 1e-3, "{text}");
        assert!((graph.likelihood(&mut case.scores, ALL).unwrap() - total).abs() < 1e-3, "{text}");

        // The path that is traced back is the one that has that score.
        let states = case.topology.states_along(&found);
        let mut score: f32 =
            states.iter().enumerate().map(|(frame, state)| case.scores.score(frame, *state)).sum();
        for visit in &found.visits {
            for (at, position) in visit.positions.iter().enumerate() {
                let way = visit.positions.get(at + 1).map_or(1, |next| next.abs_diff(*position));
                score += case.topology.transitions[states[visit.start + at] as usize][usize::from(way)].ln();
            }
            if (visit.triphone.phone, visit.triphone.place) == (4, Place::First) {
                score += 0.4f32.ln();
            }
        }
        assert!(states.len() == 14 && (score - found.score).abs() < 1e-3, "{text}");
    }
}

#[test]
fn a_beam_never_loses_the_only_paths_and_too_few_frames_have_none() {
    for seed in 0..10 {
        let mut case = Case::new(seed, 12);
        assert!(case.graph("abc a", None).align(&mut case.scores, 0.1, Ending::Closed).is_some());
        assert!(case.graph("abc ab", None).align(&mut case.scores, 5.0, Ending::Closed).is_none());
        assert!(case.graph("abc ab", None).align(&mut case.scores, 5.0, Ending::Open).is_some());
    }
}

#[test]
fn leeway_skips_the_words_that_do_not_fit() {
    let mut case = Case::new(0, 0);
    let other_state = case.topology.states() as u32;
    let said = [&[2, 3][..], &[SILENCE], &[2]]
        .map(|word| (0..word.len()).map(move |at| Triphone::within(word, at, [SILENCE; 2])));
    let states = said.into_iter().flatten().flat_map(|triphone| case.topology.states_of(triphone));
    let values =
        states.flat_map(|right| (0..=other_state).map(move |state| if state == right { 0.0 } else { -30.0 }));
    case.scores = ScoreTable { values: values.collect(), states: other_state as usize + 1 };
    let graph = case
        .graph("b ab abc abc a b", Some(Leeway { passage: 5.0, word: 1.0, other_speech: 5.0, other_state }));
    let found = graph.align(&mut case.scores, ALL, Ending::Closed).unwrap();
    assert_eq!(
        found.visits.iter().map(|visit| visit.word).collect::<Vec<_>>(),
        [Some(1), Some(1), None, Some(4)]
    );
}

#[test]
fn the_decoder_without_pruning_equals_exhaustive_search() {
    for seed in 0..27 {
        let (mut case, lm) = (Case::new(seed, 13), ngram(1 + seed as usize / 9));
        let word_bonus = [1.0, 3.0, -0.5, 2.0][seed as usize % 4];
        let settings =
            Settings { acoustic_scale: 0.5, lm_weight: 0.8, word_bonus, beam: ALL, phones: usize::MAX };
        let text_score = |words: &[&str]| {
            let mut reader = lm.reader();
            let (context, sum) = words.iter().fold((Context::START, 0.0), |(context, sum), word| {
                let (next, score) = reader.read(context, word);
                (next, sum + score)
            });
            0.8 * (sum + reader.end(context)) + word_bonus * words.len() as f32
        };
        let scores_of = |case: &Case, words: &[&str]| -> Vec<f32> {
            let text = text_score(words);
            case.paths(words, 2.0).iter().map(|path| 0.5 * path + text).collect()
        };
        let highest =
            best(&sentences(4).iter().map(|words| best(&scores_of(&case, words))).collect::<Vec<_>>());

        let decoder = Decoder::new(&case.topology, &case.dictionary, lm.clone());
        let lattice = decoder.decode(&mut case.scores, settings);
        let (found, mut texts) = (lattice.best(8), Vec::new());
        assert!((found[0].score(settings) - highest).abs() < 1e-3, "{seed}");
        assert!(found.len() == 8 && found.is_sorted_by(|a, b| a.score(settings) > b.score(settings) - 1e-4));
        for hypothesis in &found {
            let words: Vec<_> = hypothesis.words.iter().map(|own| &*decoder.words()[own.word]).collect();
            let is_real =
                scores_of(&case, &words).iter().any(|own| (own - hypothesis.score(settings)).abs() < 1e-3);
            assert!(is_real && !texts.contains(&words), "{seed}: {words:?}");
            texts.push(words);
        }
        assert!(lattice.confidences(&found[0].words).iter().all(|own| *own > 0.0 && *own <= 1.0));
    }
}

#[test]
fn homophones_share_their_confidence() {
    let mut case = Case::new(0, 0);
    let states = case.topology.states_of(Triphone::alone(3));
    let all = 0..case.scores.states as u32;
    case.scores.values = states
        .iter()
        .flat_map(|right| all.clone().map(move |own| if own == *right { 0.0 } else { -50.0 }))
        .collect();
    let settings = Settings { acoustic_scale: 1.0, lm_weight: 1.0, word_bonus: 0.0, beam: 20.0, phones: 100 };
    let (lm, unigram) = (ngram(1), |lm: &Ngram, word| lm.reader().read(Context::START, word).1.exp());
    let decoder = Decoder::new(&case.topology, &case.dictionary, lm.clone());
    let lattice = decoder.decode(&mut case.scores, settings);
    let words = &lattice.best(1)[0].words;
    assert_eq!((&*decoder.words()[words[0].word], &words[0].frames), ("b", &(0..3)));
    let expected = unigram(&lm, "b") / (unigram(&lm, "b") + unigram(&lm, "bee"));
    assert!((lattice.confidences(words)[0] - expected).abs() < 1e-4);
}

#[test]
fn any_clip_and_any_beam_give_a_hypothesis() {
    for frames in 0..30 {
        let mut case = Case::new(frames as u64, frames);
        let settings =
            Settings { acoustic_scale: 1.0, lm_weight: 1.0, word_bonus: 3.0, beam: 0.5, phones: 1 };
        let decoder = Decoder::new(&case.topology, &case.dictionary, ngram(2));
        let lattice = decoder.decode(&mut case.scores, settings);
        let found = lattice.best(3);
        assert!(
            found[0].score(settings).is_finite() && found[0].words.iter().all(|own| own.frames.end <= frames)
        );
        assert!(lattice.confidences(&found[0].words).iter().all(|own| own.is_finite()));
    }
}
