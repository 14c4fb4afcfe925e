//! A hidden Markov model as a [`Recognizer`].

use std::collections::HashSet;
use std::sync::Arc;

use otolith_hmm::{Decoder, Hypothesis, Settings};
use otolith_text::lm::LanguageModel;
use otolith_text::{Word, is_unspaced, join_words};
use rayon::prelude::*;

use super::rescoring::Rescorer;
use super::{DEFAULT_BEAM, Hmm, Weighting};
use crate::guide::UNKNOWN_PENALTY;
use crate::recognizer::refuse;
use crate::{Alternative, Heard, Recognizer, Share, Task};

const MAX_BEAM: usize = 1000;
/// The sentences that a second language model chooses from, unless `--nbest` is more.
const RESCORED: usize = 100;
/// The least share of a language model's probability that must fall on words of the lexicon.
const LEAST_COVERAGE: f32 = 0.5;
/// The most words that a message lists.
const LISTED: usize = 10;
/// Frames do not know how long their clip is, so pieces need not be as short as a corpus of commands has them.
const SHORTEST_LIMIT: f64 = 10.0;
const LONGEST_LIMIT: f64 = 30.0;

/// What the searches of one task share.
pub(super) struct Prepared {
    /// The task's language model, and whether it only rescores.
    given: Option<(Arc<dyn LanguageModel>, bool)>,
    decoder: Decoder,
    rescorer: Option<Rescorer>,
}

impl Hmm {
    fn prepare(&self, task: &Task) -> Arc<Prepared> {
        let rescores = task.guidance.lm_rescore || task.guidance.lm_is_neural;
        let given = task.guidance.lm.as_ref().map(|lm| (Arc::clone(lm.model()), rescores));
        let identity = |given: &Option<(Arc<dyn LanguageModel>, bool)>| {
            given.as_ref().map(|(lm, rescores)| (Arc::as_ptr(lm).addr(), *rescores))
        };
        let mut latest = self.prepared.lock().expect("no panic while preparing");
        let known = latest.take().filter(|known| identity(&known.given) == identity(&given));
        let prepared = known.unwrap_or_else(|| {
            let [first, second] =
                [false, true].map(|role| given.clone().filter(|own| own.1 == role).map(|own| own.0));
            let decoder =
                Decoder::new(&self.topology, &self.dictionary, first.unwrap_or_else(|| self.lm.clone()));
            Arc::new(Prepared { rescorer: second.map(|lm| Rescorer::new(lm, &decoder)), decoder, given })
        });
        Arc::clone(latest.insert(prepared))
    }

    fn languages(&self) -> Option<Vec<&str>> {
        Some(self.config.languages.iter().map(String::as_str).collect::<Vec<_>>())
            .filter(|known| !known.is_empty())
    }

    fn hear(&self, clip: &[f32], task: &Task, Prepared { decoder, rescorer, .. }: &Prepared) -> Heard {
        let (own, guidance) = (self.config.weighting, &task.guidance);
        let asked = Weighting {
            lm_weight: guidance.lm_weight.unwrap_or(own.lm_weight),
            word_bonus: guidance.word_bonus.unwrap_or(own.word_bonus),
        };
        let beam = task.beam.map_or(DEFAULT_BEAM, usize::from);
        let mut scores = self.acoustic.scores(&self.acoustic.frontend.features(clip), None);
        let lattice = decoder
            .decode(&mut *scores, self.config.settings(beam, if rescorer.is_some() { own } else { asked }));
        let mut found = lattice.best(task.nbest.max(if rescorer.is_some() { RESCORED } else { 1 }));
        rescorer.iter().for_each(|rescorer| rescorer.rescore(&mut found));

        let penalty = guidance.unknown_penalty.unwrap_or(UNKNOWN_PENALTY * asked.lm_weight);
        let settings = self.config.settings(beam, asked);
        let ranked = found.iter().map(|hypothesis| {
            let unknown = rescorer.as_ref().map(|rescorer| rescorer.unknown(hypothesis) as f32);
            let unknown = unknown.map(|score| Share { scorer: "unknown", weight: -penalty, score });
            let shares: Vec<_> = shares(hypothesis, settings).into_iter().chain(unknown).collect();
            let score = shares.iter().map(|share| share.weight * share.score).sum();
            (hypothesis, Alternative { text: join_words(&self.words(decoder, hypothesis)), score, shares })
        });
        let mut ranked: Vec<_> = ranked.collect();
        ranked.sort_by(|a, b| b.1.score.total_cmp(&a.1.score));
        let mut words = self.words(decoder, ranked[0].0);
        words
            .iter_mut()
            .zip(lattice.confidences(&ranked[0].0.words))
            .for_each(|(word, own)| word.confidence = own);
        let alternatives = ranked.into_iter().take(task.nbest).map(|(_, alternative)| alternative).collect();
        Heard { words, alternatives, ..Heard::default() }
    }

