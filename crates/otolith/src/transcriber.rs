//! The entry point: a loaded model, and the options that it runs with.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, str::FromStr};

use otolith_array::{Blind, FrontEnd, Method};
use otolith_models::hmm::is_hmm;
use otolith_models::{Recognizer, Search, Task};
use otolith_nn::{Cpu, Precision};
use otolith_text::language::canonical;

use crate::diarize::Diarizer;
use crate::loading::Models;
use crate::pipeline::array::{check_blind_talkers, check_trained_talkers};
use crate::{AUTO, Error, Event, Recording, Status, Transcript, auto, guidance, pipeline};

/// What to do with a recording's channels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ChannelMode {
    /// Mix them into one.
    #[default]
    Mix,
    /// Transcribe each by itself.
    Split,
    /// Take them for the microphones of an array, and listen to each talker through all of them.
    Array,
}

impl ChannelMode {
    /// Every mode.
    pub const ALL: [Self; 3] = [Self::Mix, Self::Split, Self::Array];

    /// Its name in options.
    pub fn name(self) -> &'static str {
        match self {
            Self::Mix => "mix",
            Self::Split => "split",
            Self::Array => "array",
        }
    }
}

impl fmt::Display for ChannelMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for ChannelMode {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let named = Self::ALL.into_iter().find(|mode| mode.name().eq_ignore_ascii_case(name));
        named.ok_or_else(|| {
            Error::Options(format!("{name:?} is not a channel mode; choose mix, split or array"))
        })
    }
}

/// The options of `otolith transcribe`, under the same names.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// An alias, a Hugging Face id, a folder or ESPnet's zip. The default, `auto`, chooses by language.
    pub model: Option<String>,
    /// The default is int8.
    pub precision: Option<Precision>,
    /// What to do with several channels.
    pub channels: ChannelMode,
    /// How many people talk. An array, or a model of several talkers, separates them, so they may
    /// overlap. Otherwise this is `diarize` with a known count.
    pub speakers: Option<NonZeroUsize>,
    /// Find how many people talk, and give every word a speaker. A recording's results then come when it ends.
    pub diarize: bool,
    /// What tells voices apart: a folder with Resemblyzer's encoder, or a recogniser, named as `model` is.
    /// The default is [`DEFAULT_SPEAKER_MODEL`](crate::DEFAULT_SPEAKER_MODEL). Naming one implies `diarize`.
    pub speaker_model: Option<String>,
    /// The language that is spoken, or those that may be. Empty for any that the model knows.
    pub languages: Vec<String>,
    /// Write English, or the language that a model was trained to translate into, whatever is spoken.
    pub translate: bool,
    /// Text that is taken to come before the speech, to suggest names and style.
    pub prompt: Option<String>,
    /// The width of the search. The default is 10 for hybrid models. For others it is 1, which is greedy,
    /// or what suits `lm`, `hotwords` and `nbest`.
    pub beam: Option<NonZeroUsize>,
    /// How a hybrid model searches. The default is greedy for a beam of 1, and otherwise joint.
    pub search: Option<Search>,
    /// CTC's share of a hybrid model's score, from 0 to 1. The default is stored with the model.
    pub ctc_weight: Option<f32>,
    /// How many of the best hypotheses to give in [`Transcript::nbest`].
    pub nbest: Option<NonZeroUsize>,
    /// A language model of any kind that [`lm::load`](crate::lm::load) opens.
    pub lm: Option<PathBuf>,
    /// What its log-probability is multiplied by. The default suits the model; [`Transcriber::tune`] finds the best.
    pub lm_weight: Option<f32>,
    /// Added to the score for each word. The default is in proportion to `lm_weight`.
    pub word_bonus: Option<f32>,
    /// Subtracted for each word that the language model does not know. The default is in proportion too.
    pub unknown_penalty: Option<f32>,
    /// Leave the language model out of the search, and only rank the results with it.
    pub lm_rescore: bool,
    /// A file of phrases to favour and to write as listed: one a line, each with an optional weight.
    pub hotwords: Option<PathBuf>,
    /// The bonus for each letter of a hotword. The default is higher for a shorter list.
    pub hotword_weight: Option<f32>,
}

/// Sets how many threads compute; the default is one for each core. This sizes rayon's global
/// pool, so it works only before that is first used, and returns whether it did.
pub fn set_threads(threads: NonZeroUsize) -> bool {
    rayon::ThreadPoolBuilder::new().num_threads(threads.get()).build_global().is_ok()
}

/// Transcribes recordings of any length. Threads can share one.
pub struct Transcriber {
    pub(crate) model: Box<dyn Recognizer>,
    pub(crate) settings: pipeline::Settings,
    /// Whether it is a hidden Markov model, whose language model is weighed on a scale of its own.
    pub(crate) is_hmm: bool,
}

impl Transcriber {
    /// Loads the model, and downloads it first if need be.
    pub fn new(options: Options) -> Result<Self, Error> {
        Self::with_status(options, |_| {})
    }

