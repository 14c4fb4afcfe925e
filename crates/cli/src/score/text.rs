//! The report for people. It ends with the totals, which stay in sight after long details.

use std::io::{self, Write};

use otolith_text::score::{Comparison, Counts, Interval, Score, Unit};

use super::{Report, System};

const LINE_WIDTH: usize = 100;
const SIGNIFICANCE_LEVEL: f64 = 0.05;

pub fn write(out: &mut impl Write, report: &Report) -> io::Result<()> {
    write_system(out, report, &report.system)?;
    if let Some((rival, comparison)) = &report.rival {
        writeln!(out)?;
        write_system(out, report, rival)?;
        writeln!(out)?;
        write_comparison(out, &report.system, rival, comparison)?;
    }
    Ok(())
}

fn write_system(out: &mut impl Write, report: &Report, system: &System) -> io::Result<()> {
    let (rate_name, tokens) = match report.options.unit {
        Unit::Word => ("WER", "words"),
        Unit::Char => ("CER", "chars"),
    };
    if report.rival.is_some() {
        writeln!(out, "== {} ==", system.path.display())?;
    }
    if report.show_alignments {
        for utterance in &system.score.utterances {
            writeln!(
                out,
                "{}  {}\n{}",
                utterance.id,
                breakdown(utterance.counts()),
                utterance.layout(LINE_WIDTH)
            )?;
        }
    }
    write_speakers(out, &system.score, rate_name, tokens)?;

    let counts = system.score.counts();
    writeln!(out, "{rate_name} {}{}", rate(counts), interval(system.interval))?;
    writeln!(
        out,
        "{}, {tokens} {}, utterances {}, normalize {}",
        breakdown(counts),
        counts.reference_length,
        system.score.utterances.len(),
        report.options.normalizer.name(),
    )
}

fn write_speakers(out: &mut impl Write, score: &Score, rate_name: &str, tokens: &str) -> io::Result<()> {
    let speakers = score.speakers();
    if speakers.is_empty() {
        return Ok(());
    }
    // Names come last, so that long or wide ones cannot disturb the columns.
    writeln!(out, "{rate_name:>8} {tokens:>8} {:>7} {:>7} {:>7}  speaker", "sub", "del", "ins")?;
    for (name, counts) in speakers {
        let Counts { reference_length, substitutions, deletions, insertions } = counts;
        let rate = rate(counts);
        writeln!(
            out,
            "{rate:>8} {reference_length:>8} {substitutions:>7} {deletions:>7} {insertions:>7}  {name}"
        )?;
    }
    writeln!(out)
}

fn write_comparison(
    out: &mut impl Write,
    first: &System,
    second: &System,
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
        writeln!(out, "{} is significantly better.", better.path.display())
    } else {
        writeln!(out, "The difference could be chance.")
    }
}

fn breakdown(Counts { substitutions, deletions, insertions, .. }: Counts) -> String {
    format!("substitutions {substitutions}, deletions {deletions}, insertions {insertions}")
}

fn rate(counts: Counts) -> String {
    counts.error_rate().map_or("-".into(), |rate| format!("{rate:.2}%"))
}

fn interval(interval: Option<Interval>) -> String {
    interval
        .map(|Interval { low, high }| format!(" (95% interval {low:.2} to {high:.2})"))
        .unwrap_or_default()
}
