//! The convolutions that turn a waveform into frames.

use burn::prelude::*;
use otolith_nn::{Activation, Conv1d, Error, LayerNorm, NormalizedConv1d, Taps, Weights};
use rayon::prelude::*;

use super::config::{Config, ExtractorNorm};

/// Frames made at a time. The first layer's output for a whole clip would be hundreds of megabytes.
const PIECE_FRAMES: usize = 24;

pub(super) struct Extractor {
    /// The first layer, if it is normalised over time.
    first: Option<NormalizedConv1d>,
    layers: Vec<(Conv1d, Option<LayerNorm>)>,
    pub taps: Taps,
}

/// The samples that the whole stack sees for each frame.
pub(super) fn taps(config: &Config) -> Taps {
    let layers = config.conv_kernel.iter().zip(&config.conv_stride);
    layers.fold(Taps { count: 1, stride: 1, padding: [0, 0] }, |all, (count, stride)| Taps {
        count: all.count + (count - 1) * all.stride,
        stride: all.stride * stride,
        ..all
    })
}

impl Extractor {
    pub fn load(weights: Weights, config: &Config) -> Result<Self, Error> {
        let mut extractor = Self { first: None, layers: Vec::new(), taps: taps(config) };
        for (index, outputs) in config.conv_dim.iter().copied().enumerate() {
            let (convolution, norm) = (weights.at(index).at("conv"), weights.at(index).at("layer_norm"));
            let taps =
                Taps { count: config.conv_kernel[index], stride: config.conv_stride[index], padding: [0, 0] };
            let convolution = match (index, config.feat_extract_norm) {
                (0, ExtractorNorm::Group) => {
                    extractor.first = Some(NormalizedConv1d::load(convolution, norm, outputs, taps)?);
                    continue;
                }
                (0, ExtractorNorm::Layer) => Conv1d::load(convolution.unquantised(), 1, outputs, taps)?,
                _ => Conv1d::load(convolution, config.conv_dim[index - 1], outputs, taps)?,
            };
            let norm =
                (config.feat_extract_norm == ExtractorNorm::Layer).then(|| LayerNorm::load(norm, outputs));
            extractor.layers.push((convolution, norm.transpose()?));
        }
        Ok(extractor)
    }

    /// `[samples, 1]` to `[frames, channels]`. There must be samples enough for one frame.
    pub fn forward(&self, waveform: Tensor<2>) -> Tensor<2> {
        let frames = self.taps.outputs(waveform.dims()[0]);
        let first = self.first.as_ref().map(|first| first.fit(waveform.clone()));
        // A training pass keeps its tape to itself.
        let least = if waveform.is_tracked() { frames } else { 1 };
        let pieces = (0..frames).into_par_iter().step_by(PIECE_FRAMES).with_min_len(least).map(|start| {
            let samples = (PIECE_FRAMES.min(frames - start) - 1) * self.taps.stride + self.taps.count;
            let piece = waveform.clone().narrow(0, start * self.taps.stride, samples);
            let x = first.iter().fold(piece, |x, first| first.forward(x, Activation::Gelu));
            self.layers.iter().fold(x, |x, (convolution, norm)| match norm {
                Some(norm) => norm.activated(convolution.forward(x, Activation::Identity), Activation::Gelu),
                None => convolution.forward(x, Activation::Gelu),
            })
        });
        Tensor::cat(pieces.collect(), 0)
    }
}
