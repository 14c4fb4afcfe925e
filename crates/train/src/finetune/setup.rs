//! Measures the model to start from, and settles what it is to learn and from what text.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use otolith_data::{Measured, ProblemKind};
use otolith_models::Recognizer;
use otolith_models::tuning::{Method, Original, Setup, Tunable};
use otolith_nn::{Form, Parameters, Precision};
use otolith_text::join_words;
use otolith_text::language::without_tokens;
use unicode_normalization::UnicodeNormalization;

use super::judge::{Hearing, listen};
use super::restyle::{Lacks, restyle};
use super::script::{Script, single_spaced, without_notes};
use super::{FinetuneTask, Item, languages};
use crate::noise::Noises;
use crate::recipe::{FinetuneRecipe, Limits, Style, Tuning};
use crate::selection::{self, Selection};
use crate::task::fingerprint;
use crate::{Error, Event, Job};

const RANK: usize = 16;
/// The rest are heard alone, so that the model still knows where a short clip ends.
const JOIN: f64 = 0.95;
/// A hybrid model of more weights than this is adapted, as the pretrained ones are.
const LARGE: usize = 50_000_000;
/// Far more than the characters of any one script in use.
const MAX_NEW_CHARACTERS: usize = 20_000;
/// The new characters that a note shows.
const SHOWN: usize = 60;

impl<'a> FinetuneTask<'a> {
    /// Checks the data, and gives the task with the tensors that learn.
    pub fn new(
        job: &Job,
        recipe: &FinetuneRecipe,
        on_event: &'a (dyn Fn(Event) + Sync),
    ) -> Result<(Self, Parameters), Error> {
        let note = |text: String| on_event(Event::Note(text));
        let needed = "finetune needs a model to start from, as in --init parakeet";
        let original = Original::open(job.init.as_deref().ok_or_else(|| Error::Settings(needed.into()))?)?;
        let recipe = FinetuneRecipe { tuning: settled(&recipe.tuning, &original)?, ..recipe.clone() };
        let (tuning, script) = (&recipe.tuning, Script::of(original.vocabulary()));
        let (mut selection, mut train) = select(&job.train, job, &recipe.data, tuning.style)?;
        let (mut judged, _) = select(&job.valid, job, &recipe.data, tuning.style)?;
        judged.read_through()?;
        let mut valid = items(&judged.finish(on_event), tuning.style);

        let precision = job.precision.unwrap_or(Precision::Int8);
        let recognizer = original.recognizer(precision)?;
        let (rate, all) = (recognizer.rate(), train.iter_mut().chain(&mut valid).collect());
        languages::assign(all, &original.told_languages(), &*recognizer, on_event);
        let before = Hearing::new(&*recognizer, &valid, tuning.style);
        let [words, characters] = before.rates();
        note(format!("Before training: {words:.1}% word errors and {characters:.1}% character errors."));
        let heard = hear_bare(&train, &script, tuning.style, &*recognizer, note);
        drop(recognizer);
        let texts = [(&train, &heard), (&valid, &before.texts)]
            .map(|(items, heard)| written(items, heard, &script, tuning.style));

        let growing = if original.can_grow() { &texts[0][..] } else { &[] };
        let characters = new_characters(growing, &script, &job.train, note)?;
        let model = original.tunable(Setup {
            method: tuning.method.expect("it is settled"),
            rank: tuning.rank.unwrap_or(0),
            frozen_layers: tuning.frozen_layers,
            precision,
            characters: &characters,
            languages: &languages::afterwards(original.languages(), &train, before.error()),
        })?;
        let problems = spell(&mut train, &texts[0], &model, rate);
        spell(&mut valid, &texts[1], &model, rate);
        leave_out(&mut selection, &problems, &job.train)?;
        train.retain(|item| item.tokens.is_some());
        let usable = selection.finish(on_event);

        let learners = model.learners(&Form::Trainable(job.precision()), job.seed)?;
        if learners.tensors.is_empty() {
            return Err(Error::Settings("tuning.frozen_layers leaves nothing to learn; lower it".into()));
        }
        note(format!(
            "Training {:.2} million parameters{} on {} utterances ({:.1} minutes).",
            learners.count() as f64 / 1e6,
            tuning.rank.map(|rank| format!(", with LoRA of rank {rank},")).unwrap_or_default(),
            usable.len(),
            usable.iter().map(|measured| measured.seconds).sum::<f64>() / 60.0,
        ));
        let judged: Vec<_> = valid.iter().map(|item| item.measured.clone()).collect();
        let fingerprints = vec![
            ("--train", selection::fingerprint(&usable, |_| None)),
            ("--valid", selection::fingerprint(&judged, |_| None)),
            ("--init", fingerprint(model.digest()?)),
        ];
        let noises = recipe.augment.noise.as_ref().map(|noise| Noises::load(noise, rate, job.allow_commands));
        let noises = noises.transpose()?;
        let task = Self {
            recipe,
            original,
            model,
            rate,
            precision,
            train,
            valid,
            before,
            noises,
            fingerprints,
            on_event,
        };
        Ok((task, learners))
    }
}

