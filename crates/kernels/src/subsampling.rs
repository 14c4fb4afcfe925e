//! A stack of strided convolutions over time and frequency, computed a frame at a time.
//!
//! The first layer's output is 64 times the size of its input. Keeping only the three frames of each
//! layer that the next one needs keeps the whole stack in cache.

use rayon::prelude::*;

use crate::convolution::weighted_sum;
use crate::matrix::{Output, pieces, sequences};
use crate::product::{Finish, PackedRows, Product};
use crate::{Activation, Buffer, Cpu, Matrix, PackedMatrix};

/// A 3 x 3 convolution with stride 2 and padding 1, in which each output channel reads one input
/// channel; then, optionally, a pointwise convolution; then a ReLU.
#[derive(Clone, Copy, Debug)]
pub struct StridedStage<'a> {
    /// `[9, channels]`: time, then frequency.
    pub weights: Matrix<'a>,
    /// `[channels]`
    pub bias: &'a [f32],
    /// `[channels, channels]`
    pub pointwise: Option<&'a PackedMatrix>,
}

/// Output frames of one job. Each job repeats about one frame's work.
const JOB_FRAMES: usize = 32;

/// `[frames, bins]` to `[frames', channels * bins']`, where each stage halves both, rounding up.
pub fn subsample(cpu: Cpu, stages: &[StridedStage], features: Matrix, lengths: &[usize]) -> Buffer {
    let (factor, channels) = (1 << stages.len(), stages[0].bias.len());
    let bins = features.columns().div_ceil(factor);
    let (mut jobs, mut frames) = (Vec::new(), 0);
    for rows in sequences(lengths, features.rows()) {
        let (length, sequence) = (rows.len().div_ceil(factor), features.slice(rows, 0..features.columns()));
        jobs.extend(pieces(0..length, JOB_FRAMES).map(|own| (sequence, frames, own)));
        frames += length;
    }
    let fill = |out: Output| {
        jobs.into_par_iter().for_each(|(features, first_row, own)| {
            let mut layers: Vec<_> =
                (1..).zip(stages).map(|(depth, stage)| Layer::new(cpu, stage, features, depth)).collect();
            for frame in own {
                let values = compute(cpu, &mut layers, features, frame);
                let out = out.at(first_row + frame, 0).as_ptr();
                for (bin, values) in values.chunks_exact(channels).enumerate() {
                    for (channel, value) in values.iter().enumerate() {
                        // SAFETY: each job has its own rows of the output.
                        unsafe { out.add(channel * bins + bin).write(*value) };
                    }
                }
            }
        });
    };
    assert!(stages.iter().all(|stage| stage.bias.len() == channels));
    // SAFETY: the jobs cover every row, and a frame every column.
    unsafe { Buffer::filled(frames, channels * bins, fill) }
}

/// A stage, and the last three frames of its output.
struct Layer<'a> {
    stage: &'a StridedStage<'a>,
    frames: usize,
    bins: usize,
    /// `[3, bins, channels]`; frame `t` is in slot `t % 3`.
    ring: Buffer,
    held: [Option<usize>; 3],
    packed: Option<PackedRows>,
}

impl<'a> Layer<'a> {
    fn new(cpu: Cpu, stage: &'a StridedStage<'a>, features: Matrix, depth: usize) -> Self {
        let (frames, bins) = (features.rows().div_ceil(1 << depth), features.columns().div_ceil(1 << depth));
        let packed = stage.pointwise.map(|pointwise| PackedRows::new(cpu, bins, pointwise));
        Self {
            stage,
            frames,
            bins,
            ring: Buffer::zeroed(3 * bins * stage.bias.len()),
            held: [None; 3],
            packed,
        }
    }
}

/// One frame of the last layer, as `[bins, channels]`.
fn compute<'a>(cpu: Cpu, layers: &'a mut [Layer], features: Matrix, frame: usize) -> &'a [f32] {
    let (layer, below) = layers.split_last_mut().expect("there is at least one stage");
    let (stage, channels) = (layer.stage, layer.stage.bias.len());
    let out = &mut layer.ring[frame % 3 * layer.bins * channels..][..layer.bins * channels];
    if layer.held[frame % 3].replace(frame) == Some(frame) {
        return out;
    }
    let (frames_in, bins_in) =
        below.last().map_or((features.rows(), features.columns()), |l| (l.frames, l.bins));
    let inputs = |centre: usize, limit: usize| (2 * centre).saturating_sub(1)..limit.min(2 * centre + 2);
    let times = inputs(frame, frames_in);
    let mut spectra = Vec::new();
    for time in times.clone() {
        if below.is_empty() {
            spectra.extend_from_slice(features.row(time));
        } else {
            compute(cpu, below, features, time);
        }
    }
    let activation = if stage.pointwise.is_some() { Activation::Identity } else { Activation::Relu };
    let mut taps = Vec::with_capacity(9);
    dispatch!(cpu, |isa| for (bin, out) in out.chunks_exact_mut(channels).enumerate() {
        taps.clear();
        for time in times.clone() {
            for input in inputs(bin, bins_in) {
                let offset = match below.last() {
                    None => (time - times.start) * bins_in + input,
                    Some(_) => (time % 3 * bins_in + input) * channels,
                };
                taps.push((offset, stage.weights.row((time + 1 - 2 * frame) * 3 + input + 1 - 2 * bin)));
            }
        }
        let position = Output::new(out, channels);
        // SAFETY: `out` holds one value for each channel.
        unsafe {
            match below.last() {
                None => weighted_sum::<_, true>(isa, &spectra, &taps, stage.bias, activation, position),
                Some(below) => {
                    weighted_sum::<_, false>(isa, &below.ring, &taps, stage.bias, activation, position)
                }
            }
        }
        if let Some(packed) = &mut layer.packed {
            packed.set(isa, bin, out);
        }
    });
    if let (Some(packed), Some(pointwise)) = (&layer.packed, stage.pointwise) {
        let finish = Finish { activation: Activation::Relu, add: None };
        Product::new(cpu, packed, pointwise, finish).write_to(0..layer.bins, 0..channels, out, channels);
    }
    out
}
