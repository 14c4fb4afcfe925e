//! Reads an ONNX file, and finds the way through its graph.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufReader, Seek};
use std::path::Path;

use rten_onnx::onnx::{GraphProto, ModelProto, NodeProto, ValueInfoProto};
use rten_onnx::protobuf::varint::read_varint;

/// Refuses what no voice has: loops, which might never end, and weights in other files.
pub(super) fn read(path: &Path) -> Result<ModelProto, String> {
    let checked = || {
        let mut reader = BufReader::new(File::open(path)?);
        let size = reader.get_ref().metadata()?.len();
        check(&mut reader, Message::Model, size)?;
        File::open(path)
    };
    let file = checked().map_err(|error| error.to_string())?;
    ModelProto::parse_file(file).map_err(|error| error.to_string())
}

#[derive(Clone, Copy)]
enum Message {
    Model,
    Graph,
    Node,
    Attribute,
    Tensor,
    Value,
    Type,
    TensorType,
    Shape,
    Flat,
}

/// The parser believes any length and follows any nesting, so a file could exhaust the memory or the stack.
fn check(reader: &mut BufReader<File>, message: Message, mut left: u64) -> io::Result<()> {
    use Message::*;
    let damaged = || io::Error::other("it is cut short, or is not ONNX");
    while left > 0 {
        let mut number = || -> io::Result<u64> {
            let mut bytes = io::Read::take(&mut *reader, left);
            let value = read_varint(&mut bytes).map_err(|_| damaged())?;
            left = bytes.limit();
            Ok(value)
        };
        let tag = number()?;
        let length = match tag % 8 {
            0 => number().map(|_| 0)?,
            1 => 8,
            2 => number()?,
            5 => 4,
            _ => return Err(damaged()),
        };
        left = left.checked_sub(length).ok_or_else(damaged)?;
        // The fields' numbers are those of onnx.proto.
        let inner = match (message, tag / 8) {
            (Attribute, 6) | (Type, 4) => {
                return Err(io::Error::other("it has loops, branches or sequences"));
            }
            (Tensor, 13) => return Err(io::Error::other("it takes weights from another file")),
            (Model, 7) => Graph,
            (Graph, 1) => Node,
            (Node, 5) => Attribute,
            (Graph | Attribute, 5) => Tensor,
            (Graph, 11..=13) => Value,
            (Value, 2) => Type,
            (Type, 1) => TensorType,
            (TensorType, 2) => Shape,
            (Model, 8 | 14) | (Shape, 1) => Flat,
            _ => {
                Seek::seek_relative(reader, length as i64)?;
                continue;
            }
        };
        check(reader, inner, length)?;
    }
    Ok(())
}

pub(super) fn operator(node: &NodeProto) -> &str {
    node.op_type.as_deref().unwrap_or_default()
}

pub(super) fn named(name: &str) -> ValueInfoProto {
    ValueInfoProto { name: Some(name.into()), r#type: None }
}

/// The nodes that depend on any of these values. ONNX lists a node after those that it reads.
pub(super) fn downstream<'a>(graph: &'a GraphProto, sources: &[&'a str]) -> Vec<&'a NodeProto> {
    let mut reached: HashSet<_> = sources.iter().copied().collect();
    let depends = |node: &&'a NodeProto| {
        let depends = node.input.iter().any(|input| reached.contains(input.as_str()));
        reached.extend(node.output.iter().map(String::as_str).filter(|_| depends));
        depends
    };
    graph.node.iter().filter(depends).collect()
}

/// Makes these values the outputs, and drops all that they do not need.
pub(super) fn cut(graph: &mut GraphProto, outputs: &[String]) {
    let mut needed: HashSet<_> = outputs.iter().cloned().collect();
    graph.node.reverse();
    graph.node.retain(|node| {
        let is_needed = node.output.iter().any(|output| needed.contains(output));
        needed.extend(node.input.iter().filter(|_| is_needed).cloned());
        is_needed
    });
    graph.node.reverse();
    let is_needed = |name: &Option<String>| name.as_ref().is_some_and(|name| needed.contains(name));
    graph.initializer.retain(|tensor| is_needed(&tensor.name));
    graph.value_info.clear();
    graph.output = outputs.iter().map(|name| named(name)).collect();
}
