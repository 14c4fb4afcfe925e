//! Writes joined utterances as a Kaldi data directory.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use fastrand::Rng;
use otolith_audio::AudioFormat;
use otolith_text::language;
use serde_json::json;

use super::{Settings, Source, draw};
use crate::output::{Draft, Report};
use crate::rendering::{Made, Rendering, file_name, numbered_id};
use crate::scene::sources;
use crate::transcripts::translations;
use crate::utterance::shared_language;
use crate::{Error, Measured, Utterance, read_samples, voices};

const RECORDS: &str = "parts.jsonl";

/// What [`write()`] makes, beyond what the [`Settings`] say.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Options {
    /// Decides all that is drawn.
    pub seed: u64,
    /// In hertz. `None` is the commonest rate of the utterances.
    pub rate: Option<u32>,
    /// The kind of audio files.
    pub format: AudioFormat,
    /// Whether audio may come from shell commands.
    pub allow_commands: bool,
}

/// Joins utterances of the data set at `path` into the new folder `output`, and tells `progress` how many
/// there will be each time that one is done. A seed gives the same result on any number of threads.
///
/// # Errors
///
/// If a setting is wrong, `output` is taken, an utterance has no language, or nothing fits the settings.
pub fn write(
    path: &Path,
    output: &Path,
    settings: &Settings,
    options: Options,
    progress: impl Fn(usize) + Sync,
) -> Result<Report, Error> {
    settings.check()?;
    let draft = Draft::new(output)?;
    let mut notes = BTreeSet::new();
    let (mut usable, _) = sources::read(path, 1, options.allow_commands, &mut notes)?;
    usable.sort_by(|first, second| first.utterance.id.cmp(&second.utterance.id));
    let languages = first_languages(path, &usable)?;
    let sources: Vec<_> = (usable.iter().zip(&languages))
        .map(|(measured, language)| Source { language, seconds: measured.seconds })
        .collect();

    let joined = draw(&sources, settings, &mut Rng::with_seed(options.seed));
    if joined.is_empty() {
        let Settings { parts: [fewest, _], max_seconds, .. } = settings;
        let problem = format!(
            "nothing of {fewest} part(s) fits in {max_seconds} s; raise --max-seconds, or lower --parts"
        );
        return Err(Error::unsuitable(path, problem));
    }
    notes.extend(shortcomings(&sources, &joined, settings));

    let translations = Translation::all(path)?;
    let rate = options.rate.unwrap_or_else(|| sources::commonest_rate(&usable));
    let rendering = Rendering { draft, target: output, format: options.format, rate };
    let written = rendering.write(RECORDS, joined.iter().enumerate(), |rendering, (index, parts)| {
        let parts: Vec<_> = parts.iter().map(|&part| &usable[part].utterance).collect();
        let speaker = voices::join(parts.iter().map(|part| part.speaker.as_deref()));
        let id = numbered_id(speaker.as_deref().unwrap_or("joined"), index, joined.len());
        join(rendering, &id, speaker, &parts, &translations).inspect(|_| progress(joined.len()))
    })?;
    Ok(Report { written: vec![written], notes })
}

/// The language that each utterance starts in.
fn first_languages(path: &Path, usable: &[Measured]) -> Result<Vec<String>, Error> {
    let first_language = |Measured { utterance, .. }: &Measured| {
        if let Some(problem) = utterance.language_problem() {
            return Err(Error::unsuitable(path, problem.to_string()));
        }
        let first = language::runs(&utterance.transcripts_with_tokens()[0]).swap_remove(0).language;
        first.ok_or_else(|| {
            let id = &utterance.id;
            let remedy = "name each utterance's in utt2lang, or under `lang` in a manifest";
            Error::unsuitable(path, format!("`{id}` has no language; {remedy}"))
        })
    };
    usable.iter().map(first_language).collect()
}

/// Where the result is not what the user will expect.
fn shortcomings(sources: &[Source], joined: &[Vec<usize>], settings: &Settings) -> Vec<String> {
    let Settings { max_seconds, max_uses, .. } = settings;
    let parts = || joined.iter().flatten().map(|&part| sources[part]);
    let (made, wanted) = (parts().map(|part| part.seconds).sum::<f64>(), settings.wanted_seconds(sources));
    let long = sources.iter().filter(|source| !settings.allows(source.seconds)).count();
    let notes = [
        (long > 0).then(|| format!("left out {long} utterance(s) over {max_seconds} s; --max-seconds sets that")),
        (made < wanted).then(|| {
            format!("made {made:.0} s of {wanted:.0} s, as no utterance is used over {max_uses} time(s); raise --max-uses")
        }),
        (sources.iter().all(|source| source.language == sources[0].language))
            .then(|| format!("every utterance is in `{}`, so no join switches language", sources[0].language)),
    ];
    notes.into_iter().flatten().collect()
}

fn join(
    rendering: &Rendering,
    id: &str,
    speaker: Option<String>,
    parts: &[&Utterance],
    translations: &[Translation],
) -> Result<Made, Error> {
    let seconds = |samples: usize| samples as f64 / f64::from(rendering.rate);
    let (mut samples, mut records) = (Vec::new(), Vec::new());
    for part in parts {
        let start = samples.len();
        samples.extend(read_samples(part, rendering.rate)?);
        records.push(json!({
            "utterance": part.id,
            "speaker": part.speaker,
            "language": shared_language(&[part]),
            "start": seconds(start),
            "end": seconds(samples.len()),
        }));
    }
    let audio = rendering.save("audio", &file_name(id), &[samples])?;
    let texts: Vec<_> = parts.iter().flat_map(|part| part.transcripts_with_tokens()).collect();
    let (text, language) = (Some(texts.join(" ")), shared_language(parts));
    Ok(Made {
        utterance: Utterance { text, speaker, language, ..Utterance::whole(id, audio) },
        tables: translations.iter().filter_map(|translation| translation.of(parts)).collect(),
        record: json!({ "id": id, "parts": records }),
    })
}

/// A `text.XX` table.
struct Translation {
    code: String,
    texts: HashMap<String, String>,
}

impl Translation {
    fn all(path: &Path) -> Result<Vec<Self>, Error> {
        let read = |code: String| {
            let texts = translations::read(path, &code)?.into_iter().filter(|row| !row.text.is_empty());
            Ok(Self { code, texts: texts.map(|row| (row.id, row.text)).collect() })
        };
        translations::codes(path)?.into_iter().map(read).collect()
    }

    /// The table's name and the joined text, if each part is translated or is in this language already.
    fn of(&self, parts: &[&Utterance]) -> Option<(String, String)> {
        parts.iter().find(|part| self.texts.contains_key(&part.id))?;
        let texts = parts.iter().map(|part| part.translation(&self.code, self.texts.get(&part.id)));
        Some((translations::table(&self.code), texts.collect::<Option<Vec<_>>>()?.join(" ")))
    }
}
