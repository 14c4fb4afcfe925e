//! The searches over one batch of encoded clips.

use burn::prelude::*;
use otolith_nn::{pick_rows, starts};
use otolith_search::Pruning;
use otolith_search::beam::Proposer;
use otolith_search::ctc::Posteriors;
use otolith_search::joint::{self, Scored};
use otolith_text::tokenizer::Tokenizer;
use otolith_text::vocabulary::Token;

use super::decoder::Decoder;
use super::network::Network;
use super::proposer::{DecoderProposer, log_softmax};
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
}

/// CTC's view of each sequence of `[frames, tokens]` logits.
pub(super) fn posteriors(logits: Tensor<2>, lengths: &[usize]) -> Vec<Posteriors> {
    let scores = log_softmax(logits);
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
    /// `[frames, width]`
    frames: Tensor<2>,
    lengths: Vec<usize>,
    posteriors: Option<Vec<Posteriors>>,
    end: u32,
}

impl<'a> Encoded<'a> {
    /// Takes the result of [`Network::encode`].
    pub(super) fn new(network: &'a Network, (frames, lengths): (Tensor<2>, Vec<usize>)) -> Self {
        let posteriors = network.ctc.as_ref().map(|ctc| posteriors(ctc.forward(frames.clone()), &lengths));
        Self { network, frames, lengths, posteriors, end: network.end() }
    }

    /// The hypotheses of each clip, best first. The model must have the parts that the search needs.
    pub fn search(&self, decoding: Decoding) -> Vec<Vec<Scored>> {
        self.guided_search(decoding, None)
    }

    /// The same with a guide's scorers, which is then also to put the hypotheses in order.
    pub(super) fn guided_search(&self, decoding: Decoding, guide: Option<Guide>) -> Vec<Vec<Scored>> {
        let Decoding { search, beam, ctc_weight } = decoding;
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
                let decoder = self.network.decoder.as_ref().filter(|_| ctc_weight < 1.0);
                let mut leader = decoder.map(|decoder| {
                    DecoderProposer::new(decoder, self.frames.clone(), &self.lengths, self.end)
                });
                let leader = leader.as_mut().map(|leader| leader as &mut dyn Proposer);
                let settings = joint::Settings { beam, ctc_weight, blank: Tokenizer::BLANK, end: self.end };
                let fusion = guide.map(Guide::fusion);
                joint::fused_search(leader, self.posteriors.as_deref(), &self.lengths, settings, fusion)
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
        let (length, count) = (self.lengths[clip], sequences.len());
        let inputs: Vec<_> = sequences.iter().map(|tokens| [&[self.end], *tokens].concat()).collect();
        let frames = pick_rows(self.frames_of(clip), (0..count * length).map(|row| row % length));
        let scores = log_softmax(decoder.forward(&inputs, frames, &vec![length; count]));
        let mut rows = scores.rows();
        let own = |tokens: &&[u32]| {
            tokens.iter().chain([&self.end]).zip(&mut rows).map(|(token, row)| row[*token as usize]).collect()
        };
        sequences.iter().map(own).collect()
    }

    /// `[token][frame]`: where the decoder looks as it writes each of these tokens, and then the end.
    pub fn attention(&self, clip: usize, tokens: &[u32]) -> Option<Vec<Vec<f32>>> {
        Some(self.decoder()?.attention(&[&[self.end], tokens].concat(), self.frames_of(clip)))
    }

    /// Places tokens by CTC's best path, if they fit.
    pub fn align(&self, clip: usize, tokens: &[u32]) -> Option<Vec<Token>> {
        self.posteriors.as_ref()?[clip].align(tokens)
    }

    /// Places a hypothesis's tokens: by CTC if it can, and otherwise where the decoder looks.
    pub fn place(&self, clip: usize, tokens: &[u32]) -> Vec<Token> {
        if let Some(placed) = self.align(clip, tokens) {
            return placed;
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

    fn decoder(&self) -> Option<&Decoder> {
        self.network.decoder.as_ref()
    }

    fn frames_of(&self, clip: usize) -> Tensor<2> {
        self.frames.clone().narrow(0, self.lengths[..clip].iter().sum(), self.lengths[clip])
    }
}
