//! References and hypotheses that may have no ids, but a sentence on each line, as is usual in translation.

use std::collections::HashSet;
use std::path::Path;

use super::{Side, Talkers, Transcript, directory, from_directory, from_file, is_json};
use crate::Error;
use crate::sentences::{first_word, is_kaldi_text, is_like_an_id};
use crate::text_file::{TextFile, has_extension};

/// Reads references and each system's hypotheses, which either all have ids or all have none. Lines without
/// ids get their numbers, and blank ones count. `have_ids` is found out unless it is given.
///
/// # Errors
///
/// If a file cannot be read, files without ids differ in length, or it is not clear whether they have ids.
pub fn load_parallel(
    reference: &Path,
    hypotheses: &[&Path],
    have_ids: Option<bool>,
) -> Result<(Vec<Transcript>, Vec<Vec<Transcript>>), Error> {
    let said = Input::read(reference)?;
    let heard = hypotheses.iter().map(|path| Input::read(path)).collect::<Result<Vec<_>, _>>()?;
    if have_ids.map_or_else(|| said.guess_ids(&heard), Ok)? {
        let heard = heard.iter().map(|input| input.by_id(Side::Hypothesis));
        return Ok((said.by_id(Side::Reference)?, heard.collect::<Result<_, _>>()?));
    }

    let references = said.by_line()?;
    let aligned = |input: &Input| {
        let mut lines = input.by_line()?;
        let (shared, counts) = (lines.len().min(references.len()), [lines.len(), references.len()]);
        if lines[shared..].iter().chain(&references[shared..]).any(|line| !line.text.is_empty()) {
            let ([own, needed], reference) = (counts, reference.display());
            let problem =
                format!("it has {own} lines and {reference} has {needed}; give one for each reference");
            return Err(Error::unsuitable(input.path, problem));
        }
        lines.truncate(shared);
        Ok(lines)
    };
    let heard: Vec<_> = heard.iter().map(aligned).collect::<Result<_, _>>()?;
    let shared = heard.iter().map(Vec::len).min().unwrap_or(usize::MAX);
    Ok((references.into_iter().take(shared).collect(), heard))
}

/// A file is read once, as it may be a pipe.
struct Input<'a> {
    path: &'a Path,
    /// `None` for a data directory.
    file: Option<TextFile>,
}

impl<'a> Input<'a> {
    fn read(path: &'a Path) -> Result<Self, Error> {
        Ok(Self { path, file: directory(path).is_none().then(|| TextFile::read(path)).transpose()? })
    }

    /// The file, unless its format has ids.
    fn plain(&self) -> Option<&TextFile> {
        let has_ids = |file| is_json(self.path, file) || has_extension(self.path, &["stm", "ctm", "trn"]);
        self.file.as_ref().filter(|file| !has_ids(file))
    }

    fn first_words(&self) -> Vec<&str> {
        self.plain().into_iter().flat_map(TextFile::lines).map(first_word).collect()
    }

    fn surely_has_ids(&self) -> bool {
        let words = self.first_words();
        self.plain().is_none()
            || most(&words, is_no_word) && HashSet::<_>::from_iter(&words).len() == words.len()
    }

    fn guess_ids(&self, hypotheses: &[Input]) -> Result<bool, Error> {
        if self.file.as_ref().is_some_and(|file| file.lines().next().is_none()) {
            return Err(Error::unsuitable(self.path, "it is empty; write a reference on each line"));
        }
        if self.surely_has_ids() || is_kaldi_text(self.path) {
            return Ok(true);
        }
        let words = self.first_words();
        let distinct: HashSet<_> = words.iter().copied().collect();
        let could_be_ids = distinct.len() == words.len();
        let keyed = hypotheses.iter().find(|input| input.surely_has_ids());
        let starts_alike = |input: &Input| most(&input.first_words(), |word| distinct.contains(word));
        match keyed {
            Some(_) if could_be_ids => Ok(true),
            Some(input) => {
                let problem =
                    format!("it has ids and {} has none; give both or neither", self.path.display());
                Err(Error::unsuitable(input.path, problem))
            }
            // A table may have an id twice by mistake.
            None if most(&words, is_no_word) || could_be_ids && hypotheses.iter().any(starts_alike) => {
                let problem = format!("`{}` could be an id or a word; pass --ids yes or --ids no", words[0]);
                Err(Error::unsuitable(self.path, problem))
            }
            None => Ok(false),
        }
    }

    fn by_id(&self, side: Side) -> Result<Vec<Transcript>, Error> {
        match &self.file {
            Some(file) => from_file(file, self.path, side, Talkers::Together),
            None => from_directory(directory(self.path).unwrap_or(self.path), side, Talkers::Together),
        }
    }

    fn by_line(&self) -> Result<Vec<Transcript>, Error> {
        let file =
            self.plain().ok_or_else(|| Error::unsuitable(self.path, "it has ids; leave out --ids no"))?;
        let lines = file.all_lines().zip(1..);
        Ok(lines
            .map(|(line, number): (_, usize)| Transcript::new(number.to_string(), line.text, None))
            .collect())
    }
}

/// A hyphen proves nothing: sentences start with `Est-ce`, and lines of dialogue with `-`.
fn is_no_word(word: &str) -> bool {
    is_like_an_id(word) && word.contains(|c: char| c == '_' || c.is_ascii_digit())
}

fn most(words: &[&str], holds: impl Fn(&str) -> bool) -> bool {
    2 * words.iter().filter(|word| holds(word)).count() > words.len()
}
