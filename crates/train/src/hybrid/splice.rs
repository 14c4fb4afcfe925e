//! Makes new sentences from the words of old ones (after Lam et al. 2021).
//!
//! A model that has heard a small corpus hundreds of times knows its sentences by heart, and stops
//! listening to their words. Once its CTC can place the words, they are cut out and exchanged.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use fastrand::Rng;
use otolith_audio::features::Features;
use otolith_data::Measured;
use otolith_models::hybrid::Encoded;
use otolith_text::language::{self, Run};
use otolith_text::vocabulary::Vocabulary;
use serde::{Deserialize, Serialize};

use crate::corpus::{Corpus, text};

/// The shares of the schedule at which the words are placed.
pub(super) const MOMENTS: &[f64] = &[0.2, 0.45];
/// Checkpoints hold the cuts, and a larger corpus has sentences enough.
pub(super) const MAX_UTTERANCES: usize = 100_000;
/// The utterances that lend words to one other. Each may have to be decoded.
const DONORS: usize = 3;
/// A model that is less sure than this of an utterance's words, on average, cannot be trusted to place them.
const LEAST_CONFIDENCE: f32 = 0.5;

/// Samples fade in and out for this long at a joint, which would otherwise click.
const FADE_SECONDS: f64 = 0.002;

/// Where the words are.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Cuts {
    /// How many of the moments have passed.
    rounds: usize,
    /// For each utterance, the frames of features between its words, if they are known.
    between: Vec<Option<Vec<u32>>>,
}

impl From<Vec<Option<Vec<u32>>>> for Cuts {
    fn from(between: Vec<Option<Vec<u32>>>) -> Self {
        Self { rounds: 1, between }
    }
}

impl Cuts {
    /// Calls `find` if one more of the `moments` has passed.
    pub fn refresh<E>(
        &mut self,
        moments: &[f64],
        progress: f64,
        find: impl FnOnce() -> Result<Vec<Option<Vec<u32>>>, E>,
    ) -> Result<(), E> {
        let rounds = moments.iter().filter(|moment| progress >= **moment).count();
        if rounds > self.rounds {
            *self = Self { rounds, between: find()? };
        }
        Ok(())
    }

    fn of(&self, utterance: usize) -> Option<&[u32]> {
        self.between.get(utterance)?.as_deref()
    }
}

/// The frames of features that lie midway between a clip's words. Each encoder frame stands for `factor`.
pub(super) fn cut(
    encoded: &Encoded,
    clip: usize,
    (text, tokens): (&str, &[u32]),
    vocabulary: &Vocabulary,
    factor: f64,
) -> Option<Vec<u32>> {
    let words = vocabulary.words(&encoded.align(clip, tokens)?, factor);
    let confidence = words.iter().map(|word| word.confidence).sum::<f32>() / words.len() as f32;
    let between =
        words.array_windows().map(|[before, after]| ((before.end + after.start) / 2.0 + factor / 4.0) as u32);
    (words.len() == language::without_tokens(text).split_whitespace().count()
        && confidence >= LEAST_CONFIDENCE)
        .then(|| between.collect())
}

/// Knows whose words may stand in for each utterance's.
pub(super) struct Splicer {
    /// For each run of each utterance, those of its speaker and language, each as often as it has words.
    donors: Vec<Vec<Arc<[RunIndex]>>>,
    /// The share of words that are replaced.
    share: f64,
    features: Features,
}

/// An utterance, and one of the [runs](language::runs) of its text.
type RunIndex = (u32, u32);

/// Some of the values of an utterance.
type Piece = (Arc<[f32]>, Range<usize>);

