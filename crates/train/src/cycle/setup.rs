//! Checks that a recogniser and a synthesiser can teach each other, and reads what they are to learn from.

use std::path::Path;

use otolith_data::{Measured, ProblemKind};
use otolith_models::{Piper, hybrid, is_pretrained, tacotron};
use otolith_nn::Parameters;
use otolith_text::spoken::spell_out;
use otolith_text::tokenizer::Tokenizer;
use rayon::prelude::*;

use super::{CycleTask, parts, sentences};
use crate::corpus::Corpus;
use crate::finetune::Script;
use crate::hybrid::HybridTask;
use crate::recipe::CycleRecipe;
use crate::selection::Selection;
use crate::synthesis::SynthesisTask;
use crate::task::{Task, fingerprint};
use crate::{Error, Event, Job};

/// The recogniser and the synthesiser of a job.
pub(super) fn models(job: &Job) -> Result<[&Path; 2], Error> {
    let needed = match (&job.init, &job.synthesizer) {
        _ if job.text.is_none() && job.audio.is_none() => "--text, --audio or both to learn from",
        (None, _) => "a recogniser to start from, as --init",
        (_, None) => "a --synthesizer: piper, or a folder that the cycle-voice recipe wrote",
        (Some(recognizer), Some(synthesizer)) => return Ok([recognizer, synthesizer]),
    };
    Err(Error::Settings(format!("cycle needs {needed}")))
}

/// Why the two models of a job cannot learn together, if they cannot. Its text can then still be read aloud.
pub(crate) fn obstacle(job: &Job) -> Result<Option<&'static str>, Error> {
    let [recognizer, synthesizer] = models(job)?;
    let init = (!is_pretrained(recognizer)).then(|| plain_hybrid(recognizer)).transpose()?;
    if Piper::is_at(synthesizer) {
        return Ok(Some("a Piper voice makes only sound, and cannot rebuild a recording"));
    }
    let Some(init) = init else { return Ok(Some("the --init model is a pretrained one")) };
    let voice = tacotron::Stored::read(synthesizer)?.config;
    let obstacles = [
        (init.features != voice.features, "the two models have different [features]"),
        (job.paired().is_none(), "there is no --train"),
    ];
    Ok(obstacles.into_iter().find(|(holds, _)| *holds).map(|(_, reason)| reason))
}

/// Neither the cycles nor fine-tuning can train any other.
fn plain_hybrid(path: &Path) -> Result<hybrid::Config, Error> {
    let own = hybrid::Stored::read(path)?.config;
    if own.array.is_some() || own.talkers.is_some() || own.translation.is_some() || !own.variant.is_joint() {
        return Err(Error::Settings(
            "cycle takes no --init model of arrays, several talkers, language names or translation; record the \
             text with `otolith speak`, and train this one on that with its own recipe"
                .into(),
        ));
    }
    Ok(own)
}

impl CycleTask {
    /// Checks the data of a job that has no [`obstacle`], and gives the task with the weights of both models.
    pub fn new(
        job: &Job,
        recipe: &CycleRecipe,
        on_event: &dyn Fn(Event),
    ) -> Result<(Self, Parameters), Error> {
        refuse_idle_keys(job, recipe)?;
        let [recognizer, synthesizer] = models(job)?;
        let own = job.recipe.recognition(recipe, &hybrid::Stored::read(recognizer)?.config);
        if [0.0, 1.0].contains(&own.loss.ctc_weight) {
            job.recipe.refuse_changes(&["text.ctc_weight"], "the model has one head")?;
        }
        if job.audio.is_some() && own.loss.ctc_weight == 0.0 {
            let problem = "--audio samples transcripts from CTC, which is not there; raise loss.ctc_weight";
            return Err(Error::Settings(problem.into()));
        }
        let (mut recognition, recognizer) = HybridTask::new(job, &own, on_event)?;
        let voice_job = Job { init: Some(synthesizer.into()), ..job.clone() };
        let (synthesis, synthesizer) = SynthesisTask::new(&voice_job, &recipe.synthesis(), &|event| {
            if let Event::Warning(text) = event {
                on_event(Event::Warning(format!("for the synthesiser, {text}")));
            }
        })?;

        let read = |path| read_text(path, recipe, recognition.tokenizer(), synthesis.model(), on_event);
        let sentences = job.text.as_deref().map(read).transpose()?.unwrap_or_default();
        let read = |path| read_audio(path, job, recipe, recognition.config(), on_event);
        let audio = job.audio.as_deref().map(read).transpose()?;
        let utterances = audio.as_ref().map_or(&[][..], |audio| &audio.utterances);
        recognition.allow_seconds(utterances.iter().map(|own| own.seconds).fold(0.0, f64::max));
        on_event(Event::Note(format!(
            "It also learns from {} sentences and {} recordings ({:.1} minutes), with a synthesiser of {:.2} million \
             parameters.",
            sentences.len(),
            utterances.len(),
            audio.as_ref().map_or(0.0, Corpus::seconds) / 60.0,
            synthesizer.count() as f64 / 1e6,
        )));

        let mut fingerprints = vec![("--synthesizer", fingerprint(synthesizer.to_bytes(None)))];
        fingerprints.extend(job.text.iter().map(|_| ("--text", sentences::digest(&sentences))));
        fingerprints.extend(audio.iter().map(|audio| ("--audio", audio.fingerprint())));
        let label = |corpus: Corpus| {
            if recipe.audio.label_weight > 0.0 {
                recognition.label(corpus, &recognizer)
            } else {
                Ok(corpus.into())
            }
        };
        let audio = audio.map(label).transpose()?;
        let (recipe, voiced) = (recipe.clone(), synthesis.sizes().len());
        let task = Self { recipe, recognition, synthesis, voiced, sentences, audio, fingerprints };
        let parameters = parts::join(recognizer, synthesizer);
        task.audition(&parameters, job, on_event)?;
        Ok((task, parameters))
    }
}

