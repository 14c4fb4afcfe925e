//! The report for people. It ends with the totals, which stay in sight after long details.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::Path;

use otolith_text::score::diarization::{self, Times};
use otolith_text::score::languages::Tracking;
use otolith_text::score::translation::{self, Metric as Overlap};
use otolith_text::score::{Comparison, Counts, Interval, Score, Unit, Utterance};

use super::languages::{Breakdown, Group, average};
use super::translation::Translated;
use super::words::Recognized;
use super::{Args, Metric, Report, System};

const LINE_WIDTH: usize = 100;
const AVERAGE: &str = "average of the languages";
const SIGNIFICANCE_LEVEL: f64 = 0.05;

pub fn words(
    out: &mut dyn Write,
    report: &Report<Recognized>,
    args: &Args,
    metric: Metric,
) -> io::Result<()> {
    let options = args.counting.options();
    let (rate_name, tokens) = match options.unit {
        Unit::Word => ("WER", "words"),
        Unit::Char => ("CER", "chars"),
    };
    let rate_name = if metric == Metric::CpWer { &format!("cp{rate_name}") } else { rate_name };
    write_systems(out, report, metric, |out, System { score, interval: bounds, .. }| {
        let Recognized { score, languages } = score;
        if args.alignments {
            for utterance in &score.utterances {
                let (title, errors) = (title(utterance, metric), breakdown(utterance.counts()));
                writeln!(out, "{title}  {errors}\n{}", utterance.layout(LINE_WIDTH))?;
            }
        }
        write_speakers(out, score, rate_name, tokens)?;
        write_languages(out, languages, rate_name, tokens)?;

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

pub fn translations(
    out: &mut dyn Write,
    report: &Report<Translated>,
    options: translation::Options,
    metric: Overlap,
) -> io::Result<()> {
    write_systems(out, report, Metric::Translation(metric), |out, system| {
        let Translated { score, intervals, rows } = &system.score;
        if rows.len() > 1 {
            writeln!(out, "{:>8} {:>8} {:>8}  language", "BLEU", "chrF2", "words")?;
            for (group, counts) in rows {
                let [bleu, chrf] = Overlap::ALL.map(|metric| counts.score(metric));
                writeln!(out, "{bleu:>8.2} {chrf:>8.2} {:>8}  {}", counts.reference_length(), group.name())?;
            }
            let means = Overlap::ALL.map(|metric| average(rows, |counts| Some(counts.score(metric))));
            if let [Some(bleu), Some(chrf)] = means {
                writeln!(out, "{bleu:>8.2} {chrf:>8.2} {:>8}  {AVERAGE}", "")?;
            }
            writeln!(out)?;
        }
        let counts = score.counts();
        let mut lines = [0, 1].map(|index| (Overlap::ALL[index], intervals[index]));
        lines.rotate_left(metric as usize);
        for (metric, bounds) in lines {
            let (title, signature) = (title_of(metric), options.signature(metric));
            writeln!(out, "{title} {:.2}{}  {signature}", counts.score(metric), interval(bounds))?;
        }
        writeln!(
            out,
            "precisions {}, brevity penalty {:.3}, words {} for {}, utterances {}",
            counts.precisions().map(|precision| format!("{precision:.1}")).join("/"),
            counts.brevity_penalty(),
            counts.hypothesis_length(),
            counts.reference_length(),
            score.sentences.len(),
        )
    })
}

fn title_of(metric: Overlap) -> &'static str {
    match metric {
        Overlap::Bleu => "BLEU",
        Overlap::Chrf => "chrF2",
    }
}

pub fn turns(out: &mut dyn Write, report: &Report<diarization::Score>, args: &Args) -> io::Result<()> {
    write_systems(out, report, Metric::Der, |out, System { score, interval: bounds, .. }| {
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
    metric: Metric,
    write_system: impl Fn(&mut dyn Write, &System<S>) -> io::Result<()>,
) -> io::Result<()> {
    let Some((rival, comparison)) = &report.rival else { return write_system(out, &report.system) };
    for system in [&report.system, rival] {
        writeln!(out, "== {} ==", system.path.display())?;
        write_system(out, system)?;
        writeln!(out)?;
    }
    write_comparison(out, report.system.path, rival.path, comparison, metric)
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
    // Such as the words of a hypothesis talker who was left over.
    let nameless = score.utterances.iter().filter(|utterance| utterance.speaker.is_none());
    let rest =
        Some(nameless.map(Utterance::counts).sum()).filter(|&counts: &Counts| counts != Counts::default());
    let rows = speakers.into_iter().chain(rest.map(|counts| ("(none)", counts)));
    write_rows(out, [rate_name, tokens, "speaker"], rows)?;
    writeln!(out)
}

fn write_languages(
    out: &mut dyn Write,
    languages: &Breakdown,
    rate_name: &str,
    tokens: &str,
) -> io::Result<()> {
    let Breakdown { rows, is_multilingual, tracking } = languages;
    if *is_multilingual {
        let named = rows.iter().map(|(group, counts)| (group.name(), *counts));
        write_rows(out, [rate_name, tokens, "language"], named)?;
        if let mean @ Some(_) = average(rows, |counts| counts.error_rate()) {
            writeln!(out, "{:>8} {:32}  {AVERAGE}", percent(mean), "")?;
        }
        writeln!(out)?;
    }
    let Some(tracking) = tracking else { return Ok(()) };
    let named: BTreeSet<_> = tracking.confusion.values().flat_map(|named| named.keys().flatten()).collect();
    let languages: BTreeSet<_> = named.into_iter().chain(tracking.confusion.keys()).copied().collect();
    if languages.len() > 1 {
        write_confusion(out, tracking, &languages)?;
    }
    if tracking.switching > 0 {
        let counts = tracking.sequences;
        writeln!(out, "Language error rate {}", percent(counts.error_rate()))?;
        writeln!(out, "{}, stretches of one language {}\n", breakdown(counts), counts.reference_length)?;
    }
    Ok(())
}

/// Names come last, so that long or wide ones cannot disturb the columns.
fn write_rows<'a>(
    out: &mut dyn Write,
    [rate_name, tokens, subject]: [&str; 3],
    rows: impl Iterator<Item = (&'a str, Counts)>,
) -> io::Result<()> {
    writeln!(out, "{rate_name:>8} {tokens:>8} {:>7} {:>7} {:>7}  {subject}", "sub", "del", "ins")?;
    for (name, counts) in rows {
        let Counts { reference_length, substitutions, deletions, insertions } = counts;
        let rate = percent(counts.error_rate());
        writeln!(
            out,
            "{rate:>8} {reference_length:>8} {substitutions:>7} {deletions:>7} {insertions:>7}  {name}"
        )?;
    }
    Ok(())
}

fn write_confusion(out: &mut dyn Write, tracking: &Tracking, languages: &BTreeSet<&str>) -> io::Result<()> {
    let has_unnamed = tracking.confusion.values().any(|named| named.contains_key(&None));
    let columns: Vec<_> = languages.iter().copied().map(Some).chain(has_unnamed.then_some(None)).collect();
    let headings: Vec<_> =
        columns.iter().map(|code| format!("{:>6}", code.unwrap_or(Group::Unknown.name()))).collect();
    writeln!(out, "{}  heard / said", headings.join(" "))?;
    for (said, named) in &tracking.confusion {
        let cells = columns
            .iter()
            .zip(&headings)
            .map(|(code, heading)| format!("{:>1$}", named.get(code).unwrap_or(&0), heading.chars().count()));
        writeln!(out, "{}  {said}", cells.collect::<Vec<_>>().join(" "))?;
    }
    writeln!(out, "Language right in {} of the utterances that have one\n", percent(tracking.accuracy()))
}

fn write_comparison(
    out: &mut dyn Write,
    first: &Path,
    second: &Path,
    comparison: &Comparison,
    metric: Metric,
) -> io::Result<()> {
    let &Comparison { difference, confidence_interval, p_value } = comparison;
    let (unit, gain) = match metric {
        Metric::Translation(metric) => (title_of(metric), difference),
        _ => ("points", -difference),
    };
    writeln!(
        out,
        "Second minus first: {difference:+.2} {unit}{}, p = {p_value:.4}",
        interval(confidence_interval)
    )?;
    if p_value < SIGNIFICANCE_LEVEL {
        let better = if gain > 0.0 { second } else { first };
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
