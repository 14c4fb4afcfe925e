//! The Conformer and Transformer encoders, under ESPnet's names for their weights.

use otolith_nn::{
    Activation, AttentionWeights, ConformerBlock, Conv2d, ConvolutionModule, Dropout, Error, FeedForward,
    Images, LayerNorm, Linear, PositionWeights, SelfAttention, Shift, TransformerBlock, Weights,
    with_sinusoids,
};

use super::config::{self, Positions, Talkers};
use super::layers::{Layers, Sequences};
use super::network::Encoding;

pub(super) struct AttentionEncoder {
    convolutions: Vec<Conv2d>,
    projection: Linear,
    positions: Positions,
    dropout: Dropout,
    blocks: Layers<Block>,
    norm: LayerNorm,
}

#[allow(clippy::large_enum_variant, reason = "an encoder's blocks are all of one kind")]
enum Block {
    Conformer(ConformerBlock),
    Transformer(TransformerBlock),
}

impl AttentionEncoder {
    /// `bins` are those left after the convolutions. The fused form takes up to `max_frames` after them.
    pub fn load(
        weights: Weights,
        config: &config::AttentionEncoder,
        talkers: Option<Talkers>,
        is_conformer: bool,
        bins: usize,
        max_frames: usize,
    ) -> Result<Self, Error> {
        let (weights, width) = (weights.with_dropout(config.dropout), config.width);
        let channels = config.channels.unwrap_or(width);
        // The names number the ReLUs too.
        let convolutions = config.convolutions().into_iter().enumerate().map(|(index, taps)| {
            let inputs = if index == 0 { 1 } else { channels };
            Conv2d::load(weights.at("embed.conv").at(2 * index), inputs, channels, taps)
                .map(Conv2d::rectified)
        });
        let blocks = Layers::load(&weights, config.layers, talkers, |weights, index| {
            let block = weights.at("encoders").at(index);
            if is_conformer {
                conformer(block, config, max_frames)
            } else {
                transformer(block, config, max_frames)
            }
        });
        Ok(Self {
            convolutions: convolutions.collect::<Result<_, _>>()?,
            projection: Linear::load_channels_last(
                &weights.at("embed.out.0"),
                &[width, channels * bins],
                channels,
            )?,
            positions: config.positions,
            dropout: weights.dropout(),
            blocks: blocks?,
            norm: LayerNorm::load(weights.at("after_norm"), width)?,
        })
    }

    pub fn forward(
        &self,
        features: Images,
        tell: impl Fn(Sequences) -> Sequences,
        halfway: bool,
    ) -> Encoding {
        let (x, lengths) =
            self.convolutions.iter().fold(features, |x, layer| layer.forward(&x)).into_frames();
        let (x, lengths) = tell((self.projection.forward(x), lengths));
        let x = match self.positions {
            Positions::Absolute => with_sinusoids(x, lengths.iter().flat_map(|length| 0..*length)),
            Positions::Relative | Positions::LegacyRelative => x.clone() * (x.dims()[1] as f32).sqrt(),
        };
        let [(branched, _), (x, lengths)] =
            self.blocks.forward((self.dropout.forward(x), lengths), |(x, lengths), block| match block {
                Block::Conformer(block) => (block.forward(x, &lengths), lengths),
                Block::Transformer(block) => (block.forward(x, &lengths), lengths),
            });
        let halfway = halfway.then(|| self.norm.forward(branched));
        Encoding { frames: self.norm.forward(x), lengths, halfway }
    }
}

fn conformer(block: Weights, config: &config::AttentionEncoder, max_frames: usize) -> Result<Block, Error> {
    let (width, inner) = (config.width, config.inner);
    let branch = |norm, name| feed_forward(&block, [norm, name], width, inner, Activation::Silu);
    Ok(Block::Conformer(ConformerBlock {
        first: config.macaron.then(|| branch("norm_ff_macaron", "feed_forward_macaron")).transpose()?,
        attention: self_attention(&block, "norm_mha", config, max_frames)?,
        convolution: ConvolutionModule::load(
            block.at("norm_conv"),
            block.at("conv_module"),
            width,
            config.kernel,
        )?,
        second: branch("norm_ff", "feed_forward")?,
        norm: LayerNorm::load(block.at("norm_final"), width)?,
    }))
}

fn transformer(block: Weights, config: &config::AttentionEncoder, max_frames: usize) -> Result<Block, Error> {
    Ok(Block::Transformer(TransformerBlock {
        attention: self_attention(&block, "norm1", config, max_frames)?,
        feed_forward: feed_forward(
            &block,
            ["norm2", "feed_forward"],
            config.width,
            config.inner,
            Activation::Relu,
        )?,
        norm_first: true,
    }))
}

fn self_attention(
    block: &Weights,
    norm: &str,
    config: &config::AttentionEncoder,
    max_frames: usize,
) -> Result<SelfAttention, Error> {
    let layer =
        SelfAttention::load(attention_weights(block, [norm, "self_attn"]), config.width, config.heads)?;
    let shift = match config.positions {
        Positions::Absolute => return Ok(layer),
        Positions::Relative => Shift::Exact,
        Positions::LegacyRelative => Shift::Legacy,
    };
    let [projection, u, v] =
        ["linear_pos", "pos_bias_u", "pos_bias_v"].map(|name| block.at("self_attn").at(name));
    layer.with_positions(PositionWeights { projection, biases: [u, v], shift }, max_frames)
}

pub(super) fn attention_weights<'a>(block: &Weights<'a>, [norm, name]: [&str; 2]) -> AttentionWeights<'a> {
    AttentionWeights {
        norm: block.at(norm),
        inputs: ["linear_q", "linear_k", "linear_v"].map(|part| block.at(name).at(part)),
        output: block.at(name).at("linear_out"),
    }
}

pub(super) fn feed_forward(
    block: &Weights,
    [norm, name]: [&str; 2],
    width: usize,
    inner: usize,
    activation: Activation,
) -> Result<FeedForward, Error> {
    FeedForward::load(
        [block.at(norm), block.at(name).at("w_1"), block.at(name).at("w_2")],
        width,
        inner,
        activation,
    )
}