impl Splicer {
    /// Utterances with no speaker count as one speaker's, and likewise for the language.
    pub fn new(utterances: &[Measured], share: f64, features: Features) -> Self {
        let (mut words, mut keys) = (HashMap::<_, Vec<_>>::new(), Vec::new());
        for (measured, index) in utterances.iter().zip(0..) {
            let own =
                language::runs(text(measured)).into_iter().zip(0..).map(|(Run { language, text }, run)| {
                    let utterance = &measured.utterance;
                    let key = (
                        &utterance.speaker,
                        language.or(utterance.language.as_deref().map(language::canonical)),
                    );
                    words
                        .entry(key.clone())
                        .or_default()
                        .extend(text.split_whitespace().map(|_| (index, run)));
                    key
                });
            keys.push(own.collect::<Vec<_>>());
        }
        let words: HashMap<_, Arc<[_]>> = words.into_iter().map(|(key, words)| (key, words.into())).collect();
        let donors = keys.iter().map(|own| own.iter().map(|key| words[key].clone()).collect());
        Self { donors: donors.collect(), share, features }
    }

    /// An utterance's features and text with some words replaced, if its words have been placed.
    pub fn features(
        &self,
        corpus: &Corpus,
        cuts: &Cuts,
        index: usize,
        speed: f64,
        rng: &mut Rng,
    ) -> Option<(Vec<f32>, String)> {
        let source =
            Source { read: |index| corpus.features(index, speed).ok(), frame: self.features.width(), speed };
        let (pieces, text) = self.choose(corpus, cuts, index, source, rng)?;
        Some((pieces.iter().map(|(whole, span)| &whole[span.clone()]).collect::<Vec<_>>().concat(), text))
    }

    /// The same for its samples.
    pub fn samples(
        &self,
        corpus: &Corpus,
        cuts: &Cuts,
        index: usize,
        speed: f64,
        rng: &mut Rng,
    ) -> Option<(Vec<f32>, String)> {
        let rate = f64::from(self.features.rate);
        let frame = (self.features.hop_seconds() * rate).round() as usize;
        let source = Source { read: |index| corpus.samples(index, speed).ok(), frame, speed };
        let (pieces, text) = self.choose(corpus, cuts, index, source, rng)?;
        Some((join(&pieces, (FADE_SECONDS * rate) as usize), text))
    }

    /// A piece for each word of the new sentence, and its text.
    fn choose(
        &self,
        corpus: &Corpus,
        cuts: &Cuts,
        index: usize,
        Source { read, frame, speed }: Source<impl Fn(usize) -> Option<Arc<[f32]>>>,
        rng: &mut Rng,
    ) -> Option<(Vec<Piece>, String)> {
        let (own, text) = ((index, cuts.of(index).and_then(|_| read(index))?), corpus.text(index));
        let (mut pieces, mut words) = (Vec::new(), Vec::new());
        for (run, (Run { language, .. }, donors)) in
            language::runs(text).iter().zip(&self.donors[index]).enumerate()
        {
            words.extend(language.as_deref().map(language::token));
            let (mut lenders, mut replaced) = (Vec::new(), 0);
            for word in words_of(text, run) {
                let (donor, run) = donors[rng.usize(..donors.len())];
                let (donor, run) = (donor as usize, run as usize);
                let ((source, whole), (place, word)) = if rng.f64() < self.share && cuts.of(donor).is_some() {
                    if lenders.len() < DONORS {
                        lenders.push(((donor, read(donor)?), words_of(corpus.text(donor), run)));
                    }
                    let (lender, offered) = &lenders[replaced % DONORS];
                    replaced += 1;
                    (lender, offered[rng.usize(..offered.len())])
                } else {
                    (&own, word)
                };
                let frames = span(cuts.of(*source)?, place, speed, whole.len() / frame);
                pieces.push((whole.clone(), frames.start * frame..frames.end * frame));
                words.push(word.into());
            }
        }
        // A mark such as `[BR]` may have moved to the front.
        let spliced = words.join(" ");
        Some((pieces, if language::has_tokens(text) { spliced } else { language::escape(spliced) }))
    }
}

/// The words of a run, each with its place in the whole text.
fn words_of(text: &str, run: usize) -> Vec<(usize, &str)> {
    let runs = language::runs(text);
    let before = runs[..run].iter().map(|run| run.text.split_whitespace().count()).sum();
    (before..).zip(runs[run].text.split_whitespace()).collect()
}

/// What words are cut from.
struct Source<F> {
    /// Gives an utterance's values.
    read: F,
    /// The values in each frame of features.
    frame: usize,
    speed: f64,
}

