//! Counts a model's errors as it hears each utterance in inference, and keeps the better of two models.

use std::cmp::Reverse;

use otolith_data::read_samples;
use otolith_models::{Heard, Recognizer};
use otolith_nn::{Form, Parameters};
use otolith_text::normalize::Normalizer;
use otolith_text::score::{Counts, Options, Unit, count_talkers};
use otolith_text::{is_unspaced, join_words};
use rayon::prelude::*;

use super::{FinetuneTask, Item, write};
use crate::folder::Folder;
use crate::recipe::Style;
use crate::report::Section;
use crate::task::{Finished, Tally, Validation};
use crate::{Error, Event, batches};

/// Utterances whose samples are in memory at once.
pub(super) const CHUNK: usize = 128;
/// The audio in one forward pass.
pub(super) const BATCH_SECONDS: f64 = 25.0;
/// The shares of an update that are tried in place of all of it.
const SHARES: [f32; 2] = [0.5, 0.75];
const EXAMPLES: usize = 10;

/// What a model hears in each utterance. It hears nothing in one that cannot be read.
pub(super) fn listen(model: &dyn Recognizer, items: &[&Item]) -> Vec<Heard> {
    listen_in(model, items, |item| item.language.as_deref())
}

/// The same, told the language that `told` gives for each.
fn listen_in(model: &dyn Recognizer, items: &[&Item], told: fn(&Item) -> Option<&str>) -> Vec<Heard> {
    let languages: Vec<_> = items.iter().map(|item| told(item)).collect();
    listen_to(model, &languages, |index| {
        read_samples(&items[index].measured.utterance, model.rate()).unwrap_or_default()
    })
}

/// The same for clips in these languages, where `sound` gives the samples for each index.
pub(super) fn listen_to(
    model: &dyn Recognizer,
    languages: &[Option<&str>],
    sound: impl Fn(usize) -> Vec<f32> + Sync,
) -> Vec<Heard> {
    let mut order: Vec<_> = (0..languages.len()).collect();
    order.sort_by_key(|index| languages[*index]);
    let mut all = vec![Heard::default(); languages.len()];
    for chunk in order.chunk_by(|a, b| languages[*a] == languages[*b]).flat_map(|run| run.chunks(CHUNK)) {
        let clips: Vec<_> = chunk.par_iter().map(|index| sound(*index)).collect();
        let languages = languages[chunk[0]].into_iter().map(String::from).collect();
        let task = otolith_models::Task { languages, ..Default::default() };
        let heard = model.recognize(&clips.iter().map(Vec::as_slice).collect::<Vec<_>>(), &task);
        chunk.iter().zip(heard).for_each(|(index, heard)| all[*index] = heard);
    }
    all
}

/// A model's transcripts of a data set, and their errors.
pub(super) struct Hearing {
    pub texts: Vec<String>,
    /// Of each utterance.
    words: Vec<Counts>,
    characters: Vec<Counts>,
    /// Where there are no spaces, a "word" is a whole sentence.
    has_words: bool,
}

impl Hearing {
    pub fn new(model: &dyn Recognizer, items: &[Item], style: Style) -> Self {
        // A wrong guess would count against the original, and so let a worse model pass.
        let heard = listen_in(model, &items.iter().collect::<Vec<_>>(), |item| {
            item.language.as_deref().filter(|_| item.is_labelled)
        });
        Self::of(&heard, items, style)
    }

    pub fn of(heard: &[Heard], items: &[Item], style: Style) -> Self {
        let texts: Vec<_> = heard.iter().map(|heard| join_words(&heard.words)).collect();
        // Case and punctuation count only if the transcripts are what sets them.
        let normalizer = if style == Style::Model { Normalizer::Basic } else { Normalizer::None };
        let counts = |unit| {
            let pairs = items.iter().zip(&texts);
            pairs.map(move |(item, text)| count_talkers(&[&item.said], &[text], Options { unit, normalizer }))
        };
        let has_words =
            2 * items.iter().filter(|item| item.said.contains(is_unspaced)).count() <= items.len();
        Self {
            words: counts(Unit::Word).collect(),
            characters: counts(Unit::Char).collect(),
            has_words,
            texts,
        }
    }

    /// The first so many utterances, and the rest.
    fn split_at(&self, count: usize) -> [Self; 2] {
        [0..count, count..self.texts.len()].map(|part| Self {
            texts: self.texts[part.clone()].into(),
            words: self.words[part.clone()].into(),
            characters: self.characters[part].into(),
            has_words: self.has_words,
        })
    }

    pub fn append(&mut self, other: Self) {
        self.texts.extend(other.texts);
        self.words.extend(other.words);
        self.characters.extend(other.characters);
    }

    /// As it is judged, where all but the first `real` utterances are synthetic. Gains on those cannot make up
    /// for a loss on real speech of more than chance, so then they do not count.
    fn credited(&self, before: &Self, real: usize) -> Self {
        let ([mut own, synthetic], [original, synthetic_before]) =
            (self.split_at(real), before.split_at(real));
        let [now, then] = [&own, &original].map(|hearing| hearing.totals()[usize::from(!self.has_words)]);
        own.append(if is_within_chance(now, then) { synthetic } else { synthetic_before });
        own
    }

    /// Word errors and character errors, in percent.
    pub fn rates(&self) -> [f64; 2] {
        self.totals().map(|counts| counts.error_rate().unwrap_or(0.0))
    }

    fn totals(&self) -> [Counts; 2] {
        [&self.words, &self.characters].map(|each| each.iter().copied().sum())
    }

    /// In errors of each kind.
    fn is_within_chance_of(&self, other: &Self) -> bool {
        self.totals().into_iter().zip(other.totals()).all(|(own, other)| is_within_chance(own, other))
    }

