//! The entry point: a loaded model, which hears each recording and then searches its gaps.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;

use otolith_models::aligning::{Placer, WHISPER_REFUSAL};
use otolith_models::hmm::{Hmm, is_hmm};
use otolith_models::{Recognizer, Task};
use otolith_nn::{Cpu, Precision};

use super::batch::{Batch, Hearing, Timer};
use super::edges::Tightened;
use super::forcing::Forcer;
use super::{Alignment, Misfit};
use crate::input::Source;
use crate::loading::Models;
use crate::{AUTO, Error, Recording, Status, pipeline, store};

const DEFAULT_MODEL: &str = "parakeet";

/// The options of `otolith align`, under the same names.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// A CTC, a TDT or a hidden Markov model, named as for [transcription](crate::Options::model). The default
    /// is `parakeet`.
    pub model: Option<String>,
    /// The default is int8.
    pub precision: Option<Precision>,
    /// The language that is spoken, which the model must know. It labels the results.
    pub language: Option<String>,
}

/// A step in a run.
#[derive(Debug)]
pub enum Event {
    /// A file or an utterance is aligned. These come in input order.
    Aligned(Alignment),
    /// An utterance has no result, as with a [`Misfit`]; or a recording could not be read in full.
    Failed {
        /// The id of the utterance, or else of the recording.
        id: String,
        /// The id of the recording.
        recording: String,
        /// What went wrong.
        error: Box<dyn std::error::Error + Send + Sync>,
    },
    /// More audio has been heard.
    Progress {
        /// How much more.
        seconds: f64,
    },
}

/// Times the words of given transcripts, in recordings of any length. Threads can share one.
pub struct Aligner {
    model: Model,
    settings: pipeline::Settings,
}

enum Model {
    Tokens(Placer),
    Phones(Box<Hmm>),
}

impl Aligner {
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
        let name = options.model.as_deref().filter(|name| *name != AUTO).unwrap_or(DEFAULT_MODEL);
        let refuse = |reason: &str| Error::Options(format!("{name} {reason}"));
        // Not worth a download.
        if store::ALIASES.iter().any(|alias| alias.name == name && name.starts_with("whisper")) {
            return Err(refuse(WHISPER_REFUSAL));
        }
        let models =
            Models { precision: options.precision.unwrap_or(Precision::Int8), status: Arc::new(status) };
        let model = models.load(name, |loader| match is_hmm(loader.folder) {
            true => Ok(Ok(Model::Phones(Box::new(Hmm::load(loader)?)))),
            false => Ok(Placer::load(loader)?.map(Model::Tokens)),
        });
        let model = model?.map_err(refuse)?;
        let languages = options.language.iter().map(|code| otolith_text::language::canonical(code)).collect();
        let task = Task { languages, beam: Some(NonZeroUsize::MIN), ..Task::default() };
        let checked = match &model {
            Model::Tokens(placer) => placer.recognizer().check(&task),
            Model::Phones(hmm) => hmm.check(&task),
        };
        checked.map_err(|reason| refuse(&reason))?;
        Ok(Self { model, settings: pipeline::Settings { task, ..Default::default() } })
    }

    /// Whether its words have [phones](super::AlignedWord::phones).
    pub fn gives_phones(&self) -> bool {
        matches!(self.model, Model::Phones(_))
    }

    /// Aligns text with an audio or video file.
    pub fn align_file(&self, path: impl AsRef<Path>, text: &str) -> Result<Alignment, Error> {
        self.align_whole(Recording::file(path.as_ref()), text)
    }

    /// Aligns text with mono samples from -1 to 1, at `rate` a second.
    pub fn align_samples(&self, samples: &[f32], rate: u32, text: &str) -> Result<Alignment, Error> {
        self.align_whole(Recording::samples("samples", samples, rate), text)
    }

    /// Aligns each part of some recordings with the text that has its id.
    ///
    /// What cannot be aligned is an [`Event::Failed`], and the rest go on. The run stops at the first
    /// error from `on_event`, and returns it.
    pub fn run<E>(
        &self,
        recordings: &[Recording],
        texts: &HashMap<String, String>,
        mut on_event: impl FnMut(Event) -> Result<(), E>,
    ) -> Result<(), E> {
        let (mut parts, mut usable) = (HashMap::new(), Vec::new());
        for recording in recordings {
            let mut kept =
                Recording { id: recording.id.clone(), source: recording.source.clone(), parts: Vec::new() };
            for part in &recording.parts {
                match texts
                    .get(&part.id)
                    .ok_or(Misfit::NoText)
                    .and_then(|text| check_rereadable(&recording.source).map(|()| text))
                {
                    Ok(text) => {
                        parts.insert(&part.id, (recording, part, text));
                        kept.parts.push(part.clone());
                    }
                    Err(misfit) => {
                        on_event(Event::Failed {
                            id: part.id.clone(),
                            recording: recording.id.clone(),
                            error: misfit.into(),
                        })?;
                    }
                }
            }
            usable.push(kept);
        }

        let (listener, mut batch): (&dyn Recognizer, Box<dyn Timer>) = match &self.model {
            Model::Tokens(placer) => (&Tightened(placer), Box::new(Batch::new(placer))),
            Model::Phones(hmm) => (&**hmm, Box::new(Forcer::new(hmm))),
        };
        let mut current = None;
        pipeline::run(listener, &self.settings, usable.into_iter(), |event| {
            match event {
                crate::Event::Start { id, .. } => {
                    let ((recording, part, text), language) =
                        (parts[&id], self.settings.task.languages.first().cloned());
                    current = Some(Hearing {
                        recording,
                        part,
                        text,
                        words: Vec::new(),
                        channel: None,
                        language,
                        duration: 0.0,
                    });
                }
                crate::Event::Segment(segment) => {
                    current.iter_mut().for_each(|hearing| hearing.add(&segment))
                }
                crate::Event::End { duration } => {
                    current
                        .take()
                        .into_iter()
                        .for_each(|hearing| batch.push(Hearing { duration, ..hearing }));
                    if batch.is_full() {
                        batch.finish().into_iter().try_for_each(&mut on_event)?;
                    }
                }
                crate::Event::Failed { recording, error } => {
                    batch.finish().into_iter().try_for_each(&mut on_event)?;
                    on_event(Event::Failed { id: recording.clone(), recording, error })?;
                }
                crate::Event::Progress { seconds } => on_event(Event::Progress { seconds })?,
                crate::Event::NBest(_) | crate::Event::Regions(_) | crate::Event::Hint { .. } => {}
            }
            Ok::<_, E>(())
        })?;
        batch.finish().into_iter().try_for_each(on_event)
    }

    fn align_whole(&self, recording: Recording, text: &str) -> Result<Alignment, Error> {
        let (texts, mut result) = (HashMap::from([(recording.id.clone(), text.into())]), None);
        self.run(&[recording], &texts, |event| {
            match event {
                Event::Aligned(alignment) => result = Some(alignment),
                Event::Failed { error, .. } => return Err(Error::Recording { cause: error, partial: None }),
                Event::Progress { .. } => {}
            }
            Ok(())
        })?;
        Ok(result.expect("a recording is aligned or fails"))
    }
}

fn check_rereadable(source: &Source) -> Result<(), Misfit> {
    match source {
        Source::Stdin => Err(Misfit::Pipe),
        Source::File(path) if path.metadata().is_ok_and(|file| !file.is_file() && !file.is_dir()) => {
            Err(Misfit::Pipe)
        }
        _ => Ok(()),
    }
}
