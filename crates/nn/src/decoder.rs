//! The Transformer decoder, which every attention model shares.
//!
//! Its state is a tree of tokens. A step adds any number of nodes, each of which attends to its
//! ancestors: one for each hypothesis of a beam, or a whole prompt or transcript at once. Hypotheses
//! share the keys of their common start, and all of a sequence's share those of its encoder output.

use burn::prelude::*;

use crate::attention::History;
use crate::cross_attention::KeyValues;
use crate::{
    CrossAttention, Dropout, Embedding, FeedForward, Fusion, LayerNorm, Linear, SelfAttention, with_sinusoids,
};

/// Attention to earlier tokens, attention to the encoder's output, and a feed-forward branch.
#[derive(Clone, Debug)]
pub struct DecoderBlock {
    /// Over the tokens so far.
    pub attention: SelfAttention,
    /// Over the encoder's output. A language model has none.
    pub cross_attention: Option<CrossAttention>,
    /// Applied last.
    pub feed_forward: FeedForward,
}

/// Predicts each next token from those before it and from an encoder's output.
#[derive(Clone, Debug)]
pub struct TransformerDecoder {
    /// A vector for each token.
    pub tokens: Embedding,
    /// A vector for each position. `None` is sinusoids.
    pub positions: Option<Embedding>,
    /// Applied to the sum of the two.
    pub dropout: Dropout,
    /// In order.
    pub blocks: Vec<DecoderBlock>,
    /// Applied before the output layer.
    pub norm: LayerNorm,
    /// To the logits.
    pub output: Linear,
}

/// One sequence's encoder output, as each block's keys and values.
pub struct Memory(Vec<KeyValues>);

/// A token to add to the tree.
#[derive(Clone, Copy, Debug)]
pub struct Node {
    /// The token.
    pub token: u32,
    /// The node before it. Nodes are numbered in the order of their adding.
    pub parent: Option<usize>,
    /// The index of the [`Memory`] that it attends to.
    pub sequence: usize,
}

/// The nodes that a decoder has read.
#[derive(Default)]
pub struct TokenTree {
    parents: Vec<Option<usize>>,
    blocks: Vec<History>,
}

impl TokenTree {
    /// The number that the next node will have.
    pub fn next_node(&self) -> usize {
        self.parents.len()
    }

    /// Adds a node, and returns it with its ancestors.
    fn add(&mut self, parent: Option<usize>) -> Vec<usize> {
        self.parents.push(parent);
        std::iter::successors(Some(self.parents.len() - 1), |node| self.parents[*node]).collect()
    }
}

/// What a step makes of its nodes.
pub struct Decoded {
    /// `[nodes, width]`, for [`TransformerDecoder::logits`].
    pub hidden: Tensor<2>,
    /// For each watched head and each node, its weights over the frames of the node's memory.
    pub attention: Vec<Vec<Vec<f32>>>,
}

impl TransformerDecoder {
    /// The `[tokens, vocabulary]` logits of what follows each token of each sequence, with no tree.
    /// `encoded` is the encoder's output with its lengths.
    pub fn forward(&self, tokens: &[Vec<u32>], encoded: Option<(Tensor<2>, &[usize])>) -> Tensor<2> {
        self.logits(self.hidden(tokens, encoded))
    }

    /// [`Self::forward`] as far as the `[tokens, width]` that [`Self::logits`] takes.
    pub fn hidden(&self, tokens: &[Vec<u32>], encoded: Option<(Tensor<2>, &[usize])>) -> Tensor<2> {
        let lengths: Vec<_> = tokens.iter().map(Vec::len).collect();
        let positions: Vec<_> = lengths.iter().flat_map(|length| 0..*length as u32).collect();
        self.blocks.iter().fold(self.embed(&tokens.concat(), &positions), |x, block| {
            let mut x = block.attention.forward_causal(x, &lengths);
            if let Some((layer, (encoded, frames))) = block.cross_attention.as_ref().zip(encoded.clone()) {
                x = layer.forward(x, encoded, [&lengths, frames]);
            }
            block.feed_forward.forward(x, 1.0)
        })
    }

    fn embed(&self, tokens: &[u32], positions: &[u32]) -> Tensor<2> {
        let tokens = self.tokens.forward(tokens);
        self.dropout.forward(match &self.positions {
            Some(table) => tokens + table.forward(positions),
            None => with_sinusoids(tokens, positions.iter().map(|position| *position as usize)),
        })
    }

    /// Prepares one sequence's `[frames, width]` encoder output for all later steps.
    pub fn remember(&self, encoded: Tensor<2>) -> Memory {
        let layers = self.blocks.iter().flat_map(|block| &block.cross_attention);
        Memory(layers.map(|layer| layer.key_values(encoded.clone())).collect())
    }

    /// Adds nodes to the tree. `watched` names the `(block, head)` pairs whose cross-attention is wanted.
    pub fn step(
        &self,
        tree: &mut TokenTree,
        nodes: &[Node],
        memories: &[Memory],
        watched: &[(usize, usize)],
    ) -> Decoded {
        tree.blocks.resize_with(self.blocks.len(), History::default);
        let paths: Vec<_> = nodes.iter().map(|node| tree.add(node.parent)).collect();
        let (tokens, positions): (Vec<_>, Vec<_>) =
            nodes.iter().zip(&paths).map(|(node, path)| (node.token, path.len() as u32 - 1)).unzip();
        let (mut x, mut attention) = (self.embed(&tokens, &positions), Vec::new());
        for (index, (block, history)) in self.blocks.iter().zip(&mut tree.blocks).enumerate() {
            x = block.attention.step(x, history, &paths);
            if let Some(layer) = &block.cross_attention {
                let runs = nodes.chunk_by(|a, b| a.sequence == b.sequence);
                let runs: Vec<_> = runs.map(|run| (run.len(), &memories[run[0].sequence].0[index])).collect();
                let heads: Vec<_> =
                    watched.iter().filter(|(block, _)| *block == index).map(|(_, head)| *head).collect();
                let weights;
                (x, weights) = layer.step(x, &runs, &heads);
                attention.extend(weights);
            }
            x = block.feed_forward.forward(x, 1.0);
        }
        Decoded { hidden: x, attention }
    }

    /// `[nodes, width]` to the `[nodes, vocabulary]` logits of the tokens that follow them.
    pub fn logits(&self, hidden: Tensor<2>) -> Tensor<2> {
        self.output.fused(hidden, Fusion::after(&self.norm))
    }
}
