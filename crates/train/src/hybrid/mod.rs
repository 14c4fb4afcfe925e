//! The multitask objective of CTC and attention, for one talker or several, on one microphone or an array.

mod balance;
mod evaluate;
mod example;
mod init;
pub(crate) mod languages;
mod sections;
mod selecting;
mod setup;
mod splice;
mod translations;
mod unpaired;
mod vocabulary;

use burn::prelude::*;
use fastrand::Rng;
use otolith_models::hybrid::array::ArrayNetwork;
use otolith_models::hybrid::{Config, Frontend, Heads, Hybrid, Network, Stored, Target};
use otolith_nn::{Form, Loss, Parameters, Weights, from_rows};
use otolith_text::tokenizer::Tokenizer;
use rayon::prelude::*;

use self::balance::Balance;
pub(crate) use self::example::Example;
use self::example::Input;
pub(crate) use self::init::OTHER_FRONT_END;
pub(crate) use self::splice::Cuts;
use self::splice::Splicer;
pub(crate) use self::unpaired::{Listened, Unpaired};
use crate::Error;
use crate::corpus::Corpus;
use crate::folder::Folder;
use crate::noise::Noises;
use crate::recipe::HybridRecipe;
use crate::stage::Stage;
use crate::task::{Finished, Tally, Task, Validation};

/// Utterances whose features are in memory at once, outside training.
const CHUNK: usize = 512;

pub(crate) struct HybridTask {
    recipe: HybridRecipe,
    config: Config,
    tokenizer: Tokenizer,
    frontend: Frontend,
    train: Corpus,
    valid: Corpus,
    /// For those two.
    stages: Option<[Stage; 2]>,
    /// The most seconds that an example of `valid` can last.
    longest_validation: f64,
    balance: Option<Balance>,
    noises: Option<Noises>,
    splicer: Option<Splicer>,
    /// The fingerprint of the model that it starts from.
    init: Option<String>,
}

/// All the layers that are trained.
struct Model {
    array: Option<ArrayNetwork>,
    network: Network,
    device: Device,
}

impl Model {
    fn load(weights: Weights, config: &Config, tokens: usize) -> Result<Self, otolith_nn::Error> {
        Ok(Self {
            array: config.load_array(weights.clone())?,
            device: weights.form().device(),
            network: Network::load(weights, config, tokens)?,
        })
    }
}

impl HybridTask {
    /// The recipe of the model as it is built.
    pub fn recipe(&self) -> &HybridRecipe {
        &self.recipe
    }

    fn model(&self, weights: Weights) -> Result<Model, otolith_nn::Error> {
        Model::load(weights, &self.config, self.tokenizer.len())
    }

    /// The `[frames, bins]` that the encoder reads: of each example, or of each talker that a front end finds.
    fn streams(&self, model: &Model, examples: &[&Example]) -> Vec<Tensor<2>> {
        let clips = examples.iter().filter_map(|example| match &example.input {
            Input::Features(_) => None,
            Input::Array(channels, _) => Some(channels),
        });
        let clips: Vec<_> = clips.collect();
        let array = model.array.iter().filter(|_| !clips.is_empty());
        let mut voices = array.flat_map(|array| array.forward(&clips));
        let streams = examples.iter().flat_map(|example| match &example.input {
            Input::Features(values) => {
                vec![from_rows([&values[..]], self.config.features.width(), &model.device)]
            }
            Input::Array(_, variation) => {
                let own = voices.next().expect("a model that is given arrays has a front end").into_iter();
                own.map(|voice| variation.apply(self.frontend.taped_features(voice.samples))).collect()
            }
        });
        streams.collect()
    }

    fn heads(&self, model: &Model, examples: &[&Example], halfway: bool) -> Heads {
        let (streams, network) = (self.streams(model, examples), &model.network);
        let lengths: Vec<_> = streams.iter().map(|stream| stream.dims()[0]).collect();
        let transcripts: Vec<_> = examples.iter().map(|example| &example.targets[..]).collect();
        let (features, told) = (Tensor::cat(streams, 0), told(transcripts.iter().copied().flatten()));
        let encoding = network.encode_tensor(features, &lengths, &told, halfway && self.config.ctc);
        network.heads(encoding, &transcripts, self.recipe.loss.label_smoothing)
    }

    fn training_heads(&self, weights: Weights, examples: &[&Example]) -> Result<Heads, otolith_nn::Error> {
        Ok(self.heads(&self.model(weights)?, examples, self.recipe.loss.intermediate_ctc > 0.0))
    }

    /// A scalar with the gradient of the weighted losses.
    fn objective(&self, heads: &Heads, ctc_weight: f32) -> Tensor<1> {
        let losses = self.weighted(heads, ctc_weight).map(|(loss, weight)| loss.surrogate.clone() * weight);
        losses.reduce(|a, b| a + b).expect("a model has a head")
    }

