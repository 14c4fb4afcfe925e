//! Reads a number together with its ending, unit or currency.

use super::numerals::{self, Numeral, cardinal};
use super::units::{Unit, currency, measure};
use super::{Reading, after_space, after_word, digits, last_word, opens_number};

/// What a price before them describes.
const PRICED: [&str; 6] = ["bill", "bills", "coin", "coins", "note", "notes"];

/// As in `$5m`.
const SHORT_SCALES: [(&str, &str); 5] =
    [("k", "thousand"), ("m", "million"), ("b", "billion"), ("bn", "billion"), ("tn", "trillion")];

pub fn starts(text: &str) -> bool {
    let text = currency(text).map_or(text, |(_, rest)| rest);
    digits::starts(text.strip_prefix('.').unwrap_or(text))
}

pub fn ends(text: &str) -> bool {
    digits::ends(text.strip_suffix(['%', '°']).unwrap_or(text))
}

pub fn read<'a>(before: &str, text: &'a str) -> Reading<'a> {
    if let Some((units, rest)) = currency(text) {
        return price(before, after_space(rest), units);
    }
    // The dot of "Fig.5" or "and...5" is no decimal point.
    if text.starts_with('.') && !opens_number(before.strip_suffix(['-', '−', '+']).unwrap_or(before)) {
        return None;
    }
    let (number, rest) = Numeral::split(text)?;
    with_unit(before, &number, after_space(rest))
        .or_else(|| with_ending(&number, rest))
        .or_else(|| Some((number.words_or_year(), rest)))
}

/// A unit as it is said between these texts: singular where it describes a noun, as in "a five dollar fee".
fn inflected(before: &str, unit: Unit, rest: &str) -> Unit {
    let next = rest.strip_prefix(' ').unwrap_or_default();
    let has_article = matches!(last_word(before), Some("a" | "A" | "an" | "An"));
    let describes = (has_article && next.starts_with(char::is_alphabetic))
        || PRICED.iter().any(|noun| after_word(next, noun).is_some());
    if describes { [unit[0]; 2] } else { unit }
}

/// What follows a currency's symbol. Its name is said last: `$5-10 million` is "five to ten million dollars".
fn price<'a>(before: &str, text: &'a str, units: [Unit; 2]) -> Reading<'a> {
    let (number, mut rest) = Numeral::split(text)?;
    let mut further = String::new();
    if let Some((upper, after)) = rest.strip_prefix(['-', '–']).and_then(Numeral::split) {
        further += &format!(" to {}", upper.words());
        rest = after;
    }
    let short = || SHORT_SCALES.iter().find_map(|&(short, name)| Some((name, after_word(rest, short)?)));
    if let Some((scale, after)) = numerals::scale(after_space(rest)).or_else(short) {
        further += &format!(" {scale}");
        rest = after;
    }
    let units @ [[_, several], _] = units.map(|unit| inflected(before, unit, rest));
    let words = if further.is_empty() {
        money(&number, units)
    } else {
        format!("{}{further} {several}", number.words())
    };
    Some((words, rest))
}

fn money(number: &Numeral, [unit, hundredth]: [Unit; 2]) -> String {
    let hundredths = match number.fractions[..] {
        [digits] if digits.len() == 2 => digits.parse().ok(),
        _ => None,
    };
    let Some(hundredths) = hundredths else { return counted(&number.words(), unit) };
    let small = counted(&cardinal(hundredths), hundredth);
    match (number.whole.trim_start_matches('0'), hundredths) {
        ("", 0) => counted(&cardinal(0), unit),
        ("", _) => small,
        (whole, 0) => counted(&numerals::integer(whole), unit),
        (whole, _) => format!("{} and {small}", counted(&numerals::integer(whole), unit)),
    }
}

fn counted(count: &str, [one, several]: Unit) -> String {
    format!("{count} {}", if count == "one" { one } else { several })
}

fn with_unit<'a>(before: &str, number: &Numeral, text: &'a str) -> Reading<'a> {
    if let Some((units, rest)) = currency(text) {
        // In "2 $5 bills" the symbol belongs to the next number.
        return (!starts(rest)).then(|| (money(number, units), rest));
    }
    let (unit, rest) = measure(text)?;
    Some((counted(&number.words(), inflected(before, unit, rest)), rest))
}

/// `21st` and `1960s`.
fn with_ending<'a>(number: &Numeral, text: &'a str) -> Reading<'a> {
    let after = |endings: &[&str]| {
        endings.iter().find_map(|ending| after_word(text, ending)).filter(|_| number.fractions.is_empty())
    };
    let ordinal = after(&["st", "nd", "rd", "th"]).map(|rest| (numerals::ordinal(&number.words()), rest));
    ordinal
        .or_else(|| after(&["s", "'s", "’s"]).map(|rest| (numerals::plural(&number.words_or_year()), rest)))
}
