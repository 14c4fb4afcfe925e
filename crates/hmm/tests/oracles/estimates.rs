//! Data with a planted structure, which each estimate must find.

use fastrand::Rng;
use otolith_audio::features::{Features, Kind};
use otolith_hmm::estimate::{Contexts, Occupancy, Residuals, Rotation, Scatter, Shares};
use otolith_hmm::*;

fn normal(rng: &mut Rng) -> f32 {
    (0..12).map(|_| rng.f32()).sum::<f32>() - 6.0
}

fn visit(triphone: Triphone, positions: Vec<u8>) -> Alignment {
    Alignment { visits: vec![Visit { triphone, word: None, start: 0, positions }], score: 0.0 }
}

fn monophones() -> Topology {
    Topology::new(Tying::monophones(vec![0, 1, 2]))
}

fn standard(width: usize) -> Mixtures {
    Mixtures::new(vec![vec![Gaussian { weight: 1.0, mean: vec![0.0; width], variance: vec![1.0; width] }]; 9])
}

#[test]
fn scores_are_the_densities_of_the_mixtures() {
    let mut rng = Rng::with_seed(0);
    let mut draw = |count: usize| (0..count).map(|_| 0.2 + 2.0 * rng.f32()).collect::<Vec<_>>();
    let mut gaussian = |weight| Gaussian { weight, mean: draw(5), variance: draw(5) };
    let states: Vec<Vec<_>> =
        (1..8).map(|size| (0..size).map(|_| gaussian(1.0 / size as f32)).collect()).collect();
    let (mixtures, features) = (Mixtures::new(states.clone()), draw(5 * 60));
    for (only, state) in [(None, 0), (None, 6), (Some(&[2, 5][..]), 5)] {
        let mut scores = mixtures.scores(&features, only);
        for (frame, values) in features.chunks(5).enumerate() {
            let density = |Gaussian { weight, mean, variance }: &Gaussian| {
                let factor = |at: usize| {
                    (-0.5 * (values[at] - mean[at]).powi(2) / variance[at]).exp()
                        / (std::f32::consts::TAU * variance[at]).sqrt()
                };
                weight * (0..5).map(factor).product::<f32>()
            };
            assert!(
                (scores.score(frame, state as u32) - states[state].iter().map(density).sum::<f32>().ln())
                    .abs()
                    < 1e-3
            );
        }
    }
}

#[test]
fn deltas_are_kaldis() {
    let mut rng = Rng::with_seed(0);
    let samples: Vec<_> = (0..4000).map(|at| normal(&mut rng) * at as f32 / 20_000.0).collect();
    let compute = |deltas| {
        Features { kind: Kind::Mfcc, bins: 23, deltas, ..Features::default() }.extractor().compute(&samples)
    };
    for orders in 0..=2 {
        let (found, expected) = (Projection::deltas(13, orders).apply(&compute(0)), compute(orders));
        assert!(
            found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-3)
        );
    }
}

#[test]
fn splitting_finds_both_modes_and_the_duration() {
    let (mut rng, mut topology, mut mixtures) = (Rng::with_seed(0), monophones(), standard(1));
    let alignment = visit(Triphone::alone(2), [vec![0; 4], vec![1, 2]].concat());
    let utterances: Vec<Vec<_>> = (0..1000)
        .map(|_| (0..6).map(|_| 0.5 * normal(&mut rng) + if rng.f32() < 0.25 { 4.0 } else { -1.0 }).collect())
        .collect();
    for _ in 0..40 {
        let mut occupancy = Occupancy::new(&mixtures);
        utterances
            .iter()
            .for_each(|own| occupancy.add(own, &Shares::new(&topology, &mixtures, own, &alignment)));
        occupancy.update_transitions(&mut topology);
        mixtures = occupancy.mixtures(&mixtures, 5, 0.001, &mut rng);
    }
    let mut found = mixtures.gaussians()[mixtures.owned()[6].clone()].to_vec();
    found.sort_by(|a, b| a.mean[0].total_cmp(&b.mean[0]));
    assert_eq!(found.len(), 2);
    for (own, expected) in found.iter().zip([[0.75, -1.0, 0.25], [0.25, 4.0, 0.25]]) {
        assert!(
            [own.weight, own.mean[0], own.variance[0]]
                .iter()
                .zip(expected)
                .all(|(a, b)| (a - b).abs() < 0.08),
            "{own:?}"
        );
    }
    assert!((topology.transitions[6][0] - 0.75).abs() < 0.01 && topology.check(3).is_ok());
}

