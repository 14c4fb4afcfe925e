//! An attention decoder as the leader of a beam search.

use burn::prelude::*;
use otolith_nn::{
    Frames, Memory, Node, RecurrentDecoder, RecurrentState, TokenTree, TransformerDecoder, starts,
};
use otolith_search::beam::{Candidate, Prefix, Proposer, shortlist};

use super::choice::Choice;
use super::decoder::Decoder;

pub(super) struct DecoderProposer<'a> {
    state: State<'a>,
    /// Starts a sequence too.
    end: u32,
    choice: &'a Choice,
}

#[allow(clippy::large_enum_variant, reason = "a search has one")]
enum State<'a> {
    /// With the node of the last step's first prefix.
    Transformer { decoder: &'a TransformerDecoder, memories: Vec<Memory>, tree: TokenTree, first: usize },
    /// `picked` holds the frames of each of the last step's prefixes, whose sequences seldom change.
    Recurrent {
        decoder: &'a RecurrentDecoder,
        frames: Frames,
        picked: (Vec<usize>, Frames),
        state: RecurrentState,
    },
}

impl<'a> DecoderProposer<'a> {
    pub fn new(
        decoder: &'a Decoder,
        encoded: Tensor<2>,
        lengths: &[usize],
        end: u32,
        choice: &'a Choice,
    ) -> Self {
        let state = match decoder {
            Decoder::Transformer(decoder, _) => {
                let sequences = starts(lengths)
                    .zip(lengths)
                    .map(|(start, length)| encoded.clone().narrow(0, start, *length));
                let memories = sequences.map(|frames| decoder.remember(frames)).collect();
                State::Transformer { decoder, memories, tree: TokenTree::default(), first: 0 }
            }
            Decoder::Recurrent(decoder) => {
                let (frames, state) = decoder.start(encoded, lengths);
                State::Recurrent {
                    decoder,
                    picked: ((0..lengths.len()).collect(), frames.clone()),
                    frames,
                    state,
                }
            }
        };
        Self { state, end, choice }
    }

    fn logits(&mut self, prefixes: &[Prefix]) -> Tensor<2> {
        let tokens =
            prefixes.iter().map(|prefix| prefix.hypothesis.tokens.last().copied().unwrap_or(self.end));
        match &mut self.state {
            State::Transformer { decoder, memories, tree, first } => {
                let nodes = prefixes.iter().zip(tokens).map(|(prefix, token)| Node {
                    token,
                    parent: prefix.parent.map(|parent| *first + parent),
                    sequence: prefix.sequence,
                });
                let nodes: Vec<_> = nodes.collect();
                *first = tree.next_node();
                decoder.logits(decoder.step(tree, &nodes, memories, &[]).hidden)
            }
            State::Recurrent { decoder, frames, picked, state } => {
                let (sequences, parents): (Vec<_>, Vec<_>) = prefixes
                    .iter()
                    .map(|prefix| (prefix.sequence, prefix.parent.unwrap_or(prefix.sequence)))
                    .unzip();
                if picked.0 != sequences {
                    (picked.1, picked.0) = (frames.pick(&sequences), sequences);
                }
                *state = state.pick(&parents);
                decoder.output.forward(decoder.step(&picked.1, state, &tokens.collect::<Vec<_>>()).0)
            }
        }
    }
}

impl Proposer for DecoderProposer<'_> {
    fn propose(&mut self, prefixes: &[Prefix], count: usize) -> Vec<Candidate> {
        let scores = self.choice.scores(self.logits(prefixes));
        scores.rows().enumerate().flat_map(|(prefix, row)| shortlist(prefix, row, count, self.end)).collect()
    }
}
