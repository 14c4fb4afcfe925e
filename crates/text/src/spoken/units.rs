//! The names of what numbers count.

use super::{abbreviations, after_word};

/// A name for one and for several.
pub type Unit = [&'static str; 2];

const CENT: Unit = ["cent", "cents"];
const CELSIUS: Unit = ["degree Celsius", "degrees Celsius"];
const FAHRENHEIT: Unit = ["degree Fahrenheit", "degrees Fahrenheit"];
const POUND: Unit = ["pound", "pounds"];

/// Each currency's symbol, its unit and the hundredth of that.
const CURRENCIES: [(char, Unit, Unit); 5] = [
    ('$', ["dollar", "dollars"], CENT),
    ('£', POUND, ["penny", "pence"]),
    ('€', ["euro", "euros"], CENT),
    ('¥', ["yen"; 2], ["sen"; 2]),
    ('₹', ["rupee", "rupees"], ["paisa", "paise"]),
];

/// The first that fits is taken. Single letters are left out: `5m` may be meters, minutes or millions.
const MEASURES: &[(&str, Unit)] = &[
    ("%", ["percent"; 2]),
    ("¢", CENT),
    ("°C", CELSIUS),
    ("℃", CELSIUS),
    ("°F", FAHRENHEIT),
    ("℉", FAHRENHEIT),
    ("°", ["degree", "degrees"]),
    ("km/h", ["kilometer per hour", "kilometers per hour"]),
    ("m/s", ["meter per second", "meters per second"]),
    ("mph", ["mile per hour", "miles per hour"]),
    ("km", ["kilometer", "kilometers"]),
    ("cm", ["centimeter", "centimeters"]),
    ("mm", ["millimeter", "millimeters"]),
    ("ft", ["foot", "feet"]),
    ("kg", ["kilogram", "kilograms"]),
    ("mg", ["milligram", "milligrams"]),
    ("lb", POUND),
    ("lbs", POUND),
    ("oz", ["ounce", "ounces"]),
    ("mL", ["milliliter", "milliliters"]),
    ("ms", ["millisecond", "milliseconds"]),
    ("min", ["minute", "minutes"]),
    ("mins", ["minute", "minutes"]),
    ("hr", ["hour", "hours"]),
    ("hrs", ["hour", "hours"]),
    ("Hz", ["hertz"; 2]),
    ("kHz", ["kilohertz"; 2]),
    ("MHz", ["megahertz"; 2]),
    ("GHz", ["gigahertz"; 2]),
    ("kW", ["kilowatt", "kilowatts"]),
    ("kWh", ["kilowatt hour", "kilowatt hours"]),
    ("dB", ["decibel", "decibels"]),
    ("kB", ["kilobyte", "kilobytes"]),
    ("MB", ["megabyte", "megabytes"]),
    ("GB", ["gigabyte", "gigabytes"]),
    ("TB", ["terabyte", "terabytes"]),
];

/// The unit and the hundredth of the currency whose symbol a text starts with, and the rest.
pub fn currency(text: &str) -> Option<([Unit; 2], &str)> {
    CURRENCIES
        .iter()
        .find_map(|&(symbol, unit, hundredth)| Some(([unit, hundredth], text.strip_prefix(symbol)?)))
}

/// The unit that a text starts with, and the rest.
pub fn measure(text: &str) -> Option<(Unit, &str)> {
    MEASURES.iter().find_map(|&(symbol, unit)| {
        let rest = after_word(text, symbol)?;
        // `Mb` is not `MB`, but text may be all in one case.
        let written = &text[..symbol.len()];
        let is_mixed = written.contains(char::is_uppercase) && written.contains(char::is_lowercase);
        let rest = if symbol.ends_with(char::is_alphabetic) { abbreviations::after_dot(rest) } else { rest };
        (written == symbol || !is_mixed).then_some((unit, rest))
    })
}
