//! The speaker of an utterance in which several take turns, such as `ann+bob`.

use std::collections::BTreeSet;

use crate::naming::without_whitespace;

const SEPARATOR: &str = "+";

/// One name for these speakers in any order, if each has a name.
pub fn join<'a>(speakers: impl Iterator<Item = Option<&'a str>>) -> Option<String> {
    let speakers: Vec<_> = speakers.collect::<Option<_>>()?;
    let voices: BTreeSet<_> = speakers.into_iter().flat_map(split).collect();
    Some(without_whitespace(&Vec::from_iter(voices).join(SEPARATOR)))
}

/// The voices behind a name. It is one voice unless all its pieces are names, which in `+4930123` they are not.
pub fn split(speaker: &str) -> Vec<&str> {
    let voices: Vec<_> = speaker.split(SEPARATOR).collect();
    if voices.contains(&"") { vec![speaker] } else { voices }
}
