//! Measures the model to start from, and settles what it is to learn and from what text.

use std::path::Path;

use otolith_models::tuning::{Method, Original, Revision, Setup};
use otolith_nn::{Form, Parameters, Precision};

use super::judge::Hearing;
use super::script::Script;
use super::transcripts::{hear_bare, items, leave_out, new_characters, select, spell, written};
use super::{FinetuneTask, Supplement, languages};
use crate::noise::Noises;
use crate::recipe::{FinetuneRecipe, Tuning};
use crate::task::fingerprint;
use crate::{Error, Event, Job, selection};

const RANK: usize = 16;
/// The rest are heard alone, so that the model still knows where a short clip ends.
const JOIN: f64 = 0.95;
/// A hybrid model of more weights than this is adapted, as the pretrained ones are.
const LARGE: usize = 50_000_000;

impl<'a> FinetuneTask<'a> {
    /// Checks the data, and gives the task with the tensors that learn.
    pub fn new(
        job: &Job,
        recipe: &FinetuneRecipe,
        on_event: &'a (dyn Fn(Event) + Sync),
    ) -> Result<(Self, Parameters), Error> {
        Self::with_supplement(job, recipe, || Ok(None), on_event)
    }

    /// The same with any further speech, in which case the job need have none of its own. That is slow to make,
    /// so it is asked for once all else has been checked.
    pub fn with_supplement(
        job: &Job,
        recipe: &FinetuneRecipe,
        supplement: impl FnOnce() -> Result<Option<Supplement>, Error>,
        on_event: &'a (dyn Fn(Event) + Sync),
    ) -> Result<(Self, Parameters), Error> {
        let note = |text: String| on_event(Event::Note(text));
        let needed = "finetune needs a model to start from, as in --init parakeet";
        let original = Original::open(job.init.as_deref().ok_or_else(|| Error::Settings(needed.into()))?)?;
        let mut tuning = settled(&recipe.tuning, &original)?;
        recipe.data.check_for(&original)?;
        let choose = |path: &Path| select(path, job, &recipe.data, tuning.style);
        let paired = job.paired().map(choose).transpose()?;
        let (mut judged, _) = choose(&job.valid)?;
        judged.read_through()?;
        let mut valid = items(&judged.finish(on_event), tuning.style);
        let precision = job.precision.unwrap_or(Precision::Int8);
        let recognizer = original.recognizer(precision)?;
        let rate = recognizer.rate();
        let noises = recipe.augment.noise.as_ref().map(|noise| Noises::load(noise, rate, job.allow_commands));
        let noises = noises.transpose()?;

        let supplement = supplement()?;
        let mut sets =
            paired.into_iter().chain(supplement.as_ref().map(|own| choose(&own.path)).transpose()?);
        let (mut selection, mut train) = sets.next().expect("the job was checked");
        for (more, items) in sets {
            selection.append(more);
            train.extend(items);
        }
        let path = &selection.path.clone();
        let script = Script::new(original.vocabulary(), train.iter().map(|item| &item.said[..]));

        let all = train.iter_mut().chain(&mut valid).collect();
        let renamed = languages::assign(all, &original.told_languages(), &*recognizer, on_event);
        let mut before = Hearing::new(&*recognizer, &valid, tuning.style);
        let [words, characters] = before.rates();
        note(format!("Before training: {words:.1}% word errors and {characters:.1}% character errors."));
        let (real, real_error) = (valid.len(), before.error());
        if let Some(own) = &supplement
            && let Some((rehearsals, hearing)) =
                own.needed_rehearsals([&train, &valid], job, (&recipe.data, tuning.style), &*recognizer)?
        {
            note(format!(
                "--valid lacks the words that the model misses in the text, so {} new recordings of that also judge \
                 each epoch.",
                rehearsals.len()
            ));
            valid.extend(rehearsals);
            before.append(hearing);
        }
        let heard = hear_bare(&train, &script, tuning.style, &*recognizer, note);
        drop(recognizer);
        let texts = [(&train, &heard), (&valid, &before.texts)]
            .map(|(items, heard)| written(items, heard, &script, tuning.style));

        let growing = if original.can_grow() { &texts[0][..] } else { &[] };
        let characters = new_characters(growing, &script, path, note)?;
        if tuning.method == Some(Method::Lora) && characters.is_empty() {
            if recipe.tuning.pace.is_some() {
                let unused = "tuning.pace would go unused, since LoRA changes no weight that the model has; leave it out";
                return Err(Error::Settings(unused.into()));
            }
            tuning.pace = None;
        }
        languages::rename(train.iter_mut().chain(&mut valid), &renamed);
        let model = original.tunable(Setup {
            method: tuning.method.expect("it is settled"),
            rank: tuning.rank.unwrap_or(0),
            frozen_layers: tuning.frozen_layers,
            precision,
            revision: Revision {
                characters: &characters,
                languages: &languages::afterwards(original.languages(), &train, real_error),
                renamed: &renamed,
                texts: &texts[0],
            },
        })?;
        let problems = spell(&mut train, &texts[0], &model, rate);
        spell(&mut valid, &texts[1], &model, rate);
        let unlearnable = valid[..real].iter().filter(|item| item.tokens.is_none()).count();
        if unlearnable > 0 {
            on_event(Event::Warning(format!(
                "{}: the model cannot write {unlearnable} of {real} transcripts, which count in its errors but not in its loss",
                job.valid.display(),
            )));
        }
        leave_out(&mut selection, &problems, path)?;
        train.retain(|item| item.tokens.is_some());
        let usable = selection.finish(on_event);
        if let Some(own) = supplement.as_ref().filter(|own| !train.iter().any(|item| own.has(item))) {
            return Err(Error::unusable(
                &own.path,
                "the model can learn none of it; write --text in its characters or words",
            ));
        }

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
        let validated: Vec<_> = valid.iter().map(|item| item.measured.clone()).collect();
        let mut fingerprints = vec![
            ("--train", selection::fingerprint(&usable, |_| None)),
            ("--valid", selection::fingerprint(&validated, |_| None)),
            ("--init", fingerprint(model.digest()?)),
        ];
        fingerprints.extend(supplement.iter().flat_map(|own| own.fingerprints.clone()));
        let task = Self {
            recipe: FinetuneRecipe { tuning, ..recipe.clone() },
            original,
            model,
            rate,
            precision,
            train,
            supplement,
            valid,
            real,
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
    } else if tuning.dropout > 0.0 && size.is_some() {
        "tuning.dropout would go unused, since a hybrid model keeps its own; leave it out".into()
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
