//! Text for language models.

use std::collections::HashSet;
use std::path::Path;

use otolith_text::language::{has_tokens, without_tokens};

use crate::talker_tables::is_talker_table;
use crate::text_file::{Line, TextFile, folder_of, has_extension};
use crate::{Error, is_data, kaldi, load_references};

/// Fewer lines than this can all start with a different code by chance.
const LEAST_LINES_OF_A_TABLE: usize = 3;

/// The lines of a text, gzipped if its name ends in `.gz`, or the transcripts of a data set.
/// `-` is standard input. Language tokens and empty sentences are left out.
///
/// # Errors
///
/// If the file cannot be read, has no sentences, or has ids that would be taken for words.
pub fn read_sentences(path: &Path) -> Result<Vec<String>, Error> {
    let mut sentences = if path == Path::new("-") {
        read_lines(Path::new("/dev/stdin"))?
    } else if has_extension(path, &["scp"]) {
        read_transcripts(folder_of(path))?
    } else if path.is_dir() || is_data(path) || is_kaldi_text(path) || is_trn(path) {
        read_transcripts(path)?
    } else {
        read_lines(path)?
    };
    for sentence in sentences.iter_mut().filter(|sentence| has_tokens(sentence)) {
        *sentence = without_tokens(sentence).into();
    }
    sentences.retain(|sentence| !sentence.trim().is_empty());
    if sentences.is_empty() {
        return Err(Error::unsuitable(path, "there are no sentences; write one on each line"));
    }
    Ok(sentences)
}

/// `text`, `text.de` or `text_spk1`, in a data directory. `text.txt` is taken for the user's own file.
pub fn is_kaldi_text(path: &Path) -> bool {
    let stem = path.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default();
    (stem == "text" || is_talker_table(stem))
        && !has_extension(path, &["txt", "gz"])
        && [kaldi::WAV_SCP, "utt2spk"].iter().any(|table| path.with_file_name(table).is_file())
}

fn is_trn(path: &Path) -> bool {
    has_extension(path, &["trn", "transcription"])
}

fn read_transcripts(path: &Path) -> Result<Vec<String>, Error> {
    Ok(load_references(path)?.into_iter().map(|transcript| transcript.text).collect())
}

fn read_lines(path: &Path) -> Result<Vec<String>, Error> {
    let file = TextFile::read_gzipped(path)?;
    let Some(first) = file.lines().next() else { return Ok(Vec::new()) };
    if first.text.starts_with("{\"") {
        return Err(first.error("this is JSON; give a manifest as a file whose name ends in .jsonl"));
    }
    if starts_with_ids(&file) {
        return Err(first.error(format!(
            "each line starts with an id, such as `{}`; name the data directory, or remove the ids with \
             `cut -d' ' -f2-`. If they are words, put <s> before the first",
            first_word(first)
        )));
    }
    Ok(file.lines().map(|line| line.text.into()).collect())
}

fn starts_with_ids(file: &TextFile) -> bool {
    let mut seen = HashSet::new();
    file.lines().map(first_word).all(|word| is_like_an_id(word) && seen.insert(word))
        && seen.len() >= LEAST_LINES_OF_A_TABLE
}

/// `utt7`, `84-121-0003`, `ann_a` or `0007`, but not a plain number, as starts an address.
pub fn is_like_an_id(word: &str) -> bool {
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    (0 < digits && digits < word.len()) || word.starts_with('0') || word.contains(['_', '-'])
}

pub fn first_word(line: Line<'_>) -> &str {
    line.text.split_whitespace().next().unwrap_or_default()
}
