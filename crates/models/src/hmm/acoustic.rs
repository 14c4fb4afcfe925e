//! How well each tied state fits each frame, by Gaussians or by a network.

use otolith_hmm::{AcousticScores, ScoreTable};
use otolith_nn::{Cpu, Form, HostMatrix, Init, Parameter, Parameters, Weights, log_sum_exp};

use super::{Frontend, Gmm, Network, Stored};
use crate::Error;

const PRIORS: &str = "log_priors";

#[allow(clippy::large_enum_variant, reason = "a model has one")]
enum Scorer {
    Gaussians(Gmm),
    /// With the logarithm of each state's share of the training frames.
    Network(Network, HostMatrix),
}

/// Scores the tied states.
pub struct AcousticModel {
    /// Makes what it takes.
    pub frontend: Frontend,
    scorer: Scorer,
}

impl AcousticModel {
    /// Only a network has forms. Gaussians are always in f32.
    pub fn new(Stored { config, topology, parameters, .. }: &Stored, form: &Form) -> Result<Self, Error> {
        let frontend = parameters.build(form, |weights| Frontend::load(weights, &config.features))?;
        let (inputs, states) = (frontend.width(), topology.states());
        let scorer = match &config.network {
            None => Scorer::Gaussians(
                Gmm::load(parameters, inputs, states)
                    .map_err(|problem| Error::Config { path: parameters.origin.clone(), problem })?,
            ),
            Some(shape) => parameters.build(form, |weights: Weights| {
                let priors = HostMatrix::new(weights.at(PRIORS).constant(&[states], Init::Constant(0.0))?);
                Ok(Scorer::Network(Network::load(weights, shape, inputs, states)?, priors))
            })?,
        };
        Ok(Self { frontend, scorer })
    }

    /// Adds to a network's tensors how many training frames each state had.
    pub fn store_priors(counts: &[u64], parameters: &mut Parameters) {
        let total = counts.iter().sum::<u64>() as f64;
        // A state that was never seen has a low posterior everywhere, which no prior may make up for.
        let priors =
            counts.iter().map(|count| if *count == 0 { 0.0 } else { (*count as f64 / total).ln() as f32 });
        parameters.tensors.insert(PRIORS.into(), Parameter::new(&[counts.len()], priors.collect()));
    }

    /// Takes a clip's normalised features. `only` may name the states, sorted, that will be asked for.
    pub fn scores(&self, features: &[f32], only: Option<&[u32]>) -> Box<dyn AcousticScores> {
        match &self.scorer {
            Scorer::Gaussians(gmm) => Box::new(gmm.mixtures.scores(gmm.projection.apply(features), only)),
            Scorer::Network(network, priors) => {
                let (frames, priors) = (features.len() / self.frontend.width(), priors.values());
                let mut values = Vec::with_capacity(frames * priors.len());
                if frames > 0 {
                    for logits in HostMatrix::new(network.forward(&[features], (0..frames).collect())).rows()
                    {
                        let total = log_sum_exp(Cpu::current(), logits);
                        values.extend(logits.iter().zip(priors).map(|(logit, prior)| logit - total - prior));
                    }
                }
                Box::new(ScoreTable { values, states: priors.len() })
            }
        }
    }
}
