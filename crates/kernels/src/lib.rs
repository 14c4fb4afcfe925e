//! SIMD kernels on slices. All of the project's `unsafe` code is here, apart from two memory maps.
//!
//! Every kernel takes a [`Cpu`], which proves that an instruction set is present, and spreads
//! large jobs over the current rayon pool. A batch is a matrix whose rows are the frames of its
//! sequences, one sequence after another. Outside batch norm, a row's result never depends on other
//! sequences; and no result depends on the number of threads.

#[macro_use]
mod cpu;

mod activation;
mod adam;
mod additive;
mod allocator;
mod attending;
mod attention;
mod batch_norm;
mod complex;
mod convolution;
mod cues;
mod decoding;
mod depthwise;
mod image;
mod logits;
mod long_attention;
mod lstm;
mod matrix;
mod norm;
mod pointwise;
mod product;
mod subsampling;
mod vector;
mod whole_attention;

pub use activation::Activation;
pub use adam::{AdamStep, gather_gradient};
pub use additive::AdditiveScores;
pub use allocator::{Allocator, keep_freed_memory};
pub use attending::{Attending, AttendingGradients, AttendingTrace, AttendingWeights, Sources};
pub use attention::{RelativePositions, SelfAttention};
pub use batch_norm::Standardized;
pub use complex::{Directions, LEAST_LOADING, Planes, Stack, solve};
pub use convolution::GatedConvolution;
pub use cpu::Cpu;
pub use cues::Cues;
pub use decoding::{KeyValues, cross_attention, tree_attention};
pub use depthwise::Depthwise;
pub use image::{Patches, Taps};
pub use logits::{largest, log_sum_exp, most_probable, softmax};
pub use lstm::{LstmTrace, Recurrence};
pub use matrix::{Buffer, Matrix};
pub use norm::LayerNorm;
pub use pointwise::{Mask, Pointwise, column_sums, glu, glu_backward, multiply, scale_onto, scaled};
pub use product::{DilatedConvolution, Linear, PackedMatrix, Precision, Summand, transposed_product};
pub use subsampling::{StridedStage, subsample};
pub use whole_attention::{AttentionGradients, AttentionTrace, Distances, Shift, Sight, WholeAttention};
