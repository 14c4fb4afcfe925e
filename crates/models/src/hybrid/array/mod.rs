//! A front end for microphone arrays that learns from the recognition loss: masks drive dereverberation and a
//! beamformer for each talker. It takes any number of microphones, in any order and at any level.

mod beamformer;
mod clip;
mod config;
mod contrast;
mod cues;
mod dereverberator;
mod masks;
mod reference;
mod trunk;

use burn::prelude::*;
use otolith_array::{FrontEnd, Mask, Stream, refine};
use otolith_audio::Stft;
use otolith_nn::{Error, Form, HostMatrix, Weights};

use self::beamformer::{Beam, Beamformer};
use self::clip::Clip;
pub use self::config::ArrayConfig;
use self::config::Inputs;
use self::cues::Cues;
use self::dereverberator::Dereverberator;

/// The talkers are taken to keep their places for this long.
const BLOCK_SECONDS: f64 = 20.0;
/// What its weights are stored under.
const NAME: &str = "frontend";

/// The layers of a trained front end, for training and for inference.
pub struct ArrayNetwork {
    stft: Stft,
    dereverberator: Option<Dereverberator>,
    beamformer: Beamformer,
    config: ArrayConfig,
    form: Form,
    rate: u32,
}

/// One talker's part of a clip.
#[derive(Clone, Debug)]
pub struct Voice {
    /// `[samples, 1]`, as long and as loud as the clip.
    pub samples: Tensor<2>,
    /// `[frames, bins]`: the talker's share of each point.
    pub mask: Tensor<2>,
    reference: Option<Tensor<1>>,
}

impl ArrayNetwork {
    /// Whether a model's weight of this name is one of the front end's.
    pub fn owns(weight: &str) -> bool {
        weight.split_once('.').is_some_and(|(first, _)| first == NAME)
    }

    /// Builds the layers of a [checked](ArrayConfig::check) front end, from the weights of its whole model.
    pub fn load(weights: Weights, config: &ArrayConfig, rate: u32) -> Result<Self, Error> {
        let (weights, [window, hop]) = (weights.at(NAME).unquantised(), config.framing(rate));
        let stft = Stft::new(window, window, hop);
        let dereverberator = || Dereverberator::load(weights.at("wpe"), config, stft.bins());
        Ok(Self {
            dereverberator: (config.wpe.taps > 0).then(dereverberator).transpose()?,
            beamformer: Beamformer::load(weights.at("beamformer"), config, stft.bins())?,
            config: config.clone(),
            form: weights.form().clone(),
            stft,
            rate,
        })
    }

    /// `[clip][microphone][sample]` to `[clip][talker]`, for at least one clip. A clip has one microphone or
    /// more, all of one length. With only one, there is nothing for the beamformers to do.
    pub fn forward<C: AsRef<[f32]>>(&self, clips: &[impl AsRef<[C]>]) -> Vec<Vec<Voice>> {
        let mut clips: Vec<_> = clips.iter().map(|channels| self.hear(channels.as_ref())).collect();
        if let Some(dereverberator) = &self.dereverberator {
            dereverberator.forward(&mut clips);
        }
        let voices = clips.iter().zip(self.beamformer.forward(&clips)).map(|(clip, beams)| {
            let voice = |Beam { spectra, mask, reference }| Voice {
                samples: clip.waveform(&self.stft, &spectra),
                mask,
                reference,
            };
            beams.into_iter().map(voice).collect()
        });
        voices.collect()
    }

    fn hear(&self, channels: &[impl AsRef<[f32]>]) -> Clip {
        let mut clip = Clip::new(&self.stft, channels, &self.form);
        let bin_hz = self.rate as f32 / clip::window(&self.stft) as f32;
        clip.cues = (self.config.inputs == Inputs::Cues)
            .then(|| Cues::new(&clip.spectra, self.config.talkers, bin_hz));
        clip
    }
}

impl FrontEnd for ArrayNetwork {
    fn rate(&self) -> u32 {
        self.rate
    }

    fn talkers(&self) -> usize {
        self.config.talkers
    }

    fn block_seconds(&self) -> f64 {
        BLOCK_SECONDS
    }

    fn separate(&self, channels: &[&[f32]]) -> Vec<Stream> {
        let (frames, bins, hop) = (self.stft.frames(channels[0].len()), self.stft.bins(), self.stft.hop());
        let streams =
            self.forward(&[channels]).remove(0).into_iter().map(|Voice { samples, mask, reference }| {
                let mut samples = HostMatrix::new(samples).values().to_vec();
                // This pass has nothing to learn, and would cost too much in training.
                if let (passes @ 1.., Some(reference)) = (self.config.refinements(), reference) {
                    samples =
                        refine(self.rate, channels, &samples, &reference.to_device(&Device::flex()), passes);
                }
                let shares = HostMatrix::new(mask).values()[..frames * bins].into();
                Stream { samples, mask: Some(Mask { shares, bins, hop }) }
            });
        streams.collect()
    }
}
