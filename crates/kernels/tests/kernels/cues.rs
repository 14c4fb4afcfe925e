//! Masks from weighted cues.

use otolith_kernels::{Cpu, Cues, Matrix};

use crate::reference::sigmoid;
use crate::support::{EXACT, Random, assert_close};

#[test]
fn a_mask_and_its_gradient_match_the_reference() {
    let (mut random, frames) = (Random::new(), 5);
    for (count, bins) in [(1, 3usize), (2, 16), (3, 41)] {
        let bands = bins.div_ceil(Cues::BAND);
        let cues: Vec<_> = (0..count).map(|_| random.values(frames * bins, 3.0)).collect();
        let (weights, gradient) =
            (random.values(frames * (1 + count) * bands, 2.0), random.values(frames * bins, 1.0));
        let (mut mask, mut of_weights) = (Vec::new(), vec![0.0; weights.len()]);
        for point in 0..frames * bins {
            let terms = [1.0].into_iter().chain(cues.iter().map(|cue| f64::from(cue[point])));
            let terms =
                (point / bins * (1 + count) * bands + point % bins / Cues::BAND..).step_by(bands).zip(terms);
            let share = sigmoid(terms.clone().map(|(at, cue)| f64::from(weights[at]) * cue).sum());
            terms.for_each(|(at, cue)| {
                of_weights[at] += f64::from(gradient[point]) * share * (1.0 - share) * cue
            });
            mask.push(share);
        }
        let cues: Vec<_> = cues.iter().map(|cue| Matrix::new(cue, bins)).collect();
        for cpu in Cpu::available() {
            let found = Cues(&cues).mask(cpu, Matrix::new(&weights, (1 + count) * bands));
            assert_close(&found, &mask, EXACT, (cpu, bins));
            let found = Cues(&cues).backward(cpu, Matrix::new(&found, bins), Matrix::new(&gradient, bins));
            assert_close(&found, &of_weights, EXACT, (cpu, bins));
        }
    }
}
