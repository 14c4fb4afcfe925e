//! The searches over one batch of encoded clips.

use std::ops::Range;
use std::sync::Arc;

use burn::prelude::*;
use otolith_nn::{HostMatrix, pick_rows, starts};
use otolith_search::Pruning;
use otolith_search::beam::Proposer;
use otolith_search::ctc::Posteriors;
use otolith_search::joint::{self, Scored};
use otolith_text::tokenizer::Tokenizer;
use otolith_text::vocabulary::Token;

use super::choice::Choice;
use super::decoder::Decoder;
use super::network::Network;
use super::proposer::DecoderProposer;
use super::translating;
use crate::Search;
use crate::guide::Guide;

/// A search, with all its settings.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Decoding {
    /// Which search.
    pub search: Search,
    /// Its width.
    pub beam: usize,
    /// CTC's share of the score. The decoder has the rest.
    pub ctc_weight: f32,
    /// Whether it is for the translation, of a model that has one. That is the decoder's alone.
    pub translate: bool,
}

/// CTC's view of each sequence of `[frames, tokens]` log-probabilities.
pub(super) fn posteriors(scores: &HostMatrix, lengths: &[usize]) -> Vec<Posteriors> {
    let tokens = scores.columns();
    let own = starts(lengths)
        .zip(lengths)
        .map(|(start, length)| &scores.values()[start * tokens..][..length * tokens]);
    own.map(|scores| Posteriors::new(scores.to_vec(), tokens, Tokenizer::BLANK)).collect()
}

/// What the encoder and CTC made of some clips. Where a model has [branches](super::Config::branches), each
/// clip counts as one for each in turn.
pub struct Encoded<'a> {
    network: &'a Network,
    /// `[frames, width]`, as the decoder reads them.
    frames: Tensor<2>,
    lengths: Vec<usize>,
    posteriors: Option<Vec<Posteriors>>,
    /// The language tokens that may be written.
    choice: &'a Choice,
    /// For each clip, the one that CTC finds likeliest anywhere in it.
    likeliest: Vec<Option<Arc<str>>>,
}

impl<'a> Encoded<'a> {
    /// Takes the result of [`Network::encode`], with the same `languages`.
    pub(super) fn new(
        network: &'a Network,
        (frames, lengths): (Tensor<2>, Vec<usize>),
        languages: &[u32],
        choice: &'a Choice,
    ) -> Self {
        let scores = network.ctc.as_ref().map(|ctc| choice.scores(ctc.forward(frames.clone())));
        let mut rows = scores.iter().flat_map(HostMatrix::rows);
        let likeliest = lengths.iter().map(|length| choice.likeliest(rows.by_ref().take(*length))).collect();
        let posteriors = scores.as_ref().map(|scores| posteriors(scores, &lengths));
        let frames = network.languages.tell_decoder(frames, &lengths, languages);
        Self { network, frames, lengths, posteriors, choice, likeliest }
    }

    /// The hypotheses of each clip, best first. The model must have the parts that the search needs.
    pub fn search(&self, decoding: Decoding) -> Vec<Vec<Scored>> {
        self.guided_search(decoding, None)
    }

    /// The same with a guide's scorers, which is then also to put the hypotheses in order.
    pub(super) fn guided_search(&self, decoding: Decoding, guide: Option<Guide>) -> Vec<Vec<Scored>> {
        let Decoding { search, beam, ctc_weight, translate } = decoding;
        let by_ctc =
            |(tokens, score)| Scored { tokens, total: score, decoder: None, ctc: Some(score), ended: true };
        let posteriors = || self.posteriors.iter().flatten();
        let prefix_search = |own: &Posteriors| match guide {
            Some(guide) => own.fused_search(Pruning::wide(beam), guide.fusion()),
            None => own.prefix_search(beam),
        };
        let prefixes = || posteriors().map(|own| prefix_search(own).into_iter().map(by_ctc).collect());
        match search {
            Search::Greedy => {
                let best = posteriors()
                    .map(|own| (own, own.greedy().iter().map(|token| token.id).collect::<Vec<_>>()));
                best.map(|(own, tokens)| vec![by_ctc((tokens.clone(), own.log_likelihood(&tokens)))])
                    .collect()
            }
            Search::Prefix => prefixes().collect(),
            Search::Rescore => {
                prefixes().enumerate().map(|(clip, found)| self.rescore(clip, found, ctc_weight)).collect()
            }
            Search::Joint => {
                let (decoder, end) =
                    (self.decoder().filter(|_| ctc_weight < 1.0), self.network.decoder_end());
                let mut leader = decoder.map(|decoder| {
                    DecoderProposer::new(
                        decoder,
                        self.frames.clone(),
                        &self.lengths,
                        end,
                        self.decoder_choice(),
                    )
                });
                let leader = leader.as_mut().map(|leader| leader as &mut dyn Proposer);
                let fusion = guide.map(Guide::fusion);
                match leader {
                    Some(leader) if translate => {
                        translating::search(leader, &self.lengths, beam, end, fusion)
                    }
                    _ => {
                        let (blank, end) = (Tokenizer::BLANK, self.network.end());
                        let settings = joint::Settings { beam, ctc_weight, blank, end };
                        joint::fused_search(
                            leader,
                            self.posteriors.as_deref(),
                            &self.lengths,
                            settings,
                            fusion,
                        )
                    }
                }
            }
        }
    }

