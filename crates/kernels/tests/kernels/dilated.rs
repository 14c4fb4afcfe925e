//! The dilated convolution, against its definition.

use otolith_kernels::{DilatedConvolution, Matrix, PackedMatrix, Precision};

use crate::support::{Random, assert_close, targets, tolerance};

#[test]
fn it_is_the_sum_over_taps_of_rectified_frames() {
    let mut random = Random::new();
    // Frames, channels, outputs, taps and dilation. The last two have fewer results than phases, and none.
    let shapes =
        [[40, 32, 32, 7, 3], [61, 6, 1, 5, 12], [9, 34, 70, 1, 1], [15, 2, 17, 3, 6], [4, 8, 8, 3, 2]];
    for shape @ [frames, channels, outputs, taps, dilation] in shapes {
        let (x, bias) = (random.values(frames * channels, 1.0), random.values(outputs, 1.0));
        let weights = random.values(outputs * taps * channels, 1.0);
        let value = |index: usize| {
            let (frame, output) = (index / outputs, index % outputs);
            let term = |(at, weight): (usize, &f32)| {
                let x = f64::from(x[(frame + at / channels * dilation) * channels + at % channels]);
                f64::from(*weight) * if x < 0.0 { x / 4.0 } else { x }
            };
            let row = &weights[output * taps * channels..][..taps * channels];
            f64::from(bias[output]) + row.iter().enumerate().map(term).sum::<f64>()
        };
        let expected: Vec<_> = (0..(frames - (taps - 1) * dilation) * outputs).map(value).collect();
        for (cpu, precision) in targets().filter(|(_, precision)| *precision != Precision::Int8) {
            let weights =
                PackedMatrix::new(cpu, precision, Matrix::new(&weights, taps * channels), Some(&bias));
            let convolution = DilatedConvolution { weights, channels, dilation, slope: 0.25 };
            let (earlier, later) = x.split_at(3 * channels);
            let found = convolution.apply(cpu, &[earlier, &[], later]);
            assert_close(&found, &expected, tolerance(precision), (cpu, precision, shape));
        }
    }
}
