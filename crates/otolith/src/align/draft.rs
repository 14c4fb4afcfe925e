//! One transcript on its way to being timed: first by anchors, then gap by gap.

use std::ops::Range;

use otolith_models::aligning::Placement;
use otolith_search::forced;
use otolith_text::Word;

use super::alignment::{AlignedWord, Untranscribed};
use super::gap::{CONVINCING, Gap};
use super::{Misfit, timeline, words};

/// A transcript belongs to its audio if the model confirms this share of its words, or of those heard.
pub(super) const LEAST_AGREEMENT: f64 = 0.25;

pub(super) struct Draft {
    text: Vec<Word>,
    heard: Vec<Word>,
    /// The seconds of the recording that its audio covers.
    bounds: Range<f64>,
    /// For each word of the text, if it is anchored.
    anchored: Vec<Option<Placement>>,
    /// How many words the model can spell.
    spelt: usize,
    pub gaps: Vec<Gap>,
}

/// How many words the model can spell, unless it cannot spell most.
pub(super) fn check_alphabet(text: &[Word], is_spelt: &[bool]) -> Result<usize, Misfit> {
    let spelt = is_spelt.iter().filter(|is_spelt| **is_spelt).count();
    let foreign: Vec<_> = (text.iter().zip(is_spelt))
        .filter(|(word, is_spelt)| !**is_spelt && words::is_sayable(word) && words::figures(word) == 0)
        .collect();
    if foreign.len() > spelt {
        return Err(Misfit::Alphabet { example: foreign[0].0.word.clone() });
    }
    Ok(spelt)
}

impl Draft {
    /// Gives the words that agree with those `heard` their times.
    pub fn new(
        text: &str,
        heard: Vec<Word>,
        bounds: Range<f64>,
        can_spell: impl Fn(&Word) -> bool,
    ) -> Result<Self, Misfit> {
        let (text, heard) =
            (words::split(text), heard.into_iter().flat_map(words::split_heard).collect::<Vec<_>>());
        let is_spelt: Vec<_> = text.iter().map(can_spell).collect();
        let spelt = check_alphabet(&text, &is_spelt)?;

        let sayable: Vec<_> = (0..text.len()).filter(|index| words::is_sayable(&text[*index])).collect();
        let anchors =
            forced::anchors(&words::terms(sayable.iter().map(|index| &text[*index])), &words::terms(&heard));
        let mut anchored = vec![None; text.len()];
        for anchor in &anchors {
            for (index, word) in sayable[anchor.text..].iter().zip(&heard[anchor.heard..]).take(anchor.length)
            {
                anchored[*index] =
                    Some(Placement { start: word.start, end: word.end, confidence: word.confidence });
            }
        }
        let gaps = forced::gaps(&anchors, sayable.len(), heard.len()).into_iter().map(|gap| {
            let own = sayable[gap.text].iter().map(|&index| (index, text[index].clone(), is_spelt[index]));
            Gap::new(own, &heard, gap.heard, bounds.clone())
        });
        Ok(Self { gaps: gaps.collect(), text, heard, bounds, anchored, spelt })
    }

    /// Once the gaps have been searched: every word with its time, and the speech that is left over.
    pub fn finish(self) -> Result<(Vec<AlignedWord>, Vec<Untranscribed>), Misfit> {
        let (mut places, mut untranscribed) = (self.anchored, Vec::new());
        let mut confirmed = places.iter().flatten().count();
        for mut gap in self.gaps {
            gap.settle();
            confirmed += gap.entries.iter().filter(|entry| entry.is_confirmed()).count();
            untranscribed.extend(gap.untranscribed());
            gap.entries.iter().for_each(|entry| places[entry.index] = entry.place);
        }
        let needed = (LEAST_AGREEMENT * self.spelt.min(self.heard.len()) as f64).max(1.0);
        let is_silent =
            self.heard.is_empty() && places.iter().flatten().all(|place| place.confidence < CONVINCING);
        if self.spelt > 0 && (is_silent || (confirmed as f64) < needed) {
            return Err(Misfit::new(confirmed, &self.text, &self.heard));
        }
        Ok((timeline::lay_out(self.text, &places, self.bounds), untranscribed))
    }
}
