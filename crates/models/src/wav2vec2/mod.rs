//! wav2vec 2.0 (Baevski et al. 2020) with a CTC head, in both of its arrangements of layer norms.

mod aligning;
mod config;
mod extractor;
pub(crate) mod tuning;
mod voices;

use std::path::Path;

use burn::prelude::*;
use otolith_nn::{
    Activation, AttentionWeights, Conv1d, FeedForward, Fusion, HostMatrix, LayerNorm, Linear, Loader,
    SelfAttention, Taps, TransformerBlock, Weights, from_rows,
};
use otolith_text::vocabulary::{Token, Vocabulary};

use self::config::Config;
use self::extractor::Extractor;
pub(crate) use self::voices::Voices;
use crate::batch::Encoded;
use crate::folder::{self, Checked, Error};
use crate::guide::{Guide, Profile};
use crate::memo::Memo;
use crate::tuning::hub;
use crate::{Heard, Recognizer, Task, ctc};

const VOCABULARY: &str = "vocab.json";
/// Added to that of a waveform that is normalised.
const LEAST_VARIANCE: f64 = 1e-7;
const PROFILE: Profile = Profile { beam: 64, max_beam: ctc::MAX_BEAM, lm_weight: 0.4, lists_repeats: false };

/// A wav2vec2 model, with its vocabulary.
pub struct Wav2Vec2 {
    network: Network,
    vocabulary: Vocabulary,
    input: config::Extractor,
    blank: u32,
    languages: Option<Vec<String>>,
    memo: Option<Memo>,
    device: Device,
}

struct Network {
    extractor: Extractor,
    extractor_norm: LayerNorm,
    projection: Linear,
    positions: Conv1d,
    /// After the blocks if their own norms come first, and otherwise before them.
    norm: LayerNorm,
    norm_first: bool,
    blocks: Vec<TransformerBlock>,
    head: Linear,
}

impl Wav2Vec2 {
    /// Loads a model that transformers saved.
    pub fn load(loader: Loader) -> Result<Self, Error> {
        let config = Config::read(loader.folder, folder::CONFIG)?;
        let network = || loader.load(&format!("{config:?}"), |weights| Network::load(weights, &config));
        Self::new(loader.folder, &config, loader.form.device(), network)
    }

    fn new(
        folder: &Path,
        config: &Config,
        device: Device,
        network: impl FnOnce() -> Result<Network, otolith_nn::Error>,
    ) -> Result<Self, Error> {
        let vocabulary = read_vocabulary(folder, config)?;
        Ok(Self {
            input: folder::read_extractor(folder)?,
            languages: languages(folder, &vocabulary)?,
            network: network()?,
            vocabulary,
            blank: config.blank,
            memo: None,
            device,
        })
    }

    /// The best tokens of each clip, timed in frames.
    pub fn tokens(&self, clips: &[&[f32]]) -> Vec<Vec<Token>> {
        self.logits(clips).greedy_ctc(self.blank)
    }

    fn logits(&self, clips: &[&[f32]]) -> Encoded {
        let frames = |clip: &[f32]| self.network.extractor.taps.outputs(clip.len());
        Encoded::recalling(self.memo.as_ref(), clips, frames, |batch| self.encode(batch))
    }

    /// The `[frames, tokens]` logits of clips, one after another. Each must be long enough for a frame.
    pub fn encode(&self, clips: &[&[f32]]) -> HostMatrix {
        let extract =
            |clip: &&[f32]| self.network.extractor.forward(waveform(clip, &self.input, &self.device));
        HostMatrix::new(self.network.forward(clips.iter().map(extract)).0)
    }

    fn languages(&self) -> Option<Vec<&str>> {
        Some(self.languages.as_ref()?.iter().map(String::as_str).collect())
    }
}

fn read_vocabulary(folder: &Path, config: &Config) -> Result<Vocabulary, Error> {
    folder::read(folder, VOCABULARY, |json| Vocabulary::from_characters_json(json, config.vocab_size))
}

/// No file of the originals states them, but the models trained on LibriSpeech share one vocabulary.
fn languages(folder: &Path, vocabulary: &Vocabulary) -> Result<Option<Vec<String>>, Error> {
    hub::languages(
        folder,
        vocabulary.spelling().starts_with(" ETAONIHSRDLUMWCFGYPBVK'XJQZ").then_some(&["en"]),
    )
}

