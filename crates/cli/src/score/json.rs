//! The report for scripts.

use otolith_text::score::{Counts, Interval, Utterance};
use serde_json::{Value, json};

use super::{Report, System};

pub fn report(report: &Report) -> Value {
    let mut object = system(&report.system, report.show_alignments);
    object["unit"] = report.options.unit.name().into();
    object["normalize"] = report.options.normalizer.name().into();
    if let Some((rival, comparison)) = &report.rival {
        object["comparison"] = json!({
            "system": system(rival, report.show_alignments),
            "difference": comparison.difference,
            "confidence_interval": interval(comparison.confidence_interval),
            "p_value": comparison.p_value,
        });
    }
    object
}

fn system(system: &System, show_alignments: bool) -> Value {
    let score = &system.score;
    let mut object = counts(score.counts());
    object["confidence_interval"] = interval(system.interval);
    object["utterances"] = score.utterances.len().into();
    object["missing"] = json!(score.missing);
    object["unknown"] = json!(score.unknown);
    object["speakers"] = score.speakers().into_iter().map(|(name, errors)| (name, counts(errors))).collect();
    if show_alignments {
        object["alignments"] = score.utterances.iter().map(alignment).collect();
    }
    object
}

fn alignment(utterance: &Utterance) -> Value {
    let mut object = counts(utterance.counts());
    object["id"] = utterance.id.into();
    object["pairs"] = utterance.pairs().map(|(said, heard)| json!([said, heard])).collect();
    object
}

fn counts(counts: Counts) -> Value {
    json!({
        "error_rate": counts.error_rate(),
        "substitutions": counts.substitutions,
        "deletions": counts.deletions,
        "insertions": counts.insertions,
        "reference_length": counts.reference_length,
    })
}

fn interval(interval: Option<Interval>) -> Value {
    json!(interval.map(|Interval { low, high }| [low, high]))
}
