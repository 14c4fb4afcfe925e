//! The objective of a network in a hidden Markov model: the tied state of each frame, as another model aligns them.

use burn::prelude::*;
use fastrand::Rng;
use otolith_hmm::{Ending, Graph};
use otolith_models::hmm::{AcousticModel, Frontend, Network, Stored};
use otolith_nn::{Cpu, Form, HostMatrix, Parameters, Precision, Weights, cross_entropy, most_probable};
use rayon::prelude::*;

use super::ALIGNMENT_BEAM;
use super::judge::Judge;
use super::material::{Material, Wanted, too_short};
use crate::corpus::Corpus;
use crate::folder::Folder;
use crate::recipe::NeuralHmmRecipe;
use crate::task::{Finished, Tally, Task, Validation, fingerprint};
use crate::{Error, Event, Job};

/// Utterances in one forward pass of validation.
const VALIDATION_BATCH: usize = 8;

/// The tied state of each frame.
type Targets = Vec<u16>;

pub(crate) struct NeuralHmmTask {
    recipe: NeuralHmmRecipe,
    material: Material,
    /// With the tensors that do not learn.
    model: Stored,
    /// `[utterance][speed]`
    train: Vec<Vec<Targets>>,
    valid: Vec<Vec<Targets>>,
    init: String,
}

pub(crate) struct Example {
    /// `[frames, width]`
    features: Vec<f32>,
    /// The frames that it learns from, each with its state.
    targets: Vec<(usize, u32)>,
}

impl NeuralHmmTask {
    /// Checks and aligns the data, and gives the task with the weights that training starts from.
    pub fn new(
        job: &Job,
        recipe: &NeuralHmmRecipe,
        on_event: &dyn Fn(Event),
    ) -> Result<(Self, Parameters), Error> {
        let needed = "this recipe learns from the alignments of a GMM; train gmm-hmm first, and give its folder as --init";
        let init = Stored::read(job.init.as_deref().ok_or_else(|| Error::Settings(needed.into()))?)?;
        let NeuralHmmRecipe { features, network, augment, lm, data, .. } = recipe;
        let (own, theirs) = (features, &init.config.features);
        if (own.rate, own.window_ms, own.hop_ms) != (theirs.rate, theirs.window_ms, theirs.hop_ms) {
            return Err(Error::Settings(format!(
                "the frames must be those of the --init model; set features.rate={}, features.window_ms={} and \
                 features.hop_ms={}",
                theirs.rate, theirs.window_ms, theirs.hop_ms
            )));
        }
        let wanted = Wanted { features, network: Some(network), speeds: &augment.speeds, lm, data };
        let material = Material::new(job, wanted, Some(&init.dictionary), on_event)?;
        let train = align(&material, &init, &material.train, &augment.speeds)?;
        let valid = align(&material, &init, &material.valid, &[1.0])?;

        let mut counts = vec![0; init.topology.states()];
        train.iter().flatten().flatten().for_each(|state| counts[usize::from(*state)] += 1);
        let mut model = Stored {
            config: material.config.clone(),
            dictionary: material.dictionary.clone(),
            topology: init.topology,
            parameters: Parameters::default(),
        };
        material.frontend.store(&mut model.parameters);
        AcousticModel::store_priors(&counts, &mut model.parameters);
        let init = fingerprint(init.parameters.to_bytes(None));
        let task = Self { recipe: recipe.clone(), material, model, train, valid, init };
        let parameters = Parameters::default().completed(job.seed, |weights| task.network(weights))?;
        on_event(Event::Note(format!(
            "Training {:.2} million parameters, with {} tied states, on {} utterances ({:.1} minutes), in {}.",
            parameters.count() as f64 / 1e6,
            counts.len(),
            task.train.len(),
            task.material.train.seconds() / 60.0,
            job.precision(),
        )));
        Ok((task, parameters))
    }

    fn network(&self, weights: Weights) -> Result<Network, otolith_nn::Error> {
        Network::load(
            weights,
            &self.recipe.network,
            self.material.frontend.width(),
            self.model.topology.states(),
        )
    }

    fn example(&self, features: Vec<f32>, targets: &Targets, first: usize) -> Example {
        let frames = (first.min(targets.len() - 1)..targets.len()).step_by(self.recipe.loss.stride);
        Example { features, targets: frames.map(|frame| (frame, targets[frame].into())).collect() }
    }

    /// The logits of the examples' frames, with their states.
    fn predict(&self, network: &Network, examples: &[&Example]) -> (Tensor<2>, Vec<u32>) {
        let (mut start, mut targets) = (0, Vec::new());
        for example in examples {
            targets.extend(example.targets.iter().map(|(frame, state)| (start + frame, *state)));
            start += example.features.len() / self.material.frontend.width();
        }
        let (frames, states) = targets.into_iter().unzip();
        (network.forward(&examples.iter().map(|own| &own.features[..]).collect::<Vec<_>>(), frames), states)
    }

