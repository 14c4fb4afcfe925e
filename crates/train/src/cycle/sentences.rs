//! The text that has no audio, in pieces that a voice can say at once.

use std::path::Path;

use otolith_text::normalize::Normalizer;
use unicode_normalization::UnicodeNormalization;

use crate::finetune::remove_notes;
use crate::task::fingerprint;
use crate::{Error, Event};

/// About twelve seconds of speech, which any recogniser hears whole.
const LONGEST: usize = 180;
/// A piece ends at the first of these kinds of mark that it has, or else at a space.
const BREAKS: [&str; 2] = [".!?…。！？।", ",;:—，、；："];

/// Reads text as a language model does, and cuts it for a voice that can say so many characters.
pub(super) fn read(path: &Path, longest: usize) -> Result<Vec<String>, Error> {
    let lines = otolith_data::read_sentences(path)?.into_iter();
    let lines = lines.map(|line| Normalizer::None.apply(&to_be_said(&line)));
    let all: Vec<_> = lines.flat_map(|line| pieces(&line, longest.min(LONGEST))).collect();
    if all.is_empty() {
        return Err(Error::unusable(path, "it has no words; write a sentence on each line"));
    }
    Ok(all)
}

/// A voice would read out `[noise]`. What it reads from round brackets is no longer in doubt, as in a transcript.
fn to_be_said(line: &str) -> String {
    let line: String = line.replace('(', " ").replace(')', "").nfc().collect();
    remove_notes(&line).unwrap_or(line)
}

/// Those of a line that have words. One that is longer has no place to be cut.
fn pieces(line: &str, longest: usize) -> Vec<String> {
    let (mut pieces, mut rest) = (Vec::new(), line);
    while let Some((limit, _)) = rest.char_indices().nth(longest) {
        let places = || rest[..limit].char_indices().map(|(at, own)| (at + own.len_utf8(), own)).rev();
        // The point of `3.5` ends nothing.
        let is_end = |end: usize, mark: char| !mark.is_ascii() || rest[end..].starts_with(' ');
        let after = |marks: &&str| places().find(|(end, own)| marks.contains(*own) && is_end(*end, *own));
        let end = BREAKS.iter().find_map(after).or_else(|| places().find(|(_, own)| *own == ' '));
        let Some(end) = end.map(|(end, _)| end).or_else(|| rest.find(' ')) else { break };
        pieces.push(&rest[..end]);
        rest = rest[end..].trim_start();
    }
    pieces.push(rest);
    pieces
        .into_iter()
        .filter(|own| own.contains(char::is_alphanumeric))
        .map(|own| own.trim().into())
        .collect()
}

pub(super) fn digest(sentences: &[String]) -> String {
    fingerprint(sentences.iter().flat_map(|sentence| sentence.bytes().chain([b'\n'])))
}

/// Keeps what can be used. It names the first of the rest, and refuses a text that is mostly such.
pub(super) fn sift<T>(
    all: Vec<Result<T, String>>,
    path: &Path,
    on_event: &dyn Fn(Event),
) -> Result<Vec<T>, Error> {
    let mut problems = all.iter().filter_map(|own| own.as_ref().err());
    if let Some(first) = problems.next() {
        let count = 1 + problems.count();
        let problem = format!("{count} of {} sentences cannot be used; the first: {first}", all.len());
        if 2 * count > all.len() {
            return Err(Error::unusable(path, format!("{problem}; write them in the models' own letters")));
        }
        on_event(Event::Warning(format!("{}: {problem}", path.display())));
    }
    Ok(all.into_iter().flatten().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_line_is_cut_at_its_best_breaks_and_loses_no_word() {
        for (line, expected) in [
            ("short. line", "short. line"),
            ("It is. Or, it is not 3.5 at all", "It is.|Or,|it is not|3.5 at all"),
            ("incomprehensibilities * * * * * * * * go", "incomprehensibilities|* * go"),
            ("今天天气很好，我们去公园散步吧。", "今天天气很好，|我们去公园散步吧。"),
        ] {
            assert_eq!(pieces(line, 12).join("|"), expected);
        }
    }
}
