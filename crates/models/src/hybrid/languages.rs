//! The layers that are told a language, or that name it (Toshniwal et al. 2018).

use std::iter::repeat_n;

use burn::prelude::*;
use otolith_nn::{Embedding, Error, HostMatrix, Linear, Weights, starts};

use super::config::{Config, Variant};
use super::layers::Sequences;

/// The start of the names of their tensors, each of which has a row for each language.
pub(super) const NAME: &str = "languages";

/// Those that a model's [`Variant`] has. Languages go by their [numbers](Config::language_number).
pub(super) struct LanguageLayers {
    encoder: Option<Embedding>,
    decoder: Option<Embedding>,
    classifier: Option<Linear>,
}

impl LanguageLayers {
    /// `bins` are those left after the encoder's convolutions.
    pub fn load(weights: &Weights, config: &Config, bins: usize) -> Result<Self, Error> {
        let (weights, variant) = (weights.at(NAME), config.variant);
        let (count, width) = (config.languages.len(), config.encoder.width());
        let embedding = |name: &str, width| Embedding::load(weights.at(name), count, width);
        let classifier = || Linear::load(weights.at("classifier").unquantised(), width, count);
        Ok(Self {
            encoder: (variant.tells_encoder())
                .then(|| embedding("encoder", config.encoder.first_width(bins)))
                .transpose()?,
            decoder: variant.tells_decoder().then(|| embedding("decoder", width)).transpose()?,
            classifier: (variant == Variant::Multitask).then(classifier).transpose()?,
        })
    }

    /// What the encoder's first layer reads, given each sequence's language.
    pub fn tell_encoder(&self, (frames, lengths): Sequences, languages: &[u32]) -> Sequences {
        (add(self.encoder.as_ref(), frames, &lengths, languages), lengths)
    }

    /// The frames that the decoder attends to. Its attention weights sum to one, so wherever it looks, each
    /// step reads the language's vector.
    pub fn tell_decoder(&self, frames: Tensor<2>, lengths: &[usize], languages: &[u32]) -> Tensor<2> {
        add(self.decoder.as_ref(), frames, lengths, languages)
    }

    /// `[sequences, languages]` logits, from the mean of each sequence's frames.
    pub fn classify(&self, frames: &Tensor<2>, lengths: &[usize]) -> Option<Tensor<2>> {
        let (classifier, total) = (self.classifier.as_ref()?, frames.dims()[0]);
        let mut shares = HostMatrix::from_values(vec![0.0; lengths.len() * total], total);
        for ((row, start), length) in shares.rows_mut().zip(starts(lengths)).zip(lengths) {
            row[start..start + length].fill(1.0 / *length as f32);
        }
        Some(classifier.forward(shares.to_device(&frames.device()).matmul(frames.clone())))
    }
}

fn add(vectors: Option<&Embedding>, frames: Tensor<2>, lengths: &[usize], languages: &[u32]) -> Tensor<2> {
    let Some(vectors) = vectors else { return frames };
    assert_eq!(languages.len(), lengths.len(), "a conditioned model is told each sequence's language");
    let rows = languages.iter().zip(lengths).flat_map(|(language, length)| repeat_n(*language, *length));
    frames + vectors.forward(&rows.collect::<Vec<_>>())
}
