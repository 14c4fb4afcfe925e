//! Turns written English into the words that one says.
//!
//! ```
//! use otolith_text::spoken::spell_out;
//!
//! assert_eq!(spell_out("Dr. Lee paid $2 in 1984."), "Doctor Lee paid two dollars in nineteen eighty four.");
//! ```

mod abbreviations;
mod amounts;
mod digits;
mod numerals;
mod patterns;
mod roman;
mod units;

/// After a dot, these end an address.
const DOMAINS: [&str; 8] = ["co.uk", "com", "edu", "gov", "io", "net", "org", "uk"];

/// The words for the start of some text, and the text that is left.
type Reading<'a> = Option<(String, &'a str)>;

/// Spells out numbers, amounts, units, times, dates, symbols and common abbreviations. No digit remains, and all else stays
/// as it is written.
pub fn spell_out(text: &str) -> String {
    let text = digits::to_ascii(text);
    let (mut spoken, mut rest) = (String::with_capacity(text.len()), text.as_str());
    while let Some(next) = rest.chars().next() {
        let before = &text[..text.len() - rest.len()];
        let reading = patterns::read(before, rest)
            .or_else(|| amounts::read(before, rest))
            .or_else(|| abbreviations::read(before, rest))
            .or_else(|| roman::read(before, rest))
            .or_else(|| symbol(before, rest));
        if let Some((words, after)) = reading {
            spoken.extend(spoken.ends_with(char::is_alphanumeric).then_some(' '));
            spoken.push_str(&words);
            spoken.extend(after.starts_with(char::is_alphanumeric).then_some(' '));
            rest = after;
        } else {
            spoken.push(next);
            rest = &rest[next.len_utf8()..];
        }
    }
    spoken
}

fn symbol<'a>(before: &str, text: &'a str) -> Reading<'a> {
    let mut chars = text.chars();
    let (symbol, rest) = (chars.next()?, chars.as_str());
    // The last bracket of `<b>5` compares nothing.
    let leads_amount = || amounts::starts(after_space(rest)) && !before.ends_with(char::is_alphabetic);
    let word = match symbol {
        '&' => "and",
        '+' => "plus",
        '−' => "minus",
        '±' => "plus or minus",
        '×' => "times",
        '÷' => "divided by",
        '=' => "equals",
        '≠' => "is not equal to",
        '≤' => "at most",
        '≥' => "at least",
        '≈' => "about",
        '~' if leads_amount() => "about",
        '<' if leads_amount() => "less than",
        '>' if leads_amount() => "more than",
        '.' if is_in_address(before, rest) => "dot",
        '№' => "number",
        '@' => "at",
        '%' => "percent",
        '°' => "degrees",
        '²' => "squared",
        '³' => "cubed",
        '#' if digits::starts(rest) => "number",
        '-' | '–' if amounts::starts(rest) && amounts::ends(before) => "to",
        '-' | '–' if amounts::starts(rest) && opens_number(before) => "minus",
        _ => return None,
    };
    Some((word.into(), rest))
}

/// Whether a dot between these texts is that of a web or mail address.
fn is_in_address(before: &str, rest: &str) -> bool {
    let is_domain = |domain: &&str| rest.starts_with(domain) && after_word(rest, domain).is_some();
    (before.ends_with("www") && rest.starts_with(char::is_alphanumeric))
        || (before.ends_with(char::is_alphanumeric) && DOMAINS.iter().any(is_domain))
}

/// Whether a dash after this text is a sign, rather than a hyphen.
fn opens_number(before: &str) -> bool {
    before.chars().next_back().is_none_or(|c| c.is_whitespace() || "([=\"“".contains(c))
}

/// The text after a word that it starts with, in any letter case.
fn after_word<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(word.len())?;
    (start.eq_ignore_ascii_case(word) && !rest.starts_with(char::is_alphanumeric)).then_some(rest)
}

/// The letters and digits that a text starts with, and the rest.
fn first_word(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| !c.is_alphanumeric()).unwrap_or(text.len()))
}

/// The word before the space that a text ends with.
fn last_word(text: &str) -> Option<&str> {
    text.strip_suffix(' ')?.rsplit(|c: char| !c.is_alphanumeric()).next()
}

/// The text without the one space that may part a number from its unit.
fn after_space(text: &str) -> &str {
    text.strip_prefix([' ', '\u{a0}', '\u{202f}']).unwrap_or(text)
}
