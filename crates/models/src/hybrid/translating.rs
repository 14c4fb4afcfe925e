//! The search for a translation, and the times of its words.

use std::ops::Range;

use otolith_search::beam::{BeamSearch, Ending, Hypothesis, Proposer, Scorer};
use otolith_search::fusion::{Fusion, LabelScorer};
use otolith_search::joint::Scored;
use otolith_text::vocabulary::Token;

/// The seconds in which a translation's tokens are timed. It may have more of them than the clip has frames.
pub(super) const TICK: f64 = 0.001;
/// A translation has at most so many tokens for each frame, and so many more.
const MOST_TOKENS: (usize, usize) = (2, 16);

/// The hypotheses of each sequence of so many frames, best first.
///
/// No CTC score keeps the decoder from ending early, so results are ranked by their score for each token.
pub(super) fn search(
    decoder: &mut dyn Proposer,
    frames: &[usize],
    beam: usize,
    end: u32,
    fusion: Option<Fusion>,
) -> Vec<Vec<Scored>> {
    let mut text = fusion.map(|fusion| LabelScorer::new(fusion, end));
    let mut scorers: Vec<_> = text.iter_mut().map(|text| (1.0, text as &mut dyn Scorer)).collect();
    let limits: Vec<_> = frames.iter().map(|frames| MOST_TOKENS.0 * frames + MOST_TOKENS.1).collect();
    let search = BeamSearch {
        beam,
        shortlist: beam + beam.div_ceil(2),
        end,
        length_exponent: 1.0,
        proposer_weight: 1.0,
        ending: Ending::FullBeam,
    };
    let scored = |hypothesis: Hypothesis| Scored {
        total: hypothesis.score,
        decoder: Some(hypothesis.proposer_total()),
        ctc: None,
        ended: hypothesis.ended,
        tokens: hypothesis.tokens.into_iter().filter(|token| *token != end).collect(),
    };
    let results = search.run(decoder, &mut scorers, &limits);
    results.into_iter().map(|hypotheses| hypotheses.into_iter().map(scored).collect()).collect()
}

/// Spreads tokens with these log-probabilities evenly over the seconds of the speech. The words of a
/// translation come in an order of their own, so none has a truer time.
pub(super) fn spread(tokens: &[u32], scores: &[f32], speech: Range<f64>) -> Vec<Token> {
    let step = (speech.end - speech.start) / tokens.len() as f64;
    let tick = |place: usize| ((speech.start + step * place as f64) / TICK).round() as usize;
    let placed = tokens.iter().zip(scores).enumerate().map(|(place, (id, score))| Token {
        id: *id,
        start: tick(place),
        end: tick(place + 1),
        probability: score.exp(),
    });
    placed.collect()
}
