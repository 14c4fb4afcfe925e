//! Turns text of any length into speech.
//!
//! ```
//! use otolith::speak::{Options, Synthesizer};
//!
//! let synthesizer = Synthesizer::new(Options::default())?;
//! let samples = synthesizer.speak("Hello there. How are you?")?;
//! assert!(samples.len() > synthesizer.sample_rate() as usize);
//! # Ok::<(), otolith::Error>(())
//! ```
//!
//! [`Synthesizer::run`] reports the samples as they are ready, in memory that does not grow with the text.

mod paragraphs;
mod sentences;

use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::sync::{Mutex, PoisonError};
use std::thread;

use otolith_models::{Delivery, Voice};
use otolith_nn::{Cpu, Form, Loader, Precision};

use crate::{Error, Status, store};
pub use sentences::{Pause, Sentence, sentences};

/// The voice that speaks unless another is chosen.
pub const DEFAULT_VOICE: &str = "en_US-ljspeech-medium";
/// The most speakers that a message names.
const LISTED_SPEAKERS: usize = 20;

/// What a [`Synthesizer`] sounds like.
#[derive(Clone, Debug)]
pub struct Options {
    /// The name of a Piper voice, its `.onnx` file or its folder, or a folder from training.
    pub model: String,
    /// A multiple of the voice's own pace, from 0.25 to 4.
    pub speed: f32,
    /// The name or else the number of a speaker, for a voice that has several.
    pub speaker: Option<String>,
    /// The same seed gives the same samples, on any number of threads.
    pub seed: u64,
    /// bf16 or f32. The default is the faster one on this processor.
    pub precision: Option<Precision>,
}

impl Default for Options {
    fn default() -> Self {
        Self { model: DEFAULT_VOICE.into(), speed: 1.0, speaker: None, seed: 0, precision: None }
    }
}

/// What [`Synthesizer::run`] reports, in order.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// The next mono samples, within ±1.
    Samples(Vec<f32>),
    /// A sentence is complete, and with it this many more characters.
    Spoken(usize),
    /// A text is complete. What follows is of the next one.
    End,
}

/// Speaks texts of any length. Threads can share one.
pub struct Synthesizer {
    voice: Box<dyn Voice>,
    delivery: Delivery,
}

/// A sentence with its place in its text, or the end of a text.
type Job = Option<(usize, Sentence)>;
type Outcome = Result<Event, Error>;

impl Synthesizer {
    /// Loads the voice, and downloads it first if need be.
    pub fn new(options: Options) -> Result<Self, Error> {
        Self::with_status(options, |_| {})
    }

    /// [`Self::new`], with reports of the slow steps.
    pub fn with_status(options: Options, status: impl Fn(Status)) -> Result<Self, Error> {
        let Options { model, speed, speaker, seed, precision } = options;
        let delivery = Delivery { speed, speaker: 0, seed };
        delivery.check(1).map_err(Error::Options)?;
        let has_bf16 = Cpu::requested().map_err(Error::Options)?.has_bf16();
        let precision = precision.unwrap_or(if has_bf16 { Precision::Bf16 } else { Precision::F32 });
        if precision == Precision::Int8 {
            return Err(Error::Options("int8 is too coarse for a voice; choose bf16 or f32".into()));
        }
        let folder = store::resolve_voice(&model, &|download| status(Status::Download(download)))?;
        let form = Form::Fused(precision);
        let voice = otolith_models::load_voice(Loader {
            folder: &folder,
            form: &form,
            cache: None,
            on_packing: &|| {},
        })?;
        let speaker = match speaker {
            Some(name) => find_speaker(&voice.speakers(), &name)
                .map_err(|reason| Error::Options(format!("{model} {reason}")))?,
            None => voice.default_speaker(),
        };
        Ok(Self { voice, delivery: Delivery { speaker, ..delivery } })
    }

    /// The sample rate of its speech.
    pub fn sample_rate(&self) -> u32 {
        self.voice.sample_rate()
    }

    /// The names of the voice's speakers, in the order of their numbers. Empty if it has only one.
    pub fn speakers(&self) -> Vec<String> {
        self.voice.speakers()
    }

    /// All the samples of a text.
    pub fn speak(&self, text: &str) -> Result<Vec<f32>, Error> {
        let mut all = Vec::new();
        self.run([text], |event| {
            if let Event::Samples(samples) = event {
                all.extend(samples);
            }
            Ok::<_, Error>(())
        })?;
        Ok(all)
    }

    /// Speaks texts one after another, with a sentence under way on each thread. It stops at the first error,
    /// its own or `report`'s.
    pub fn run<'a, E: From<Error>>(
        &self,
        texts: impl IntoIterator<Item = &'a str, IntoIter: Send>,
        report: impl FnMut(Event) -> Result<(), E>,
    ) -> Result<(), E> {
        let (threads, longest) = (rayon::current_num_threads(), self.voice.longest_sentence());
        let jobs_of = |text| sentences(text, longest).enumerate().map(Some).chain([None]);
        let jobs = Mutex::new(texts.into_iter().flat_map(jobs_of));
        // Its bound keeps the workers from running far ahead of a slow reader.
        let (queue, results) = mpsc::sync_channel(4 * threads);
        thread::scope(|scope| {
            for queue in std::iter::repeat_n(queue, threads) {
                let jobs = &jobs;
                scope.spawn(move || {
                    while let Some((job, events)) = take(jobs, &queue) {
                        events.send(self.work(job, &events)).ok();
                    }
                });
            }
            let mut report = report;
            results.into_iter().flatten().try_for_each(|event| report(event?))
        })
    }

    /// Sends the samples of a job, and returns the event that follows them.
    fn work(&self, job: Job, events: &Sender<Outcome>) -> Outcome {
        let Some((place, Sentence { text, pause })) = job else { return Ok(Event::End) };
        let delivery = Delivery { seed: self.delivery.seed.wrapping_add(place as u64), ..self.delivery };
        let mut silence = (pause.seconds() / delivery.speed * self.sample_rate() as f32) as usize;
        self.voice.stream(&text, &delivery, &mut |samples| {
            if !samples.is_empty() {
                let silence = vec![0.0; std::mem::take(&mut silence)];
                events.send(Ok(Event::Samples([&silence, samples].concat()))).ok();
            }
        })?;
        Ok(Event::Spoken(text.chars().count()))
    }
}

/// The next job, and where its events go. `None` when all are taken, or nobody listens any more.
fn take(
    jobs: &Mutex<impl Iterator<Item = Job>>,
    queue: &SyncSender<Receiver<Outcome>>,
) -> Option<(Job, Sender<Outcome>)> {
    // The lock is held until the job is in the queue, which keeps their order.
    let mut jobs = jobs.lock().unwrap_or_else(PoisonError::into_inner);
    let (job, (events, receiver)) = (jobs.next()?, mpsc::channel());
    queue.send(receiver).ok().map(|()| (job, events))
}

fn find_speaker(names: &[String], wanted: &str) -> Result<usize, String> {
    let by_name = names.iter().position(|name| name == wanted);
    by_name.or_else(|| wanted.parse().ok().filter(|number| *number < names.len())).ok_or_else(|| {
        let Some(last) = names.len().checked_sub(1) else {
            return "has one speaker; leave out --speaker".into();
        };
        let listed = names[..names.len().min(LISTED_SPEAKERS)].join(", ");
        let more = if names.len() > LISTED_SPEAKERS { ", ..." } else { "" };
        format!("has no speaker '{wanted}'; give a number from 0 to {last}, or a name: {listed}{more}")
    })
}
