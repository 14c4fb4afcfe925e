//! Ranges of numbers, as people type them.

use std::str::FromStr;

const SEPARATORS: [&str; 5] = [":", "..", "to", "-", "–"];

/// Reads one value, or two as in `-5:5`, `-5..5`, `-5 to 5` or `0.2-0.8`.
pub fn range<T: FromStr + Copy>(text: &str) -> Result<[T; 2], String> {
    let number = |text: &str| text.trim().replace('−', "-").parse().ok();
    let mut cuts = SEPARATORS.into_iter().flat_map(|separator| text.match_indices(separator));
    let pair =
        |(at, separator): (usize, &str)| Some([number(&text[..at])?, number(&text[at + separator.len()..])?]);
    // A comma could be a decimal mark, so it separates nothing.
    (number(text).map(|value| [value; 2]).or_else(|| cuts.find_map(pair)))
        .ok_or_else(|| "write one value, or the lowest and the highest as in 2:4".into())
}

/// Reads a length, a width and a height, each a [`range`], as in `4:8x5x2.5`.
pub fn dimensions(text: &str) -> Result<[[f64; 2]; 3], String> {
    let sides = text.split(['x', 'X', '×']).map(range).collect::<Result<Vec<_>, _>>();
    (sides.ok().and_then(|sides| sides.try_into().ok()))
        .ok_or_else(|| "write length, width and height as in 6x5x3 or 4:8x4:6x2.5:3".into())
}