    /// [`Self::new`], with reports of the slow steps.
    pub fn with_status(
        options: Options,
        status: impl Fn(Status) + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        Cpu::requested().map_err(Error::Options)?;
        let is_hmm = options.model.as_ref().is_some_and(|name| is_hmm(Path::new(name)));
        let guidance = guidance::load(&options, is_hmm)?;
        let Options {
            model,
            precision,
            channels,
            speakers,
            diarize,
            speaker_model,
            languages,
            translate,
            prompt,
            beam,
            search,
            ctc_weight,
            nbest,
            ..
        } = options;
        let mut languages: Vec<_> = languages.iter().map(|code| canonical(code)).collect();
        languages.sort();
        languages.dedup();
        let task = Task {
            languages,
            translate,
            prompt: prompt.filter(|text| !text.trim().is_empty()),
            beam,
            search,
            ctc_weight,
            nbest: nbest.map_or(0, NonZeroUsize::get),
            guidance,
        };
        let models = Models { precision: precision.unwrap_or(Precision::Int8), status: Arc::new(status) };
        let model = match model.as_deref().unwrap_or(AUTO) {
            AUTO => auto::load(&models, &task)?,
            name => models.recognizer(name, &task)?,
        };
        let front_end = choose_front_end(&*model, channels, speakers).map_err(Error::Options)?;
        let channels = if front_end.is_some() { ChannelMode::Array } else { channels };
        let separates =
            model.talkers() > 1 || front_end.as_ref().is_some_and(|front_end| front_end.talkers() > 1);
        if separates && speaker_model.is_some() {
            let reason = "talkers that are separated need no speaker model; leave out --speaker-model";
            return Err(Error::Options(reason.into()));
        }
        let diarizes = !separates && (diarize || speakers.is_some() || speaker_model.is_some());
        let diarizer =
            diarizes.then(|| Diarizer::load(&models, speaker_model.as_deref(), speakers)).transpose()?;
        Ok(Self { model, settings: pipeline::Settings { channels, front_end, diarizer, task }, is_hmm })
    }

    /// What the model cannot do of what its options ask, though it works with them.
    pub fn caveat(&self) -> Option<String> {
        self.model.caveat(&self.settings.task)
    }

    /// What it does with several channels. A model with a front end of its own takes them for an array.
    pub fn channels(&self) -> ChannelMode {
        self.settings.channels
    }

    /// Transcribes an audio or video file.
    pub fn transcribe_file(&self, path: impl AsRef<Path>) -> Result<Transcript, Error> {
        self.transcribe_whole(Recording::file(path.as_ref()))
    }

    /// Transcribes mono samples from -1 to 1, at `rate` a second.
    pub fn transcribe_samples(&self, samples: &[f32], rate: u32) -> Result<Transcript, Error> {
        self.transcribe_whole(Recording::samples("samples", samples, rate))
    }

    /// Transcribes recordings in shared batches, and reports on each in order, as results are ready.
    ///
    /// A recording that cannot be read is an [`Event::Failed`], and the rest go on. The run stops
    /// at the first error from `on_event`, and returns it. It does not wait for a pipe that has
    /// stalled: that is let go when it next yields audio, or ends.
    pub fn run<E>(
        &self,
        recordings: impl IntoIterator<Item = Recording, IntoIter: Send + 'static>,
        on_event: impl FnMut(Event) -> Result<(), E>,
    ) -> Result<(), E> {
        pipeline::run(&*self.model, &self.settings, recordings.into_iter(), on_event)
    }

    fn transcribe_whole(&self, recording: Recording) -> Result<Transcript, Error> {
        let (id, mut segments, mut transcript) = (recording.id.clone(), Vec::new(), None);
        let (mut nbest, mut regions) = (None, None);
        self.run([recording], |event| {
            match event {
                Event::Segment(segment) => segments.push(segment),
                Event::NBest(lists) => nbest = Some(lists),
                Event::Regions(found) => regions = Some(found),
                Event::End { duration } => {
                    let whole =
                        Transcript::new(id.clone(), id.clone(), duration, std::mem::take(&mut segments));
                    transcript = Some(Transcript { nbest: nbest.take(), regions: regions.take(), ..whole });
                }
                Event::Failed { error, .. } => {
                    return Err(Error::Recording { cause: error, partial: transcript.take().map(Box::new) });
                }
                Event::Start { .. } | Event::Hint { .. } | Event::Progress { .. } => {}
            }
            Ok(())
        })?;
        Ok(transcript.expect("a recording ends or fails"))
    }
}

/// The model's own front end, or else the blind one for an array.
fn choose_front_end(
    model: &dyn Recognizer,
    channels: ChannelMode,
    speakers: Option<NonZeroUsize>,
) -> Result<Option<Arc<dyn FrontEnd>>, String> {
    let (own, speakers) = (model.front_end(), speakers.map(NonZeroUsize::get));
    let fixed =
        own.as_ref().map(|own| own.talkers()).or(Some(model.talkers()).filter(|talkers| *talkers > 1));
    fixed.map_or(Ok(()), |fixed| check_trained_talkers("the model", fixed, speakers))?;
    // A model of several talkers separates them by itself, from one stream.
    let streams = speakers.filter(|_| fixed.is_none()).unwrap_or(1);
    match (own, channels) {
        (Some(_), ChannelMode::Split) => {
            Err("the model listens to all microphones of an array at once; leave out --channels split".into())
        }
        (None, ChannelMode::Array) => {
            check_blind_talkers(streams)
                .map_err(|problem| problem + "; use --diarize in place of --speakers")?;
            Ok(Some(Arc::new(Blind::new(model.rate(), streams, Method::Auto))))
        }
        (own, _) => Ok(own),
    }
}
