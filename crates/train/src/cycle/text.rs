//! The text cycle: the synthesiser writes a sentence's features, and the recogniser learns to read them back.

use burn::prelude::*;
use fastrand::Rng;
use otolith_models::tacotron::{Generator, Script};
use otolith_nn::{Form, Parameters, Weights};
use rayon::prelude::*;

use super::{CycleTask, about};
use crate::{Error, Event, Job, hybrid};

/// The sentences that are spoken together. It does not depend on the threads, since it decides the dropout.
const BATCH: usize = 32;

/// A sentence of the text, and who is to say it.
pub(super) struct Sentence {
    index: usize,
    voiceprint: Vec<f32>,
    seed: u64,
    /// Once it has been said, unless that went wrong.
    spoken: Option<hybrid::Example>,
}

impl CycleTask {
    /// Those that go with one paired utterance.
    pub(super) fn draw_sentences(&self, rng: &mut Rng) -> Vec<Sentence> {
        let count = if self.sentences.is_empty() { 0 } else { about(self.recipe.text.ratio, rng) };
        (0..count).filter_map(|_| self.draw_sentence(rng)).collect()
    }

    fn draw_sentence(&self, rng: &mut Rng) -> Option<Sentence> {
        let (index, voiceprint) = (rng.usize(..self.sentences.len()), self.draw_voiceprint(rng)?);
        Some(Sentence { index, voiceprint, seed: rng.u64(..), spoken: None })
    }

    /// Warns of a synthesiser whose sentences would mostly be dropped, which no step would show.
    pub(super) fn audition(
        &self,
        parameters: &Parameters,
        job: &Job,
        on_event: &dyn Fn(Event),
    ) -> Result<(), Error> {
        let mut rng = Rng::with_seed(job.seed);
        let mut some: Vec<_> =
            (0..BATCH.min(self.sentences.len())).filter_map(|_| self.draw_sentence(&mut rng)).collect();
        self.speak(
            &self.generator(parameters, &Form::Trainable(job.precision()))?,
            some.iter_mut().collect(),
        );
        let failed = some.iter().filter(|own| own.spoken.is_none()).count();
        if 2 * failed > some.len() {
            on_event(Event::Warning(format!(
                "the synthesiser ran on or stopped short in {failed} of {} sentences, and such ones are dropped; train \
                 it for longer, or use --synthesizer piper",
                some.len()
            )));
        }
        Ok(())
    }

    /// That of any utterance, with a transcript or without.
    fn draw_voiceprint(&self, rng: &mut Rng) -> Option<Vec<f32>> {
        let count = self.audio.as_ref().map_or(0, |audio| audio.corpus.utterances.len());
        let index = rng.usize(..count + self.voiced);
        let example = match self.audio.as_ref().filter(|_| index < count) {
            Some(audio) => self.synthesis.example_of(&audio.corpus.features(index, 1.0).ok()?, Vec::new()),
            None => self.draw_voiced(rng)?,
        };
        Some(example.voiceprint)
    }

    /// The recogniser's, if any of the sentences has been said.
    pub(super) fn text_loss<'a>(
        &self,
        weights: Weights,
        sentences: impl Iterator<Item = &'a Sentence>,
    ) -> Result<Option<Tensor<1>>, otolith_nn::Error> {
        let (settings, spoken) =
            (&self.recipe.text, Vec::from_iter(sentences.filter_map(|own| own.spoken.as_ref())));
        let loss = || self.recognition.reweighted_loss(weights, &spoken, settings.ctc_weight);
        Ok((!spoken.is_empty()).then(loss).transpose()?.map(|loss| loss * settings.weight))
    }

    pub(super) fn speak(&self, generator: &Generator, mut sentences: Vec<&mut Sentence>) {
        let reader = self.synthesis.model().reader();
        sentences.par_chunks_mut(BATCH).for_each(|batch| {
            let read = |own: &&mut Sentence| reader.read(&self.sentences[own.index]).expect("it was checked");
            let symbols: Vec<_> = batch.iter().map(read).collect();
            let scripts = batch.iter().zip(&symbols);
            let scripts = scripts.map(|(own, symbols)| Script { symbols, voiceprint: &own.voiceprint });
            let all = generator.generate(&scripts.collect::<Vec<_>>(), batch[0].seed);
            // One that did not end by itself has babbled.
            for (own, generated) in batch.iter_mut().zip(all).filter(|(_, generated)| !generated.ran_on) {
                let (features, rng) =
                    (self.synthesis.scale().features(&generated.frames), &mut Rng::with_seed(own.seed));
                own.spoken = self.recognition.of_features(&features, self.sentences[own.index].clone(), rng);
            }
        });
    }
}
