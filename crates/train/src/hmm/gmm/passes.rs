//! What one pass over the data does to a model of Gaussians. Each aligns the data anew, so none keeps anything
//! for each frame.

use fastrand::Rng;
use otolith_hmm::estimate::{Contexts, Occupancy, Residuals, Rotation, Scatter, Shares, flat_alignment};
use otolith_hmm::{Alignment, Ending, Graph, Projection, Topology, Tying};
use otolith_models::hmm::Gmm;
use rayon::prelude::*;

use crate::Error;
use crate::hmm::ALIGNMENT_BEAM;
use crate::hmm::material::{Material, too_short};
use crate::recipe::GmmRecipe;
use crate::task::Tally;

/// Utterances that are in memory at once, for each thread.
const AT_ONCE: usize = 16;

pub(super) struct Model {
    pub topology: Topology,
    pub gmm: Gmm,
}

/// One utterance, at one speed.
struct Aligned {
    /// `[frames, width]`, before the projection and after it.
    statics: Vec<f32>,
    features: Vec<f32>,
    alignment: Alignment,
}

pub(super) struct Learner<'a> {
    pub material: &'a Material,
    pub recipe: &'a GmmRecipe,
}

impl Learner<'_> {
    /// Monophones, from equal shares of each utterance.
    pub fn flat_start(&self) -> Result<Model, Error> {
        let Material { frontend, dictionary, train, .. } = self.material;
        let projection = Projection::deltas(frontend.width(), self.recipe.features.deltas);
        let mut contexts = Contexts::new(projection.shape()[0]);
        let share_out = |index, statics: Vec<f32>| {
            let alignment = flat_alignment(&self.material.script(train, index), &frontend.quiet(&statics));
            Ok((projection.apply(&statics), alignment))
        };
        self.each(share_out, |(features, alignment)| contexts.add(&features, &alignment))?;
        Ok(self.first_model(&contexts, Tying::monophones(dictionary.families()), projection))
    }

    /// Up to so many tied states of triphones, with new features. The loss is that of the old model.
    pub fn tie(&self, old: &Model, projection: Projection, states: usize) -> Result<(Model, Tally), Error> {
        let mut contexts = Contexts::new(projection.shape()[0]);
        let project = |own: &Aligned| projection.apply(&own.statics);
        let tally =
            self.each_aligned(old, project, |own, features| contexts.add(&features, &own.alignment))?;
        let tying =
            contexts.tie(self.material.dictionary.families(), states, self.recipe.mixtures.variance_floor);
        Ok((self.first_model(&contexts, tying, projection), tally))
    }

    /// The features that best tell a model's states apart.
    pub fn discriminate(&self, model: &Model) -> Result<Projection, Error> {
        let mut scatter = Scatter::new(self.material.frontend.width(), self.recipe.lda.reach);
        self.each_aligned(
            model,
            |_| (),
            |own, ()| scatter.add(&own.statics, &model.topology, &own.alignment),
        )?;
        Ok(scatter.projection(self.recipe.lda.width))
    }

    /// The same states, fitted to their frames and split into up to so many Gaussians.
    pub fn refine(
        &self,
        old: &Model,
        gaussians: usize,
        turns: bool,
        rng: &mut Rng,
    ) -> Result<(Model, Tally), Error> {
        let Model { topology, gmm: Gmm { projection, mixtures } } = old;
        let (mut occupancy, mut rotation) =
            (Occupancy::new(mixtures), turns.then(|| Rotation::new(mixtures.width())));
        let study = |own: &Aligned| {
            let shares = Shares::new(topology, mixtures, &own.features, &own.alignment);
            (turns.then(|| Residuals::new(mixtures, &own.features, &shares)), shares)
        };
        let tally = self.each_aligned(old, study, |own, (residuals, shares)| {
            occupancy.add(&own.features, &shares);
            rotation.iter_mut().zip(&residuals).for_each(|(rotation, residuals)| rotation.add(residuals));
        })?;
        let mut topology = topology.clone();
        occupancy.update_transitions(&mut topology);
        let mixtures = occupancy.mixtures(mixtures, gaussians, self.recipe.mixtures.variance_floor, rng);
        let (projection, mixtures) = match rotation {
            Some(rotation) => rotation.apply(projection, &mixtures),
            None => (projection.clone(), mixtures),
        };
        Ok((Model { topology, gmm: Gmm { projection, mixtures } }, tally))
    }

    /// The negative log-likelihood of some validation utterances, over all their paths.
    pub fn validation_loss(&self, Model { topology, gmm }: &Model, sample: &[usize]) -> Result<Tally, Error> {
        let valid = &self.material.valid;
        let tallies = sample.par_iter().map(|index| {
            let graph = Graph::new(topology, &self.material.script(valid, *index), None);
            let features = gmm.projection.apply(&self.material.features(valid, *index, 1.0)?);
            let found =
                graph.likelihood(&mut gmm.mixtures.scores(&features, Some(&graph.states())), self.beam());
            let likelihood = found.ok_or_else(|| too_short(valid, *index))?;
            Ok(Tally { loss: -f64::from(likelihood), count: (features.len() / gmm.mixtures.width()) as f64 })
        });
        Ok(tallies
            .collect::<Result<Vec<_>, Error>>()?
            .into_iter()
            .fold(Tally::default(), |sum, own| sum + own))
    }

    fn beam(&self) -> f32 {
        ALIGNMENT_BEAM / self.material.config.acoustic_scale()
    }

    fn first_model(&self, contexts: &Contexts, tying: Tying, projection: Projection) -> Model {
        let mixtures = contexts.mixtures(&tying, self.recipe.mixtures.variance_floor);
        Model { topology: Topology::new(tying), gmm: Gmm { projection, mixtures } }
    }

    /// [`Self::each`] for aligned utterances, with their loss.
    fn each_aligned<T: Send>(
        &self,
        Model { topology, gmm }: &Model,
        study: impl Fn(&Aligned) -> T + Sync,
        mut add: impl FnMut(&Aligned, T),
    ) -> Result<Tally, Error> {
        let (train, mut tally) = (&self.material.train, Tally::default());
        let align = |index, statics: Vec<f32>| {
            let graph = Graph::new(topology, &self.material.script(train, index), None);
            let features = gmm.projection.apply(&statics);
            let found = graph.align(
                &mut gmm.mixtures.scores(&features, Some(&graph.states())),
                self.beam(),
                Ending::Closed,
            );
            let own = Aligned { statics, features, alignment: found.ok_or_else(|| too_short(train, index))? };
            Ok((study(&own), own))
        };
        self.each(align, |(found, own)| {
            let frames = own.features.len() / gmm.mixtures.width();
            tally = tally + Tally { loss: -f64::from(own.alignment.score), count: frames as f64 };
            add(&own, found);
        })?;
        Ok(tally)
    }

    /// Studies each utterance's normalised features at each speed, on any thread, and adds the results in order.
    fn each<T: Send>(
        &self,
        study: impl Fn(usize, Vec<f32>) -> Result<T, Error> + Sync,
        mut add: impl FnMut(T),
    ) -> Result<(), Error> {
        let (train, speeds) = (&self.material.train, &self.recipe.augment.speeds);
        let all: Vec<_> = (0..train.utterances.len())
            .flat_map(|index| speeds.iter().map(move |speed| (index, *speed)))
            .collect();
        for chunk in all.chunks(AT_ONCE * rayon::current_num_threads()) {
            let found = chunk
                .par_iter()
                .map(|&(index, speed)| study(index, self.material.features(train, index, speed)?));
            found.collect::<Result<Vec<_>, _>>()?.into_iter().for_each(&mut add);
        }
        Ok(())
    }
}
