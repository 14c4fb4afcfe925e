//! Writes English numbers in digits, whether they arrive as words, as numerals or as both.
//!
//! Words that add up do ("two hundred and five" is 205). Those that do not are set side by side, as in
//! years and telephone numbers ("nineteen oh five" is 1905).

/// The endings of ordinal and plural numerals.
pub const SUFFIXES: [&str; 5] = ["st", "nd", "rd", "th", "s"];

/// Each number word as a cardinal, an ordinal, and a value, from the least.
pub const NUMBER_WORDS: [(&str, &str, u64); 33] = [
    ("zero", "zeroth", 0),
    ("one", "first", 1),
    ("two", "second", 2),
    ("three", "third", 3),
    ("four", "fourth", 4),
    ("five", "fifth", 5),
    ("six", "sixth", 6),
    ("seven", "seventh", 7),
    ("eight", "eighth", 8),
    ("nine", "ninth", 9),
    ("ten", "tenth", 10),
    ("eleven", "eleventh", 11),
    ("twelve", "twelfth", 12),
    ("thirteen", "thirteenth", 13),
    ("fourteen", "fourteenth", 14),
    ("fifteen", "fifteenth", 15),
    ("sixteen", "sixteenth", 16),
    ("seventeen", "seventeenth", 17),
    ("eighteen", "eighteenth", 18),
    ("nineteen", "nineteenth", 19),
    ("twenty", "twentieth", 20),
    ("thirty", "thirtieth", 30),
    ("forty", "fortieth", 40),
    ("fifty", "fiftieth", 50),
    ("sixty", "sixtieth", 60),
    ("seventy", "seventieth", 70),
    ("eighty", "eightieth", 80),
    ("ninety", "ninetieth", 90),
    ("hundred", "hundredth", 100),
    ("thousand", "thousandth", 1_000),
    ("million", "millionth", 1_000_000),
    ("billion", "billionth", 1_000_000_000),
    ("trillion", "trillionth", 1_000_000_000_000),
];

/// Replaces each number, with its sign and unit, by one word. Symbols beside no number are dropped.
pub fn to_digits<'a>(mut words: &'a [&'a str]) -> Vec<String> {
    let mut written = Vec::with_capacity(words.len());
    while let [word, rest @ ..] = words {
        if let Some((amount, rest)) = amount(words) {
            written.push(amount);
            words = rest;
        } else {
            written.extend(word.contains(char::is_alphanumeric).then(|| word.to_string()));
            words = rest;
        }
    }
    written
}

