//! An acoustic model of Gaussians, and its tensors.

use otolith_hmm::{Gaussian, Mixtures, Projection};
use otolith_nn::{Parameter, Parameters};

/// `[outputs, taps, inputs]`, `[states]`, `[gaussians]`, and twice `[gaussians, outputs]`.
const NAMES: [&str; 5] =
    ["projection", "mixtures.sizes", "mixtures.weights", "mixtures.means", "mixtures.variances"];

/// A mixture for each state, of projected frames.
#[derive(Clone, Debug)]
pub struct Gmm {
    /// From normalised static features.
    pub projection: Projection,
    /// Of its outputs.
    pub mixtures: Mixtures,
}

impl Gmm {
    /// Takes the width of the static features, and the number of tied states.
    pub fn load(parameters: &Parameters, inputs: usize, states: usize) -> Result<Self, String> {
        let [projection, sizes, weights, means, variances] = NAMES.map(|name| {
            let found = parameters.tensors.get(name).filter(|own| own.values().iter().all(|x| x.is_finite()));
            found.ok_or_else(|| format!("{name} is missing or not finite"))
        });
        let (projection, sizes, weights, means, variances) =
            (projection?, sizes?, weights?, means?, variances?);
        let shape = <[usize; 3]>::try_from(projection.shape())
            .ok()
            .filter(|own| own[0] > 0 && own[1] % 2 == 1 && own[2] == inputs);
        let shape = shape.ok_or_else(|| {
            format!("projection is {:?}, which does not fit the features", projection.shape())
        })?;
        let (width, count) = (shape[0], weights.values().len());
        let sizes: Vec<_> = sizes.values().iter().map(|size| (*size as usize).min(count + 1)).collect();
        let fits = sizes.len() == states
            && !sizes.contains(&0)
            && sizes.iter().sum::<usize>() == count
            && [means, variances].iter().all(|own| own.shape() == [count, width])
            && [weights, variances].iter().all(|own| own.values().iter().all(|value| *value > 0.0));
        if !fits {
            return Err(format!("the mixtures are not those of {states} states"));
        }
        let rows = means.values().chunks_exact(width).zip(variances.values().chunks_exact(width));
        let mut gaussians = (weights.values().iter().zip(rows)).map(|(weight, (mean, variance))| Gaussian {
            weight: *weight,
            mean: mean.into(),
            variance: variance.into(),
        });
        Ok(Self {
            projection: Projection::new(shape, projection.values().into()),
            mixtures: Mixtures::new(
                sizes.iter().map(|size| gaussians.by_ref().take(*size).collect()).collect(),
            ),
        })
    }

    /// Adds it to a model's tensors.
    pub fn store(&self, parameters: &mut Parameters) {
        let (owned, all) = (self.mixtures.owned(), self.mixtures.gaussians());
        let shape = [all.len(), self.mixtures.width()];
        let tensors = [
            Parameter::new(&self.projection.shape(), self.projection.values().into()),
            Parameter::new(&[owned.len()], owned.iter().map(|own| own.len() as f32).collect()),
            Parameter::new(&[all.len()], all.iter().map(|own| own.weight).collect()),
            Parameter::new(&shape, all.iter().flat_map(|own| &own.mean).copied().collect()),
            Parameter::new(&shape, all.iter().flat_map(|own| &own.variance).copied().collect()),
        ];
        parameters.tensors.extend(NAMES.map(String::from).into_iter().zip(tensors));
    }
}
