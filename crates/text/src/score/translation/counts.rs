//! The n-gram counts from which BLEU and chrF follow. Those of a corpus are the sums of its sentences'.

use std::iter::Sum;
use std::ops::AddAssign;

use foldhash::{HashMap, HashMapExt};

use super::tokenizer::is_space;
use super::{Metric, Tokenizer};

const WORD_ORDERS: usize = 4;
const CHARACTER_ORDERS: usize = 6;
/// How much more recall weighs than precision in chrF.
const BETA: f64 = 2.0;

/// How much of some translations matches their references.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    words: [Order; WORD_ORDERS],
    characters: [Order; CHARACTER_ORDERS],
}

/// The n-grams of one length.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Order {
    reference: usize,
    hypothesis: usize,
    /// Each of the reference's is matched once at most.
    matches: usize,
}

impl Counts {
    pub(super) fn of(reference: &str, hypothesis: &str, tokenizer: Tokenizer) -> Self {
        let texts = [reference, hypothesis];
        let (parted, mut numbers) = (texts.map(|text| tokenizer.part(text)), HashMap::new());
        let words = parted.each_ref().map(|text| {
            let words = text.split(is_space).filter(|word| !word.is_empty());
            let number = |word| {
                let next = numbers.len() as u32;
                *numbers.entry(word).or_insert(next)
            };
            words.map(number).collect()
        });
        let characters = texts.map(|text| text.chars().filter(|&c| !is_space(c)).map(u32::from).collect());
        // chrF does not hold n-grams against a sentence whose reference is too short to have any.
        let characters =
            orders(characters).map(|order| if order.reference == 0 { Order::default() } else { order });
        Self { words: orders(words), characters }
    }

    /// From 0 to 100.
    pub fn score(&self, metric: Metric) -> f64 {
        match metric {
            Metric::Bleu => self.bleu(),
            Metric::Chrf => self.chrf(),
        }
    }

    /// In BLEU's words.
    pub fn reference_length(&self) -> usize {
        self.words[0].reference
    }

    /// In BLEU's words.
    pub fn hypothesis_length(&self) -> usize {
        self.words[0].hypothesis
    }

    /// BLEU's factor, from 0 to 1, for translations that are shorter than their references.
    pub fn brevity_penalty(&self) -> f64 {
        let (wanted, written) = (self.reference_length(), self.hypothesis_length());
        if written < wanted { (1.0 - wanted as f64 / written as f64).exp() } else { 1.0 }
    }

    /// BLEU's precisions of one to four words, in percent. Unless no word matches, the lengths without a match
    /// count as having half of one, then a quarter, and so on.
    pub fn precisions(&self) -> [f64; WORD_ORDERS] {
        let mut credit = 1.0;
        self.words.map(|Order { hypothesis, matches, .. }| {
            if hypothesis == 0 || self.words[0].matches == 0 {
                return 0.0;
            }
            if matches == 0 {
                credit /= 2.0;
            }
            100.0 * (matches as f64).max(credit) / hypothesis as f64
        })
    }

    fn bleu(&self) -> f64 {
        self.brevity_penalty() * self.precisions().iter().product::<f64>().sqrt().sqrt()
    }

    fn chrf(&self) -> f64 {
        let orders = || self.characters.iter().filter(|order| order.hypothesis > 0);
        if orders().all(|order| order.matches == 0) {
            return 0.0;
        }
        let mean_share = |total: fn(&Order) -> usize| {
            orders().map(|order| order.matches as f64 / total(order) as f64).sum::<f64>()
                / orders().count() as f64
        };
        let (precision, recall) = (mean_share(|order| order.hypothesis), mean_share(|order| order.reference));
        100.0 * (1.0 + BETA * BETA) * precision * recall / (BETA * BETA * precision + recall)
    }
}

/// Matches the n-grams up to length `N`. Symbols must fit in `128 / N` bits, so that an n-gram is one number.
fn orders<const N: usize>([reference, hypothesis]: [Vec<u32>; 2]) -> [Order; N] {
    let key = |ngram: &[u32]| ngram.iter().fold(0, |key, &symbol| key << (128 / N) | u128::from(symbol));
    let mut unmatched = HashMap::<_, u32>::with_capacity(reference.len());
    std::array::from_fn(|shorter| {
        let (wanted, written) = (reference.windows(shorter + 1), hypothesis.windows(shorter + 1));
        let mut order = Order { reference: wanted.len(), hypothesis: written.len(), matches: 0 };
        unmatched.clear();
        wanted.for_each(|ngram| *unmatched.entry(key(ngram)).or_default() += 1);
        for ngram in written {
            if let Some(left @ 1..) = unmatched.get_mut(&key(ngram)) {
                *left -= 1;
                order.matches += 1;
            }
        }
        order
    })
}

impl AddAssign<&Self> for Counts {
    fn add_assign(&mut self, other: &Self) {
        fn add<const N: usize>(totals: &mut [Order; N], more: &[Order; N]) {
            for (total, order) in totals.iter_mut().zip(more) {
                total.reference += order.reference;
                total.hypothesis += order.hypothesis;
                total.matches += order.matches;
            }
        }
        add(&mut self.words, &other.words);
        add(&mut self.characters, &other.characters);
    }
}

impl<'a> Sum<&'a Self> for Counts {
    fn sum<I: Iterator<Item = &'a Self>>(parts: I) -> Self {
        let mut total = Self::default();
        parts.for_each(|part| total += part);
        total
    }
}