    fn rescore(&self, clip: usize, mut hypotheses: Vec<Scored>, ctc_weight: f32) -> Vec<Scored> {
        let sequences: Vec<_> = hypotheses.iter().map(|hypothesis| &hypothesis.tokens[..]).collect();
        let totals: Vec<f32> = self.read(clip, &sequences).iter().map(|scores| scores.iter().sum()).collect();
        for (hypothesis, decoder) in hypotheses.iter_mut().zip(totals) {
            hypothesis.decoder = Some(decoder);
            hypothesis.total = ctc_weight * hypothesis.total + (1.0 - ctc_weight) * decoder;
        }
        hypotheses.sort_by(|a, b| b.total.total_cmp(&a.total));
        hypotheses
    }

    /// The decoder's log-probability for each token of each sequence, and for its end.
    fn read(&self, clip: usize, sequences: &[&[u32]]) -> Vec<Vec<f32>> {
        let Some(decoder) = self.decoder().filter(|_| !sequences.is_empty()) else { return Vec::new() };
        let (length, count, end) = (self.lengths[clip], sequences.len(), self.network.decoder_end());
        let inputs: Vec<_> = sequences.iter().map(|tokens| [&[end], *tokens].concat()).collect();
        let frames = pick_rows(self.frames_of(clip), (0..count * length).map(|row| row % length));
        let scores = self.decoder_choice().scores(decoder.forward(&inputs, frames, &vec![length; count]));
        let mut rows = scores.rows();
        let own = |tokens: &&[u32]| {
            tokens.iter().chain([&end]).zip(&mut rows).map(|(token, row)| row[*token as usize]).collect()
        };
        sequences.iter().map(own).collect()
    }

    /// `[token][frame]`: where the decoder looks as it writes each of these tokens, and then the end.
    pub fn attention(&self, clip: usize, tokens: &[u32]) -> Option<Vec<Vec<f32>>> {
        Some(
            self.decoder()?
                .attention(&[&[self.network.decoder_end()], tokens].concat(), self.frames_of(clip)),
        )
    }

    /// Places tokens by CTC's best path, if they fit.
    pub fn align(&self, clip: usize, tokens: &[u32]) -> Option<Vec<Token>> {
        self.posteriors.as_ref()?[clip].align(tokens)
    }

    /// Places a hypothesis's tokens: by CTC if it can, and otherwise where the decoder looks.
    pub fn place(&self, clip: usize, tokens: &[u32]) -> Vec<Token> {
        match self.align(clip, tokens) {
            None if !self.network.translates() => {}
            placed => return placed.unwrap_or_default(),
        }
        let (weights, mut start) = (self.attention(clip, tokens).unwrap_or_default(), 0);
        let placed = tokens.iter().zip(weights).zip(self.read(clip, &[tokens]).concat()).map(
            |((id, weights), score)| {
                start = (start..weights.len())
                    .rev()
                    .max_by(|a, b| weights[*a].total_cmp(&weights[*b]))
                    .unwrap_or(start);
                Token { id: *id, start, end: start + 1, probability: score.exp() }
            },
        );
        placed.collect()
    }

    /// Places a translation's tokens over some seconds, in [ticks](translating::TICK).
    pub(super) fn spread(&self, clip: usize, tokens: &[u32], speech: Range<f64>) -> Vec<Token> {
        translating::spread(tokens, &self.read(clip, &[tokens]).concat(), speech)
    }

    /// The tokens of CTC's best path, if the model has CTC.
    pub(super) fn best_path(&self, clip: usize) -> Vec<Token> {
        self.posteriors.as_ref().map_or_else(Vec::new, |all| all[clip].greedy())
    }

    /// How many frames a clip has.
    pub(super) fn length(&self, clip: usize) -> usize {
        self.lengths[clip]
    }

    /// Each clip's likeliest language: of the `classes` of any classifier, or else of the language tokens.
    pub(super) fn languages(&self, classes: &Choice) -> Vec<Option<Arc<str>>> {
        match self.network.languages.classify(&self.frames, &self.lengths) {
            Some(logits) => {
                HostMatrix::new(logits).rows().map(|row| classes.likeliest([row].into_iter())).collect()
            }
            None => self.likeliest.clone(),
        }
    }

    /// A translation has no language tokens.
    fn decoder_choice(&self) -> &Choice {
        if self.network.translates() { Choice::NONE } else { self.choice }
    }

    fn decoder(&self) -> Option<&Decoder> {
        self.network.decoder.as_ref()
    }

    fn frames_of(&self, clip: usize) -> Tensor<2> {
        self.frames.clone().narrow(0, self.lengths[..clip].iter().sum(), self.lengths[clip])
    }
}
