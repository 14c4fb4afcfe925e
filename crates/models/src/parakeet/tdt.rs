//! The prediction and joint networks of a token-and-duration transducer.

pub(super) mod aligning;
mod beam;
mod teacher;

use burn::prelude::*;
use burn::tensor::activation::relu;
use otolith_nn::{
    Cpu, Embedding, Error, HostMatrix, Linear, Lstm, LstmState, Weights, from_rows, most_probable,
};
use otolith_search::transducer::{self, Point, Step, Transducer};
use otolith_text::vocabulary::Token;

pub(super) use self::teacher::Teacher;
use super::config::TdtConfig;

#[derive(Clone, Debug)]
pub(super) struct TdtDecoder<L = Lstm> {
    embedding: Embedding,
    layers: Vec<L>,
    projection: Linear,
    /// To the tokens' logits, then the durations'.
    joint: Linear,
    config: TdtConfig,
}

impl<L> TdtDecoder<L> {
    /// `lstm` loads each layer of the LSTM, by its number.
    fn load_with(
        weights: &Weights,
        config: &TdtConfig,
        tokens: usize,
        lstm: impl Fn(Weights, usize) -> Result<L, Error>,
    ) -> Result<Self, Error> {
        let (width, decoder) = (config.decoder_hidden_size, weights.at("decoder"));
        let layers = (0..config.num_decoder_layers).map(|layer| lstm(decoder.at("lstm"), layer));
        Ok(Self {
            embedding: Embedding::load(decoder.at("embedding"), tokens, width)?,
            layers: layers.collect::<Result<_, _>>()?,
            projection: Linear::load(decoder.at("decoder_projector"), width, width)?,
            joint: Linear::load(weights.at("joint.head"), width, tokens + config.durations.len())?,
            config: config.clone(),
        })
    }
}

impl TdtDecoder {
    pub fn load(weights: &Weights, config: &TdtConfig, tokens: usize) -> Result<Self, Error> {
        let width = config.decoder_hidden_size;
        Self::load_with(weights, config, tokens, |lstm, layer| {
            Lstm::load(lstm, &format!("_l{layer}"), width, width)
        })
    }

    /// The best tokens for each sequence of projected encoder frames, `[frames][width]`.
    pub fn greedy(&self, sequences: &[Vec<&[f32]>], device: &Device) -> Vec<Vec<Token>> {
        let mut search = Search::start(self, sequences, device);
        search.states = vec![search.states[0].clone(); sequences.len()];
        let lengths: Vec<_> = sequences.iter().map(Vec::len).collect();
        transducer::greedy(&mut search, &lengths, self.config.max_symbols_per_step)
    }
}

/// The prediction network after some tokens.
#[derive(Clone)]
struct State {
    prediction: Vec<f32>,
    /// Each layer's hidden and cell state.
    layers: Vec<[Vec<f32>; 2]>,
}

struct Search<'a> {
    decoder: &'a TdtDecoder,
    sequences: &'a [Vec<&'a [f32]>],
    states: Vec<State>,
    device: &'a Device,
}

impl<'a> Search<'a> {
    /// With one state, that of no tokens.
    fn start(decoder: &'a TdtDecoder, sequences: &'a [Vec<&'a [f32]>], device: &'a Device) -> Self {
        let zeros = vec![0.0; decoder.config.decoder_hidden_size];
        let start =
            State { prediction: zeros.clone(), layers: vec![[zeros.clone(), zeros]; decoder.layers.len()] };
        let mut search = Self { decoder, sequences, states: vec![start], device };
        search.advance(&[(0, decoder.config.blank_token_id)]);
        search
    }

    /// What `read` makes of the joint network's logits at each point: the tokens', and the durations'.
    fn join<T>(&self, points: &[Point], read: impl Fn(&[f32], &[f32]) -> T) -> Vec<T> {
        let frames = self.stack(points.iter().map(|point| self.sequences[point.sequence][point.frame]));
        let predictions = self.stack(points.iter().map(|point| &self.states[point.state].prediction[..]));
        let logits = HostMatrix::new(self.decoder.joint.forward(relu(frames + predictions)));
        let results = logits.rows().map(|logits| {
            let (tokens, durations) = logits.split_at(logits.len() - self.decoder.config.durations.len());
            read(tokens, durations)
        });
        results.collect()
    }

    fn stack<'r>(&self, rows: impl Iterator<Item = &'r [f32]>) -> Tensor<2> {
        from_rows(rows, self.decoder.config.decoder_hidden_size, self.device)
    }

    fn store(
        &mut self,
        tokens: &[(usize, u32)],
        rows: Tensor<2>,
        place: impl Fn(&mut State) -> &mut Vec<f32>,
    ) {
        let rows = HostMatrix::new(rows);
        for (row, (sequence, _)) in tokens.iter().enumerate() {
            place(&mut self.states[*sequence]).copy_from_slice(rows.row(row));
        }
    }
}

impl Transducer for Search<'_> {
    fn best_steps(&mut self, positions: &[(usize, usize)]) -> Vec<Step> {
        let (config, cpu) = (&self.decoder.config, Cpu::current());
        let points = positions.iter().map(|&(sequence, frame)| Point { sequence, frame, state: sequence });
        self.join(&points.collect::<Vec<_>>(), |tokens, durations| {
            let (token, probability) = most_probable(cpu, tokens);
            let token = Some(token as u32).filter(|token| *token != config.blank_token_id);
            Step { token, probability, duration: config.durations[most_probable(cpu, durations).0].into() }
        })
    }

    fn advance(&mut self, tokens: &[(usize, u32)]) {
        let decoder = self.decoder;
        let mut x = decoder.embedding.forward(&tokens.iter().map(|(_, token)| *token).collect::<Vec<_>>());
        for (index, layer) in decoder.layers.iter().enumerate() {
            let [hidden, cell] = [0, 1].map(|part| {
                self.stack(tokens.iter().map(|(sequence, _)| &self.states[*sequence].layers[index][part][..]))
            });
            let LstmState { hidden, cell } = layer.step(x, LstmState { hidden, cell });
            self.store(tokens, hidden.clone(), |state| &mut state.layers[index][0]);
            self.store(tokens, cell, |state| &mut state.layers[index][1]);
            x = hidden;
        }
        self.store(tokens, decoder.projection.forward(x), |state| &mut state.prediction);
    }
}
