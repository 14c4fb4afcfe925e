//! Neural network layers, and the choice of kernel that runs them.
//!
//! Each layer has two forms behind one `forward`. The *composed* form is made of Burn's operations:
//! it carries gradients, runs on any device, and is the other's test oracle. The *fused* form holds
//! packed weights and calls [`otolith_kernels`]. [`Form`] chooses when a model is loaded, so a
//! model's forward pass is written once.
//!
//! A batch is a `[frames, width]` tensor that holds its sequences one after another, with their
//! `lengths` beside it. There is no padding to waste work on, or to leak into a result.

mod attention;
mod conformer;
mod convolution;
mod embedding;
mod fused;
mod linear;
mod lstm;
mod norm;
mod subsampling;
mod weights;

pub use attention::{RelativeAttention, RelativeAttentionWeights};
pub use conformer::{ConformerBlock, ConvolutionModule, FeedForward};
pub use convolution::GatedConvolution;
pub use embedding::Embedding;
pub use fused::{HostMatrix, from_rows};
pub use linear::{Fusion, Linear};
pub use lstm::{Lstm, LstmState};
pub use norm::LayerNorm;
pub use otolith_kernels::{Activation, Cpu, Precision, most_probable};
pub use subsampling::DepthwiseSubsampling;
pub use weights::{Error, Form, Loader, Weights};
