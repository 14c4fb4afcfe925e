//! A convolution of images in which each output channel reads one input channel: its own, or the only one.

use std::ops::Range;

use super::Patches;
use crate::{Buffer, Cpu, Matrix};

/// Sums that run side by side, which fill the widest vector.
const LANES: usize = 16;

impl Patches {
    /// `[frames', bins', outputs]`, from `[taps, outputs]` weights and a bias for each output.
    pub fn depthwise(&self, cpu: Cpu, image: &[f32], weights: Matrix, bias: &[f32]) -> Buffer {
        assert!([1, bias.len()].contains(&self.input[2]) && weights.columns() == bias.len());
        Buffer::by_row(self.count(), bias.len(), |patch, out| {
            out.copy_from_slice(bias);
            dispatch!(cpu, |_| self.each_tap(
                patch,
                #[inline(always)]
                |tap, place| {
                    let sums = out.iter_mut().zip(weights.row(tap));
                    match &image[place] {
                        &[x] => sums.for_each(|(sum, weight)| *sum += weight * x),
                        values => sums.zip(values).for_each(|((sum, weight), x)| *sum += weight * x),
                    }
                }
            ));
        })
    }

    /// The gradient of the image, given that of what [`Self::depthwise`] returned.
    pub fn depthwise_backward(&self, cpu: Cpu, weights: Matrix, gradient: Matrix) -> Buffer {
        let mut of_image = Buffer::zeroed(self.input.iter().product());
        dispatch!(cpu, |_| for patch in 0..self.count() {
            self.each_tap(
                patch,
                #[inline(always)]
                |tap, place| {
                    let (weights, slopes) = (weights.row(tap), gradient.row(patch));
                    match &mut of_image[place] {
                        [sum] => *sum += dot(weights, slopes),
                        sums => {
                            sums.iter_mut().zip(weights).zip(slopes).for_each(|((sum, w), g)| *sum += w * g)
                        }
                    }
                },
            );
        });
        of_image
    }

    /// Visits the taps of a patch that are not on padding, each with where its channels are in the image.
    #[inline(always)]
    fn each_tap(&self, patch: usize, mut visit: impl FnMut(usize, Range<usize>)) {
        let channels = self.input[2];
        for (at, run) in self.runs(patch) {
            for (tap, start) in (at / channels..).zip(run.step_by(channels)) {
                visit(tap, start..start + channels);
            }
        }
    }
}

#[inline(always)]
fn dot(a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (a, b) in a.iter().zip(b) {
        sums.iter_mut().zip(a).zip(b).for_each(|((sum, a), b)| *sum += a * b);
    }
    sums.into_iter().chain(a_rest.iter().zip(b_rest).map(|(a, b)| a * b)).sum()
}