    /// The heads' losses, with their weights where CTC has this one.
    fn weighted<'a>(
        &self,
        heads: &'a Heads,
        weight: f32,
    ) -> impl Iterator<Item = (&'a Loss, f32)> + Clone + use<'a> {
        let early =
            if heads.intermediate.is_some() { weight * self.recipe.loss.intermediate_ctc } else { 0.0 };
        let ctc = heads.ctc.as_ref().map(|head| (&head.loss, weight - early));
        let classifier = heads.language.as_ref().zip(self.recipe.languages.clone());
        ctc.into_iter()
            .chain(heads.intermediate.as_ref().map(|loss| (loss, early)))
            .chain(heads.attention.as_ref().map(|(head, _)| (&head.loss, 1.0 - weight)))
            .chain(classifier.map(|((head, _), own)| (&head.loss, own.classifier_weight)))
    }

    fn tally(&self, heads: &Heads, examples: &[&Example]) -> Tally {
        let targets = examples.iter().flat_map(|example| &example.targets);
        Tally {
            loss: self
                .weighted(heads, self.recipe.loss.ctc_weight)
                .map(|(loss, weight)| loss.value * f64::from(weight))
                .sum(),
            // The end of a sentence is a token too.
            count: targets.map(|target| target.written().len() + 1).sum::<usize>() as f64,
        }
    }

    fn stored(&self, parameters: &Parameters) -> Stored {
        Stored {
            config: self.config.clone(),
            tokenizer: self.tokenizer.clone(),
            parameters: parameters.clone(),
        }
    }

    /// The features of an utterance whose words can be placed, and otherwise none.
    fn features_to_cut(&self, corpus: &Corpus, index: usize) -> Vec<f32> {
        let is_source = self.stages.as_ref().is_none_or(|[stage, _]| stage.is_source(index));
        match is_source.then(|| self.plain(corpus, index)) {
            Some(Ok(Example { input: Input::Features(features), .. })) => features,
            _ => Vec::new(),
        }
    }

    fn place_words(
        &self,
        corpus: &Corpus,
        parameters: &Parameters,
        form: &Form,
    ) -> Result<Vec<Option<Vec<u32>>>, Error> {
        let (model, vocabulary) = (Hybrid::new(&self.stored(parameters), form)?, self.tokenizer.vocabulary());
        let factor = self.config.frame_seconds() / self.config.features.hop_seconds();
        let branches = self.config.branches();
        let all: Vec<_> = (0..corpus.utterances.len().min(splice::MAX_UTTERANCES)).collect();
        let cuts = all.chunks(CHUNK).flat_map(|indices| {
            let features: Vec<_> =
                indices.par_iter().map(|index| self.features_to_cut(corpus, *index)).collect();
            let targets: Vec<_> = indices.iter().map(|index| self.target(corpus.text(*index))).collect();
            model.with_encoded(&features, &told(&targets), |encoded, members| {
                let cut = |(clip, member): (usize, &usize)| {
                    let said = (corpus.text(indices[*member]), &targets[*member].tokens[..]);
                    // Any of the branches may be the one that takes a lone talker.
                    (clip * branches..(clip + 1) * branches)
                        .find_map(|sequence| splice::cut(encoded, sequence, said, &vocabulary, factor))
                };
                members.iter().enumerate().map(cut).collect()
            })
        });
        Ok(cuts.collect())
    }
}

/// The languages that a conditioned model is told. It has one talker, and knows the language of each.
fn told<'a>(targets: impl IntoIterator<Item = &'a Target>) -> Vec<u32> {
    targets.into_iter().filter_map(|target| target.language).collect()
}

impl Task for HybridTask {
    type Example = Example;
    type Memory = Cuts;

    fn fingerprints(&self) -> Vec<(&'static str, String)> {
        let data = [("--train", self.train.fingerprint()), ("--valid", self.valid.fingerprint())];
        data.into_iter().chain(self.init.clone().map(|init| ("--init", init))).collect()
    }

    fn sizes(&self) -> Vec<f64> {
        self.train.utterances.iter().map(|measured| measured.seconds).collect()
    }

    fn draw(&self, count: usize, rng: &mut Rng) -> Vec<usize> {
        self.balance.as_ref().map_or_else(|| (0..count).collect(), |balance| balance.draw(rng))
    }

    fn reflect(
        &self,
        cuts: &mut Cuts,
        parameters: &Parameters,
        form: &Form,
        progress: f64,
    ) -> Result<(), Error> {
        if self.splicer.is_none() {
            return Ok(());
        }
        // A model places the words of clean speech best before it has got used to scenes.
        let moments = if self.init.is_some() && self.stages.is_some() { &[0.0] } else { splice::MOMENTS };
        let moments = self.recipe.augment.splice.moments.as_deref().unwrap_or(moments);
        cuts.refresh(moments, progress, || self.place_words(&self.train, parameters, form))
    }

    fn load(&self, index: usize, cuts: &Cuts, progress: f64, rng: &mut Rng) -> Result<(Example, f64), Error> {
        let mut example = self.training_example(index, cuts, progress, rng)?;
        self.mask(&mut example, rng);
        let seconds = self.seconds(&example);
        Ok((example, seconds))
    }

    fn loss(&self, weights: Weights, examples: &[&Example]) -> Result<(Tensor<1>, Tally), otolith_nn::Error> {
        let heads = self.training_heads(weights, examples)?;
        Ok((self.objective(&heads, self.recipe.loss.ctc_weight), self.tally(&heads, examples)))
    }

    fn validate(&self, parameters: &Parameters, form: &Form) -> Result<Validation, Error> {
        evaluate::validate(self, parameters, form)
    }

    fn save(&self, parameters: &Parameters, folder: &Folder) -> Result<(), Error> {
        folder.write_all(&self.stored(parameters).files())
    }

    fn finish(&self, parameters: &Parameters, _: &Form, folder: &Folder) -> Result<Finished, Error> {
        evaluate::finish(self, self.stored(parameters), folder)
    }
}
