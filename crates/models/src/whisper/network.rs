//! Whisper's encoder and decoder (Radford et al. 2022).

use burn::prelude::*;
use otolith_nn::{
    Activation, AttentionWeights, CrossAttention, DecoderBlock, Embedding, Error, FeedForward, LayerNorm,
    Linear, Loader, Memory, SelfAttention, TransformerBlock, TransformerDecoder, Weights,
};

use super::config::Config;
use super::stem::Stem;

/// The model was trained on clips padded to this many frames, which is 30 s.
pub(super) const WINDOW_FRAMES: usize = 1500;

pub(super) struct Network {
    pub stem: Stem,
    positions: Embedding,
    blocks: Vec<TransformerBlock>,
    norm: LayerNorm,
    pub decoder: TransformerDecoder,
}

impl Network {
    pub fn load(loader: Loader, config: &Config) -> Result<Self, Error> {
        loader.load(&format!("{config:?}"), |weights| Self::build(weights, config))
    }

    pub fn build(weights: Weights, config: &Config) -> Result<Self, Error> {
        let (encoder, width) = (weights.at("model.encoder"), config.d_model);
        let blocks = encoder.at("layers").layers(config.encoder_layers, |block| {
            Ok(TransformerBlock {
                attention: SelfAttention::load(
                    attention(&block, "self_attn"),
                    width,
                    config.encoder_attention_heads,
                )?,
                feed_forward: feed_forward(&block, width, config.encoder_ffn_dim)?,
                norm_first: true,
            })
        });
        Ok(Self {
            stem: Stem::load(&encoder, config)?,
            positions: Embedding::load(encoder.at("embed_positions"), WINDOW_FRAMES, width)?,
            blocks: blocks?,
            norm: LayerNorm::load(encoder.at("layer_norm"), width)?,
            decoder: load_decoder(&weights, config)?,
        })
    }

    /// Encodes each clip, padded with silence or cut to so many frames, for the decoder.
    pub fn listen(&self, clips: &[(&[f32], usize)]) -> Vec<Memory> {
        let features = clips.iter().map(|(clip, frames)| self.stem.features(clip, *frames));
        let (encoded, lengths) = self.encode(features.map(|own| own.to_device(&self.stem.device)));
        encoded.split_with_sizes(lengths, 0).into_iter().map(|x| self.decoder.remember(x)).collect()
    }

    /// The [features](Stem::features) of each clip to `[frames, width]`, with the lengths.
    pub fn encode(&self, features: impl Iterator<Item = Tensor<2>>) -> (Tensor<2>, Vec<usize>) {
        let embedded = features.map(|features| {
            let x = self.stem.forward(features);
            let places: Vec<_> = (0..x.dims()[0] as u32).collect();
            (x + self.positions.forward(&places), places.len())
        });
        let (embedded, lengths): (Vec<_>, Vec<_>) = embedded.unzip();
        let x = self.blocks.iter().fold(Tensor::cat(embedded, 0), |x, block| block.forward(x, &lengths));
        (self.norm.forward(x), lengths)
    }
}

fn load_decoder(weights: &Weights, config: &Config) -> Result<TransformerDecoder, Error> {
    let (decoder, width, heads) =
        (weights.at("model.decoder"), config.d_model, config.decoder_attention_heads);
    let blocks = decoder.at("layers").layers(config.decoder_layers, |block| {
        Ok(DecoderBlock {
            attention: SelfAttention::load(attention(&block, "self_attn"), width, heads)?,
            cross_attention: Some(CrossAttention::load(attention(&block, "encoder_attn"), width, heads)?),
            feed_forward: feed_forward(&block, width, config.decoder_ffn_dim)?,
        })
    });
    let output = if config.tie_word_embeddings == Some(false) {
        weights.at("proj_out")
    } else {
        decoder.at("embed_tokens")
    };
    Ok(TransformerDecoder {
        tokens: Embedding::load(decoder.at("embed_tokens"), config.vocab_size, width)?,
        positions: Some(Embedding::load(decoder.at("embed_positions"), config.max_target_positions, width)?),
        dropout: weights.dropout(),
        blocks: blocks?,
        norm: LayerNorm::load(decoder.at("layer_norm"), width)?,
        output: Linear::load(output, width, config.vocab_size)?,
    })
}

fn attention<'a>(block: &Weights<'a>, name: &str) -> AttentionWeights<'a> {
    AttentionWeights {
        norm: block.at(format!("{name}_layer_norm")),
        inputs: ["q_proj", "k_proj", "v_proj"].map(|part| block.at(name).at(part)),
        output: block.at(name).at("out_proj"),
    }
}

fn feed_forward(block: &Weights, width: usize, inner: usize) -> Result<FeedForward, Error> {
    FeedForward::load(
        ["final_layer_norm", "fc1", "fc2"].map(|name| block.at(name)),
        width,
        inner,
        Activation::Gelu,
    )
}