/// The table with the defaults that depend on the model.
fn settled(tuning: &Tuning, original: &Original) -> Result<Tuning, Error> {
    let (depth, size) = (original.depth(), original.hybrid_size());
    let is_small = tuning.rank.is_none() && size.is_some_and(|size| size < LARGE || depth == 0);
    let method = tuning.method.unwrap_or(if is_small { Method::Full } else { Method::Lora });
    let refusal = if depth == 0 && (method == Method::Lora || tuning.frozen_layers > 0) {
        "a recurrent encoder is trained whole; leave out tuning.method, tuning.rank and tuning.frozen_layers"
            .into()
    } else if tuning.frozen_layers > depth {
        format!("tuning.frozen_layers is {}, but the model's encoder has {depth}", tuning.frozen_layers)
    } else if tuning.join.is_some() && !original.pads_clips() {
        "tuning.join would go unused, since only Whisper pads its clips; leave it out".into()
    } else {
        return Ok(Tuning {
            join: tuning.join.or(original.pads_clips().then_some(JOIN)),
            method: Some(method),
            rank: (method == Method::Lora).then_some(tuning.rank.unwrap_or(RANK)),
            pace: tuning.pace.or(Some(if size.is_some() { 0.5 } else { 0.03 })),
            ..tuning.clone()
        });
    };
    Err(Error::Settings(refusal))
}

pub(super) fn select(
    path: &Path,
    job: &Job,
    limits: &Limits,
    style: Style,
) -> Result<(Selection, Vec<Item>), Error> {
    let mut selection = Selection::check(path, job, limits.longest_seconds)?;
    selection.leave_out(ProblemKind::TooManyTalkers, |Measured { utterance, .. }| {
        let talkers = utterance.transcripts().len();
        (talkers > 1).then(|| format!("it has {talkers} talkers; use the multispeaker recipe"))
    })?;
    let items = items(&selection.usable, style);
    Ok((selection, items))
}

pub(super) fn items(utterances: &[Measured], style: Style) -> Vec<Item> {
    let item = |measured: &Measured| {
        let text = without_tokens(measured.utterance.transcripts().first().map_or("", String::as_str));
        let text: String = text.nfc().collect();
        let said = if style == Style::Model { without_notes(&text) } else { single_spaced(&text) };
        Item { measured: measured.clone(), said, tokens: None, language: None }
    };
    utterances.iter().map(item).collect()
}

/// What the model hears in each utterance whose transcript lacks some of its style, and otherwise nothing.
pub(super) fn hear_bare(
    items: &[Item],
    script: &Script,
    style: Style,
    model: &dyn Recognizer,
    note: impl Fn(String),
) -> Vec<String> {
    let is_bare = |item: &&Item| style == Style::Model && script.lacks(&item.said) != Lacks::default();
    let bare: Vec<_> = items.iter().filter(is_bare).collect();
    if !bare.is_empty() {
        note(format!(
            "{} of {} transcripts lack case or punctuation, and will take them from what the model hears.",
            bare.len(),
            items.len()
        ));
    }
    let mut heard = listen(model, &bare).into_iter().map(|heard| join_words(&heard.words));
    items.iter().map(|item| is_bare(&item).then(|| heard.next()).flatten().unwrap_or_default()).collect()
}

