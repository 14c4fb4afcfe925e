//! The audio cycle: the recogniser samples transcripts, and learns from how well each rebuilds the recording.

use burn::prelude::*;
use fastrand::Rng;
use otolith_models::tacotron::{Generator, Losses, Pair, Script, Symbol};
use otolith_nn::Weights;

use super::reinforce::Samples;
use super::{CycleTask, about};
use crate::hybrid::{self, Listened};
use crate::synthesis;

/// An utterance that has no transcript.
pub(super) struct Recording {
    /// Varied, with any label as its text.
    heard: hybrid::Example,
    /// What is to be rebuilt, and in whose voice.
    voice: synthesis::Example,
    /// Decides its samples.
    seed: u64,
    pub seconds: f64,
}

impl Recording {
    fn pair<'a>(&'a self, symbols: &'a [Symbol]) -> Pair<'a> {
        Pair { script: Script { symbols, voiceprint: &self.voice.voiceprint }, frames: &self.voice.frames }
    }
}

impl CycleTask {
    /// Those that go with one paired utterance.
    pub(super) fn draw_recordings(&self, rng: &mut Rng) -> Vec<Recording> {
        let Some(audio) = &self.audio else { return Vec::new() };
        let drawn = (0..about(self.recipe.audio.ratio, rng)).filter_map(|_| {
            let index = rng.usize(..audio.corpus.utterances.len());
            let (heard, features) =
                self.recognition.recorded(audio, index, rng).filter(|own| !own.1.is_empty())?;
            let (voice, seconds) =
                (self.synthesis.example_of(&features, Vec::new()), audio.corpus.utterances[index].seconds);
            Some(Recording { heard, voice, seed: rng.u64(..), seconds })
        });
        drawn.collect()
    }

    /// Every sample needs a cost, so a word that the synthesiser cannot read is one that it leaves unsaid.
    fn symbols(&self, text: &str) -> Vec<Symbol> {
        let reader = self.synthesis.model().reader();
        reader.read(text).unwrap_or_else(|_| {
            let words: Vec<_> = text.split_whitespace().filter(|word| reader.read(word).is_ok()).collect();
            reader.read(&words.join(" ")).or_else(|_| reader.read("")).expect("no letters to lack")
        })
    }

    /// The reconstruction loss of each recording from each of its scripts.
    fn costs(
        &self,
        critic: &Generator,
        recordings: &[&Recording],
        scripts: &[Vec<Vec<Symbol>>],
    ) -> Vec<Vec<f64>> {
        // A lone script has no other to be compared with.
        let compared = recordings.iter().zip(scripts).filter(|(_, own)| own.len() > 1);
        let pairs: Vec<_> =
            compared.flat_map(|(recording, own)| own.iter().map(|symbols| recording.pair(symbols))).collect();
        let (objective, shares) = (self.recipe.synthesizer.loss, vec![1.0; pairs.len()]);
        let judge = || objective.losses(&critic.network().predict(&pairs), &pairs, &shares).1;
        let mut losses = (!pairs.is_empty()).then(judge).into_iter().flatten().map(Losses::total);
        let costs =
            |own: &Vec<_>| if own.len() > 1 { losses.by_ref().take(own.len()).collect() } else { vec![0.0] };
        scripts.iter().map(costs).collect()
    }

    /// The parts of the recogniser's loss; and for the synthesiser, each recording with the transcript that
    /// rebuilds it best.
    pub(super) fn audio_loss(
        &self,
        weights: Weights,
        critic: &Generator,
        recordings: &[&Recording],
    ) -> Result<(Vec<Tensor<1>>, Vec<synthesis::Example>), otolith_nn::Error> {
        if recordings.is_empty() {
            return Ok(Default::default());
        }
        let (settings, tokenizer) = (&self.recipe.audio, self.recognition.tokenizer());
        let (heard, seeds): (Vec<_>, Vec<_>) = recordings.iter().map(|own| (&own.heard, own.seed)).unzip();
        let Listened { loss: of_labels, logits, lengths } = self.recognition.listen(weights, &heard)?;
        let (has_labels, reinforces) = (settings.label_weight > 0.0, settings.reconstruction_weight > 0.0);
        let samples = Samples::draw(logits, &lengths, if reinforces { settings.samples } else { 0 }, &seeds);

        // Any label comes last, and only competes to teach the synthesiser.
        let scripts = recordings.iter().zip(&samples.drawn).map(|(recording, drawn)| {
            let texts = drawn.iter().map(|sample| tokenizer.decode(&sample.tokens));
            let label = has_labels.then(|| recording.heard.texts[0].clone());
            texts.chain(label).map(|text| self.symbols(&text)).collect()
        });
        let scripts: Vec<Vec<_>> = scripts.collect();
        let costs = self.costs(critic, recordings, &scripts);
        let best = recordings.iter().zip(scripts).zip(&costs).map(|((recording, scripts), costs)| {
            let (symbols, _) =
                scripts.into_iter().zip(costs).min_by(|a, b| a.1.total_cmp(b.1)).expect("a script");
            synthesis::Example { symbols, ..recording.voice.clone() }
        });

        let reconstruction = samples.surrogate(&costs).map(|loss| loss * settings.reconstruction_weight);
        let labels = has_labels.then(|| of_labels * settings.label_weight);
        Ok((reconstruction.into_iter().chain(labels).collect(), best.collect()))
    }
}
