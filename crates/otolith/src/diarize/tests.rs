//! Clustering, on embeddings whose speakers are known.

use fastrand::Rng;
use otolith_models::speaker::Embedding;

use super::clusters::{best_path, find};
use super::labels::{Average, agglomerate, renumber};
use super::space::Space;

const WIDTH: usize = 64;

/// Words move the first few dimensions far more than voices move any.
fn words(random: &mut Rng) -> Vec<f32> {
    (0..WIDTH).map(|index| (random.f32() - 0.5) * if index < 4 { 8.0 } else { 1.0 }).collect()
}

/// The share of phrases that get the right speaker, and the number of speakers that are found.
fn cluster(speakers: usize, phrases: usize, fewest: usize) -> (f64, usize) {
    let mut random = Rng::with_seed(speakers as u64);
    let voices: Vec<Vec<_>> =
        (0..speakers).map(|_| (0..WIDTH).map(|_| 1.5 * random.f32()).collect()).collect();
    let mut truth: Vec<_> = (0..phrases / 5).flat_map(|_| [random.usize(..speakers); 5]).collect();
    let mut space = Space::default();
    for speaker in &truth {
        let vector =
            words(&mut random).iter().zip(&voices[*speaker]).map(|(word, voice)| word + voice).collect();
        space.push(Embedding {
            vector,
            variations: (0..4).flat_map(|_| words(&mut random)).collect(),
            seconds: 1.0,
        });
    }
    let follows_break: Vec<_> = (0..phrases).map(|index| index % 5 == 0).collect();
    let (mut found, _) = find(&space.into_points(), &follows_break, fewest);
    let [_, count] = [&mut truth, &mut found].map(|labels| renumber(labels));
    (truth.iter().zip(&found).filter(|(a, b)| a == b).count() as f64 / phrases as f64, count)
}

#[test]
fn the_number_of_speakers_is_found() {
    for speakers in [1, 2, 3, 8] {
        assert_eq!(cluster(speakers, 60 * speakers, 1), (1.0, speakers));
    }
}

#[test]
fn no_fewer_speakers_are_found_than_are_asked_for() {
    assert_eq!(cluster(1, 60, 3).1, 3);
    assert_eq!(cluster(2, 5, 9).1, 5);
}

#[test]
fn four_hours_of_phrases_are_clustered_from_a_sample() {
    assert_eq!(cluster(12, 12_000, 1), (1.0, 12));
}

#[test]
fn identical_embeddings_are_one_speaker() {
    let mut space = Space::default();
    (0..9).for_each(|_| {
        space.push(Embedding { vector: vec![0.3; 8], variations: vec![0.0; 16], seconds: 1.0 })
    });
    assert_eq!(find(&space.into_points(), &[true; 9], 1).0, [0; 9]);
}

#[test]
fn the_best_path_is_the_cheapest_of_all() {
    let mut random = Rng::with_seed(0);
    for _ in 0..50 {
        let costs: Vec<Vec<_>> = (0..6).map(|_| (0..3).map(|_| random.f32()).collect()).collect();
        let changes: Vec<_> = (0..6).map(|_| 0.5 * random.f32()).collect();
        let cost = |path: &Vec<usize>| -> f32 {
            let change = |at: usize| if at > 0 && path[at] != path[at - 1] { changes[at] } else { 0.0 };
            (0..6).map(|at| costs[at][path[at]] + change(at)).sum()
        };
        let paths = (0..3usize.pow(6)).map(|code| (0..6).map(|at| code / 3usize.pow(at) % 3).collect());
        assert_eq!(Some(best_path(&costs, &changes)), paths.min_by(|a, b| cost(a).total_cmp(&cost(b))));
    }
}

#[test]
fn average_linkage_agrees_with_kodama() {
    let mut random = Rng::with_seed(0);
    let mut condensed: Vec<_> = (0..9 * 8 / 2).map(|_| random.f32()).collect();
    let costs = condensed.clone();
    let (mut expected, tree) =
        (Vec::from_iter(0..9), kodama::linkage(&mut condensed, 9, kodama::Method::Average));
    for (step, merged) in tree.steps().iter().zip(9..) {
        let members = expected.iter_mut().filter(|label| [step.cluster1, step.cluster2].contains(label));
        members.for_each(|label| *label = merged);
        let linkage = Average::new(vec![1.0; 9], |a, b| costs[a * (15 - a) / 2 + b - 1]);
        let (mut found, mut expected) = (Vec::from_iter(0..9), expected.clone());
        agglomerate(&mut found, linkage, step.dissimilarity + 1e-6, 1);
        renumber(&mut expected);
        assert_eq!(found, expected);
    }
}
