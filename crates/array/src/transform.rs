//! Between waveforms and spectra.

use burn::prelude::*;
use otolith_audio::Stft;
use otolith_nn::{Form, HostMatrix, Spectra};
use rayon::prelude::*;

/// The spectra of `[channel][sample]`, which are all of one length.
pub fn analyze(stft: &Stft, channels: &[impl AsRef<[f32]> + Sync], form: &Form) -> Spectra {
    let (frames, bins) = (stft.frames(channels[0].as_ref().len()), stft.bins());
    let mut values = vec![0.0; 2 * channels.len() * frames * bins];
    let (real, imaginary) = values.split_at_mut(channels.len() * frames * bins);
    (channels, real.par_chunks_mut(frames * bins), imaginary.par_chunks_mut(frames * bins))
        .into_par_iter()
        .for_each(|(samples, real, imaginary)| stft.analyze(samples.as_ref(), real, imaginary));
    let parts: Tensor<2> = HostMatrix::from_values(values, bins).to_device(&form.device());
    Spectra::new(parts.reshape([2, channels.len(), frames, bins]), form)
}

/// The `[channel][sample]` of some spectra. It carries no gradient.
pub fn synthesize(stft: &Stft, spectra: &Spectra, length: usize) -> Vec<Vec<f32>> {
    let [channels, frames, bins] = spectra.dims();
    let parts = HostMatrix::new(spectra.parts().reshape([2 * channels, frames * bins]));
    let channel = |index| stft.synthesize(parts.row(index), parts.row(channels + index), length);
    (0..channels).into_par_iter().map(channel).collect()
}