#[test]
fn a_tree_asks_about_the_neighbours_that_sound_alike() {
    // Phones 3, 5 and 7 sound alike, as do 4 and 6. Phone 2 starts high after 3 and 7, so the question must be of a set.
    let (mut rng, mut contexts) = (Rng::with_seed(0), Contexts::new(2));
    let after = |left| Triphone { left, ..Triphone::alone(2) };
    let alone =
        [(3, 9.0), (5, 9.2), (4, -9.0), (6, -9.2)].map(|(phone, mean)| (Triphone::alone(phone), [mean; 3]));
    let coloured =
        [(3, 4.0), (7, 4.0), (4, 0.0), (6, 0.0)].map(|(left, mean)| (after(left), [mean, 0.0, 0.0]));
    for (triphone, means) in alone.into_iter().chain(coloured).chain([(Triphone::alone(7), [10.0; 3])]) {
        let positions = [0, 1, 2].repeat(200);
        let features: Vec<_> = positions
            .iter()
            .flat_map(|at| [means[*at as usize] + normal(&mut rng), normal(&mut rng)])
            .collect();
        contexts.add(&features, &visit(triphone, positions));
    }
    let tying = contexts.tie((0..8).collect(), 25, 0.001);
    let first = [3, 7, 4, 6].map(|left| tying.state(after(left), 0));
    assert!(first[0] == first[1] && first[2] == first[3] && first[0] != first[2] && tying.states() == 25);
    assert_eq!(tying.state(after(3), 1), tying.state(after(4), 1));
    let mixtures = contexts.mixtures(&tying, 0.001);
    assert!((mixtures.gaussians()[first[0] as usize].mean[0] - 4.0).abs() < 0.2);
}

#[test]
fn lda_cancels_the_noise_that_two_features_share() {
    let (mut rng, mut scatter, positions) = (Rng::with_seed(0), Scatter::new(2, 0), [0, 1, 2].repeat(1000));
    let frames = positions.iter().flat_map(|position| {
        let noise = 5.0 * normal(&mut rng);
        [noise + f32::from(*position) + 0.5 * normal(&mut rng), noise]
    });
    scatter.add(&frames.collect::<Vec<_>>(), &monophones(), &visit(Triphone::alone(2), positions));
    let found = scatter.projection(1);
    let [first, second] = found.values().try_into().unwrap();
    assert!((first.abs() - 2.0f32).abs() < 0.15 && (first + second).abs() < 0.03, "{first} {second}");
}

#[test]
fn mllt_decorrelates_the_features() {
    let (mut rng, mixtures, mut rotation) = (Rng::with_seed(0), standard(2), Rotation::new(2));
    let frames = (0..3000).flat_map(|_| [normal(&mut rng), normal(&mut rng)]).collect::<Vec<_>>();
    let frames: Vec<_> = frames.chunks(2).flat_map(|own| [own[0], 0.8 * own[0] + 0.6 * own[1]]).collect();
    let shares = Shares::new(&monophones(), &mixtures, &frames, &visit(Triphone::alone(2), vec![0; 3000]));
    rotation.add(&Residuals::new(&mixtures, &frames, &shares));
    let turned = rotation.apply(&Projection::deltas(2, 0), &mixtures).0.apply(&frames);
    let moment = |a: usize, b: usize| turned.chunks(2).map(|own| own[a] * own[b]).sum::<f32>() / 3000.0;
    assert!(
        moment(0, 1).abs() < 0.01 && (moment(0, 0) - 1.0).abs() < 0.01 && (moment(1, 1) - 1.0).abs() < 0.01
    );
}