    fn stored(&self, parameters: &Parameters) -> Stored {
        let mut model = self.model.clone();
        model.parameters.tensors.extend(parameters.tensors.clone());
        model
    }
}

/// `[utterance][speed]`
fn align(
    material: &Material,
    init: &Stored,
    corpus: &Corpus,
    speeds: &[f64],
) -> Result<Vec<Vec<Targets>>, Error> {
    let teacher = AcousticModel::new(init, &Form::Fused(Precision::F32))?;
    let heard = Corpus::new(corpus.utterances.clone(), &Frontend::statics(&init.config.features), speeds, 0);
    let aligned = (0..corpus.utterances.len()).into_par_iter().map(|index| {
        let graph = Graph::new(&init.topology, &material.script(corpus, index), None);
        let targets = speeds.iter().map(|speed| {
            let features = teacher.frontend.normalize(&heard.features(index, *speed)?);
            let mut scores = teacher.scores(&features, Some(&graph.states()));
            let found =
                graph.align(&mut *scores, ALIGNMENT_BEAM / init.config.acoustic_scale(), Ending::Closed);
            let found = found.ok_or_else(|| too_short(corpus, index))?;
            Ok(init.topology.states_along(&found).into_iter().map(|state| state as u16).collect())
        });
        targets.collect()
    });
    aligned.collect()
}

impl Task for NeuralHmmTask {
    type Example = Example;
    type Memory = ();

    fn fingerprints(&self) -> Vec<(&'static str, String)> {
        self.material.fingerprints().into_iter().chain([("--init", self.init.clone())]).collect()
    }

    fn sizes(&self) -> Vec<f64> {
        self.material.train.utterances.iter().map(|measured| measured.seconds).collect()
    }

    fn load(&self, index: usize, _: &(), _: f64, rng: &mut Rng) -> Result<(Example, f64), Error> {
        let NeuralHmmRecipe { augment, loss, .. } = &self.recipe;
        let speed = rng.usize(..augment.speeds.len());
        let mut features = self.material.features(&self.material.train, index, augment.speeds[speed])?;
        augment.masks.apply(&mut features, self.material.frontend.width(), rng);
        let targets = &self.train[index][speed];
        let seconds = targets.len() as f64 * self.recipe.features.hop_seconds();
        Ok((self.example(features, targets, rng.usize(..loss.stride)), seconds))
    }

    fn loss(&self, weights: Weights, examples: &[&Example]) -> Result<(Tensor<1>, Tally), otolith_nn::Error> {
        let (logits, states) = self.predict(&self.network(weights)?, examples);
        let loss = cross_entropy(logits, &states, self.recipe.loss.smoothing);
        Ok((loss.surrogate, Tally { loss: loss.value, count: states.len() as f64 }))
    }

    /// Frames rank the epochs, since a validation set has a hundred times as many of them as words.
    fn validate(&self, parameters: &Parameters, form: &Form) -> Result<Validation, Error> {
        let network = parameters.build(form, |weights| self.network(weights))?;
        let indices: Vec<_> = (0..self.valid.len()).collect();
        let batches = indices.par_chunks(VALIDATION_BATCH).map(|batch| {
            let examples = batch.iter().map(|index| {
                Ok(self.example(
                    self.material.features(&self.material.valid, *index, 1.0)?,
                    &self.valid[*index][0],
                    0,
                ))
            });
            let examples: Vec<_> = examples.collect::<Result<_, Error>>()?;
            let (logits, states) = self.predict(&network, &examples.iter().collect::<Vec<_>>());
            let is_wrong =
                |(row, state): &(&[f32], &u32)| most_probable(Cpu::current(), row).0 != **state as usize;
            let wrong = HostMatrix::of(&logits).rows().zip(&states).filter(is_wrong).count();
            Ok((Tally { loss: cross_entropy(logits, &states, 0.0).value, count: states.len() as f64 }, wrong))
        });
        let batches: Vec<_> = batches.collect::<Result<_, Error>>()?;
        let tally = batches.iter().fold(Tally::default(), |sum, batch| sum + batch.0);
        let error = 100.0 * batches.iter().map(|batch| batch.1).sum::<usize>() as f64 / tally.count;
        Ok(Validation { loss: tally.mean(), error, more: [("frame_error".into(), error)].into() })
    }

    fn save(&self, parameters: &Parameters, folder: &Folder) -> Result<(), Error> {
        folder.write_all(&self.stored(parameters).files(&self.material.arpa))
    }

    fn finish(&self, parameters: &Parameters, _: &Form, folder: &Folder) -> Result<Finished, Error> {
        Judge::new(&self.material, &self.stored(parameters))?.finish(folder)
    }
}
