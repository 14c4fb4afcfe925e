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
        // A table of the wrong size is reported when its layer is built.
        let Some(table) = model.tensor(name)?.filter(|table| table.shape().first() >= Some(&first_new))
        else {
            continue;
        };
        let kept = |rows: Range<usize>| rows.map(|row| vec![row]);
        let rows = kept(0..first_new).chain(relatives.clone()).chain(kept(first_new..table.shape()[0]));
        let mut table = mean_rows(&table, &rows.collect::<Vec<_>>());
        if table.shape().len() == 1 {
            table.values_mut()[new.clone()].iter_mut().for_each(|bias| *bias -= HANDICAP);
        }
        model.replace(name, table);
    }
    Ok(new)
}

/// A tensor with a row for each list of rows of another: their mean.
pub fn mean_rows(table: &Parameter, lists: &[Vec<usize>]) -> Parameter {
    let (values, width) = (table.values(), table.values().len() / table.shape()[0]);
    let rows = lists.iter().flat_map(|rows| {
        let sum = move |column| rows.iter().filter_map(|row| values.get(row * width + column)).sum::<f32>();
        (0..width).map(move |column| sum(column) / rows.len().max(1) as f32)
    });
    Parameter::new(&[&[lists.len()], &table.shape()[1..]].concat(), rows.collect())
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
