//! wav2vec2's convolutions as a speaker encoder.

use burn::prelude::*;
use otolith_nn::{HostMatrix, LayerNorm, Loader};

use super::config::{self, Config};
use super::extractor::Extractor;
use super::waveform;
use crate::folder::{self, Checked, Error};
use crate::speaker::{Embedding, SpeakerEncoder, at_standard_level, pool};

pub(crate) struct Voices {
    input: config::Extractor,
    extractor: Extractor,
    norm: LayerNorm,
    device: Device,
}

impl Voices {
    pub fn load(loader: Loader) -> Result<Self, Error> {
        let config = Config::read(loader.folder, folder::CONFIG)?;
        let (extractor, norm) = loader.load("", |weights| {
            let (model, channels) = (weights.at("wav2vec2"), config.conv_dim[config.conv_dim.len() - 1]);
            Ok((
                Extractor::load(model.at("feature_extractor.conv_layers"), &config)?,
                LayerNorm::load(model.at("feature_projection.layer_norm"), channels)?,
            ))
        })?;
        Ok(Self {
            input: folder::read_extractor(loader.folder)?,
            extractor,
            norm,
            device: loader.form.device(),
        })
    }
}

impl SpeakerEncoder for Voices {
    fn rate(&self) -> u32 {
        self.input.sampling_rate
    }

    fn embed(&self, clip: &[f32]) -> Embedding {
        let mut clip = at_standard_level(clip);
        clip.resize(clip.len().max(self.extractor.taps.count), 0.0);
        let frames = self.norm.forward(self.extractor.forward(waveform(&clip, &self.input, &self.device)));
        pool(&HostMatrix::new(frames), &clip, self.rate())
    }
}
