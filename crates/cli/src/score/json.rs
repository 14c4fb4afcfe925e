//! The report for scripts.

use otolith_text::score::diarization::{self, Times};
use otolith_text::score::translation::{self, Metric as Overlap};
use otolith_text::score::{Counts, Interval, Utterance};
use serde_json::{Value, json};

use super::languages::{Breakdown, Group, average};
use super::translation::Translated;
use super::words::Recognized;
use super::{Args, Metric, Report, System};

pub fn words(report: &Report<Recognized>, args: &Args, metric: Metric) -> Value {
    let mut object = systems(report, metric, |Recognized { score, languages }| {
        let mut object = counts(score.counts());
        object["utterances"] = score.recordings().count().into();
        object["missing"] = json!(score.missing);
        object["unknown"] = json!(score.unknown);
        object["speakers"] =
            score.speakers().into_iter().map(|(name, errors)| (name, counts(errors))).collect();
        add_languages(&mut object, languages);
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

fn add_languages(object: &mut Value, Breakdown { rows, tracking, .. }: &Breakdown) {
    object["languages"] = rows.iter().map(|(group, errors)| (group.name(), counts(*errors))).collect();
    object["language_average"] = average(rows, |errors| errors.error_rate()).into();
    let tracking = tracking.as_ref();
    let confusion = tracking.map(|tracking| {
        let rows = tracking.confusion.iter().map(|(&said, named)| {
            let cells = named.iter().map(|(code, &count)| (code.unwrap_or(Group::Unknown.name()), count));
            (said, cells.collect::<Value>())
        });
        rows.collect::<Value>()
    });
    object["language_confusion"] = confusion.into();
    object["language_accuracy"] = tracking.and_then(|tracking| tracking.accuracy()).into();
    let switching = tracking.filter(|tracking| tracking.switching > 0);
    object["language_errors"] = switching.map(|tracking| counts(tracking.sequences)).into();
}

pub fn translations(report: &Report<Translated>, options: translation::Options, metric: Overlap) -> Value {
    let mut object = systems(report, Metric::Translation(metric), |Translated { score, intervals, rows }| {
        let mut object = overlap(&score.counts());
        object["utterances"] = score.sentences.len().into();
        object["missing"] = json!(score.missing);
        object["unknown"] = json!(score.unknown);
        object["languages"] = rows.iter().map(|(group, counts)| (group.name(), overlap(counts))).collect();
        for (metric, bounds) in Overlap::ALL.into_iter().zip(*intervals) {
            let name = metric.name();
            object[format!("{name}_interval")] = interval(bounds);
            object[format!("{name}_language_average")] =
                average(rows, |counts| Some(counts.score(metric))).into();
        }
        object
    });
    for metric in Overlap::ALL {
        object[format!("{}_signature", metric.name())] = options.signature(metric).into();
    }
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

fn overlap(counts: &translation::Counts) -> Value {
    json!({
        "bleu": counts.score(Overlap::Bleu),
        "chrf": counts.score(Overlap::Chrf),
        "precisions": counts.precisions(),
        "brevity_penalty": counts.brevity_penalty(),
        "hypothesis_length": counts.hypothesis_length(),
        "reference_length": counts.reference_length(),
    })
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
