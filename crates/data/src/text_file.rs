//! What every line-based format shares: decoding, numbered lines, unique ids, times and relative paths.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;
use serde::de::DeserializeOwned;

use crate::{Error, Span};

/// A decoded file that remembers its path for error messages.
pub struct TextFile {
    path: PathBuf,
    text: String,
}

impl TextFile {
    /// Reads UTF-8, or UTF-16 with a byte order mark.
    pub fn read(path: &Path) -> Result<Self, Error> {
        Self::decode(path, &fs::read(path).map_err(Error::unreadable(path))?)
    }

    /// Like [`read`](Self::read), but unzips a file whose name ends in `.gz`.
    pub fn read_gzipped(path: &Path) -> Result<Self, Error> {
        Self::decode(path, &unzip(path, u64::MAX).map_err(Error::unreadable(path))?)
    }

    fn decode(path: &Path, bytes: &[u8]) -> Result<Self, Error> {
        let (text, _, had_errors) = encoding_rs::UTF_8.decode(bytes);
        let file = Self { path: path.into(), text: text.into_owned() };
        let is_garbled = |c| c == '\0' || (had_errors && c == char::REPLACEMENT_CHARACTER);
        if let Some(line) = file.lines().find(|line| line.text.contains(is_garbled)) {
            return Err(line.error("this is not UTF-8 text; if it is a text file, save it as UTF-8"));
        }
        Ok(file)
    }

    /// The lines that hold anything, trimmed.
    pub fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        self.all_lines().filter(|line| !line.text.is_empty())
    }

    /// The blank ones too.
    pub fn all_lines(&self) -> impl Iterator<Item = Line<'_>> {
        (self.text.lines().flat_map(|line| line.split('\r')).zip(1..)).map(move |(untrimmed, number)| Line {
            untrimmed,
            text: untrimmed.trim_matches(is_padding),
            ..self.line(number)
        })
    }

    /// The place of a line, without its text.
    pub fn line(&self, number: usize) -> Line<'_> {
        Line { path: &self.path, number, text: "", untrimmed: "" }
    }

    /// The rest of the file from the start of `line`.
    pub fn text_from(&self, line: Line) -> &str {
        (1..line.number).fold(&self.text, |rest, _| {
            let end = rest.find(['\n', '\r']).map_or("", |at| &rest[at..]);
            end.strip_prefix("\r\n").or(end.get(1..)).unwrap_or_default()
        })
    }
}

/// The text of a file in UTF-8, or in UTF-16 with a byte order mark. One whose name ends in `.gz` is unzipped.
pub fn read_text(path: &Path) -> Result<String, Error> {
    TextFile::read_gzipped(path).map(|file| file.text)
}

/// Joining files with `cat` leaves byte order marks at the start of later lines.
pub fn is_padding(character: char) -> bool {
    character.is_whitespace() || character == '\u{feff}'
}

/// The start of a file, unzipped, to tell its format by. Empty if it cannot be read.
pub fn head(path: &Path) -> String {
    encoding_rs::UTF_8.decode(&unzip(path, 4096).unwrap_or_default()).0.into_owned()
}

fn unzip(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let reader: Box<dyn Read> =
        if has_extension(path, &["gz"]) { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
    let mut bytes = Vec::new();
    reader.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// A line and its place.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    path: &'a Path,
    number: usize,
    pub text: &'a str,
    /// For formats in which a tab at either end stands for an empty field.
    pub untrimmed: &'a str,
}

impl Line<'_> {
    pub fn error(&self, problem: impl Into<String>) -> Error {
        Error::Malformed { path: self.path.into(), line: self.number, problem: problem.into() }
    }

    /// The place that is reached by reading `text` from the start of this line.
    pub fn after(self, text: &str) -> Self {
        let breaks = text.matches(['\n', '\r']).count() - text.matches("\r\n").count();
        Self { number: self.number + breaks, text: "", untrimmed: "", ..self }
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Error> {
        serde_json::from_str(self.text).map_err(|error| {
            // Each line is parsed alone, so the parser's own line number would mislead.
            let cause = error.to_string().replace(" at line 1 column ", " at column ");
            self.error(format!("{cause}; write one JSON object per line"))
        })
    }

    /// Parses the field `name` of this line as a time.
    pub fn seconds(&self, name: &str, value: &str) -> Result<f64, Error> {
        value.parse().ok().filter(|seconds: &f64| seconds.is_finite() && *seconds >= 0.0).ok_or_else(|| {
            self.error(format!("the {name} is `{value}`; write seconds, zero or more, such as 12.5"))
        })
    }

    pub fn span(&self, start: f64, end: Option<f64>) -> Result<Span, Error> {
        match end {
            Some(end) if end < start => Err(self.error(format!(
                "the end, {end}, is before the start, {start}; write a time in the recording, not a length"
            ))),
            _ => Ok(Span { start, end }),
        }
    }

    pub fn channel(&self, value: &str) -> Result<usize, Error> {
        value.parse().map_err(|_| self.error(format!("the channel is `{value}`; number channels from 0")))
    }
}

/// Each id that an earlier line already has, with an error that names both lines.
pub fn repeats<'a>(
    ids: impl IntoIterator<Item = (&'a str, Line<'a>)>,
) -> impl Iterator<Item = (&'a str, Error)> {
    let mut first_lines = HashMap::new();
    ids.into_iter().filter_map(move |(id, line)| {
        let first = *first_lines.entry(id).or_insert(line.number);
        let problem = || format!("the id `{id}` is also on line {first}; rename or remove one");
        (first != line.number).then(|| (id, line.error(problem())))
    })
}

/// Fails at the first id that an earlier line already has.
pub fn check_unique<'a>(ids: impl IntoIterator<Item = (&'a str, Line<'a>)>) -> Result<(), Error> {
    repeats(ids).next().map_or(Ok(()), |(_, error)| Err(error))
}

/// The folder that holds `file`.
pub fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Whether a path that a file in `folder` names leads somewhere from the working directory alone.
pub fn needs_working_directory(folder: &Path, written: &Path) -> bool {
    written.is_relative() && !folder.join(written).exists() && written.exists()
}

/// Looks a path up from `folder`, then from the working directory.
pub fn locate(folder: &Path, written: &Path) -> PathBuf {
    if needs_working_directory(folder, written) { written.into() } else { folder.join(written) }
}

/// Whether `path` ends in one of `extensions`, in any letter case.
pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| extensions.iter().any(|known| found.eq_ignore_ascii_case(known)))
}
