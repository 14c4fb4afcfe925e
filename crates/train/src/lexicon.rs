//! The `--lexicon` of a job.

use std::path::Path;

use otolith_text::pronunciation::Lexicon;

use crate::{Error, Event};

/// The most missing words that a message lists.
const LISTED: usize = 20;

pub(crate) fn read(path: &Path) -> Result<Lexicon, Error> {
    Lexicon::parse(&otolith_data::read_text(path)?).map_err(|error| Error::unusable(path, error))
}

/// Lists the words that a lexicon lacks, with their rate and what becomes of them. One that lacks most is refused.
pub(crate) fn report_missing<'a>(
    lexicon: &Lexicon,
    path: &Path,
    words: impl IntoIterator<Item = &'a str>,
    fate: &str,
    on_event: &dyn Fn(Event),
) -> Result<(), Error> {
    let missing = lexicon.missing(words);
    let listed: Vec<_> =
        missing.words.iter().take(LISTED).map(|(word, count)| format!("{word} ({count})")).collect();
    let problem = format!(
        "it lacks {} words, which are {:.1}% of the transcripts: {}{}",
        missing.words.len(),
        100.0 * missing.rate(),
        listed.join(", "),
        if missing.words.len() > LISTED { ", ..." } else { "" },
    );
    if missing.rate() > 0.5 {
        return Err(Error::unusable(path, format!("{problem}; give a lexicon of their language, or none")));
    }
    if !listed.is_empty() {
        on_event(Event::Warning(format!("{}: {problem}; {fate}", path.display())));
    }
    Ok(())
}
