//! Scores translations: BLEU and chrF.

use std::path::Path;

use otolith_data::Transcript;
use otolith_text::normalize::Normalizer;
use otolith_text::score::Interval;
use otolith_text::score::translation::{Counts, Metric, Options, Score, Tokenizer};

use super::languages::{Languages, Rows};
use super::{Args, Report, System, borrowed, json, text, warn_about_unpaired};
use crate::console::UsageError;

/// One system's results.
pub struct Translated<'a> {
    pub score: Score<'a>,
    /// Of each of [`Metric::ALL`].
    pub intervals: [Option<Interval>; 2],
    /// By the language that was spoken.
    pub rows: Rows<'a, Counts>,
}

/// Both metrics are reported, and `metric` is the one that systems are compared by.
pub fn run(args: &Args, metric: Metric) -> anyhow::Result<()> {
    let (references, hypotheses) = load(args)?;
    let texts = references.iter().map(|reference| reference.text.as_str());
    let options = Options {
        tokenizer: args.tokenize.unwrap_or_else(|| Tokenizer::suiting(args.translation.as_deref(), texts)),
        lowercase: args.lowercase,
        normalizer: args.counting.normalize.unwrap_or(Normalizer::None),
    };

    let (languages, references) = (Languages::of(&references, false), borrowed(&references));
    let systems = args.hypotheses().zip(&hypotheses).map(|(path, hypotheses)| {
        let score = Score::new(&references, &borrowed(hypotheses), options);
        let score = score.map_err(|error| args.cannot_score(path, error.into()))?;
        warn_about_unpaired(path, "empty", &score.missing, &score.unknown);
        let intervals = score.confidence_intervals(args.seed).map_or([None; 2], |both| both.map(Some));
        let rows = languages.rows(score.sentences.iter().map(|(id, counts)| (*id, None, counts)));
        Ok(System {
            path,
            interval: intervals[metric as usize],
            score: Translated { score, intervals, rows },
        })
    });
    let report = Report::new(systems, |first, second| first.score.compare(&second.score, metric, args.seed))?;

    if args.json {
        super::print(|out| writeln!(out, "{}", json::translations(&report, options, metric)))
    } else {
        super::print(|out| text::translations(out, &report, options, metric))
    }
}

fn load(args: &Args) -> anyhow::Result<(Vec<Transcript>, Vec<Vec<Transcript>>)> {
    let (reference, paths): (&Path, Vec<_>) = (&args.reference, args.hypotheses().collect());
    let name = reference.display();
    if let Some(code) = &args.translation {
        if reference.is_file() && !otolith_data::is_data(reference) {
            let problem =
                format!("--translation chooses among the texts of a data set, and {name} is one text");
            return Err(UsageError(format!("{problem}; pass --metric bleu instead")).into());
        }
        let references = otolith_data::load_translations(reference, code)?;
        return Ok((
            references,
            paths.into_iter().map(otolith_data::load_hypotheses).collect::<Result<_, _>>()?,
        ));
    }
    if reference.is_dir()
        && let Some(code) = otolith_data::translated_languages(reference)?.first()
    {
        let problem = format!("{name} has transcripts and translations");
        return Err(
            UsageError(format!("{problem}; choose as in --translation {code}, or name its `text`")).into()
        );
    }
    Ok(otolith_data::load_parallel(reference, &paths, args.ids)?)
}
