//! Real Fourier transforms, planned once for each size and thread.

use std::cell::RefCell;
use std::sync::Arc;

use realfft::num_complex::Complex32;
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};

thread_local! {
    static PLANNER: RefCell<RealFftPlanner<f32>> = RefCell::new(RealFftPlanner::new());
}

pub struct Fft {
    forward: Arc<dyn RealToComplex<f32>>,
    inverse: Arc<dyn ComplexToReal<f32>>,
    scratch: Vec<Complex32>,
}

/// The smallest size of the form 2ⁿ or 3·2ⁿ that holds `length` samples. Those are fast, and few.
pub fn fast_size(length: usize) -> usize {
    let power = length.max(8).next_power_of_two();
    if power / 4 * 3 >= length { power / 4 * 3 } else { power }
}

impl Fft {
    pub fn new(size: usize) -> Self {
        let (forward, inverse) = PLANNER
            .with_borrow_mut(|planner| (planner.plan_fft_forward(size), planner.plan_fft_inverse(size)));
        let scratch = vec![Complex32::ZERO; forward.get_scratch_len().max(inverse.get_scratch_len())];
        Self { forward, inverse, scratch }
    }

    /// Leaves `samples` garbled.
    pub fn forward(&mut self, samples: &mut [f32]) -> Vec<Complex32> {
        let mut spectrum = self.forward.make_output_vec();
        self.forward.process_with_scratch(samples, &mut spectrum, &mut self.scratch).expect("the size fits");
        spectrum
    }

    /// Does not divide by the size, and leaves `spectrum` garbled.
    pub fn inverse(&mut self, spectrum: &mut [Complex32], samples: &mut [f32]) {
        (spectrum[0].im, spectrum[samples.len() / 2].im) = (0.0, 0.0);
        self.inverse.process_with_scratch(spectrum, samples, &mut self.scratch).expect("the size fits");
    }
}
