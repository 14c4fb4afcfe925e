//! Freezes the recogniser, brings the transcripts into its style, and settles the front end to start from.

use std::path::Path;

use otolith_data::Measured;
use otolith_models::hybrid::array::{ArrayConfig, ArrayNetwork};
use otolith_models::tuning::Original;
use otolith_models::{StoredFrontEnd, is_pretrained};
use otolith_nn::{Form, Parameters, Precision};

use super::{BackEnd, FrontEndTask, Scenes, judge};
use crate::finetune::script::Script;
use crate::finetune::transcripts::{hear_bare, items, leave_out, select, spell, written};
use crate::finetune::{Item, languages};
use crate::recipe::{FrontEndRecipe, Style};
use crate::selection::{self, Selection};
use crate::stage::{Listener, Stage};
use crate::task::fingerprint;
use crate::{Error, Event, Job};

impl<'a> FrontEndTask<'a> {
    /// Checks the data, and gives the task with the weights that training starts from.
    pub fn new(
        job: &Job,
        recipe: &FrontEndRecipe,
        on_event: &'a (dyn Fn(Event) + Sync),
    ) -> Result<(Self, Parameters), Error> {
        let note = |text: String| on_event(Event::Note(text));
        let needed =
            "a front end alone needs a pretrained recogniser to learn through, as in --init parakeet";
        let init = job.init.as_deref().filter(|path| is_pretrained(path));
        let init = init.ok_or_else(|| Error::Settings(needed.into()))?;
        let (mut learnt, mut train) = select(&job.train, job, &recipe.data, Style::Model)?;
        let (mut judged, _) = select(&job.valid, job, &recipe.data, Style::Model)?;
        judged.read_through()?;
        let mut valid = items(&judged.usable, Style::Model);

        let (original, precision) = (Original::open(init)?, job.precision.unwrap_or(Precision::Int8));
        recipe.data.check_for(&original)?;
        let frozen = original.frozen(precision)?;
        let recognizer = frozen.recognizer(&Parameters::default(), precision)?;
        let (rate, back_end) = (recognizer.rate(), BackEnd { frozen, recognizer, precision });
        let first = first_weights(init, &recipe.array, rate, job.seed, on_event)?;
        let all = train.iter_mut().chain(&mut valid).collect();
        languages::assign(all, &original.told_languages(), &*back_end.recognizer, on_event);
        let script = Script::new(original.vocabulary(), train.iter().map(|item| &item.said[..]));
        back_end.spell(&mut learnt, &mut train, &script, note)?;
        back_end.spell(&mut judged, &mut valid, &script, |_| ())?;

        let utterances = [learnt, judged].map(|selection| selection.finish(on_event));
        let listener = Listener { rate, has_array: true, talkers: 1 };
        let stages = Stage::pair(recipe.staged(), listener, job, [&utterances[0], &utterances[1]])?;
        let mut sets = utterances.into_iter().zip([train, valid]).zip(stages);
        let [train, valid] = std::array::from_fn(|_| {
            let ((utterances, items), stage) = sets.next().expect("there are two of each");
            Scenes { utterances, items, stage, rate }
        });
        note(format!(
            "The --init model is frozen. Training a front end of {:.2} million parameters through it, on {} \
             utterances ({:.1} minutes).",
            first.count() as f64 / 1e6,
            train.items.len(),
            train.utterances.iter().map(|Measured { seconds, .. }| seconds).sum::<f64>() / 60.0,
        ));
        note(train.stage.describe(train.items.len()));
        let before = judge::hear_behind(&back_end, &valid, &back_end.front_end(&recipe.array, &first)?)?;
        let [words, characters] = before.rates();
        note(format!("Before training: {words:.1}% word errors and {characters:.1}% character errors."));
        let fingerprints = vec![
            ("--train", selection::fingerprint(&train.utterances, |_| None)),
            ("--valid", selection::fingerprint(&valid.utterances, |_| None)),
            ("--init", fingerprint([back_end.frozen.digest()?, first.to_bytes(None)].concat())),
        ];
        let (recipe, start) = (recipe.clone(), first.clone());
        Ok((Self { recipe, back_end, train, valid, first, before, fingerprints, on_event }, start))
    }
}

impl BackEnd {
    /// Gives each utterance the tokens that the recogniser would write if it heard every word, so that the loss
    /// is about the words alone. Those that it cannot write are left out.
    fn spell(
        &self,
        selection: &mut Selection,
        items: &mut Vec<Item>,
        script: &Script,
        note: impl Fn(String),
    ) -> Result<(), Error> {
        let heard = hear_bare(items, script, Style::Model, &*self.recognizer, note);
        let texts = written(items, &heard, script, Style::Model);
        let problems = spell(items, &texts, &self.frozen, self.recognizer.rate());
        items.retain(|item| item.tokens.is_some());
        leave_out(selection, &problems, &selection.path.clone())
    }
}

/// Those of the model's own front end, if it has one of this shape, and otherwise new ones.
fn first_weights(
    init: &Path,
    array: &ArrayConfig,
    rate: u32,
    seed: u64,
    on_event: &dyn Fn(Event),
) -> Result<Parameters, Error> {
    array.check_at(rate).map_err(|problem| Error::Settings(format!("array.{problem}")))?;
    let known = match StoredFrontEnd::read(init, rate)? {
        Some(own) if array.fits_weights_of(&own.config) => {
            // Whatever tensor it lacked would otherwise be made anew.
            own.build(&Form::Fused(Precision::F32), rate)?;
            own.parameters
        }
        Some(_) => {
            on_event(Event::Warning(crate::hybrid::OTHER_FRONT_END.into()));
            Parameters::default()
        }
        None => Parameters::default(),
    };
    let completed = known.completed(seed, |weights| ArrayNetwork::load(weights, array, rate));
    completed.map_err(|error| Error::Settings(error.problem()))
}
