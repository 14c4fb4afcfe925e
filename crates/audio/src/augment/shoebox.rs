//! Impulse responses of a rectangular room, by the image-source method (Allen and Berkley, 1979).
//!
//! A response has some 10⁵ echoes, each between two samples, and a sinc filter for each is what makes
//! the method slow. Here an echo of amplitude `a` at sample `n + f` only adds `a·fᵏ` to sample `n` of a few
//! signals. Their spectra are the terms of the Taylor series of the delay, `exp(-iωf) = Σ (-iω)ᵏ fᵏ / k!`.

use std::f64::consts::{LN_10, PI, SQRT_2};

use realfft::num_complex::Complex32;

use super::fft::{Fft, fast_size};

/// A place in metres from a corner of the room: along its length, its width and its height.
pub type Point = [f64; 3];

/// In metres a second, at 20 °C.
const SPEED_OF_SOUND: f64 = 343.0;
/// The samples by which every response is late, which leaves room for the ringing before an echo.
pub const RESPONSE_DELAY: usize = 40;
/// With `|f| ≤ ½`, the series is then within 0.1% at the highest frequency.
const TERMS: usize = 8;
/// The share of the band, at its top, that fades out so that an echo's ringing is short.
const ROLL_OFF: f32 = 0.05;
/// Echoes are all positive, and pile up to an offset that no real room has. A filter removes it.
const HIGH_PASS_HZ: f64 = 20.0;

/// An empty room whose walls all absorb alike, at every frequency.
///
/// ```
/// use otolith_audio::augment::Shoebox;
///
/// let room = Shoebox { size: [6.0, 5.0, 3.0], rt60: 0.3 };
/// let response = room.response([1.0, 2.0, 1.5], [3.0, 2.5, 1.0], 16_000);
/// assert!(response.len() > 4800);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shoebox {
    /// Length, width and height in metres.
    pub size: [f64; 3],
    /// Seconds for sound to fall by 60 dB, by Sabine's formula. With 0, nothing is reflected.
    pub rt60: f64,
}

/// The images of a source along one axis.
struct Image {
    /// The square of its distance from the microphone, in samples.
    squared: f32,
    /// What the walls on the way leave of the amplitude.
    gain: f32,
}

impl Shoebox {
    /// The `rt60` that Sabine's formula gives a room of this size if its walls absorb everything.
    pub fn shortest_rt60([length, width, height]: [f64; 3]) -> f64 {
        let surface = 2.0 * (length * width + width * height + height * length);
        24.0 * LN_10 * length * width * height / (SPEED_OF_SOUND * surface)
    }

    /// The response at `rate` hertz, until `rt60` after the direct sound, whose gain is 1 at a metre.
    ///
    /// The two points must differ and lie in the room. Time grows with `rt60³` over the volume.
    pub fn response(&self, source: Point, microphone: Point, rate: u32) -> Vec<f32> {
        let per_metre = f64::from(rate) / SPEED_OF_SOUND;
        let distance = source.iter().zip(microphone).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt();
        let reach = distance * per_metre + self.rt60 * f64::from(rate) + 1.0;
        let [along, across, up] = [0, 1, 2]
            .map(|axis| self.images(self.size[axis], source[axis], microphone[axis], per_metre, reach));

        let limit = (reach * reach) as f32;
        let mut moments = vec![[0.0; TERMS]; reach as usize + 2];
        for x in &along {
            for y in across.iter().take_while(|y| x.squared + y.squared < limit) {
                let (squared, gain) = (x.squared + y.squared, x.gain * y.gain * per_metre as f32);
                let heard = up.partition_point(|z| squared + z.squared < limit);
                add_echoes(&mut moments, squared, gain, &up[..heard]);
            }
        }
        let mut response = sum_series(&moments);
        high_pass(&mut response, rate);
        response
    }

