//! One operation on a stream of frames.

use std::ops::{Deref, Range};

use otolith_kernels::{Activation, Buffer, Cpu, DilatedConvolution, Pointwise, multiply, scale_onto, scaled};

pub(super) struct Step {
    pub operation: Operation,
    /// The values that it reads, and their widths. An operation on one value has it twice.
    pub inputs: [usize; 2],
    pub widths: [usize; 2],
    /// Those that nothing reads after it.
    pub spent: Vec<usize>,
}

pub(super) enum Operation {
    Convolve(Convolution),
    Tanh,
    Sigmoid,
    Scale(f32),
    Channels(Range<usize>),
    ReverseChannels,
    /// Adds this one of the speaker's vectors to each frame.
    AddSpeaker(usize),
    Join(Join),
}

/// An operation on two values.
#[derive(Clone, Copy)]
pub(super) enum Join {
    Add,
    Subtract,
    Multiply,
    Concatenate,
}

pub(super) struct Convolution {
    pub kernel: DilatedConvolution,
    /// Frames of zeros before and after the stream.
    pub padding: [usize; 2],
    /// Values that are dropped from each end of the result.
    pub margin: usize,
}

/// What a step keeps from one block to the next.
#[derive(Default)]
pub(super) struct Held {
    inputs: [Vec<f32>; 2],
    /// How much of the first margin is still to be dropped.
    margin: usize,
}

/// Some frames of a value.
#[derive(Default)]
pub(super) struct Block {
    storage: Vec<f32>,
    start: usize,
}

impl Step {
    pub fn start(&self) -> Held {
        let Operation::Convolve(Convolution { padding, margin, .. }) = self.operation else {
            return Held::default();
        };
        Held { inputs: [vec![0.0; padding[0] * self.widths[0]], Vec::new()], margin }
    }

    /// All the frames that the new ones make known.
    pub fn run(&self, [x, y]: [&[f32]; 2], held: &mut Held, speaker: &[Vec<f32>], is_last: bool) -> Block {
        let (cpu, width) = (Cpu::current(), self.widths[0]);
        let tanh = |mut x: Buffer| {
            Pointwise { activation: Activation::Tanh, dropout: None, scale: 1.0 }.apply(cpu, &mut x, None);
            x
        };
        let edited = |edit: &dyn Fn(&mut [f32])| {
            let mut frames = x.to_vec();
            frames.chunks_exact_mut(width).for_each(edit);
            frames.into()
        };
        match &self.operation {
            Operation::Convolve(convolution) => convolution.run(cpu, x, held, is_last),
            Operation::Tanh => tanh(scaled(cpu, x, 1.0)).into(),
            Operation::Sigmoid => tanh(scaled(cpu, x, 0.5)).iter().map(|y| 0.5 + 0.5 * y).collect(),
            Operation::Scale(factor) => scaled(cpu, x, *factor).into(),
            Operation::Channels(range) => {
                x.chunks_exact(width).map(|frame| &frame[range.clone()]).collect::<Vec<_>>().concat().into()
            }
            Operation::ReverseChannels => edited(&<[f32]>::reverse),
            Operation::AddSpeaker(index) => edited(&|frame| scale_onto(cpu, frame, 1.0, &speaker[*index])),
            Operation::Join(join) => join.run(cpu, [x, y], self.widths, held),
        }
    }
}

impl Join {
    /// A value that came through convolutions lags behind the other, whose spare frames wait.
    fn run(self, cpu: Cpu, fresh: [&[f32]; 2], widths: [usize; 2], held: &mut Held) -> Block {
        let streams = [0, 1].map(|side| [&held.inputs[side][..], fresh[side]]);
        let [xs, ys] = [0, 1].map(|side| (held.inputs[side].len() + fresh[side].len()) / widths[side]);
        let [(x, spare_x), (y, spare_y)] = [0, 1].map(|side| split(streams[side], xs.min(ys) * widths[side]));
        let sum = |sign| {
            let mut sum = y.concat();
            let (earlier, later) = sum.split_at_mut(x[0].len());
            scale_onto(cpu, earlier, sign, x[0]);
            scale_onto(cpu, later, sign, x[1]);
            sum.into()
        };
        let result = match self {
            Self::Add => sum(1.0),
            Self::Subtract => sum(-1.0),
            Self::Multiply => multiply(cpu, &x.concat(), &y.concat()).into(),
            Self::Concatenate => {
                let (x, y) = (x.concat(), y.concat());
                let pairs = x.chunks_exact(widths[0]).zip(y.chunks_exact(widths[1]));
                pairs.flat_map(<[_; 2]>::from).collect::<Vec<_>>().concat().into()
            }
        };
        held.inputs = [spare_x.concat(), spare_y.concat()];
        result
    }
}

impl Convolution {
    fn run(&self, cpu: Cpu, fresh: &[f32], held: &mut Held, is_last: bool) -> Block {
        let (earlier, width) = (&held.inputs[0][..], self.kernel.channels);
        let zeros = vec![0.0; if is_last { self.padding[1] * width } else { 0 }];
        let mut result = Block::from(self.kernel.apply(cpu, &[earlier, fresh, &zeros]));
        let used = (earlier.len() + fresh.len()).saturating_sub(self.kernel.reach() * width);
        held.inputs[0] = split([earlier, fresh], used).1.concat();

        let dropped = held.margin.min(result.len());
        (result.start, held.margin) = (result.start + dropped, held.margin - dropped);
        if is_last {
            result.storage.truncate(result.storage.len() - self.margin);
        }
        result
    }
}

/// Two slices end to end, as those of their values before `at`, and the rest.
fn split([first, second]: [&[f32]; 2], at: usize) -> ([&[f32]; 2], [&[f32]; 2]) {
    let (first, second) =
        (first.split_at(at.min(first.len())), second.split_at(at.saturating_sub(first.len())));
    ([first.0, second.0], [first.1, second.1])
}

impl Deref for Block {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &self.storage[self.start..]
    }
}

impl From<Buffer> for Block {
    fn from(buffer: Buffer) -> Self {
        let (storage, start) = buffer.into_parts();
        Self { storage, start }
    }
}

impl From<Vec<f32>> for Block {
    fn from(storage: Vec<f32>) -> Self {
        Self { storage, start: 0 }
    }
}

impl FromIterator<f32> for Block {
    fn from_iter<I: IntoIterator<Item = f32>>(values: I) -> Self {
        Vec::from_iter(values).into()
    }
}
