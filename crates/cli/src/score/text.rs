//! The report for people. It ends with the totals, which stay in sight after long details.

use std::io::{self, Write};
use std::path::Path;

use otolith_text::score::diarization::{self, Times};
use otolith_text::score::{Comparison, Counts, Interval, Score, Unit, Utterance};

use super::{Args, Metric, Report, System};

const LINE_WIDTH: usize = 100;
const SIGNIFICANCE_LEVEL: f64 = 0.05;

pub fn words(out: &mut dyn Write, report: &Report<Score>, args: &Args, metric: Metric) -> io::Result<()> {
    let options = args.counting.options();
    let (rate_name, tokens) = match options.unit {
        Unit::Word => ("WER", "words"),
        Unit::Char => ("CER", "chars"),
    };
    let rate_name = if metric == Metric::CpWer { &format!("cp{rate_name}") } else { rate_name };
    write_systems(out, report, |out, System { score, interval: bounds, .. }| {
        if args.alignments {
            for utterance in &score.utterances {
                let (title, errors) = (title(utterance, metric), breakdown(utterance.counts()));
                writeln!(out, "{title}  {errors}\n{}", utterance.layout(LINE_WIDTH))?;
            }
        }
        write_speakers(out, score, rate_name, tokens)?;

        let counts = score.counts();
        writeln!(out, "{rate_name} {}{}", percent(counts.error_rate()), interval(*bounds))?;
        writeln!(
            out,
            "{}, {tokens} {}, utterances {}, normalize {}",
            breakdown(counts),
            counts.reference_length,
            score.recordings().count(),
            options.normalizer.name(),
        )
    })
}

pub fn turns(out: &mut dyn Write, report: &Report<diarization::Score>, args: &Args) -> io::Result<()> {
    write_systems(out, report, |out, System { score, interval: bounds, .. }| {
        if score.recordings.len() > 1 {
            write_recordings(out, score)?;
        }
        let times = score.times();
        let [missed, false_alarm, confusion] = shares(times);
        writeln!(out, "DER {}{}", percent(times.error_rate()), interval(*bounds))?;
        writeln!(
            out,
            "missed {missed}, false alarm {false_alarm}, confusion {confusion}, speech {:.2} s, recordings {}",
            times.reference_length.as_secs_f64(),
            score.recordings.len(),
        )?;
        writeln!(
            out,
            "collar {} s on each side, overlap {}{}",
            args.collar.unwrap_or_default().as_secs_f64(),
            if args.skip_overlap { "skipped" } else { "scored" },
            args.uem.as_ref().map(|path| format!(", within {}", path.display())).unwrap_or_default(),
        )
    })
}

fn write_systems<S>(
    out: &mut dyn Write,
    report: &Report<S>,
    write_system: impl Fn(&mut dyn Write, &System<S>) -> io::Result<()>,
) -> io::Result<()> {
    let Some((rival, comparison)) = &report.rival else { return write_system(out, &report.system) };
    for system in [&report.system, rival] {
        writeln!(out, "== {} ==", system.path.display())?;
        write_system(out, system)?;
        writeln!(out)?;
    }
    write_comparison(out, report.system.path, rival.path, comparison)
}

/// The id, and which talkers were paired.
fn title(utterance: &Utterance, metric: Metric) -> String {
    let id = utterance.id;
    match (metric, utterance.speaker, utterance.heard_as) {
        (Metric::CpWer, Some(said), Some(heard)) => format!("{id}  talker {said} heard as {heard}"),
        (Metric::CpWer, Some(said), None) => format!("{id}  talker {said}"),
        (Metric::CpWer, None, Some(heard)) => format!("{id}  heard as {heard}"),
        _ => id.into(),
    }
}

fn write_recordings(out: &mut dyn Write, score: &diarization::Score) -> io::Result<()> {
    writeln!(
        out,
        "{:>8} {:>9} {:>8} {:>8} {:>8}  recording",
        "DER", "speech s", "missed", "false", "confused"
    )?;
    for &(id, times) in &score.recordings {
        let (rate, speech) = (percent(times.error_rate()), times.reference_length.as_secs_f64());
        let [missed, false_alarm, confusion] = shares(times);
        writeln!(out, "{rate:>8} {speech:>9.2} {missed:>8} {false_alarm:>8} {confusion:>8}  {id}")?;
    }
    writeln!(out)
}

fn shares(times: Times) -> [String; 3] {
    [times.missed, times.false_alarm, times.confusion].map(|time| percent(times.percent(time)))
}

fn write_speakers(out: &mut dyn Write, score: &Score, rate_name: &str, tokens: &str) -> io::Result<()> {
    let speakers = score.speakers();
    if speakers.is_empty() {
        return Ok(());
    }
    // Names come last, so that long or wide ones cannot disturb the columns.
    writeln!(out, "{rate_name:>8} {tokens:>8} {:>7} {:>7} {:>7}  speaker", "sub", "del", "ins")?;
    // Such as the words of a hypothesis talker who was left over.
    let nameless = score.utterances.iter().filter(|utterance| utterance.speaker.is_none());
    let rest =
        Some(nameless.map(Utterance::counts).sum()).filter(|&counts: &Counts| counts != Counts::default());
    for (name, counts) in speakers.into_iter().chain(rest.map(|counts| ("(none)", counts))) {
        let Counts { reference_length, substitutions, deletions, insertions } = counts;
        let rate = percent(counts.error_rate());
        writeln!(
            out,
            "{rate:>8} {reference_length:>8} {substitutions:>7} {deletions:>7} {insertions:>7}  {name}"
        )?;
    }
    writeln!(out)
}

fn write_comparison(
    out: &mut dyn Write,
    first: &Path,
    second: &Path,
    comparison: &Comparison,
) -> io::Result<()> {
    let &Comparison { difference, confidence_interval, p_value } = comparison;
    writeln!(
        out,
        "Second minus first: {difference:+.2} points{}, p = {p_value:.4}",
        interval(confidence_interval)
    )?;
    if p_value < SIGNIFICANCE_LEVEL {
        let better = if difference < 0.0 { second } else { first };
        writeln!(out, "{} is significantly better.", better.display())
    } else {
        writeln!(out, "The difference could be chance.")
    }
}

fn breakdown(Counts { substitutions, deletions, insertions, .. }: Counts) -> String {
    format!("substitutions {substitutions}, deletions {deletions}, insertions {insertions}")
}

fn percent(rate: Option<f64>) -> String {
    rate.map_or("-".into(), |rate| format!("{rate:.2}%"))
}

fn interval(interval: Option<Interval>) -> String {
    interval
        .map(|Interval { low, high }| format!(" (95% interval {low:.2} to {high:.2})"))
        .unwrap_or_default()
}
