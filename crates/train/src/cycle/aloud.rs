//! Text that any voice reads aloud, once, for any recogniser to be fine-tuned on.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use fastrand::Rng;
use otolith_audio::augment::{add_white_noise, energy};
use otolith_audio::{AudioFormat, AudioSpec, AudioWriter};
use otolith_models::{Delivery, Voice, load_voice};
use otolith_nn::{Form, Loader, Parameters};
use rayon::prelude::*;

use super::{sentences, setup};
use crate::finetune::{FinetuneTask, Supplement};
use crate::recipe::{AloudRecipe, Takes};
use crate::task::{fingerprint, rng_for};
use crate::{Error, Event, Job, folder};

/// In the output folder.
const FOLDER: &str = "spoken";
const MANIFEST: &str = "data.jsonl";
/// Of the further take that some sentences get, to judge by.
const REHEARSALS: &str = "rehearsals.jsonl";
const MOST_REHEARSALS: usize = 50;
/// The ranges that each take is drawn from. A voice starts at once and in perfect silence, as no recording does.
const SPEEDS: [f64; 2] = [0.85, 1.2];
const MARGIN_SECONDS: [f64; 2] = [0.05, 0.5];
const GAIN_DB: [f64; 2] = [-15.0, 0.0];
const SNR_DB: [f64; 2] = [20.0, 45.0];
/// The takes between two notes of progress.
const CHUNK: usize = 500;

/// The job that stands in for a cycle whose models cannot learn together.
pub(crate) fn instead(job: &Job, obstacle: &str, on_event: &dyn Fn(Event)) -> Result<Job, Error> {
    if job.audio.is_some() {
        return Err(Error::Settings(format!(
            "--audio cannot be used, since {obstacle}; it needs --train, a hybrid recogniser, and a \
             Tacotron 2 of the same features, as the cycle-voice recipe trains"
        )));
    }
    let recipe = job.recipe.read_aloud(obstacle)?;
    on_event(Event::Note(format!(
        "The text is read aloud, and the model fine-tuned on it, since {obstacle}."
    )));
    Ok(Job { recipe, ..job.clone() })
}

/// Records whichever takes of a job's text its folder lacks, and gives the task that learns from them.
pub(crate) fn read_aloud<'a>(
    job: &Job,
    recipe: &AloudRecipe,
    on_event: &'a (dyn Fn(Event) + Sync),
) -> Result<(FinetuneTask<'a>, Parameters), Error> {
    let ([_, synthesizer], Some(text), None) = (setup::models(job)?, &job.text, &job.audio) else {
        return Err(Error::Settings(
            "--audio would go unused, since this recipe only reads text aloud".into(),
        ));
    };
    if job.paired().is_none() && recipe.text.ratio != Takes::default().ratio {
        return Err(Error::Settings(
            "text.ratio would go unused, since there is no --train; leave it out".into(),
        ));
    }
    let form = Form::Fused(job.precision());
    let voice = load_voice(Loader { folder: synthesizer, form: &form, cache: None, on_packing: &|| {} })?;
    let all = sentences::read(text, voice.longest_sentence())?;
    let studio = Studio {
        voice: &*voice,
        digest: digest(synthesizer)?,
        folder: job.output.join(FOLDER),
        seed: job.seed,
    };
    let fingerprints = vec![("--text", sentences::digest(&all)), ("--synthesizer", studio.digest.clone())];
    let Takes { ratio, takes } = recipe.text;
    let record = || {
        folder::prepare(job, &fingerprints, FOLDER)?;
        let recorded = sentences::sift(studio.record_all(&all, takes, on_event)?, text, on_event)?;
        let some = recorded.par_iter().step_by(recorded.len().div_ceil(MOST_REHEARSALS));
        let again = some.map(|own| Ok(studio.record(own[0].1, takes)?.ok()));
        let again: Vec<_> = again.collect::<Result<Vec<_>, Error>>()?.into_iter().flatten().collect();
        let path = studio.list(MANIFEST, FOLDER, &recorded.concat())?;
        let rehearsals = studio.list(REHEARSALS, "rehearsal", &again)?;
        Ok(Some(Supplement { path, rehearsals, ratio, fingerprints }))
    };
    FinetuneTask::with_supplement(job, &recipe.finetuning(), record, on_event)
}

/// Of a voice's file, or of the weights in its folder.
fn digest(voice: &Path) -> Result<String, Error> {
    let is_weights = |path: &PathBuf| {
        path.ends_with("model.safetensors")
            || path.extension().is_some_and(|end| end.eq_ignore_ascii_case("onnx"))
    };
    let mut files = fs::read_dir(voice).into_iter().flatten().flatten().map(|entry| entry.path());
    let file = files.find(is_weights).unwrap_or_else(|| voice.into());
    fs::read(&file).map(fingerprint).map_err(|cause| Error::unusable(&file, cause))
}

