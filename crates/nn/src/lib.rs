//! Neural network layers, and the choice of kernel that runs them.
//!
//! Each layer has two forms behind one `forward`. The *composed* form is made of Burn's operations:
//! it carries gradients, runs on any device, and is the other's test oracle. The *fused* form holds
//! packed weights and calls [`otolith_kernels`]. [`Form`] chooses when a model is loaded, so a
//! model's forward pass is written once.
//!
//! A batch is a `[frames, width]` tensor that holds its sequences one after another, with their
//! `lengths` beside it. There is no padding to waste work on, or to leak into a result.

#![allow(clippy::large_enum_variant, reason = "layers are few and stay put, and a boxed form is no `Module`")]

mod attention;
mod conformer;
mod convolution;
mod cross_attention;
mod decoder;
mod embedding;
mod fused;
mod linear;
mod lstm;
mod norm;
mod positions;
mod subsampling;
mod transformer;
mod weights;
mod window;

pub use attention::{AttentionWeights, SelfAttention};
pub use conformer::{ConformerBlock, ConvolutionModule};
pub use convolution::GatedConvolution;
pub use cross_attention::CrossAttention;
pub use decoder::{Decoded, DecoderBlock, Memory, Node, TokenTree, TransformerDecoder};
pub use embedding::Embedding;
pub use fused::{HostMatrix, from_rows};
pub use linear::{Fusion, Linear};
pub use lstm::{Lstm, LstmState};
pub use norm::LayerNorm;
pub use otolith_kernels::{Activation, Cpu, Precision, largest, log_sum_exp, most_probable};
pub use positions::PositionWeights;
pub use subsampling::DepthwiseSubsampling;
pub use transformer::{FeedForward, TransformerBlock};
pub use weights::{Error, Form, Loader, Weights};
pub use window::{Conv1d, FittedConv1d, NormalizedConv1d, Taps};
