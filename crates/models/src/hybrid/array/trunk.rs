//! The layers of a mask network that see more than one frame.

use burn::prelude::*;
use otolith_nn::{
    Activation, Error, Fusion, LayerNorm, Linear, LstmShape, PositionWeights, SelfAttention, SequenceLstm,
    Shift, TransformerBlock, Weights,
};

use super::config::{BlstmMasks, MaskConfig, TransformerMasks};
use crate::hybrid::attention_encoder::{attention_weights, feed_forward};

#[allow(clippy::large_enum_variant, reason = "a front end has one or two")]
pub(super) enum Trunk {
    Blstm(Vec<(SequenceLstm, Linear)>),
    Transformer { input: Linear, blocks: Vec<TransformerBlock>, norm: LayerNorm },
}

impl Trunk {
    pub fn load(weights: &Weights, config: MaskConfig, inputs: usize) -> Result<Self, Error> {
        match config {
            MaskConfig::Blstm(config) => Self::blstm(weights.at("brnn"), config, inputs),
            MaskConfig::Transformer(config) => Self::transformer(weights.at("transformer"), config, inputs),
        }
    }

    fn blstm(weights: Weights, config: BlstmMasks, inputs: usize) -> Result<Self, Error> {
        let BlstmMasks { layers, cells, width } = config;
        let layers = (0..layers).map(|index| {
            let inputs = if index == 0 { inputs } else { width };
            let shape = LstmShape { inputs, channels: 1, width: cells, directions: 2 };
            Ok((
                SequenceLstm::load(weights.at(format!("birnn{index}")), 0, shape)?,
                Linear::load(weights.at(format!("bt{index}")), 2 * cells, width)?,
            ))
        });
        layers.collect::<Result<_, _>>().map(Self::Blstm)
    }

    fn transformer(weights: Weights, config: TransformerMasks, inputs: usize) -> Result<Self, Error> {
        let TransformerMasks { layers, width, heads, inner, reach } = config;
        let blocks = (0..layers).map(|index| {
            let block = weights.at("encoders").at(index);
            let attention =
                SelfAttention::load(attention_weights(&block, ["norm1", "self_attn"]), width, heads)?;
            let [projection, u, v] =
                ["linear_pos", "pos_bias_u", "pos_bias_v"].map(|name| block.at("self_attn").at(name));
            let positions = PositionWeights { projection, biases: [u, v], shift: Shift::Exact };
            Ok(TransformerBlock {
                attention: attention.restricted(positions, reach)?,
                feed_forward: feed_forward(
                    &block,
                    ["norm2", "feed_forward"],
                    width,
                    inner,
                    Activation::Relu,
                )?,
                norm_first: true,
            })
        });
        Ok(Self::Transformer {
            blocks: blocks.collect::<Result<_, Error>>()?,
            input: Linear::load(weights.at("embed"), inputs, width)?,
            norm: LayerNorm::load(weights.at("after_norm"), width)?,
        })
    }

    /// `[frames, inputs]` to `[frames, width]`.
    pub fn forward(&self, x: Tensor<2>, lengths: &[usize]) -> Tensor<2> {
        match self {
            Self::Blstm(layers) => layers.iter().zip(1..).fold(x, |x, ((lstm, projection), depth)| {
                let activation = if depth < layers.len() { Activation::Tanh } else { Activation::Identity };
                projection.fused(lstm.forward(x, lengths), Fusion::then(activation))
            }),
            Self::Transformer { input, blocks, norm } => {
                norm.forward(blocks.iter().fold(input.forward(x), |x, block| block.forward(x, lengths)))
            }
        }
    }
}
