//! Judges a model on the validation set: quickly after each epoch, and by its searches at the end.

use std::collections::BTreeMap;
use std::slice::from_ref;

use otolith_models::Search;
use otolith_models::hybrid::config::{Translation, Variant};
use otolith_models::hybrid::{Config, DEFAULT_BEAM, Decoding, Head, Hybrid, Scored, Stored, Target};
use otolith_nn::{Cpu, Form, HostMatrix, Parameters, Precision, most_probable};
use otolith_text::is_unspaced;
use otolith_text::language::escape;
use otolith_text::normalize::Normalizer;
use otolith_text::score::{Options, Transcript, Unit, count_talkers, translation};
use otolith_text::tokenizer::Tokenizer;
use rayon::prelude::*;

use super::{Example, HybridTask, Model, sections, told};
use crate::folder::Folder;
use crate::task::{Finished, Tally, Validation};
use crate::{Error, batches};

/// The audio in one forward pass of validation.
const BATCH_SECONDS: f64 = 40.0;
/// The searches at the end take a sample of this size from a larger validation set.
const SEARCH_SECONDS: f64 = 1200.0;
/// In order of preference, if they tie.
const CTC_WEIGHTS: [f32; 6] = [0.5, 0.3, 0.7, 0.1, 0.9, 1.0];

/// Mistakes, out of so many.
#[derive(Clone, Copy, Default)]
pub(super) struct Rate(pub usize, usize);

impl Rate {
    /// Takes a text for each talker, in any order. For words, that is cpWER.
    pub fn of(unit: Unit, said: &[String], heard: &[String]) -> Self {
        // A hypothesis spells no language tokens, so a mark that starts it is a word.
        let heard: Vec<_> = heard.iter().cloned().map(escape).collect();
        let counts = count_talkers(said, &heard, Options { unit, normalizer: Normalizer::None });
        Self(counts.errors(), counts.reference_length)
    }

    pub fn percent(self) -> f64 {
        100.0 * self.0 as f64 / self.1.max(1) as f64
    }
}

impl std::iter::Sum for Rate {
    fn sum<I: Iterator<Item = Self>>(rates: I) -> Self {
        rates.fold(Self::default(), |sum, rate| Self(sum.0 + rate.0, sum.1 + rate.1))
    }
}

/// What one batch of validation came to.
#[derive(Default)]
struct Measures {
    tally: Tally,
    /// CTC's and the decoder's, unweighted.
    losses: [f64; 2],
    /// Greedy CTC's.
    words: Rate,
    characters: Rate,
    /// The decoder's, given the right tokens so far.
    tokens: Rate,
    /// The classifier's.
    languages: Rate,
}

fn wrong_rows((head, targets): &(Head, Vec<u32>)) -> Rate {
    Rate(best_tokens(head).iter().zip(targets).filter(|(best, target)| best != target).count(), targets.len())
}

fn best_tokens(head: &Head) -> Vec<u32> {
    HostMatrix::of(&head.logits).rows().map(|row| most_probable(Cpu::current(), row).0 as u32).collect()
}

fn measure(task: &HybridTask, model: &Model, indices: &[&usize]) -> Result<Measures, Error> {
    let examples = indices.iter().map(|index| task.validation_example(**index));
    let examples: Vec<Example> = examples.collect::<Result<_, _>>()?;
    let examples: Vec<_> = examples.iter().collect();
    let heads = task.heads(model, &examples, false);
    let mut measures = Measures { tally: task.tally(&heads, &examples), ..Measures::default() };
    if let Some(head) = &heads.ctc {
        let mut labels = best_tokens(head).into_iter();
        let heard = heads.lengths.iter().map(|length| {
            let mut path: Vec<_> = labels.by_ref().take(*length).collect();
            path.dedup();
            path.retain(|token| *token != Tokenizer::BLANK);
            task.tokenizer.decode(&path)
        });
        let heard: Vec<_> = heard.collect();
        let pairs = || examples.iter().zip(heard.chunks(task.config.talker_count()));
        [measures.words, measures.characters] = [Unit::Word, Unit::Char]
            .map(|unit| pairs().map(|(example, heard)| Rate::of(unit, &example.texts, heard)).sum());
        measures.losses[0] = head.loss.value;
    }
    if let Some(attention) = &heads.attention {
        (measures.tokens, measures.losses[1]) = (wrong_rows(attention), attention.0.loss.value);
    }
    measures.languages = heads.language.iter().map(wrong_rows).sum();
    Ok(measures)
}

