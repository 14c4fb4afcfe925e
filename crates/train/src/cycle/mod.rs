//! Learning from text with no audio, and from audio with no text, with the help of a synthesiser
//! (Tjandra et al. 2017; Hori et al. 2019; Baskar et al. 2019).

mod aloud;
mod audio;
mod parts;
mod reinforce;
mod sentences;
mod setup;
mod text;

use std::sync::Arc;

use burn::prelude::*;
use fastrand::Rng;
use otolith_models::tacotron::Generator;
use otolith_nn::{Form, Parameters, Weights};

pub(crate) use self::aloud::{instead, read_aloud};
use self::audio::Recording;
pub(crate) use self::setup::obstacle;
use self::text::Sentence;
use crate::Error;
use crate::folder::Folder;
use crate::hybrid::{self, Cuts, HybridTask, Unpaired};
use crate::recipe::CycleRecipe;
use crate::synthesis::{self, SynthesisTask};
use crate::task::{Finished, Pace, Tally, Task, Validation};

/// Adam takes no notice of a loss's scale. This one keeps the synthesiser from deciding how far the recogniser's
/// gradient is clipped.
const SYNTHESIS_SCALE: f32 = 0.1;

pub(crate) struct CycleTask {
    recipe: CycleRecipe,
    recognition: HybridTask,
    synthesis: SynthesisTask,
    /// The utterances that the synthesiser has.
    voiced: usize,
    /// As the recogniser writes them.
    sentences: Vec<String>,
    /// The speech that has no text.
    audio: Option<Unpaired>,
    /// Of the options that the recogniser's task does not know.
    fingerprints: Vec<(&'static str, String)>,
}

/// A paired utterance, with all that goes into the same step. A run so takes the steps that it would take on the
/// paired data alone.
pub(crate) struct Bundle {
    paired: hybrid::Example,
    /// Paired too, for the synthesiser.
    voiced: Vec<synthesis::Example>,
    sentences: Vec<Sentence>,
    recordings: Vec<Recording>,
    /// The synthesiser as it stands, with no dropout, which judges sampled transcripts.
    critic: Option<Arc<Generator>>,
}

/// So many on average: rounded up or down by chance.
fn about(ratio: f64, rng: &mut Rng) -> usize {
    (ratio + rng.f64()) as usize
}

impl CycleTask {
    /// `None` if it cannot be read, which is reported when it is the recogniser's turn to hear it.
    fn draw_voiced(&self, rng: &mut Rng) -> Option<synthesis::Example> {
        Some(self.synthesis.load(rng.usize(..self.voiced), &(), 0.0, rng).ok()?.0)
    }

    fn generator(&self, parameters: &Parameters, form: &Form) -> Result<Generator, Error> {
        let config = &self.synthesis.model().config;
        Ok(parameters.build(form, |weights| Generator::load(weights.at(parts::SYNTHESIZER), config))?)
    }

    fn save_synthesizer(&self, parameters: &Parameters, folder: &Folder) -> Result<(), Error> {
        let files = self.synthesis.stored(&parts::synthesizer(parameters)).files();
        files
            .iter()
            .try_for_each(|(name, bytes)| folder.write(&format!("{}/{name}", parts::SYNTHESIZER), bytes))
    }
}

impl Task for CycleTask {
    type Example = Bundle;
    type Memory = Cuts;

    fn fingerprints(&self) -> Vec<(&'static str, String)> {
        [self.recognition.fingerprints(), self.fingerprints.clone()].concat()
    }

    fn sizes(&self) -> Vec<f64> {
        self.recognition.sizes()
    }

    fn reflect(
        &self,
        cuts: &mut Cuts,
        parameters: &Parameters,
        form: &Form,
        progress: f64,
    ) -> Result<(), Error> {
        self.recognition.reflect(cuts, parameters, form, progress)
    }

    fn load(&self, index: usize, cuts: &Cuts, progress: f64, rng: &mut Rng) -> Result<(Bundle, f64), Error> {
        let (paired, seconds) = self.recognition.load(index, cuts, progress, rng)?;
        let voiced =
            (0..about(self.recipe.synthesizer.ratio, rng)).filter_map(|_| self.draw_voiced(rng)).collect();
        let (sentences, recordings) = (self.draw_sentences(rng), self.draw_recordings(rng));
        let seconds = seconds + recordings.iter().map(|own| own.seconds).sum::<f64>();
        Ok((Bundle { paired, voiced, sentences, recordings, critic: None }, seconds))
    }

    fn prepare(
        &self,
        bundles: &mut [&mut Bundle],
        parameters: &Parameters,
        form: &Form,
    ) -> Result<(), Error> {
        let generator = Arc::new(self.generator(parameters, form)?);
        self.speak(&generator, bundles.iter_mut().flat_map(|bundle| &mut bundle.sentences).collect());
        bundles.iter_mut().for_each(|bundle| bundle.critic = Some(generator.clone()));
        Ok(())
    }

    fn loss(&self, weights: Weights, bundles: &[&Bundle]) -> Result<(Tensor<1>, Tally), otolith_nn::Error> {
        let recordings: Vec<_> = bundles.iter().flat_map(|bundle| &bundle.recordings).collect();
        let critic = bundles[0].critic.as_ref().expect("the batch was prepared");
        let (of_audio, transcribed) = self.audio_loss(weights.clone(), critic, &recordings)?;

        let of_text = self.text_loss(weights.clone(), bundles.iter().flat_map(|bundle| &bundle.sentences))?;
        // This pass comes last, so that any running statistics are those of the paired speech.
        let paired: Vec<_> = bundles.iter().map(|bundle| &bundle.paired).collect();
        let (of_paired, tally) = self.recognition.loss(weights.clone(), &paired)?;

        let voiced: Vec<_> = bundles.iter().flat_map(|bundle| &bundle.voiced).chain(&transcribed).collect();
        let learns = !voiced.is_empty() && self.recipe.synthesizer.pace > 0.0;
        let of_voice =
            learns.then(|| self.synthesis.loss(weights.at(parts::SYNTHESIZER), &voiced)).transpose()?;
        let others =
            of_audio.into_iter().chain(of_text).chain(of_voice.map(|(loss, _)| loss * SYNTHESIS_SCALE));
        Ok((others.fold(of_paired, |sum, loss| sum + loss), tally))
    }

    fn validate(&self, parameters: &Parameters, form: &Form) -> Result<Validation, Error> {
        self.recognition.validate(parameters, form)
    }

    fn pace(&self, name: &str) -> Pace {
        let share = if parts::is_of_synthesizer(name) { self.recipe.synthesizer.pace } else { 1.0 };
        Pace { share, except_rows: 0..0 }
    }

    fn save(&self, parameters: &Parameters, folder: &Folder) -> Result<(), Error> {
        self.save_synthesizer(parameters, folder)?;
        self.recognition.save(&parts::recognizer(parameters), folder)
    }

    fn finish(&self, parameters: &Parameters, form: &Form, folder: &Folder) -> Result<Finished, Error> {
        self.save_synthesizer(parameters, folder)?;
        self.recognition.finish(&parts::recognizer(parameters), form, folder)
    }
}
