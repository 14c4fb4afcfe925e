//! Matrix products with a prepacked right-hand side, in three precisions.
//!
//! Both sides are stored as 32-bit *words* of consecutive values along the summed dimension: four
//! int8, two bf16 or one f32. That is what the dot-product instructions take, so one tile loop and
//! one layout serve every precision and instruction set.

#[cfg(target_arch = "aarch64")]
mod arm;
mod block;
mod dilated;
mod encode;
mod packed;
mod rotation;
mod tile;
mod transposed;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::{fmt, str::FromStr};

pub(crate) use self::block::{Finish, Product};
pub use self::dilated::DilatedConvolution;
pub(crate) use self::encode::PackedRows;
pub(crate) use self::packed::PANEL;
pub use self::packed::PackedMatrix;
pub(crate) use self::tile::TILE_ROWS;
pub(crate) use self::tile::prefetch;
pub(crate) use self::transposed::{DEPTH, add_transposed_product};
pub use self::transposed::{Summand, transposed_product};
use crate::matrix::{Output, Rows};
use crate::{Activation, Buffer, Cpu, LayerNorm, Matrix, SelfAttention};

/// The number format of matrix products. Everything between products is f32.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// Eight-bit integers, with a scale for each output and for each frame.
    Int8,
    /// The top 16 bits of an f32.
    Bf16,
    /// Single-precision floats.
    F32,
}

impl Precision {
    /// Every precision, fastest first.
    pub const ALL: [Self; 3] = [Self::Int8, Self::Bf16, Self::F32];

    /// The first and last of the rows whose columns share a word of floats.
    #[inline(always)]
    fn rows_of(self, word: usize) -> [usize; 2] {
        assert_ne!(self, Self::Int8);
        if self == Self::F32 { [word; 2] } else { [2 * word, 2 * word + 1] }
    }

    /// The words that hold `values` values.
    fn words(self, values: usize) -> usize {
        values.div_ceil(match self {
            Self::Int8 => 4,
            Self::Bf16 => 2,
            Self::F32 => 1,
        })
    }
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Int8 => "int8",
            Self::Bf16 => "bf16",
            Self::F32 => "f32",
        })
    }
}

impl FromStr for Precision {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let named = Self::ALL.into_iter().find(|precision| precision.to_string().eq_ignore_ascii_case(name));
        named.ok_or_else(|| format!("{name:?} is not a precision; choose int8, bf16 or f32"))
    }
}

/// `activation(norm(x) · weightsᵀ + bias)`, in one pass over the input and one over the output.
#[derive(Clone, Copy, Debug)]
pub struct Linear<'a> {
    /// Applied to the input first.
    pub norm: Option<LayerNorm<'a>>,
    /// The weights and the bias.
    pub weights: &'a PackedMatrix,
    /// Applied to the output.
    pub activation: Activation,
}

impl Linear<'_> {
    /// `[rows, inputs]` to `[rows, outputs]`.
    pub fn apply(self, cpu: Cpu, x: Matrix) -> Buffer {
        let finish = Finish { activation: self.activation, ..Finish::default() };
        // SAFETY: `run` writes all of an output of this shape, and reads it only to add to it.
        unsafe { Buffer::filled(x.rows(), self.weights.outputs(), |out| self.run(cpu, &x, finish, out)) }
    }

    /// Adds `scale` times the result to `residual`, which is `[rows, outputs]`.
    pub fn add_to(self, cpu: Cpu, x: Matrix, scale: f32, residual: &mut [f32]) {
        assert_eq!(residual.len(), x.rows() * self.weights.outputs());
        let finish = Finish { activation: self.activation, add: Some(scale) };
        // SAFETY: the shape was just checked.
        unsafe { self.run(cpu, &x, finish, Output::new(residual, self.weights.outputs())) }
    }

    /// # Safety
    /// `out` must be `[x.rows(), outputs]`, and not otherwise in use.
    pub(crate) unsafe fn run(self, cpu: Cpu, x: &dyn Rows, finish: Finish, out: Output) {
        let left = PackedRows::pack_all(cpu, x, self.weights, self.norm);
        // SAFETY: the caller vouches for the output.
        unsafe { Product::new(cpu, &left, self.weights, finish).write_all(out) }
    }
}

impl PackedMatrix {
    /// `x · weightsᵀ + bias`
    pub fn apply(&self, cpu: Cpu, x: Matrix) -> Buffer {
        Linear { norm: None, weights: self, activation: Activation::Identity }.apply(cpu, x)
    }

    /// [`Self::apply`] plus `(x · downᵀ) · up`, and that `x · downᵀ`. The two are `[rank, inputs]` and
    /// `[rank, outputs]`. Swapped, beside the transposed weights, they give the gradient of `x`.
    pub fn apply_adapted(&self, cpu: Cpu, x: Matrix, [down, up]: [Matrix; 2]) -> [Buffer; 2] {
        assert_eq!([down.rows(), self.outputs()], [up.rows(), up.columns()]);
        let (rows, rank, left) = (x.rows(), down.rows(), PackedRows::pack_all(cpu, &x, self, None));
        let down = Self::new(cpu, self.precision(), down, None);
        let up = Self::from_transposed(cpu, SelfAttention::product_precision(cpu, self.precision()), up);
        let product = |right| Product::new(cpu, &left, right, Finish::default());
        // SAFETY: the product has this shape, and writes every value.
        let narrow = unsafe { Buffer::filled(rows, rank, |out| product(&down).write_all(out)) };
        let packed = PackedRows::pack_all(cpu, &Matrix::new(&narrow, rank), &up, None);
        let update = Product::new(cpu, &packed, &up, Finish { add: Some(1.0), ..Finish::default() });
        // SAFETY: both have this shape, and the first writes every value before the second adds to it.
        let sum = unsafe {
            Buffer::filled(rows, self.outputs(), |out| product(self).write_all_then(Some(update), out))
        };
        [sum, narrow]
    }
}
