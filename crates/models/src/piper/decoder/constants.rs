//! The tensors of a graph that are known before it runs.

use std::collections::HashMap;

use rten_onnx::onnx::{AttributeProto, DataType, GraphProto, NodeProto, TensorProto};

use crate::folder::MAX_WIDTH;
use crate::piper::graph::operator;

pub(super) struct Constants<'a>(HashMap<&'a str, &'a TensorProto>);

impl<'a> Constants<'a> {
    pub fn of(graph: &'a GraphProto) -> Self {
        let named = graph.initializer.iter().filter_map(|tensor| Some((tensor.name.as_deref()?, tensor)));
        let mut tensors: HashMap<_, _> = named.collect();
        for node in &graph.node {
            let tensor = match (operator(node), &node.input[..]) {
                ("Constant", []) => attribute(node, "value").and_then(|value| value.t.as_ref()),
                ("Identity", [input]) => tensors.get(input.as_str()).copied(),
                _ => None,
            };
            tensors.extend(node.output.first().map(String::as_str).zip(tensor));
        }
        Self(tensors)
    }

    /// That of a convolution's weights.
    pub fn shape(&self, name: &str) -> Option<[usize; 3]> {
        let sizes = <[i64; 3]>::try_from(&self.0.get(name)?.dims[..]).ok()?;
        sizes
            .iter()
            .all(|size| (1..=MAX_WIDTH as i64).contains(size))
            .then(|| sizes.map(|size| size as usize))
    }

    pub fn floats(&self, name: &str) -> Option<Vec<f32>> {
        floats(self.0.get(name)?)
    }

    pub fn integers(&self, name: &str) -> Option<Vec<i64>> {
        let tensor = self.0.get(name).filter(|tensor| tensor.data_type == Some(DataType::INT64))?;
        Some(values(tensor, &tensor.int64_data, i64::from_le_bytes))
    }
}

pub(super) fn attribute<'a>(node: &'a NodeProto, name: &str) -> Option<&'a AttributeProto> {
    node.attribute.iter().find(|attribute| attribute.name.as_deref() == Some(name))
}

pub(super) fn floats(tensor: &TensorProto) -> Option<Vec<f32>> {
    (tensor.data_type == Some(DataType::FLOAT))
        .then(|| values(tensor, &tensor.float_data, f32::from_le_bytes))
}

fn values<T: Copy, const N: usize>(
    tensor: &TensorProto,
    listed: &[T],
    parse: impl Fn([u8; N]) -> T,
) -> Vec<T> {
    match &tensor.raw_data {
        Some(bytes) => bytes.borrow().as_chunks().0.iter().map(|bytes| parse(*bytes)).collect(),
        None => listed.into(),
    }
}
