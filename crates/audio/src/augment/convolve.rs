//! Plays sources through impulse responses, by overlap-add.
//!
//! Responses are transformed once, a source once for all microphones, and a microphone once for all sources.

use realfft::num_complex::Complex32;

use super::fft::{Fft, fast_size};
use super::level::add_scaled;

/// The responses from several places to several microphones, ready for use again and again.
///
/// ```
/// use otolith_audio::augment::Convolver;
///
/// let convolver = Convolver::new(&[vec![vec![1.0, 0.5]]]);
/// let source = convolver.source(0, &[1.0, 2.0], 1);
/// let heard = convolver.render(&[(&source, 1.0)], 0, 4);
/// assert!(heard.iter().zip([0.0, 1.0, 2.5, 1.0]).all(|(found, exact)| (found - exact).abs() < 1e-6));
/// ```
pub struct Convolver {
    /// `[place][microphone][bin]`, divided by `size`.
    spectra: Vec<Vec<Vec<Complex32>>>,
    size: usize,
    tail: usize,
}

/// A sound at one of a [`Convolver`]'s places.
pub struct Source {
    place: usize,
    /// The silent blocks before it starts.
    skipped: usize,
    /// `[block][bin]`.
    spectra: Vec<Vec<Complex32>>,
}

impl Convolver {
    /// Takes `[place][microphone][sample]`. The lengths may differ.
    pub fn new(responses: &[Vec<Vec<f32>>]) -> Self {
        let longest = responses.iter().flatten().map(Vec::len).max().unwrap_or(0);
        // Larger blocks waste less on their tails, but more on the padding of a short utterance.
        let size = fast_size((longest * 5 / 2).max(2048));
        let (mut fft, mut padded) = (Fft::new(size), vec![0.0; size]);
        let mut transform = |response: &Vec<f32>| {
            padded.fill(0.0);
            add_scaled(&mut padded, response, 1.0 / size as f32);
            fft.forward(&mut padded)
        };
        let spectra = responses.iter().map(|place| place.iter().map(&mut transform).collect()).collect();
        Self { spectra, size, tail: longest.saturating_sub(1) }
    }

    /// For how many samples a source is still heard after it ends.
    pub fn tail(&self) -> usize {
        self.tail
    }

    /// Puts `samples` at `place`, to begin at sample `start`.
    pub fn source(&self, place: usize, samples: &[f32], start: usize) -> Source {
        let hop = self.size - self.tail;
        let (mut fft, mut padded) = (Fft::new(self.size), vec![0.0; self.size]);
        let (first, rest) = samples.split_at(samples.len().min(hop - start % hop));
        let blocks = [(start % hop, first)].into_iter().chain(rest.chunks(hop).map(|block| (0, block)));
        let transform = |(offset, block): (usize, &[f32])| {
            padded.fill(0.0);
            padded[offset..][..block.len()].copy_from_slice(block);
            fft.forward(&mut padded)
        };
        Source { place, skipped: start / hop, spectra: blocks.map(transform).collect() }
    }

    /// The first `length` samples that `microphone` hears of `sources`, each with its gain.
    ///
    /// # Panics
    ///
    /// If there is no response from a source's place to the microphone.
    pub fn render(&self, sources: &[(&Source, f32)], microphone: usize, length: usize) -> Vec<f32> {
        let (mut fft, mut block) = (Fft::new(self.size), vec![0.0; self.size]);
        let mut sum = vec![Complex32::ZERO; self.size / 2 + 1];
        let mut heard = vec![0.0; length];
        for (index, start) in (0..length).step_by(self.size - self.tail).enumerate() {
            let sounding = sources.iter().filter_map(|&(source, gain)| {
                let spectrum = source.spectra.get(index.checked_sub(source.skipped)?)?;
                Some((spectrum, &self.spectra[source.place][microphone], gain))
            });
            if sounding.clone().next().is_none() {
                continue;
            }
            sum.fill(Complex32::ZERO);
            sounding.for_each(|(spectrum, response, gain)| add_product(&mut sum, spectrum, response, gain));
            fft.inverse(&mut sum, &mut block);
            add_scaled(&mut heard[start..], &block, 1.0);
        }
        heard
    }
}

fn add_product(sum: &mut [Complex32], a: &[Complex32], b: &[Complex32], gain: f32) {
    sum.iter_mut().zip(a.iter().zip(b)).for_each(|(sum, (a, b))| *sum += a * b * gain);
}
