//! Lhotse's manifests: supervisions with the recordings beside them, or cuts. Either may be gzipped.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::Part;
use crate::data_set::DataSet;
use crate::lhotse::{Channels, Cut, Recording, Supervision};
use crate::manifest::as_text;
use crate::naming::without_whitespace;
use crate::text_file::{Line, TextFile, folder_of, head, locate};
use crate::{AudioSource, Error, Span, Utterance, kaldi};

const EXTENSIONS: [&str; 2] = [".jsonl.gz", ".jsonl"];
/// Seconds by which a supervision of a whole recording may differ from it through rounding.
const ROUNDING: f64 = 1e-3;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Supervisions,
    Cuts,
    Recordings,
}

pub fn is_index(file: &Path) -> bool {
    kind(file).is_some()
}

fn kind(file: &Path) -> Option<Kind> {
    let head = base_name(file).map(|_| head(file)).filter(|head| !head.contains("\"audio_filepath\""))?;
    let has_key = |key| head.contains(&format!("\"{key}\":"));
    // A cut holds records of the other two kinds.
    if has_key("supervisions") {
        Some(Kind::Cuts)
    } else if has_key("recording_id") {
        Some(Kind::Supervisions)
    } else {
        has_key("sources").then_some(Kind::Recordings)
    }
}

fn base_name(file: &Path) -> Option<&str> {
    let name = file.file_name()?.to_str()?;
    EXTENSIONS.iter().find_map(|extension| name.strip_suffix(extension))
}

pub fn read(manifests: &[PathBuf]) -> Result<Vec<Part>, Error> {
    let of_kind = |wanted| -> Vec<_> { manifests.iter().filter(|file| kind(file) == Some(wanted)).collect() };
    let (supervisions, cuts) = (of_kind(Kind::Supervisions), of_kind(Kind::Cuts));
    if supervisions.is_empty() && cuts.is_empty() {
        let problem =
            "it has neither supervisions nor cuts; name a `.jsonl` or `.jsonl.gz` that has, or its folder";
        return Err(Error::unsuitable(&manifests[0], problem));
    }
    let supervised =
        supervisions.into_iter().map(|file| Ok(part(file, "supervisions", read_supervisions(file)?)));
    let cut = cuts.into_iter().map(|file| Ok(part(file, "cuts", read_cuts(file)?)));
    supervised.chain(cut).collect()
}

/// Recipes name their manifests `<corpus>_<kind>_<split>`.
fn part(file: &Path, kind: &str, data: DataSet) -> Part {
    let name = base_name(file).unwrap_or(kind);
    let (corpus, split) = name.split_once(kind).unwrap_or((name, ""));
    let [corpus, split] = [corpus, split].map(|text| text.trim_matches(['_', '-', '.']));
    let folder = folder_of(file).join(corpus);
    match split {
        "" => Part { place: folder.components().collect(), is_split: false, data },
        _ => Part { place: folder.join(kind).join(split), is_split: true, data },
    }
}

fn read_supervisions(path: &Path) -> Result<DataSet, Error> {
    let name = base_name(path).unwrap_or_default().replace("supervisions", "recordings");
    let candidates = EXTENSIONS.map(|extension| path.with_file_name(format!("{name}{extension}")));
    let Some(sibling) = candidates.iter().find(|file| kind(file) == Some(Kind::Recordings)) else {
        let problem = "no recordings lie beside it; name them alike, with `recordings` for `supervisions`";
        return Err(Error::unsuitable(path, problem));
    };
    let mut recordings = HashMap::new();
    for line in TextFile::read_gzipped(sibling)?.lines() {
        let recording: Recording = line.json()?;
        recordings.insert(recording.id.clone(), recording);
    }

    let mut reader = Reader::new(path);
    for line in TextFile::read_gzipped(path)?.lines() {
        let supervision: Supervision = line.json()?;
        let Some(recording) = recordings.get(&supervision.recording_id) else {
            let (id, sibling) = (supervision.recording_id, sibling.display());
            return Err(
                line.error(format!("the recording `{id}` is not in {sibling}; add it, or remove this line"))
            );
        };
        reader.add(supervision, recording, line)?;
    }
    Ok(reader.finish())
}

fn read_cuts(path: &Path) -> Result<DataSet, Error> {
    let mut reader = Reader::new(path);
    for line in TextFile::read_gzipped(path)?.lines() {
        let Cut { id, start, duration, channel, mut supervisions, recording } = line.json()?;
        let Some(recording) = recording else {
            reader.derived.push(id);
            continue;
        };
        if supervisions.is_empty() {
            supervisions.push(Supervision { id, duration, channel, ..Supervision::default() });
        }
        for supervision in supervisions {
            reader.add(Supervision { start: start + supervision.start, ..supervision }, &recording, line)?;
        }
    }
    Ok(reader.finish())
}

