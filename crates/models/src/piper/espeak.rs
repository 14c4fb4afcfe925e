//! Asks the `espeak-ng` program for phonemes. It stays open, and gets text only on its standard input.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use itertools::Itertools;

use super::clauses;
use crate::folder::Error;

const PROGRAM: &str = "espeak-ng";
const INSTALL: &str = "install it with `sudo apt install espeak-ng` (Debian, Ubuntu), `sudo dnf install \
                       espeak-ng` (Fedora), `brew install espeak-ng` (macOS) or from \
                       https://github.com/espeak-ng/espeak-ng/releases (Windows), and put it on PATH";

pub(super) struct Espeak {
    child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    language: String,
    /// A line gets any number of lines in answer, so this follows each clause: phonemes that no text yields.
    separator: String,
    /// The answer to the separator, once it is known.
    echo: Option<String>,
}

impl Espeak {
    /// Does not wait for the program to be ready. `language` must not look like an option or a path.
    pub fn start(language: &str) -> Result<Self, Error> {
        let mut command = Command::new(PROGRAM);
        command.args(["-q", "--ipa", "--sep=_", "-b", "1", "-v", language]);
        let started = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
        let mut child = started.map_err(|cause| {
            Error::Speech(format!("Piper's voices need {PROGRAM}, which cannot be run: {cause}; {INSTALL}"))
        })?;
        let consonants: String = (0..24).filter_map(|_| fastrand::choice(['p', 'k', 'f', 's'])).collect();
        Ok(Self {
            input: child.stdin.take().expect("it is piped"),
            output: BufReader::new(child.stdout.take().expect("it is piped")),
            child,
            language: language.into(),
            separator: format!("[[{consonants}]]\n"),
            echo: None,
        })
    }

    /// A sentence in IPA, with the punctuation that ends its clauses.
    pub fn phonemes(&mut self, sentence: &str) -> Result<String, Error> {
        self.ask(sentence).map_err(|cause| {
            let language = &self.language;
            Error::Speech(format!(
                "{PROGRAM} gave no phonemes for {sentence:?} ({cause}); check that `{PROGRAM} --voices` \
                 lists {language}, or install a newer one"
            ))
        })
    }

    fn ask(&mut self, sentence: &str) -> io::Result<String> {
        if self.echo.is_none() {
            self.input.write_all(self.separator.as_bytes())?;
            self.echo = Some(self.line()?);
        }
        let is_english = self.language.starts_with("en");
        let clauses = clauses::split(sentence, is_english);
        let request: String =
            clauses.iter().flat_map(|clause| [&clause.text, "\n", &self.separator]).collect();
        self.input.write_all(request.as_bytes())?;

        let mut words: Vec<String> = Vec::new();
        for clause in clauses {
            while let line = self.line()?
                && Some(&line) != self.echo.as_ref()
            {
                let line = join_phonemes(&without_flags(&line), is_english);
                words.extend(line.split_whitespace().map(String::from));
            }
            if let Some(last) =
                words.last_mut().filter(|word| !word.ends_with(['.', ',', ';', ':', '?', '!']))
            {
                last.extend(clause.mark);
            }
        }
        Ok(words.join(" "))
    }

    fn line(&mut self) -> io::Result<String> {
        let mut line = Vec::new();
        match self.output.read_until(b'\n', &mut line)? {
            0 => Err(io::Error::other("it stopped")),
            _ => Ok(String::from_utf8_lossy(&line).trim().into()),
        }
    }
}

impl Drop for Espeak {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}

/// English voices learnt the glide between an i and a vowel as ʲ. espeak-ng before 1.52 writes it as one empty
/// phoneme, where a pause is two.
fn join_phonemes(line: &str, is_english: bool) -> String {
    let phonemes: Vec<_> = line.split('_').collect();
    let mut joined = String::new();
    for (index, phoneme) in phonemes.iter().enumerate() {
        joined.push_str(phoneme);
        let has_one_empty = match phonemes[index + 1..] {
            ["", next, ..] => !next.is_empty() && !next.starts_with(' '),
            [next, ..] => next.starts_with(' ') && next.len() > 1,
            [] => false,
        };
        if is_english && has_one_empty && phoneme.trim_end_matches('ː').ends_with(['i', 'ɪ']) {
            joined.push('ʲ');
        }
    }
    joined
}

/// Flags such as `(en)` surround the words of another language.
fn without_flags(line: &str) -> String {
    line.split(['(', ')']).step_by(2).join("")
}
