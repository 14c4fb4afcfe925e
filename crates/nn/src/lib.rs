//! Neural network layers, and the choice of kernel that runs them.
//!
//! Each layer has three forms behind one `forward`. The *composed* form is made of Burn's operations:
//! it runs on any device, and is the others' test oracle. The *trainable* form calls CPU kernels that
//! have backward passes of their own. The *fused* form holds only packed weights, for inference.
//! [`Form`] chooses when a model is built, so a model's forward pass is written once.
//!
//! A batch is a `[frames, width]` tensor that holds its sequences one after another, with their
//! `lengths` beside it. There is no padding to waste work on, or to leak into a result.

#![allow(clippy::large_enum_variant, reason = "layers are few and stay put")]

mod adapter;
mod arrange;
mod attending_lstm;
mod attention;
mod batch_norm;
mod complex;
mod conformer;
mod convolution;
mod cross_attention;
mod cued_mask;
mod decoder;
mod dropout;
mod embedding;
mod host;
mod image;
mod linear;
mod loss;
mod lstm;
mod norm;
mod positions;
mod recurrent_attention;
mod recurrent_decoder;
mod subsampling;
mod tape;
mod transducer_loss;
mod transformer;
mod weights;
mod whole_attention;
mod window;

pub use adapter::is_adapter;
pub use arrange::{pick_rows, starts, thin_out};
pub use attending_lstm::{Attended, AttendingLstm, AttendingState};
pub use attention::{AttentionWeights, SelfAttention};
pub use batch_norm::BatchNorm;
pub use complex::{Matrices, Spectra};
pub use conformer::{ConformerBlock, ConvolutionModule};
pub use cross_attention::CrossAttention;
pub use cued_mask::CuedMask;
pub use decoder::{Decoded, DecoderBlock, Memory, Node, TokenTree, TransformerDecoder};
pub use dropout::Dropout;
pub use embedding::Embedding;
pub use host::{HostMatrix, from_rows};
pub use image::{Conv2d, Images, MaxPool};
pub use linear::{Fusion, Linear};
pub use loss::{Loss, cross_entropy, ctc_frames, ctc_loss};
pub use lstm::{Lstm, LstmShape, LstmState, SequenceLstm};
pub use norm::LayerNorm;
pub use otolith_kernels::{
    Activation, Cpu, Directions, Precision, Shift, Taps, largest, log_sum_exp, most_probable,
};
pub use positions::{PositionWeights, with_sinusoids};
pub use recurrent_attention::{AttentionKind, AttentionShape, AttentionState, Frames, RecurrentAttention};
pub use recurrent_decoder::{RecurrentDecoder, RecurrentState};
pub use subsampling::DepthwiseSubsampling;
pub use transducer_loss::{TdtJoint, tdt_loss};
pub use transformer::{FeedForward, TransformerBlock};
pub use weights::{
    Error, Form, Gradients, Init, Loader, Parameter, Parameters, Plan, Pretrained, Role, Weights,
};
pub use window::{Conv1d, FittedConv1d, NormalizedConv1d};