/// Writes a file whole or not at all.
fn replace(path: &Path, fill: impl FnOnce(&Path) -> std::io::Result<()>) -> Result<(), Error> {
    let draft = path.with_extension(format!("draft{}", rayon::current_thread_index().unwrap_or(0)));
    let written = fill(&draft).and_then(|()| File::options().append(true).open(&draft)?.sync_all());
    written.and_then(|()| fs::rename(&draft, path)).map_err(Error::io(path))
}

/// The name of a take's file, and its sentence.
type Take<'a> = (String, &'a str);
/// Or else why the voice cannot say the sentence.
type Said<T> = Result<T, String>;

struct Studio<'a> {
    voice: &'a dyn Voice,
    digest: String,
    folder: PathBuf,
    seed: u64,
}

impl Studio<'_> {
    fn record_all<'s>(
        &self,
        all: &'s [String],
        takes: usize,
        on_event: &dyn Fn(Event),
    ) -> Result<Vec<Said<Vec<Take<'s>>>>, Error> {
        let mut recorded = Vec::new();
        for chunk in all.chunks(CHUNK.div_ceil(takes)) {
            let (first, last) = (recorded.len() + 1, recorded.len() + chunk.len());
            on_event(Event::Note(format!("Reading sentences {first} to {last} of {} aloud.", all.len())));
            let each =
                chunk.par_iter().map(|sentence| (0..takes).map(|take| self.record(sentence, take)).collect());
            recorded.extend(each.collect::<Result<Vec<_>, Error>>()?);
        }
        Ok(recorded)
    }

    /// Writes the manifest of some takes, whose ids start with `kind`.
    fn list(&self, name: &str, kind: &str, takes: &[Take]) -> Result<PathBuf, Error> {
        let lines = takes.iter().zip(1..).map(|((file, text), number)| {
            let id = format!("{kind}-{number}");
            serde_json::json!({ "id": id, "audio_filepath": file, "text": text }).to_string() + "\n"
        });
        let path = self.folder.join(name);
        replace(&path, |draft| fs::write(draft, lines.collect::<String>())).map(|()| path)
    }

    fn record<'s>(&self, sentence: &'s str, take: usize) -> Result<Said<Take<'s>>, Error> {
        // All that decides a take is in its name, so one that is there is right.
        let key = fingerprint(format!("{} {} {take} {sentence}", self.digest, self.seed).into_bytes());
        let name = format!("{key}.{}", AudioFormat::Flac.extension());
        let path = self.folder.join(&name);
        if !path.exists() {
            let mut rng = rng_for(self.seed, &key.bytes().map(usize::from).collect::<Vec<_>>());
            let samples = match self.perform(sentence, &mut rng) {
                Ok(Some(samples)) => samples,
                Ok(None) => return Ok(Err(format!("the voice says nothing for {sentence:?}"))),
                Err(otolith_models::Error::Speech(problem)) => return Ok(Err(problem)),
                Err(error) => return Err(error.into()),
            };
            let spec = AudioSpec { format: AudioFormat::Flac, rate: self.voice.sample_rate(), channels: 1 };
            replace(&path, |draft| {
                let mut writer = AudioWriter::new(File::create(draft)?, spec)?;
                writer.write(&[samples]).and_then(|()| writer.finish())
            })?;
        }
        Ok(Ok((name, sentence)))
    }

    fn perform(&self, sentence: &str, rng: &mut Rng) -> Result<Option<Vec<f32>>, otolith_models::Error> {
        let (speaker, seed) = (rng.usize(..self.voice.speakers().len().max(1)), rng.u64(..));
        let mut draw = |[low, high]: [f64; 2]| low + (high - low) * rng.f64();
        let speech = self.voice.speak(sentence, &Delivery { speed: draw(SPEEDS) as f32, speaker, seed })?;
        if speech.is_empty() {
            return Ok(None);
        }
        let [before, after] = [(); 2]
            .map(|()| vec![0.0; (draw(MARGIN_SECONDS) * f64::from(self.voice.sample_rate())) as usize]);
        let noise = energy(&speech) / speech.len() as f64 * 10f64.powf(-draw(SNR_DB) / 10.0);
        let (gain, mut samples) = (10f64.powf(draw(GAIN_DB) / 20.0) as f32, [before, speech, after].concat());
        add_white_noise(&mut samples, noise, rng);
        samples.iter_mut().for_each(|sample| *sample *= gain);
        Ok(Some(samples))
    }
}
