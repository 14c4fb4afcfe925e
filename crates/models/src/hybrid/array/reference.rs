//! The choice of the reference microphone by attention (Ochiai et al. 2017), under the names of ESPnet's
//! `AttentionReference`.

use burn::prelude::*;
use burn::tensor::DType;
use burn::tensor::activation::softmax;
use otolith_nn::{Activation, Error, Fusion, Linear, Matrices, Weights, pick_rows};

use super::cues::Cues;
use super::masks::LEAST_POWER;

/// ESPnet's factor on the scores.
const SHARPNESS: f32 = 2.0;
/// A microphone that is a little clearer than the others starts with most weight, and a dead one with none.
const CLARITY_WEIGHT: f32 = 200.0;

pub(super) struct Reference {
    hidden: Linear,
    score: Linear,
}

impl Reference {
    pub fn load(weights: Weights, bins: usize, width: usize) -> Result<Self, Error> {
        Ok(Self {
            hidden: Linear::load(weights.at("mlp_psd"), bins, width)?,
            score: Linear::load(weights.at("gvec"), width, 1)?,
        })
    }

    /// The shares of two or more microphones, given the covariances of a talker and of all else.
    pub fn forward(&self, target: &Matrices, others: &Matrices, cues: Option<&Cues>) -> Tensor<1> {
        let score = |x| self.score.forward(self.hidden.fused(x, Fusion::then(Activation::Tanh))) * SHARPNESS;
        let scores = match cues {
            Some(cues) => score(advantage(target, others)) + cues.clarity.clone() * CLARITY_WEIGHT,
            None => score(shared_magnitude(target)),
        };
        softmax(scores.flatten(0, 1), 0)
    }
}

/// `[microphones, bins]`: the logarithm of each one's ratio of target to noise, less the mean of those.
fn advantage(target: &Matrices, others: &Matrices) -> Tensor<2> {
    let ratio = ((diagonal(target) + LEAST_POWER) / (diagonal(others) + LEAST_POWER)).log().cast(DType::F32);
    ratio.clone() - ratio.mean_dim(0)
}

/// `[microphones, bins]`: the magnitude of each one's mean covariance with the others.
fn shared_magnitude(target: &Matrices) -> Tensor<2> {
    let (sums, microphones) = (target.parts().sum_dim(2).flatten::<2>(0, 2), target.dims()[0]);
    let [re, im] = [0, microphones].map(|first| sums.clone().narrow(0, first, microphones));
    let magnitude = ((re - diagonal(target)).square() + im.square() + LEAST_POWER).sqrt();
    (magnitude / (microphones - 1) as f32).cast(DType::F32)
}

/// `[microphones, bins]`
fn diagonal(covariance: &Matrices) -> Tensor<2> {
    let microphones = covariance.dims()[0];
    pick_rows(covariance.parts().flatten(0, 2), (0..microphones).map(|index| index * (microphones + 1)))
}
