//! Scores what was said: WER and cpWER.

use otolith_text::is_unspaced;
use otolith_text::normalize::Normalizer;
use otolith_text::score::{Error, Score, Transcript, Unit};

use super::languages::{Breakdown, Languages};
use super::{Args, Metric, Report, System, borrowed, json, text, warn_about_unpaired};
use crate::console;

/// One system's results.
pub struct Recognized<'a> {
    pub score: Score<'a>,
    pub languages: Breakdown<'a>,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let references = match args.metric {
        Some(Metric::Wer) => otolith_data::load_references(&args.reference)?,
        _ => otolith_data::load_reference_talkers(&args.reference)?,
    };
    let by_talker = args.metric == Some(Metric::CpWer) || otolith_data::has_talkers(&references);
    let metric = if by_talker { Metric::CpWer } else { Metric::Wer };
    let load = |path| match metric {
        Metric::CpWer => otolith_data::load_hypothesis_talkers(path, &references),
        _ => otolith_data::load_hypotheses(path),
    };
    let hypotheses = args.hypotheses().map(load).collect::<Result<Vec<_>, _>>()?;

    let said = Languages::of(&references, by_talker);
    let heard: Vec<_> = hypotheses.iter().map(|turns| Languages::of(turns, by_talker)).collect();
    let (references, options) = (borrowed(&references), args.counting.options());
    let evaluate = if by_talker { Score::of_talkers } else { Score::new };
    let systems = args.hypotheses().zip(&hypotheses).zip(&heard).map(|((path, hypotheses), heard)| {
        let score = evaluate(&references, &borrowed(hypotheses), options);
        let score = score.map_err(|error| args.cannot_score(path, with_advice(error, &references)))?;
        warn_about_unpaired(path, "deleted", &score.missing, &score.unknown);
        let (interval, languages) =
            (score.confidence_interval(args.seed), Breakdown::new(&score, &said, heard));
        Ok(System { path, interval, score: Recognized { score, languages } })
    });
    let report = Report::new(systems, |first, second| first.score.compare(&second.score, args.seed))?;
    if options.unit == Unit::Word
        && references.iter().any(|said| has_unparted_words(said.text, options.normalizer))
    {
        console::note(format_args!(
            "warning: {} has text without spaces, where a whole phrase counts as one word; use --unit char",
            args.reference.display()
        ));
    }

    if args.json {
        super::print(|out| writeln!(out, "{}", json::words(&report, args, metric)))
    } else {
        super::print(|out| text::words(out, &report, args, metric))
    }
}

/// A line for each talker has lost the order of the words, which WER needs.
fn with_advice(error: Error, references: &[Transcript]) -> anyhow::Error {
    if let Error::NoSharedId { hypothesis, .. } = &error
        && let Some((id, _talker)) = hypothesis.rsplit_once('-')
        && references.iter().any(|reference| reference.id == id)
    {
        return anyhow::anyhow!(
            "{hypothesis:?} looks like one talker of {id:?}, but the references have no talkers; give the \
             hypotheses as JSON for WER, or use --metric cpwer"
        );
    }
    error.into()
}

/// Thai and its like, which only a dictionary could part; or Chinese that the normaliser leaves whole.
fn has_unparted_words(text: &str, normalizer: Normalizer) -> bool {
    let is_unparted = |word: &str| word.matches(is_unspaced).count() > 1;
    text.contains(is_unspaced) && normalizer.apply(text).split(' ').any(is_unparted)
}
