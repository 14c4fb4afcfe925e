//! The `segments` in a line of `transcribe --format json`.

use serde_json::{Map, Value};

use crate::text_file::Line;
use crate::{Error, manifest};

pub struct Segment {
    pub start: Option<f64>,
    pub end: Option<f64>,
    pub speaker: Option<String>,
    pub text: Option<String>,
    pub language: Option<String>,
}

pub fn have_speakers(object: &Map<String, Value>) -> bool {
    list(object).is_some_and(|segments| segments.iter().any(|segment| !segment["speaker"].is_null()))
}

/// Of the segments that name one, in file order.
pub fn languages(object: &Map<String, Value>) -> Vec<String> {
    list(object).into_iter().flatten().filter_map(|segment| manifest::as_text(&segment["language"])).collect()
}

/// In order of time, if each has a start.
pub fn read(object: &Map<String, Value>, line: Line) -> Result<Vec<Segment>, Error> {
    let segment = |segment: &Value| {
        let text = |key: &str| manifest::as_text(&segment[key]);
        let seconds = |key| text(key).map(|value| line.seconds(key, &value)).transpose();
        Ok(Segment {
            start: seconds("start")?,
            end: seconds("end")?,
            speaker: text("speaker"),
            text: text("text"),
            language: text("language"),
        })
    };
    let segments = list(object)
        .ok_or_else(|| line.error("there is no list of `segments`; add one, or [] for silence"))?;
    let mut segments = segments.iter().map(segment).collect::<Result<Vec<_>, Error>>()?;
    if segments.iter().all(|segment| segment.start.is_some()) {
        segments.sort_by(|first, second| first.start.partial_cmp(&second.start).expect("times are finite"));
    }
    Ok(segments)
}

fn list(object: &Map<String, Value>) -> Option<&Vec<Value>> {
    object.get("segments")?.as_array()
}
