//! Where the words come from.

use std::io::{self, IsTerminal};
use std::path::Path;

use anyhow::{Context, Error, Result, anyhow, bail};

use crate::console::{self, UsageError};

const STDIN: &str = "/dev/stdin";

pub enum Text<'a> {
    Words(&'a str),
    File(&'a Path),
}

impl<'a> Text<'a> {
    /// An argument that could be either words or a file is refused, unless it ends in `.txt`.
    pub fn find(argument: Option<&'a str>, file: Option<&'a Path>) -> Result<Self> {
        let words = match (argument, file) {
            (_, Some(file)) if file != Path::new("-") => return Ok(Self::File(file)),
            (Some(words), _) if words != "-" => words,
            _ => return Ok(Self::File(Path::new(STDIN))),
        };
        let path = Path::new(words);
        let extension = path.extension().filter(|extension| !extension.is_empty());
        let is_txt = extension.is_some_and(|extension| extension.eq_ignore_ascii_case("txt"));
        if is_txt && (path.exists() || !words.contains(char::is_whitespace)) {
            return Ok(Self::File(path));
        }
        if (extension.is_some() || words.contains(std::path::is_separator)) && path.exists() {
            bail!(UsageError(format!(
                "{words} is a file or folder; speak its text with --file, its transcripts with --data, or its name \
                 through standard input"
            )));
        }
        Ok(Self::Words(words))
    }

    pub fn path(&self) -> Option<&Path> {
        if let Self::File(path) = self { Some(path) } else { None }
    }

    pub fn is_stdin(&self) -> bool {
        self.path() == Some(Path::new(STDIN))
    }

    pub fn read(&self) -> Result<String> {
        match self {
            // Opening it by name would fail on a socket, and on Windows.
            _ if self.is_stdin() => {
                if io::stdin().is_terminal() {
                    console::note("Type the text, then press Ctrl-D");
                }
                io::read_to_string(io::stdin())
                    .context("cannot read standard input, which must be UTF-8 text")
            }
            Self::Words(words) => Ok((*words).into()),
            Self::File(path) => Ok(otolith_data::read_text(path)?),
        }
    }

    pub fn nothing_to_say(&self) -> Error {
        match self {
            Self::Words(words) => {
                UsageError(format!("{words:?} has nothing to pronounce; give some words")).into()
            }
            _ if self.is_stdin() => anyhow!("standard input has nothing to pronounce; give some words"),
            Self::File(path) => anyhow!("{} has nothing to pronounce; give some words", path.display()),
        }
    }
}