struct Reader<'a> {
    path: &'a Path,
    data: DataSet,
    /// The recording and start of each id so far.
    seen: HashMap<String, (String, f64)>,
    /// The ids whose audio Lhotse computes, so that no file holds it.
    derived: Vec<String>,
}

impl<'a> Reader<'a> {
    fn new(path: &'a Path) -> Self {
        Self { path, data: DataSet::default(), seen: HashMap::new(), derived: Vec::new() }
    }

    fn add(&mut self, supervision: Supervision, recording: &Recording, line: Line) -> Result<(), Error> {
        let Supervision { id, start, duration, channel, text, language, speaker, gender, custom, .. } =
            supervision;
        if recording.transforms.iter().flatten().any(|transform| transform.name != "Resample") {
            self.derived.push(id);
            return Ok(());
        }
        if start < -ROUNDING || duration < 0.0 {
            return Err(
                line.error(format!("`{id}` starts at {start} and lasts {duration}; neither may be negative"))
            );
        }
        // A supervision that straddles two cuts is in both.
        let earlier = self.seen.insert(id.clone(), (recording.id.clone(), start));
        if earlier.is_some_and(|(other, at)| other == recording.id && (at - start).abs() < ROUNDING) {
            return Ok(());
        }

        let is_whole = start.abs() < ROUNDING && (duration - recording.duration).abs() < ROUNDING;
        let utterance = Utterance {
            id: without_whitespace(&id),
            span: (!is_whole).then(|| Span { start: start.max(0.0), end: Some(start.max(0.0) + duration) }),
            text,
            speaker: speaker.as_ref().and_then(as_text).filter(|speaker| !speaker.is_empty()),
            language,
            ..self.audio(recording, &channel, line)?
        };
        let attributes = custom.into_iter().flatten().chain(gender.map(|gender| ("gender".into(), gender)));
        self.data.push(utterance, attributes.filter_map(|(name, value)| Some((name, as_text(&value)?))));
        Ok(())
    }

    /// The mono files of `channels`, or else the source that has them, of which one or all can be heard.
    fn audio(&mut self, recording: &Recording, channels: &Channels, line: Line) -> Result<Utterance, Error> {
        let channels = match channels {
            Channels::One(channel) => std::slice::from_ref(channel),
            Channels::Several(channels) => channels,
        };
        let file_of = |&channel: &usize| {
            let own =
                recording.sources.iter().find(|source| source.kind == "file" && source.channels == [channel]);
            own.map(|source| locate(folder_of(self.path), source.source.as_ref()))
        };
        if let Some(files) =
            channels.iter().map(file_of).collect::<Option<Vec<_>>>().filter(|files| files.len() > 1)
        {
            let numbers = channels.iter().filter(|_| files.len() < recording.sources.len());
            let id = numbers.fold(without_whitespace(&recording.id), |id, channel| format!("{id}-{channel}"));
            return Ok(Utterance::whole(&id, AudioSource::Files(files)));
        }
        let found = recording.sources.iter().find_map(|source| {
            Some((source, source.channels.iter().position(|channel| Some(channel) == channels.first())?))
        });
        let Some((source, index)) = found else {
            return Err(
                line.error(format!("`{}` has no channel {channels:?}; name one that it has", recording.id))
            );
        };
        let hears_all = source.channels.iter().all(|channel| channels.contains(channel));
        if channels.len() > 1 && !(hears_all && channels.len() == source.channels.len()) {
            let note = "kept only the first file or channel of supervisions that are not one whole file";
            self.data.notes.insert(format!("{}: {note}", self.path.display()));
        }

        let (folder, target) = (folder_of(self.path), &source.source);
        let audio = match source.kind.as_str() {
            "file" => AudioSource::File(locate(folder, target.as_ref())),
            "command" => kaldi::command(target, folder),
            other => {
                return Err(line.error(format!(
                    "the audio of `{}` is of type `{other}`; save it as a file",
                    recording.id
                )));
            }
        };
        let id = match recording.sources.len() {
            1 => without_whitespace(&recording.id),
            _ => without_whitespace(&format!("{}-{}", recording.id, source.channels[0])),
        };
        Ok(Utterance { channel: (!hears_all).then_some(index), ..Utterance::whole(&id, audio) })
    }

    fn finish(mut self) -> DataSet {
        if let [first, ..] = &self.derived[..] {
            let (count, path) = (self.derived.len(), self.path.display());
            self.data.notes.insert(format!(
                "left out {count} in {path} that are mixed, padded, perturbed or without audio, such as `{first}`"
            ));
        }
        self.data
    }
}
