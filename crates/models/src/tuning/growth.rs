//! Rows for the tokens that a vocabulary gains.
//!
//! A random row would leave the model to find its letter by chance, which is how a new alphabet stalls. Each
//! starts as the mean of the letters that transliterate it, so the model begins by spelling what it hears.

use std::ops::Range;

use otolith_nn::{Parameter, Pretrained};
use otolith_text::vocabulary::Vocabulary;

use super::Family;
use crate::Error;

/// A new token's logit starts this far below those of its letters, so that at first it changes no result.
const HANDICAP: f32 = 1.0;

/// The tensors that have a row for each token.
pub(crate) struct Tables {
    /// Those that a model lacks are passed over.
    pub names: &'static [&'static str],
    /// The id of the first new token. Rows from there on, such as a transducer's durations, move up.
    pub first_new: usize,
}

/// Adds a row to each table for each token that a model has gained, and returns their place.
pub(super) fn grow(model: &mut Pretrained, [before, after]: [&dyn Family; 2]) -> Result<Range<usize>, Error> {
    let (Tables { names, first_new }, [known, all]) =
        (before.tables(), [before, after].map(Family::vocabulary));
    let new = first_new..first_new + all.pieces().len() - known.pieces().len();
    let pieces = all.pieces().get(new.clone()).unwrap_or_default();
    let relatives: Vec<_> =
        pieces.iter().map(|piece| relatives(known, &String::from_utf8_lossy(piece))).collect();
    for name in names.iter().filter(|_| !new.is_empty()) {
        let Some(table) = model.tensor(name)? else { continue };
        let (mut shape, values) = (table.shape().to_vec(), table.values());
        let (width, handicap) = (values.len() / shape[0], if shape.len() == 1 { HANDICAP } else { 0.0 });
        let row = |rows: &Vec<usize>| {
            let sum = |column| rows.iter().map(|row| values[row * width + column]).sum::<f32>();
            (0..width).map(|column| sum(column) / rows.len().max(1) as f32 - handicap).collect::<Vec<_>>()
        };
        let (before, after) = values.split_at(first_new * width);
        shape[0] += new.len();
        let rows: Vec<_> = relatives.iter().flat_map(row).collect();
        model.replace(name, Parameter::new(&shape, [before, &rows, after].concat()));
    }
    Ok(new)
}

/// The tokens of the letters that sound most like a new one, or else those of all letters. If it starts a
/// word, so do they.
fn relatives(vocabulary: &Vocabulary, new: &str) -> Vec<usize> {
    let (space, new) = new.split_at(usize::from(new.starts_with(' ')));
    let letters = vocabulary.pieces().iter().enumerate().filter_map(|(id, piece)| {
        let letter: char = str::from_utf8(piece).ok()?.strip_prefix(space)?.parse().ok()?;
        letter.is_alphabetic().then_some((id, letter))
    });
    let find = |wanted: char| {
        let alike = letters.clone().filter(|(_, letter)| letter.eq_ignore_ascii_case(&wanted));
        alike
            .min_by_key(|(_, letter)| letter.is_uppercase() != new.contains(char::is_uppercase))
            .map(|(id, _)| id)
    };
    let latin: Vec<_> = any_ascii::any_ascii(new).chars().filter_map(find).collect();
    if latin.is_empty() { letters.map(|(id, _)| id).collect() } else { latin }
}
