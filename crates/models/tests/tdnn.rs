//! The time-delay network's subsampling, and its gradient.

use otolith_models::hmm::{Network, Shape};
use otolith_nn::{Form, HostMatrix, Parameters, Precision, Weights, cross_entropy};

const FORM: Form = Form::Trainable(Precision::F32);

fn network(weights: Weights) -> Result<Network, otolith_nn::Error> {
    let shape = Shape { layers: vec![vec![-1, 0, 2], vec![0], vec![-3, 3]], width: 8, dropout: 0.0 };
    Network::load(weights, &shape, 4, 5)
}

fn clips() -> [Vec<f32>; 3] {
    let mut rng = fastrand::Rng::with_seed(0);
    [9, 1, 7].map(|frames| (0..4 * frames).map(|_| 2.0 * rng.f32() - 1.0).collect())
}

#[test]
fn some_frames_of_a_batch_are_what_each_clip_gives_alone() {
    let network = Parameters::default().completed(0, network).unwrap().build(&FORM, network).unwrap();
    let (clips, wanted) = (clips(), vec![0, 3, 8, 9, 10, 16]);
    let alone =
        clips.iter().map(|clip| HostMatrix::new(network.forward(&[clip], (0..clip.len() / 4).collect())));
    let alone: Vec<_> = alone.flat_map(|logits| logits.values().to_vec()).collect();
    let together = HostMatrix::new(network.forward(&clips.each_ref().map(Vec::as_slice), wanted.clone()));
    for (row, frame) in together.rows().zip(wanted) {
        assert!(row.iter().zip(&alone[5 * frame..]).all(|(a, b)| (a - b).abs() < 1e-5), "{frame}");
    }
}

#[test]
fn the_gradient_matches_finite_differences() {
    let (parameters, clips) = (Parameters::default().completed(0, network).unwrap(), clips());
    let pass = |parameters: &Parameters| {
        let loss = |weights: Weights| {
            let logits =
                network(weights)?.forward(&clips.each_ref().map(Vec::as_slice), vec![1, 4, 7, 9, 12]);
            let loss = cross_entropy(logits, &[0, 4, 2, 1, 3], 0.0);
            Ok((loss.surrogate, loss.value))
        };
        parameters.differentiate(&FORM, 0, loss).unwrap()
    };
    let gradients = pass(&parameters).0.of;
    assert_eq!(gradients.len(), parameters.tensors.len());
    for (name, gradient) in gradients {
        let [low, high] = [-1e-3, 1e-3].map(|step| {
            let mut moved = parameters.clone();
            moved.tensors.get_mut(&name).unwrap().values_mut()[2] += step;
            pass(&moved).1
        });
        let (found, expected) = (f64::from(gradient.values()[2]), (high - low) / 2e-3);
        assert!((found - expected).abs() < 5e-3 + 0.02 * expected.abs(), "{name}: {found} {expected}");
    }
}
