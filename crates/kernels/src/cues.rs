//! A mask over time and frequency, as a weighted sum of cues.

use rten_simd::Isa;
use rten_simd::ops::NumOps;

use crate::activation::gate;
use crate::vector::map;
use crate::{Buffer, Cpu, Matrix};

/// Evidence about each point of a spectrogram, as some `[frames, bins]` matrices.
///
/// Weights are `[frames, (1 + cues) * bands]`: in each frame a bias for every band of bins, then the first
/// cue's weights, and so on.
#[derive(Clone, Copy, Debug)]
pub struct Cues<'a>(pub &'a [Matrix<'a>]);

impl Cues<'_> {
    /// The bins that share their weights. The last band may have fewer.
    pub const BAND: usize = 8;

    /// `sigmoid(bias + sum_i weight_i cue_i)`, as `[frames, bins]`.
    #[rustfmt::skip]
    pub fn mask(self, cpu: Cpu, weights: Matrix) -> Buffer {
        let (bins, bands) = self.sizes();
        assert_eq!((weights.rows(), weights.columns()), (self.0[0].rows(), (1 + self.0.len()) * bands));
        let (mut sums, mut row) = (vec![[0.0; Self::BAND]; bands], vec![[0.0; Self::BAND]; bands]);
        Buffer::by_row(weights.rows(), bins, |frame, out| dispatch!(cpu, |isa| {
            let (biases, weights) = weights.row(frame).split_at(bands);
            for (sum, bias) in sums.iter_mut().zip(biases) {
                *sum = [*bias; Self::BAND];
            }
            for (cue, weights) in self.0.iter().zip(weights.chunks_exact(bands)) {
                row.as_flattened_mut()[..bins].copy_from_slice(cue.row(frame));
                for ((sum, cue), weight) in sums.iter_mut().zip(&row).zip(weights) {
                    *sum = std::array::from_fn(|bin| sum[bin] + weight * cue[bin]);
                }
            }
            map(isa, [sums.as_flattened()], out, #[inline(always)] |[sum]| gate(isa, isa.f32().one(), sum));
        }))
    }

    /// The gradient of the weights, given the [mask](Self::mask) and its gradient.
    #[rustfmt::skip]
    pub fn backward(self, cpu: Cpu, mask: Matrix, gradient: Matrix) -> Buffer {
        let (bins, bands) = self.sizes();
        let (mut of_sums, mut terms) = (vec![[0.0; Self::BAND]; bands], vec![[0.0; Self::BAND]; bands]);
        Buffer::by_row(mask.rows(), (1 + self.0.len()) * bands, |frame, out| dispatch!(cpu, |isa| {
            let (ops, (of_biases, of_weights)) = (isa.f32(), out.split_at_mut(bands));
            map(isa, [mask.row(frame), gradient.row(frame)], &mut of_sums.as_flattened_mut()[..bins],
                #[inline(always)] |[mask, gradient]| ops.mul(gradient, ops.sub(mask, ops.mul(mask, mask))));
            sum_bands(&of_sums, of_biases);
            for (cue, of_weights) in self.0.iter().zip(of_weights.chunks_exact_mut(bands)) {
                map(isa, [cue.row(frame), of_sums.as_flattened()], &mut terms.as_flattened_mut()[..bins],
                    #[inline(always)] |[cue, of_sum]| ops.mul(cue, of_sum));
                sum_bands(&terms, of_weights);
            }
        }))
    }

    fn sizes(self) -> (usize, usize) {
        let bins = self.0[0].columns();
        (bins, bins.div_ceil(Self::BAND))
    }
}

#[inline(always)]
fn sum_bands(bands: &[[f32; Cues::BAND]], out: &mut [f32]) {
    for (out, [a, b, c, d, e, f, g, h]) in out.iter_mut().zip(bands) {
        *out = ((a + e) + (c + g)) + ((b + f) + (d + h));
    }
}