    /// Those within `reach` samples that are not silent, nearest first.
    fn images(&self, side: f64, source: f64, microphone: f64, per_metre: f64, reach: f64) -> Vec<Image> {
        let absorption = (Self::shortest_rt60(self.size) / self.rt60).min(1.0);
        let reflection = (1.0 - absorption).sqrt();
        let most = (reach / per_metre / side) as i32 + 1;
        let image = |walls: i32| {
            let place = f64::from(walls) * side + if walls % 2 == 0 { source } else { side - source };
            let squared = ((place - microphone) * per_metre).powi(2) as f32;
            Image { squared, gain: reflection.powi(walls.abs()) as f32 }
        };
        // The product of three smaller gains could be subnormal, which is slow.
        let mut images: Vec<_> = (-most..=most).map(image).filter(|image| image.gain > 1e-6).collect();
        images.sort_by(|a, b| a.squared.total_cmp(&b.squared));
        images
    }
}

/// Adds a column of images, whose other two axes give `squared` and `gain`, to `[sample][power]`.
fn add_echoes(moments: &mut [[f32; TERMS]], squared: f32, gain: f32, column: &[Image]) {
    // Adding this leaves no bits for a fraction, so the low bits are the nearest whole number.
    const ROUNDER: f32 = (1 << 23) as f32;
    for image in column {
        let delay = (squared + image.squared).sqrt();
        let amplitude = gain * image.gain / delay;
        let rounded = delay + ROUNDER;
        let fraction = delay - (rounded - ROUNDER);
        let square = fraction * fraction;
        let low = [1.0, fraction, square, square * fraction].map(|power| power * amplitude);
        let high = low.map(|term| term * (square * square));
        let sums = &mut moments[(rounded.to_bits() - ROUNDER.to_bits()) as usize];
        *sums =
            std::array::from_fn(|power| sums[power] + if power < 4 { low[power] } else { high[power - 4] });
    }
}

/// Turns `[sample][power]` into samples, by Horner's rule on the spectra.
fn sum_series(moments: &[[f32; TERMS]]) -> Vec<f32> {
    let length = moments.len() + 2 * RESPONSE_DELAY;
    let size = fast_size(length + RESPONSE_DELAY);
    let (mut fft, mut samples) = (Fft::new(size), vec![0.0; size]);
    let band: Vec<_> = (0..=size / 2).map(|bin| 2.0 * bin as f32 / size as f32).collect();
    let mut sum = vec![Complex32::ZERO; band.len()];
    for power in (0..TERMS).rev() {
        samples.fill(0.0);
        samples[RESPONSE_DELAY..].iter_mut().zip(moments).for_each(|(sample, sums)| *sample = sums[power]);
        let step = PI as f32 / (power + 1) as f32;
        for ((sum, term), frequency) in sum.iter_mut().zip(fft.forward(&mut samples)).zip(&band) {
            *sum = term + Complex32::new(sum.im, -sum.re) * (step * frequency);
        }
    }
    for (sum, frequency) in sum.iter_mut().zip(&band) {
        let fade = ((1.0 - frequency) / ROLL_OFF).min(1.0);
        *sum *= fade * fade * (3.0 - 2.0 * fade) / size as f32;
    }
    fft.inverse(&mut sum, &mut samples);
    samples.truncate(length);
    samples
}

/// A Butterworth filter of the second order.
fn high_pass(samples: &mut [f32], rate: u32) {
    let k = (PI * HIGH_PASS_HZ / f64::from(rate)).tan();
    let gain = 1.0 / (1.0 + SQRT_2 * k + k * k);
    let feedback = [2.0 * (k * k - 1.0) * gain, (1.0 - SQRT_2 * k + k * k) * gain];
    let mut state = [0.0; 2];
    for sample in samples {
        let input = gain * f64::from(*sample);
        let output = input + state[0];
        state = [state[1] - 2.0 * input - feedback[0] * output, input - feedback[1] * output];
        *sample = output as f32;
    }
}
