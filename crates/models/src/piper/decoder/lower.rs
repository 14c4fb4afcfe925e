//! Translates the nodes that follow a value into steps. Anything unexpected gives `None`, and stays with rten.

use std::collections::{HashMap, HashSet};

use otolith_kernels::{Cpu, DilatedConvolution, Matrix, PackedMatrix, Precision};
use rten_onnx::onnx::{GraphProto, NodeProto};

use super::constants::{Constants, attribute, floats};
use super::step::{Convolution, Join, Operation, Step};
use super::{BLOCK_VALUES, Decoder, FRAMES, LEAST_ROWS, Stage};
use crate::folder::MAX_WIDTH;
use crate::piper::graph::{downstream, operator};
use crate::piper::network::{SPEAKER_INPUT, TEXT_INPUTS};

/// The axes of the graph's values are batch, channel and time.
const CHANNEL_AXIS: i64 = 1;
/// Far above any vocoder's reach in frames, and its samples for each frame.
const MAX_SPAN: usize = 4096;

/// What is known of a value before the graph runs.
#[derive(Clone, Copy)]
enum Operand<'a> {
    Frames(Frames),
    /// Frames after a leaky ReLU of this slope, which the convolution that reads them applies.
    Rectified(Frames, f32),
    /// The same number throughout.
    Filled(f32),
    /// The shape of some frames.
    Shape,
    /// A vector that depends only on the speaker.
    Speaker(&'a str),
}

#[derive(Clone, Copy)]
struct Frames {
    stage: usize,
    index: usize,
    width: usize,
}

struct Lowering<'a> {
    constants: &'a Constants<'a>,
    precision: Precision,
    operands: HashMap<&'a str, Operand<'a>>,
    decoder: Decoder,
    needs: Vec<String>,
    /// Samples for each latent frame, so far.
    rate: usize,
}

pub(super) fn lower<'a>(
    graph: &'a GraphProto,
    constants: &'a Constants,
    latent: &'a str,
    width: usize,
    waveform: &str,
    precision: Precision,
) -> Option<(Decoder, Vec<String>)> {
    let mut operands = surroundings(graph);
    operands.insert(latent, Operand::Frames(Frames { stage: 0, index: 0, width }));
    let stages = vec![Stage { width, block_rows: FRAMES, steps: Vec::new(), output: 0 }];
    let decoder = Decoder { stages, speaker_widths: Vec::new() };
    let mut lowering =
        Lowering { constants, precision, operands, decoder, needs: vec![latent.into()], rate: 1 };
    for node in downstream(graph, &[latent]) {
        let results = lowering.node(node).filter(|results| results.len() == node.output.len())?;
        lowering.operands.extend(node.output.iter().map(String::as_str).zip(results));
    }
    let Operand::Frames(samples @ Frames { width: 1, .. }) = *lowering.operands.get(waveform)? else {
        return None;
    };
    lowering.stage_of(samples)?.finish(samples.index);
    Some((lowering.decoder, lowering.needs))
}

/// The values from outside that may be read: the speaker's vectors, and the mask of a batch of one.
fn surroundings(graph: &GraphProto) -> HashMap<&str, Operand<'_>> {
    let values_after = |sources| downstream(graph, sources).into_iter().flat_map(|node| &node.output);
    let of_text: HashSet<_> = values_after(&TEXT_INPUTS).collect();
    let of_speaker = values_after(&[SPEAKER_INPUT]).filter(|name| !of_text.contains(name));
    let mut operands: HashMap<_, _> =
        of_speaker.map(|name| (name.as_str(), Operand::Speaker(name))).collect();

    // A mask is `range(longest) < lengths`, with axes added.
    let (mut ranges, mut masks) = (HashSet::new(), HashSet::new());
    for node in &graph.node {
        let (Some(input), Some(output)) = (node.input.first(), node.output.first()) else { continue };
        match operator(node) {
            "Range" => ranges.insert(output),
            "Unsqueeze" | "Cast" if ranges.contains(input) => ranges.insert(output),
            "Less" if ranges.contains(input) => masks.insert(output),
            "Unsqueeze" | "Cast" if masks.contains(input) => masks.insert(output),
            _ => false,
        };
    }
    operands.extend(masks.into_iter().map(|name| (name.as_str(), Operand::Filled(1.0))));
    operands
}

