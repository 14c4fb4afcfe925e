//! cpWER: each talker's words are joined, and the talkers are paired in the way that gives fewest errors.

use std::collections::HashMap;
use std::hash::Hash;

use rayon::prelude::*;

use super::align::{Convention, gain};
use super::assignment::assign;
use super::{Counts, Error, Options, Score, Transcript, Utterance, unpaired};

/// The errors behind the cpWER of one recording, given the text of each talker on each side, in any order.
///
/// ```
/// use otolith_text::score::{Options, count_talkers};
///
/// let counts = count_talkers(&["good morning", "thank you"], &["thank you", "good"], Options::default());
/// assert_eq!((counts.deletions, counts.error_rate()), (1, Some(25.0)));
/// ```
pub fn count_talkers(said: &[impl AsRef<str>], heard: &[impl AsRef<str>], options: Options) -> Counts {
    let said = said.iter().map(|text| Talker::new(None, text.as_ref(), options));
    let heard = heard.iter().map(|text| Talker::new(None, text.as_ref(), options));
    pair_talkers("", said.collect(), heard.collect(), options).iter().map(Utterance::counts).sum()
}

impl<'a> Score<'a> {
    /// Scores recordings with several talkers by cpWER.
    ///
    /// Transcripts with the same id belong to one recording, and those that also share a speaker are joined
    /// in the order given. The result has an [`Utterance`] for each reference talker, and one for each
    /// hypothesis talker that is left over.
    ///
    /// # Errors
    ///
    /// As for [`Score::new`].
    pub fn of_talkers(
        references: &[Transcript<'a>],
        hypotheses: &[Transcript<'a>],
        options: Options,
    ) -> Result<Self, Error> {
        let [said, heard] = [references, hypotheses].map(|side| group(side, |turn| turn.id));
        let (missing, unknown) = unpaired(&said, &heard, |(id, _)| id)?;
        let heard: HashMap<_, _> = heard.into_iter().collect();
        let recordings = said.par_iter().flat_map_iter(|(id, said)| {
            let heard = heard.get(id).map_or(&[][..], Vec::as_slice);
            pair_talkers(id, talkers(said, options), talkers(heard, options), options)
        });
        Self { utterances: recordings.collect(), missing, unknown }.with_words()
    }
}

#[derive(Default)]
struct Talker<'a> {
    name: Option<&'a str>,
    /// Normalised.
    text: String,
}

impl<'a> Talker<'a> {
    fn new(name: Option<&'a str>, text: &str, options: Options) -> Self {
        Self { name, text: options.words(text) }
    }
}

fn talkers<'a>(turns: &[Transcript<'a>], options: Options) -> Vec<Talker<'a>> {
    let join = |(name, turns): (_, Vec<Transcript>)| {
        let texts: Vec<_> = turns.iter().map(|turn| turn.text).collect();
        Talker::new(name, &texts.join(" "), options)
    };
    group(turns, |turn| turn.speaker).into_iter().map(join).collect()
}

fn pair_talkers<'a>(
    id: &'a str,
    said: Vec<Talker<'a>>,
    heard: Vec<Talker<'a>>,
    Options { unit, .. }: Options,
) -> Vec<Utterance<'a>> {
    // A talker without a partner gains nothing, so the smaller side needs no padding.
    let [said_tokens, heard_tokens] =
        [&said, &heard].map(|side| side.iter().map(|talker| unit.tokens(&talker.text)).collect::<Vec<_>>());
    let gains: Vec<_> = (said_tokens.par_iter())
        .flat_map(|said| heard_tokens.par_iter().map(move |heard| gain(said, heard, Convention::Kaldi)))
        .collect();
    let partners = assign(&gains, said.len(), heard.len());

    let mut unclaimed: Vec<_> = heard.into_iter().map(Some).collect();
    let claim =
        |partner: Option<usize>| partner.and_then(|index| unclaimed[index].take()).unwrap_or_default();
    let mut pairs: Vec<_> = said.into_iter().zip(partners.into_iter().map(claim)).collect();
    let left_over = unclaimed.into_iter().flatten().filter(|talker| !talker.text.is_empty());
    pairs.extend(left_over.map(|talker| (Talker::default(), talker)));

    let aligned = pairs.into_par_iter().map(|(said, heard)| Utterance {
        speaker: said.name,
        heard_as: heard.name,
        ..Utterance::new(id, said.text, heard.text, unit, Convention::Kaldi)
    });
    aligned.collect()
}

/// The items that share each key, in order of first appearance.
fn group<T: Copy, K: Copy + Eq + Hash>(items: &[T], key_of: impl Fn(&T) -> K) -> Vec<(K, Vec<T>)> {
    let (mut groups, mut places) = (Vec::new(), HashMap::new());
    for item in items {
        let place = *places.entry(key_of(item)).or_insert_with_key(|&key| {
            groups.push((key, Vec::new()));
            groups.len() - 1
        });
        groups[place].1.push(*item);
    }
    groups
}
