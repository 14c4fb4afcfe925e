//! The short-time Fourier transform and its inverse.

use std::sync::Arc;

use realfft::num_complex::Complex;
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};

use crate::features::{centred_hann, pad};

/// A transform whose frame `t` is centred on sample `t * hop`, with the signal mirrored beyond its ends:
/// that of `torch.stft`, and of [log-mel features](crate::features::Kind::LogMel).
#[derive(Clone)]
pub struct Stft {
    forward: Arc<dyn RealToComplex<f32>>,
    inverse: Arc<dyn ComplexToReal<f32>>,
    /// As long as the transform.
    window: Vec<f32>,
    hop: usize,
}

impl Stft {
    /// A periodic Hann window of `window` samples in the middle of `size`, which is even. The inverse
    /// needs a hop of at most half of the window.
    pub fn new(size: usize, window: usize, hop: usize) -> Self {
        let mut planner = RealFftPlanner::new();
        let (forward, inverse) = (planner.plan_fft_forward(size), planner.plan_fft_inverse(size));
        Self { forward, inverse, window: centred_hann(size, window, true), hop }
    }

    /// The frequencies in a frame, from 0 Hz to half of the rate.
    pub fn bins(&self) -> usize {
        self.window.len() / 2 + 1
    }

    /// Samples between frames.
    pub fn hop(&self) -> usize {
        self.hop
    }

    /// The frames of so many samples; at least one.
    pub fn frames(&self, samples: usize) -> usize {
        samples / self.hop + 1
    }

    /// Writes the real and the imaginary parts, each `[frames, bins]`.
    pub fn analyze(&self, samples: &[f32], real: &mut [f32], imaginary: &mut [f32]) {
        let Self { forward, window, hop, .. } = self;
        let (mut frame, mut spectrum) = (forward.make_input_vec(), forward.make_output_vec());
        let (mut scratch, padded) = (forward.make_scratch_vec(), pad(samples, window.len(), 0.0, true));
        let rows = real.chunks_exact_mut(self.bins()).zip(imaginary.chunks_exact_mut(self.bins()));
        for (span, (real, imaginary)) in padded.windows(window.len()).step_by(*hop).zip(rows) {
            frame.iter_mut().zip(span).zip(window).for_each(|((out, sample), weight)| *out = sample * weight);
            forward
                .process_with_scratch(&mut frame, &mut spectrum, &mut scratch)
                .expect("the plan's own buffers");
            for ((re, im), value) in real.iter_mut().zip(imaginary).zip(&spectrum) {
                (*re, *im) = (value.re, value.im);
            }
        }
    }

    /// The signal of `length` samples whose spectra are nearest to these (Griffin and Lim 1984).
    pub fn synthesize(&self, real: &[f32], imaginary: &[f32], length: usize) -> Vec<f32> {
        let (Self { inverse, window, hop, .. }, bins) = (self, self.bins());
        let (mut spectrum, mut frame) = (inverse.make_input_vec(), inverse.make_output_vec());
        let mut scratch = inverse.make_scratch_vec();
        let (mut sums, mut weights) = (vec![0.0; length + window.len()], vec![0.0; length + window.len()]);
        let rows = real.chunks_exact(bins).zip(imaginary.chunks_exact(bins));
        for (start, (real, imaginary)) in (0..=length).step_by(*hop).zip(rows) {
            spectrum
                .iter_mut()
                .zip(real)
                .zip(imaginary)
                .for_each(|((out, re), im)| *out = Complex::new(*re, *im));
            (spectrum[0].im, spectrum[bins - 1].im) = (0.0, 0.0);
            inverse.process_with_scratch(&mut spectrum, &mut frame, &mut scratch).expect("real at both ends");
            sums[start..]
                .iter_mut()
                .zip(&frame)
                .zip(window)
                .for_each(|((sum, x), weight)| *sum += x * weight);
            weights[start..].iter_mut().zip(window).for_each(|(sum, weight)| *sum += weight * weight);
        }
        let signal = sums.into_iter().zip(weights).skip(window.len() / 2).take(length);
        signal.map(|(sum, weight)| sum / (weight * window.len() as f32).max(f32::MIN_POSITIVE)).collect()
    }

    /// The gradient of the `[2, frames, bins]` real and imaginary parts that [`Self::synthesize`] takes, given
    /// that of its signal. It is the analysis of that gradient between silences, scaled as the synthesis is.
    pub fn synthesis_gradient(&self, gradient: &[f32]) -> Vec<f32> {
        let (bins, hop, size) = (self.bins(), self.hop, self.window.len());
        let mut overlap = vec![0.0; gradient.len() + size];
        for start in (0..=gradient.len()).step_by(hop) {
            overlap[start..].iter_mut().zip(&self.window).for_each(|(sum, weight)| *sum += weight * weight);
        }
        let silence = (size / 2 + 1).next_multiple_of(hop);
        let mut signal = vec![0.0; gradient.len() + 2 * silence];
        // A bin stands for its mirror image too, but for the first and the last.
        for ((out, slope), overlap) in signal[silence..].iter_mut().zip(gradient).zip(&overlap[size / 2..]) {
            *out = 2.0 * slope / (overlap * size as f32);
        }
        let [mut real, mut imaginary] = [(); 2].map(|()| vec![0.0; self.frames(signal.len()) * bins]);
        self.analyze(&signal, &mut real, &mut imaginary);
        for frame in real.chunks_exact_mut(bins) {
            (frame[0], frame[bins - 1]) = (frame[0] / 2.0, frame[bins - 1] / 2.0);
        }
        let own = silence / hop * bins..(silence / hop + self.frames(gradient.len())) * bins;
        [&real[own.clone()], &imaginary[own]].concat()
    }
}
