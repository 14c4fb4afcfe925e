//! Writes Lhotse's pair of manifests: recordings and supervisions.

use std::collections::HashSet;
use std::io::{BufWriter, Write};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Serialize;
use serde_json::{Map, Value};

use super::{tidy, write_json_lines};
use crate::data_set::DataSet;
use crate::lhotse::{Channels, Recording, Source, Supervision};
use crate::measure::{Extent, Shape};
use crate::output::write_file;
use crate::{AudioSource, Error, Utterance, relocate};

/// `extents` has an item for each utterance.
pub fn write(data: &DataSet, extents: &[Extent], folder: &Path) -> Result<(), Error> {
    let measured = || data.utterances.iter().zip(extents);
    let mut seen = HashSet::new();
    let recordings = measured()
        .filter(|(utterance, _)| seen.insert(&utterance.recording))
        .map(|(utterance, extent)| recording(utterance, extent.recording));
    write_manifest(&folder.join("recordings.jsonl.gz"), recordings.collect::<Result<Vec<_>, _>>()?)?;
    let supervisions = measured().map(|(utterance, extent)| supervision(data, utterance, extent));
    write_manifest(&folder.join("supervisions.jsonl.gz"), supervisions)
}

fn recording(utterance: &Utterance, shape: Shape) -> Result<Recording, Error> {
    let file = |path, channels| Ok(Source { kind: "file".into(), channels, source: relocate::file(path)? });
    let channels: Vec<_> = (0..shape.channels).collect();
    let sources = match &utterance.audio {
        AudioSource::File(path) => vec![file(path, channels)?],
        AudioSource::Files(paths) if paths.len() == shape.channels => paths
            .iter()
            .zip(channels)
            .map(|(path, channel)| file(path, vec![channel]))
            .collect::<Result<_, Error>>()?,
        AudioSource::Files(paths) => {
            let problem = "it or a file that is listed with it is not mono; export as kaldi or nemo";
            return Err(Error::unsuitable(&paths[0], problem));
        }
        AudioSource::Command { command, directory } => {
            vec![Source { kind: "command".into(), channels, source: relocate::command(command, directory)? }]
        }
    };
    Ok(Recording {
        id: utterance.recording.clone(),
        sources,
        sampling_rate: shape.rate,
        num_samples: (shape.seconds * f64::from(shape.rate)).round() as u64,
        duration: shape.seconds,
        transforms: None,
    })
}

fn supervision(data: &DataSet, utterance: &Utterance, extent: &Extent) -> Supervision {
    let mut custom: Map<_, _> = data
        .attributes(utterance)
        .filter_map(|(name, value)| Some((name.to_owned(), Value::from(value?))))
        .collect();
    Supervision {
        id: utterance.id.clone(),
        recording_id: utterance.recording.clone(),
        start: utterance.span.map_or(0.0, |span| tidy(span.start)),
        duration: tidy(extent.seconds),
        channel: match (utterance.channel, extent.recording.channels) {
            (Some(channel), _) => Channels::One(channel),
            (None, 1) => Channels::One(0),
            (None, all) => Channels::Several((0..all).collect()),
        },
        text: utterance.text.clone(),
        language: utterance.language.clone(),
        speaker: utterance.speaker.as_deref().map(Value::from),
        gender: custom.remove("gender"),
        custom: Some(custom).filter(|custom| !custom.is_empty()),
    }
}

fn write_manifest(path: &Path, records: impl IntoIterator<Item = impl Serialize>) -> Result<(), Error> {
    write_file(path, |file| {
        let mut zipped = BufWriter::new(GzEncoder::new(file, Compression::default()));
        write_json_lines(&mut zipped, records)?;
        zipped.flush()?;
        zipped.get_mut().try_finish()
    })
}