    /// The one of those by which models are ranked.
    pub fn error(&self) -> f64 {
        self.rates()[usize::from(!self.has_words)]
    }

    /// Characters settle a tie.
    fn is_as_good_as(&self, other: &Self) -> bool {
        (self.error(), self.rates()[1]) <= (other.error(), other.rates()[1])
    }

    /// An epoch's, which had this loss.
    pub fn validation(&self, loss: f64) -> Validation {
        let more = ["word_error", "character_error"].map(String::from).into_iter().zip(self.rates());
        Validation { loss, error: self.error(), more: more.collect() }
    }
}

/// Whether there is at most one standard error more. That of a count is about its square root.
fn is_within_chance(own: Counts, other: Counts) -> bool {
    own.errors() <= other.errors() + other.errors().isqrt()
}

fn hear(task: &FinetuneTask, learnt: &Parameters) -> Result<Hearing, Error> {
    Ok(Hearing::new(&*task.model.recognizer(learnt, task.precision)?, &task.valid, task.recipe.tuning.style))
}

pub(super) fn validate(task: &FinetuneTask, learnt: &Parameters, form: &Form) -> Result<Validation, Error> {
    let sized: Vec<_> = task.valid.iter().map(|item| (item, item.measured.seconds)).collect();
    let parts = (sized.iter().map(|(_, seconds)| seconds).sum::<f64>() / BATCH_SECONDS).ceil() as usize;
    let tallies = learnt.build(form, |weights| {
        let student = task.model.student(weights)?;
        let tallies = batches::deal(&sized, parts).into_par_iter().map(|batch| {
            let examples = batch.iter().filter_map(|item| item.example(task.rate).transpose());
            let examples: Vec<_> = examples.collect::<Result<_, _>>()?;
            let examples: Vec<_> = examples.iter().collect();
            Ok(if examples.is_empty() { Tally::default() } else { task.teach(&*student, &examples, false).1 })
        });
        Ok(tallies.collect::<Result<Vec<_>, Error>>())
    })??;
    let hearing = hear(task, learnt)?.credited(&task.before, task.real);
    Ok(hearing.validation(tallies.into_iter().fold(Tally::default(), |a, b| a + b).mean()))
}

/// The least share of the update that does about as well as all of it. The nearer that a model stays to the
/// original, the less it forgets of speech that the validation set lacks (Wortsman et al. 2022).
fn least_change(task: &FinetuneTask, learnt: &Parameters) -> Result<(f32, Parameters, Hearing), Error> {
    let credited = |hearing: &Hearing| hearing.credited(&task.before, task.real);
    let whole = hear(task, learnt)?;
    for share in SHARES {
        let nearer = task.model.part_way(learnt, share)?;
        let hearing = hear(task, &nearer)?;
        let judged = credited(&hearing);
        if judged.is_within_chance_of(&credited(&whole)) && judged.is_as_good_as(&task.before) {
            return Ok((share, nearer, hearing));
        }
    }
    Ok((1.0, learnt.clone(), whole))
}

/// Writes the trained model, unless the original makes fewer errors.
pub(super) fn finish(task: &FinetuneTask, learnt: &Parameters, folder: &Folder) -> Result<Finished, Error> {
    let (before, (share, learnt, after)) = (&task.before, least_change(task, learnt)?);
    let parts = before.split_at(task.real).into_iter().zip(after.split_at(task.real));
    let parts = parts.zip(["validation utterances", "new recordings of the text"]);
    let changes = parts.filter(|((before, _), _)| !before.texts.is_empty()).map(|((before, after), name)| {
        let ([words_before, characters_before], [words, characters]) = (before.rates(), after.rates());
        format!(
            "On {} {name}, word errors went from {words_before:.1}% to {words:.1}%, and character errors from \
             {characters_before:.1}% to {characters:.1}%.",
            before.texts.len()
        )
    });
    let mut verdict = changes.collect::<Vec<_>>().join(" ");
    if after.credited(before, task.real).is_as_good_as(before) {
        write(&task.model, &learnt, folder)?;
        if share < 1.0 {
            verdict +=
                &format!(" That takes only {}% of the update, so the model forgets less.", 100.0 * share);
        }
    } else {
        write(&task.original.unchanged()?, &Parameters::default(), folder)?;
        verdict += " That is worse, so the folder holds the --init model unchanged.";
        (task.on_event)(Event::Warning(
            "training made the model worse, and was undone; check the transcripts, or lower optimizer.rate"
                .into(),
        ));
    }
    let changes =
        [("The validation examples that gained most", 1), ("The validation examples that lost most", -1)];
    let sections = changes.map(|(title, sign)| examples(title, task, &after, sign)).into();
    Ok(Finished { verdict, sections })
}

/// The utterances with the most errors fewer than before, or with a `sign` of -1 the most errors more.
fn examples(title: &'static str, task: &FinetuneTask, after: &Hearing, sign: isize) -> Section {
    let gain = |index: &usize| {
        sign * (task.before.words[*index].errors() as isize - after.words[*index].errors() as isize)
    };
    let mut changed: Vec<_> = (0..task.valid.len()).filter(|index| gain(index) > 0).collect();
    changed.sort_by_key(|index| Reverse(gain(index)));
    let row = |index: usize| {
        let Item { measured, said, .. } = &task.valid[index];
        [&measured.utterance.id, said, &task.before.texts[index], &after.texts[index]]
            .map(String::clone)
            .into()
    };
    let header = vec!["Utterance", "Said", "Heard before", "Heard after"];
    Section::Table { title, header, rows: changed.into_iter().take(EXAMPLES).map(row).collect() }
}
