//! Reads numbers that punctuation joins into one thing: times, dates, telephone numbers and fractions.

use super::numerals::{self, Numeral, cardinal, in_pairs, one_by_one, ordinal};
use super::{Reading, abbreviations, after_space, after_word, digits};

const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];

/// As many groups as a telephone number has.
const MOST_GROUPS: usize = 6;

pub fn read<'a>(before: &str, text: &'a str) -> Reading<'a> {
    // The last two numbers of `1/2/10` are no fraction.
    if before.strip_suffix('/').is_some_and(digits::ends) {
        return None;
    }
    time(text)
        .or_else(|| hyphenated(text))
        .or_else(|| slashed_date(text))
        .or_else(|| mixed_fraction(text))
        .or_else(|| fraction(text, "one"))
}

/// `9:05`, `9:05:30` and `9 pm`.
fn time(text: &str) -> Reading<'_> {
    let (groups, rest) = digits::groups(text, ':', 3)?;
    let hour = groups[0].parse().ok().filter(|&hour| hour <= 24)?;
    let sixtieths = |group: &&str| group.parse().ok().filter(|&value| group.len() == 2 && value < 60);
    let parts: Vec<u64> = groups[1..].iter().map(sixtieths).collect::<Option<_>>()?;
    let half = half_of_day(after_space(rest));
    let mut words = match (parts.first(), &half) {
        (None, None) => return None,
        (None | Some(0), Some(_)) => cardinal(hour),
        (Some(0), None) if (1..=12).contains(&hour) => cardinal(hour) + " o'clock",
        (Some(&minutes), _) => in_pairs(hour, minutes),
    };
    match parts.get(1) {
        None | Some(0) => {}
        Some(1) => words += " and one second",
        Some(&seconds) => words += &format!(" and {} seconds", cardinal(seconds)),
    }
    Some(match half {
        Some((half, rest)) => (format!("{words} {half}"), rest),
        None => (words, rest),
    })
}

/// The hyphen makes the A a letter, not an article.
fn half_of_day(text: &str) -> Reading<'_> {
    [("am", "A-M"), ("a.m", "A-M"), ("pm", "P-M"), ("p.m", "P-M")].into_iter().find_map(|(written, said)| {
        let rest = after_word(text, written)?;
        Some((said.into(), if written.contains('.') { abbreviations::after_dot(rest) } else { rest }))
    })
}

/// `2024-01-15` and `555-0123`. A range such as `500-1000` is left for its parts to be read.
fn hyphenated(text: &str) -> Reading<'_> {
    let (groups, rest) = digits::groups(text, '-', MOST_GROUPS)?;
    let is_code = match groups[..] {
        [first, second] => first.len() == 3 && second.len() == 4 && !second.ends_with("00"),
        _ => groups.len() > 2,
    };
    let code = || groups.iter().map(|group| one_by_one(group)).collect::<Vec<_>>().join(", ");
    is_code.then(|| (year_first(&groups).unwrap_or_else(code), rest))
}

/// `3/14/2024` and `14/3/2024`. In `3/4/2024` the month is not guessed: the numbers are said in their order.
fn slashed_date(text: &str) -> Reading<'_> {
    let (groups, rest) = digits::groups(text, '/', 4)?;
    let words = match groups[..] {
        [first, second, year] if year.len() == 4 => {
            match (date(year, first, second), date(year, second, first)) {
                (Some(one), Some(other)) if one != other => {
                    let [first, second] =
                        [first, second].map(|own| numerals::integer(own.trim_start_matches('0')));
                    format!("{first}, {second}, {}", Numeral::split(year)?.0.words_or_year())
                }
                (one, other) => one.or(other)?,
            }
        }
        _ => year_first(&groups)?,
    };
    Some((words, rest))
}

fn year_first(groups: &[&str]) -> Option<String> {
    let [year, month, day] =
        groups.try_into().ok().filter(|groups: &[&str; 3]| groups.map(str::len) == [4, 2, 2])?;
    date(year, month, day)
}

fn date(year: &str, month: &str, day: &str) -> Option<String> {
    let month = MONTHS.get(month.parse::<usize>().ok()?.checked_sub(1)?)?;
    let day = day.parse().ok().filter(|day| (1..=31).contains(day))?;
    Some(format!("{month} {}, {}", ordinal(&cardinal(day)), Numeral::split(year)?.0.words_or_year()))
}

/// `2 1/2`.
fn mixed_fraction(text: &str) -> Reading<'_> {
    let (whole, rest) = digits::split(text).filter(|(whole, _)| whole.len() <= 3)?;
    let (part, rest) = fraction(after_space(rest), "a")?;
    Some((format!("{} and {}", numerals::integer(whole), part.replace("a eighth", "an eighth")), rest))
}

/// `3/4`, but not `24/7` or `9/11`. `one` is the word for a numerator of 1.
fn fraction<'a>(text: &'a str, one: &str) -> Reading<'a> {
    let (groups, rest) = digits::groups(text, '/', 3)?;
    let [above, below] = groups[..] else { return None };
    let (count, parts): (u64, u64) = (above.parse().ok()?, below.parse().ok()?);
    let is_common = matches!(parts, 2..=10 | 12 | 16 | 32 | 64 | 100 | 1000) && (1..parts).contains(&count);
    if !is_common || above.starts_with('0') || below.starts_with('0') {
        return None;
    }
    let part = match parts {
        2 => "half".into(),
        4 => "quarter".into(),
        _ => ordinal(cardinal(parts).trim_start_matches("one ")),
    };
    let words = if count == 1 { format!("{one} {part}") } else { format!("{} {part}s", cardinal(count)) };
    Some((words, ["ths", "th", "rds", "rd"].iter().find_map(|end| after_word(rest, end)).unwrap_or(rest)))
}
