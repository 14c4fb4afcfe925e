//! The FastConformer encoder.

use burn::prelude::*;
use otolith_nn::{
    Activation, AttentionWeights, ConformerBlock, ConvolutionModule, DepthwiseSubsampling, Error,
    FeedForward, LayerNorm, Linear, PositionWeights, SelfAttention, Shift, Weights, from_rows,
};

use super::config::EncoderConfig;

#[derive(Clone, Debug)]
pub(super) struct Encoder {
    subsampling: DepthwiseSubsampling,
    projection: Linear,
    input_scale: Option<f32>,
    blocks: Vec<ConformerBlock>,
}

impl Encoder {
    /// `max_frames` counts the frames of one sequence after subsampling.
    pub fn load(weights: Weights, config: &EncoderConfig, max_frames: usize) -> Result<Self, Error> {
        let (factor, channels, width) =
            (config.subsampling_factor, config.subsampling_conv_channels, config.hidden_size);
        // The checkpoint numbers the ReLUs too.
        let layer = |index| weights.at("subsampling.layers").at(index);
        let separable = (1..factor.ilog2()).map(|stage| (layer(3 * stage - 1), Some(layer(3 * stage))));
        let stages: Vec<_> = [(layer(0), None)].into_iter().chain(separable).collect();
        Ok(Self {
            subsampling: DepthwiseSubsampling::load(&stages, channels)?,
            projection: Linear::load(
                weights.at("subsampling.linear"),
                channels * config.num_mel_bins.div_ceil(factor),
                width,
            )?,
            input_scale: config.scale_input.then(|| (width as f32).sqrt()),
            blocks: weights
                .at("layers")
                .layers(config.num_hidden_layers, |block| load_block(block, config, max_frames))?,
        })
    }

    /// How many frames of features become one.
    pub fn factor(&self) -> usize {
        self.subsampling.factor()
    }

    /// [`Self::forward`] for the features of each clip.
    pub fn forward_clips(&self, clips: &[Vec<f32>], bins: usize, device: &Device) -> (Tensor<2>, Vec<usize>) {
        let lengths: Vec<_> = clips.iter().map(|features| features.len() / bins).collect();
        self.forward(from_rows(clips.iter().map(Vec::as_slice), bins, device), &lengths)
    }

    /// `[frames, bins]` to `[frames', width]`, with the new lengths.
    pub fn forward(&self, features: Tensor<2>, lengths: &[usize]) -> (Tensor<2>, Vec<usize>) {
        let (x, lengths) = self.subsampling.forward(features, lengths);
        let mut x = self.projection.forward(x);
        if let Some(scale) = self.input_scale {
            x = x * scale;
        }
        (self.blocks.iter().fold(x, |x, block| block.forward(x, &lengths)), lengths)
    }
}

fn load_block(weights: Weights, config: &EncoderConfig, max_frames: usize) -> Result<ConformerBlock, Error> {
    let (width, inner) = (config.hidden_size, config.intermediate_size);
    let feed_forward = |name: &str| {
        let parts = [format!("norm_{name}"), format!("{name}.linear1"), format!("{name}.linear2")];
        FeedForward::load(parts.map(|part| weights.at(part)), width, inner, Activation::Silu)
    };
    let (attention, conv) = (weights.at("self_attn"), weights.at("conv"));
    let positions = PositionWeights {
        projection: attention.at("relative_k_proj"),
        biases: ["bias_u", "bias_v"].map(|name| attention.at(name)),
        shift: Shift::Exact,
    };
    let attention = AttentionWeights {
        norm: weights.at("norm_self_att"),
        inputs: ["q_proj", "k_proj", "v_proj"].map(|name| attention.at(name)),
        output: attention.at("o_proj"),
    };
    Ok(ConformerBlock {
        first: Some(feed_forward("feed_forward1")?),
        attention: SelfAttention::load(attention, width, config.num_attention_heads)?
            .with_positions(positions, max_frames)?,
        convolution: ConvolutionModule::load(weights.at("norm_conv"), conv, width, config.conv_kernel_size)?,
        second: feed_forward("feed_forward2")?,
        norm: LayerNorm::load(weights.at("norm_out"), width)?,
    })
}
