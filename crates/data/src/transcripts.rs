//! The words of a data set or of a recogniser's output, in any format that holds them.

pub mod parallel;
mod stm;
mod talkers;
pub mod translations;

use std::collections::HashMap;
use std::path::Path;

use otolith_text::language;

use crate::text_file::{Line, TextFile, check_unique, folder_of, has_extension};
use crate::{Error, kaldi, manifest, naming, talker_tables};
pub use talkers::has_talkers;

/// What was said in one utterance.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transcript {
    /// Unique in its file, except that the talkers of a recording share it.
    pub id: String,
    /// The words as written, which may be none.
    pub text: String,
    /// Who speaks.
    pub speaker: Option<String>,
    /// The code that its file gives the whole of it, as written.
    pub language: Option<String>,
    /// The code of each of its JSON segments, as written.
    pub segment_languages: Vec<String>,
}

impl Transcript {
    fn new(id: impl Into<String>, text: impl Into<String>, speaker: Option<String>) -> Self {
        Self { id: id.into(), text: text.into(), speaker, language: None, segment_languages: Vec::new() }
    }

    /// The [languages that it goes through](language::sequence), by its tokens, its segments or its `language`.
    pub fn languages(&self) -> Vec<String> {
        if self.segment_languages.is_empty() || language::has_tokens(&self.text) {
            return language::sequence(&self.text, self.language.as_deref());
        }
        let mut languages: Vec<_> =
            self.segment_languages.iter().map(|code| language::canonical(code)).collect();
        languages.dedup();
        languages
    }
}

/// Reads a Kaldi `<id> <text>` table or data directory, JSON lines, or an sclite `trn` file, in file order;
/// or an STM file, with each recording's words in order of time.
///
/// # Errors
///
/// If the file cannot be read, a line is malformed or an id repeats.
pub fn load_references(path: &Path) -> Result<Vec<Transcript>, Error> {
    load(path, Side::Reference, Talkers::Together)
}

/// Like [`load_references`], but prefers a manifest's `pred_text`, where NeMo puts what it recognised.
///
/// # Errors
///
/// As for [`load_references`].
pub fn load_hypotheses(path: &Path) -> Result<Vec<Transcript>, Error> {
    load(path, Side::Hypothesis, Talkers::Together)
}

/// Like [`load_references`], but where a recording [has several talkers](has_talkers), each turn is a
/// transcript with its recording's id.
///
/// Talkers come from `text_spkN` tables or keys, the speakers of JSON segments, or an STM file.
///
/// # Errors
///
/// As for [`load_references`].
pub fn load_reference_talkers(path: &Path) -> Result<Vec<Transcript>, Error> {
    load(path, Side::Reference, Talkers::Apart)
}

/// Like [`load_reference_talkers`] for hypotheses, whose ids may also be `<id>-<talker>`.
///
/// # Errors
///
/// As for [`load_references`].
pub fn load_hypothesis_talkers(path: &Path, references: &[Transcript]) -> Result<Vec<Transcript>, Error> {
    let mut hypotheses = load(path, Side::Hypothesis, Talkers::Apart)?;
    if !has_talkers(&hypotheses) {
        talkers::split_ids(&mut hypotheses, references);
    }
    Ok(hypotheses)
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Reference,
    Hypothesis,
}

#[derive(Clone, Copy, PartialEq)]
enum Talkers {
    Together,
    Apart,
}

/// The data directory or folder that `path` stands for.
pub fn directory(path: &Path) -> Option<&Path> {
    if path.is_dir() { Some(path) } else { path.ends_with(kaldi::WAV_SCP).then(|| folder_of(path)) }
}

pub fn has_words(directory: &Path) -> bool {
    directory.join("text").is_file()
        || !talker_tables::in_directory(directory).is_ok_and(|tables| tables.is_empty())
}

fn load(path: &Path, side: Side, talkers: Talkers) -> Result<Vec<Transcript>, Error> {
    if let Some(directory) = directory(path) {
        return from_directory(directory, side, talkers);
    }
    from_file(&TextFile::read(path)?, path, side, talkers)
}

fn from_file(file: &TextFile, path: &Path, side: Side, talkers: Talkers) -> Result<Vec<Transcript>, Error> {
    if is_json(path, file) {
        from_json(file, side, talkers)
    } else if has_extension(path, &["stm"]) {
        from_stm(file, talkers)
    } else if has_extension(path, &["ctm"]) || looks_like_ctm(file) {
        let problem = "it is a CTM file, with a line for each word; give a line for each utterance, \
                       as `transcribe --format kaldi` and `--format json` do";
        Err(Error::unsuitable(path, problem))
    } else if has_extension(path, &["trn"]) || looks_like_trn(file) {
        from_trn(file)
    } else {
        from_table(file, path, side)
    }
}

fn from_directory(directory: &Path, side: Side, talkers: Talkers) -> Result<Vec<Transcript>, Error> {
    let table = directory.join("text");
    if talkers == Talkers::Apart {
        let mut turns = talkers::from_tables(directory)?;
        if has_talkers(&turns) || !(turns.is_empty() || table.is_file()) {
            let languages = languages_beside(&table, side)?;
            turns.iter_mut().for_each(|turn| turn.language = languages.get(&turn.id).cloned());
            return Ok(turns);
        }
    }
    if !table.is_file() {
        return Err(Error::MissingTable { directory: directory.into(), table: "text" });
    }
    from_table(&TextFile::read(&table)?, &table, side)
}

