//! The utterances in the inputs, and their sample rate.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;

use anyhow::{Context, Result, bail};
use otolith::input::{Recording, Source};
use otolith_audio::Channels;
use otolith_audio::features::Features;
use otolith_data::{AudioSource, OpenAudio, Span, Utterance};
use rayon::prelude::*;
use tempfile::NamedTempFile;

use crate::console::{self, UsageError};

pub struct Clips {
    /// Sorted by id, as Kaldi wants its tables.
    pub utterances: Vec<Utterance>,
    /// The audio of each recording.
    sources: Vec<AudioSource>,
    /// Standard input, which is read twice: for its rate and for its samples.
    _stdin: Option<NamedTempFile>,
}

impl Clips {
    pub fn of(recordings: &[Recording]) -> Result<Self> {
        let (mut utterances, mut sources, mut stdin) = (Vec::new(), Vec::new(), None);
        for recording in recordings {
            let audio = match recording.source.clone() {
                Source::File(path) => AudioSource::File(path),
                Source::Files(paths) => AudioSource::Files(paths),
                Source::Command { command, directory } => AudioSource::Command { command, directory },
                Source::Stdin => {
                    let copy = copy_stdin().context("cannot copy standard input to a temporary file")?;
                    AudioSource::File(stdin.insert(copy).path().into())
                }
                Source::Samples { .. } => bail!("{} is not a file", recording.id),
            };
            utterances.extend(recording.parts.iter().map(|part| Utterance {
                id: part.id.replace(|c: char| c.is_whitespace() || c.is_control(), "_"),
                recording: recording.id.clone(),
                audio: audio.clone(),
                span: Some(Span { start: part.start, end: part.end }),
                channel: part.channel,
                text: None,
                talker_texts: Vec::new(),
                speaker: None,
                language: None,
            }));
            sources.push(audio);
        }
        utterances.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(Self { utterances, sources, _stdin: stdin })
    }

    /// The rate that most recordings have. Features at different rates would not be comparable.
    pub fn usual_rate(&self) -> Result<u32, UsageError> {
        let usual = Features::default().rate;
        // A recording that cannot be read is reported in its turn.
        let rates = self.sources.par_iter().filter(|source| !is_read_once(source)).filter_map(|source| {
            OpenAudio::open(source, usual, Channels::Split).ok().map(|audio| audio.stream.own_rate())
        });
        let mut counts = BTreeMap::new();
        rates.collect::<Vec<_>>().into_iter().for_each(|rate| *counts.entry(rate).or_insert(0) += 1);
        match counts.iter().min_by_key(|(_, count)| Reverse(**count)) {
            Some((&rate, _)) => {
                if counts.len() > 1 {
                    console::note(format_args!(
                        "The recordings differ in rate, so all are read at {rate} Hz; --rate chooses another"
                    ));
                }
                Ok(rate)
            }
            None if self.sources.iter().any(is_read_once) => Err(UsageError(
                "the rate of a pipe is not known beforehand; give it, as in --rate 8000".into(),
            )),
            None => Ok(usual),
        }
    }
}

fn is_read_once(source: &AudioSource) -> bool {
    source.files().iter().any(|path| path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir()))
}

fn copy_stdin() -> io::Result<NamedTempFile> {
    let mut copy = NamedTempFile::with_prefix("stdin-")?;
    io::copy(&mut io::stdin(), &mut copy)?;
    Ok(copy)
}
