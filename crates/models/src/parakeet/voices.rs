//! Parakeet's first blocks as a speaker encoder.

use burn::prelude::*;
use otolith_audio::features::LogMel;
use otolith_nn::{HostMatrix, Loader};

use super::config::{self, Config};
use super::encoder::Encoder;
use super::{features, max_frames};
use crate::folder::{self, Checked, Error};
use crate::speaker::{Embedding, SpeakerEncoder, at_standard_level, pool};

/// Voices are most distinct after this many.
const BLOCKS: usize = 4;

pub(crate) struct Voices {
    mel: LogMel,
    encoder: Encoder,
    device: Device,
}

impl Voices {
    pub fn load(loader: Loader) -> Result<Self, Error> {
        let mut sizes = Config::read(loader.folder, folder::CONFIG)?.encoder_config;
        sizes.num_hidden_layers = sizes.num_hidden_layers.min(BLOCKS);
        let mel = config::read_features(loader.folder, sizes.num_mel_bins)?;
        let encoder = loader
            .load("", |weights| Encoder::load(weights.at("encoder"), &sizes, max_frames(mel, &sizes)))?;
        Ok(Self { mel: LogMel::new(mel), encoder, device: loader.form.device() })
    }
}

impl SpeakerEncoder for Voices {
    fn rate(&self) -> u32 {
        self.mel.config().rate
    }

    fn embed(&self, clip: &[f32]) -> Embedding {
        let (clip, bins) = (at_standard_level(clip), self.mel.config().bins);
        let (frames, _) = self.encoder.forward_clips(&[features(&self.mel, &clip)], bins, &self.device);
        pool(&HostMatrix::new(frames), &clip, self.rate())
    }
}
