//! Turns gradients into new weights.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use otolith_kernels::{AdamStep, gather_gradient};
use otolith_models::hybrid::array::ArrayNetwork;
use otolith_nn::{Cpu, Gradients, HostMatrix, Parameter, Parameters};
use rayon::prelude::*;

use crate::recipe::{self, Decay};
use crate::task::Pace;

/// The share of a running statistic that each step replaces: PyTorch's.
const STATISTIC_MOMENTUM: f32 = 0.1;

/// The gradients of one or more batches, summed.
#[derive(Default)]
pub(crate) struct Accumulated {
    sums: BTreeMap<String, (HostMatrix, f64)>,
    statistics: BTreeMap<String, Vec<Vec<f32>>>,
}

impl Accumulated {
    /// Adds the parts of a batch, in their order, so that the sums are the same on any threads.
    pub fn add(&mut self, parts: Vec<Gradients>) {
        let mut others: BTreeMap<String, Vec<HostMatrix>> = BTreeMap::new();
        for Gradients { of, statistics } in parts {
            for (name, gradient) in of {
                match self.sums.entry(name) {
                    Entry::Occupied(sum) => others.entry(sum.key().clone()).or_default().push(gradient),
                    Entry::Vacant(sum) => drop(sum.insert((gradient, 0.0))),
                }
            }
            statistics
                .into_iter()
                .for_each(|(name, values)| self.statistics.entry(name).or_default().push(values));
        }
        self.sums.par_iter_mut().for_each(|(name, (sum, squares))| {
            let others: Vec<_> = others.get(name).into_iter().flatten().map(HostMatrix::values).collect();
            *squares = gather_gradient(Cpu::current(), sum.values_mut(), &others);
        });
    }

    /// The length of the summed gradient. It is not finite if anything here is not.
    pub fn norm(&self) -> f64 {
        let is_finite = self.statistics.values().flatten().flatten().all(|value| value.is_finite());
        if is_finite { self.sums.values().map(|(_, squares)| squares).sum::<f64>().sqrt() } else { f64::NAN }
    }
}

/// What the optimiser remembers of each parameter's gradients.
#[derive(Clone, Default)]
pub(crate) struct Moments {
    pub means: Parameters,
    pub squares: Parameters,
}

/// One update of the weights.
pub(crate) struct Update<'a> {
    pub settings: &'a recipe::Optimizer,
    pub pace: &'a (dyn Fn(&str) -> Pace + Sync),
    /// Counted from one.
    pub number: u64,
    pub rate: f64,
    /// What the summed gradient is multiplied by.
    pub scale: f64,
}

impl Update<'_> {
    pub fn apply(&self, gradients: &Accumulated, parameters: &mut Parameters, moments: &mut Moments) {
        let recipe::Optimizer { rate: peak, front_end_rate, betas, weight_decay, .. } = *self.settings;
        if moments.means.tensors.is_empty() {
            let zeros = |tensor: &Parameter| Parameter::new(tensor.shape(), vec![0.0; tensor.values().len()]);
            for moment in [&mut moments.means, &mut moments.squares] {
                moment.tensors =
                    parameters.tensors.iter().map(|(name, tensor)| (name.clone(), zeros(tensor))).collect();
            }
        }
        let moments = moments.means.tensors.values_mut().zip(moments.squares.tensors.values_mut());
        let all: Vec<_> = parameters.tensors.iter_mut().zip(moments).collect();
        all.into_par_iter().with_max_len(4).for_each(|((name, weights), (mean, square))| {
            if let Some(seen) = gradients.statistics.get(name) {
                for (index, value) in weights.values_mut().iter_mut().enumerate() {
                    let mean = seen.iter().map(|values| values[index]).sum::<f32>() / seen.len() as f32;
                    *value += STATISTIC_MOMENTUM * (mean - *value);
                }
            }
            let Some((gradient, _)) = gradients.sums.get(name) else { return };
            // Gains and biases do not decay.
            let decay = if weights.shape().len() > 1 { weight_decay } else { 0.0 };
            let own_peak = front_end_rate.filter(|_| ArrayNetwork::owns(name));
            let rate = own_peak.map_or(self.rate, |own| self.rate * own / peak);
            let (Pace { share, except_rows }, rows, count) =
                ((self.pace)(name), weights.shape()[0], weights.values().len());
            let [start, end] = [except_rows.start, except_rows.end].map(|row| row.min(rows) * (count / rows));
            for (run, share) in [(0..start, share), (start..end, 1.0), (end..count, share)] {
                let step = AdamStep {
                    number: self.number,
                    rate: (rate * share) as f32,
                    betas,
                    decay,
                    scale: self.scale as f32,
                };
                let [weights, mean, square] =
                    [&mut *weights, mean, square].map(|own| &mut own.values_mut()[run.clone()]);
                step.apply(Cpu::current(), &gradient.values()[run], weights, [mean, square]);
            }
        });
    }
}

/// The share of the peak learning rate, when this share of the schedule is done.
pub(crate) fn rate_share(schedule: &recipe::Schedule, progress: f64) -> f64 {
    if progress < schedule.warmup {
        return progress / schedule.warmup;
    }
    let left = ((1.0 - progress) / (1.0 - schedule.warmup)).max(0.0);
    match schedule.decay {
        Decay::Linear => left,
        Decay::Cosine => (left * std::f64::consts::FRAC_PI_2).sin().powi(2),
        Decay::InverseSqrt => (schedule.warmup / progress).sqrt(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rate_rises_to_its_peak_and_falls_as_named() {
        let shares = |decay| {
            let schedule = recipe::Schedule { warmup: 0.2, decay, ..recipe::Schedule::default() };
            [0.05, 0.2, 0.8, 1.0].map(|progress| (rate_share(&schedule, progress) * 1000.0).round())
        };
        assert_eq!(shares(Decay::Linear), [250.0, 1000.0, 250.0, 0.0]);
        assert_eq!(shares(Decay::Cosine), [250.0, 1000.0, 146.0, 0.0]);
        assert_eq!(shares(Decay::InverseSqrt), [250.0, 1000.0, 500.0, 447.0]);
    }
}
