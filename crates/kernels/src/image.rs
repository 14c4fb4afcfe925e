//! Convolution and pooling over time and frequency.
//!
//! A batch of images is `[frames, bins, channels]`. A convolution is a matrix product whose rows,
//! the patches, are gathered as they are packed and never all exist at once.

mod depthwise;

use std::ops::Range;

use crate::matrix::{Output, Rows, pieces, sequences};
use crate::pointwise::add_to;
use crate::product::{DEPTH, Finish, add_transposed_product};
use crate::{Activation, Buffer, Cpu, Linear, Matrix, PackedMatrix};

/// Which frames, or bins, each output of a convolution sees.
#[derive(Clone, Copy, Debug)]
pub struct Taps {
    /// How many.
    pub count: usize,
    /// The distance between outputs.
    pub stride: usize,
    /// Zeros before and after the sequence.
    pub padding: [usize; 2],
}

impl Taps {
    /// The number of outputs for so many frames.
    pub fn outputs(self, frames: usize) -> usize {
        (frames + self.padding[0] + self.padding[1])
            .checked_sub(self.count)
            .map_or(0, |spare| spare / self.stride + 1)
    }

    fn reach(self, output: usize, inputs: Range<usize>) -> Reach {
        let start = output * self.stride;
        let skipped = self.padding[0].saturating_sub(start);
        let end = (start + self.count).saturating_sub(self.padding[0]).min(inputs.len());
        Reach {
            skipped,
            inputs: inputs.start + start.saturating_sub(self.padding[0]).min(end)..inputs.start + end,
        }
    }
}

/// The inputs that one output sees, after some taps that fall on padding.
struct Reach {
    skipped: usize,
    inputs: Range<usize>,
}

/// Where each output of a convolution finds its patch, which is `[time taps, frequency taps, channels]`.
pub struct Patches {
    frames: Vec<Reach>,
    bins: Vec<Reach>,
    taps: [usize; 2],
    input: [usize; 3],
}

/// Patches whose gradients stay in the second-level cache beside the weights.
const SCATTER_VALUES: usize = 1 << 16;

impl Patches {
    /// Plans a convolution of sequences of these lengths.
    pub fn new([time, frequency]: [Taps; 2], lengths: &[usize], bins: usize, channels: usize) -> Self {
        let frames = lengths.iter().sum();
        let reaches = |taps: Taps, inputs: Range<usize>| {
            (0..taps.outputs(inputs.len())).map(move |output| taps.reach(output, inputs.clone()))
        };
        Self {
            frames: sequences(lengths, frames).into_iter().flat_map(|rows| reaches(time, rows)).collect(),
            bins: reaches(frequency, 0..bins).collect(),
            taps: [time.count, frequency.count],
            input: [frames, bins, channels],
        }
    }

    fn count(&self) -> usize {
        self.frames.len() * self.bins.len()
    }

    fn size(&self) -> usize {
        self.taps[0] * self.taps[1] * self.input[2]
    }

    /// A patch's runs of values: where each starts in the patch, and where it is in the image.
    #[inline(always)]
    fn runs(&self, patch: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
        let (time, frequency) = (&self.frames[patch / self.bins.len()], &self.bins[patch % self.bins.len()]);
        let [_, bins, channels] = self.input;
        time.inputs.clone().zip(time.skipped..).map(move |(frame, tap)| {
            let start = (frame * bins + frequency.inputs.start) * channels;
            (
                (tap * self.taps[1] + frequency.skipped) * channels,
                start..start + frequency.inputs.len() * channels,
            )
        })
    }

    /// `activation(convolution(image))`, as `[frames', bins', outputs]`.
    pub fn convolve(
        &self,
        cpu: Cpu,
        image: &[f32],
        weights: &PackedMatrix,
        activation: Activation,
    ) -> Buffer {
        assert_eq!(image.len(), self.input.iter().product());
        let (linear, finish) = (Linear { norm: None, weights, activation }, Finish { activation, add: None });
        let fill = |out: Output| {
            for rows in pieces(0..self.count(), DEPTH) {
                let out = out.at(rows.start, 0);
                // SAFETY: these rows of the output exist.
                unsafe { linear.run(cpu, &Gathered { patches: self, image, rows }, finish, out) };
            }
        };
        // SAFETY: the pieces cover the rows.
        unsafe { Buffer::filled(self.count(), weights.outputs(), fill) }
    }

