//! A dilated convolution over time, which packs each frame once, however many windows it is in.
//!
//! Frames that are a dilation apart are packed side by side. A window is then a run of words, and the next
//! window of the same *phase* starts one frame later, so the rows of the product simply overlap.

use rten_simd::Isa;
use rten_simd::ops::{BitOps, NumOps};

use super::encode::encode_floats;
use super::{Finish, PackedMatrix, PackedRows, Precision, Product};
use crate::matrix::Output;
use crate::vector::map;
use crate::{Buffer, Cpu};

/// `convolution(leaky_relu(x))`, with a stride of one and no padding.
#[derive(Clone, Debug)]
pub struct DilatedConvolution {
    /// `[outputs, taps * channels]`, in f32, or in bf16 if the channels are even.
    pub weights: PackedMatrix,
    /// The width of a frame.
    pub channels: usize,
    /// The distance between taps.
    pub dilation: usize,
    /// What negative inputs are multiplied by, at most 1.
    pub slope: f32,
}

impl DilatedConvolution {
    /// How many fewer frames come out than go in.
    pub fn reach(&self) -> usize {
        (self.weights.inputs() / self.channels - 1) * self.dilation
    }

    /// `[frames, channels]`, which is `parts` end to end, to `[frames - reach, outputs]`. It uses one thread.
    #[rustfmt::skip]
    pub fn apply(&self, cpu: Cpu, parts: &[&[f32]]) -> Buffer {
        let Self { ref weights, channels, dilation, slope } = *self;
        let (precision, outputs) = (weights.precision(), weights.outputs());
        assert!(precision == Precision::F32 || (precision == Precision::Bf16 && channels.is_multiple_of(2)));
        assert!(dilation > 0 && weights.inputs().is_multiple_of(channels));
        let frames: Vec<_> = parts.iter().flat_map(|part| part.chunks_exact(channels)).collect();
        let (count, phase_length) = (frames.len().saturating_sub(self.reach()), frames.len().div_ceil(dilation));

        let stride = precision.words(channels);
        let mut left = PackedRows::overlapping(cpu, dilation * phase_length, stride, weights);
        let mut rectified = Buffer::zeroed(channels);
        dispatch!(cpu, |isa| for phase in 0..dilation {
            let (ops, slope) = (isa.f32(), isa.f32().splat(slope));
            for (row, frame) in (phase * phase_length..).zip(frames.iter().skip(phase).step_by(dilation)) {
                map(isa, [frame], &mut rectified, #[inline(always)] |[x]| ops.max(x, ops.mul(x, slope)));
                // Its padding spills into the next row, which is written later.
                encode_floats(isa, precision, &rectified, &mut left.words[row * stride..]);
            }
        });

        let product = Product::new(cpu, &left, weights, Finish::default());
        let fill = |out: Output| for phase in 0..dilation.min(count) {
            let (first, rows) = (phase * phase_length, (count - phase).div_ceil(dilation));
            // SAFETY: these are the output's rows `phase`, `phase + dilation` and so on, up to `count`. The last
            // one's window ends at a frame that exists, and so within its phase.
            unsafe { product.write(first..first + rows, 0..outputs, out.at(phase, 0).every(dilation)) }
        };
        // SAFETY: the phases cover the rows.
        unsafe { Buffer::filled(count, outputs, fill) }
    }
}
