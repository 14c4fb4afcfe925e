//! The Conformer block (Gulati et al. 2020).

use burn::prelude::*;

use crate::{FeedForward, Fusion, GatedConvolution, LayerNorm, Linear, SelfAttention};

/// A residual branch that mixes neighbouring frames.
#[derive(Module, Debug)]
pub struct ConvolutionModule {
    /// Applied first.
    pub norm: LayerNorm,
    /// To values and their gates.
    pub expand: Linear,
    /// Over time.
    pub convolution: GatedConvolution,
    /// Mixes the channels.
    pub project: Linear,
}

impl ConvolutionModule {
    /// `x + branch(x)`, for `x` of `[frames, width]`.
    pub fn forward(&self, x: Tensor<2>, lengths: &[usize]) -> Tensor<2> {
        let gated = self.expand.fused(x.clone(), Fusion::after(&self.norm));
        self.project.fused(self.convolution.forward(gated, lengths), Fusion::onto(x, 1.0))
    }
}

/// Attention and convolution between two half-weight feed-forward branches.
#[derive(Module, Debug)]
pub struct ConformerBlock {
    /// The branch before attention.
    pub first: FeedForward,
    /// Sees the whole sequence.
    pub attention: SelfAttention,
    /// Sees the neighbours.
    pub convolution: ConvolutionModule,
    /// The branch after convolution.
    pub second: FeedForward,
    /// Applied last.
    pub norm: LayerNorm,
}

impl ConformerBlock {
    /// `[frames, width]` to the same.
    pub fn forward(&self, x: Tensor<2>, lengths: &[usize]) -> Tensor<2> {
        let x = self.first.forward(x, 0.5);
        let x = self.attention.forward(x, lengths);
        let x = self.convolution.forward(x, lengths);
        self.norm.forward(self.second.forward(x, 0.5))
    }
}
