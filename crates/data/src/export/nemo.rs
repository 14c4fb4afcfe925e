//! Writes JSONL manifests with NeMo's keys.

use std::path::Path;

use serde_json::{Map, Value};

use super::{tidy, write_json_lines};
use crate::Error;
use crate::data_set::DataSet;
use crate::measure::Extent;
use crate::output::write_file;

/// `files` and `extents` have an item for each utterance.
pub fn write(data: &DataSet, files: &[Vec<String>], extents: &[Extent], path: &Path) -> Result<(), Error> {
    let lines = data.utterances.iter().zip(files).zip(extents).map(|((utterance, files), extent)| {
        let own = [
            ("id", Value::from(utterance.id.as_str())),
            ("audio_filepath", if let [file] = &files[..] { file.as_str().into() } else { files[..].into() }),
            ("offset", utterance.span.map(|span| tidy(span.start)).into()),
            ("duration", tidy(extent.seconds).into()),
            ("channel", utterance.channel.into()),
            ("text", utterance.text.as_deref().into()),
            ("speaker", utterance.speaker.as_deref().into()),
            ("lang", utterance.language.as_deref().into()),
        ];
        let others = data.attributes(utterance).map(|(name, value)| (name, value.into()));
        let filled = own.into_iter().chain(others).filter(|(_, value)| !value.is_null());
        filled.map(|(key, value)| (key.to_owned(), value)).collect::<Map<_, _>>()
    });
    write_file(path, |file| write_json_lines(file, lines))
}
