//! The report for scripts.

use otolith_text::score::diarization::{self, Times};
use otolith_text::score::{Counts, Interval, Score, Utterance};
use serde_json::{Value, json};

use super::{Args, Metric, Report, System};

pub fn words(report: &Report<Score>, args: &Args, metric: Metric) -> Value {
    let mut object = systems(report, metric, |score| {
        let mut object = counts(score.counts());
        object["utterances"] = score.recordings().count().into();
        object["missing"] = json!(score.missing);
        object["unknown"] = json!(score.unknown);
        object["speakers"] =
            score.speakers().into_iter().map(|(name, errors)| (name, counts(errors))).collect();
        if args.alignments {
            object["alignments"] =
                score.utterances.iter().map(|utterance| alignment(utterance, metric)).collect();
        }
        object
    });
    let options = args.counting.options();
    object["unit"] = options.unit.name().into();
    object["normalize"] = options.normalizer.name().into();
    object
}

pub fn turns(report: &Report<diarization::Score>, args: &Args) -> Value {
    let mut object = systems(report, Metric::Der, |score| {
        let mut object = times(score.times());
        object["missing"] = json!(score.missing);
        object["unknown"] = json!(score.unknown);
        object["recordings"] = score.recordings.iter().map(|&(id, errors)| (id, times(errors))).collect();
        object
    });
    object["collar"] = args.collar.unwrap_or_default().as_secs_f64().into();
    object["skip_overlap"] = args.skip_overlap.into();
    object["uem"] = args.uem.as_ref().map(|path| path.to_string_lossy()).into();
    object
}

fn systems<S>(report: &Report<S>, metric: Metric, describe: impl Fn(&S) -> Value) -> Value {
    let system = |system: &System<S>| {
        let mut object = describe(&system.score);
        object["confidence_interval"] = interval(system.interval);
        object
    };
    let mut object = system(&report.system);
    object["metric"] = metric.name().into();
    if let Some((rival, comparison)) = &report.rival {
        object["comparison"] = json!({
            "system": system(rival),
            "difference": comparison.difference,
            "confidence_interval": interval(comparison.confidence_interval),
            "p_value": comparison.p_value,
        });
    }
    object
}

fn alignment(utterance: &Utterance, metric: Metric) -> Value {
    let mut object = counts(utterance.counts());
    object["id"] = utterance.id.into();
    if metric == Metric::CpWer {
        object["talkers"] = json!([utterance.speaker, utterance.heard_as]);
    }
    object["pairs"] = utterance.pairs().map(|(said, heard)| json!([said, heard])).collect();
    object
}

fn times(times: Times) -> Value {
    json!({
        "error_rate": times.error_rate(),
        "missed": times.missed.as_secs_f64(),
        "false_alarm": times.false_alarm.as_secs_f64(),
        "confusion": times.confusion.as_secs_f64(),
        "reference_length": times.reference_length.as_secs_f64(),
    })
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
