//! The depthwise convolution of images, and its gradient.

use otolith_kernels::{Cpu, Matrix, Patches, Taps};

use crate::support::{EXACT, Random, assert_close};

#[test]
fn both_passes_are_the_sums_of_their_taps() {
    let (frames, bins, outputs) = (5_usize, 6_usize, 37);
    let (taps, mut random) = (Taps { count: 3, stride: 2, padding: [1, 1] }, Random::new());
    for channels in [1, outputs] {
        let [image, weights, bias, gradient] =
            [2 * frames * bins * channels, 9 * outputs, outputs, 2 * 9 * outputs]
                .map(|count| random.values(count, 1.0));
        let mut expected: Vec<_> = bias.repeat(2 * 9).into_iter().map(f64::from).collect();
        let mut of_image = vec![0.0; image.len()];
        // Each of the two images gives 3 x 3 places.
        for (output, tap) in (0..expected.len()).flat_map(|output| (0..9).map(move |tap| (output, tap))) {
            let (place, channel) = (output / outputs, output % outputs);
            let [frame, bin] =
                [place % 9 / 3 * 2 + tap / 3, place % 3 * 2 + tap % 3].map(|at| at.wrapping_sub(1));
            if frame < frames && bin < bins {
                let input = ((place / 9 * frames + frame) * bins + bin) * channels + channel % channels;
                let weight = f64::from(weights[tap * outputs + channel]);
                expected[output] += weight * f64::from(image[input]);
                of_image[input] += weight * f64::from(gradient[output]);
            }
        }
        let (patches, weights) =
            (Patches::new([taps; 2], &[frames; 2], bins, channels), Matrix::new(&weights, outputs));
        for cpu in Cpu::available() {
            assert_close(&patches.depthwise(cpu, &image, weights, &bias), &expected, EXACT, (cpu, channels));
            let found = patches.depthwise_backward(cpu, weights, Matrix::new(&gradient, outputs));
            assert_close(&found, &of_image, EXACT, (cpu, channels));
        }
    }
}
