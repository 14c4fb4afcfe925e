//! Chooses the utterances that are joined.

use std::collections::BTreeMap;
use std::iter;

use fastrand::Rng;

use super::Settings;

/// An utterance that may become a part.
#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    /// Spelt alike for all of one language.
    pub language: &'a str,
    /// More than zero.
    pub seconds: f64,
}

/// The parts of each joined utterance, as indices of `sources`. The `settings` must pass their check.
///
/// A language's expected share of the time is halfway between its share of `sources` and an equal share. Each
/// of its utterances is used once before any is used again. The result is short of the wanted duration only
/// if all have been used as often as they may be.
pub fn draw(sources: &[Source], settings: &Settings, rng: &mut Rng) -> Vec<Vec<usize>> {
    let [fewest, most] = settings.parts;
    let (mut decks, mut dealer) = (decks(sources, settings), rng.fork());
    // A part that does not fit starts the next utterance, so long ones are used as often as short ones.
    let mut dealt = iter::from_fn(|| deal(&mut decks, &mut dealer)).peekable();
    let (mut joined, mut lacking) = (Vec::new(), settings.wanted_seconds(sources));
    while lacking > 0.0 && dealt.peek().is_some() {
        let (mut parts, mut seconds) = (Vec::new(), 0.0);
        for _ in 0..rng.usize(fewest..=most) {
            let fits =
                |next: &usize| !parts.contains(next) && settings.allows(seconds + sources[*next].seconds);
            let Some(part) = dealt.next_if(fits) else { break };
            parts.push(part);
            seconds += sources[part].seconds;
        }
        if parts.len() >= fewest {
            joined.push(parts);
            lacking -= seconds;
        }
    }
    joined
}

/// The utterances of one language, which are shuffled anew for each round.
struct Deck {
    cards: Vec<usize>,
    /// In proportion to the chance that it is dealt from.
    weight: f64,
    /// How many more times it can be.
    left: usize,
}

fn decks(sources: &[Source], settings: &Settings) -> Vec<Deck> {
    let mut languages = BTreeMap::<_, (Vec<_>, f64)>::new();
    for (index, source) in sources.iter().enumerate().filter(|(_, source)| settings.allows(source.seconds)) {
        let (cards, seconds) = languages.entry(source.language).or_default();
        cards.push(index);
        *seconds += source.seconds;
    }
    let (count, total) =
        (languages.len() as f64, languages.values().map(|(_, seconds)| seconds).sum::<f64>());
    let deck = |(cards, seconds): (Vec<_>, f64)| {
        let (share, mean_seconds) = ((seconds / total + 1.0 / count) / 2.0, seconds / cards.len() as f64);
        Deck { weight: share / mean_seconds, left: cards.len() * settings.max_uses, cards }
    };
    languages.into_values().map(deck).collect()
}

fn deal(decks: &mut Vec<Deck>, rng: &mut Rng) -> Option<usize> {
    let mut point = rng.f64() * decks.iter().map(|deck| deck.weight).sum::<f64>();
    let is_reached = |deck: &Deck| {
        point -= deck.weight;
        point < 0.0
    };
    let chosen = decks.iter().position(is_reached).or(decks.len().checked_sub(1))?;
    let Deck { cards, left, .. } = &mut decks[chosen];
    if left.is_multiple_of(cards.len()) {
        rng.shuffle(cards);
    }
    *left -= 1;
    let card = cards[*left % cards.len()];
    if *left == 0 {
        decks.remove(chosen);
    }
    Some(card)
}
