//! Sinusoids for places (Vaswani et al. 2017), and scores for distances (Dai et al. 2019).

use std::cell::{LazyCell, RefCell};
use std::collections::HashMap;

use burn::prelude::*;
use otolith_kernels::{self as kernels, Cpu, PackedMatrix, Precision, SelfAttention, Shift};

use crate::linear::pack;
use crate::weights::{Floats, Init};
use crate::whole_attention::Distances;
use crate::{Error, Form, HostMatrix, Linear, Weights};

/// Where the parts of relative positions are in a checkpoint.
pub struct PositionWeights<'a> {
    /// The projection of a distance's sinusoids to its key.
    pub projection: Weights<'a>,
    /// The paper's `u` and `v`, each `[heads, head width]`.
    pub biases: [Weights<'a>; 2],
    /// How a frame finds its distance to another.
    pub shift: Shift,
}

#[derive(Clone, Debug)]
pub(crate) enum Positions {
    Projected {
        linear: Linear,
        biases: [Tensor<2>; 2],
        shift: Shift,
    },
    /// The keys of distances do not depend on the input, so they are computed once, with the packing.
    Table {
        keys: Vec<PackedMatrix>,
        biases: [Floats; 2],
    },
}

impl Positions {
    pub fn load(
        weights: PositionWeights,
        width: usize,
        heads: usize,
        max_frames: usize,
    ) -> Result<Self, Error> {
        let (Form::Fused(precision), Shift::Exact) = (weights.projection.form(), weights.shift) else {
            return Self::projected(weights, width, heads);
        };
        let ([u, v], by_head) = (&weights.biases, [heads, width / heads]);
        let keys = distance_keys(&weights.projection, *precision, by_head, max_frames)?;
        Ok(Self::Table { keys, biases: [u.floats(&by_head)?, v.floats(&by_head)?] })
    }

    pub fn projected(weights: PositionWeights, width: usize, heads: usize) -> Result<Self, Error> {
        let (PositionWeights { projection, biases: [u, v], shift }, by_head) =
            (weights, [heads, width / heads]);
        let bias =
            |bias: Weights| Ok(bias.parameter(&by_head, Init::for_inputs(by_head[1]))?.reshape([1, width]));
        let (projection, square) = (projection.without_biases(), [width, width]);
        let linear = Linear::derive(&projection, square, || projection.affine(&square))?;
        Ok(Self::Projected { linear, biases: [bias(u)?, bias(v)?], shift })
    }

    /// For sequences of up to so many frames, unless there is a [table](Self::table).
    pub fn distances(&self, frames: usize) -> Option<Distances> {
        let Self::Projected { linear, biases, shift } = self else { return None };
        let encodings =
            sinusoids(shift.positions(frames), biases[0].dims()[1]).to_device(&biases[0].device());
        Some(Distances { keys: linear.forward(encodings), biases: biases.clone(), shift: *shift })
    }

    pub fn table(&self) -> Option<kernels::RelativePositions<'_>> {
        let Self::Table { keys, biases: [content_bias, position_bias] } = self else { return None };
        Some(kernels::RelativePositions { keys, content_bias, position_bias })
    }
}

/// For each head, the packed keys of every distance within `reach`.
fn distance_keys(
    projection: &Weights,
    precision: Precision,
    [heads, size]: [usize; 2],
    reach: usize,
) -> Result<Vec<PackedMatrix>, Error> {
    let (cpu, width) = (Cpu::current(), heads * size);
    let precision = SelfAttention::product_precision(cpu, precision);
    let encodings = LazyCell::new(|| sinusoids(Shift::Exact.positions(reach), width));
    let mut matrix = None;
    let keys = (0..heads).map(|head| {
        projection.at(head).packed(precision, [2 * reach - 1, size], || {
            let matrix: &Tensor<2> = match &mut matrix {
                Some(matrix) => matrix,
                None => matrix.insert(projection.clone().without_biases().affine(&[width, width])?.0),
            };
            let own = pack(Precision::F32, (matrix.clone().narrow(0, head * size, size), None));
            Ok(PackedMatrix::new(
                cpu,
                precision,
                kernels::Matrix::new(&own.apply(cpu, encodings.view()), size),
                None,
            ))
        })
    });
    keys.collect()
}

/// `x` scaled up to the size of sinusoids, plus those of each row's place.
pub fn with_sinusoids(x: Tensor<2>, places: impl IntoIterator<Item = usize>) -> Tensor<2> {
    let (width, device) = (x.dims()[1], x.device());
    let encodings = sinusoids(places.into_iter().map(|place| Some(place as i32)), width);
    x * (width as f32).sqrt() + encodings.to_device(&device)
}

/// `[positions, width]`: interleaved sines and cosines, or zeros for `None`.
fn sinusoids(positions: impl IntoIterator<Item = Option<i32>>, width: usize) -> HostMatrix {
    thread_local! {
        /// Every layer of every step asks for the same few rows, by position and width.
        static KNOWN: RefCell<HashMap<(i32, usize), Vec<f32>>> = RefCell::default();
    }
    let slope = -(10_000f64.ln() / width as f64) as f32;
    let compute = |position: i32| {
        let angles = (0..width).step_by(2).map(|i| position as f32 * (i as f32 * slope).exp());
        angles.flat_map(|angle| <[f32; 2]>::from(angle.sin_cos())).take(width).collect()
    };
    let mut values = Vec::new();
    KNOWN.with_borrow_mut(|known| {
        for position in positions {
            match position {
                Some(position) => values
                    .extend_from_slice(known.entry((position, width)).or_insert_with(|| compute(position))),
                None => values.resize(values.len() + width, 0.0),
            }
        }
    });
    HostMatrix::from_values(values, width)
}