pub(super) fn validate(task: &HybridTask, parameters: &Parameters, form: &Form) -> Result<Validation, Error> {
    let model = parameters.build(form, |weights| task.model(weights))?;
    let sized: Vec<_> = task.valid.utterances.iter().map(|measured| measured.seconds).enumerate().collect();
    let batches = sized.chunks(super::CHUNK).flat_map(|chunk| {
        batches::deal(
            chunk,
            (chunk.iter().map(|(_, seconds)| seconds).sum::<f64>() / BATCH_SECONDS).ceil() as usize,
        )
    });
    let all: Vec<_> = batches
        .collect::<Vec<_>>()
        .par_iter()
        .map(|batch| measure(task, &model, batch))
        .collect::<Result<_, _>>()?;
    let tally = all.iter().fold(Tally::default(), |sum, batch| sum + batch.tally);
    let loss = |head: usize| Tally { loss: all.iter().map(|batch| batch.losses[head]).sum(), ..tally }.mean();
    let percent = |rate: fn(&Measures) -> Rate| all.iter().map(rate).sum::<Rate>().percent();
    let (characters, tokens) = (percent(|batch| batch.characters), percent(|batch| batch.tokens));
    let mut more = Vec::new();
    if task.config.ctc {
        more.extend([
            ("valid_ctc_loss", loss(0)),
            ("ctc_word_error", percent(|batch| batch.words)),
            ("ctc_character_error", characters),
        ]);
    }
    if task.config.decoder.is_some() {
        more.extend([("valid_attention_loss", loss(1)), ("attention_token_error", tokens)]);
    }
    if task.config.variant == Variant::Multitask {
        more.push(("language_error", percent(|batch| batch.languages)));
    }
    let by_ctc = task.config.ctc && task.config.translation.is_none();
    let more: BTreeMap<_, _> = more.into_iter().map(|(name, value)| (name.into(), value)).collect();
    Ok(Validation { loss: tally.mean(), error: if by_ctc { characters } else { tokens }, more })
}

/// A validation example, as the encoder gets it.
pub(super) struct Case {
    /// In the validation set.
    pub index: usize,
    /// For each talker, or its translation.
    pub said: Vec<String>,
    /// The same as tokens.
    pub targets: Vec<Target>,
    /// The features of the example, or of each talker that the front end found.
    pub streams: Vec<Vec<f32>>,
}

/// What the joint search makes of the cases at one CTC weight.
pub(super) struct Trial {
    pub weight: f32,
    /// `[case][talker]`
    pub heard: Vec<Vec<String>>,
    pub words: Rate,
    pub characters: Rate,
}

fn cases(task: &HybridTask, parameters: &Parameters, form: &Form) -> Result<Vec<Case>, Error> {
    let model = parameters.build(form, |weights| task.model(weights))?;
    let cases = task.valid.sample(SEARCH_SECONDS).into_par_iter().map(|index| {
        let example = task.validation_example(index)?;
        let streams = task.streams(&model, &[&example]).into_iter();
        let streams = streams.map(|stream| HostMatrix::new(stream).values().to_vec()).collect();
        let said = task.valid.translation(index).map_or(example.texts, |text| vec![text.clone()]);
        Ok(Case { index, said, targets: example.targets, streams })
    });
    cases.collect()
}

