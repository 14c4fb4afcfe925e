//! A CSV or TSV file of audio files and their text, as a spreadsheet saves it.

mod audio_files;
mod columns;
mod grid;

use std::path::{Path, PathBuf};

use self::audio_files::AudioFiles;
use self::columns::{Columns, Field};
use self::grid::{Grid, Row};
use super::{Part, stem};
use crate::data_set::DataSet;
use crate::naming::{self, Clip, without_whitespace};
use crate::text_file::{TextFile, check_unique, folder_of};
use crate::{AudioSource, Error, Span, Utterance};

/// Reads each sheet as a split. One with other contents, such as a list of speakers, is left out.
pub fn read(sheets: &[PathBuf]) -> Result<Vec<Part>, Error> {
    let (mut parts, mut unrelated) = (Vec::new(), Vec::new());
    for path in sheets {
        let file = TextFile::read(path)?;
        let Some(grid) = Grid::find(&file)? else {
            unrelated.push(path);
            continue;
        };
        // Hugging Face's audio folders have a `metadata.csv` in the folder of each split.
        let place = if stem(path) == "metadata" { folder_of(path).into() } else { path.with_extension("") };
        parts.push(Part { place, is_split: false, data: read_grid(&grid, folder_of(path))? });
    }
    let Some(first) = parts.first_mut() else {
        return Err(Error::unsuitable(&sheets[0], Columns::describe_missing_header()));
    };
    let note = |path: &PathBuf| format!("left out {}, which has no columns of file and text", path.display());
    first.data.notes.extend(unrelated.into_iter().map(note));
    Ok(parts)
}

fn read_grid(grid: &Grid, folder: &Path) -> Result<DataSet, Error> {
    let Grid { columns, rows, .. } = grid;
    let ids: Vec<_> = rows.iter().map(|row| columns.get(row, Field::Id).map(without_whitespace)).collect();
    check_unique(ids.iter().zip(rows).filter_map(|(id, row)| Some((id.as_deref()?, row.line))))?;

    let audio_files = AudioFiles::new(folder);
    let mut places = Vec::new();
    for row in rows {
        let Some(name) = columns.get(row, Field::File) else {
            return Err(row.line.error("this row names no audio file; fill it in, or remove the row"));
        };
        places.push((audio_files.find(name, row.line)?, span(grid, row)?));
    }
    let clips = places.iter().zip(&ids).map(|((file, span), id)| Clip {
        id: id.as_deref(),
        file,
        start: span.map_or(0.0, |span| span.start),
    });
    let names = naming::name(&clips.collect::<Vec<_>>());

    let mut data = DataSet::default();
    for ((row, name), (file, span)) in rows.iter().zip(names).zip(places) {
        let cell = |field| columns.get(row, field);
        if cell(Field::Text).is_none() && !file.is_file() {
            // A total or a remark under the table.
            data.notes
                .insert(row.line.error("left out this row, which has neither audio nor text").to_string());
            continue;
        }
        let utterance = Utterance {
            id: name.utterance,
            recording: name.recording,
            audio: AudioSource::File(file),
            span,
            channel: cell(Field::Channel).map(|value| row.line.channel(value)).transpose()?,
            text: Some(cell(Field::Text).unwrap_or_default().into()),
            talker_texts: Vec::new(),
            speaker: cell(Field::Speaker).map(Into::into),
            language: cell(Field::Language).map(Into::into),
        };
        data.push(utterance, columns.others(row));
    }
    Ok(data)
}

fn span(grid: &Grid, row: &Row) -> Result<Option<Span>, Error> {
    let seconds = |name, field| {
        // Spreadsheets use semicolons where the comma is the decimal mark.
        let with_point =
            |value: &str| if grid.delimiter == ';' { value.replace(',', ".") } else { value.into() };
        grid.columns.get(row, field).map(|value| row.line.seconds(name, &with_point(value))).transpose()
    };
    match (seconds("start", Field::Start)?, seconds("end", Field::End)?) {
        // As in a manifest, a duration alone is only a note of the length.
        (None, None) => Ok(None),
        (Some(start), None) => {
            let duration = seconds("duration", Field::Duration)?.filter(|&length| length > 0.0);
            Ok(Some(Span { start, end: duration.map(|length| start + length) }))
        }
        (start, end) => row.line.span(start.unwrap_or(0.0), end).map(Some),
    }
}
