//! The prediction and joint networks on whole transcripts, for the loss.

use burn::prelude::*;
use otolith_nn::{Error, Loss, LstmShape, SequenceLstm, TdtJoint, Weights, tdt_loss};

use super::TdtDecoder;
use crate::parakeet::config::TdtConfig;

/// A [`TdtDecoder`] whose LSTM is run a transcript at a time, not a token at a time.
pub(in crate::parakeet) struct Teacher(TdtDecoder<SequenceLstm>);

impl Teacher {
    pub fn load(weights: &Weights, config: &TdtConfig, tokens: usize) -> Result<Self, Error> {
        let width = config.decoder_hidden_size;
        let shape = LstmShape { inputs: width, channels: 1, width, directions: 1 };
        TdtDecoder::load_with(weights, config, tokens, |lstm, layer| SequenceLstm::load(lstm, layer, shape))
            .map(Self)
    }

    /// The loss of the projected `[frames, width]` of sequences of these lengths.
    pub fn loss(&self, encoded: Tensor<2>, lengths: &[usize], targets: &[Vec<u32>]) -> Loss {
        let TdtDecoder { embedding, layers, projection, joint, config } = &self.0;
        let blank = config.blank_token_id;
        let inputs: Vec<_> = targets.iter().flat_map(|tokens| [&[blank], &tokens[..]].concat()).collect();
        let steps: Vec<_> = targets.iter().map(|tokens| tokens.len() + 1).collect();
        let predicted = layers.iter().fold(embedding.forward(&inputs), |x, layer| layer.forward(x, &steps));
        let durations: Vec<_> = config.durations.iter().map(|frames| usize::from(*frames)).collect();
        let joint = TdtJoint { head: joint, blank, durations: &durations };
        tdt_loss(joint, encoded, lengths, projection.forward(predicted), targets)
    }
}
