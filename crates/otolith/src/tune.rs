//! Finds the language model's weight and the word bonus that make the fewest errors.
//!
//! Each trial runs the whole pipeline, so its errors are those that transcribing will make. Weights are
//! swept with the bonus in proportion, then bonuses at the best weight, then weights again.

use otolith_models::Guidance;
use otolith_models::hmm::Weighting;
use otolith_text::score::{self, Counts, Score};

use crate::transcript::RunningText;
use crate::{Error, Event, Recording, Transcriber};

/// At a weight of 0, the language model has no say.
const WEIGHTS: [f32; 10] = [0.0, 0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 1.0, 1.4, 2.0];
/// As multiples of the weight. An average word costs a language model about 6.
const BONUSES: [f32; 5] = [0.0, 1.5, 3.0, 4.5, 6.0];

/// One setting, and how it fared.
#[derive(Clone, Copy, Debug)]
pub struct Trial {
    /// For [`Options::lm_weight`](crate::Options::lm_weight).
    pub lm_weight: f32,
    /// For [`Options::word_bonus`](crate::Options::word_bonus).
    pub word_bonus: f32,
    /// Its errors.
    pub counts: Counts,
}

/// Recordings, what is said in them, and how errors are counted.
#[derive(Clone, Copy)]
pub struct DevelopmentSet<'a> {
    /// As [`collect`](crate::input::collect) lists them.
    pub recordings: &'a [Recording],
    /// By the ids of the recordings' parts.
    pub references: &'a [otolith_data::Transcript],
    /// The unit and the normaliser.
    pub scoring: score::Options,
}

impl Transcriber {
    /// The best setting for its language model. A weight or a bonus that its options gave stays as it is.
    /// `on_trial` hears of each setting that is tried.
    ///
    /// Except in Whisper, the encoder's output is kept in memory, so each clip is encoded once.
    pub fn tune(mut self, set: DevelopmentSet, on_trial: impl FnMut(Trial)) -> Result<Trial, Error> {
        let Guidance { lm, lm_weight, word_bonus, .. } = self.settings.task.guidance.clone();
        if lm.is_none() {
            return Err(Error::Options("there is no language model to tune; add --lm PATH".into()));
        }
        if self.model.talkers() > 1 || self.settings.front_end.as_ref().is_some_and(|own| own.talkers() > 1) {
            let reason = "tuning counts the errors of one talker, and the model writes several; \
                          compare values of --lm-weight with transcribe and score";
            return Err(Error::Options(reason.into()));
        }
        if self.settings.task.translate {
            let reason = "tuning counts errors against transcripts, which --translate does not write; \
                          compare values of --lm-weight with transcribe and score --translation";
            return Err(Error::Options(reason.into()));
        }
        self.model.keep_encodings();
        let (weights, bonuses, usual_bonus) = match self.is_hmm {
            true => (&Weighting::LM_WEIGHTS[..], &Weighting::WORD_BONUSES[..], 0.0),
            false => (&WEIGHTS[..], &BONUSES[..], Guidance::default_word_bonus(1.0)),
        };
        let mut tuner = Tuner { transcriber: self, set, trials: Vec::new(), on_trial };
        let weights = lm_weight.map_or(weights.into(), |weight| vec![weight]);
        let setting =
            |weight: f32, bonus: f32| (weight, word_bonus.unwrap_or((bonus * 100.0).round() / 100.0));

        let first = tuner.sweep(weights.iter().map(|weight| setting(*weight, usual_bonus * weight)))?;
        if first.lm_weight == 0.0 {
            return Ok(first);
        }
        let second =
            tuner.sweep(bonuses.iter().map(|ratio| setting(first.lm_weight, ratio * first.lm_weight)))?;
        let ratio = second.word_bonus / second.lm_weight;
        let neighbours = weights.iter().filter(|weight| (0.5..=2.0).contains(&(**weight / second.lm_weight)));
        tuner.sweep(neighbours.map(|weight| setting(*weight, ratio * weight)))
    }

    fn count_errors(&self, set: DevelopmentSet) -> Result<Counts, Error> {
        let mut texts = Vec::<(String, RunningText)>::new();
        self.run(set.recordings.to_vec(), |event| {
            match (event, texts.last_mut()) {
                (Event::Start { id, .. }, _) => texts.push((id, RunningText::default())),
                (Event::Segment(segment), Some((_, text))) => text.push(&segment),
                (Event::Failed { recording, error }, _) => {
                    return Err(Error::Recording {
                        cause: format!("{recording}: {error}").into(),
                        partial: None,
                    });
                }
                _ => {}
            }
            Ok(())
        })?;
        let references: Vec<_> =
            set.references.iter().map(|said| unattributed(&said.id, &said.text)).collect();
        let hypotheses: Vec<_> = texts.iter().map(|(id, running)| unattributed(id, &running.text)).collect();
        Ok(Score::new(&references, &hypotheses, set.scoring)?.counts())
    }
}

fn unattributed<'a>(id: &'a str, text: &'a str) -> score::Transcript<'a> {
    score::Transcript { id, text, speaker: None }
}

struct Tuner<'a, F> {
    transcriber: Transcriber,
    set: DevelopmentSet<'a>,
    trials: Vec<Trial>,
    on_trial: F,
}

impl<F: FnMut(Trial)> Tuner<'_, F> {
    /// The best of some `(weight, bonus)` in order. Of several as good, the middle one is the safest.
    fn sweep(&mut self, settings: impl IntoIterator<Item = (f32, f32)>) -> Result<Trial, Error> {
        let mut trials =
            settings.into_iter().map(|setting| self.trial(setting)).collect::<Result<Vec<_>, _>>()?;
        let fewest = trials.iter().map(|trial| trial.counts.errors()).min();
        trials.retain(|trial| Some(trial.counts.errors()) == fewest);
        Ok(trials[trials.len() / 2])
    }

    fn trial(&mut self, (lm_weight, word_bonus): (f32, f32)) -> Result<Trial, Error> {
        let is_same = |trial: &&Trial| (trial.lm_weight, trial.word_bonus) == (lm_weight, word_bonus);
        if let Some(known) = self.trials.iter().find(is_same) {
            return Ok(*known);
        }
        let guidance = &mut self.transcriber.settings.task.guidance;
        (guidance.lm_weight, guidance.word_bonus) = (Some(lm_weight), Some(word_bonus));
        let trial = Trial { lm_weight, word_bonus, counts: self.transcriber.count_errors(self.set)? };
        (self.on_trial)(trial);
        self.trials.push(trial);
        Ok(trial)
    }
}