/// `[samples, 1]`, normalised if the model expects that.
fn waveform(clip: &[f32], input: &config::Extractor, device: &Device) -> Tensor<2> {
    let (count, mut samples) = (clip.len() as f64, clip.to_vec());
    if input.do_normalize {
        let mean = clip.iter().map(|x| f64::from(*x)).sum::<f64>() / count;
        let variance = clip.iter().map(|x| (f64::from(*x) - mean).powi(2)).sum::<f64>() / count;
        let scale = (variance + LEAST_VARIANCE).sqrt().recip() as f32;
        samples.iter_mut().for_each(|x| *x = (*x - mean as f32) * scale);
    }
    from_rows([&samples[..]], 1, device)
}

impl Network {
    fn load(weights: Weights, config: &Config) -> Result<Self, otolith_nn::Error> {
        let (model, width, norm_first) =
            (weights.at("wav2vec2"), config.hidden_size, config.do_stable_layer_norm);
        let (encoder, channels) = (model.at("encoder"), config.conv_dim[config.conv_dim.len() - 1]);
        let blocks = encoder.at("layers").layers(config.num_hidden_layers, |block| {
            let attention = AttentionWeights {
                norm: block.at("layer_norm"),
                inputs: ["q_proj", "k_proj", "v_proj"].map(|part| block.at("attention").at(part)),
                output: block.at("attention.out_proj"),
            };
            let parts = ["final_layer_norm", "feed_forward.intermediate_dense", "feed_forward.output_dense"];
            Ok(TransformerBlock {
                attention: SelfAttention::load(attention, width, config.num_attention_heads)?,
                feed_forward: FeedForward::load(
                    parts.map(|name| block.at(name)),
                    width,
                    config.intermediate_size,
                    Activation::Gelu,
                )?,
                norm_first,
            })
        });
        let (count, groups) = (config.num_conv_pos_embeddings, config.num_conv_pos_embedding_groups);
        let taps = Taps { count, stride: 1, padding: [count / 2, (count - 1) / 2] };
        Ok(Self {
            extractor: Extractor::load(model.at("feature_extractor.conv_layers"), config)?,
            extractor_norm: LayerNorm::load(model.at("feature_projection.layer_norm"), channels)?,
            projection: Linear::load(model.at("feature_projection.projection"), channels, width)?,
            positions: Conv1d::load_weight_normed(encoder.at("pos_conv_embed.conv"), width, groups, taps)?,
            norm: LayerNorm::load(encoder.at("layer_norm"), width)?,
            norm_first,
            blocks: blocks?,
            head: Linear::load(weights.at("lm_head").unquantised(), width, config.vocab_size)?,
        })
    }

    /// What the extractor makes of each clip to `[frames, tokens]`, with the lengths.
    fn forward(&self, features: impl Iterator<Item = Tensor<2>>) -> (Tensor<2>, Vec<usize>) {
        let embedded = features.map(|frames| {
            let x = self.projection.fused(frames, Fusion::after(&self.extractor_norm));
            self.positions.forward(x.clone(), Activation::Gelu) + x
        });
        let embedded: Vec<_> = embedded.collect();
        let lengths: Vec<_> = embedded.iter().map(|x| x.dims()[0]).collect();
        let x = Tensor::cat(embedded, 0);
        let x = if self.norm_first { x } else { self.norm.forward(x) };
        let x = self.blocks.iter().fold(x, |x, block| block.forward(x, &lengths));
        let norm = self.norm_first.then_some(&self.norm);
        (self.head.fused(x, Fusion { norm, ..Fusion::default() }), lengths)
    }
}

impl Recognizer for Wav2Vec2 {
    fn rate(&self) -> u32 {
        self.input.sampling_rate
    }

    fn keep_encodings(&mut self) {
        self.memo.get_or_insert_default();
    }

    fn check(&self, task: &Task) -> Result<(), String> {
        task.check_plain(self.languages().as_deref(), PROFILE)
    }

    fn recognize(&self, clips: &[&[f32]], task: &Task) -> Vec<Heard> {
        let frame_seconds = self.network.extractor.taps.stride as f64 / f64::from(self.rate());
        let language = task.only_language(self.languages().as_deref());
        let guide = Guide::new(task, PROFILE, &self.vocabulary, frame_seconds);
        let heard =
            ctc::hear(&self.logits(clips), self.blank, task.needs_beam().then(|| PROFILE.beam(task)), guide);
        heard.into_iter().map(|heard| heard.in_language(&language)).collect()
    }
}