    /// The gradients of the image (if `weights` is given, transposed), the weights and the bias.
    /// `rectified` is the output, if it went through a ReLU.
    pub fn backward(
        &self,
        cpu: Cpu,
        precision: crate::Precision,
        image: &[f32],
        weights: Option<&PackedMatrix>,
        rectified: Option<&[f32]>,
        gradient: Matrix,
    ) -> (Option<Buffer>, [Buffer; 2]) {
        let (outputs, size) = (gradient.columns(), self.size());
        let mut of_image = weights.map(|_| Buffer::zeroed(image.len()));
        let (mut of_weights, mut of_bias) = (Buffer::zeroed(outputs * size), Buffer::zeroed(outputs));
        let mut passed = Buffer::zeroed(DEPTH * outputs);
        for rows in pieces(0..self.count(), DEPTH) {
            dispatch!(cpu, |isa| for (row, passed) in rows.clone().zip(passed.chunks_exact_mut(outputs)) {
                match rectified {
                    None => passed.copy_from_slice(gradient.row(row)),
                    Some(output) => {
                        for ((passed, value), y) in
                            passed.iter_mut().zip(gradient.row(row)).zip(&output[row * outputs..])
                        {
                            *passed = f32::from_bits(value.to_bits() & u32::from(*y > 0.0).wrapping_neg());
                        }
                    }
                }
                add_to(isa, passed, &mut of_bias);
            });
            let passed = Matrix::new(&passed[..rows.len() * outputs], outputs);
            let gathered = Gathered { patches: self, image, rows: rows.clone() };
            add_transposed_product(cpu, precision, passed, &gathered, &mut of_weights);
            let Some((weights, of_image)) = weights.zip(of_image.as_mut()) else { continue };
            for part in pieces(0..rows.len(), (SCATTER_VALUES / size).max(1).next_multiple_of(24)) {
                let of_patches = weights.apply(cpu, passed.row_range(part.clone()));
                dispatch!(cpu, |isa| for (row, patch) in part.zip(of_patches.chunks_exact(size)) {
                    for (at, run) in self.runs(rows.start + row) {
                        add_to(isa, &patch[at..], &mut of_image[run]);
                    }
                });
            }
        }
        (of_image, [of_weights, of_bias])
    }

    /// The largest value of each channel of each patch, as `[frames', bins', channels]`. Padding is ignored.
    pub fn pool(&self, cpu: Cpu, image: &[f32]) -> Buffer {
        let channels = self.input[2];
        Buffer::by_row(self.count(), channels, |patch, out| {
            out.fill(f32::NEG_INFINITY);
            dispatch!(cpu, |_| for (_, run) in self.runs(patch) {
                for values in image[run].chunks_exact(channels) {
                    out.iter_mut().zip(values).for_each(|(out, x)| *out = if *x > *out { *x } else { *out });
                }
            });
        })
    }

    /// The gradient of the image, given that of what [`Self::pool`] returned. The first of equals takes it.
    pub fn pool_backward(&self, cpu: Cpu, image: &[f32], pooled: &[f32], gradient: &[f32]) -> Buffer {
        let channels = self.input[2];
        let (mut of_image, mut left) = (Buffer::zeroed(image.len()), vec![0.0f32; channels]);
        let outputs = pooled.chunks_exact(channels).zip(gradient.chunks_exact(channels));
        dispatch!(cpu, |_| for (patch, (largest, gradient)) in outputs.enumerate() {
            left.copy_from_slice(gradient);
            for (_, run) in self.runs(patch) {
                for (values, out) in
                    image[run.clone()].chunks_exact(channels).zip(of_image[run].chunks_exact_mut(channels))
                {
                    for (((x, out), largest), left) in values.iter().zip(out).zip(largest).zip(&mut left) {
                        let taken = if x == largest { *left } else { 0.0 };
                        (*out, *left) = (*out + taken, *left - taken);
                    }
                }
            }
        });
        of_image
    }
}

/// Some patches of an image, as the rows of a matrix.
struct Gathered<'a> {
    patches: &'a Patches,
    image: &'a [f32],
    rows: Range<usize>,
}

impl Rows for Gathered<'_> {
    fn rows(&self) -> usize {
        self.rows.len()
    }

    fn columns(&self) -> usize {
        self.patches.size()
    }

    fn fetch<'a>(&'a self, row: usize, scratch: &'a mut [f32]) -> &'a [f32] {
        let mut end = 0;
        for (at, run) in self.patches.runs(self.rows.start + row) {
            if end < at {
                scratch[end..at].fill(0.0);
            }
            end = at + run.len();
            scratch[at..end].copy_from_slice(&self.image[run]);
        }
        if end < scratch.len() {
            scratch[end..].fill(0.0);
        }
        scratch
    }
}
