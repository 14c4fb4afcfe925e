//! The loop that every kind of feature shares: frame, window, transform, filter.

use std::f64::consts::TAU;
use std::sync::Arc;

use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};

use super::mel::Filter;

/// Frames filtered at once, one in each vector lane. Most filters are too short to fill a vector.
const LANES: usize = 16;

#[derive(Clone)]
pub(super) struct FilterBank {
    transform: Arc<dyn RealToComplex<f32>>,
    inverse: Arc<dyn ComplexToReal<f32>>,
    /// No longer than the transform, which takes zeros after it.
    window: Vec<f32>,
    hop: usize,
    filters: Vec<Filter>,
}

impl FilterBank {
    pub fn new(fft: usize, window: Vec<f32>, hop: usize, filters: Vec<Filter>) -> Self {
        let mut planner = RealFftPlanner::new();
        let (transform, inverse) = (planner.plan_fft_forward(fft), planner.plan_fft_inverse(fft));
        Self { transform, inverse, window, hop, filters }
    }

    /// The power in each filter, as `[frames, filters]`. `load` fills each frame from its span of
    /// the signal, before the window is applied.
    pub fn powers(
        &self,
        signal: &[f32],
        frames: usize,
        mut load: impl FnMut(&[f32], &mut [f32]),
    ) -> Vec<f32> {
        let Self { transform, window, hop, filters, .. } = self;
        let (mut frame, mut spectrum) = (transform.make_input_vec(), transform.make_output_vec());
        let (mut scratch, mut power) = (transform.make_scratch_vec(), vec![[0.0; LANES]; spectrum.len()]);
        let mut spans = signal.windows(window.len()).step_by(*hop);
        let mut output = vec![0.0; frames * filters.len()];
        for rows in output.chunks_mut(LANES * filters.len()) {
            for (lane, span) in (0..LANES.min(rows.len() / filters.len())).zip(&mut spans) {
                let (head, padding) = frame.split_at_mut(window.len());
                load(span, head);
                head.iter_mut().zip(window).for_each(|(sample, weight)| *sample *= weight);
                padding.fill(0.0);
                transform
                    .process_with_scratch(&mut frame, &mut spectrum, &mut scratch)
                    .expect("the plan's own buffers");
                power.iter_mut().zip(&spectrum).for_each(|(power, value)| power[lane] = value.norm_sqr());
            }
            for (bin, filter) in filters.iter().enumerate() {
                let column = rows[bin..].iter_mut().step_by(filters.len());
                column.zip(weigh(filter, &power)).for_each(|(out, sum)| *out = sum);
            }
        }
        output
    }

    /// The gradient of the signal, given that of a function of each of its [powers](Self::powers), whose
    /// derivative is `slope`. Frames are loaded as they are, and the window is as long as the transform.
    pub fn backward(&self, signal: &[f32], gradient: &[f32], slope: impl Fn(f32) -> f32) -> Vec<f32> {
        let Self { transform, inverse, window, hop, filters } = self;
        let (mut frame, mut spectrum) = (transform.make_input_vec(), transform.make_output_vec());
        let (mut scratch, mut inverse_scratch) = (transform.make_scratch_vec(), inverse.make_scratch_vec());
        let (mut power, mut of_power) = (vec![0.0; spectrum.len()], vec![0.0; spectrum.len()]);
        let mut of_signal = vec![0.0; signal.len()];
        for (start, gradient) in (0..).step_by(*hop).zip(gradient.chunks_exact(filters.len())) {
            frame
                .iter_mut()
                .zip(&signal[start..])
                .zip(window)
                .for_each(|((out, x), weight)| *out = x * weight);
            transform
                .process_with_scratch(&mut frame, &mut spectrum, &mut scratch)
                .expect("the plan's own buffers");
            power.iter_mut().zip(&spectrum).for_each(|(power, value)| *power = value.norm_sqr());
            of_power.fill(0.0);
            for (filter, gradient) in filters.iter().zip(gradient) {
                filter.spread(gradient * slope(filter.apply(&power)), &mut of_power);
            }
            spectrum.iter_mut().zip(&of_power).for_each(|(value, slope)| *value *= slope);
            // The inverse supplies the square's factor of two wherever a bin has a mirror image.
            for bin in [0].into_iter().chain(window.len().is_multiple_of(2).then_some(window.len() / 2)) {
                spectrum[bin] = (2.0 * spectrum[bin].re).into();
            }
            inverse
                .process_with_scratch(&mut spectrum, &mut frame, &mut inverse_scratch)
                .expect("real at both ends");
            of_signal[start..]
                .iter_mut()
                .zip(&frame)
                .zip(window)
                .for_each(|((sum, x), weight)| *sum += x * weight);
        }
        of_signal
    }
}

/// Applies a filter to each lane of `[frequency][lane]`.
fn weigh(filter: &Filter, power: &[[f32; LANES]]) -> [f32; LANES] {
    let mut sums = [0.0; LANES];
    for (weight, power) in filter.weights.iter().zip(&power[filter.first..]) {
        sums.iter_mut().zip(power).for_each(|(sum, power)| *sum += weight * power);
    }
    sums
}

/// A Hann window. A periodic one is a symmetric one of a sample more, without its last.
pub(super) fn hann(length: usize, periodic: bool) -> impl Iterator<Item = f64> {
    let period = (length - usize::from(!periodic)) as f64;
    (0..length).map(move |index| 0.5 - 0.5 * (TAU * index as f64 / period).cos())
}