fn search(task: &HybridTask, model: &Hybrid, cases: &[Case], weight: f32) -> Trial {
    let streams: Vec<_> = cases.iter().flat_map(|case| &case.streams).collect();
    let (translate, tokens) =
        (task.config.translation.is_some(), task.config.decoder_tokens(&task.tokenizer));
    let decoding = Decoding { search: Search::Joint, beam: DEFAULT_BEAM, ctc_weight: weight, translate };
    let heard =
        model.with_encoded(&streams, &told(cases.iter().flat_map(|case| &case.targets)), |encoded, _| {
            let found = encoded.search(decoding);
            let text = |found: &Vec<Scored>| {
                found.first().map_or_else(String::new, |best| tokens.decode(&best.tokens))
            };
            found.chunks(task.config.branches()).map(|own| own.iter().map(text).collect::<Vec<_>>()).collect()
        });
    let heard: Vec<_> = heard.concat().chunks(task.config.talker_count()).map(<[_]>::to_vec).collect();
    let [words, characters] = [Unit::Word, Unit::Char]
        .map(|unit| cases.iter().zip(&heard).map(|(case, heard)| Rate::of(unit, &case.said, heard)).sum());
    Trial { weight, heard, words, characters }
}

fn verdict(task: &HybridTask, cases: &[Case], best: &Trial) -> String {
    format!(
        "On {} validation {}: {:.1}% word errors{} and {:.1}% character errors, with a CTC weight of {}.",
        cases.len(),
        if task.stages.is_some() { "scenes" } else { "utterances" },
        best.words.percent(),
        if task.config.talker_count() > 1 { " (cpWER)" } else { "" },
        best.characters.percent(),
        best.weight,
    )
}

fn translation_verdict(task: &HybridTask, cases: &[Case], trial: &Trial, language: &str) -> String {
    let pairs = cases.iter().zip(&trial.heard).map(|(case, heard)| {
        [&case.said[0], &heard[0]]
            .map(|text| Transcript { id: task.valid.id(case.index), text, speaker: None })
            .into()
    });
    let (said, heard): (Vec<_>, Vec<_>) = pairs.unzip();
    let tokenizer = translation::Tokenizer::suiting(Some(language), said.iter().map(|said| said.text));
    let score =
        translation::Score::new(&said, &heard, translation::Options { tokenizer, ..Default::default() });
    let counts = score.map(|score| score.counts()).unwrap_or_default();
    let [bleu, chrf] = translation::Metric::ALL.map(|metric| counts.score(metric));
    format!("On {} validation utterances, with --translate: BLEU {bleu:.1} and chrF {chrf:.1}.", cases.len())
}

/// Chooses the CTC weight of the search.
pub(super) fn finish(task: &HybridTask, mut stored: Stored, folder: &Folder) -> Result<Finished, Error> {
    let form = Form::Fused(Precision::F32);
    // The search needs positions for each case, which may be longer than all that was trained on.
    let mut searched = stored.clone();
    searched.config.longest_seconds = Some(task.longest_validation);
    let (model, cases) = (Hybrid::new(&searched, &form)?, cases(task, &stored.parameters, &form)?);
    let weights = match &task.config {
        Config { translation: Some(_), .. } => &[0.0],
        Config { ctc: false, ctc_weight, .. } | Config { decoder: None, ctc_weight, .. } => {
            from_ref(ctc_weight)
        }
        // CTC alone would make no use of the language.
        Config { variant: Variant::ConditionedDecoder, .. } => &CTC_WEIGHTS[..CTC_WEIGHTS.len() - 1],
        _ => &CTC_WEIGHTS,
    };
    let trials: Vec<_> = weights.iter().map(|weight| search(task, &model, &cases, *weight)).collect();
    // Where there are no spaces, a "word" is a whole sentence.
    let has_words = cases.iter().filter(|case| case.said[0].contains(is_unspaced)).count() * 2 <= cases.len();
    let best = trials
        .iter()
        .min_by_key(|trial| (if has_words { trial.words.0 } else { 0 }, trial.characters.0))
        .expect("a weight was tried");
    let (verdict, mut sections) = match &task.config.translation {
        Some(Translation { language, .. }) => (translation_verdict(task, &cases, best, language), Vec::new()),
        None => {
            stored.config.ctc_weight = best.weight;
            (verdict(task, &cases, best), vec![sections::searches(&trials)])
        }
    };
    sections.extend([
        sections::worst_examples(task, &cases, best),
        sections::scenes(task, &model, &cases)?,
        sections::alignments(task, &model, &cases, best),
    ]);
    folder.write_all(&stored.files())?;
    Ok(Finished { verdict, sections })
}