/// What was read from the start of some words, and the words after it.
type Parsed<'a> = Option<(String, &'a [&'a str])>;

fn amount<'a>(words: &'a [&'a str]) -> Parsed<'a> {
    let (sign, words) = match words {
        ["minus" | "negative", rest @ ..] => ("-", rest),
        ["plus" | "positive", rest @ ..] => ("+", rest),
        _ => ("", words),
    };
    let (symbol, words) = match words {
        [symbol @ ("$" | "£" | "€" | "¢"), rest @ ..] => (*symbol, rest),
        _ => ("", words),
    };
    let (number, words) = number(words)?;
    let (amount, rest) = match words {
        ["%" | "percent", rest @ ..] | ["per", "cent", rest @ ..] => (format!("{number}%"), rest),
        ["dollar" | "dollars", rest @ ..] => money("$", &number, rest),
        ["pound" | "pounds", rest @ ..] => money("£", &number, rest),
        ["euro" | "euros", rest @ ..] => money("€", &number, rest),
        ["cent" | "cents" | "¢", rest @ ..] => (format!("¢{number}"), rest),
        _ if !symbol.is_empty() => money(symbol, &number, words),
        // "One" is more often a pronoun than a number.
        _ if number == "1" || number == "1s" => (number.replace('1', "one"), words),
        _ => (number, words),
    };
    Some((format!("{sign}{amount}"), rest))
}

/// An amount of a currency, with the cents that `words` may start with.
fn money<'a>(symbol: &str, whole: &str, words: &'a [&'a str]) -> (String, &'a [&'a str]) {
    match number(words.strip_prefix(&["and"]).unwrap_or(words)) {
        Some((cents, ["cent" | "cents", rest @ ..])) if cents.len() <= 2 => {
            (format!("{symbol}{whole}.{cents:0>2}"), rest)
        }
        _ => match whole.strip_prefix("0.") {
            Some(cents) if cents.len() == 2 => (format!("¢{}", cents.trim_start_matches('0')), words),
            _ => (format!("{symbol}{whole}"), words),
        },
    }
}

fn number<'a>(mut words: &'a [&'a str]) -> Parsed<'a> {
    let mut number = Number::default();
    if let [word, rest @ ..] = words
        && word.trim_start_matches('.').starts_with(|c: char| c.is_ascii_digit())
    {
        if word.ends_with(char::is_alphabetic) {
            return Some((word.to_string(), rest));
        }
        number = Number::from_numeral(word);
        words = rest;
    }

    loop {
        words = match words {
            ["and", "a", "half", rest @ ..] if number.is_whole() => {
                number.append(".5");
                rest
            }
            ["and", next, ..] if number.room >= 100 && number_word(next).is_some() => &words[1..],
            ["point", next, ..] if small_cardinal(next).is_some() => {
                number.append(".");
                &words[1..]
            }
            [times @ ("double" | "triple"), next, rest @ ..] => {
                let Some(digit) = small_cardinal(next).filter(|&value| value < 10) else { break };
                number.append(&digit.to_string().repeat(if *times == "double" { 2 } else { 3 }));
                rest
            }
            [word, rest @ ..] => match number_word(word) {
                Some((value, ending)) if number.take(value) => match ending {
                    Ending::None => rest,
                    Ending::Plural => return Some((number.digits() + "s", rest)),
                    Ending::Ordinal => return Some((number.digits() + ordinal_suffix(value), rest)),
                },
                _ => break,
            },
            [] => break,
        };
    }
    Some((number.digits(), words)).filter(|(digits, _)| !digits.is_empty())
}

#[derive(Clone, Copy, PartialEq)]
enum Ending {
    None,
    Ordinal,
    Plural,
}

fn number_word(word: &str) -> Option<(u64, Ending)> {
    if matches!(word, "o" | "oh") {
        return Some((0, Ending::None));
    }
    NUMBER_WORDS.iter().find_map(|&(cardinal, ordinal, value)| {
        let (stem, plural) = match cardinal.strip_suffix('y') {
            Some(stem) => (stem, "ies"),
            None => (cardinal, if cardinal == "six" { "es" } else { "s" }),
        };
        if word == cardinal {
            Some((value, Ending::None))
        } else if word == ordinal {
            Some((value, Ending::Ordinal))
        } else {
            (word.strip_prefix(stem) == Some(plural)).then_some((value, Ending::Plural))
        }
    })
}

fn small_cardinal(word: &str) -> Option<u64> {
    number_word(word).filter(|&(value, ending)| value < 100 && ending == Ending::None).map(|(value, _)| value)
}

fn ordinal_suffix(last_word: u64) -> &'static str {
    match last_word {
        1 => "st",
        2 => "nd",
        3 => "rd",
        _ => "th",
    }
}

/// A number as far as it has been read.
#[derive(Default)]
struct Number {
    /// Digits that later words can only follow.
    settled: String,
    /// The value after them, which later words can add to or multiply.
    open: Option<u64>,
    /// Values below this add to `open`: 10 after "twenty", 100 after "hundred".
    room: u64,
}

impl Number {
    fn from_numeral(numeral: &str) -> Self {
        let whole = match numeral.split_once('.') {
            Some((whole, fraction)) if fraction.bytes().all(|digit| digit == b'0') => whole,
            _ => numeral,
        };
        match whole.parse() {
            Ok(value) => Self { open: Some(value), ..Self::default() },
            Err(_) => Self { settled: numeral.into(), ..Self::default() },
        }
    }

    fn digits(&self) -> String {
        self.open.map_or_else(|| self.settled.clone(), |open| format!("{}{open}", self.settled))
    }

    fn is_whole(&self) -> bool {
        self.settled.is_empty() && self.open.is_some()
    }

    fn append(&mut self, digits: &str) {
        self.settled.extend(self.open.take().map(|open| open.to_string()));
        self.settled.push_str(digits);
        self.room = 0;
    }

    /// Continues with a number word, unless it has to start a new number.
    fn take(&mut self, value: u64) -> bool {
        if value >= 100 {
            let Some(product) = self.scaled(value) else { return false };
            *self = Self { settled: String::new(), open: Some(product), room: value.min(1000) };
            return true;
        }
        if value == 0 || value >= self.room {
            self.append("");
        }
        self.open = Some(self.open.unwrap_or(0).saturating_add(value));
        self.room = if value >= 20 { 10 } else { 0 };
        true
    }

    /// The value after a word such as "thousand", if that is a whole number in range.
    fn scaled(&self, scale: u64) -> Option<u64> {
        if self.settled.is_empty() {
            // In "two million three hundred" the scale applies to the three alone.
            let value = self.open.unwrap_or(1);
            let scaled_part = if value.is_multiple_of(1000) { value } else { value % 1000 };
            return scaled_part.checked_mul(scale)?.checked_add(value - scaled_part);
        }
        let digits = self.digits();
        let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
        let places = scale.ilog10() as usize;
        (fraction.len() <= places).then(|| format!("{whole}{fraction:0<places$}").parse().ok())?
    }
}
