//! A hybrid model as a [`Recognizer`]: from clips to timed words, each with its language.

use std::sync::Arc;

use itertools::Itertools;
use otolith_array::FrontEnd;
use otolith_search::joint::Scored;
use otolith_text::language::{self, canonical};
use otolith_text::vocabulary::Token;
use rayon::prelude::*;

use super::choice::Choice;
use super::translating::TICK;
use super::{Decoding, Encoded, Hybrid, PROFILE};
use crate::guide::{Found, Guide};
use crate::{Heard, Recognizer, Search, Share, Task};

impl Hybrid {
    /// Their codes, if they are known.
    fn languages(&self) -> Option<Vec<String>> {
        let codes = &self.config.languages;
        (!codes.is_empty()).then(|| codes.iter().map(|code| canonical(code)).collect())
    }

    /// The number of the language that a conditioned model is told.
    fn told(&self, task: &Task) -> Result<Option<u32>, String> {
        let known = &self.config.languages;
        match possible(task, known)[..] {
            _ if !self.config.variant.is_conditioned() => Ok(None),
            [code] => Ok(self.config.language_number(code)),
            _ => Err(format!(
                "must be told the language that is spoken, and does not read utt2lang; give --language with one \
                 of {}. For a data set of several, put each language's lines of wav.scp in an .scp file of its own",
                known.join(", ")
            )),
        }
    }

    /// A hypothesis's tokens, timed.
    fn place(&self, encoded: &Encoded, clip: usize, tokens: &[u32], decoding: Decoding) -> Vec<Token> {
        if !decoding.translate {
            return encoded.place(clip, tokens);
        }
        let seconds = self.config.frame_seconds();
        let spoken = self.vocabulary.words(&encoded.best_path(clip), seconds);
        let speech = spoken.first().zip(spoken.last()).map(|(first, last)| first.start..last.end);
        encoded.spread(clip, tokens, speech.unwrap_or(0.0..encoded.length(clip) as f64 * seconds))
    }

    /// What the model would write for each clip with no guide and no beam.
    fn unguided(&self, encoded: &Encoded, decoding: Decoding) -> Vec<Vec<Token>> {
        let search = if self.config.ctc && !decoding.translate { Search::Greedy } else { Search::Joint };
        let results = encoded.search(Decoding { search, beam: 1, ..decoding }).into_iter().enumerate();
        let placed = results.map(|(clip, found)| {
            found.first().map_or(Vec::new(), |best| self.place(encoded, clip, &best.tokens, decoding))
        });
        placed.collect()
    }
}

/// Those of the `known` languages that may be spoken.
fn possible<'a>(task: &Task, known: &'a [String]) -> Vec<&'a str> {
    let asked = if task.languages.is_empty() { known } else { &task.languages };
    asked.iter().flat_map(|code| language::find(code, known)).unique().collect()
}

fn found(hypothesis: &Scored, ctc_weight: f32) -> Found {
    let scores = [("decoder", 1.0 - ctc_weight, hypothesis.decoder), ("ctc", ctc_weight, hypothesis.ctc)];
    let shares = scores
        .into_iter()
        .filter_map(|(scorer, weight, score)| Some(Share { scorer, weight, score: score? }));
    Found { tokens: hypothesis.tokens.clone(), shares: shares.collect() }
}

impl Recognizer for Hybrid {
    fn rate(&self) -> u32 {
        self.config.features.rate
    }

    fn knows_only_its_corpus(&self) -> bool {
        true
    }

    fn longest_utterance(&self) -> Option<f64> {
        self.config.longest_seconds
    }

    fn heeds_languages(&self) -> bool {
        !self.config.variant.is_joint() || self.config.translation.is_some()
    }

    fn keep_encodings(&mut self) {
        self.memo.get_or_insert_default();
    }

    fn front_end(&self) -> Option<Arc<dyn FrontEnd>> {
        Some(self.array.clone()?)
    }

    fn talkers(&self) -> usize {
        self.config.branches()
    }

    fn check(&self, task: &Task) -> Result<(), String> {
        let translate = task.translate && self.config.translation.is_none();
        Task { translate, ..task.clone() }.check_transcription(None)?;
        self.languages().map_or(Ok(()), |known| task.check_languages(&known))?;
        self.told(task).and(self.decoding(task)).map(drop)
    }

    fn recognize(&self, clips: &[&[f32]], task: &Task) -> Vec<Heard> {
        let (told, decoding) =
            self.told(task).ok().zip(self.decoding(task).ok()).expect("the task has been checked");
        let (known, frame_seconds) = (self.languages().unwrap_or_default(), self.config.frame_seconds());
        let possible = possible(task, &known);
        let known: Vec<_> = known.iter().map(String::as_str).collect();
        let (only, allows) = (task.only_language(Some(&known)), |code: &str| possible.contains(&code));
        let classes = Choice::new(known.into_iter().zip(0..), allows);
        let tokens = self.language_tokens.iter().map(|(code, id)| (code.as_str(), *id as usize));
        let choice = Choice::new(tokens, allows);
        let guide = match self.target_vocabulary.as_ref().filter(|_| decoding.translate) {
            Some(vocabulary) => Guide::new(task, PROFILE, vocabulary, TICK),
            None => Guide::new(task, PROFILE, &self.vocabulary, frame_seconds),
        };
        let features: Vec<_> = clips.par_iter().map(|clip| self.frontend.features(clip)).collect();
        let told = told.map_or_else(Vec::new, |language| vec![language; clips.len()]);
        self.with_choice(&features, &told, &choice, |encoded, _| {
            let unguided = task.guidance.hotwords.is_some().then(|| self.unguided(encoded, decoding));
            let results = encoded.guided_search(decoding, guide.has_scorers().then_some(guide));
            let results = results.into_iter().zip(encoded.languages(&classes)).enumerate();
            let heard = results.map(|(clip, (hypotheses, language))| {
                let found = hypotheses.iter().map(|hypothesis| found(hypothesis, decoding.ctc_weight));
                let Some((best, alternatives)) = guide.choose(found.collect()) else {
                    return Heard::default();
                };
                let (best, unguided) = (&hypotheses[best], unguided.as_ref().map(|all| &all[clip][..]));
                let placed = self.place(encoded, clip, &best.tokens, decoding);
                let mut heard = guide.heard(&placed, unguided, alternatives);
                let spoken = if decoding.translate { encoded.best_path(clip) } else { placed };
                choice.label(&mut heard.words, language.or(only.clone()), &spoken, frame_seconds);
                Heard { overwhelmed: !best.ended, ..heard }
            });
            let clips = heard.chunks(self.talkers());
            let clips = clips.into_iter().filter_map(|mut talkers| {
                let first = talkers.next()?;
                Some(Heard { others: talkers.collect(), ..first })
            });
            clips.collect()
        })
    }
}