impl<'a> Lowering<'a> {
    fn node(&mut self, node: &NodeProto) -> Option<Vec<Operand<'a>>> {
        use Operand::{Filled, Frames, Rectified, Shape, Speaker};
        let operand = |index: usize| {
            let name = node.input.get(index)?.as_str();
            let number = || only(self.constants.floats(name)?).map(Filled);
            self.operands.get(name).copied().or_else(number)
        };
        let axis = attribute(node, "axis").and_then(|axis| axis.i);
        // A convolution's second input is large, and is not an operand.
        let second = if operator(node).starts_with("Conv") { None } else { operand(1) };
        let result = match (operator(node), operand(0)?, second) {
            ("Conv", Frames(x), _) => self.convolution(node, x, 1.0)?,
            ("Conv", Rectified(x, slope), _) => self.convolution(node, x, slope)?,
            ("ConvTranspose", Frames(x), _) => self.upsampling(node, x, 1.0)?,
            ("ConvTranspose", Rectified(x, slope), _) => self.upsampling(node, x, slope)?,
            ("LeakyRelu", Frames(x), _) => {
                let slope = attribute(node, "alpha").map_or(Some(0.01), |alpha| alpha.f)?;
                return (slope <= 1.0).then(|| vec![Rectified(x, slope)]);
            }
            ("Tanh", Frames(x), _) => self.map(Operation::Tanh, x, x.width)?,
            ("Sigmoid", Frames(x), _) => self.map(Operation::Sigmoid, x, x.width)?,
            ("Slice", Frames(x), _) => self.slice(node, x)?,
            ("Split", Frames(x), _) if axis == Some(CHANNEL_AXIS) => return self.split(node, x),
            ("Concat", Frames(x), Some(Frames(y))) if axis == Some(CHANNEL_AXIS) && node.input.len() == 2 => {
                self.push(Operation::Join(Join::Concatenate), [x, y], x.width + y.width)?
            }
            ("Add", Frames(x), Some(Frames(y))) => self.join(Join::Add, x, y)?,
            ("Sub", Frames(x), Some(Frames(y))) => self.join(Join::Subtract, x, y)?,
            ("Mul", Frames(x), Some(Frames(y))) => self.join(Join::Multiply, x, y)?,
            ("Add", Frames(x), Some(Speaker(name))) => {
                self.needs.push(name.into());
                self.decoder.speaker_widths.push(x.width);
                self.map(Operation::AddSpeaker(self.decoder.speaker_widths.len() - 1), x, x.width)?
            }
            ("Add", Frames(x), Some(Filled(0.0)))
            | ("Add", Filled(0.0), Some(Frames(x)))
            | ("Mul", Frames(x), Some(Filled(1.0))) => x,
            ("Div", Frames(x), Some(Filled(by))) => self.map(Operation::Scale(by.recip()), x, x.width)?,
            ("Unsqueeze", Frames(x), _) if x.width == 1 => x,
            ("Shape", Frames(_), _) if node.attribute.is_empty() => return Some(vec![Shape]),
            ("ConstantOfShape", Shape, _) => {
                return Some(vec![Filled(only(floats(attribute(node, "value")?.t.as_ref()?)?)?)]);
            }
            ("Neg", Filled(value), _) => return Some(vec![Filled(-value)]),
            ("Exp", Filled(value), _) => return Some(vec![Filled(value.exp())]),
            _ => return None,
        };
        Some(vec![Frames(result)])
    }

    fn convolution(&mut self, node: &NodeProto, x: Frames, slope: f32) -> Option<Frames> {
        let ([outputs, inputs, taps], weights) = self.weights(node)?;
        let Geometry { stride: 1, dilation, padding } = Geometry::of(node)? else { return None };
        if inputs != x.width || padding[0] + padding[1] != dilation * (taps - 1) {
            return None;
        }
        let mut rows = Vec::with_capacity(weights.len());
        for output in weights.chunks_exact(inputs * taps) {
            (0..taps).for_each(|tap| rows.extend(output[tap..].iter().step_by(taps)));
        }
        let weights = self.pack(&rows, &self.bias(node, outputs)?, inputs);
        let kernel = DilatedConvolution { weights, channels: inputs, dilation, slope };
        self.map(Operation::Convolve(Convolution { kernel, padding, margin: 0 }), x, outputs)
    }

    /// A transposed convolution is a plain one whose every output is `stride` frames. It starts a stage.
    fn upsampling(&mut self, node: &NodeProto, x: Frames, slope: f32) -> Option<Frames> {
        let ([inputs, outputs, length], weights) = self.weights(node)?;
        let Geometry { stride, dilation: 1, padding } = Geometry::of(node)? else { return None };
        let taps = length / stride;
        self.rate *= stride;
        let keeps_time = padding[0] == padding[1] && 2 * padding[0] + stride == length;
        if inputs != x.width || !keeps_time || taps * stride != length || self.rate > MAX_SPAN {
            return None;
        }
        let mut rows = Vec::with_capacity(weights.len());
        for (phase, output, tap) in itertools::iproduct!(0..stride, 0..outputs, (0..taps).rev()) {
            rows.extend(weights[output * length + tap * stride + phase..].iter().step_by(outputs * length));
        }
        let weights = self.pack(&rows, &self.bias(node, outputs)?.repeat(stride), inputs);
        let kernel = DilatedConvolution { weights, channels: inputs, dilation: 1, slope };
        let convolution = Convolution { kernel, padding: [taps - 1; 2], margin: padding[0] * outputs };

        self.stage_of(x)?.finish(x.index);
        let block_rows = (BLOCK_VALUES / (stride * outputs)).max(LEAST_ROWS);
        self.decoder.stages.push(Stage { width: inputs, block_rows, steps: Vec::new(), output: 0 });
        let input = Frames { stage: x.stage + 1, index: 0, width: inputs };
        self.map(Operation::Convolve(convolution), input, outputs)
    }

    fn weights(&self, node: &NodeProto) -> Option<([usize; 3], Vec<f32>)> {
        let name = node.input.get(1)?;
        let (shape, values) = (self.constants.shape(name)?, self.constants.floats(name)?);
        (values.len() == shape.iter().product::<usize>()).then_some((shape, values))
    }

    fn bias(&self, node: &NodeProto, outputs: usize) -> Option<Vec<f32>> {
        let Some(name) = node.input.get(2) else { return Some(vec![0.0; outputs]) };
        self.constants.floats(name).filter(|bias| bias.len() == outputs)
    }

    fn pack(&self, rows: &[f32], bias: &[f32], channels: usize) -> PackedMatrix {
        // A word of bf16 must not span two frames.
        let precision = if channels.is_multiple_of(2) { self.precision } else { Precision::F32 };
        PackedMatrix::new(Cpu::current(), precision, Matrix::new(rows, rows.len() / bias.len()), Some(bias))
    }

    fn slice(&mut self, node: &NodeProto, x: Frames) -> Option<Frames> {
        let integer = |index: usize| only(self.constants.integers(node.input.get(index)?)?);
        match (integer(1)?, integer(2)?, integer(3)?, integer(4)?) {
            (0, i64::MAX, _, 1) => Some(x),
            (-1, end, CHANNEL_AXIS, -1) if end < -(x.width as i64) => {
                self.map(Operation::ReverseChannels, x, x.width)
            }
            (start @ 0.., end @ 0.., CHANNEL_AXIS, 1) => self.channels(x, start, end.min(x.width as i64)),
            _ => None,
        }
    }

    fn split(&mut self, node: &NodeProto, x: Frames) -> Option<Vec<Operand<'a>>> {
        let [first, second] = self.constants.integers(node.input.get(1)?)?.try_into().ok()?;
        let end = first.checked_add(second).filter(|end| *end == x.width as i64)?;
        Some([self.channels(x, 0, first)?, self.channels(x, first, end)?].map(Operand::Frames).into())
    }

    fn channels(&mut self, x: Frames, start: i64, end: i64) -> Option<Frames> {
        let range = usize::try_from(start).ok()?..usize::try_from(end).ok().filter(|end| *end <= x.width)?;
        self.map(Operation::Channels(range.clone()), x, range.len())
    }

    fn join(&mut self, join: Join, x: Frames, y: Frames) -> Option<Frames> {
        self.push(Operation::Join(join), [x, y], (x.width == y.width).then_some(x.width)?)
    }

    fn map(&mut self, operation: Operation, x: Frames, width: usize) -> Option<Frames> {
        self.push(operation, [x, x], width)
    }

    fn push(&mut self, operation: Operation, [x, y]: [Frames; 2], width: usize) -> Option<Frames> {
        let steps =
            &mut self.stage_of(x).filter(|_| x.stage == y.stage && (1..=MAX_WIDTH).contains(&width))?.steps;
        steps.push(Step {
            operation,
            inputs: [x.index, y.index],
            widths: [x.width, y.width],
            spent: Vec::new(),
        });
        Some(Frames { stage: x.stage, index: steps.len(), width })
    }

    /// Only the values of the newest stage can be read.
    fn stage_of(&mut self, x: Frames) -> Option<&mut Stage> {
        let [stage] = &mut self.decoder.stages[x.stage..] else { return None };
        Some(stage)
    }
}

/// Which frames a convolution of one group sees.
struct Geometry {
    stride: usize,
    dilation: usize,
    padding: [usize; 2],
}

impl Geometry {
    fn of(node: &NodeProto) -> Option<Self> {
        let mut geometry = Self { stride: 1, dilation: 1, padding: [0; 2] };
        let size = |value: &i64| usize::try_from(*value).ok().filter(|size| *size <= MAX_SPAN);
        for attribute in &node.attribute {
            match (attribute.name.as_deref()?, &attribute.ints[..]) {
                ("strides", [stride @ (1..)]) => geometry.stride = size(stride)?,
                ("dilations", [dilation @ (1..)]) => geometry.dilation = size(dilation)?,
                ("pads", [before, after]) => geometry.padding = [size(before)?, size(after)?],
                ("kernel_shape", _) | ("output_padding", [0]) => {}
                ("group", _) if attribute.i == Some(1) => {}
                _ => return None,
            }
        }
        Some(geometry)
    }
}

fn only<T>(values: Vec<T>) -> Option<T> {
    <[T; 1]>::try_from(values).ok().map(|[value]| value)
}
