//! Takes echo and noise out of a microphone array's recordings, and separates their talkers.
//!
//! ```
//! use otolith::enhance::{AudioFormat, Enhancer, Method, Options};
//!
//! # std::env::set_current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))?;
//! let enhancer = Enhancer::new(Options { method: Some(Method::Wpe), ..Options::default() })?;
//! let enhanced = enhancer.enhance_file("samples/cards-1.wav")?;
//! for voice in enhanced.voices {
//!     voice.write(tempfile::tempfile()?, AudioFormat::Flac)?;
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod job;
mod plot;
mod voice;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;

pub use otolith_array::Method;
use otolith_array::{Blind, FrontEnd};
pub use otolith_audio::AudioFormat;
use otolith_nn::{Cpu, Precision};

pub use self::voice::Voice;
use crate::loading::Models;
use crate::pipeline::POOL;
use crate::pipeline::array::{Array, check_blind_talkers, check_trained_talkers};
use crate::{AUTO, Error, Recording, Status};

/// The options of `otolith enhance`, under the same names.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// How many talkers to separate. The default is 1, or what `model` was trained for.
    pub speakers: Option<NonZeroUsize>,
    /// The steps of the front end that needs no training. The default is all of them.
    pub method: Option<Method>,
    /// A recogniser whose trained front end is used instead.
    pub model: Option<String>,
    /// What the voices will be written as. A recording whose rate it cannot hold then fails before any work.
    pub format: Option<AudioFormat>,
    /// Draw each [`Enhanced::plot`].
    pub plot: bool,
    /// Where long voices wait until they are whole, at 4 bytes a sample. The default is the temporary folder.
    pub scratch: Option<PathBuf>,
}

/// The result for one part of a recording.
#[derive(Debug)]
pub struct Enhanced {
    /// The id of the part.
    pub id: String,
    /// The id of its recording.
    pub recording: String,
    /// One for each talker, as long as the part.
    pub voices: Vec<Voice>,
    /// An SVG figure: the first microphone, the voices and their masks.
    pub plot: Option<String>,
}

/// What [`Enhancer::run`] reports. Recordings are worked on side by side, so theirs come in any order.
#[derive(Debug)]
pub enum Event {
    /// A part is done.
    Enhanced(Enhanced),
    /// A recording could not be read, or only in part. Whatever was readable has been reported.
    Failed {
        /// The id of the recording.
        recording: String,
        /// What went wrong.
        error: Box<dyn std::error::Error + Send + Sync>,
    },
    /// The result for a recording is not all that was asked for, though nothing failed.
    Note {
        /// The id of the recording.
        recording: String,
        /// What was noticed.
        message: String,
    },
    /// More audio is done.
    Progress {
        /// How much more.
        seconds: f64,
    },
}

/// Enhances recordings of any length in constant memory. Threads can share one.
pub struct Enhancer {
    engine: Engine,
    format: Option<AudioFormat>,
    plot: bool,
    scratch: PathBuf,
}

enum Engine {
    /// Works at each recording's own rate.
    Blind {
        talkers: usize,
        method: Method,
    },
    Trained(Arc<dyn FrontEnd>),
}

impl Enhancer {
    /// Checks the options, and loads the model if there is one.
    pub fn new(options: Options) -> Result<Self, Error> {
        Self::with_status(options, |_| {})
    }

    /// [`Self::new`], with reports of the slow steps.
    pub fn with_status(
        options: Options,
        status: impl Fn(Status) + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        Cpu::requested().map_err(Error::Options)?;
        let Options { speakers, method, model, format, plot, scratch } = options;
        let speakers = speakers.map(NonZeroUsize::get);
        let engine = match (model, method) {
            (None, method) => blind(speakers, method.unwrap_or_default()).map_err(Error::Options)?,
            (Some(name), None) => {
                trained(&name, speakers, &Models { precision: Precision::Int8, status: Arc::new(status) })?
            }
            (Some(_), Some(_)) => {
                let reason =
                    "a model's front end keeps the steps that it was trained with; leave out --method";
                return Err(Error::Options(reason.into()));
            }
        };
        Ok(Self { engine, format, plot, scratch: scratch.unwrap_or_else(std::env::temp_dir) })
    }

    /// How many voices each result has.
    pub fn talkers(&self) -> usize {
        match &self.engine {
            Engine::Blind { talkers, .. } => *talkers,
            Engine::Trained(front_end) => front_end.talkers(),
        }
    }

    /// Enhances the whole of an audio or video file.
    pub fn enhance_file(&self, path: impl AsRef<Path>) -> Result<Enhanced, Error> {
        let mut result = None;
        self.run(&[Recording::file(path.as_ref())], |event| {
            match event {
                Event::Enhanced(enhanced) => result = Some(enhanced),
                Event::Failed { error, .. } => return Err(Error::Recording { cause: error, partial: None }),
                Event::Note { .. } | Event::Progress { .. } => {}
            }
            Ok(())
        })?;
        Ok(result.expect("a recording ends or fails"))
    }

    /// Enhances each part of each recording, and reports on this thread while others go on working.
    ///
    /// A recording that cannot be read is an [`Event::Failed`], and the rest go on. The run stops
    /// at the first error from `on_event`, and returns it.
    pub fn run<E>(
        &self,
        recordings: &[Recording],
        on_event: impl FnMut(Event) -> Result<(), E>,
    ) -> Result<(), E> {
        // Each recording spreads over the pool. A second fills the time that the first spends on one thread.
        let workers = POOL.current_num_threads().isqrt() + 1;
        let (next, (sender, events)) = (&AtomicUsize::new(0), mpsc::sync_channel(workers));
        thread::scope(|scope| {
            for sender in std::iter::repeat_n(sender, workers.min(recordings.len())) {
                scope.spawn(move || {
                    let mut claimed =
                        std::iter::from_fn(|| recordings.get(next.fetch_add(1, Ordering::Relaxed)));
                    claimed.try_for_each(|recording| job::enhance(self, recording, &sender)).is_ok()
                });
            }
            events.into_iter().try_for_each(on_event)
        })
    }

    /// The front end for a recording at `own_rate` hertz.
    fn array(&self, own_rate: u32) -> Array {
        match &self.engine {
            &Engine::Blind { talkers, method } => {
                Array::blind(Arc::new(Blind::new(own_rate, talkers, method)), method)
            }
            Engine::Trained(front_end) => Array::trained(Arc::clone(front_end)),
        }
    }
}

fn blind(speakers: Option<usize>, method: Method) -> Result<Engine, String> {
    if speakers.is_some() && method == Method::Wpe {
        return Err("--method wpe only removes echo, and tells no talkers apart; leave out --speakers".into());
    }
    let talkers = speakers.unwrap_or(1);
    check_blind_talkers(talkers).map(|()| Engine::Blind { talkers, method })
}

fn trained(name: &str, speakers: Option<usize>, models: &Models) -> Result<Engine, Error> {
    let front_end = if name == AUTO { None } else { models.load(name, otolith_models::load)?.front_end() };
    let front_end = front_end.ok_or_else(|| {
        Error::Options(format!(
            "{name} has no front end for an array; leave out --model, or train one with the multichannel recipe"
        ))
    })?;
    check_trained_talkers(name, front_end.talkers(), speakers).map_err(Error::Options)?;
    Ok(Engine::Trained(front_end))
}
