//! Makes a graph's noise an input, as ONNX has no way to seed one run of it.

use std::f32::consts::TAU;

use fastrand::Rng;
use rten_onnx::onnx::{DataType, GraphProto, NodeProto, TensorProto};

use super::graph::{named, operator};

pub(super) const OPERATOR: &str = "RandomNormalLike";
pub(super) const INPUT: &str = "otolith/noise";
/// How much is needed is known only inside the graph, so this much repeats. A prime keeps channels out of step.
const LENGTH: usize = 65_521;

/// Standard normal values, by Box and Muller's transform.
pub(super) fn draw(seed: u64) -> Vec<f32> {
    let mut rng = Rng::with_seed(seed);
    let pair = || {
        let (radius, (sine, cosine)) = ((-2.0 * (1.0 - rng.f32()).ln()).sqrt(), (TAU * rng.f32()).sin_cos());
        [radius * sine, radius * cosine]
    };
    std::iter::repeat_with(pair).flatten().take(LENGTH).collect()
}

/// Has each random node read the [`INPUT`] round and round, from a place of its own.
pub(super) fn make_input(graph: &mut GraphProto) {
    graph.input.push(named(INPUT));
    let count = graph.node.iter().filter(|node| operator(node) == OPERATOR).count();
    let mut places = (0..count).map(|index| index * LENGTH / count);
    for node in std::mem::take(&mut graph.node) {
        let (OPERATOR, [like], [output]) = (operator(&node), &node.input[..], &node.output[..]) else {
            graph.node.push(node);
            continue;
        };
        let local = |name: &str| format!("{output}/{name}");
        for (name, value) in [("start", places.next().unwrap_or(0)), ("step", 1), ("length", LENGTH)] {
            graph.initializer.push(TensorProto {
                name: Some(local(name)),
                data_type: Some(DataType::INT64),
                int64_data: vec![value as i64],
                ..TensorProto::default()
            });
        }
        let steps = [
            ("Size", vec![like.clone()], local("size")),
            ("Add", vec![local("start"), local("size")], local("end")),
            ("Range", vec![local("start"), local("end"), local("step")], local("places")),
            ("Mod", vec![local("places"), local("length")], local("wrapped")),
            ("Gather", vec![INPUT.into(), local("wrapped")], local("flat")),
            ("Shape", vec![like.clone()], local("shape")),
            ("Reshape", vec![local("flat"), local("shape")], output.clone()),
        ];
        graph.node.extend(steps.map(|(operator, input, output)| NodeProto {
            op_type: Some(operator.into()),
            input,
            output: vec![output],
            ..NodeProto::default()
        }));
    }
}
