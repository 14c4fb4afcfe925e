//! The entry point: a loaded model, and the options that it runs with.

use std::num::NonZeroUsize;
use std::path::Path;
use std::{fmt, str::FromStr};

use otolith_models::Recognizer;
use otolith_nn::{Cpu, Form, Loader, Precision};

use crate::{Error, Event, Recording, Transcript, pipeline, store};

/// What to do with a recording's channels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ChannelMode {
    /// Mix them into one.
    #[default]
    Mix,
    /// Transcribe each by itself.
    Split,
}

impl ChannelMode {
    /// Every mode.
    pub const ALL: [Self; 2] = [Self::Mix, Self::Split];

    /// Its name in options.
    pub fn name(self) -> &'static str {
        match self {
            Self::Mix => "mix",
            Self::Split => "split",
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
        named.ok_or_else(|| Error::Options(format!("{name:?} is not a channel mode; choose mix or split")))
    }
}

/// The options of `otolith transcribe`, under the same names.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// An alias, a Hugging Face id or a folder. The default is [`store::DEFAULT_MODEL`].
    pub model: Option<String>,
    /// The default is int8.
    pub precision: Option<Precision>,
    /// What to do with several channels.
    pub channels: ChannelMode,
    /// The language that is spoken, or those that may be. Empty for any that the model knows.
    pub languages: Vec<String>,
    /// The width of the search. The default is 1, which is greedy.
    pub beam: Option<NonZeroUsize>,
}

/// A slow step of loading a model.
#[derive(Clone, Debug)]
pub enum Status {
    /// A file is being downloaded.
    Download(store::Download),
    /// The weights are being packed, which happens once for each model and precision.
    Packing {
        /// The model's name.
        model: String,
    },
}

/// Sets how many threads compute; the default is one for each core. This sizes rayon's global
/// pool, so it works only before that is first used, and returns whether it did.
pub fn set_threads(threads: NonZeroUsize) -> bool {
    rayon::ThreadPoolBuilder::new().num_threads(threads.get()).build_global().is_ok()
}

/// Transcribes recordings of any length. Threads can share one.
pub struct Transcriber {
    model: Box<dyn Recognizer>,
    settings: pipeline::Settings,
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
        let name = options.model.as_deref().unwrap_or(store::DEFAULT_MODEL);
        if let Some(beam) = options.beam.filter(|beam| beam.get() > 1) {
            return Err(Error::Options(format!("{name} has only a greedy search; use --beam 1, not {beam}")));
        }
        let folder = store::resolve(name, &|download| status(Status::Download(download)))?;
        let model = otolith_models::load(Loader {
            folder: &folder,
            form: &Form::Fused(options.precision.unwrap_or(Precision::Int8)),
            cache: store::packed_dir(&folder).as_deref(),
            on_packing: &|| status(Status::Packing { model: name.into() }),
        })?;
        let language = only_language(name, model.languages(), &options.languages)?;
        Ok(Self { model, settings: pipeline::Settings { channels: options.channels, language } })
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
        self.run([recording], |event| {
            match event {
                Event::Segment(segment) => segments.push(segment),
                Event::End { duration } => {
                    transcript = Some(Transcript::new(
                        id.clone(),
                        id.clone(),
                        duration,
                        std::mem::take(&mut segments),
                    ));
                }
                Event::Failed { error, .. } => {
                    return Err(Error::Recording { cause: error, partial: transcript.take().map(Box::new) });
                }
                Event::Start { .. } | Event::Progress { .. } => {}
            }
            Ok(())
        })?;
        Ok(transcript.expect("a recording ends or fails"))
    }
}

/// Checks that the model knows the languages, and returns the one that is spoken, if only one can be.
fn only_language(model: &str, known: Option<&[&str]>, asked: &[String]) -> Result<Option<String>, Error> {
    let asked: Vec<_> = asked.iter().map(|code| code.trim().to_lowercase()).collect();
    if let Some(known) = known
        && let Some(code) = asked.iter().find(|code| !known.contains(&code.as_str()))
    {
        return Err(Error::Options(format!(
            "{model} does not know the language '{code}'; it knows {}",
            known.join(", ")
        )));
    }
    Ok(match (&asked[..], known) {
        ([code], _) => Some(code.clone()),
        (_, Some([code])) => Some((*code).into()),
        _ => None,
    })
}