fn from_table(file: &TextFile, path: &Path, side: Side) -> Result<Vec<Transcript>, Error> {
    let (mut speakers, mut languages) = (table_beside(path, "utt2spk")?, languages_beside(path, side)?);
    let transcript = |row: kaldi::Row| Transcript {
        language: languages.remove(row.id),
        ..Transcript::new(row.id, row.value, speakers.remove(row.id))
    };
    Ok(kaldi::rows(file)?.into_iter().map(transcript).collect())
}

/// The filled rows of another table, if `path` is a data directory's `text` or `text.XX`.
fn table_beside(path: &Path, name: &str) -> Result<HashMap<String, String>, Error> {
    if path.file_stem().is_none_or(|stem| stem != "text") {
        return Ok(HashMap::new());
    }
    let mut table = kaldi::optional_table(&path.with_file_name(name))?;
    table.retain(|_, value| !value.is_empty());
    Ok(table)
}

/// A `utt2lang` beside hypotheses is most likely the references', and says nothing of what was heard.
fn languages_beside(path: &Path, side: Side) -> Result<HashMap<String, String>, Error> {
    if side == Side::Reference { table_beside(path, "utt2lang") } else { Ok(HashMap::new()) }
}

pub fn is_json(path: &Path, file: &TextFile) -> bool {
    let first_key = file.lines().next().and_then(|line| line.text.strip_prefix('{'));
    manifest::is_manifest(path) || first_key.is_some_and(|key| key.trim_start().starts_with('"'))
}

fn from_json(file: &TextFile, side: Side, talkers: Talkers) -> Result<Vec<Transcript>, Error> {
    let entries = manifest::entries(file)?;
    let names = manifest::names(&entries)?;
    let read = |(entry, name): (manifest::Entry, naming::Name)| {
        let (id, line) = (name.utterance, entry.line);
        let predicted = entry.predicted_text.filter(|_| side == Side::Hypothesis);
        let mut turns = match (talkers, &predicted) {
            (Talkers::Apart, None) => talkers::from_json(&id, line)?,
            _ => Vec::new(),
        };
        for turn in &mut turns {
            turn.language = turn.language.take().or_else(|| entry.language.clone());
        }
        // Beside `pred_text`, the language is the reference's.
        let language = entry.language.filter(|_| predicted.is_none());
        let whole = predicted.or(entry.text).map(|text| Transcript {
            language,
            segment_languages: entry.segment_languages,
            ..Transcript::new(id, text, entry.speaker)
        });
        let whole = (whole.or_else(|| talkers::join(&turns)))
            .ok_or_else(|| line.error("there is no `text`; add the words, or \"\" if there are none"))?;
        Ok((whole, turns))
    };
    let recordings = entries.into_iter().zip(names).map(read).collect::<Result<Vec<_>, Error>>()?;
    let by_talker = recordings.iter().any(|(_, turns)| has_talkers(turns));
    let choose =
        |(whole, turns): (_, Vec<_>)| if by_talker && !turns.is_empty() { turns } else { vec![whole] };
    Ok(recordings.into_iter().flat_map(choose).collect())
}

fn from_stm(file: &TextFile, talkers: Talkers) -> Result<Vec<Transcript>, Error> {
    let turns = stm::turns(file)?;
    if talkers == Talkers::Apart && has_talkers(&turns) {
        return Ok(turns);
    }
    Ok(turns.chunk_by(|first, second| first.id == second.id).filter_map(talkers::join).collect())
}

/// `<recording> <channel> <start> <duration> <word> [<confidence>]`. A table's words may be whole numbers.
fn looks_like_ctm(file: &TextFile) -> bool {
    let is_time = |field: &str| field.contains('.') && field.parse::<f64>().is_ok();
    let is_word = |line: Line| match line.text.split_whitespace().collect::<Vec<_>>()[..] {
        [_, _, start, length, _] | [_, _, start, length, _, _] => is_time(start) && is_time(length),
        _ => false,
    };
    nist_lines(file).next().is_some() && nist_lines(file).all(is_word)
}

/// A table's lines can end in `(laughter)` too, but not each in a different word.
fn looks_like_trn(file: &TextFile) -> bool {
    let ids: Option<Vec<_>> = nist_lines(file).map(|line| Some((split_trn(line.text)?.1, line))).collect();
    ids.is_some_and(|ids| check_unique(ids).is_ok())
}

fn from_trn(file: &TextFile) -> Result<Vec<Transcript>, Error> {
    let transcripts = nist_lines(file).map(|line| {
        let (text, id) = split_trn(line.text)
            .ok_or_else(|| line.error("there is no id at the end; write `<text> (<id>)`"))?;
        refuse_alternatives(text, line)?;
        let speaker = id.split_once(['-', '_']).map(|(speaker, _)| speaker.into());
        Ok(Transcript::new(id, text, speaker))
    });
    let transcripts = transcripts.collect::<Result<Vec<_>, Error>>()?;
    check_unique(transcripts.iter().map(|transcript| transcript.id.as_str()).zip(nist_lines(file)))?;
    Ok(transcripts)
}

fn refuse_alternatives(text: &str, line: Line) -> Result<(), Error> {
    if text.contains('{') && text.contains('/') {
        return Err(line.error("alternatives such as `{ a / b }` are not supported; keep one of them"));
    }
    Ok(())
}

fn nist_lines(file: &TextFile) -> impl Iterator<Item = Line<'_>> {
    file.lines().filter(|line| !line.text.starts_with(";;"))
}

/// Splits `<text> (<id>)`.
pub fn split_trn(line: &str) -> Option<(&str, &str)> {
    let (text, id) = line.strip_suffix(')')?.rsplit_once('(')?;
    let id = id.trim();
    (!id.is_empty() && !id.contains(char::is_whitespace)).then_some((text.trim_end(), id))
}