/// What the model is to write for each utterance, in which it has `heard` something.
pub(super) fn written(items: &[Item], heard: &[String], script: &Script, style: Style) -> Vec<String> {
    let styled = |(Item { said, .. }, heard): (&Item, &String)| match style {
        Style::Model => script.conform(&restyle(said, heard, script.lacks(said))),
        Style::Transcripts => said.clone(),
    };
    items.iter().zip(heard).map(styled).collect()
}

/// The characters of the texts that the model lacks, commonest first.
fn new_characters(
    texts: &[String],
    script: &Script,
    path: &Path,
    note: impl Fn(String),
) -> Result<Vec<char>, Error> {
    let mut counts = BTreeMap::<char, usize>::new();
    texts
        .iter()
        .flat_map(|text| text.chars())
        .for_each(|character| *counts.entry(character).or_default() += 1);
    // wav2vec2 writes the space as a bar, so no token can stand for a bar.
    let mut new: Vec<_> = counts.keys().copied().filter(|own| !script.has(*own) && *own != '|').collect();
    new.sort_by_key(|character| std::cmp::Reverse(counts[character]));
    if new.len() > MAX_NEW_CHARACTERS {
        let problem = format!(
            "the model lacks {} of its characters, and can gain {MAX_NEW_CHARACTERS}; check its encoding",
            new.len()
        );
        return Err(Error::unusable(path, problem));
    }
    if !new.is_empty() {
        let shown: Vec<_> =
            new.iter().take(SHOWN).map(|own| format!("{} ({})", own.escape_debug(), counts[own])).collect();
        let rest = if new.len() > SHOWN { " and more" } else { "" };
        note(format!("The vocabulary gains {} characters: {}{rest}.", new.len(), shown.join(", ")));
    }
    Ok(new)
}

/// Gives each utterance its tokens, and says by its id why any cannot be learnt.
pub(super) fn spell(
    items: &mut [Item],
    texts: &[String],
    model: &Tunable,
    rate: u32,
) -> HashMap<String, (ProblemKind, String)> {
    let problems = items.iter_mut().zip(texts).filter_map(|(item, text)| {
        let samples = (item.measured.seconds * f64::from(rate)) as usize;
        let tokens = model.tokens(text).map_err(|problem| (ProblemKind::Unspellable, problem));
        let fitted = |tokens: Vec<u32>| {
            model.misfit(samples, &tokens).map_or(Ok(tokens), |why| Err((ProblemKind::TextTooLong, why)))
        };
        let problem = tokens.and_then(fitted).map(|tokens| item.tokens = Some(tokens)).err()?;
        Some((item.measured.utterance.id.clone(), problem))
    });
    problems.collect()
}

pub(super) fn leave_out(
    selection: &mut Selection,
    problems: &HashMap<String, (ProblemKind, String)>,
    path: &Path,
) -> Result<(), Error> {
    let all = selection.usable.len();
    // What is left would be the slowest speech, and the model would learn little of the rest.
    if let Some((id, (_, why))) =
        problems.iter().min_by_key(|(id, _)| *id).filter(|_| 2 * problems.len() > all)
    {
        return Err(Error::unusable(
            path,
            format!(
                "the model cannot learn {} of {all} transcripts, such as {id}: {why}; for a new alphabet, start from \
             wav2vec2, parakeet or Whisper",
                problems.len()
            ),
        ));
    }
    [ProblemKind::Unspellable, ProblemKind::TextTooLong].into_iter().try_for_each(|kind| {
        selection.leave_out(kind, |Measured { utterance, .. }| {
            problems.get(&utterance.id).filter(|(own, _)| *own == kind).map(|(_, why)| why.clone())
        })
    })
}
