//! From samples to the features that the encoder reads.

use burn::prelude::*;
use otolith_audio::features::{Extractor, Moments};
use otolith_nn::{Error, HostMatrix, Init, Parameter, Parameters, Weights};

use super::config::{Config, Normalization};

/// A bin that varies less than this holds only rounding errors, which are not to be scaled up.
const LEAST_DEVIATION: f32 = 1e-3;

/// Computes and normalises features.
pub struct Frontend {
    extractor: Extractor,
    normalization: Normalization,
    /// The training set's mean and deviation.
    global: Option<[HostMatrix; 2]>,
    fewest_values: usize,
}

impl Frontend {
    /// The names of the training set's mean and deviation.
    pub(crate) const STATISTICS: [&str; 2] = ["normalize.mean", "normalize.std"];

    /// New statistics change nothing.
    pub fn load(weights: Weights, config: &Config) -> Result<Self, Error> {
        let width = config.features.width();
        let statistic = |index: usize| {
            weights
                .at(Self::STATISTICS[index])
                .constant(&[width], Init::Constant(index as f32))
                .map(HostMatrix::new)
        };
        Ok(Self {
            extractor: config.features.extractor(),
            normalization: config.normalization,
            global: if config.normalization.global { Some([statistic(0)?, statistic(1)?]) } else { None },
            fewest_values: config.shortest_frames() * width,
        })
    }

    /// Stores the statistics of features that new statistics have normalised.
    pub fn store_statistics(moments: &Moments, parameters: &mut Parameters) {
        for (name, values) in Self::STATISTICS.into_iter().zip([moments.mean(), deviation(moments)]) {
            parameters.tensors.insert(name.into(), Parameter::new(&[values.len()], values));
        }
    }

    /// Whether a model comes with its statistics.
    pub fn has_statistics(parameters: &Parameters) -> bool {
        parameters.tensors.contains_key(Self::STATISTICS[0])
    }

    /// Normalised `[frames, bins]`, [padded](Self::pad).
    pub fn features(&self, samples: &[f32]) -> Vec<f32> {
        let mut features = self.extractor.compute(samples);
        self.normalize(&mut features);
        self.pad(&mut features);
        features
    }

    /// [`Self::features`] of `[samples, 1]`, with a gradient. The features must be
    /// [differentiable](otolith_audio::features::Features::is_differentiable).
    pub fn taped_features(&self, samples: Tensor<2>) -> Tensor<2> {
        let (extractor, signal) = (self.extractor.clone(), HostMatrix::of(&samples));
        let (width, device) = (extractor.features().width(), samples.device());
        let features = HostMatrix::from_values(extractor.compute(signal.values()), width);
        let features = features.made_from(&samples, move |gradient| {
            HostMatrix::from_values(extractor.backward(signal.values(), gradient.values()), 1)
        });
        let centred = features.clone() - features.clone().mean_dim(0);
        let mut features = if self.normalization.utterance_mean { centred.clone() } else { features };
        if self.normalization.utterance_variance {
            features = features / centred.square().mean_dim(0).clamp_min(LEAST_DEVIATION.powi(2)).sqrt();
        }
        if let Some([mean, deviation]) = self.global.clone() {
            features = (features - mean.to_device(&device)) / deviation.to_device(&device);
        }
        match (self.fewest_values / width).saturating_sub(features.dims()[0]) {
            0 => features,
            missing => Tensor::cat(vec![features, Tensor::zeros([missing, width], &device)], 0),
        }
    }

    /// Normalises the `[frames, bins]` of one utterance.
    pub fn normalize(&self, features: &mut [f32]) {
        let width = self.extractor.features().width();
        let Normalization { utterance_mean, utterance_variance, .. } = self.normalization;
        if utterance_mean || utterance_variance {
            let mut moments = Moments::new(width);
            moments.add(features);
            let mean = if utterance_mean { moments.mean() } else { vec![0.0; width] };
            scale(features, &mean, &if utterance_variance { deviation(&moments) } else { vec![1.0; width] });
        }
        if let Some([mean, deviation]) = &self.global {
            scale(features, mean.values(), deviation.values());
        }
    }

    /// Lengthens the features of a very short clip with zeros, as a mask of SpecAugment would write.
    pub fn pad(&self, features: &mut Vec<f32>) {
        if (1..self.fewest_values).contains(&features.len()) {
            features.resize(self.fewest_values, 0.0);
        }
    }
}

fn deviation(moments: &Moments) -> Vec<f32> {
    moments.deviation().into_iter().map(|deviation| deviation.max(LEAST_DEVIATION)).collect()
}

fn scale(features: &mut [f32], mean: &[f32], deviation: &[f32]) {
    for frame in features.chunks_exact_mut(mean.len()) {
        frame
            .iter_mut()
            .zip(mean)
            .zip(deviation)
            .for_each(|((value, mean), deviation)| *value = (*value - mean) / deviation);
    }
}