    fn words(&self, decoder: &Decoder, hypothesis: &Hypothesis) -> Vec<Word> {
        let words = hypothesis.words.iter().scan(false, |was_unspaced, spoken| {
            let word = &decoder.words()[spoken.word];
            let attached =
                std::mem::replace(was_unspaced, word.ends_with(is_unspaced)) && word.starts_with(is_unspaced);
            let [start, end] =
                [spoken.frames.start, spoken.frames.end].map(|frame| self.config.seconds(frame));
            Some(Word { word: word.to_string(), start, end, attached, ..Word::default() })
        });
        words.collect()
    }
}

fn shares(hypothesis: &Hypothesis, settings: Settings) -> [Share; 3] {
    [
        Share { scorer: "acoustic", weight: settings.acoustic_scale, score: hypothesis.acoustic },
        Share { scorer: "lm", weight: settings.lm_weight, score: hypothesis.lm },
        Share { scorer: "words", weight: settings.word_bonus, score: hypothesis.words.len() as f32 },
    ]
}

impl Recognizer for Hmm {
    fn rate(&self) -> u32 {
        self.config.features.rate
    }

    fn knows_only_its_corpus(&self) -> bool {
        true
    }

    fn longest_utterance(&self) -> Option<f64> {
        Some(self.config.longest_seconds.clamp(SHORTEST_LIMIT, LONGEST_LIMIT))
    }

    fn check(&self, task: &Task) -> Result<(), String> {
        task.check_transcription(self.languages().as_deref())?;
        let (guidance, Prepared { decoder, rescorer, .. }) = (&task.guidance, &*self.prepare(task));
        let coverage = format!(
            "can say words for only {:.0}% of the language model's probability; give an --lm of its language, or \
             add the words to its lexicon.txt",
            100.0 * decoder.coverage()
        );
        refuse([
            (task.search.is_some(), "has one search; --search is for hybrid CTC/attention models"),
            (task.ctc_weight.is_some(), "has no CTC; --ctc-weight is for hybrid CTC/attention models"),
            (
                guidance.hotwords.is_some(),
                "takes no --hotwords, as it writes only its language model's words; add the phrases to the text of \
                 an --lm",
            ),
            (
                guidance.unknown_penalty.is_some() && rescorer.is_none(),
                "searches only for words that the language model knows; --unknown-penalty is for --lm-rescore",
            ),
            (
                task.beam.map_or(0, usize::from).max(task.nbest) > MAX_BEAM,
                &format!("takes a --beam and an --nbest of up to {MAX_BEAM}"),
            ),
            (decoder.coverage() < LEAST_COVERAGE, &coverage),
            (
                rescorer.as_ref().is_some_and(|own| !own.knows_any()),
                "writes no word that the --lm knows; give one of its language",
            ),
        ])
    }

    fn caveat(&self, task: &Task) -> Option<String> {
        let Prepared { given: Some((lm, false)), decoder, .. } = &*self.prepare(task) else { return None };
        let known: HashSet<&str> = decoder.words().iter().map(|word| &**word).collect();
        let mut lacking: Vec<_> = lm.vocabulary().filter(|(word, _)| !known.contains(word)).collect();
        lacking.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(b.0)));
        let listed: Vec<_> = lacking.iter().take(LISTED).map(|(word, _)| *word).collect();
        (!lacking.is_empty()).then(|| {
            format!(
                "the model's lexicon.txt lacks {} words of the --lm, with {:.1}% of its probability, so they are never \
                 written; the most common are {}",
                lacking.len(),
                100.0 * (1.0 - decoder.coverage()),
                listed.join(", ")
            )
        })
    }

    fn recognize(&self, clips: &[&[f32]], task: &Task) -> Vec<Heard> {
        let (prepared, language) = (self.prepare(task), task.only_language(self.languages().as_deref()));
        clips.par_iter().map(|clip| self.hear(clip, task, &prepared).in_language(&language)).collect()
    }
}
