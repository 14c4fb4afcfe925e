//! SIMD kernels on slices. All of the project's `unsafe` code is here, apart from one memory map.
//!
//! Every kernel takes a [`Cpu`], which proves that an instruction set is present, and spreads
//! large jobs over the current rayon pool. A batch is a matrix whose rows are the frames of its
//! sequences, one sequence after another. A row's result never depends on other sequences.

#[macro_use]
mod cpu;

mod activation;
mod attention;
mod convolution;
mod decoding;
mod logits;
mod lstm;
mod matrix;
mod norm;
mod product;
mod subsampling;
mod vector;

pub use activation::Activation;
pub use attention::{RelativePositions, SelfAttention};
pub use convolution::GatedConvolution;
pub use cpu::Cpu;
pub use decoding::{KeyValues, cross_attention, tree_attention};
pub use logits::{largest, log_sum_exp, most_probable};
pub use lstm::lstm_cell;
pub use matrix::{Buffer, Matrix};
pub use norm::LayerNorm;
pub use product::{Linear, PackedMatrix, Precision};
pub use subsampling::{StridedStage, subsample};