fn refuse_idle_keys(job: &Job, recipe: &CycleRecipe) -> Result<(), Error> {
    let cases: [(bool, &[_], _); 5] = [
        (true, &["tuning", "text.takes"], "the text is not read aloud"),
        (job.text.is_none(), &["text"], "there is no --text"),
        (job.audio.is_none(), &["audio"], "there is no --audio"),
        (recipe.audio.reconstruction_weight == 0.0, &["audio.samples"], "audio.reconstruction_weight is 0"),
        (recipe.synthesizer.pace == 0.0, &["synthesizer.ratio"], "synthesizer.pace is 0"),
    ];
    let mut cases = cases.into_iter().filter(|(holds, ..)| *holds);
    cases.try_for_each(|(_, keys, reason)| job.recipe.refuse_changes(keys, reason))
}

/// The sentences that the one model can write and the other can read, as the first would write them.
fn read_text(
    path: &Path,
    recipe: &CycleRecipe,
    tokenizer: &Tokenizer,
    voice: &tacotron::Stored,
    on_event: &dyn Fn(Event),
) -> Result<Vec<String>, Error> {
    let all = sentences::read(path, voice.config.longest_sentence)?;
    let script = Script::new(&tokenizer.vocabulary(), all.iter().map(String::as_str));
    let written = |text: &str| {
        let text = script.conform(&recipe.data.normalize.apply(text));
        (!tokenizer.encode(&text).contains(&Tokenizer::UNKNOWN)).then_some(text)
    };
    let fitted = all.par_iter().map(|sentence| {
        let text = written(sentence)
            .or_else(|| voice.config.spells_numbers.then(|| written(&spell_out(sentence)))?);
        let text = text.ok_or_else(|| format!("the recogniser has no tokens for {sentence:?}"))?;
        match voice.reader().read(&text) {
            Ok(_) => Ok(text),
            Err(letter) => Err(format!("the synthesiser has never read the {letter:?} of {sentence:?}")),
        }
    });
    sentences::sift(fitted.collect(), path, on_event)
}

fn read_audio(
    path: &Path,
    job: &Job,
    recipe: &CycleRecipe,
    hybrid::Config { features, .. }: &hybrid::Config,
    on_event: &dyn Fn(Event),
) -> Result<Corpus, Error> {
    let checked = otolith_data::check_audio(path, job.allow_commands)?;
    let mut selection = Selection::of(checked, path, recipe.data.longest_seconds)?;
    selection.leave_out(ProblemKind::EmptyAudio, |Measured { seconds, .. }| {
        let frames = features.frames((seconds * f64::from(features.rate)) as usize);
        (frames < 2).then(|| format!("{seconds:.3} s is too short to hold a word"))
    })?;
    selection.read_through()?;
    Ok(Corpus::new(selection.finish(on_event), features, &recipe.augment.speeds, recipe.data.cache_mb))
}
