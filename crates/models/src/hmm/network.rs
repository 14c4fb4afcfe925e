//! A time-delay network (Peddinti, Povey and Khudanpur 2015). With no delays after the first layer, it is a
//! perceptron on spliced frames.
//!
//! Each layer is computed only at the frames that the next one asks for. So if the upper offsets and the
//! outputs are all three frames apart, those layers cost a third.

use burn::prelude::*;
use otolith_nn::{Activation, Dropout, Error, HostMatrix, LayerNorm, Linear, Weights, from_rows, starts};

use super::Shape;

struct Layer {
    offsets: Vec<i32>,
    linear: Linear,
    norm: LayerNorm,
}

/// From frames to the logits of the tied states.
pub struct Network {
    inputs: usize,
    layers: Vec<Layer>,
    dropout: Dropout,
    output: Linear,
    device: Device,
}

impl Network {
    /// For frames of so many `inputs`.
    pub fn load(weights: Weights, shape: &Shape, inputs: usize, states: usize) -> Result<Self, Error> {
        let weights = weights.with_dropout(shape.dropout);
        let layers = shape.layers.iter().enumerate().map(|(index, offsets)| {
            let (own, below) =
                (weights.at("layers").at(index), if index == 0 { inputs } else { shape.width });
            Ok(Layer {
                offsets: offsets.clone(),
                linear: Linear::load(own.at("linear"), offsets.len() * below, shape.width)?,
                norm: LayerNorm::load(own.at("norm"), shape.width)?,
            })
        });
        Ok(Self {
            inputs,
            layers: layers.collect::<Result<_, Error>>()?,
            dropout: weights.dropout(),
            output: Linear::load(weights.at("output"), shape.width, states)?,
            device: weights.form().device(),
        })
    }

    /// `[wanted, states]`, for clips of `[frames, inputs]`. The wanted frames are counted through all the clips,
    /// in order, and there is at least one. Beyond a clip's ends, each layer sees its first or last frame.
    pub fn forward(&self, clips: &[&[f32]], mut wanted: Vec<usize>) -> Tensor<2> {
        let lengths: Vec<_> = clips.iter().map(|clip| clip.len() / self.inputs).collect();
        let bounds = starts(&lengths).zip(&lengths);
        let bounds: Vec<_> =
            bounds.flat_map(|(start, length)| vec![start..start + length; *length]).collect();
        // For each layer from the top, the rows of the one below that each of its own rows joins.
        let mut plans = Vec::new();
        for (index, layer) in self.layers.iter().enumerate().rev() {
            let seen = wanted.iter().flat_map(|frame| {
                let own = &bounds[*frame];
                let moved = layer.offsets.iter().map(|offset| frame.saturating_add_signed(*offset as isize));
                moved.map(|moved| moved.clamp(own.start, own.end - 1))
            });
            let mut seen: Vec<_> = seen.collect();
            if index > 0 {
                wanted.clone_from(&seen);
                wanted.sort_unstable();
                wanted.dedup();
                seen.iter_mut().for_each(|frame| *frame = wanted.partition_point(|own| own < frame));
            }
            plans.push(seen);
        }
        let frames = from_rows(clips.iter().copied(), self.inputs, &self.device);
        let hidden = self.layers.iter().zip(plans.into_iter().rev()).fold(frames, |x, (layer, rows)| {
            let x = layer.linear.forward(splice(x, rows, layer.offsets.len()));
            self.dropout.forward(layer.norm.activated(x, Activation::Relu))
        });
        self.output.forward(hidden)
    }
}

/// These rows of `x`, with so many of them side by side in each new one.
fn splice(x: Tensor<2>, rows: Vec<usize>, taps: usize) -> Tensor<2> {
    let [count, width] = x.dims();
    if taps == 1 && rows.iter().copied().eq(0..count) {
        return x;
    }
    let (values, mut spliced) = (HostMatrix::of(&x), Vec::with_capacity(rows.len() * width));
    let all = values.values();
    rows.iter().for_each(|row| spliced.extend_from_slice(&all[row * width..][..width]));
    HostMatrix::from_values(spliced, taps * width).made_from(&x, move |gradient| {
        let mut sums = vec![0.0; count * width];
        for (row, slopes) in rows.iter().zip(gradient.values().chunks_exact(width)) {
            sums[row * width..].iter_mut().zip(slopes).for_each(|(sum, slope)| *sum += slope);
        }
        HostMatrix::from_values(sums, width)
    })
}