/// Pieces of audio in a row. Each run of them that was not cut apart fades in and out over so many samples.
fn join(pieces: &[Piece], fade: usize) -> Vec<f32> {
    let mut joined = Vec::new();
    for run in pieces.chunk_by(|a, b| Arc::ptr_eq(&a.0, &b.0) && a.1.end == b.1.start) {
        let (start, (whole, first), (_, last)) = (joined.len(), &run[0], &run[run.len() - 1]);
        joined.extend_from_slice(&whole[first.start..last.end]);
        let own = &mut joined[start..];
        for step in 0..fade.min(own.len() / 2) {
            let gain = (step as f32 + 0.5) / fade as f32;
            own[step] *= gain;
            own[own.len() - 1 - step] *= gain;
        }
    }
    joined
}

/// The frames of a word, in an utterance that has so many at this speed.
fn span(between: &[u32], place: usize, speed: f64, frames: usize) -> Range<usize> {
    let at = |cut: &u32| frames.min((f64::from(*cut) / speed).round() as usize);
    let start = place.checked_sub(1).and_then(|before| between.get(before)).map_or(0, at);
    start..between.get(place).map_or(frames, at).max(start)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::Recipe;
    use crate::recipe::Objective;

    #[test]
    fn the_words_of_an_utterance_tile_it_at_any_speed() {
        let spans = |speed, frames| [0, 1, 2].map(|place| span(&[30, 99], place, speed, frames));
        assert_eq!(spans(1.0, 100), [0..30, 30..99, 99..100]);
        assert_eq!(spans(0.5, 200), [0..60, 60..198, 198..200]);
        assert_eq!(spans(2.0, 49), [0..15, 15..49, 49..49]);
    }

    #[test]
    fn words_are_replaced_within_their_language() {
        let mut utterances = otolith_data::check("../../samples".as_ref(), false).unwrap().usable;
        let texts = ["[EN] a b [DE] c d", "[DE] e f [EN] g h", "i j k l"];
        utterances.truncate(texts.len());
        for (Measured { utterance, .. }, text) in utterances.iter_mut().zip(texts) {
            (utterance.text, utterance.language) = (Some(text.into()), Some("fr".into()));
        }
        let Objective::Hybrid(recipe) = Recipe::load("conformer", &[""; 0]).unwrap().objective else {
            panic!()
        };
        let splicer = Splicer::new(&utterances, 0.5, recipe.features.clone());
        let corpus = Corpus::new(utterances, &recipe.features, &[], 0);
        let cuts = Cuts { rounds: 1, between: vec![Some(vec![1, 2, 3]); 3] };
        // The sound of a word is one frame, with the number of its letter.
        let read =
            |index: usize| Some((0..4).map(|place| f32::from(b'a' + 4 * index as u8 + place)).collect());
        let mut seen = [BTreeSet::new(), BTreeSet::new()];
        for seed in 0..50 {
            let source = Source { read, frame: 1, speed: 1.0 };
            let (pieces, text) =
                splicer.choose(&corpus, &cuts, 0, source, &mut Rng::with_seed(seed)).unwrap();
            let sound: Vec<_> =
                pieces.iter().map(|(whole, span)| char::from(whole[span.start] as u8)).collect();
            assert_eq!(text, format!("[EN] {} {} [DE] {} {}", sound[0], sound[1], sound[2], sound[3]));
            seen.iter_mut().zip(sound.chunks(2)).for_each(|(seen, own)| seen.extend(own.to_vec()));
        }
        assert_eq!(seen.map(String::from_iter), ["abgh", "cdef"]);
    }

    #[test]
    fn audio_fades_only_where_it_was_cut() {
        let [ones, twos] = [1.0, 2.0].map(|value| Arc::<[f32]>::from([value; 9]));
        let pieces = [(ones.clone(), 0..2), (ones, 2..5), (twos, 5..8)];
        assert_eq!(join(&pieces, 1), [0.5, 1.0, 1.0, 1.0, 0.5, 1.0, 2.0, 1.0]);
    }
}
