//! Phones, and the contexts that change how they sound.

/// A phone's number in a [`Dictionary`](crate::Dictionary).
pub type Phone = u16;

/// A pause, and the neighbour of the phones at each end of an utterance.
pub const SILENCE: Phone = 0;
/// All of a word that has no pronunciation.
pub const UNKNOWN: Phone = 1;
/// The states of each phone.
pub const STATES: usize = 3;

/// Where in its word a phone is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs)]
pub enum Place {
    Inside,
    First,
    Last,
    Alone,
}

impl Place {
    /// Of the phone at an index, in a word of so many.
    pub fn of(index: usize, length: usize) -> Self {
        match (index == 0, index + 1 == length) {
            (false, false) => Self::Inside,
            (true, false) => Self::First,
            (false, true) => Self::Last,
            (true, true) => Self::Alone,
        }
    }
}

/// A phone between its neighbours, which may be in other words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs)]
pub struct Triphone {
    pub phone: Phone,
    pub left: Phone,
    pub right: Phone,
    pub place: Place,
}

impl Triphone {
    /// A phone that is a whole utterance.
    pub const fn alone(phone: Phone) -> Self {
        Self { phone, left: SILENCE, right: SILENCE, place: Place::Alone }
    }

    /// The phone at an index of a word that comes between `before` and `after`.
    pub fn within(word: &[Phone], index: usize, [before, after]: [Phone; 2]) -> Self {
        Self {
            phone: word[index],
            left: word[..index].last().copied().unwrap_or(before),
            right: word.get(index + 1).copied().unwrap_or(after),
            place: Place::of(index, word.len()),
        }
    }
}

/// Whether a phone is one sound, with a start and an end. The others ignore their neighbours, and may repeat
/// their states or skip one.
pub(crate) fn is_ordered(phone: Phone) -> bool {
    phone > UNKNOWN
}
