//! Scores who spoke when: DER.

use std::collections::BTreeMap;

use otolith_text::score::diarization::{Options, Recording, Score, Turn};

use super::{Args, Report, System, json, text, warn_about_unpaired};

pub fn run(args: &Args) -> anyhow::Result<()> {
    let references = otolith_data::load_turns(&args.reference)?;
    let hypotheses = args.hypotheses().map(otolith_data::load_turns).collect::<Result<Vec<_>, _>>()?;
    let options = Options {
        collar: args.collar.unwrap_or_default(),
        skip_overlap: args.skip_overlap,
        regions: args.uem.as_deref().map(otolith_data::load_regions).transpose()?,
    };

    let references = borrowed(&references);
    let systems = args.hypotheses().zip(&hypotheses).map(|(path, hypotheses)| {
        let score = Score::new(&references, &borrowed(hypotheses), &options);
        let score = score.map_err(|error| args.cannot_score(path, error.into()))?;
        warn_about_unpaired(path, "missed", &score.missing, &score.unknown);
        Ok(System { path, interval: score.confidence_interval(args.seed), score })
    });
    let report = Report::new(systems, |first, second| first.compare(second, args.seed))?;

    if args.json {
        super::print(|out| writeln!(out, "{}", json::turns(&report, args)))
    } else {
        super::print(|out| text::turns(out, &report, args))
    }
}

fn borrowed(recordings: &BTreeMap<String, Vec<otolith_data::Turn>>) -> Vec<Recording<'_>> {
    let recordings = recordings.iter().map(|(id, turns)| Recording {
        id,
        turns: turns.iter().map(|turn| Turn { speaker: &turn.speaker, time: turn.time.clone() }).collect(),
    });
    recordings.collect()
}
