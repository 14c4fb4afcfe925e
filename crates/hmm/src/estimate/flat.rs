//! The alignment that training starts from.

use crate::{Alignment, Phone, SILENCE, STATES, Triphone, UNKNOWN, Variant, Visit};

/// Takes the quiet frames for silence, and shares the others evenly among the states of each word's first variant.
pub fn flat_alignment(script: &[Vec<Variant>], is_quiet: &[bool]) -> Alignment {
    let words = script.iter().map(|variants| variants.first().map_or(&[UNKNOWN][..], |first| &first.phones));
    let phones: Vec<Phone> = words.flatten().copied().collect();
    let (loud, mut passed) = (is_quiet.iter().filter(|is_quiet| !**is_quiet).count(), 0);
    // The number of each frame's state among all those of the script, or else among those of its pause.
    let mut states = Vec::new();
    for run in is_quiet.chunk_by(|a, b| a == b) {
        if run[0] || phones.is_empty() {
            states.extend((0..run.len()).map(|frame| (None, frame * STATES / run.len())));
        } else {
            let own = (passed..passed + run.len()).map(|frame| frame * STATES * phones.len() / loud);
            states.extend(own.map(|state| (Some(state / STATES), state % STATES)));
            passed += run.len();
        }
    }
    let visits = states.chunk_by(|a, b| a.0 == b.0).scan(0, |end, run| {
        Some(Visit {
            triphone: Triphone::alone(run[0].0.map_or(SILENCE, |index| phones[index])),
            word: None,
            start: std::mem::replace(end, *end + run.len()),
            positions: run.iter().map(|(_, position)| *position as u8).collect(),
        })
    });
    Alignment { visits: visits.collect(), score: 0.0 }
}
